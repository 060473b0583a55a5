#include "compile/cuda/build.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/cache.h"
#include "compile/clang/clang_cuda.h"
#include "device/toolkit.h"

/* A cache entry is the sizes of these parts, then each part, ended by a NUL and padded to 16 bytes. */
enum { PART_CUBIN, PART_PTX, PART_COMPILER, PART_LOG, PART_SYMBOLS, PART_EXPRESSION_FAILED, PART_COUNT };
static const char entry_layout[] = "cuda build 1";

static Bytes text_bytes(const char *text) {
    return (Bytes){text, strlen(text)};
}

static void store_code(Arena *arena, Hash key, const CudaOutput *output) {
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
    cache_store("code", key, entry.data, entry.length);
}

static bool load_code(Arena *arena, Hash key, CudaOutput *output) {
    Bytes entry, parts[PART_COUNT];
    if (!cache_load(arena, "code", key, &entry))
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
    hash_add_string(&key, getenv("CPATH"));
    if (route == ROUTE_TRANSLATED) {
        Error ignored;
        const char *clang = clang_find(arena, &ignored);
        hash_add_string(&key, clang ? clang_cuda_identity(arena, clang) : NULL);
        return key;
    }
    const char *nvrtc = toolkit_library(arena, "nvrtc").items[0];
    hash_add_stamp(&key, *nvrtc == '/' ? nvrtc : "/etc/ld.so.cache");
    hash_add_stamp(&key, toolkit_program(arena, "nvcc"));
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
    build->compile(&build->arena, &build->job, &build->output, &build->err);
    return NULL;
}

typedef struct {
    const CudaJob *job;
    bool needs_code, needs_types;
    CudaOutput *output;
} Wanted;

/* A debug build that fails is no error: the parameters then have no names. */
static bool run_pair(Arena *arena, CudaCompiler *compile, Wanted *wanted, Error *err) {
    TypesBuild types = {.compile = compile, .job = *wanted->job, .output = {.log = ""}};
    types.job.for_types = true;
    pthread_t thread;
    bool is_beside = wanted->needs_code && wanted->needs_types && !pthread_create(&thread, NULL, build_types, &types);
    bool ok = true;
    if (wanted->needs_code) {
        *wanted->output = (CudaOutput){.log = ""};
        ok = compile(arena, wanted->job, wanted->output, err);
    }
    if (is_beside)
        pthread_join(thread, NULL);
    else if (ok && wanted->needs_types)
        build_types(&types);
    Bytes elf = types.output.debug_elf;
    if (elf.size_bytes)
        wanted->output->debug_elf = (Bytes){arena_copy(arena, elf.data, elf.size_bytes), elf.size_bytes};
    if (ok && types.err.status == STATUS_BAD_INPUT) /* such as a full disk */
        ok = fail(err, STATUS_BAD_INPUT, "%s", types.err.message);
    arena_free(&types.arena);
    return ok;
}

/* A search compiles many variants that fail like this, under any compiler. */
static bool is_final(Arena *arena, const CudaOutput *output) {
    const char *first = first_error(output->log);
    first = arena_copy(arena, first, strcspn(first, "\n"));
    return output->hit_limit || output->expression_failed || strstr(first, "static assertion failed") ||
           strstr(first, "uses too much");
}

static size_t count_errors(const char *log) {
    size_t count = 0;
    for (; (log = strstr(log, "error")); log++)
        count += log[strlen("error")] == ':';
    return count;
}

/* Whether the file has a `main` or a launch outside comments and conditions. NVRTC can spend seconds on the headers
 * before it gets that far. */
static bool plainly_has_host_code(Arena *arena, const char *path) {
    Error ignored;
    int conditions = 0;
    for (const char *at = file_read_text(arena, path, LARGEST_SOURCE_BYTES, &ignored); at && *at; at++) {
        if (starts_with(at, "//") || starts_with(at, "/*")) {
            if (!(at = strstr(at + 2, at[1] == '/' ? "\n" : "*/")))
                break;
        } else if (*at == '#') {
            const char *word = at + 1 + strspn(at + 1, " \t");
            conditions += starts_with(word, "if") - starts_with(word, "endif");
        } else if (conditions == 0 && (starts_with(at, "<<<") || starts_with(at, "int main("))) {
            return true;
        }
    }
    return false;
}

/* NVRTC is many times faster, and nvcc takes more: host code and the standard library. */
static bool run_nvidia(Arena *arena, Wanted *wanted, Error *err) {
    const CompileRequest *request = wanted->job->request;
    if (is_relocatable(request) || (toolkit_program(arena, "nvcc") && plainly_has_host_code(arena, request->path)))
        return run_pair(arena, nvcc_compile, wanted, err);
    if (run_pair(arena, nvrtc_compile, wanted, err))
        return true;
    CudaOutput first = *wanted->output;
    Error first_failure = *err;
    if (is_final(arena, &first))
        return false;
    if (!toolkit_program(arena, "nvcc"))
        return error_append(err, first.compiler ? "(A file with host code needs nvcc, which is not installed.)"
                                                : ", and nor is nvcc; set CUDA_HOME, or use --opencl");
    if (run_pair(arena, nvcc_compile, wanted, err))
        return true;
    /* The one with fewer complaints has understood the file better. */
    if (first.compiler && !strstr(first.log, "catastrophic") && count_errors(first.log) > 0 &&
        count_errors(first.log) < count_errors(wanted->output->log) && !wanted->output->expression_failed) {
        *wanted->output = first;
        *err = first_failure;
    }
    return false;
}

static bool assemble_file(Arena *arena, const CudaJob *job, CudaOutput *output, Error *err) {
    const char *ptx = file_read_text(arena, job->request->path, LARGEST_SOURCE_BYTES, err);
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
    return run_pair(arena, starts_with(wanted->output->compiler, "nvcc") ? nvcc_compile : nvrtc_compile, wanted, err);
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
    if (wanted.needs_types && !wanted.needs_code && cache_load(arena, "types", key, &types)) {
        output->debug_elf = types;
        wanted.needs_types = false;
    }
    *was_cached = !wanted.needs_code && !wanted.needs_types;
    if (*was_cached)
        return true;
    bool ok = run_compilers(arena, route, &wanted, err);
    /* A name that is no kernel's is kept too: it may be a host function's, which is then asked for at every run. */
    if ((ok || output->expression_failed) && scan_still_holds(request, scan)) {
        if (wanted.needs_code)
            store_code(arena, key, output);
        /* A debug build that failed is not kept, since the cause may have been passing. */
        if (ok && wanted.needs_types && output->debug_elf.size_bytes)
            cache_store("types", key, output->debug_elf.data, output->debug_elf.size_bytes);
    }
    return ok;
}
