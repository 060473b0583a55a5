#include "tune/binding.h"

#include <string.h>

#include "case/value.h"
#include "compile/macro_use.h"
#include "compile/scan.h"
#include "compile/source_text.h"

Case case_configured(Arena *arena, const Case *subject, const Space *space, Point point) {
    Case configured = case_copy(arena, subject);
    LIST_EACH (parameter, space->parameters)
        case_set_parameter(arena, &configured, parameter->name, point_value(parameter, point));
    return configured;
}

bool binding_reaches_values(const Case *subject, const char *name) {
    const char *harmless[] = {"kernel", "options", "block", "grid", "overall", "shared", "require", "description"};
    Binding binding = binding_of(subject, name);
    return binding == BINDS_ARGUMENT || binding == BINDS_LET ||
           case_mentions(subject, name, (Strings){harmless, COUNT(harmless)});
}

/* A mention in a comment is no use. */
static Strings read_sources(Arena *arena, Strings files) {
    Strings sources = {0};
    LIST_EACH (file, files) {
        const char *source = source_without_comments(arena, *file);
        if (source)
            LIST_PUSH(arena, sources, source);
    }
    return sources;
}

static bool is_used(const Case *subject, Strings sources, const char *name, Strings skipped_keys) {
    const char *host = case_text(subject, "host");
    if (host && strstr(host, ".py:"))
        return true; /* a Python callable gets every parameter */

    LIST_EACH (source, sources)
        if (find_word(*source, name))
            return true;
    return binding_of(subject, name) != BINDS_MACRO || case_mentions(subject, name, skipped_keys);
}

Strings binding_warnings(Arena *arena, const Case *subject, const Space *space, Strings files) {
    const char *prose[] = {"description", "require"};
    Strings sources = read_sources(arena, files), warnings = {0}, macros = {0};
    LIST_EACH (parameter, space->parameters) {
        Binding binding = binding_of(subject, parameter->name);
        if (binding == BINDS_MACRO)
            LIST_PUSH(arena, macros, parameter->name);
        if (binding == BINDS_BLOCK && case_launches_all_have(subject, "block"))
            LIST_PUSH(arena, warnings,
                      arena_format(arena,
                                   "the parameter '%s' has no effect, since each launch has a block of its own; write "
                                   "a macro there, and tune that",
                                   parameter->name));
        if (!is_used(subject, sources, parameter->name, (Strings){prose, COUNT(prose)}))
            LIST_PUSH(
                arena, warnings,
                arena_format(arena, "the parameter '%s' is never used by the source or the case", parameter->name));
    }
    strings_add_all(arena, &warnings, source_redefinitions(arena, files, macros));
    return warnings;
}

static void add_paths(Arena *arena, const Case *subject, const char *place, Strings *paths) {
    Strings typed = case_list(arena, subject, place);
    for (size_t i = 0; i < typed.count; i++)
        LIST_PUSH(arena, *paths, case_path(arena, subject, arena_format(arena, "%s/%zu", place, i), typed.items[i]));
}

/* Whether the checker's function may use a parameter that is a macro. Also true where that cannot be told. */
static bool checker_uses_parameters(Arena *arena, const Case *subject, const Space *space) {
    const char *function;
    const char *file = split_function(arena, case_text(subject, "checker/source"), &function);
    CompileRequest request = {case_path(arena, subject, "checker/source", file)};
    add_paths(arena, subject, "checker/include-dirs", &request.include_dirs);
    add_paths(arena, subject, "include-dirs", &request.include_dirs);
    add_paths(arena, subject, "checker/includes", &request.includes);
    add_paths(arena, subject, "includes", &request.includes);

    SourceScan scan;
    Error ignored;
    if (!language_of_file(request.path, &request.language) || !request_scan(arena, &request, &scan, &ignored))
        return true;
    if (case_text(subject, "checker/function"))
        function = case_text(subject, "checker/function");

    /* One of the case's own macros may stand for a parameter. */
    Strings defines = {0};
    const char *name;
    json_t *value;
    json_object_foreach (case_get(subject, "defines"), name, value)
        LIST_PUSH(arena, defines,
                  arena_format(arena, "%s=%s", name, json_is_string(value) ? json_string_value(value) : "1"));
    LIST_EACH (parameter, space->parameters)
        LIST_PUSH(arena, defines, parameter->name);
    Strings used = defines_used_by(arena, scan.files, function, defines);

    LIST_EACH (parameter, space->parameters) {
        if (binding_of(subject, parameter->name) != BINDS_MACRO)
            continue;
        if (strings_contain(used, parameter->name) || case_mentions(subject, parameter->name, case_shape_keys()))
            return true;
    }
    return !scan.is_complete;
}

Case case_with_steady_checker(Arena *arena, const Case *subject, const Space *space) {
    Case steady = case_copy(arena, subject);
    bool states_macros = case_get(subject, "checker/defines") || case_get(subject, "derived-defines");
    if (!case_text(subject, "checker/source") || states_macros || checker_uses_parameters(arena, subject, space))
        return steady;

    json_object_update(json_ensure_object(case_get(&steady, "checker"), "defines"), case_get(subject, "defines"));
    return steady;
}
