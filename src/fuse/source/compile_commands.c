/* All sources are parsed with one set of options, so those of their commands are merged. */
#include "fuse/source/compile_commands.h"

#include <string.h>
#include <wordexp.h>

#include "base/file.h"
#include "base/json.h"

enum { MOST_OPTIONS_FILE_BYTES = 1 << 20 };

/* As gcc, clang and nvcc spell them; longer spellings come first. */
static const struct {
    const char *spelling, *flag;
    bool is_path;
} known_options[] = {
    {"--include-path", "-I", true},
    {"--system-include", "-isystem", true},
    {"--pre-include", "--include=", true},
    {"--define-macro", "-D"},
    {"--undefine-macro", "-U"},
    {"-isystem", "-isystem", true},
    {"-iquote", "-I", true},
    {"-include", "--include=", true},
    {"--std", "-std="},
    {"-std", "-std="},
    {"-I", "-I", true},
    {"-D", "-D"},
    {"-U", "-U"},
};

/* Splits as a shell does. No command is run. */
static bool split_command(Arena *arena, const char *command, Strings *words, Error *err) {
    wordexp_t split;
    if (wordexp(command, &split, WRDE_NOCMD))
        return fail(err, STATUS_BAD_INPUT, "this is not a plain command: %s", command);

    for (size_t i = 0; i < split.we_wordc; i++)
        STRINGS_ADD(arena, words, arena_strdup(arena, split.we_wordv[i]));
    wordfree(&split);
    return true;
}

/* With the contents of response files, in which CMake keeps nvcc's include paths, in place of their names. */
static bool read_words(Arena *arena, const json_t *entry, const char *directory, Strings *words, Error *err) {
    Strings given = json_to_strings(arena, json_object_get(entry, "arguments"));
    const char *command = json_get_string(entry, "command");
    if (!given.count && command && !split_command(arena, command, &given, err))
        return false;
    if (!given.count)
        return fail(err, STATUS_BAD_INPUT, "the entry for %s has neither a command nor arguments",
                    json_get_string(entry, "file"));

    for (size_t i = 0; i < given.count; i++) {
        const char *word = given.items[i], *name = *word == '@' ? word + 1 : NULL;
        if ((equal(word, "--options-file") || equal(word, "-optf")) && i + 1 < given.count)
            name = given.items[++i];
        if (!name) {
            STRINGS_ADD(arena, words, word);
            continue;
        }

        const char *text = file_read_text(arena, path_join(arena, directory, name), MOST_OPTIONS_FILE_BYTES, err);
        if (!text ||
            !split_command(arena, replace_all(arena, replace_all(arena, text, "\r", " "), "\n", " "), words, err))
            return false;
    }
    return true;
}

static Strings parser_options(Arena *arena, Strings words, const char *directory) {
    Strings flags = {0};
    for (size_t i = 1; i < words.count; i++) {
        size_t row = 0;
        while (row < COUNT(known_options) && !starts_with(words.items[i], known_options[row].spelling))
            row++;
        if (row == COUNT(known_options) || starts_with(words.items[i], "-stdlib") ||
            equal(words.items[i], "-include-pch"))
            continue;

        const char *value = words.items[i] + strlen(known_options[row].spelling);
        if (*value == '=')
            value++;
        else if (!*value && i + 1 < words.count)
            value = words.items[++i];
        if (known_options[row].is_path)
            value = path_join(arena, directory, value);

        bool is_c_standard = equal(known_options[row].flag, "-std=") && !strstr(value, "++");
        if (!is_c_standard)
            STRINGS_ADD(arena, &flags, arena_format(arena, "%s%s", known_options[row].flag, value));
    }
    return flags;
}

static const char *entry_directory(Arena *arena, const char *database, const json_t *entry) {
    const char *directory = json_get_string(entry, "directory");
    return path_join(arena, path_directory(arena, database), directory ? directory : ".");
}

static const char *entry_path(Arena *arena, const char *database, const json_t *entry) {
    const char *file = json_get_string(entry, "file");
    return file ? path_join(arena, entry_directory(arena, database, entry), file) : "";
}

static void add_all_sources(Arena *arena, const char *database, const json_t *entries, Strings *paths) {
    static const char *extensions[] = {".cu", ".c", ".cc", ".cpp", ".cxx"};
    size_t index;
    json_t *entry;
    json_array_foreach (entries, index, entry) {
        const char *path = entry_path(arena, database, entry);
        if (strings_contain((Strings){extensions, COUNT(extensions)}, path_extension(path)) &&
            !strings_contain(*paths, path))
            STRINGS_ADD(arena, paths, path);
    }
}

static bool read_source_flags(Arena *arena, const char *database, const json_t *entries, const char *path,
                              Strings *flags, Error *err) {
    size_t index;
    json_t *entry;
    json_array_foreach (entries, index, entry) {
        if (!same_file(entry_path(arena, database, entry), path))
            continue;

        const char *directory = entry_directory(arena, database, entry);
        Strings words = {0};
        if (!read_words(arena, entry, directory, &words, err))
            return error_locate(err, (SourceLoc){database, 0, 0});
        *flags = parser_options(arena, words, directory);
        return true;
    }
    return fail(err, STATUS_BAD_INPUT, "%s has no command for %s", database, path);
}

static const char *missing_macro_option(Strings wanted, Strings given) {
    LIST_EACH (flag, wanted)
        if ((starts_with(*flag, "-D") || starts_with(*flag, "-U")) && !strings_contain(given, *flag))
            return *flag;
    return NULL;
}

bool compile_commands_read(Arena *arena, const char *location, Strings *paths, Strings *flags, Error *err) {
    const char *database = is_directory(location) ? path_join(arena, location, "compile_commands.json") : location;
    const json_t *entries = json_read_file(arena, database, err);
    if (!entries)
        return false;
    if (!paths->count)
        add_all_sources(arena, database, entries, paths);
    if (!json_is_array(entries) || !paths->count)
        return fail(err, STATUS_BAD_INPUT, "%s does not list the commands for any CUDA, C or C++ source", database);

    Strings first = {0};
    for (size_t i = 0; i < paths->count; i++) {
        Strings own = {0};
        if (!read_source_flags(arena, database, entries, paths->items[i], &own, err))
            return false;
        if (!i)
            first = own;

        const char *odd = missing_macro_option(own, first);
        if (!odd)
            odd = missing_macro_option(first, own);
        if (odd)
            return fail(err, STATUS_BAD_INPUT,
                        "only one of %s and %s is compiled with %s, and all sources are parsed with the same macros; "
                        "name fewer sources, or give the options yourself",
                        paths->items[0], paths->items[i], odd);

        LIST_EACH (flag, own)
            if (!strings_contain(*flags, *flag))
                STRINGS_ADD(arena, flags, *flag);
    }
    return true;
}
