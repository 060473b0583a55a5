#include "compile/clang/clang_cuda.h"

#include <stdlib.h>
#include <string.h>

#include "base/cache.h"
#include "base/scratch.h"
#include "compile/clang/chevrons.h"
#include "compile/request.h"
#include "compile/source_text.h"

enum { OLDEST_CLANG = 14, NEWEST_CLANG = 30, BASE_ARCH = 70 };
static const size_t output_limit_bytes = (size_t)1 << 30;

const char *clang_find(Arena *arena, Error *err) {
    const char *home = getenv("CLANG_HOME");
    if (home && *home) {
        const char *path = path_join(arena, home, "bin/clang");
        if (file_exists(path))
            return path;
        fail(err, STATUS_BAD_INPUT, "CLANG_HOME is '%s', but there is no %s", home, path);
        return NULL;
    }
    const char *path = find_program(arena, "clang");
    for (int version = NEWEST_CLANG; !path && version >= OLDEST_CLANG; version--)
        path = find_program(arena, arena_format(arena, "/usr/lib/llvm-%d/bin/clang", version));
    if (!path)
        fail(err, STATUS_BAD_INPUT, "compiling CUDA for OpenCL needs clang %d or later; install it, or set CLANG_HOME",
             OLDEST_CLANG);
    return path;
}

const char *clang_cuda_include_directory(Arena *arena) {
    return install_path(arena, "share/lathe/cuda/include");
}

static void hash_tree_stamps(Arena *arena, Hash *hash, const char *path) {
    Strings entries = directory_entries(arena, path);
    LIST_EACH (entry, entries)
        hash_tree_stamps(arena, hash, *entry);
    if (!entries.count)
        hash_add_stamp(hash, path);
}

const char *clang_cuda_identity(Arena *arena, const char *clang) {
    Hash hash = {0};
    hash_add_stamp(&hash, clang);
    hash_tree_stamps(arena, &hash, clang_cuda_include_directory(arena));
    return hash_hex(arena, hash);
}

Strings clang_cuda_flags(Arena *arena, const ClangCuda *request, ClangPass pass) {
    Strings flags = {0};
    /* The SDK version selects the launch interface that the runtime library has. */
    STRINGS_ADD(arena, &flags, "-x", "cuda", "-std=gnu++17", "-nocudainc", "-nocudalib", "--cuda-path=/nonexistent",
                "--cuda-gpu-arch=sm_70", "-Xclang", "-target-sdk-version=11.0", "-D__CUDACC__", "-D__LATHE_CC__",
                "-D__CORIANDERCC__", "-Xclang", "-fcuda-allow-variadic-functions");
    /* nvcc lets these pass. */
    STRINGS_ADD(arena, &flags, "-Wno-unknown-warning-option", "-Wno-unknown-cuda-version", "-Wno-c++11-narrowing",
                "-Wno-register", "-Wno-reserved-user-defined-literal", "-Wno-dynamic-exception-spec",
                "-Wno-pass-failed", "-Wno-unknown-pragmas", "-Wno-cuda-compat", "-Wno-non-pod-varargs");
    /* Nor does it make use of a missing return, or of a cast between pointers to different types. */
    STRINGS_ADD(arena, &flags, "-fno-strict-return", "-fno-strict-aliasing");
    if (request->fast_math)
        STRINGS_ADD(arena, &flags, "-D__LATHE_FAST_MATH__");
    if (pass == CLANG_DEVICE_PASS) {
        /* PTX 6.3 has the _sync warp operations. -fmath-errno keeps math builtins as calls, which the headers catch. */
        STRINGS_ADD(arena, &flags, "--cuda-device-only", "-Xclang", "-target-feature", "-Xclang", "+ptx63",
                    "-fmath-errno");
        if (request->keeps_products_apart)
            STRINGS_ADD(arena, &flags, "-ffp-contract=off");
        if (request->arch > BASE_ARCH)
            STRINGS_ADD(arena, &flags, arena_format(arena, "-D__LATHE_ARCH__=%d0", request->arch));
    } else {
        /* Host code was written against gcc, under which a signed overflow, as in a random generator, mostly wraps. */
        STRINGS_ADD(arena, &flags, "--cuda-host-only", "-fwrapv");
    }
    /* Lathe's headers come ahead of the user's -I, which in many a Makefile names NVIDIA's. */
    const char *headers = clang_cuda_include_directory(arena);
    STRINGS_ADD(arena, &flags, "-I", headers, "-isystem", own_headers(arena), "-include",
                path_join(arena, headers, "lathe_cuda.h"));
    strings_add_all(arena, &flags, request->options);
    if (pass == CLANG_HOST_PASS)
        strings_add_all(arena, &flags, request->host_options);
    return flags;
}

/* Reads a rule in make's syntax, "target: a b\ c", leaving out Lathe's CUDA headers. */
static Strings read_dependencies(Arena *arena, const char *path) {
    Strings files = {0};
    Error ignored;
    const char *rule = file_read_text(arena, path, output_limit_bytes, &ignored);
    const char *headers = clang_cuda_include_directory(arena);
    Text word = {.arena = arena};
    for (const char *at = rule ? strchr(rule, ':') : NULL; at && *at++;) {
        if ((at[0] == '\\' && (at[1] == ' ' || at[1] == '#')) || (at[0] == '$' && at[1] == '$')) {
            text_add_bytes(&word, ++at, 1);
        } else if (*at && *at != ' ' && *at != '\n' && !starts_with(at, "\\\n")) {
            text_add_bytes(&word, at, 1);
        } else if (word.length) {
            if (!starts_with(word.data, headers) && !ends_with(word.data, ".pch") && !strings_contain(files, word.data))
                LIST_PUSH(arena, files, word.data);
            word = (Text){.arena = arena};
        }
    }
    return files;
}

/* Leaves out the options that cannot change the meaning of Lathe's headers and the C library's. */
static Strings header_options(Arena *arena, Strings options) {
    static const char *const with_value[] = {"-D", "-U", "-I", "-isystem", "-iquote", "-include"};
    Strings kept = {0};
    for (size_t i = 0; i < options.count; i++) {
        const char *option = options.items[i], *value = NULL;
        for (size_t k = 0; k < COUNT(with_value) && !value; k++)
            if (starts_with(option, with_value[k]))
                value = option + strlen(with_value[k]);
        if (value && !*value && i + 1 < options.count)
            value = options.items[++i];
        if (!value && !starts_with(option, "-W"))
            STRINGS_ADD(arena, &kept, option);
        else if (value && strchr("DU", option[1]) && (*value == '_' || starts_with(value, "NDEBUG")))
            STRINGS_ADD(arena, &kept, arena_format(arena, "-%c%s", option[1], value));
    }
    return kept;
}

typedef struct {
    const ClangCuda *request;
    ClangPass pass;
    Strings code_flags; /* these also apply to the precompiled header */
    Strings output_flags;
    const char *scratch;
} Job;

static Command job_command(Arena *arena, const ClangCuda *request, const Job *job, const char *clang) {
    Command command = {.timeout_seconds = request->timeout_seconds, .memory_bytes = request->memory_bytes};
    STRINGS_ADD(arena, &command.argv, clang);
    if (job->scratch) /* for what it leaves when it crashes, as it does on a full disk */
        STRINGS_ADD(arena, &command.environment, arena_format(arena, "TMPDIR=%s", job->scratch));
    strings_add_all(arena, &command.argv, clang_cuda_flags(arena, request, job->pass));
    strings_add_all(arena, &command.argv, job->code_flags);
    return command;
}

/* Parsing the headers that every file sees takes three quarters of a small file's time, so they are precompiled and
 * cached. Returns the path of a copy, or NULL if there is none to be had. */
static const char *precompiled_headers(Arena *arena, const Job *job, const char *clang, bool is_stale) {
    ClangCuda plain = *job->request;
    plain.options = header_options(arena, plain.options);
    plain.host_options = header_options(arena, plain.host_options);
    Command command = job_command(arena, &plain, job, clang);
    /* From C++20 on, clang reads them as a module, and merges host and device overloads of a function. */
    LIST_EACH (word, command.argv)
        if (starts_with(*word, "-std=") && strstr(*word, "++2"))
            return NULL;
    Hash key = {0};
    hash_add_string(&key, clang_cuda_identity(arena, clang));
    hash_add_strings(&key, command.argv);
    const char *path = path_join(arena, job->scratch, "headers.pch");
    Bytes bytes;
    Error ignored;
    if (!is_stale && cache_load(arena, "headers", key, &bytes))
        return file_write(path, bytes.data, bytes.size_bytes, &ignored) ? path : NULL;
    STRINGS_ADD(arena, &command.argv, "-S", "-Xclang", "-emit-pch", "-o", path,
                path_join(arena, clang_cuda_include_directory(arena), "lathe_cuda.h"));
    Outcome outcome;
    if (!process_run(arena, &command, &outcome, &ignored) || outcome.exit_code ||
        !file_read(arena, path, output_limit_bytes, &bytes, &ignored))
        return NULL;
    cache_store("headers", key, bytes.data, bytes.size_bytes);
    return path;
}

/* In an asm statement with operands, nvcc takes %laneid for %%laneid. */
static const char *escape_special_registers(Arena *arena, const char *source) {
    static const char *const names[] = {"%lane",  "%warpid",      "%smid", "%nsmid",
                                        "%clock", "%globaltimer", "%tid.", "%ctaid."};
    Strings lines = split(arena, source, '\n');
    LIST_EACH (line, lines)
        for (size_t i = 0; i < COUNT(names) && strstr(*line, "%0"); i++) {
            const char *escaped = arena_format(arena, "%%%s", names[i]);
            *line = replace_all(arena, replace_all(arena, *line, escaped, names[i]), names[i], escaped);
        }
    return strings_join(arena, lines, "\n");
}

/* Has clang read a mended copy of each file that it found errors in, and that has spellings which only nvcc reads. */
static bool mend_sources(Arena *arena, const Job *job, const char *log, Strings *mended, Strings *flags) {
    size_t earlier = mended->count;
    Strings lines = split(arena, log, '\n'), seen = {0};
    LIST_EACH (line, lines) {
        const char *path = arena_copy(arena, *line, strcspn(*line, ":"));
        if ((!strstr(*line, ": error: ") && !strstr(*line, ": note: expanded from")) || strings_contain(seen, path) ||
            strings_contain(*mended, path))
            continue;
        LIST_PUSH(arena, seen, path);
        const char *copy = path_join(arena, job->scratch, arena_format(arena, "mended.%zu", mended->count));
        Bytes source;
        Error ignored;
        if (!file_read(arena, path, output_limit_bytes, &source, &ignored))
            continue;
        bool has_gaps = chevrons_join((char *)source.data);
        const char *text = escape_special_registers(arena, source.data);
        if ((has_gaps || !equal(text, source.data)) && file_write_text(copy, text, &ignored)) {
            LIST_PUSH(arena, *mended, path);
            STRINGS_ADD(arena, flags, "-Xclang", "-remap-file", "-Xclang", arena_format(arena, "%s;%s", path, copy));
        }
    }
    return mended->count > earlier;
}

/* Their headers are not found, or are NVIDIA's and fail in many ways, so clang's errors do not say what is wrong. */
static const char *note_on_missing_library(Arena *arena, const char *log) {
    static const char *const libraries[][2] = {
        {"'cuda/", "libcu++"},    {"<cuda/", "libcu++"}, {"cufft.h", "cuFFT"}, {"cusparse.h", "cuSPARSE"},
        {"cusolver", "cuSOLVER"}, {"cudnn.h", "cuDNN"},  {"nvrtc.h", "NVRTC"}, {"cublas.h", "cuBLAS's old interface"}};
    if (strstr(log, "error: 'thrust/") || strstr(log, "error: 'cub/") || strstr(log, "/cccl/"))
        return "note: for OpenCL devices, use the Thrust and CUB of the package libthrust-dev, not those of CUDA 13\n";
    for (size_t i = 0; i < COUNT(libraries); i++)
        if (strstr(log, libraries[i][0]))
            return arena_format(arena, "note: this file uses %s, which Lathe does not have for OpenCL devices\n",
                                libraries[i][1]);
    return "";
}

/* Lathe does not define it, since libraries then use nvcc's own extensions. */
static const char *note_on_nvcc_macro(Arena *arena, const Job *job, Strings files) {
    Error ignored;
    if (strstr(strings_join(arena, job->request->options, " "), "__NVCC__"))
        return "";
    LIST_EACH (path, files) {
        const char *text = file_read_text(arena, *path, output_limit_bytes, &ignored);
        if (text && strstr(text, "__NVCC__"))
            return arena_format(arena, "note: %s tests __NVCC__, which is not defined here; try -D__NVCC__\n", *path);
    }
    return "";
}

static bool run_job(Arena *arena, const Job *job, ClangOutput *output, Error *err) {
    const ClangCuda *request = job->request;
    const char *clang = request->clang ? request->clang : clang_find(arena, err);
    if (!clang)
        return false;
    const char *rule = path_join(arena, job->scratch, "dependencies");
    const char *headers = precompiled_headers(arena, job, clang, false);
    Strings mended = {0}, mend_flags = {0};
    Outcome outcome;
    for (bool is_renewed = false;;) {
        Command command = job_command(arena, request, job, clang);
        if (headers)
            STRINGS_ADD(arena, &command.argv, "-Xclang", "-include-pch", "-Xclang", headers, "-Xclang",
                        "-fmodules-validate-system-headers");
        strings_add_all(arena, &command.argv, job->output_flags);
        strings_add_all(arena, &command.argv, mend_flags);
        STRINGS_ADD(arena, &command.argv, "-MMD", "-MT", "target", "-MF", rule,
                    *request->path == '-' ? arena_format(arena, "./%s", request->path) : request->path);
        if (!process_run(arena, &command, &outcome, err))
            return false;
        const char *log = outcome.errors.data;
        if (outcome.exit_code && headers && (strstr(log, "precompiled header") || strstr(log, "PCH file"))) {
            /* Clang refuses them once a system header has changed: first renew them, then do without. */
            headers = is_renewed ? NULL : precompiled_headers(arena, job, clang, true);
            is_renewed = true;
        } else if (!outcome.exit_code || !mend_sources(arena, job, log, &mended, &mend_flags)) {
            break;
        }
    }
    output->dependencies = read_dependencies(arena, rule);
    if (!output->dependencies.count)
        LIST_PUSH(arena, output->dependencies, request->path);
    output->log = outcome.errors.data;
    if (outcome.exit_code)
        output->log = arena_format(arena, "%s%s%s", note_on_missing_library(arena, output->log),
                                   note_on_nvcc_macro(arena, job, output->dependencies), output->log);
    if (outcome.timed_out)
        return fail_as(err, STATUS_COMPILE_FAILED, ERROR_TIMED_OUT, "clang did not finish %s within %g seconds",
                       request->path, request->timeout_seconds);
    return !outcome.exit_code ||
           fail(err, STATUS_COMPILE_FAILED, "%s does not compile:\n%s", request->path, output->log);
}

/* Textures are sampled in software, so a texture or surface reference becomes a variable that holds its descriptor,
 * and the handle that code takes of it becomes that variable's address. */
static bool mend_reference(Text *text, const char *line) {
    const char *space = *line == '.' ? strstr(line, ".global .") : NULL, *type = space ? strchr(space, ' ') + 1 : "";
    if (!starts_with(type, ".texref ") && !starts_with(type, ".surfref "))
        return false;
    const char *name = strchr(type, ' ');
    text_format(text, "%.*s.align 16 .b8%.*s[128];\n", (int)(type - line), line, (int)strcspn(name, ";"), name);
    return true;
}

/* Clang expands a 64-bit rotation into two shifts, but drops the mask that keeps its count below 64. */
static bool mend_rotation(Text *text, const char *line, const char *next) {
    if (!starts_with(next, "\tsub.u32 \t%amt2, 64, ") || !strstr(line, "%lhs, "))
        return false;
    const char *count = strrchr(line, ' ');
    text_format(text, "\tand.b32 \t%%amt2,%.*s, 63;\n%.*s %%amt2;\n\tsub.u32 \t%%amt2, 64, %%amt2;\n",
                (int)strcspn(count, ";"), count, (int)(count - line), line);
    return true;
}

/* Clang extracts a field where a signed 64-bit shift is masked, even if the mask reaches the copies of the sign. */
static bool mend_field(Text *text, const char *line) {
    static const char opcode[] = "\tbfe.u64 \t";
    Strings operands = starts_with(line, opcode) ? split(text->arena, line + strlen(opcode), ',') : (Strings){0};
    unsigned long start = operands.count == 4 ? strtoul(operands.items[2], NULL, 10) : 0;
    unsigned long length = start ? strtoul(operands.items[3], NULL, 10) : 0;
    if (start + length <= 64)
        return false;
    text_format(text, "\tshr.s64 \t%1$s,%2$s, %3$lu;\n\tand.b64 \t%1$s, %1$s, %4$llu;\n", operands.items[0],
                operands.items[1], start, ~0ULL >> (64 - MIN(length, 64)));
    return true;
}

static Bytes finish_ptx(Arena *arena, const char *ptx) {
    Text text = {.arena = arena};
    Strings lines = split(arena, ptx, '\n');
    text_add(&text, "// Generated by Lathe\n");
    for (size_t i = 0; i < lines.count; i++) {
        if (i + 1 < lines.count && mend_rotation(&text, lines.items[i], lines.items[i + 1]))
            i++;
        else if (!mend_reference(&text, lines.items[i]) && !mend_field(&text, lines.items[i]))
            text_format(&text, "%s\n", lines.items[i]);
    }
    return (Bytes){text.data, text.length};
}

bool clang_cuda_preprocess(Arena *arena, const ClangCuda *request, ClangPass pass, Bytes *text, Error *err) {
    const char *clang = request->clang ? request->clang : clang_find(arena, err);
    if (!clang)
        return false;
    Command command = job_command(arena, request, &(Job){request, pass}, clang);
    STRINGS_ADD(arena, &command.argv, "-E", "-o", "-", request->path);
    Outcome outcome;
    if (!process_run(arena, &command, &outcome, err))
        return false;
    *text = outcome.output;
    return !outcome.exit_code || fail(err, STATUS_COMPILE_FAILED, "%s", outcome.errors.data);
}

static bool has_unnamed_namespace(Arena *arena, Strings files) {
    LIST_EACH (file, files)
        for (const char *at = source_without_comments(arena, *file); at && (at = strstr(at, "namespace"));) {
            at += strlen("namespace");
            if (at[strspn(at, " \t\r\n")] == '{')
                return true;
        }
    return false;
}

/* Before version 17, clang forgets that the host can reach a variable in an unnamed namespace, and folds it to its
 * initial value. If there is one, this makes it external before the optimizer runs, and writes the PTX again. */
static bool mend_unnamed_variables(Arena *arena, Job job, Strings optimizer_flags, const char *ptx_path, Error *err) {
    const char *path = path_join(arena, job.scratch, "device.ll");
    job.output_flags = (Strings){0};
    STRINGS_ADD(arena, &job.output_flags, "-w", "-S", "-emit-llvm", "-Xclang", "-disable-llvm-passes", "-o", path);
    ClangOutput ignored;
    const char *code =
        run_job(arena, &job, &ignored, err) ? file_read_text(arena, path, output_limit_bytes, err) : NULL;
    if (!code)
        return false;
    Strings lines = split(arena, code, '\n');
    bool has_any = false;
    LIST_EACH (line, lines)
        if (starts_with(*line, "@_ZN") && strstr(*line, "_GLOBAL__N") &&
            (strstr(*line, " = internal addrspace(1) global ") || strstr(*line, " = internal addrspace(4) global "))) {
            *line = replace_all(arena, *line, " = internal ", " = ");
            has_any = true;
        }
    if (!has_any)
        return true;
    Command command = {.timeout_seconds = job.request->timeout_seconds, .memory_bytes = job.request->memory_bytes};
    STRINGS_ADD(arena, &command.argv, job.request->clang ? job.request->clang : clang_find(arena, err), "-cc1",
                "-triple", "nvptx64-nvidia-cuda", "-target-cpu", "sm_70", "-target-feature", "+ptx63", "-O3",
                "-vectorize-loops", "-vectorize-slp", "-fno-verbose-asm", "-no-integrated-as",
                "-fno-dwarf-directory-asm", "-mllvm",
                job.request->keeps_products_apart ? "-nvptx-fma-level=0" : "-nvptx-fma-level=2", "-S", "-o", ptx_path);
    strings_add_all(arena, &command.argv, optimizer_flags);
    STRINGS_ADD(arena, &command.argv, "-x", "ir", path);
    Outcome outcome;
    return file_write_text(path, strings_join(arena, lines, "\n"), err) &&
           process_run(arena, &command, &outcome, err) &&
           (!outcome.exit_code ||
            fail(err, STATUS_COMPILE_FAILED, "%s does not compile:\n%s", job.request->path, outcome.errors.data));
}

bool clang_cuda_ptx(Arena *arena, const ClangCuda *request, ClangOutput *output, Error *err) {
    *output = (ClangOutput){.log = ""};
    Job job = {request, CLANG_DEVICE_PASS, .scratch = temporary_directory(arena, err)};
    if (!job.scratch)
        return false;
    const char *path = path_join(arena, job.scratch, "device.ptx");
    STRINGS_ADD(arena, &job.code_flags, "-O3", "-gline-directives-only");
    /* These two split vector loads and hide strides from the driver's compiler, which unrolls for itself. */
    Strings optimizer_flags = {0};
    STRINGS_ADD(arena, &optimizer_flags, "-mllvm", "-unroll-runtime=false", "-mllvm", "-simplifycfg-sink-common=false");
    strings_add_all(arena, &job.output_flags, optimizer_flags);
    STRINGS_ADD(arena, &job.output_flags, "-S", "-o", path);
    Bytes ptx;
    if (!run_job(arena, &job, output, err) ||
        (has_unnamed_namespace(arena, output->dependencies) &&
         !mend_unnamed_variables(arena, job, optimizer_flags, path, err)) ||
        !file_read(arena, path, output_limit_bytes, &ptx, err))
        return false;
    output->ptx = finish_ptx(arena, ptx.data);
    return true;
}

bool clang_cuda_object(Arena *arena, const ClangCuda *request, Bytes ptx, const char *object_path, ClangOutput *output,
                       Error *err) {
    *output = (ClangOutput){.ptx = ptx, .log = ""};
    Job job = {request, CLANG_HOST_PASS, .scratch = temporary_directory(arena, err)};
    if (!job.scratch)
        return false;
    const char *image = path_join(arena, job.scratch, "device.image");
    STRINGS_ADD(arena, &job.code_flags, "-fPIC");
    STRINGS_ADD(arena, &job.output_flags, "-Xclang", "-fcuda-include-gpubinary", "-Xclang", image, "-c", "-o",
                object_path);
    /* The image has no length field, and only some versions of clang end it with a NUL. */
    return file_write(image, ptx.data, ptx.size_bytes + 1, err) && run_job(arena, &job, output, err);
}

bool clang_cuda_debug_object(Arena *arena, const ClangCuda *request, const char *object_path, ClangOutput *output,
                             Error *err) {
    *output = (ClangOutput){.log = ""};
    Job job = {request, CLANG_HOST_PASS, .scratch = temporary_directory(arena, err)};
    STRINGS_ADD(arena, &job.code_flags, "-O0", "-g", "-fstandalone-debug");
    STRINGS_ADD(arena, &job.output_flags, "-w", "-c", "-o", object_path);
    return job.scratch && run_job(arena, &job, output, err);
}
