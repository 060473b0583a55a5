#include "case/keys.h"

enum {
    OF_PROGRAM = IN_CASE | IN_REFERENCE | IN_CHECKER,
    OF_LIST = IN_CASE | IN_REFERENCE,
    OF_LAUNCH = OF_LIST | IN_LAUNCH
};

static const CaseKey keys[] = {
    {"lathe", HOLDS_TEXT, IN_CASE},
    {"key", HOLDS_TEXT, IN_CASE},
    {"description", HOLDS_TEXT, IN_CASE},
    {"name", HOLDS_TEXT, IN_LAUNCH},
    {"queue", HOLDS_TEXT, IN_LAUNCH},
    {"after", HOLDS_LIST, IN_LAUNCH},
    {"copy", HOLDS_RECORD, IN_LAUNCH, PATH_NONE, IN_COPY},
    {"fill", HOLDS_RECORD, IN_LAUNCH, PATH_NONE, IN_FILL},
    {"source", HOLDS_SOURCE, OF_LAUNCH | IN_CHECKER, PATH_FUNCTION},
    {"kernel", HOLDS_TEXT, OF_LAUNCH},
    {"function", HOLDS_TEXT, IN_REFERENCE | IN_CHECKER},
    {"host", HOLDS_TEXT, OF_LAUNCH, PATH_FUNCTION},
    {"memory", HOLDS_TEXT, IN_CHECKER},
    {"libraries", HOLDS_LIST, OF_PROGRAM},
    {"defines", HOLDS_MACROS, OF_PROGRAM},
    {"derived-defines", HOLDS_MACROS, IN_CASE},
    {"required-defines", HOLDS_LIST, IN_CASE},
    {"include-dirs", HOLDS_LIST, OF_PROGRAM, PATH_PLAIN},
    {"includes", HOLDS_LIST, OF_PROGRAM, PATH_IF_PRESENT},
    {"options", HOLDS_LIST, OF_PROGRAM},
    {"std", HOLDS_TEXT, OF_PROGRAM},
    {"arch", HOLDS_TEXT, OF_PROGRAM},
    {"debug", HOLDS_SWITCH, IN_CASE},
    {"line-info", HOLDS_SWITCH, IN_CASE},
    {"default-options", HOLDS_SWITCH, IN_CASE},
    {"block", HOLDS_LIST, OF_LAUNCH},
    {"grid", HOLDS_LIST, OF_LAUNCH},
    {"overall", HOLDS_LIST, OF_LAUNCH},
    {"shared", HOLDS_TEXT, OF_LAUNCH},
    {"offset", HOLDS_LIST, OF_LAUNCH},
    {"cluster", HOLDS_LIST, OF_LAUNCH},
    {"cooperative", HOLDS_SWITCH, OF_LAUNCH},
    {"let", HOLDS_VALUES, OF_PROGRAM, PATH_VALUE},
    {"args", HOLDS_VALUES, OF_LAUNCH | IN_CHECKER, PATH_VALUE},
    {"parameters", HOLDS_RECORD_MAP, IN_CASE, PATH_NONE, IN_PARAMETER},
    {"sizes", HOLDS_MAP, IN_CASE},
    {"dimensions", HOLDS_MAP, IN_CASE},
    {"pitches", HOLDS_MAP, IN_CASE},
    {"require", HOLDS_LIST, IN_CASE},
    {"launches", HOLDS_RECORD_LIST, OF_LIST, PATH_NONE, IN_LAUNCH},
    {"repeat", HOLDS_TEXT, OF_LIST},
    {"swap", HOLDS_PAIRS, OF_LIST},
    {"reference", HOLDS_RECORD, IN_CASE, PATH_NONE, IN_REFERENCE},
    {"expect", HOLDS_VALUES, IN_CASE, PATH_VALUE},
    {"checker", HOLDS_RECORD, IN_CASE, PATH_NONE, IN_CHECKER},
    {"rtol", HOLDS_TOLERANCE, IN_CASE},
    {"atol", HOLDS_TOLERANCE, IN_CASE},
    {"max-mismatch", HOLDS_TOLERANCE, IN_CASE},
    {"check", HOLDS_MAP, IN_CASE},
    {"precision", HOLDS_TEXT, IN_CASE},
    {"quick", HOLDS_SWITCH, IN_CASE},
    {"check-budget", HOLDS_TEXT, IN_CASE},
    {"skip-draws", HOLDS_LIST, IN_CASE},
    {"draw", HOLDS_TEXT, IN_CASE},
    {"thresholds", HOLDS_LIST, IN_CASE},
    {"vary", HOLDS_TEXT, IN_CASE},
    {"output", HOLDS_MAP, IN_CASE, PATH_OUTPUT},
    {"print", HOLDS_LIST, IN_CASE},
    {"work", HOLDS_RECORD, IN_CASE, PATH_NONE, IN_WORK},
    {"seed", HOLDS_TEXT, IN_CASE},
    {"samples", HOLDS_TEXT, IN_CASE},
    {"cache", HOLDS_TEXT, IN_CASE},
    {"timeout", HOLDS_TEXT, OF_PROGRAM},
    {"compile-timeout", HOLDS_TEXT, IN_CASE},
    {"input-dir", HOLDS_TEXT, IN_CASE, PATH_PLAIN},
    {"output-dir", HOLDS_TEXT, IN_CASE, PATH_PLAIN},
    {"tune", HOLDS_ANYTHING, IN_CASE},
    {"original", HOLDS_TEXT, IN_CASE, PATH_PLAIN},
    {"capture", HOLDS_ANYTHING, IN_CASE},

    {"role", HOLDS_TEXT, IN_PARAMETER},
    {"aliases", HOLDS_LIST, IN_PARAMETER},
    {"type", HOLDS_TEXT, IN_PARAMETER},
    {"shape", HOLDS_LIST, IN_PARAMETER},
    {"axes", HOLDS_LIST, IN_PARAMETER},
    {"channels", HOLDS_TEXT, IN_PARAMETER},
    {"normalized", HOLDS_SWITCH, IN_PARAMETER},
    {"address", HOLDS_TEXT, IN_PARAMETER},
    {"flops", HOLDS_TEXT, IN_WORK},
    {"from", HOLDS_TEXT, IN_COPY},
    {"to", HOLDS_TEXT, IN_COPY | IN_FILL},
    {"value", HOLDS_TEXT, IN_FILL},
    {"width", HOLDS_TEXT, IN_FILL},
    {"bytes", HOLDS_TEXT, IN_PARAMETER | IN_WORK | IN_COPY | IN_FILL},
    {"from-offset", HOLDS_TEXT, IN_COPY},
    {"to-offset", HOLDS_TEXT, IN_COPY},
    {"offset", HOLDS_TEXT, IN_FILL},
};

const CaseKey *case_key(const char *name, Level level) {
    for (size_t i = 0; i < COUNT(keys); i++)
        if (keys[i].levels & level && equal(keys[i].name, name))
            return &keys[i];
    return NULL;
}

Strings case_key_names(Arena *arena, Level level) {
    Strings names = {0};
    for (size_t i = 0; i < COUNT(keys); i++)
        if (keys[i].levels & level)
            LIST_PUSH(arena, names, keys[i].name);
    return names;
}
