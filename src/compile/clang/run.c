#include "compile/clang/run.h"

#include <string.h>

#include "base/cache.h"
#include "base/scratch.h"
#include "compile/build_cache.h"
#include "compile/clang/source_workarounds.h"
#include "compile/environment.h"

enum { MOST_REWRITING_ROUNDS = 16 };

bool clang_run_start(Arena *arena, const ClangCuda *request, ClangPass pass, ClangRun *run, Error *err) {
    *run = (ClangRun){request, pass, clang_cuda_compiler(arena, request, err)};
    if (!run->clang)
        return false;

    run->scratch = temporary_directory(arena, err);
    return run->scratch != NULL;
}

static Command bare_command(Arena *arena, const ClangRun *run) {
    Command command = {.timeout_seconds = run->request->timeout_seconds, .memory_bytes = run->request->memory_bytes};
    STRINGS_ADD(arena, &command.argv, run->clang);
    /* For the files that clang leaves when it crashes, as it does on a full disk. */
    STRINGS_ADD(arena, &command.environment, arena_format(arena, "TMPDIR=%s", run->scratch));
    return command;
}

Command clang_run_command(Arena *arena, const ClangRun *run) {
    Command command = bare_command(arena, run);
    strings_add_all(arena, &command.argv, clang_cuda_flags(arena, run->request, run->pass));
    strings_add_all(arena, &command.argv, run->code_flags);
    return command;
}

/* The source and the user's headers. */
static Strings read_dependencies(Arena *arena, const ClangRun *run, const char *rule_path) {
    const char *own_headers = clang_cuda_include_directory(arena);
    Strings listed = read_dependency_file(arena, rule_path, run->scratch), files = {0};
    LIST_EACH (path, listed)
        if (!starts_with(*path, own_headers) && !strings_contain(files, *path))
            LIST_PUSH(arena, files, *path);

    if (!files.count)
        LIST_PUSH(arena, files, run->request->path);
    return files;
}

/* The part of an option that follows -D, -I or another of the preprocessor's; NULL for any other option. */
static const char *preprocessor_value(const char *option) {
    static const char *const names[] = {"-D", "-U", "-I", "-isystem", "-iquote", "-idirafter", "-include", "-imacros"};
    for (size_t i = 0; i < COUNT(names); i++)
        if (starts_with(option, names[i]))
            return option + strlen(names[i]);
    return NULL;
}

/* Leaves out the options that cannot change the meaning of Lathe's headers and the C library's. */
static Strings header_options(Arena *arena, Strings options) {
    Strings kept = {0};
    for (size_t i = 0; i < options.count; i++) {
        const char *option = options.items[i], *value = preprocessor_value(option);
        if (!value) {
            if (!starts_with(option, "-W"))
                STRINGS_ADD(arena, &kept, option);
            continue;
        }

        if (!*value && i + 1 < options.count)
            value = options.items[++i];
        bool is_macro = option[1] == 'D' || option[1] == 'U';
        if (is_macro && (*value == '_' || starts_with(value, "NDEBUG")))
            STRINGS_ADD(arena, &kept, arena_format(arena, "-%c%s", option[1], value));
    }
    return kept;
}

/* Parsing the headers that every file sees takes three quarters of a small file's time, so they are precompiled and
 * cached. Returns the path of a copy, or NULL if there is none to be had. */
static const char *precompiled_headers(Arena *arena, const ClangRun *run, bool is_stale) {
    ClangCuda request = *run->request;
    request.options = header_options(arena, request.options);
    request.host_options = header_options(arena, request.host_options);
    ClangRun header_run = *run;
    header_run.request = &request;
    Command command = clang_run_command(arena, &header_run);

    /* From C++20 on, clang reads them as a module, and merges host and device overloads of a function. */
    LIST_EACH (word, command.argv)
        if (starts_with(*word, "-std=") && strstr(*word, "++2"))
            return NULL;

    Hash key = {0};
    hash_add_string(&key, clang_cuda_identity(arena, run->clang));
    hash_add_strings(&key, command.argv);
    hash_add_compiler_environment(&key);
    const char *path = path_join(arena, run->scratch, "headers.pch");
    Bytes bytes;
    Error ignored;
    if (!is_stale && cache_load(arena, "headers", key, &bytes))
        return file_write(path, bytes.data, bytes.size_bytes, &ignored) ? path : NULL;

    STRINGS_ADD(arena, &command.argv, "-S", "-Xclang", "-emit-pch", "-o", path,
                path_join(arena, clang_cuda_include_directory(arena), "lathe_cuda.h"));
    Outcome outcome;
    if (!process_run(arena, &command, &outcome, &ignored) || outcome.exit_code ||
        !file_read(arena, path, CLANG_LARGEST_OUTPUT_BYTES, &bytes, &ignored))
        return NULL;
    cache_store("headers", key, bytes.data, bytes.size_bytes);
    return path;
}

static Command source_command(Arena *arena, const ClangRun *run, const char *headers, const SourceCopies *copies,
                              const char *rule_path) {
    Command command = clang_run_command(arena, run);
    if (headers)
        STRINGS_ADD(arena, &command.argv, "-Xclang", "-include-pch", "-Xclang", headers, "-Xclang",
                    "-fmodules-validate-system-headers");
    strings_add_all(arena, &command.argv, run->output_flags);
    strings_add_all(arena, &command.argv, copies->flags);

    const char *path = run->request->path;
    STRINGS_ADD(arena, &command.argv, "-fno-color-diagnostics", "-fno-crash-diagnostics", "-MMD", "-MT", "target",
                "-MF", rule_path, *path == '-' ? arena_format(arena, "./%s", path) : path);
    return command;
}

/* Fills in the log of a run that failed, and the error. */
static bool judge_outcome(Arena *arena, ClangRun *run, const Outcome *outcome, ClangOutput *output, Error *err) {
    const ClangCuda *request = run->request;
    const char *log = outcome->errors.data;
    if (outcome->timed_out)
        return fail_as(err, STATUS_COMPILE_FAILED, ERROR_TIMED_OUT, "clang did not finish %s within %g seconds",
                       request->path, request->timeout_seconds);
    if (!outcome->exit_code)
        return true;

    run->has_crashed = clang_crashed(outcome->exit_code, log);
    if (run->has_crashed)
        output->log = clang_explain_crash(arena, run->clang, request->path, log);
    else
        output->log = clang_explain_failure(arena, log, request->options, output->dependencies);
    return fail(err, STATUS_COMPILE_FAILED, "%s does not compile:\n%s", request->path, output->log);
}

bool clang_run(Arena *arena, ClangRun *run, ClangOutput *output, Error *err) {
    const char *rule_path = path_join(arena, run->scratch, "dependencies");
    const char *headers = precompiled_headers(arena, run, false);
    bool were_headers_renewed = false;
    SourceCopies copies = {.directory = run->scratch};
    Outcome outcome;

    for (int round = 0; round < MOST_REWRITING_ROUNDS; round++) {
        Command command = source_command(arena, run, headers, &copies, rule_path);
        if (!process_run(arena, &command, &outcome, err))
            return false;
        if (!outcome.exit_code)
            break;

        /* Clang refuses the precompiled headers once a system header has changed: renew them, then do without. */
        if (headers && clang_refused_precompiled_headers(outcome.errors.data)) {
            headers = were_headers_renewed ? NULL : precompiled_headers(arena, run, true);
            were_headers_renewed = true;
        } else if (!rewrite_rejected_sources(arena, clang_read_diagnostics(arena, outcome.errors.data), &copies)) {
            break;
        }
    }

    output->log = outcome.errors.data;
    output->dependencies = read_dependencies(arena, run, rule_path);
    return judge_outcome(arena, run, &outcome, output, err);
}

bool clang_run_on_ir(Arena *arena, ClangRun *run, const char *ir, Strings flags, ClangOutput *output, Error *err) {
    const char *path = path_join(arena, run->scratch, "corrected.ll");
    Command command = bare_command(arena, run);
    strings_add_all(arena, &command.argv, flags);
    STRINGS_ADD(arena, &command.argv, "-x", "ir", path);

    Outcome outcome;
    if (!file_write_text(path, ir, err) || !process_run(arena, &command, &outcome, err))
        return false;
    return judge_outcome(arena, run, &outcome, output, err);
}
