#include "compile/request.h"

#include <string.h>

#include "compile/signature/demangle.h"

enum { DEFAULT_TIMEOUT_SECONDS = 120 };

typedef enum {
    TO_DEFINES,
    FROM_DEFINES,
    TO_INCLUDE_DIRS,
    TO_INCLUDES,
    TO_STANDARD,
    TO_ARCH,
    TO_HOST_COMPILER,
    TO_OPTIONS
} OptionField;

/* An option whose value may follow as a word of its own. */
typedef struct {
    const char *name;
    OptionField field;
} ValuedOption;

static const ValuedOption valued_options[] = {
    {"-D", TO_DEFINES},
    {"--define-macro", TO_DEFINES},
    {"-U", FROM_DEFINES},
    {"--undefine-macro", FROM_DEFINES},
    {"-I", TO_INCLUDE_DIRS},
    {"--include-path", TO_INCLUDE_DIRS},
    {"-isystem", TO_INCLUDE_DIRS},
    {"-include", TO_INCLUDES},
    {"--pre-include", TO_INCLUDES},
    {"-std", TO_STANDARD},
    {"--std", TO_STANDARD},
    {"-arch", TO_ARCH},
    {"--gpu-architecture", TO_ARCH},
    {"-Xptxas", TO_OPTIONS},
    {"--ptxas-options", TO_OPTIONS},
    {"-Xcompiler", TO_HOST_COMPILER},
    {"--compiler-options", TO_HOST_COMPILER},
    {"-maxrregcount", TO_OPTIONS},
    {"--maxrregcount", TO_OPTIONS},
    {"-diag-suppress", TO_OPTIONS},
    {"--diag-suppress", TO_OPTIONS},
    {"-ccbin", TO_OPTIONS},
    {"-rdc", TO_OPTIONS},
};

static size_t take_option(Arena *arena, CompileRequest *request, const char *word, const char *next);

/* The request's macros are defined in the text, where a compiler's -U cannot reach them. */
static void undefine(Arena *arena, CompileRequest *request, const char *name) {
    size_t kept = 0;
    LIST_EACH (define, request->defines)
        if (!equal(define_name(arena, *define), name))
            request->defines.items[kept++] = *define;
    request->defines.count = kept;

    LIST_PUSH(arena, request->options, arena_format(arena, "-U%s", name));
}

/* nvcc has the host compiler preprocess device code too, so its macros and folders count under every compiler. */
static void store_host_options(Arena *arena, CompileRequest *request, const char *value) {
    if (!strstr(value, "-D") && !strstr(value, "-U") && !strcasestr(value, "-I")) {
        LIST_PUSH(arena, request->options, arena_format(arena, "-Xcompiler=%s", value));
        return;
    }

    Strings words = split(arena, replace_all(arena, value, " ", ","), ',');
    for (size_t i = 0; i < words.count;) {
        const char *word = words.items[i];
        bool is_for_preprocessor = word[0] == '-' && word[1] && strchr("DUI", word[1]);
        if (is_for_preprocessor || equal(word, "-include") || equal(word, "-isystem")) {
            i += take_option(arena, request, word, words.items[i + 1]);
            continue;
        }

        if (*word)
            LIST_PUSH(arena, request->options, arena_format(arena, "-Xcompiler=%s", word));
        i++;
    }
}

static void store_option(Arena *arena, CompileRequest *request, const ValuedOption *option, const char *value) {
    switch (option->field) {
    case TO_DEFINES:
        LIST_PUSH(arena, request->defines, value);
        break;
    case FROM_DEFINES:
        undefine(arena, request, value);
        break;
    case TO_HOST_COMPILER:
        store_host_options(arena, request, value);
        break;
    case TO_INCLUDE_DIRS:
        LIST_PUSH(arena, request->include_dirs, value);
        break;
    case TO_INCLUDES:
        LIST_PUSH(arena, request->includes, value);
        break;
    case TO_STANDARD:
        request->standard = value;
        break;
    case TO_ARCH:
        request->arch = equal(value, "native") ? NULL : value;
        break;
    case TO_OPTIONS:
        LIST_PUSH(arena, request->options, arena_format(arena, "%s=%s", option->name, value));
        break;
    }
}

/* `next` is the word after `word`, or NULL. Returns how many words it took. */
static size_t take_option(Arena *arena, CompileRequest *request, const char *word, const char *next) {
    for (size_t i = 0; i < COUNT(valued_options); i++) {
        const ValuedOption *option = &valued_options[i];
        if (!starts_with(word, option->name))
            continue;

        const char *rest = word + strlen(option->name);
        if (!*rest && next) {
            store_option(arena, request, option, next);
            return 2;
        }
        bool is_one_letter = strlen(option->name) == 2;
        if (*rest && (is_one_letter || strchr("= ", *rest))) {
            store_option(arena, request, option, rest + strspn(rest, "= "));
            return 1;
        }
    }

    Strings parts = split(arena, word, ' ');
    LIST_EACH (part, parts)
        if (**part)
            LIST_PUSH(arena, request->options, *part);
    return 1;
}

/* An #include has no escapes, but two kinds of brackets. */
static bool check_includable(const char *path, Error *err) {
    bool has_both_closers = strchr(path, '"') && strchr(path, '>');
    if (has_both_closers || strchr(path, '\n'))
        return fail(err, STATUS_BAD_INPUT,
                    "a compiler cannot include '%s', whose path has a line break, or both \" and >", path);
    return true;
}

static void write_include(Text *text, const char *path) {
    text_format(text, strchr(path, '"') ? "#include <%s>\n" : "#include \"%s\"\n", path);
}

static bool resolve_includes(Arena *arena, CompileRequest *request, Error *err) {
    Strings search = request_search_path(arena, request);
    LIST_EACH (name, request->includes) {
        const char *path = *name;
        LIST_EACH (directory, search)
            if (!file_exists(path))
                path = path_join(arena, *directory, *name);

        if (file_exists(path)) /* otherwise it may be one of the compiler's own */
            *name = path_absolute(arena, path);
        if (!check_includable(*name, err))
            return false;
    }
    return true;
}

/* Refuses words that would be more than data once they are pasted into a source, or reach nvcc's shell. */
static bool check_words(Arena *arena, const CompileRequest *request, Error *err) {
    LIST_EACH (define, request->defines)
        if (strchr(*define, '\n') || !is_identifier(define_name(arena, *define)))
            return fail(err, STATUS_BAD_INPUT, "'%s' defines no macro; expected NAME or NAME=VALUE on one line",
                        *define);

    bool is_bad_arch = request->arch && !is_identifier(request->arch);
    bool is_bad_standard = request->standard && strpbrk(request->standard, " \"'`$;\\");
    if (is_bad_arch || is_bad_standard)
        return fail(err, STATUS_BAD_INPUT, "expected an architecture such as sm_90a, and a dialect such as c++17");

    LIST_EACH (kernel, request->kernels)
        if (!name_check(*kernel, err))
            return false;
    return true;
}

bool request_normalize(Arena *arena, const CompileRequest *given, CompileRequest *request, Error *err) {
    *request = *given;
    request->defines = request->include_dirs = request->includes = request->options = (Strings){0};
    strings_add_all(arena, &request->defines, given->defines);
    strings_add_all(arena, &request->include_dirs, given->include_dirs);
    strings_add_all(arena, &request->includes, given->includes);

    Strings words = given->options;
    for (size_t i = 0; i < words.count;)
        i += take_option(arena, request, words.items[i], i + 1 < words.count ? words.items[i + 1] : NULL);
    if (request->timeout_seconds <= 0)
        request->timeout_seconds = DEFAULT_TIMEOUT_SECONDS;

    return check_words(arena, request, err) && resolve_includes(arena, request, err);
}

const char *request_read_source(Arena *arena, const CompileRequest *request, Error *err) {
    if (request->text)
        return request->text;
    return file_read_text(arena, request->path, LARGEST_SOURCE_BYTES, err);
}

Strings request_search_path(Arena *arena, const CompileRequest *request) {
    Strings directories = {0};
    if (!request->no_default_options)
        LIST_PUSH(arena, directories, path_absolute(arena, path_directory(arena, request->path)));
    LIST_EACH (directory, request->include_dirs)
        LIST_PUSH(arena, directories, path_absolute(arena, *directory));
    return directories;
}

Strings request_strict_search_path(Arena *arena, const CompileRequest *request) {
    CompileRequest strict = *request;
    strict.no_default_options |= !request->needs_own_folder;
    return request_search_path(arena, &strict);
}

const char *own_headers(Arena *arena) {
    return install_path(arena, "share/lathe/include");
}

void request_preamble(const CompileRequest *request, Text *text) {
    LIST_EACH (define, request->defines) {
        const char *equals = strchrnul(*define, '=');
        const char *value = *equals ? equals + 1 : "1";
        text_format(text, "#undef %s\n#define %.*s %s\n", define_name(text->arena, *define), (int)(equals - *define),
                    *define, value);
    }

    LIST_EACH (path, request->includes)
        write_include(text, *path);
}

bool request_include_source(const CompileRequest *request, Text *text, Error *err) {
    if (request->text) {
        add_line_directive(text, 1, request->path);
        text_format(text, "%s\n\n", request->text); /* two, in case the text ends with a backslash */
        return true;
    }

    const char *path = path_absolute(text->arena, request->path);
    if (!check_includable(path, err))
        return false;
    write_include(text, path);
    return true;
}

void add_line_directive(Text *text, int line, const char *path) {
    text_format(text, "#line %d \"", line);
    for (const char *at = path; *at; at++) {
        if (*at == '"' || *at == '\\')
            text_add(text, "\\");
        text_add_bytes(text, *at == '\n' ? " " : at, 1);
    }
    text_add(text, "\"\n");
}

const char *define_name(Arena *arena, const char *define) {
    return arena_copy(arena, define, strcspn(define, "=("));
}

bool define_configures_libraries(const char *define) {
    static const char *const prefixes[] = {"_", "NDEBUG", "CU", "CCCL", "LIBCU", "NV", "THRUST", "QUALIFIERS"};
    for (size_t i = 0; i < COUNT(prefixes); i++)
        if (starts_with(define, prefixes[i]))
            return true;
    return false;
}
