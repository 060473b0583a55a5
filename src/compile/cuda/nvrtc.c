/* The parent's side of NVRTC: its options, and the pool of children. */
#include <pthread.h>
#include <string.h>

#include "base/channel.h"
#include "base/scratch.h"
#include "compile/cuda/compilers.h"
#include "compile/cuda/nvrtc.h"
#include "compile/signature/dwarf.h"
#include "device/toolkit.h"

enum { MOST_IDLE_CHILDREN = 256 };

typedef struct {
    pthread_mutex_t lock;
    Channel idle[MOST_IDLE_CHILDREN];
    size_t count;
} Pool;

/* Real builds and debug builds have children of their own, since each child keeps one set of precompiled headers. */
static Pool pools[2] = {{PTHREAD_MUTEX_INITIALIZER}, {PTHREAD_MUTEX_INITIALIZER}};

static bool take_idle_child(Pool *pool, Channel *child) {
    pthread_mutex_lock(&pool->lock);
    bool found = pool->count > 0;
    if (found)
        *child = pool->idle[--pool->count];
    pthread_mutex_unlock(&pool->lock);
    return found;
}

static void return_child(Pool *pool, Channel *child) {
    pthread_mutex_lock(&pool->lock);
    bool has_room = pool->count < MOST_IDLE_CHILDREN;
    if (has_room)
        pool->idle[pool->count++] = *child;
    pthread_mutex_unlock(&pool->lock);
    if (!has_room)
        channel_close(child, true);
}

static bool send_to_child(Pool *pool, const json_t *message, Channel *child, Error *err) {
    while (take_idle_child(pool, child)) {
        if (channel_send(child, message))
            return true;
        channel_close(child, true);
    }

    if (!channel_start(child, "compiler", &(Command){.memory_bytes = compile_memory_limit_bytes()}, err))
        return false;
    channel_send(child, message); /* a child that is gone shows when its answer is due */
    return true;
}

static json_t *ask_child(Arena *arena, const CudaJob *job, const json_t *message, CudaOutput *output, Error *err) {
    const CompileRequest *request = job->request;
    Pool *pool = &pools[job->for_types];
    Channel child;
    json_t *answer = NULL;
    if (!send_to_child(pool, message, &child, err))
        return NULL;

    ChannelEvent event = channel_receive(arena, &child, request->timeout_seconds, &answer);
    const char *log = json_get_string(answer, "log");
    bool is_out_of_memory = log && !json_get_bool(answer, "ok") && ran_out_of_memory(log);
    if (event == CHANNEL_MESSAGE && !is_out_of_memory) {
        return_child(pool, &child);
        return answer;
    }

    int exit_code = channel_close(&child, true);
    output->hit_limit = true;
    if (event == CHANNEL_TIMED_OUT)
        fail_to_finish(err, request);
    else if (event == CHANNEL_MESSAGE)
        fail_to_compile(err, request, "out of memory");
    else
        fail_as(err, STATUS_COMPILE_FAILED, ERROR_MACHINE,
                "NVRTC ended with status %d on %s; if it needs more than %zu MB of memory, raise LATHE_COMPILE_MB",
                exit_code, request->path, compile_memory_limit_bytes() >> 20);
    return NULL;
}

/* nvcc's options that NVRTC lacks because it always does what they ask, or has no host code to do it to. */
static bool is_needless(const char *option) {
    static const char *const prefixes[] = {"-O3", "-O2", "--expt-", "-expt-", "--extended-lambda", "-Xcompiler="};
    for (size_t i = 0; i < COUNT(prefixes); i++)
        if (starts_with(option, prefixes[i]))
            return true;
    return false;
}

static Strings search_path(Arena *arena, const CompileRequest *request) {
    Strings folders = request_search_path(arena, request);
    LIST_PUSH(arena, folders, own_headers(arena));
    /* Ahead of the toolkit's, which may be /usr/include. */
    LIST_PUSH(arena, folders, install_path(arena, "share/lathe/nvrtc"));
    if (!request->no_default_options)
        strings_add_all(arena, &folders, toolkit_include_dirs(arena));
    return folders;
}

static Strings nvrtc_options(Arena *arena, const CudaJob *job, Strings defines) {
    const CompileRequest *request = job->request;
    Strings options = {0}, folders = search_path(arena, request);
    const char *arch = request->arch;
    if (arch && job->for_types && starts_with(arch, "sm_"))
        arch = arena_format(arena, "compute_%s", arch + strlen("sm_"));
    if (arch)
        LIST_PUSH(arena, options, arena_format(arena, "--gpu-architecture=%s", arch));
    if (request->standard)
        LIST_PUSH(arena, options, arena_format(arena, "--std=%s", request->standard));
    if (!request->no_default_options)
        LIST_PUSH(arena, options, "--device-as-default-execution-space");

    if (job->for_types || request->debug)
        LIST_PUSH(arena, options, "--device-debug");
    else if (request->line_info)
        LIST_PUSH(arena, options, "--generate-line-info");
    LIST_PUSH(arena, options, job->for_types ? "--disable-warnings" : "--ptxas-options=-v");

    LIST_EACH (folder, folders)
        LIST_PUSH(arena, options, arena_format(arena, "--include-path=%s", *folder));
    LIST_EACH (define, defines)
        LIST_PUSH(arena, options, arena_format(arena, "--define-macro=%s", *define));
    LIST_EACH (path, request->includes)
        LIST_PUSH(arena, options, arena_format(arena, "--pre-include=%s", *path));

    LIST_EACH (option, request->options) {
        bool optimizes_debug_build = job->for_types && strstr(*option, "dopt");
        if (!is_needless(*option) && !strings_contain(options, *option) && !optimizes_debug_build)
            LIST_PUSH(arena, options, *option);
    }
    return options;
}

bool nvrtc_compile(Arena *arena, const CudaJob *job, CudaOutput *output, Error *err) {
    NvrtcSource source;
    const char *folder = temporary_directory(arena, err);
    if (!folder || !nvrtc_arrange_source(arena, job->request, &source, err))
        return false;
    if (!file_write_text(path_join(arena, folder, "source"), source.text, err))
        return false;

    json_t *message = json_keep(arena, json_object());
    json_object_set_new(message, "directory", json_text(path_absolute(arena, ".")));
    json_object_set_new(message, "path", json_text(job->request->path));
    json_object_set_new(message, "options", json_strings(nvrtc_options(arena, job, source.early_defines)));
    json_object_set_new(message, "expressions", json_strings(job->expressions));
    json_object_set_new(message, "folder", json_text(folder));
    json_object_set_new(message, "headers", json_text(source.headers));

    const json_t *answer = ask_child(arena, job, message, output, err);
    if (!answer)
        return false;
    if (json_get_string(answer, "problem"))
        return fail_as(err, STATUS_BAD_INPUT, error_code_from_name(json_get_string(answer, "code")), "%s",
                       json_get_string(answer, "problem"));

    output->compiler = arena_format(arena, "nvrtc %s", json_get_string(answer, "version"));
    output->log = json_get_string(answer, "log");
    output->symbols = json_to_strings(arena, json_object_get(answer, "symbols"));
    if (!json_get_bool(answer, "ok")) {
        output->expression_failed = starts_with(first_error(output->log), "__nv_name_map");
        return fail_to_compile(err, job->request, output->log);
    }

    if (!file_read(arena, path_join(arena, folder, "ptx"), LARGEST_OUTPUT_BYTES, &output->ptx, err))
        return false;
    if (job->for_types)
        output->debug_elf = debug_elf_from_ptx(arena, output->ptx.data);
    return file_read(arena, path_join(arena, folder, "cubin"), LARGEST_OUTPUT_BYTES, &output->cubin, err);
}
