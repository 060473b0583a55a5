#include "compile/request.h"

#include <stdlib.h>
#include <string.h>

#include "compile/signature/demangle.h"

enum { DEFAULT_TIMEOUT_SECONDS = 120, DEFAULT_MEMORY_MB = 8192 };

typedef enum { TO_DEFINES, TO_INCLUDE_DIRS, TO_INCLUDES, TO_STANDARD, TO_ARCH, TO_OPTIONS } Destination;

/* The options whose value may follow as a word of its own. */
static const struct {
    const char *name;
    Destination destination;
} valued_options[] = {
    {"-D", TO_DEFINES},
    {"--define-macro", TO_DEFINES},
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
    {"-Xcompiler", TO_OPTIONS},
    {"-maxrregcount", TO_OPTIONS},
    {"--maxrregcount", TO_OPTIONS},
    {"-diag-suppress", TO_OPTIONS},
    {"--diag-suppress", TO_OPTIONS},
    {"-ccbin", TO_OPTIONS},
    {"-rdc", TO_OPTIONS},
};

static void store_option(Arena *arena, CompileRequest *request, size_t row, const char *value) {
    Strings *lists[] = {[TO_DEFINES] = &request->defines,
                        [TO_INCLUDE_DIRS] = &request->include_dirs,
                        [TO_INCLUDES] = &request->includes};
    Destination destination = valued_options[row].destination;
    if (destination == TO_STANDARD)
        request->standard = value;
    else if (destination == TO_ARCH)
        request->arch = equal(value, "native") ? NULL : value;
    else if (destination == TO_OPTIONS)
        LIST_PUSH(arena, request->options, arena_format(arena, "%s=%s", valued_options[row].name, value));
    else
        LIST_PUSH(arena, *lists[destination], value);
}

/* Returns how many words it took. */
static size_t take_option(Arena *arena, CompileRequest *request, const char *word, const char *next) {
    for (size_t row = 0; row < COUNT(valued_options); row++) {
        const char *name = valued_options[row].name, *rest = word + strlen(name);
        if (!starts_with(word, name) || (*rest ? !strchr("= ", *rest) && strlen(name) > 2 : !next))
            continue;
        store_option(arena, request, row, *rest ? rest + strspn(rest, "= ") : next);
        return *rest ? 1 : 2;
    }
    Strings words = split(arena, word, ' ');
    LIST_EACH (part, words)
        if (**part)
            LIST_PUSH(arena, request->options, *part);
    return 1;
}

/* An #include has no escapes, but two kinds of brackets. */
static bool check_includable(const char *path, Error *err) {
    return (!strchr(path, '\n') && !(strchr(path, '"') && strchr(path, '>'))) ||
           fail(err, STATUS_BAD_INPUT, "a compiler cannot include '%s', whose path has a line break, or both \" and >",
                path);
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

bool request_normalize(Arena *arena, const CompileRequest *given, CompileRequest *request, Error *err) {
    *request = *given;
    request->defines = request->include_dirs = request->includes = request->options = (Strings){0};
    strings_add_all(arena, &request->defines, given->defines);
    strings_add_all(arena, &request->include_dirs, given->include_dirs);
    strings_add_all(arena, &request->includes, given->includes);
    for (size_t i = 0; i < given->options.count;)
        i += take_option(arena, request, given->options.items[i],
                         i + 1 < given->options.count ? given->options.items[i + 1] : NULL);
    if (request->timeout_seconds <= 0)
        request->timeout_seconds = DEFAULT_TIMEOUT_SECONDS;
    LIST_EACH (define, request->defines)
        if (strchr(*define, '\n') || !is_identifier(arena_copy(arena, *define, strcspn(*define, "=("))))
            return fail(err, STATUS_BAD_INPUT, "'%s' defines no macro; expected NAME or NAME=VALUE on one line",
                        *define);
    /* These two reach nvcc's shell. */
    if ((request->arch && !is_identifier(request->arch)) ||
        (request->standard && strpbrk(request->standard, " \"'`$;\\")))
        return fail(err, STATUS_BAD_INPUT, "expected an architecture such as sm_90a, and a dialect such as c++17");
    LIST_EACH (kernel, request->kernels)
        if (!name_check(*kernel, err))
            return false;
    return resolve_includes(arena, request, err);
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
        int length = (int)strcspn(*define, "=");
        text_format(text, "#undef %.*s\n#define %.*s %s\n", (int)strcspn(*define, "=("), *define, length, *define,
                    (*define)[length] ? *define + length + 1 : "1");
    }
    LIST_EACH (path, request->includes)
        write_include(text, *path);
}

bool add_include_line(Text *text, const char *path, Error *err) {
    path = path_absolute(text->arena, path);
    if (!check_includable(path, err))
        return false;
    write_include(text, path);
    return true;
}

void add_line_directive(Text *text, int line, const char *path) {
    text_format(text, "#line %d \"", line);
    for (const char *at = path; *at; at++)
        text_format(text, strchr("\"\\", *at) ? "\\%c" : "%c", *at == '\n' ? ' ' : *at);
    text_add(text, "\"\n");
}

size_t compile_memory_limit_bytes(void) {
    const char *megabytes = getenv("LATHE_COMPILE_MB");
    return (megabytes ? strtoull(megabytes, NULL, 10) : DEFAULT_MEMORY_MB) << 20;
}

const char *first_error(const char *log) {
    static const char *const marks[] = {"error:", "error #", "error  ", "fatal  "};
    const char *first = NULL;
    for (size_t i = 0; i < COUNT(marks); i++) {
        const char *mark = strstr(log, marks[i]);
        if (mark && (!first || mark < first))
            first = mark;
    }
    while (first && first > log && first[-1] != '\n')
        first--;
    return first ? first : log;
}

const char *lines_without(Arena *arena, const char *text, const char *part) {
    Text kept = {.arena = arena};
    for (size_t length; *text; text += length) {
        length = strcspn(text, "\n");
        length += text[length] != '\0';
        if (!memmem(text, length, part, strlen(part)))
            text_add_bytes(&kept, text, length);
    }
    return text_string(&kept);
}

bool ran_out_of_memory(const char *log) {
    static const char *const marks[] = {"out of memory", "OUT_OF_MEMORY", "bad_alloc", "memory exhausted"};
    for (size_t i = 0; i < COUNT(marks); i++) {
        const char *mark = strcasestr(log, marks[i]), *line = mark;
        while (line && line > log && line[-1] != '\n')
            line--;
        if (mark && !memchr(line, '"', (size_t)(mark - line))) /* and not in a string of the user's source */
            return true;
    }
    return false;
}

bool fail_to_compile(Error *err, const CompileRequest *request, const char *log) {
    if (ran_out_of_memory(log))
        return fail(err, STATUS_COMPILE_FAILED,
                    "compiling %s took more than %zu MB of memory; LATHE_COMPILE_MB raises the limit", request->path,
                    compile_memory_limit_bytes() >> 20);
    fail(err, STATUS_COMPILE_FAILED, "%s does not compile:\n%.3500s", request->path, first_error(log));
    const char *line = first_error(log);
    size_t length = strcspn(line, "\n");
    bool lacks_torch =
        memmem(line, length, "torch/", strlen("torch/")) || memmem(line, length, "ATen/", strlen("ATen/"));
    return lacks_torch &&
           error_append(err, "(This is a PyTorch extension. Move its kernels to a file without PyTorch's headers, "
                             "or take a launch from the running program with `lathe capture`.)");
}

bool fail_to_finish(Error *err, const CompileRequest *request) {
    return fail(err, STATUS_COMPILE_FAILED, "compiling %s timed out after %g seconds", request->path,
                request->timeout_seconds);
}

bool run_compiler(Arena *arena, const CompileRequest *request, Command command, const char **log, Error *err) {
    command.timeout_seconds = request->timeout_seconds;
    command.memory_bytes = compile_memory_limit_bytes();
    Outcome outcome;
    *log = "";
    if (!process_run(arena, &command, &outcome, err))
        return false;
    *log = arena_format(arena, "%s%s", outcome.output.data, outcome.errors.data);
    if (outcome.timed_out)
        return fail_to_finish(err, request);
    return outcome.exit_code == 0 || fail_to_compile(err, request, *log);
}
