/* NVRTC writes a program and its headers into a scratch folder, and runs `lathe cc -ptx` on them. */
#include "nvrtc.h"

#include <stdlib.h>
#include <string.h>

#include "base/process.h"
#include "base/scratch.h"
#include "cuda_runtime_api.h"
#include "ptx/ptx.h"

enum { LARGEST_PTX_BYTES = 1 << 30 };

/* The device variable that holds the address of name expression N is this, followed by N. */
#define NAME_VARIABLE "__lathe_lowered_name_"

struct _nvrtcProgram { /* NOLINT(bugprone-reserved-identifier): NVRTC's own name */
    Arena arena;
    const char *source, *name;
    Strings headers, header_names;
    Strings expressions, lowered_names;
    const char *log, *ptx; /* the PTX is NULL until the program has compiled */
};

const char *nvrtcGetErrorString(nvrtcResult result) {
#define ERROR_NAME(name) "NVRTC_ERROR_" #name,
    static const char *const names[] = {"NVRTC_SUCCESS", __LATHE_NVRTC_ERRORS(ERROR_NAME)};
    return (size_t)result < COUNT(names) ? names[result] : "NVRTC_ERROR unknown";
}

nvrtcResult nvrtcVersion(int *major, int *minor) {
    if (!major || !minor)
        return NVRTC_ERROR_INVALID_INPUT;

    *major = CUDART_VERSION / 1000;
    *minor = CUDART_VERSION % 1000 / 10;
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCreateProgram(nvrtcProgram *program, const char *source, const char *name, int header_count,
                               const char *const *headers, const char *const *header_names) {
    if (!program)
        return NVRTC_ERROR_INVALID_PROGRAM;
    if (!source || header_count < 0 || (header_count && (!headers || !header_names)))
        return NVRTC_ERROR_INVALID_INPUT;
    for (int i = 0; i < header_count; i++)
        if (!headers[i] || !header_names[i])
            return NVRTC_ERROR_INVALID_INPUT;

    nvrtcProgram made = must_allocate(sizeof *made);
    Arena *arena = &made->arena;
    made->source = arena_strdup(arena, source);
    made->name = arena_strdup(arena, name && *name ? name : "default_program");
    made->log = "";
    for (int i = 0; i < header_count; i++) {
        LIST_PUSH(arena, made->headers, arena_strdup(arena, headers[i]));
        LIST_PUSH(arena, made->header_names, arena_strdup(arena, header_names[i]));
    }

    *program = made;
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram *program) {
    if (!program || !*program)
        return NVRTC_ERROR_INVALID_PROGRAM;

    arena_free(&(*program)->arena);
    free(*program);
    *program = NULL;
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcAddNameExpression(nvrtcProgram program, const char *expression) {
    if (!program)
        return NVRTC_ERROR_INVALID_PROGRAM;
    if (!expression)
        return NVRTC_ERROR_INVALID_INPUT;
    if (program->ptx)
        return NVRTC_ERROR_NO_NAME_EXPRESSIONS_AFTER_COMPILATION;

    LIST_PUSH(&program->arena, program->expressions, arena_strdup(&program->arena, expression));
    return NVRTC_SUCCESS;
}

static bool write_headers(Arena *arena, nvrtcProgram program, const char *folder, Error *err) {
    for (size_t i = 0; i < program->headers.count; i++) {
        const char *name = program->header_names.items[i];
        if (*name == '/' || strings_contain(split(arena, name, '/'), ".."))
            return fail(err, STATUS_BAD_INPUT, "the name of the header '%s' must be relative, with no '..'", name);

        const char *path = path_join(arena, folder, name);
        if (!make_directories(path_directory(arena, path), err) ||
            !file_write_text(path, program->headers.items[i], err))
            return false;
    }
    return true;
}

static const char *source_text(Arena *arena, nvrtcProgram program, bool is_device_default) {
    const char *name = replace_all(arena, replace_all(arena, program->name, "\\", "\\\\"), "\"", "\\\"");
    Text text = {.arena = arena};
    text_add(&text, "#define __CUDACC_RTC__ 1\n");
    if (is_device_default)
        text_add(&text, "#pragma clang force_cuda_host_device begin\n");
    text_format(&text, "#line 1 \"%s\"\n%s\n", name, program->source);
    if (is_device_default)
        text_add(&text, "#pragma clang force_cuda_host_device end\n");

    text_add(&text, "#line 1 \"name expressions\"\n");
    for (size_t i = 0; i < program->expressions.count; i++)
        text_format(&text, "__device__ const void *" NAME_VARIABLE "%zu[] = {(const void *)%s};\n", i,
                    program->expressions.items[i]);
    return text.data;
}

/* Passes on the options that nvcc has too. Returns whether a function without __device__ is one all the same. */
static bool add_options(Arena *arena, Strings options, Strings *argv) {
    static const char *const without_effect[] = {"builtin-", "minimal", "device-int128", "no-source-include", "pch"};
    bool is_device_default = false;
    LIST_EACH (option, options) {
        const char *name = *option + strspn(*option, "-");
        bool sets_default = equal(name, "default-device") || equal(name, "device-as-default-execution-space");
        bool is_passed = !sets_default && !equal(name, "dc") && !equal(name, "device-c");
        for (size_t i = 0; i < COUNT(without_effect); i++)
            is_passed = is_passed && !(**option == '-' && starts_with(name, without_effect[i]));

        is_device_default |= sets_default;
        if (is_passed && starts_with(*option, "-I ")) /* NVRTC lets a blank follow the name */
            STRINGS_ADD(arena, argv, "-I", *option + strlen("-I "));
        else if (is_passed && starts_with(*option, "-D "))
            STRINGS_ADD(arena, argv, "-D", *option + strlen("-D "));
        else if (is_passed)
            STRINGS_ADD(arena, argv, *option);
    }
    return is_device_default;
}

static bool read_lowered_names(Arena *arena, nvrtcProgram program, const char *ptx, Error *err) {
    if (!program->expressions.count)
        return true;
    const PtxModule *module = ptx_parse(arena, ptx, program->name, err);
    if (!module)
        return false;

    program->lowered_names.count = 0;
    for (size_t i = 0; i < program->expressions.count; i++) {
        const PtxVariable *variable = ptx_find_variable(module, arena_format(arena, NAME_VARIABLE "%zu", i));
        if (!variable || !variable->relocations.count)
            return fail(err, STATUS_COMPILE_FAILED, "'%s' names no kernel or variable", program->expressions.items[i]);
        LIST_PUSH(&program->arena, program->lowered_names,
                  arena_strdup(&program->arena, variable->relocations.items[0].symbol));
    }
    return true;
}

/* Fails with an error only where `lathe cc` has not explained itself in the log. */
static bool compile(Arena *arena, nvrtcProgram program, Strings options, Status *status, Error *err) {
    const char *folder = temporary_directory(arena, err);
    if (!folder)
        return false;
    const char *source = path_join(arena, folder, "program.cu"), *output = path_join(arena, folder, "program.ptx");
    const char *headers = path_join(arena, folder, "include");

    Command command = {0};
    STRINGS_ADD(arena, &command.argv, install_path(arena, "bin/lathe"), "cc", "-ptx", source, "-o", output, "-I",
                headers, "-iquote", path_directory(arena, program->name));
    bool is_device_default = add_options(arena, options, &command.argv);

    Outcome outcome;
    if (!write_headers(arena, program, headers, err) ||
        !file_write_text(source, source_text(arena, program, is_device_default), err) ||
        !process_run(arena, &command, &outcome, err))
        return false;
    program->log = arena_strdup(&program->arena, replace_all(arena, outcome.errors.data, source, program->name));
    *status = (Status)outcome.exit_code;
    if (outcome.exit_code)
        return true;

    const char *ptx = file_read_text(arena, output, LARGEST_PTX_BYTES, err);
    if (!ptx || !read_lowered_names(arena, program, ptx, err))
        return false;
    program->ptx = arena_strdup(&program->arena, ptx);
    return true;
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int option_count, const char *const *options) {
    if (!program)
        return NVRTC_ERROR_INVALID_PROGRAM;
    if (option_count < 0 || (option_count && !options))
        return NVRTC_ERROR_INVALID_INPUT;

    Arena arena = {0};
    Status status = STATUS_OK;
    Error err;
    program->ptx = NULL;
    if (!compile(&arena, program, (Strings){(const char **)options, option_count}, &status, &err)) {
        program->log = arena_format(&program->arena, "error: %s\n", err.message);
        status = STATUS_COMPILE_FAILED;
    }
    arena_free(&arena);

    if (status == STATUS_OK)
        return NVRTC_SUCCESS;
    return status == STATUS_BAD_INPUT ? NVRTC_ERROR_INVALID_OPTION : NVRTC_ERROR_COMPILATION;
}

nvrtcResult nvrtcGetLoweredName(nvrtcProgram program, const char *expression, const char **name) {
    if (!program)
        return NVRTC_ERROR_INVALID_PROGRAM;
    if (!name)
        return NVRTC_ERROR_INVALID_INPUT;
    if (!program->ptx)
        return NVRTC_ERROR_NO_LOWERED_NAMES_BEFORE_COMPILATION;

    for (size_t i = 0; i < program->expressions.count; i++) {
        if (equal(program->expressions.items[i], expression)) {
            *name = program->lowered_names.items[i];
            return NVRTC_SUCCESS;
        }
    }
    return NVRTC_ERROR_NAME_EXPRESSION_NOT_VALID;
}

#define DEFINE_OUTPUT(Name, member)                                                                                    \
    nvrtcResult nvrtcGet##Name##Size(nvrtcProgram program, size_t *size) {                                             \
        if (!program || !program->member)                                                                              \
            return NVRTC_ERROR_INVALID_PROGRAM;                                                                        \
        if (!size)                                                                                                     \
            return NVRTC_ERROR_INVALID_INPUT;                                                                          \
        *size = strlen(program->member) + 1;                                                                           \
        return NVRTC_SUCCESS;                                                                                          \
    }                                                                                                                  \
    nvrtcResult nvrtcGet##Name(nvrtcProgram program, char *text) {                                                     \
        size_t size_bytes;                                                                                             \
        nvrtcResult result = nvrtcGet##Name##Size(program, text ? &size_bytes : NULL);                                 \
        if (!result)                                                                                                   \
            memcpy(text, program->member, size_bytes);                                                                 \
        return result;                                                                                                 \
    }

DEFINE_OUTPUT(ProgramLog, log)
DEFINE_OUTPUT(PTX, ptx)
DEFINE_OUTPUT(CUBIN, ptx)
