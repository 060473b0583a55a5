/* nvcc takes a value as the next word, after '=', or joined to a one-letter option, and splits lists at commas. */
#include "cc/invocation.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { OPTIONS_FILE_LIMIT_BYTES = 16 << 20, OPTIONS_FILE_DEPTH = 16 };

typedef enum {
    SET_GOAL,
    SET_OUTPUT,
    SET_OUTPUT_DIRECTORY,
    SET_LANGUAGE,
    SET_STANDARD,
    SET_ARCH,
    SET_HOST_COMPILER,
    SET_CLANG_HOME,
    SET_RULE_PATH,
    SET_RULE_TARGET,
    SET_TEMPS,
    SET_CONTRACTION,
    SET_RELOCATABLE,
    SET_SWITCH,   /* `number` is the offset of a bool */
    PASS_TO_BOTH, /* as `spelling`, followed by each value of a list */
    PASS_MACRO,
    PASS_TO_HOST,
    PASS_TO_HOST_LIST,
    PASS_TO_LINKER,
    ADD_LIBRARY,
    ADD_RUN_ARGUMENTS,
    READ_OPTIONS,
    IGNORE,
} Effect;

typedef enum { NO_VALUE, VALUE, JOINED_VALUE /* may also follow the name directly */ } Arity;

typedef struct {
    const char *names; /* separated by spaces */
    Arity arity;
    Effect effect;
    const char *spelling;
    size_t number;
} Flag;

#define SWITCH(member) NO_VALUE, SET_SWITCH, NULL, offsetof(Invocation, member)

static const Flag flags[] = {
    {"-c --compile -dw --device-w", NO_VALUE, SET_GOAL, NULL, GOAL_OBJECTS},
    {"-dc --device-c", NO_VALUE, SET_GOAL, "relocatable", GOAL_OBJECTS},
    {"-dlink --device-link", NO_VALUE, SET_GOAL, NULL, GOAL_DEVICE_LINK},
    {"-lib --lib", NO_VALUE, SET_GOAL, NULL, GOAL_ARCHIVE},
    {"-link --link", NO_VALUE, SET_GOAL, NULL, GOAL_LINK},
    {"-ptx --ptx -cubin --cubin -fatbin --fatbin", NO_VALUE, SET_GOAL, NULL, GOAL_PTX},
    {"-E --preprocess", NO_VALUE, SET_GOAL, NULL, GOAL_PREPROCESS},
    {"-M -MM --generate-dependencies --generate-nonsystem-dependencies", NO_VALUE, SET_GOAL, NULL, GOAL_DEPENDENCIES},
    {"-V --version", NO_VALUE, SET_GOAL, NULL, GOAL_VERSION},
    {"-o --output-file", JOINED_VALUE, SET_OUTPUT},
    {"-odir --output-directory", VALUE, SET_OUTPUT_DIRECTORY},
    {"-x --x", VALUE, SET_LANGUAGE},
    {"-std --std", VALUE, SET_STANDARD},
    {"-arch --gpu-architecture -gencode --generate-code", VALUE, SET_ARCH},
    {"-ccbin --compiler-bindir", VALUE, SET_HOST_COMPILER},
    {"--clang-home", VALUE, SET_CLANG_HOME},
    {"-MF --dependency-output", JOINED_VALUE, SET_RULE_PATH},
    {"-MT -MQ --dependency-target-name", JOINED_VALUE, SET_RULE_TARGET},
    {"-MD -MMD --generate-dependencies-with-compile", SWITCH(writes_rule)},
    {"-MP --generate-dependency-targets", SWITCH(adds_phony_rules)},
    {"-keep --keep -save-temps --save-temps", NO_VALUE, SET_TEMPS},
    {"-keep-dir --keep-dir", VALUE, SET_TEMPS},
    {"-fmad --fmad", VALUE, SET_CONTRACTION},
    {"-rdc --relocatable-device-code", VALUE, SET_RELOCATABLE},
    {"-use_fast_math --use_fast_math", SWITCH(cuda.fast_math)},
    {"-v --verbose", SWITCH(is_verbose)},
    {"-w --disable-warnings", SWITCH(is_quiet)},
    {"-run --run", SWITCH(runs_program)},
    {"-run-args --run-args", VALUE, ADD_RUN_ARGUMENTS},
    {"-D --define-macro", JOINED_VALUE, PASS_MACRO, "-D"},
    {"-U --undefine-macro", JOINED_VALUE, PASS_TO_BOTH, "-U"},
    {"-I --include-path", JOINED_VALUE, PASS_TO_BOTH, "-I"},
    {"-isystem --system-include", JOINED_VALUE, PASS_TO_BOTH, "-isystem"},
    {"-iquote", JOINED_VALUE, PASS_TO_BOTH, "-iquote"},
    {"-include --pre-include", VALUE, PASS_TO_BOTH, "-include"},
    {"-O --optimize", JOINED_VALUE, PASS_TO_HOST, "-O"},
    {"-g --debug -G --device-debug", NO_VALUE, PASS_TO_HOST, "-g"},
    {"-pg --profile", NO_VALUE, PASS_TO_HOST_LIST, "-pg"},
    {"-shared --shared", NO_VALUE, PASS_TO_HOST_LIST, "-shared"},
    {"-Xcompiler --compiler-options", VALUE, PASS_TO_HOST_LIST},
    {"-Xlinker --linker-options", VALUE, PASS_TO_LINKER, "-Xlinker"},
    {"-L --library-path", JOINED_VALUE, PASS_TO_LINKER, "-L"},
    {"-l --library", JOINED_VALUE, ADD_LIBRARY},
    {"-optf --options-file", VALUE, READ_OPTIONS},
    /* These steer NVIDIA's own tools, or ask for what is always so. Division and square roots are always exact. */
    {"-code --gpu-code -Xptxas --ptxas-options -Xnvlink --nvlink-options -Xcudafe -Xfatbin -Xcicc -maxrregcount "
     "--maxrregcount -cudart --cudart -cudadevrt --cudadevrt -default-stream --default-stream -ftz --ftz -prec-div "
     "--prec-div -prec-sqrt --prec-sqrt --machine --threads -t -diag-suppress --diag-suppress -Werror --Werror -dopt "
     "--dopt -split-compile --split-compile -static-global-template-stub -device-entity-has-hidden-visibility "
     "--devicell-opt --cocl-bin --cocl-lib --cocl-include",
     VALUE, IGNORE},
    {"-m64 -lineinfo --generate-line-info -extended-lambda --extended-lambda -expt-extended-lambda "
     "--expt-extended-lambda -expt-relaxed-constexpr --expt-relaxed-constexpr -restrict --restrict -res-usage "
     "--resource-usage -forward-unknown-to-host-compiler --forward-unknown-to-host-compiler "
     "-forward-unknown-to-host-linker --forward-unknown-to-host-linker -Wno-deprecated-gpu-targets "
     "--Wno-deprecated-gpu-targets -allow-unsupported-compiler --allow-unsupported-compiler -src-in-ptx "
     "--source-in-ptx -extra-device-vectorization --extra-device-vectorization -dlto --dlink-time-opt "
     "-display-error-number --display-error-number -Wno-deprecated-declarations --Wno-deprecated-declarations",
     NO_VALUE, IGNORE},
};

/* Lathe's runtime library, which every link gets, stands in for these. */
static const char *const replaced_libraries[] = {"cudart",  "cudart_static", "cuda",   "cudadevrt",  "culibos",
                                                 "cublas",  "cublasLt",      "curand", "nvToolsExt", "cocl",
                                                 "clblast", "easycl",        "clew"};

typedef struct {
    Arena *arena;
    Invocation *invocation;
    const char *language; /* of -x */
    bool has_arch;
    unsigned depth;
} Parser;

static bool parse_words(Parser *parser, Strings words, Error *err);

/* Cuts at blanks and, if asked, commas. Quotes and backslashes protect both. */
static Strings split_words(Arena *arena, const char *text, bool at_commas) {
    Strings words = {0};
    Text word = {.arena = arena};
    char quote = 0;
    for (const char *at = text;; at++) {
        if (*at == '\\' && at[1]) {
            text_add_bytes(&word, ++at, 1);
        } else if (quote ? *at == quote : *at == '"' || *at == '\'') {
            quote = quote ? 0 : *at;
        } else if (*at && (quote || !(isspace((unsigned char)*at) || (at_commas && *at == ',')))) {
            text_add_bytes(&word, at, 1);
        } else if (word.length) {
            LIST_PUSH(arena, words, word.data);
            word = (Text){.arena = arena};
        }
        if (!*at)
            return words;
    }
}

static void add_linked(Parser *parser, const char *word) {
    LIST_PUSH(parser->arena, parser->invocation->inputs, (Input){INPUT_LINKED, word});
}

/* Sorts an option that was meant for the host's compiler. */
static void add_host_option(Parser *parser, const char *option) {
    static const char *const link_only[] = {"-shared", "-static", "-rdynamic", "-pie", "-no-pie", "-fuse-ld", "-L"};
    Invocation *invocation = parser->invocation;
    bool is_for_link = false;
    for (size_t i = 0; i < COUNT(link_only); i++)
        is_for_link |= starts_with(option, link_only[i]);
    if (starts_with(option, "-Wl,") || starts_with(option, "-l")) {
        add_linked(parser, option);
    } else if (starts_with(option, "-std=") && strstr(option, "++")) {
        invocation->standard = option;
    } else if (option[0] == '-' && option[1] && strchr("DUI", option[1])) {
        STRINGS_ADD(parser->arena, &invocation->cuda.options, option);
    } else {
        if (!is_for_link)
            STRINGS_ADD(parser->arena, &invocation->cuda.host_options, option);
        STRINGS_ADD(parser->arena, &invocation->link_options, option);
    }
}

/* The lowest architecture that is named is the one that a device of capability 7.0 is nearest to. */
static void set_arch(Parser *parser, const char *value) {
    const char *number = strpbrk(value, "0123456789");
    int arch = number ? (int)strtol(number, NULL, 10) : 0, *chosen = &parser->invocation->cuda.arch;
    *chosen = parser->has_arch ? MIN(*chosen, arch) : arch;
    parser->has_arch = true;
}

static bool read_options_file(Parser *parser, const char *path, Error *err) {
    if (parser->depth == OPTIONS_FILE_DEPTH)
        return fail(err, STATUS_BAD_INPUT, "%s: files of options nest more than %d deep", path, OPTIONS_FILE_DEPTH);
    const char *text = file_read_text(parser->arena, path, OPTIONS_FILE_LIMIT_BYTES, err);
    parser->depth++;
    bool ok = text && parse_words(parser, split_words(parser->arena, text, false), err);
    parser->depth--;
    return ok;
}

static void add_library(Parser *parser, const char *name) {
    if (!strings_contain((Strings){(const char **)replaced_libraries, COUNT(replaced_libraries)}, name))
        add_linked(parser, arena_format(parser->arena, "-l%s", name));
}

static void apply_to_each(Parser *parser, const Flag *flag, const char *value) {
    Arena *arena = parser->arena;
    Invocation *invocation = parser->invocation;
    bool is_one_word = flag->effect == PASS_TO_BOTH || (flag->effect == PASS_TO_LINKER && flag->arity == JOINED_VALUE);
    Strings values = is_one_word ? split(arena, value, ',') : split_words(arena, value, true);
    if (flag->effect == PASS_TO_HOST_LIST && starts_with(value, "-Wl,"))
        values = split_words(arena, value, false);
    LIST_EACH (item, values) {
        if (flag->effect == PASS_TO_BOTH)
            STRINGS_ADD(arena, &invocation->cuda.options, flag->spelling, *item);
        else if (flag->effect == PASS_TO_HOST_LIST)
            add_host_option(parser, *item);
        else if (flag->effect == PASS_TO_LINKER)
            add_linked(parser, flag->spelling), add_linked(parser, *item);
        else if (flag->effect == ADD_LIBRARY)
            add_library(parser, *item);
        else
            STRINGS_ADD(arena, &invocation->run_arguments, *item);
    }
}

static bool apply(Parser *parser, const Flag *flag, const char *value, Error *err) {
    Arena *arena = parser->arena;
    Invocation *invocation = parser->invocation;
    switch (flag->effect) {
    case SET_GOAL:
        invocation->goal = MAX(invocation->goal, (Goal)flag->number);
        invocation->is_relocatable |= flag->spelling != NULL;
        break;
    case SET_OUTPUT:
        invocation->output = value;
        break;
    case SET_OUTPUT_DIRECTORY:
        invocation->output_directory = value;
        break;
    case SET_LANGUAGE:
        parser->language = value;
        break;
    case SET_STANDARD:
        /* The headers need C++11, and nvcc too leaves GNU's extensions on. */
        invocation->standard = strstr(value, "++03") || strstr(value, "++98") ? "-std=gnu++11"
                               : starts_with(value, "c++") ? arena_format(arena, "-std=gnu%s", value + 1)
                                                           : arena_format(arena, "-std=%s", value);
        break;
    case SET_ARCH:
        set_arch(parser, value);
        break;
    case SET_HOST_COMPILER:
        invocation->host_compiler = is_directory(value) ? path_join(arena, value, "g++") : value;
        break;
    case SET_CLANG_HOME:
        invocation->cuda.clang = path_join(arena, value, "bin/clang");
        break;
    case SET_RULE_PATH:
        invocation->rule_path = value;
        break;
    case SET_RULE_TARGET:
        invocation->rule_target = value;
        break;
    case SET_TEMPS:
        if (value || !invocation->temps_directory)
            invocation->temps_directory = value ? value : ".";
        break;
    case SET_CONTRACTION:
        invocation->cuda.keeps_products_apart = equal(value, "false");
        break;
    case SET_RELOCATABLE:
        invocation->is_relocatable = equal(value, "true");
        break;
    case SET_SWITCH:
        *(bool *)((char *)invocation + flag->number) = true;
        break;
    case PASS_MACRO:
        STRINGS_ADD(arena, &invocation->cuda.options, flag->spelling, value);
        break;
    case PASS_TO_HOST:
        STRINGS_ADD(arena, &invocation->cuda.host_options,
                    arena_format(arena, "%s%s", flag->spelling, value ? value : ""));
        break;
    case READ_OPTIONS:
        return read_options_file(parser, value, err);
    case IGNORE:
        break;
    default:
        apply_to_each(parser, flag, value ? value : flag->spelling);
    }
    return true;
}

/* The flag whose name fits the most of the word. `value` is what follows the name there, or NULL. */
static const Flag *find_flag(Arena *arena, const char *word, const char **value, Strings *all_names) {
    const Flag *best = NULL;
    size_t best_length = 0;
    for (const Flag *flag = flags; flag < flags + COUNT(flags); flag++) {
        Strings names = split(arena, flag->names, ' ');
        strings_add_all(arena, all_names, names);
        LIST_EACH (name, names) {
            size_t length = strlen(*name);
            if (!starts_with(word, *name) || length < best_length)
                continue;
            const char *rest = word + length;
            bool is_joined = flag->arity == JOINED_VALUE && !starts_with(*name, "--");
            if (!*rest || is_joined || (flag->arity != NO_VALUE && *rest == '='))
                best = flag, best_length = length, *value = !*rest ? NULL : *rest == '=' ? rest + 1 : rest;
        }
    }
    return best;
}

/* What Makefiles that were written for Coriander or for gcc pass as it is. */
static bool is_host_option(const char *word) {
    static const char *const prefixes[] = {"-f",        "-W",        "-m",    "-g",   "-pthread", "-static",
                                           "-rdynamic", "-pedantic", "-pipe", "-pie", "-no-pie"};
    for (size_t i = 0; i < COUNT(prefixes); i++)
        if (starts_with(word, prefixes[i]))
            return true;
    return false;
}

/* nvcc's -Werror takes a list such as "all-warnings", and gcc's takes nothing. */
static bool names_warnings(const char *word) {
    return word && islower((unsigned char)*word) && !word[strspn(word, "abcdefghijklmnopqrstuvwxyz-,")];
}

static bool parse_words(Parser *parser, Strings words, Error *err) {
    for (size_t i = 0; i < words.count; i++) {
        const char *word = words.items[i], *value = NULL;
        Strings names = {0};
        const Flag *flag = *word == '-' ? find_flag(parser->arena, word, &value, &names) : NULL;
        if (flag && equal(word, "-O"))
            value = i + 1 < words.count && isdigit((unsigned char)*words.items[i + 1]) ? words.items[++i] : "1";
        if (flag && equal(word, "-Werror") && !names_warnings(words.items[i + 1]))
            value = "";
        if (flag && flag->arity != NO_VALUE && !value && !(value = words.items[++i]))
            return fail(err, STATUS_BAD_INPUT, "%s needs a value", word);
        if (flag || *word == '@') {
            if (!(flag ? apply(parser, flag, value, err) : read_options_file(parser, word + 1, err)))
                return false;
        } else if (is_host_option(word)) {
            add_host_option(parser, word);
        } else if (*word == '-') {
            const char *nearest = nearest_name(word, names);
            return fail(err, STATUS_BAD_INPUT, "unknown option '%s'; %s", word,
                        nearest ? arena_format(parser->arena, "did you mean '%s'?", nearest)
                                : "-Xcompiler passes one to the host's compiler");
        } else {
            /* Marked as a source for now: -x counts wherever it stands. */
            LIST_PUSH(parser->arena, parser->invocation->inputs, (Input){INPUT_CUDA, word});
        }
    }
    return true;
}

static bool classify(const Parser *parser, Input *input, Error *err) {
    static const struct {
        const char *name;
        InputKind kind;
    } kinds[] = {{"cu", INPUT_CUDA},  {"cuda", INPUT_CUDA},  {"c", INPUT_C},      {"c++", INPUT_CXX},
                 {"cpp", INPUT_CXX},  {"cc", INPUT_CXX},     {"cxx", INPUT_CXX},  {"C", INPUT_CXX},
                 {"o", INPUT_LINKED}, {"obj", INPUT_LINKED}, {"a", INPUT_LINKED}, {"so", INPUT_LINKED}};
    const char *extension = path_extension(input->word);
    if (!file_exists(input->word))
        return fail(err, STATUS_BAD_INPUT, "cannot find %s", input->word);
    input->kind = INPUT_LINKED;
    bool is_known = strstr(path_name(input->word), ".so.") || ends_with(input->word, "_o");
    for (size_t i = 0; i < COUNT(kinds); i++)
        if (*extension && equal(extension + 1, kinds[i].name))
            input->kind = kinds[i].kind, is_known = true;
    if (!parser->language || (is_known && input->kind == INPUT_LINKED))
        return is_known ||
               fail(err, STATUS_BAD_INPUT, "cannot tell what %s holds; say so with -x cu, -x c or -x c++", input->word);
    for (size_t i = 0; kinds[i].kind != INPUT_LINKED; i++)
        if (equal(parser->language, kinds[i].name))
            return input->kind = kinds[i].kind, true;
    return fail(err, STATUS_BAD_INPUT, "unknown language '%s'; expected cu, c or c++", parser->language);
}

bool invocation_parse(Arena *arena, Strings words, Invocation *invocation, Error *err) {
    Parser parser = {arena, invocation};
    *invocation = (Invocation){0};
    if (!parse_words(&parser, words, err))
        return false;
    size_t files = 0, sources = 0;
    LIST_EACH (input, invocation->inputs) {
        files += input->kind == INPUT_CUDA;
        if (input->kind == INPUT_CUDA && !classify(&parser, input, err))
            return false;
        sources += input->kind != INPUT_LINKED;
        if (invocation->output && same_file(input->word, invocation->output))
            return fail(err, STATUS_BAD_INPUT, "the output would overwrite the input %s", input->word);
    }
    Goal goal = invocation->goal;
    if (!files && goal != GOAL_VERSION)
        return fail(err, STATUS_BAD_INPUT, "no input files; see --help");
    if (invocation->output && sources > 1 && (goal == GOAL_OBJECTS || goal == GOAL_PTX))
        return fail(err, STATUS_BAD_INPUT, "-o names one file, but there are %zu sources to compile", sources);
    return true;
}
