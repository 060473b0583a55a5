/* nvcc and clang. Each compiles a unit that includes the user's file and then takes the address of each kernel that is
 * asked for. That instantiates templates, and the PTX shows which symbol each address is of. */
#include "compile/cuda/compilers.h"

#include <stdlib.h>
#include <string.h>

#include "base/scratch.h"
#include "compile/build_cache.h"
#include "compile/clang/clang_cuda.h"
#include "compile/signature/dwarf.h"
#include "device/toolkit.h"

static const char marker[] = "lathe_kernel_address_";
static const char names_file[] = "<kernel name>";

const char *cuda_arch(Arena *arena, const CompileRequest *request, const DeviceInfo *target) {
    if (request->arch || request->no_default_options)
        return request->arch;
    if (!device_capabilities(target)->has_nvidia_stack || !target->compute_major)
        return NULL;
    return arena_format(arena, "sm_%d%d%s", target->compute_major, target->compute_minor,
                        target->compute_major >= 9 ? "a" : "");
}

/* Returns the unit's path. `before` and `after` go around the user's file. */
static const char *write_unit(Arena *arena, const CudaJob *job, const char *before, const char *after, Error *err) {
    const char *folder = temporary_directory(arena, err);
    if (!folder)
        return NULL;

    Text unit = {.arena = arena};
    request_preamble(job->request, &unit);
    text_add(&unit, before);
    if (!request_include_source(job->request, &unit, err))
        return NULL;

    text_format(&unit, "%s#line 1 \"%s\"\n", after, names_file);
    for (size_t i = 0; i < job->expressions.count; i++) {
        const char *expression = job->expressions.items[i];
        text_format(&unit, "__device__ void *%s%zu = (void *)%s;\n", marker, i, expression);
        if (job->for_types) /* clang's types come from its host pass */
            text_format(&unit, "void *lathe_stub_address_%zu = (void *)%s;\n", i, expression);
    }

    const char *path = path_join(arena, folder, "unit.cu");
    return file_write_text(path, text_string(&unit), err) ? path : NULL;
}

/* Reads lines such as `.global .u64 lathe_kernel_address_0 = _Z1fv;`, and removes them. */
static void take_symbols(Arena *arena, const CudaJob *job, CudaOutput *output) {
    for (size_t i = 0; i < job->expressions.count; i++) {
        const char *start = arena_format(arena, "%s%zu = ", marker, i), *found = strstr(output->ptx.data, start);
        const char *at = found ? found + strlen(start) : "";
        if (starts_with(at, "generic("))
            at += strlen("generic(");
        LIST_PUSH(arena, output->symbols, arena_copy(arena, at, strcspn(at, ");")));
    }

    if (job->expressions.count) {
        const char *ptx = lines_without(arena, output->ptx.data, arena_format(arena, " .u64 %s", marker));
        output->ptx = (Bytes){ptx, strlen(ptx)};
    }
}

/* Keeps the unit, which the user has never seen, out of the messages. */
static bool tidy_log(Arena *arena, const CudaJob *job, const char *unit, bool ok, CudaOutput *output, Error *err) {
    output->log = lines_without(arena, output->log, arena_format(arena, "from %s", unit));
    output->log = lines_without(arena, output->log, "detected in the compilation of");
    output->log = replace_all(arena, output->log, path_absolute(arena, job->request->path), job->request->path);
    if (ok || err->status != STATUS_COMPILE_FAILED)
        return ok;

    output->hit_limit = err->code == ERROR_TIMED_OUT || ran_out_of_memory(output->log);
    if (err->code == ERROR_TIMED_OUT)
        return fail_to_finish(err, job->request);
    output->expression_failed = starts_with(first_error(output->log), names_file);
    return fail_to_compile(err, job->request, output->log);
}

const char *nvcc_host_compiler(Arena *arena) {
    const char *chosen = getenv("NVCC_CCBIN");
    if (!chosen || !*chosen)
        return find_program(arena, "gcc");
    return is_directory(chosen) ? path_join(arena, chosen, "gcc") : find_program(arena, chosen);
}

bool nvcc_command(Arena *arena, const CompileRequest *request, const char *scratch, Command *command, Error *err) {
    const char *nvcc = toolkit_program(arena, "nvcc");
    if (!nvcc)
        return fail(err, STATUS_BAD_INPUT, "nvcc is not installed; put it on PATH, or set CUDA_HOME");
    *command = (Command){0};

    /* nvcc hands its -I options to a shell, so folders go to the preprocessor behind its back. */
    Strings folders = request_strict_search_path(arena, request);
    LIST_PUSH(arena, folders, own_headers(arena));
    if (getenv("CPATH"))
        LIST_PUSH(arena, folders, getenv("CPATH"));
    STRINGS_ADD(arena, &command->environment, arena_format(arena, "CPATH=%s", strings_join(arena, folders, ":")),
                arena_format(arena, "TMPDIR=%s", scratch));

    STRINGS_ADD(arena, &command->argv, nvcc, "--expt-relaxed-constexpr", "--extended-lambda",
                "-Wno-deprecated-gpu-targets");
    /* -arch=sm_90a would also make PTX for plain sm_90, in which Hopper's own instructions are errors. */
    if (request->arch)
        LIST_PUSH(arena, command->argv,
                  arena_format(arena, "-gencode=arch=compute%s,code=%s", strchrnul(request->arch, '_'), request->arch));
    if (request->standard)
        LIST_PUSH(arena, command->argv, arena_format(arena, "-std=%s", request->standard));
    if (request->debug || request->line_info)
        LIST_PUSH(arena, command->argv, request->debug ? "-G" : "-lineinfo");

    LIST_EACH (option, request->options)
        if (!ends_with(*option, "default-device") && !ends_with(*option, "default-execution-space"))
            LIST_PUSH(arena, command->argv, *option);
    return true;
}

bool is_relocatable(const CompileRequest *request) {
    LIST_EACH (option, request->options)
        if (ends_with(*option, "-rdc=true") || ends_with(*option, "-relocatable-device-code=true"))
            return true;
    return false;
}

bool nvcc_assemble(Arena *arena, const CompileRequest *request, const char *ptx, CudaOutput *output, Error *err) {
    const char *folder = temporary_directory(arena, err), *log = "";
    Command command;
    if (!folder || !nvcc_command(arena, request, folder, &command, err))
        return false;

    const char *input = path_join(arena, folder, "unit.ptx"), *cubin = path_join(arena, folder, "unit.cubin");
    STRINGS_ADD(arena, &command.argv, "-cubin", "-Xptxas=-v", "-o", cubin, input);
    if (is_relocatable(request))
        STRINGS_ADD(arena, &command.argv, "--device-link", "-lcudadevrt");
    bool ok = file_write_text(input, ptx, err) && run_compiler(arena, request, command, &log, err);

    const char *shown = request->language == LANGUAGE_PTX ? request->path : "the PTX";
    output->log = arena_format(arena, "%s%s", output->log, replace_all(arena, log, input, shown));
    if (!ok && error_is_from_log(err))
        return fail_to_compile(err, request, output->log);
    return ok && file_read(arena, cubin, LARGEST_OUTPUT_BYTES, &output->cubin, err);
}

/* From the PTX's opening comment: "Cuda compilation tools, release 13.0, V13.0.88". */
static const char *nvcc_name(Arena *arena, const char *ptx) {
    const char *release = strstr(ptx, "release ");
    if (!release)
        return "nvcc";

    const char *number = release + strlen("release ");
    return arena_format(arena, "nvcc %.*s", (int)strcspn(number, ",\n"), number);
}

bool nvcc_compile(Arena *arena, const CudaJob *job, CudaOutput *output, Error *err) {
    CompileRequest request = *job->request;
    request.debug |= job->for_types;
    const char *unit = write_unit(arena, job, "", "", err);
    Command command;
    if (!unit || !nvcc_command(arena, &request, path_directory(arena, unit), &command, err))
        return false;

    const char *ptx = arena_format(arena, "%s.ptx", unit), *rule = arena_format(arena, "%s.d", unit);
    STRINGS_ADD(arena, &command.argv, "-ptx", "-o", ptx, unit);
    if (!job->for_types)
        STRINGS_ADD(arena, &command.argv, "-MD", "-MF", rule);
    output->compiler = "nvcc";
    bool ok = run_compiler(arena, &request, command, &output->log, err);
    if (!tidy_log(arena, job, unit, ok, output, err) || !file_read(arena, ptx, LARGEST_OUTPUT_BYTES, &output->ptx, err))
        return false;

    if (job->for_types) {
        output->debug_elf = debug_elf_from_ptx(arena, output->ptx.data);
        return true;
    }

    take_symbols(arena, job, output);
    output->compiler = nvcc_name(arena, output->ptx.data);
    output->files_read = read_dependency_file(arena, rule, path_directory(arena, unit));
    bool wants_cubin = request.arch && starts_with(request.arch, "sm_");
    return !wants_cubin || nvcc_assemble(arena, &request, output->ptx.data, output, err);
}

/* NVIDIA's options, without their dashes, and what stands for each under clang. NULL: it does not matter there. */
static const struct {
    const char *prefix, *replacement;
} clang_spellings[] = {
    {"disable-warnings", "-w"},
    {"fmad="},
    {"ftz="},
    {"prec-"},
    {"use_fast_math"},
    {"maxrregcount"},
    {"Xptxas"},
    {"ptxas-options"},
    {"Xcompiler"},
    {"lineinfo"},
    {"generate-line-info"},
    {"expt-"},
    {"extended-lambda"},
    {"extra-device-vectorization"},
    {"restrict"},
    {"default-device"},
    {"device-as-default-execution-space"},
    {"device-int128"},
    {"diag-suppress"},
    {"dopt"},
    {"rdc="},
    {"relocatable-device-code"},
};

/* NULL if clang needs nothing in its place. */
static const char *clang_spelling(const char *option) {
    for (size_t i = 0; i < COUNT(clang_spellings); i++)
        if (starts_with(option + strspn(option, "-"), clang_spellings[i].prefix))
            return clang_spellings[i].replacement;
    return option;
}

static ClangCuda clang_request(Arena *arena, const CompileRequest *request, const char *unit) {
    ClangCuda clang = {unit, .timeout_seconds = request->timeout_seconds, .memory_bytes = compile_memory_limit_bytes()};
    if (request->arch && strchr(request->arch, '_'))
        clang.arch = (int)strtol(strchr(request->arch, '_') + 1, NULL, 10);
    if (request->standard)
        LIST_PUSH(arena, clang.options, arena_format(arena, "-std=%s", request->standard));

    Strings folders = request_strict_search_path(arena, request);
    LIST_EACH (folder, folders)
        STRINGS_ADD(arena, &clang.options, "-I", *folder);

    LIST_EACH (option, request->options) {
        const char *name = *option + strspn(*option, "-");
        clang.fast_math |= equal(name, "use_fast_math");
        clang.disables_fma |= equal(name, "fmad=false");
        if (starts_with(name, "ftz="))
            clang.flushing = equal(name, "ftz=true") ? FLUSH_ALWAYS : FLUSH_NEVER;

        const char *replacement = clang_spelling(*option);
        if (replacement)
            LIST_PUSH(arena, clang.options, replacement);
    }
    return clang;
}

static bool run_clang(Arena *arena, const CudaJob *job, bool device_is_default, CudaOutput *output, Error *err) {
    /* The host pass would leave out what is static and has no use in host code. */
    static const char keep_unused[] = "#undef __global__\n#define __global__ __attribute__((global, used))\n"
                                      "#undef __constant__\n#define __constant__ __attribute__((constant, used))\n";
    const char *before = arena_format(arena, "%s%s", job->for_types ? keep_unused : "",
                                      device_is_default ? "#pragma clang force_cuda_host_device begin\n" : "");
    const char *after = device_is_default ? "#pragma clang force_cuda_host_device end\n" : "";
    const char *unit = write_unit(arena, job, before, after, err);
    if (!unit)
        return false;

    ClangCuda request = clang_request(arena, job->request, unit);
    ClangOutput made = {.log = ""};
    const char *object = arena_format(arena, "%s.o", unit);
    bool ok = job->for_types ? clang_cuda_debug_object(arena, &request, object, &made, err)
                             : clang_cuda_ptx(arena, &request, &made, err);

    output->compiler = "clang";
    output->log = lines_without(arena, made.log, " generated when compiling for ");
    if (!tidy_log(arena, job, unit, ok, output, err))
        return false;

    if (job->for_types)
        return file_read(arena, object, LARGEST_OUTPUT_BYTES, &output->debug_elf, err);
    output->ptx = made.ptx;
    take_symbols(arena, job, output);
    return true;
}

bool clang_compile(Arena *arena, const CudaJob *job, CudaOutput *output, Error *err) {
    if (run_clang(arena, job, false, output, err))
        return true;

    /* Under NVRTC, a function without __device__ is a device function too. Clang can do the same, but not for its own
     * headers, so that is only the second try. */
    if (job->request->no_default_options || !strstr(output->log, "__host__ function"))
        return false;

    CudaOutput second = {.log = ""};
    Error ignored;
    if (!run_clang(arena, job, true, &second, &ignored))
        return false;
    *output = second;
    return true;
}
