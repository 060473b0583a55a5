#include "compile/cuda/build.h"

#include <pthread.h>
#include <string.h>

#include "base/cache.h"
#include "base/guest.h"
#include "compile/build_cache.h"
#include "compile/clang/clang_cuda.h"
#include "compile/source_text.h"
#include "device/toolkit.h"

/* A cache entry is the sizes of these parts, then each part, ended by a NUL and padded to 16 bytes. */
enum { PART_CUBIN, PART_PTX, PART_COMPILER, PART_LOG, PART_SYMBOLS, PART_EXPRESSION_FAILED, PART_COUNT };
static const char entry_layout[] = "cuda build 1";

static Bytes text_bytes(const char *text) {
    return (Bytes){text, strlen(text)};
}

static void store_code(Arena *arena, Hash key, const SourceScan *scan, const CudaOutput *output) {
    Bytes parts[PART_COUNT] = {
        [PART_CUBIN] = output->cubin,
        [PART_PTX] = output->ptx,
        [PART_COMPILER] = text_bytes(output->compiler),
        [PART_LOG] = text_bytes(output->log),
        [PART_SYMBOLS] = text_bytes(strings_join(arena, output->symbols, "\n")),
        [PART_EXPRESSION_FAILED] = text_bytes(output->expression_failed ? "yes" : ""),
    };

    static const char padding[16];
    Text entry = {.arena = arena};
    for (size_t i = 0; i < PART_COUNT; i++)
        text_add_bytes(&entry, &parts[i].size_bytes, sizeof(size_t));
    for (size_t i = 0; i < PART_COUNT; i++) {
        text_add_bytes(&entry, parts[i].size_bytes ? parts[i].data : "", parts[i].size_bytes);
        text_add_bytes(&entry, padding, sizeof padding - parts[i].size_bytes % sizeof padding);
    }
    build_cache_store("code", key, scan, output->files_read, (Bytes){entry.data, entry.length});
}

static bool load_code(Arena *arena, Hash key, CudaOutput *output) {
    Bytes entry, parts[PART_COUNT];
    if (!build_cache_load(arena, "code", key, &entry))
        return false;

    const char *at = entry.data + PART_COUNT * sizeof(size_t);
    for (size_t i = 0; i < PART_COUNT; i++) {
        parts[i].data = at;
        memcpy(&parts[i].size_bytes, entry.data + i * sizeof(size_t), sizeof(size_t));
        at += ROUND_UP(parts[i].size_bytes + 1, 16);
    }

    *output = (CudaOutput){
        .compiler = parts[PART_COMPILER].data,
        .log = parts[PART_LOG].data,
        .symbols = split(arena, parts[PART_SYMBOLS].data, '\n'),
        .ptx = parts[PART_PTX],
        .cubin = parts[PART_CUBIN],
        .expression_failed = parts[PART_EXPRESSION_FAILED].size_bytes > 0,
    };
    return true;
}

static Hash build_key(Arena *arena, const CudaJob *job, Route route, const SourceScan *scan) {
    Hash key = scan->hash;
    hash_add_string(&key, entry_layout);
    hash_add_string(&key, route_name(route));
    hash_add_strings(&key, job->expressions);

    if (route == ROUTE_TRANSLATED) {
        Error ignored;
        const char *clang = clang_find(arena, &ignored);
        hash_add_string(&key, clang ? clang_cuda_identity(arena, clang) : NULL);
        return key;
    }

    const char *nvrtc = toolkit_library(arena, "nvrtc").items[0];
    hash_add_stamp(&key, *nvrtc == '/' ? nvrtc : "/etc/ld.so.cache");
    hash_add_stamp(&key, toolkit_program(arena, "nvcc"));
    hash_add_stamp(&key, nvcc_host_compiler(arena));
    hash_add_stamp(&key, install_path(arena, "share/lathe/nvrtc"));
    hash_add_strings(&key, toolkit_include_dirs(arena));
    return key;
}

/* A debug build, on a thread of its own. */
typedef struct {
    Arena arena;
    CudaCompiler *compile;
    CudaJob job;
    CudaOutput output;
    Error err;
} TypesBuild;

static void *build_types(void *object) {
    TypesBuild *build = object;
    locale_t callers_locale = uselocale(plain_locale());
    build->compile(&build->arena, &build->job, &build->output, &build->err);
    uselocale(callers_locale);
    return NULL;
}

/* What the cache did not have. */
typedef struct {
    const CudaJob *job;
    bool needs_code, needs_types;
    CudaOutput *output;
} Wanted;

/* Runs the real build and the debug build side by side. If the compiler rejects only the debug build, that is no error:
 * the parameters then have no names. */
static bool run_pair(Arena *arena, CudaCompiler *compile, Wanted *wanted, Error *err) {
    TypesBuild types = {.compile = compile, .job = *wanted->job, .output = {.log = ""}};
    types.job.for_types = true;
    pthread_t thread;
    bool has_thread = false;
    if (wanted->needs_code && wanted->needs_types)
        has_thread = pthread_create(&thread, NULL, build_types, &types) == 0;

    bool ok = true;
    if (wanted->needs_code) {
        *wanted->output = (CudaOutput){.log = ""};
        ok = compile(arena, wanted->job, wanted->output, err);
    }
    if (has_thread)
        pthread_join(thread, NULL);
    else if (ok && wanted->needs_types)
        build_types(&types);

    Bytes elf = types.output.debug_elf;
    if (elf.size_bytes)
        wanted->output->debug_elf = (Bytes){arena_copy(arena, elf.data, elf.size_bytes), elf.size_bytes};
    if (ok && types.err.status == STATUS_BAD_INPUT) { /* such as a full disk */
        *err = types.err;
        ok = false;
    }
    arena_free(&types.arena);
    return ok;
}

/* Whether another compiler would fail in the same way. A search compiles many variants that do. */
static bool is_final(Arena *arena, const CudaOutput *output) {
    if (output->hit_limit || output->expression_failed)
        return true;

    const char *first = first_error(output->log);
    first = arena_copy(arena, first, strcspn(first, "\n"));
    return strstr(first, "static assertion failed") || strstr(first, "uses too much");
}

static size_t count_errors(const char *log) {
    size_t count = 0;
    for (const char *at = strstr(log, "error:"); at; at = strstr(at + 1, "error:"))
        count++;
    return count;
}

/* NVRTC can spend seconds on a file's headers before it reaches the host code that it cannot take. */
static bool needs_nvcc(Arena *arena, const CompileRequest *request) {
    if (is_relocatable(request))
        return true;

    Error ignored;
    const char *source = request_read_source(arena, request, &ignored);
    return source && toolkit_program(arena, "nvcc") && source_plainly_has_host_code(source);
}

/* When both compilers fail, the one with fewer errors has understood the file better. */
static bool nvrtc_explains_better(const CudaOutput *nvrtc, const CudaOutput *nvcc) {
    if (!nvrtc->compiler || strstr(nvrtc->log, "catastrophic") || nvcc->expression_failed)
        return false;

    size_t count = count_errors(nvrtc->log);
    return count > 0 && count < count_errors(nvcc->log);
}

/* NVRTC is many times faster, and nvcc takes more: host code and the standard library. */
static bool run_nvidia(Arena *arena, Wanted *wanted, Error *err) {
    if (needs_nvcc(arena, wanted->job->request))
        return run_pair(arena, nvcc_compile, wanted, err);
    if (run_pair(arena, nvrtc_compile, wanted, err))
        return true;

    CudaOutput nvrtc_output = *wanted->output;
    Error nvrtc_error = *err;
    if (is_final(arena, &nvrtc_output))
        return false;
    if (!toolkit_program(arena, "nvcc"))
        return error_append(err, nvrtc_output.compiler ? "(A file with host code needs nvcc, which is not installed.)"
                                                       : ", and nor is nvcc; set CUDA_HOME, or use --opencl");

    if (run_pair(arena, nvcc_compile, wanted, err))
        return true;
    if (nvrtc_explains_better(&nvrtc_output, wanted->output)) {
        *wanted->output = nvrtc_output;
        *err = nvrtc_error;
    }
    return false;
}

static bool assemble_file(Arena *arena, const CudaJob *job, CudaOutput *output, Error *err) {
    const char *ptx = request_read_source(arena, job->request, err);
    output->compiler = "ptxas";
    return ptx && nvcc_assemble(arena, job->request, ptx, output, err);
}

static bool run_compilers(Arena *arena, Route route, Wanted *wanted, Error *err) {
    if (wanted->job->request->language == LANGUAGE_PTX)
        return assemble_file(arena, wanted->job, wanted->output, err);
    if (route == ROUTE_TRANSLATED)
        return run_pair(arena, clang_compile, wanted, err);
    if (wanted->needs_code)
        return run_nvidia(arena, wanted, err);

    bool was_nvcc = starts_with(wanted->output->compiler, "nvcc");
    return run_pair(arena, was_nvcc ? nvcc_compile : nvrtc_compile, wanted, err);
}

bool cuda_build(Arena *arena, const CudaJob *job, Route route, const SourceScan *scan, CudaOutput *output,
                bool *was_cached, Error *err) {
    const CompileRequest *request = job->request;
    Hash key = build_key(arena, job, route, scan);
    *output = (CudaOutput){.log = ""};
    Wanted wanted = {job, .needs_code = !load_code(arena, key, output), .output = output};
    if (output->expression_failed)
        return fail_to_compile(err, request, output->log);

    Bytes types;
    wanted.needs_types = !request->skip_signatures && request->language == LANGUAGE_CUDA;
    if (wanted.needs_types && !wanted.needs_code && cache_load(arena, "types", key, &types) && types.size_bytes) {
        output->debug_elf = types;
        wanted.needs_types = false;
    }
    *was_cached = !wanted.needs_code && !wanted.needs_types;
    if (*was_cached)
        return true;

    /* A name that is no kernel's is kept too: it may be a host function's, which is then asked for at every run. */
    bool ok = run_compilers(arena, route, &wanted, err);
    if ((!ok && !output->expression_failed) || !scan_still_holds(request, scan))
        return ok;

    /* The types are stored even if there are none, so that those of an earlier build never go with this code. */
    cache_store("types", key, output->debug_elf.size_bytes ? output->debug_elf.data : "", output->debug_elf.size_bytes);
    if (wanted.needs_code)
        store_code(arena, key, scan, output);
    return ok;
}
