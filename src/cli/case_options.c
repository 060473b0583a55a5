#include "cli/case_options.h"

#include <string.h>
#include <strings.h>

#include "base/expr.h"
#include "case/catalog.h"
#include "case/value.h"
#include "cli/terminal.h"

enum {
    OPT_FIRST = 1100,
    OPT_KEY = OPT_FIRST,
    OPT_KERNEL,
    OPT_SOURCE,
    OPT_SOURCE_DIR,
    OPT_DEFINE,
    OPT_UNDEFINE,
    OPT_DEFINITIONS_FILE,
    OPT_INCLUDE_DIR,
    OPT_INCLUDE,
    OPT_OPTION,
    OPT_NO_DEFAULTS,
    OPT_STD,
    OPT_ARCH,
    OPT_DEBUG_INFO,
    OPT_LINE_INFO,
    OPT_COMPILE_TIMEOUT,
    OPT_HOST,
    OPT_LIBRARY,
    OPT_ARG,
    OPT_LET,
    OPT_SEED,
    OPT_TYPE,
    OPT_ROLE,
    OPT_SIZE,
    OPT_DIMENSIONS,
    OPT_PITCHES,
    OPT_INPUT_DIR,
    OPT_BLOCK,
    OPT_GRID,
    OPT_OVERALL,
    OPT_SHARED,
    OPT_GLOBAL_OFFSET,
    OPT_CLUSTER,
    OPT_COOPERATIVE,
    OPT_REQUIRE,
    OPT_SAMPLES,
    OPT_CACHE,
    OPT_CLEAR_CACHE,
    OPT_FLOPS,
    OPT_BYTES,
    OPT_TIMEOUT,
    OPT_REFERENCE,
    OPT_REFERENCE_BLOCK,
    OPT_REFERENCE_GRID,
    OPT_REFERENCE_OVERALL,
    OPT_REFERENCE_ARG,
    OPT_REFERENCE_LIBRARY,
    OPT_EXPECT,
    OPT_CHECKER,
    OPT_RTOL,
    OPT_ATOL,
    OPT_MAX_MISMATCH,
    OPT_CHECK,
    OPT_PRECISION,
    OPT_QUICK,
    OPT_CHECK_BUDGET,
    OPT_SKIP_DRAWS,
    OPT_DRAW,
    OPT_VARY,
    OPT_END
};

static const Option source_rows[] = {
    {OPT_KERNEL, 'k', "kernel-function function kernel", "NAME", "the kernel, such as 'ns::scale<float,4>'"},
    {OPT_SOURCE, 's', "source-file kernel-source source kernel-source-file kernel-file source-code kernel-source-code",
     "FILE", "the source, in place of the case's"},
    {OPT_KEY, 'K', "kernel-key key adapter kernel-adapter adapter-key kernel-adapter-key", "KEY",
     "a case that is shipped, or in $LATHE_CASE_PATH"},
    {OPT_SOURCE_DIR, 0,
     "kernel-sources-dir kernel-source-dir kernel-source-directory kernel-sources-directory kernel-sources source-dir "
     "sources",
     "FOLDER", "what the source's path is relative to"},
    {OPT_DEFINE, 'D', "define preprocessor-definition", "NAME[=VALUE]", "define a macro"},
    {OPT_UNDEFINE, 0, "undefined undefine", "NAME", "remove a macro"},
    {OPT_DEFINITIONS_FILE, 0, "definitions-file", "FILE", "macros, one NAME[=VALUE] a line"},
    {OPT_INCLUDE_DIR, 'I', "include-path include-dir include-search-path include-search-dir", "FOLDER",
     "search here for headers"},
    {OPT_INCLUDE, 'i', "include direct-include", "FILE", "include a header before the source"},
    {OPT_OPTION, 'O',
     "append-compilation-option append-compile-option compile-option compilation-option extra-compile-option "
     "extra-compilation-option",
     "OPTION", "hand an option to the compiler"},
    {OPT_NO_DEFAULTS, 'A',
     "no-default-compilation-options no-default-compile-options no-implicit-compilation-options "
     "no-implicit-compile-options suppress-default-compilation-options suppress-default-compile-options",
     NULL, "drop the default compiler options"},
    {OPT_STD, 0, "language-standard std", "DIALECT", "c++11, c++14, c++17 or c++20"},
    {OPT_ARCH, 0, "arch", "SM", "the CUDA architecture, such as sm_90a"},
    {OPT_DEBUG_INFO, 'G', "device-debug-mode debug-info generate-debug-info device-debug-info device-debug debug-mode",
     NULL, "build for debugging"},
    {OPT_LINE_INFO, 0, "generate-line-info line-info lineinfo source-line-info generate-source-line-info", NULL,
     "keep source lines (the default)"},
    {OPT_COMPILE_TIMEOUT, 0, "compile-timeout", "SECONDS", "the limit for one compile"},
    {OPT_HOST, 0, "host", "FILE:FUNCTION", "time a host function that does the launching"},
    {OPT_LIBRARY, 0, "library", "NAME", "link host functions with a library, such as cublas"},
};

static const Option argument_rows[] = {
    {OPT_ARG, 'a', "argument arg", "NAME=VALUE", "an argument or a device variable: 1e6, random:n, out:n, x.npy"},
    {OPT_LET, 0, "let", "NAME=VALUE", "a scalar or buffer that is not a parameter"},
    {OPT_BLOCK, 'b', "block-dimensions block-dims blockdim block local-work-size", "X[,Y[,Z]]", "threads in a block"},
    {OPT_GRID, 'g', "grid-dimensions grid-dims griddim grid", "X[,Y[,Z]]", "the grid, in blocks"},
    {OPT_OVERALL, 'o',
     "overall-grid-dimensions overall-dimensions overall-dims overall overall-work-size global-work-size", "X[,Y[,Z]]",
     "the grid, in threads; rounded up to whole blocks"},
    {OPT_SHARED, 'S', "dynamic-shared-memory-size dynamic-shmem-size dynamic-shmem dshmem shared", "BYTES",
     "dynamic shared memory"},
    {OPT_GLOBAL_OFFSET, 0, "global-offset", "X[,Y[,Z]]", "the first global id, on OpenCL"},
    {OPT_CLUSTER, 0, "cluster", "X[,Y[,Z]]", "blocks in a cluster"},
    {OPT_COOPERATIVE, 0, "cooperative", NULL, "a cooperative launch"},
    {OPT_SAMPLES, 'n', "repetitions num-runs runs samples", "COUNT", "exactly this many timed launches"},
    {OPT_CACHE, 0, "cache", "cold|warm", "whether to clear L2 before each launch"},
    {OPT_CLEAR_CACHE, 'C', "clear-l2-cache clear-L2-cache clear-l2 clear-L2 clear-cache clear-cache-before-run", NULL,
     "the same as --cache cold"},
    {OPT_FLOPS, 0, "flops", "COUNT", "operations in one launch, for FLOP/s"},
    {OPT_BYTES, 0, "bytes", "COUNT", "bytes moved in one launch, for GB/s"},
    {OPT_TIMEOUT, 0, "timeout", "SECONDS", "the limit for one launch (30), or one call of the reference"},
    {OPT_SEED, 0, "seed", "NUMBER", "of random values (0)"},
    {OPT_REQUIRE, 0, "require", "CONDITION", "what must hold of the arguments"},
    {OPT_TYPE, 0, "type", "NAME=TYPE", "the element type of a void * or an image"},
    {OPT_ROLE, 0, "role", "NAME=ROLE", "in, out, in-out or scratch"},
    {OPT_SIZE, 0, "output-buffer-size arg-size buffer-size output-size", "NAME=BYTES",
     "the size of an output, or that an input must have"},
    {OPT_DIMENSIONS, 0, "buffer-dimensions buffer-dims image-dimensions image-dims arg-dimensions arg-dims",
     "NAME=WxH[xD]", "an image's extent"},
    {OPT_PITCHES, 0,
     "buffer-pitches buffer-pitches-in-bytes image-pitches image-pitches-in-bytes arg-pitches arg-pitches-in-bytes",
     "NAME=ROW[xSLICE]", "an image's pitches, in bytes"},
    {OPT_INPUT_DIR, 0,
     "input-buffer-directory input-buffer-dir input-buffers-directory input-buffers-dir in-dir in-directory inbuf-dir "
     "inbuf-directory inbufs inbufs-dir inbufs-directory",
     "FOLDER", "what input files are relative to"},
};

static const Option check_rows[] = {
    {OPT_REFERENCE, 0, "reference", "FILE[:FUNCTION]", "compare with a kernel, a C or C++ function, or Python"},
    {OPT_REFERENCE_BLOCK, 0, "reference-block", "X[,Y[,Z]]", "a reference kernel's own block"},
    {OPT_REFERENCE_GRID, 0, "reference-grid", "X[,Y[,Z]]", "its own grid, in blocks"},
    {OPT_REFERENCE_OVERALL, 0, "reference-overall", "X[,Y[,Z]]", "its own grid, in threads"},
    {OPT_REFERENCE_ARG, 0, "reference-arg", "NAME=VALUE", "an argument of the reference alone, such as in=@x"},
    {OPT_REFERENCE_LIBRARY, 0, "reference-library", "NAME", "link the reference with a library"},
    {OPT_EXPECT, 0, "expect", "NAME=FILE", "compare a buffer with a file, or any other value"},
    {OPT_CHECKER, 0, "checker", "FILE:FUNCTION", "a host function that judges the outputs"},
    {OPT_RTOL, 0, "rtol", "[NAME=]NUMBER", "the relative tolerance"},
    {OPT_ATOL, 0, "atol", "[NAME=]NUMBER", "the absolute tolerance"},
    {OPT_MAX_MISMATCH, 0, "max-mismatch", "[NAME=]COUNT", "how many values may differ; also 0.1%"},
    {OPT_CHECK, 0, "check", "'NAME: CONDITION'", "only these elements count, such as 'out: j<V'"},
    {OPT_PRECISION, 0, "precision", "TYPE", "the kernel is meant to compute in tf32, f16, bf16 or the like"},
    {OPT_QUICK, 0, "quick", NULL, "only the quick checks, on the case's own inputs"},
    {OPT_CHECK_BUDGET, 0, "check-budget", "SECONDS", "the time for further draws of the inputs (2)"},
    {OPT_SKIP_DRAWS, 0, "skip-draws", "NAME[,NAME...]", "leave out draws, such as ties where any order is right"},
    {OPT_DRAW, 0, "draw", "NAME", "run on that draw in place of the case's own inputs"},
    {OPT_VARY, 0, "vary", "random|all", "with all, floats from files are drawn anew too, and whole numbers shuffled"},
};

const OptionTable source_options = {"Source", source_rows, COUNT(source_rows)};
const OptionTable argument_options = {"Arguments and launch", argument_rows, COUNT(argument_rows)};
const OptionTable check_options = {"Checks", check_rows, COUNT(check_rows)};

typedef enum {
    SETS_NOTHING,
    SETS_TEXT,
    SETS_AXES,
    SETS_LIST,
    SETS_ITEM,
    SETS_ENTRIES,
    SETS_TOLERANCES,
    SETS_PARAMETERS
} Sets;

/* The flags that only put their value at a place in the case. */
#define AT(id) [(id)-OPT_FIRST]
static const struct {
    Sets sets;
    const char *place;
} effects[OPT_END - OPT_FIRST] = {
    AT(OPT_KERNEL) = {SETS_TEXT, "kernel"},
    AT(OPT_INCLUDE_DIR) = {SETS_LIST, "include-dirs"},
    AT(OPT_INCLUDE) = {SETS_LIST, "includes"},
    AT(OPT_OPTION) = {SETS_LIST, "options"},
    AT(OPT_ARCH) = {SETS_TEXT, "arch"},
    AT(OPT_DEBUG_INFO) = {SETS_TEXT, "debug"},
    AT(OPT_LINE_INFO) = {SETS_TEXT, "line-info"},
    AT(OPT_COMPILE_TIMEOUT) = {SETS_TEXT, "compile-timeout"},
    AT(OPT_HOST) = {SETS_TEXT, "host"},
    AT(OPT_LIBRARY) = {SETS_LIST, "libraries"},
    AT(OPT_ARG) = {SETS_ENTRIES, "args"},
    AT(OPT_LET) = {SETS_ENTRIES, "let"},
    AT(OPT_SEED) = {SETS_TEXT, "seed"},
    AT(OPT_TYPE) = {SETS_PARAMETERS, "type"},
    AT(OPT_ROLE) = {SETS_PARAMETERS, "role"},
    AT(OPT_SIZE) = {SETS_ENTRIES, "sizes"},
    AT(OPT_DIMENSIONS) = {SETS_ENTRIES, "dimensions"},
    AT(OPT_PITCHES) = {SETS_ENTRIES, "pitches"},
    AT(OPT_INPUT_DIR) = {SETS_TEXT, "input-dir"},
    AT(OPT_BLOCK) = {SETS_AXES, "block"},
    AT(OPT_GRID) = {SETS_AXES, "grid"},
    AT(OPT_OVERALL) = {SETS_AXES, "overall"},
    AT(OPT_SHARED) = {SETS_TEXT, "shared"},
    AT(OPT_GLOBAL_OFFSET) = {SETS_AXES, "offset"},
    AT(OPT_CLUSTER) = {SETS_AXES, "cluster"},
    AT(OPT_COOPERATIVE) = {SETS_TEXT, "cooperative"},
    AT(OPT_REQUIRE) = {SETS_ITEM, "require"},
    AT(OPT_SAMPLES) = {SETS_TEXT, "samples"},
    AT(OPT_CACHE) = {SETS_TEXT, "cache"},
    AT(OPT_FLOPS) = {SETS_TEXT, "work/flops"},
    AT(OPT_BYTES) = {SETS_TEXT, "work/bytes"},
    AT(OPT_TIMEOUT) = {SETS_TEXT, "timeout"},
    AT(OPT_REFERENCE_BLOCK) = {SETS_AXES, "reference/block"},
    AT(OPT_REFERENCE_GRID) = {SETS_AXES, "reference/grid"},
    AT(OPT_REFERENCE_OVERALL) = {SETS_AXES, "reference/overall"},
    AT(OPT_REFERENCE_ARG) = {SETS_ENTRIES, "reference/args"},
    AT(OPT_REFERENCE_LIBRARY) = {SETS_LIST, "reference/libraries"},
    AT(OPT_EXPECT) = {SETS_ENTRIES, "expect"},
    AT(OPT_CHECKER) = {SETS_TEXT, "checker"},
    AT(OPT_RTOL) = {SETS_TOLERANCES, "rtol"},
    AT(OPT_ATOL) = {SETS_TOLERANCES, "atol"},
    AT(OPT_MAX_MISMATCH) = {SETS_TOLERANCES, "max-mismatch"},
    AT(OPT_PRECISION) = {SETS_TEXT, "precision"},
    AT(OPT_QUICK) = {SETS_TEXT, "quick"},
    AT(OPT_CHECK_BUDGET) = {SETS_TEXT, "check-budget"},
    AT(OPT_SKIP_DRAWS) = {SETS_LIST, "skip-draws"},
    AT(OPT_DRAW) = {SETS_TEXT, "draw"},
    AT(OPT_VARY) = {SETS_TEXT, "vary"},
};

Strings split_list(Arena *arena, const char *text) {
    Strings items = split_outside_brackets(arena, replace_all(arena, text, "\\,", "\1"), ',');
    LIST_EACH (item, items)
        *item = replace_all(arena, *item, "\1", ",");
    return items;
}

static const char *unquoted(Arena *arena, const char *text) {
    size_t length = strlen(text);
    bool is_quoted = length > 1 && strchr("\"'", text[0]) && strchr(text + 1, text[0]) == text + length - 1;
    return is_quoted ? arena_copy(arena, text + 1, length - 2) : text;
}

static void set_entry(Arena *arena, Sets sets, const char *place, const char *name, const char *value, Case *into) {
    if (sets == SETS_PARAMETERS)
        case_set_entry(into, place_join(arena, "parameters", name), place, value);
    else if (equal(place, "let") && case_locate(into, place_join(arena, "args", name)).file)
        case_override(into, name, value);
    else if (equal(place, "args") || equal(place, "let")) /* where quotes say that the value is a path */
        case_set_entry(into, place, name, value);
    else
        case_set_entry(into, place, name, unquoted(arena, value));
}

bool set_entries(Arena *arena, const GivenOption *given, const char *place, Case *into, Error *err) {
    Sets sets = given->option->id >= OPT_FIRST ? effects[given->option->id - OPT_FIRST].sets : SETS_ENTRIES;
    Strings items = split_list(arena, given->value);
    LIST_EACH (item, items) {
        const char *equals = strchr(*item, '=');
        const char *name = sets == SETS_TOLERANCES ? "all" : "";
        if (equals)
            name = trimmed(arena, *item, (size_t)(equals - *item));

        if (!*name || strchr(name, '/')) {
            fail(err, STATUS_BAD_INPUT, "%s takes %s, not '%s'", option_name(arena, given->option),
                 given->option->value, *item);
            if (items.count > 1 && !equals)
                error_append(err, "; write \\, for a comma inside a value");
            return false;
        }
        set_entry(arena, sets, place, name, equals ? equals + 1 : *item, into);
    }
    return true;
}

static bool define(Arena *arena, Case *into, const char *text, Error *err) {
    const char *equals = strchrnul(text, '='), *name = trimmed(arena, text, (size_t)(equals - text));
    if (!is_identifier(arena_copy(arena, name, strcspn(name, "("))))
        return fail(err, STATUS_BAD_INPUT, "'%s' is not a macro: expected NAME[=VALUE]", text);
    case_define(into, name, *equals ? equals + 1 : NULL);
    return true;
}

bool define_macros(Arena *arena, Case *into, const char *list, Error *err) {
    Strings items = split_list(arena, list);
    LIST_EACH (item, items)
        if (!define(arena, into, *item, err))
            return false;
    return true;
}

static bool read_definitions(Arena *arena, Case *into, const char *path, Error *err) {
    const char *text = file_read_text(arena, path, 1 << 20, err);
    Strings lines = text ? split(arena, text, '\n') : (Strings){0};
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = trimmed(arena, lines.items[i], strlen(lines.items[i]));
        if (*line && *line != '#' && !define(arena, into, line, err))
            return error_locate(err, (SourceLoc){path, (int)i + 1, 0});
    }
    return text != NULL;
}

static bool set_standard(Arena *arena, Case *into, const char *value, Error *err) {
    Strings known = split(arena, "c++11 c++14 c++17 c++20 c++23", ' ');
    LIST_EACH (standard, known)
        if (!strcasecmp(*standard, value)) {
            case_set(into, "std", *standard);
            return true;
        }
    return fail(err, STATUS_BAD_INPUT, "unknown language standard '%s'; expected one of %s", value,
                strings_join(arena, known, ", "));
}

static bool apply_special(Arena *arena, const GivenOption *given, Case *into, Error *err) {
    const char *value = given->value, *colon = strchr(value, ':');
    Strings items = split_list(arena, value);
    switch (given->option->id) {
    case OPT_DEFINE:
        return define_macros(arena, into, value, err);
    case OPT_UNDEFINE:
        LIST_EACH (item, items) {
            case_set_entry(into, "defines", *item, NULL);
            case_set_entry(into, "derived-defines", *item, NULL);
        }
        break;
    case OPT_DEFINITIONS_FILE:
        return read_definitions(arena, into, value, err);
    case OPT_STD:
        return set_standard(arena, into, value, err);
    case OPT_NO_DEFAULTS:
        case_set(into, "default-options", equal(value, "true") ? "false" : "true");
        break;
    case OPT_CLEAR_CACHE:
        case_set(into, "cache", equal(value, "true") ? "cold" : "warm");
        break;
    case OPT_CHECK:
        if (!colon)
            return fail(err, STATUS_BAD_INPUT, "--check takes 'NAME: CONDITION', such as 'out: j<V', not '%s'", value);
        case_set_entry(into, "check", trimmed(arena, value, (size_t)(colon - value)),
                       trimmed(arena, colon + 1, strlen(colon + 1)));
        break;
    default:
        break;
    }
    return true;
}

static bool apply(Arena *arena, const CommandLine *line, const GivenOption *given, Case *into, Error *err) {
    int id = given->option->id;
    const char *place = effects[id - OPT_FIRST].place;
    Strings items = split_list(arena, given->value);
    switch (effects[id - OPT_FIRST].sets) {
    case SETS_NOTHING:
        return apply_special(arena, given, into, err);
    case SETS_TEXT:
        case_set(into, place, given->value);
        break;
    case SETS_AXES:
        case_set(into, place, strings_join(arena, option_values(arena, line, id), ","));
        break;
    case SETS_LIST:
        LIST_EACH (item, items)
            case_append(into, place, unquoted(arena, *item));
        break;
    case SETS_ITEM:
        case_append(into, place, given->value);
        break;
    default:
        return set_entries(arena, given, place, into, err);
    }
    return true;
}

bool is_case_file(const char *path) {
    return has_extension(path, ".yaml") || has_extension(path, ".yml");
}

/* Without -K, the kernel's name or the source's serves as the key, if a case has exactly that one. */
static bool read_by_key(Arena *arena, const CommandLine *line, Case *into, const char **key, bool *is_shipped,
                        Error *err) {
    const char *stated = option_value(line, OPT_KEY), *source = option_value(line, OPT_SOURCE);
    *key = stated;
    if (!stated)
        *key = source ? path_stem(arena, source) : option_value(line, OPT_KERNEL);
    if (!*key)
        return true;

    Catalog catalog = catalog_read(arena);
    const CatalogEntry *entry = catalog_find(&catalog, *key);
    if (entry && (stated || equal(entry->key, *key))) {
        *is_shipped = starts_with(entry->path, install_path(arena, "share"));
        return case_read(arena, into, entry->path, err);
    }
    if (!stated)
        return true;

    Strings keys = {0};
    LIST_EACH (known, catalog.entries)
        LIST_PUSH(arena, keys, known->key);
    fail(err, STATUS_BAD_INPUT, "no case has the key '%s'%s", stated, suggestion(arena, stated, keys));
    LIST_EACH (problem, catalog.problems)
        error_append(err, "\n%s", *problem);
    return false;
}

static const char *last_word(const char *key) {
    for (const char *separator; (separator = strpbrk(key, "/-;.[]{}(),"));)
        key = separator + 1;
    return key;
}

/* gpu-kernel-runner looks for a source named after the kernel, or else after the end of the key. */
static void deduce_source(Arena *arena, const CommandLine *line, const char *key, bool is_shipped, Case *into) {
    const char *directory = option_value(line, OPT_SOURCE_DIR), *name = option_value(line, OPT_KERNEL);
    name = name ? name : last_word(key);

    DeviceChoice choice = ANY_DEVICE;
    Error ignored; /* choosing the device reports it */
    device_from_line(line, &choice, &ignored);
    const char *path = path_join(
        arena, directory, arena_format(arena, "%s.%s", name, choice.ecosystem == ECOSYSTEM_OPENCL ? "cl" : "cu"));

    bool has_source = case_get(into, "source") || case_get(into, "host") || case_get(into, "launches");
    if (!has_source || directory || (is_shipped && file_exists(path)))
        case_set(into, "source", path);
}

static bool check_folder(const CommandLine *line, int id, Error *err) {
    const char *folder = option_value(line, id);
    return !folder || is_directory(folder) || fail(err, STATUS_BAD_INPUT, "%s: there is no such folder", folder);
}

const char *case_file_in(Arena *arena, const char *path) {
    const char *inside = path ? path_join(arena, path, "case.yaml") : NULL;
    return inside && file_exists(inside) ? inside : path;
}

/* FILE:KERNEL replaces the kernel that a case names. */
static bool set_source(Arena *arena, const CommandLine *line, const char *source, Case *into, Error *err) {
    const char *function, *kernel = option_value(line, OPT_KERNEL);
    split_function(arena, source, &function);
    if (function && kernel && !equal(kernel, function))
        return fail(err, STATUS_BAD_INPUT, "two kernels are named: %s, and %s with -k", source, kernel);

    if (function)
        case_set(into, "kernel", NULL);
    case_set(into, "source", path_join(arena, option_value(line, OPT_SOURCE_DIR), source));
    return true;
}

static bool start_from_case_file(Arena *arena, const CommandLine *line, const char *file, Case *into, Error *err) {
    const char *source = option_value(line, OPT_SOURCE);
    if (!case_read(arena, into, file, err))
        return false;
    return !source || set_source(arena, line, source, into, err);
}

/* `file` is a source, or NULL. */
static bool start_from_source(Arena *arena, const CommandLine *line, const char *file, Case *into, Error *err) {
    const char *source = option_value(line, OPT_SOURCE), *key = NULL;
    if (file && source)
        return fail(err, STATUS_BAD_INPUT, "two sources are given: %s and %s", file, source);

    bool is_shipped = false;
    if ((!file || option_value(line, OPT_KEY)) && !read_by_key(arena, line, into, &key, &is_shipped, err))
        return false;

    if (file || source)
        return set_source(arena, line, file ? file : source, into, err);
    if (key)
        deduce_source(arena, line, key, is_shipped, into);
    else if (!option_value(line, OPT_HOST))
        return fail(err, STATUS_BAD_INPUT, "name a source file, a case file, or a kernel's key; --help shows how");
    return true;
}

bool case_from_line(Arena *arena, const CommandLine *line, const char *file, Case *into, Error *err) {
    *into = case_new(arena);
    if (option_value(line, OPT_GRID) && option_value(line, OPT_OVERALL))
        return fail(err, STATUS_BAD_INPUT, "give the grid either in blocks (-g) or in threads (-o), not both");
    if (!check_folder(line, OPT_SOURCE_DIR, err) || !check_folder(line, OPT_INPUT_DIR, err))
        return false;

    file = case_file_in(arena, file);
    bool has_case = file && is_case_file(file);
    bool ok =
        has_case ? start_from_case_file(arena, line, file, into, err) : start_from_source(arena, line, file, into, err);
    return ok && case_add_flags(arena, line, into, err);
}

bool case_takes_key(const Case *subject, const char *key, Error *err) {
    if ((equal(key, "source") || equal(key, "kernel")) && case_locate(subject, "host").file)
        return fail(err, STATUS_BAD_INPUT,
                    "another %s would have no effect, since the case's host function does the launching; --host "
                    "FILE:FUNCTION replaces that",
                    key);
    if (case_launches_all_have(subject, key))
        return fail(err, STATUS_BAD_INPUT,
                    "another %s would have no effect, since each of the case's launches has its own", key);
    return true;
}

bool case_takes_flags(const CommandLine *line, const Case *subject, Error *err) {
    if (option_value(line, OPT_SOURCE) && !case_takes_key(subject, "source", err))
        return false;
    if (option_value(line, OPT_KERNEL) && !case_takes_key(subject, "kernel", err))
        return false;

    Error idle;
    for (int id = OPT_BLOCK; id <= OPT_COOPERATIVE; id++)
        if (option_value(line, id) && !case_takes_key(subject, effects[id - OPT_FIRST].place, &idle))
            warn("%s", idle.message);
    return true;
}

bool case_add_flags(Arena *arena, const CommandLine *line, Case *into, Error *err) {
    if (option_value(line, OPT_REFERENCE))
        case_set(into, "reference", option_value(line, OPT_REFERENCE));
    for (int id = OPT_REFERENCE_BLOCK; id <= OPT_REFERENCE_LIBRARY; id++)
        if (option_value(line, id) && !case_get(into, "reference"))
            return fail(err, STATUS_BAD_INPUT, "the --reference-... flags need a --reference");

    Strings for_compiler = option_values(arena, line, OPT_OPTION);
    if (for_compiler.count && strings_contain(split(arena, "0 1 2 3", ' '), for_compiler.items[0]))
        return fail(
            err, STATUS_BAD_INPUT,
            "-O hands an option to the compiler, as in -O --use_fast_math; kernels are optimised unless -G is given");

    if (option_is_on(line, OPT_NO_DEFAULTS))
        case_set(into, "std", NULL);
    LIST_EACH (given, line->options)
        if (given->option->id >= OPT_FIRST && given->option->id < OPT_END && !apply(arena, line, given, into, err))
            return false;
    return true;
}
