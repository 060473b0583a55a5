/* The files that a source may include. Conditions are ignored, and a name counts in every folder that has it. */
#include <ctype.h>
#include <string.h>
#include <sys/stat.h>

#include "base/map.h"
#include "compile/request.h"
#include "device/toolkit.h"

typedef struct {
    const char *macro, *directory;
} ComputedInclude;

typedef struct {
    Arena *arena;
    SourceScan *scan;
    Strings search;
    const char *own_folder;
    Map seen;
    Strings definitions; /* what follows each #define that may name a file */
    LIST(ComputedInclude) computed;
    Strings defines; /* the request's */
    bool *is_mentioned;
} Scanner;

static void consider(Scanner *scanner, const char *path) {
    struct stat status;
    if (stat(path, &status) || !S_ISREG(status.st_mode))
        return;
    /* A link keeps its own name, since a compiler seeks what it includes beside the link. */
    path =
        path_join(scanner->arena, path_absolute(scanner->arena, path_directory(scanner->arena, path)), path_name(path));
    if (map_get(&scanner->seen, path))
        return;
    map_put(scanner->arena, &scanner->seen, path, scanner);
    LIST_PUSH(scanner->arena, scanner->scan->files, path);
}

/* `text` starts with "name" or <name>, or else this returns false. */
static bool follow(Scanner *scanner, const char *text, const char *directory) {
    if (*text != '"' && *text != '<')
        return false;
    const char *name = arena_copy(scanner->arena, text + 1, strcspn(text + 1, "\">\n"));
    const char *beside = path_join(scanner->arena, directory, name);
    if (strchr(name, '.') && (*text == '<' || !file_exists(beside)))
        scanner->scan->needs_own_folder |= file_exists(path_join(scanner->arena, scanner->own_folder, name));
    consider(scanner, beside);
    LIST_EACH (folder, scanner->search)
        consider(scanner, path_join(scanner->arena, *folder, name));
    return true;
}

static size_t word_length(const char *text) {
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || text[length] == '_')
        length++;
    return length;
}

static const char *after_word(const char *text) {
    text += word_length(text);
    return text + strspn(text, " \t");
}

/* Also after a byte-order mark or a comment. */
static bool opens_line(const char *text, const char *at) {
    return at == text || strchr("\n\r\xbf", at[-1]) || (at - text >= 2 && starts_with(at - 2, "*/"));
}

static void scan_text(Scanner *scanner, const char *text, const char *directory) {
    Arena *arena = scanner->arena;
    for (const char *at = text; (at = strchr(at, '#'));) {
        const char *start = at++;
        while (start > text && (start[-1] == ' ' || start[-1] == '\t'))
            start--;
        at += strspn(at, " \t");
        const char *operand = after_word(at);
        if (starts_with(at, "include") || starts_with(at, "embed")) {
            if (!follow(scanner, operand, directory) && opens_line(text, start))
                LIST_PUSH(arena, scanner->computed,
                          (ComputedInclude){arena_copy(arena, operand, word_length(operand)), directory});
        } else if (starts_with(at, "define") && strchr("\"<", *after_word(operand))) {
            LIST_PUSH(arena, scanner->definitions, arena_copy(arena, operand, strcspn(operand, "\n")));
        }
    }
    for (const char *at = text; (at = strstr(at, "__has_include"));) {
        at = after_word(at);
        follow(scanner, at + strspn(at, "( \t"), directory);
    }
}

static void note_mentions(Scanner *scanner, const char *text) {
    bool pastes_tokens = strstr(text, "##") != NULL;
    for (size_t i = 0; i < scanner->defines.count; i++) {
        const char *define = scanner->defines.items[i];
        scanner->is_mentioned[i] |= pastes_tokens || memmem(text, strlen(text), define, word_length(define)) != NULL;
    }
}

static void follow_computed(Scanner *scanner) {
    scanner->scan->is_complete = true;
    LIST_EACH (include, scanner->computed) {
        bool followed = false;
        size_t length = strlen(include->macro);
        LIST_EACH (definition, scanner->definitions)
            if (word_length(*definition) == length && starts_with(*definition, include->macro))
                followed |=
                    follow(scanner, *definition + length + strspn(*definition + length, "= \t"), include->directory);
        scanner->scan->is_complete &= followed;
    }
}

static Hash hash_settings(const CompileRequest *request) {
    const char *words[] = {request->path, request->standard, request->arch};
    char switches[] = {(char)request->language, request->debug, request->line_info, request->no_default_options};
    Hash hash = {0};
    for (size_t i = 0; i < COUNT(words); i++)
        hash_add_string(&hash, words[i]);
    hash_add(&hash, switches, sizeof switches);
    hash_add_strings(&hash, request->includes);
    hash_add_strings(&hash, request->options);
    return hash;
}

/* The toolkit's headers are too many to read each time; its compiler's stamp stands for them. */
static Strings folders_to_scan(Arena *arena, const CompileRequest *request) {
    Strings all = request_search_path(arena, request), kept = {0};
    Strings toolkit = request->include_dirs.count ? toolkit_include_dirs(arena) : (Strings){0};
    LIST_EACH (folder, all) {
        bool is_toolkit = false;
        LIST_EACH (own, toolkit)
            is_toolkit |= same_file(*own, *folder);
        if (!is_toolkit)
            LIST_PUSH(arena, kept, *folder);
    }
    LIST_PUSH(arena, kept, own_headers(arena));
    return kept;
}

bool request_scan(Arena *arena, const CompileRequest *request, SourceScan *scan, Error *err) {
    *scan = (SourceScan){.hash = hash_settings(request), .is_complete = true};
    Scanner scanner = {arena, scan, folders_to_scan(arena, request), path_directory(arena, request->path)};
    scanner.defines = request->defines;
    scanner.is_mentioned = NEW_ARRAY(arena, bool, request->defines.count + 1);
    LIST_EACH (define, request->defines)
        note_mentions(&scanner, *define + word_length(*define));
    hash_add_strings(&scan->hash, request_search_path(arena, request));
    strings_add_all(arena, &scanner.definitions, request->defines);
    LIST_PUSH(arena, scan->files, request->path);
    /* Compilers are given the source's real path, and so seek its headers there too. */
    const char *real_path = path_absolute(arena, request->path), *real_folder = path_directory(arena, real_path);
    bool has_includes = request->language != LANGUAGE_CUBIN && request->language != LANGUAGE_PTX;
    map_put(arena, &scanner.seen, real_path, &scanner);
    LIST_EACH (path, request->includes)
        consider(&scanner, *path);
    for (size_t i = 0; i < scan->files.count; i++) {
        const char *path = scan->files.items[i];
        Arena scratch = {0};
        Bytes text;
        bool was_read = file_read(&scratch, path, LARGEST_SOURCE_BYTES, &text, err);
        if (was_read) {
            hash_add_string(&scan->hash, path);
            hash_add(&scan->hash, text.data, text.size_bytes);
            const char *folder = path_directory(arena, path);
            if (has_includes)
                scan_text(&scanner, text.data, folder);
            if (has_includes && i == 0 && !same_file(folder, real_folder))
                scan_text(&scanner, text.data, real_folder);
            note_mentions(&scanner, text.data);
        }
        arena_free(&scratch);
        if (!was_read && i == 0)
            return false;
        if (i + 1 == scan->files.count)
            follow_computed(&scanner);
    }
    scan->meaning = scan->hash;
    for (size_t i = 0; i < request->defines.count; i++)
        if (scanner.is_mentioned[i] || !scan->is_complete)
            hash_add_string(&scan->meaning, request->defines.items[i]);
    hash_add_strings(&scan->hash, request->defines);
    return true;
}

bool scan_still_holds(const CompileRequest *request, const SourceScan *scan) {
    Arena arena = {0};
    SourceScan again;
    Error ignored;
    bool holds =
        scan->is_complete && request_scan(&arena, request, &again, &ignored) && hash_equal(again.hash, scan->hash);
    arena_free(&arena);
    return holds;
}
