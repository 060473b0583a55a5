#include "compile/compiler_process.h"

#include <stdlib.h>
#include <string.h>

enum { DEFAULT_MEMORY_MB = 8192 };

size_t compile_memory_limit_bytes(void) {
    const char *megabytes = getenv("LATHE_COMPILE_MB");
    return (megabytes ? strtoull(megabytes, NULL, 10) : DEFAULT_MEMORY_MB) << 20;
}

static const char *line_start(const char *text, const char *at) {
    while (at > text && at[-1] != '\n')
        at--;
    return at;
}

/* NULL if no line reports an error. */
static const char *find_error_line(const char *log) {
    static const char *const marks[] = {"error:", "error #", "error  ", "fatal  "};
    const char *first = NULL;
    for (size_t i = 0; i < COUNT(marks); i++) {
        const char *mark = strstr(log, marks[i]);
        if (mark && (!first || mark < first))
            first = mark;
    }
    return first ? line_start(log, first) : NULL;
}

const char *first_error(const char *log) {
    const char *line = find_error_line(log);
    return line ? line : log;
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

const char *log_for_user(Arena *arena, const CompileRequest *request, const char *log) {
    LIST_EACH (option, request->options)
        if ((strstr(*option, "ptxas") && strstr(*option, "-v")) || equal(*option, "-cl-nv-verbose"))
            return log;

    log = lines_without(arena, log, "ptxas info");
    log = lines_without(arena, log, " bytes stack frame, ");
    log = trimmed(arena, log, strlen(log));
    return *log ? arena_format(arena, "%s\n", log) : "";
}

bool ran_out_of_memory(const char *log) {
    static const char *const marks[] = {"out of memory", "OUT_OF_MEMORY", "bad_alloc", "memory exhausted"};
    for (size_t i = 0; i < COUNT(marks); i++) {
        const char *mark = strcasestr(log, marks[i]);
        if (!mark)
            continue;

        const char *line = line_start(log, mark);
        bool is_in_quoted_source = memchr(line, '"', (size_t)(mark - line)) != NULL;
        if (!is_in_quoted_source)
            return true;
    }
    return false;
}

/* Compilers exit with 1 whatever went wrong, so only their logs tell a bad source from a bad moment. A file that is
 * missing counts as the machine's fault: no cache or log can watch it. */
static bool blames_source(const char *log) {
    static const char *const machine_marks[] = {
        "No space left",
        "quota exceeded",
        "Cannot allocate",
        "Too many open files",
        "Input/output error",
        "Killed",
        "signal",
        "Permission denied",
        "Read-only file",
        "temporarily unavailable",
        "No such file",
        "file not found",
        "cannot open",
        "could not open",
        "Could not open",
        "cannot find",
        "unable to execute",
        "internal compiler error",
        "error in backend: IO",
    };
    for (size_t i = 0; i < COUNT(machine_marks); i++)
        if (strstr(log, machine_marks[i]))
            return false;
    return find_error_line(log) != NULL;
}

bool fail_to_compile(Error *err, const CompileRequest *request, const char *log) {
    if (ran_out_of_memory(log))
        return fail_as(err, STATUS_COMPILE_FAILED, ERROR_MACHINE,
                       "compiling %s took more than %zu MB of memory; LATHE_COMPILE_MB raises the limit", request->path,
                       compile_memory_limit_bytes() >> 20);

    const char *line = first_error(log);
    ErrorCode code = blames_source(log) ? ERROR_SOURCE_REJECTED : ERROR_MACHINE;
    fail_as(err, STATUS_COMPILE_FAILED, code, "%s does not compile:\n%.3500s", request->path, line);

    size_t length = strcspn(line, "\n");
    if (memmem(line, length, "torch/", strlen("torch/")) || memmem(line, length, "ATen/", strlen("ATen/")))
        error_append(err, "(This is a PyTorch extension. Move its kernels to a file without PyTorch's headers, "
                          "or take a launch from the running program with `lathe capture`.)");
    return false;
}

bool fail_to_finish(Error *err, const CompileRequest *request) {
    return fail_as(err, STATUS_COMPILE_FAILED, ERROR_TIMED_OUT, "compiling %s timed out after %g seconds",
                   request->path, request->timeout_seconds);
}

bool error_is_from_log(const Error *err) {
    return err->status == STATUS_COMPILE_FAILED && err->code != ERROR_TIMED_OUT;
}

bool run_compiler(Arena *arena, const CompileRequest *request, Command command, const char **log, Error *err) {
    command.timeout_seconds = request->timeout_seconds;
    command.memory_bytes = compile_memory_limit_bytes();
    *log = "";

    Outcome outcome;
    if (!process_run(arena, &command, &outcome, err))
        return false;

    *log = arena_format(arena, "%s%s", outcome.output.data, outcome.errors.data);
    if (outcome.timed_out)
        return fail_to_finish(err, request);
    return outcome.exit_code == 0 || fail_to_compile(err, request, *log);
}
