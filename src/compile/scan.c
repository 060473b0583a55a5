/* The scan is no preprocessor. It ignores conditions, and a name counts in every folder that has it, so it finds all
 * the files that the compiler reads and perhaps more. Where it cannot be sure of that, it says so. */
#include "compile/scan.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <time.h>

#include "base/c_tokens.h"
#include "base/map.h"
#include "compile/environment.h"
#include "compile/request.h"
#include "device/toolkit.h"

enum { LONGEST_MACRO_CHAIN = 16 };

/* An #include whose operand is a macro. */
typedef struct {
    const char *macro, *directory;
} ComputedInclude;

typedef struct {
    Arena *arena;
    const CompileRequest *request;
    SourceScan *scan;
    Strings search;        /* folders whose headers are read and followed */
    Strings system_search; /* folders with too many headers for that; the ones that are named get a stamp */
    Map seen;              /* files, and with a quote or bracket in front, the names that were tried */
    Map bodies;            /* from a macro's name to the Strings of its definitions */
    LIST(ComputedInclude) computed;
    bool *is_mentioned; /* for each of the request's macros */
} Scanner;

static bool is_regular_file(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

static bool is_first_visit(Scanner *scanner, const char *path) {
    if (map_get(&scanner->seen, path))
        return false;
    map_put(scanner->arena, &scanner->seen, path, scanner);
    return true;
}

static void add_file_if_present(Scanner *scanner, const char *path) {
    Arena *arena = scanner->arena;
    if (!is_first_visit(scanner, arena_format(arena, "\"%s", path)) || !is_regular_file(path))
        return;

    /* A link keeps its own name, since a compiler seeks what it includes beside the link. */
    path = path_join(arena, path_absolute(arena, path_directory(arena, path)), path_name(path));
    if (is_first_visit(scanner, path))
        LIST_PUSH(arena, scanner->scan->files, path);
}

/* Some installations fill /usr/local/include with links to the toolkit's headers. */
static bool leads_to_system_header(const Scanner *scanner, const char *path, const char *name) {
    LIST_EACH (folder, scanner->system_search)
        if (*name != '/' && same_file(path, path_join(scanner->arena, *folder, name)))
            return true;
    return false;
}

static void search_for(Scanner *scanner, const char *name) {
    Arena *arena = scanner->arena;
    if (!is_first_visit(scanner, arena_format(arena, "<%s>", name)))
        return;

    LIST_EACH (folder, scanner->search) {
        const char *path = path_join(arena, *folder, name);
        if (is_regular_file(path) && !leads_to_system_header(scanner, path, name))
            add_file_if_present(scanner, path);
    }
    for (size_t i = 0; i < scanner->system_search.count && *name != '/'; i++) {
        const char *path = path_join(arena, scanner->system_search.items[i], name);
        hash_add_stamp(&scanner->scan->hash, path);
        LIST_PUSH(arena, scanner->scan->system_files, path);
    }
}

/* `spelling` starts with "name" or <name>. */
static void follow_header(Scanner *scanner, const char *spelling, const char *directory) {
    Arena *arena = scanner->arena;
    bool is_angled = *spelling == '<';
    const char *name = arena_copy(arena, spelling + 1, strcspn(spelling + 1, is_angled ? ">\n" : "\"\n"));
    const char *beside = path_join(arena, directory, name);

    if (strchr(name, '.') && (is_angled || !file_exists(beside))) {
        const char *own_folder = path_directory(arena, scanner->request->path);
        scanner->scan->needs_own_folder |= file_exists(path_join(arena, own_folder, name));
    }
    add_file_if_present(scanner, beside);
    search_for(scanner, name);
}

static void follow_operand(Scanner *scanner, CToken operand, const char *directory) {
    const char *spelling = c_token_text(scanner->arena, operand);
    if (operand.kind == C_TOKEN_HEADER_NAME)
        follow_header(scanner, spelling, directory);
    else if (operand.kind == C_TOKEN_IDENTIFIER)
        LIST_PUSH(scanner->arena, scanner->computed, (ComputedInclude){spelling, directory});
}

static void add_definition(Scanner *scanner, const char *name, const char *body) {
    Strings *bodies = map_get(&scanner->bodies, name);
    if (!bodies) {
        bodies = NEW(scanner->arena, Strings);
        map_put(scanner->arena, &scanner->bodies, name, bodies);
    }
    LIST_PUSH(scanner->arena, *bodies, body);
}

/* The body of a macro with parameters starts with its parenthesis here, so it never passes for a header's name. */
static void note_define(Scanner *scanner, const CDirective *directive) {
    if (directive->operands.count < 2)
        return;

    const CToken *name = &directive->operands.items[0], *body = name + 1;
    add_definition(scanner, c_token_text(scanner->arena, *name),
                   arena_copy(scanner->arena, body->start, (size_t)(directive->end - body->start)));
}

/* Finds __has_include(...), and also calls such as HAS_INCLUDE(<name>) of the macros that libraries wrap it in. */
static void follow_probes(Scanner *scanner, const CDirective *directive, const char *directory) {
    bool is_condition = equal(directive->name, "if") || equal(directive->name, "elif");
    for (size_t i = 0; i + 2 < directive->operands.count; i++) {
        const CToken *callee = &directive->operands.items[i], *argument = callee + 2;
        if (!c_token_is(callee[1], "("))
            continue;

        bool is_builtin = starts_with(callee->start, "__has_include") || starts_with(callee->start, "__has_embed");
        bool looks_like_header = *argument->start == '<' || *argument->start == '"';
        if (argument->kind == C_TOKEN_HEADER_NAME || (is_condition && is_builtin))
            follow_operand(scanner, *argument, directory);
        else if (is_condition && looks_like_header)
            follow_header(scanner, argument->start, directory);
    }
}

/* Some tokens make a build depend on the clock, or make the assembler read a file. */
static void note_hidden_input(Scanner *scanner, CToken token, const char *path) {
    SourceScan *scan = scanner->scan;
    if (token.kind == C_TOKEN_STRING) {
        bool reads_file = memmem(token.start, token.length, ".incbin", strlen(".incbin")) ||
                          memmem(token.start, token.length, ".include ", strlen(".include "));
        scan->is_complete &= !reads_file;
    }
    if (*token.start != '_')
        return;

    if (c_token_is(token, "__TIME__")) {
        scan->is_complete = false;
    } else if (c_token_is(token, "__TIMESTAMP__")) {
        hash_add_stamp(&scan->hash, path);
    } else if (c_token_is(token, "__DATE__")) {
        struct tm today;
        localtime_r(&(time_t){time(NULL)}, &today);
        hash_add(&scan->hash, (int[]){today.tm_year, today.tm_yday}, 2 * sizeof(int));
    }
}

static void scan_directive(Scanner *scanner, const CDirective *directive, const char *path, const char *directory) {
    const char *name = directive->name;
    bool reads_file = starts_with(name, "include") || equal(name, "import") || equal(name, "embed");
    if (reads_file && directive->operands.count)
        follow_operand(scanner, directive->operands.items[0], directory);
    else if (equal(name, "define"))
        note_define(scanner, directive);

    follow_probes(scanner, directive, directory);
    LIST_EACH (token, directive->operands)
        note_hidden_input(scanner, *token, path);
}

static void scan_text(Scanner *scanner, const char *text, const char *path, const char *directory) {
    Arena scratch = {0};
    CLexer lexer = c_lexer(text);
    for (CToken token = c_next_token(&lexer); token.kind != C_TOKEN_END; token = c_next_token(&lexer)) {
        if (token.opens_directive) {
            CDirective directive = c_read_directive(&scratch, &lexer, token);
            scan_directive(scanner, &directive, path, directory);
        } else if (token.kind == C_TOKEN_STRING || *token.start == '_') {
            note_hidden_input(scanner, token, path);
        }
    }
    arena_free(&scratch);
}

static void note_mentions(Scanner *scanner, const char *text) {
    bool pastes_tokens = strstr(text, "##") != NULL;
    Strings defines = scanner->request->defines;
    for (size_t i = 0; i < defines.count; i++) {
        bool has_name = memmem(text, strlen(text), defines.items[i], strcspn(defines.items[i], "=(")) != NULL;
        scanner->is_mentioned[i] |= pastes_tokens || has_name;
    }
}

/* The words between < and > are expanded too, when a macro supplies them. */
static bool has_macros(Scanner *scanner, const char *body) {
    CTokens tokens = c_tokenize(scanner->arena, body);
    LIST_EACH (token, tokens)
        if (map_get(&scanner->bodies, c_token_text(scanner->arena, *token)))
            return true;
    return false;
}

/* Returns false unless every definition of the macro is a header's name, or another such macro. */
static bool follow_macro(Scanner *scanner, const char *macro, const char *directory, int depth) {
    const Strings *bodies = map_get(&scanner->bodies, macro);
    if (!bodies || depth > LONGEST_MACRO_CHAIN)
        return false;

    LIST_EACH (each, *bodies) {
        const char *body = *each;
        if (*body == '"' || (*body == '<' && !has_macros(scanner, body)))
            follow_header(scanner, body, directory);
        else if (!is_identifier(body) || !follow_macro(scanner, body, directory, depth + 1))
            return false;
    }
    return true;
}

static bool follow_computed_includes(Scanner *scanner) {
    bool followed_all = true;
    LIST_EACH (include, scanner->computed)
        followed_all &= follow_macro(scanner, include->macro, include->directory, 0);
    return followed_all;
}

Strings request_option_words(Arena *arena, const CompileRequest *request) {
    Strings options = environment_options(arena), words = {0};
    strings_add_all(arena, &options, request->options);

    static const char separators[] = " ,=\"'";
    LIST_EACH (option, options)
        for (const char *at = *option + strspn(*option, separators); *at; at += strspn(at, separators)) {
            size_t length = strcspn(at, separators);
            LIST_PUSH(arena, words, arena_copy(arena, at, length));
            at += length;
        }
    return words;
}

/* The value that the word at `index` gives to one of the options, whether it is attached or follows; or NULL. */
static const char *option_value(Strings words, size_t index, const char *const *names, size_t name_count) {
    for (size_t i = 0; i < name_count; i++) {
        if (!starts_with(words.items[index], names[i]))
            continue;
        const char *attached = words.items[index] + strlen(names[i]);
        return *attached ? attached : words.items[index + 1];
    }
    return NULL;
}

/* Options that normalizing leaves alone, such as -Xcompiler=-Idir, can name folders and files too. */
static void scan_options(Scanner *scanner, Strings *folders, Strings *included) {
    static const char *const naming_folders[] = {"-I",       "-iquote",        "-idirafter",
                                                 "-isystem", "--include-path", "--system-include"};
    static const char *const naming_files[] = {"-imacros", "-include", "--pre-include"};
    static const char *const opaque[] = {"@",      "-optf",    "--options-file", "--config",
                                         "-specs", "-fplugin", "-fprofile-use"};
    Arena *arena = scanner->arena;
    Strings words = request_option_words(arena, scanner->request);

    for (size_t i = 0; i < words.count; i++) {
        const char *folder = option_value(words, i, naming_folders, COUNT(naming_folders));
        const char *file = option_value(words, i, naming_files, COUNT(naming_files));
        if (folder)
            LIST_PUSH(arena, *folders, folder);
        else if (file)
            LIST_PUSH(arena, *included, file);
        else if (option_value(words, i, opaque, COUNT(opaque)))
            scanner->scan->is_complete = false;

        /* -march=native, where machines share a home folder. */
        struct utsname machine;
        if (equal(words.items[i], "native") && uname(&machine) == 0)
            hash_add_string(&scanner->scan->hash, machine.nodename);
    }
}

/* Fills in the scanner's folders, and returns the names of the files that are included ahead of the source. */
static Strings plan_search(Scanner *scanner) {
    Arena *arena = scanner->arena;
    const CompileRequest *request = scanner->request;
    Strings folders = request_search_path(arena, request), included = {0};
    strings_add_all(arena, &included, request->includes);
    strings_add_all(arena, &folders, environment_include_dirs(arena));
    scan_options(scanner, &folders, &included);
    if (request->language == LANGUAGE_OPENCL) /* drivers search the current folder unasked */
        LIST_PUSH(arena, folders, ".");
    STRINGS_ADD(arena, &folders, own_headers(arena), "/usr/local/include");

    STRINGS_ADD(arena, &scanner->system_search, "/usr/include");
    if (request->language != LANGUAGE_OPENCL || request->include_dirs.count)
        strings_add_all(arena, &scanner->system_search, toolkit_include_dirs(arena));

    LIST_EACH (folder, folders) {
        bool is_system = false;
        LIST_EACH (system_folder, scanner->system_search)
            is_system |= same_file(*system_folder, *folder);
        if (!is_system)
            LIST_PUSH(arena, scanner->search, *folder);
    }
    return included;
}

static Hash hash_settings(Arena *arena, const CompileRequest *request) {
    const char *words[] = {request->path, request->standard, request->arch};
    char switches[] = {(char)request->language, request->debug, request->line_info, request->no_default_options};
    Hash hash = {0};

    for (size_t i = 0; i < COUNT(words); i++)
        hash_add_string(&hash, words[i]);
    hash_add(&hash, switches, sizeof switches);
    hash_add_strings(&hash, request->includes);
    hash_add_strings(&hash, request->options);
    hash_add_strings(&hash, request_search_path(arena, request));
    hash_add_compiler_environment(&hash);
    return hash;
}

static void scan_defines(Scanner *scanner) {
    LIST_EACH (define, scanner->request->defines) {
        const char *name = define_name(scanner->arena, *define), *rest = *define + strlen(name);
        add_definition(scanner, name, rest + (*rest == '='));
        note_mentions(scanner, rest);
        scan_text(scanner, rest, scanner->request->path, ".");
    }
}

static void scan_contents(Scanner *scanner, const char *path, Bytes contents, bool is_source) {
    Arena *arena = scanner->arena;
    hash_add_string(&scanner->scan->hash, path);
    hash_add(&scanner->scan->hash, contents.data, contents.size_bytes);
    note_mentions(scanner, contents.data);

    Language language = scanner->request->language;
    if (language == LANGUAGE_CUBIN || language == LANGUAGE_PTX)
        return;
    const char *folder = path_directory(arena, path);
    scan_text(scanner, contents.data, path, folder);

    /* Compilers are given the source's real path, and so seek its headers there too. */
    const char *real_folder = is_source ? path_directory(arena, path_absolute(arena, path)) : folder;
    if (is_source && !same_file(folder, real_folder))
        scan_text(scanner, contents.data, path, real_folder);
}

static bool scan_file(Scanner *scanner, const char *path, bool is_source, Error *err) {
    const char *text = scanner->request->text;
    if (is_source && text) {
        scan_contents(scanner, path, (Bytes){text, strlen(text)}, true);
        return true;
    }

    Arena scratch = {0};
    Bytes contents;
    bool was_read = file_read(&scratch, path, LARGEST_SOURCE_BYTES, &contents, err);
    if (was_read)
        scan_contents(scanner, path, contents, is_source);
    arena_free(&scratch);
    return was_read;
}

bool request_scan(Arena *arena, const CompileRequest *request, SourceScan *scan, Error *err) {
    *scan = (SourceScan){.hash = hash_settings(arena, request), .is_complete = true};
    Scanner scanner = {arena, request, scan, .is_mentioned = NEW_ARRAY(arena, bool, request->defines.count + 1)};
    Strings included = plan_search(&scanner);
    scan->system_folders = scanner.system_search;
    scan_defines(&scanner);

    LIST_PUSH(arena, scan->files, request->path);
    map_put(arena, &scanner.seen, path_absolute(arena, request->path), &scanner);
    LIST_EACH (name, included) {
        add_file_if_present(&scanner, *name);
        search_for(&scanner, *name);
    }
    if (!scan_file(&scanner, request->path, true, err))
        return false;

    /* A header may define a macro that names a further header, so go on until no more turn up. */
    bool followed_all;
    size_t next = 1;
    do {
        Error ignored;
        for (; next < scan->files.count; next++)
            if (!scan_file(&scanner, scan->files.items[next], false, &ignored))
                scan->is_complete = false;
        followed_all = follow_computed_includes(&scanner);
    } while (next < scan->files.count);
    scan->is_complete &= followed_all;
    scan->needs_own_folder |= !followed_all || request->text;

    scan->meaning = scan->hash;
    for (size_t i = 0; i < request->defines.count; i++)
        if (scanner.is_mentioned[i] || !scan->is_complete)
            hash_add_string(&scan->meaning, request->defines.items[i]);
    hash_add_strings(&scan->hash, request->defines);
    return true;
}

bool scan_still_holds(const CompileRequest *request, const SourceScan *scan) {
    if (!scan->is_complete)
        return false;

    Arena arena = {0};
    SourceScan again;
    Error ignored;
    bool holds = request_scan(&arena, request, &again, &ignored) && hash_equal(again.hash, scan->hash);
    arena_free(&arena);
    return holds;
}
