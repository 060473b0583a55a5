/* The child's side. A request has the `directory` to work in, the source's `path`, `options`, `expressions`, the
 * `headers` that it starts with, and a `folder` that has the file "source" and gets the files "ptx" and "cubin". The
 * answer has `ok`, `log`, `version` and `symbols`, or else a `problem` with its `code`. */
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/channel.h"
#include "base/library.h"
#include "compile/cuda/nvrtc.h"
#include "compile/request.h"
#include "device/toolkit.h"

typedef struct NvrtcProgram *NvrtcProgram;
typedef int GetSize(NvrtcProgram program, size_t *size_bytes);
typedef int GetBytes(NvrtcProgram program, char *bytes);

typedef struct {
    int (*Version)(int *major, int *minor);
    const char *(*GetErrorString)(int code);
    int (*CreateProgram)(NvrtcProgram *program, const char *source, const char *name, int header_count,
                         const char *const *headers, const char *const *header_names);
    int (*DestroyProgram)(NvrtcProgram *program);
    int (*AddNameExpression)(NvrtcProgram program, const char *expression);
    int (*CompileProgram)(NvrtcProgram program, int option_count, const char *const *options);
    int (*GetLoweredName)(NvrtcProgram program, const char *expression, const char **symbol);
    GetSize *GetProgramLogSize, *GetPTXSize, *GetCUBINSize;
    GetBytes *GetProgramLog, *GetPTX, *GetCUBIN;
} Nvrtc;

static Nvrtc nvrtc;
static int version_number; /* 1209 for 12.9; 0 until it is loaded */

const char *nvrtc_version(Arena *arena, Error *err) {
#define SYMBOL(name)                                                                                                   \
    { "nvrtc" #name, offsetof(Nvrtc, name) }
    static const LibrarySymbol symbols[] = {
        SYMBOL(Version),        SYMBOL(GetErrorString),    SYMBOL(CreateProgram),  SYMBOL(DestroyProgram),
        SYMBOL(CompileProgram), SYMBOL(AddNameExpression), SYMBOL(GetLoweredName), SYMBOL(GetProgramLogSize),
        SYMBOL(GetProgramLog),  SYMBOL(GetPTXSize),        SYMBOL(GetPTX),         SYMBOL(GetCUBINSize),
        SYMBOL(GetCUBIN),
    };

    if (!version_number) {
        int major = 0, minor = 0;
        if (!library_load("NVRTC", toolkit_library(arena, "nvrtc"), symbols, COUNT(symbols), &nvrtc, err))
            return NULL;
        nvrtc.Version(&major, &minor);
        version_number = 100 * major + minor;
    }
    return arena_format(arena, "%d.%d", version_number / 100, version_number % 100);
}

static Bytes fetch(Arena *arena, NvrtcProgram program, GetSize *get_size, GetBytes *get_bytes) {
    size_t size_bytes = 0;
    get_size(program, &size_bytes);
    char *bytes = arena_alloc(arena, size_bytes + 1);
    if (size_bytes)
        get_bytes(program, bytes);
    return (Bytes){bytes, size_bytes};
}

static bool save_results(Arena *arena, NvrtcProgram program, const char *folder, Error *err) {
    Bytes ptx = fetch(arena, program, nvrtc.GetPTXSize, nvrtc.GetPTX);
    Bytes cubin = fetch(arena, program, nvrtc.GetCUBINSize, nvrtc.GetCUBIN);
    return file_write_text(path_join(arena, folder, "ptx"), ptx.data, err) &&
           file_write(path_join(arena, folder, "cubin"), cubin.data, cubin.size_bytes, err);
}

/* Precompiled headers are good only in the process that made them. They are made in a request's folder and then kept
 * open, so that the file goes when this process does, however it ends. */
static int compile_with_headers(Arena *arena, NvrtcProgram program, const json_t *request, Strings options) {
    static int descriptor = -1;
    static Hash made_for;
    Hash key = {0};
    hash_add_string(&key, json_get_string(request, "headers"));
    hash_add_string(&key, json_get_string(request, "path"));
    hash_add_strings(&key, options);
    bool is_made = descriptor >= 0 && hash_equal(key, made_for);

    const char *file = path_join(arena, json_get_string(request, "folder"), "headers.pch");
    /* The warning is that nothing after a #line can be precompiled. */
    STRINGS_ADD(arena, &options, "--pch-messages=false", "--diag-suppress=20283",
                is_made ? arena_format(arena, "--use-pch=/proc/self/fd/%d", descriptor)
                        : arena_format(arena, "--create-pch=%s", file));
    int code = nvrtc.CompileProgram(program, (int)options.count, options.items);

    if (!is_made) {
        close(descriptor);
        descriptor = code ? -1 : open(file, O_RDONLY | O_CLOEXEC);
        made_for = key;
    }
    return code;
}

static Strings lowered_names(Arena *arena, NvrtcProgram program, Strings expressions) {
    Strings symbols = {0};
    LIST_EACH (expression, expressions) {
        const char *symbol = "";
        nvrtc.GetLoweredName(program, *expression, &symbol);
        LIST_PUSH(arena, symbols, symbol);
    }
    return symbols;
}

static bool compile(Arena *arena, const json_t *request, json_t *answer, Error *err) {
    const char *path = json_get_string(request, "path"), *version = nvrtc_version(arena, err);
    if (!version)
        return false;
    if (chdir(json_get_string(request, "directory")))
        return fail_errno(err, "cannot enter %s", json_get_string(request, "directory"));

    const char *source = file_read_text(arena, path_join(arena, json_get_string(request, "folder"), "source"),
                                        LARGEST_SOURCE_BYTES, err);
    if (!source)
        return false;

    Strings options = json_to_strings(arena, json_object_get(request, "options"));
    Strings expressions = json_to_strings(arena, json_object_get(request, "expressions"));
    /* NVRTC's own cache starts the driver, which takes longer than most compiles. */
    if (version_number >= 1209)
        LIST_PUSH(arena, options, "--no-cache");

    NvrtcProgram program;
    int code = nvrtc.CreateProgram(&program, source, path, 0, NULL, NULL);
    if (code)
        return fail(err, STATUS_COMPILE_FAILED, "%s", nvrtc.GetErrorString(code));
    LIST_EACH (expression, expressions)
        nvrtc.AddNameExpression(program, *expression);
    if (version_number >= 1208 && json_get_string(request, "headers"))
        code = compile_with_headers(arena, program, request, options);
    else
        code = nvrtc.CompileProgram(program, (int)options.count, options.items);

    Strings symbols = code ? (Strings){0} : lowered_names(arena, program, expressions);
    const char *log = fetch(arena, program, nvrtc.GetProgramLogSize, nvrtc.GetProgramLog).data;
    json_object_set_new(answer, "ok", json_boolean(!code));
    json_object_set_new(answer, "log", json_text(code && !*log ? nvrtc.GetErrorString(code) : log));
    json_object_set_new(answer, "version", json_text(version));
    json_object_set_new(answer, "symbols", json_strings(symbols));

    bool ok = code || save_results(arena, program, json_get_string(request, "folder"), err);
    nvrtc.DestroyProgram(&program);
    return ok;
}

static void *exit_with_parent(void *channel) {
    struct pollfd hangup = {.fd = ((const Channel *)channel)->descriptor, .events = POLLRDHUP};
    while (poll(&hangup, 1, -1) < 1)
        continue;
    _exit(0);
}

/* Returns false once the parent is gone. */
static bool serve_request(Arena *arena, Channel *parent) {
    json_t *request, *answer = json_keep(arena, json_object());
    if (channel_receive(arena, parent, -1, &request) != CHANNEL_MESSAGE)
        return false;

    Error err;
    if (!compile(arena, request, answer, &err)) {
        json_object_set_new(answer, "problem", json_text(err.message));
        json_object_set_new(answer, "code", json_text(error_code_name(err.code)));
    }
    return channel_send(parent, answer);
}

void nvrtc_serve(void) {
    static Channel parent;
    parent = channel_to_parent();

    /* The thread that started this process may end while others still use it, so watch the channel instead. */
    pthread_t watcher;
    if (pthread_create(&watcher, NULL, exit_with_parent, &parent) == 0)
        prctl(PR_SET_PDEATHSIG, 0);

    for (bool is_open = true; is_open;) {
        Arena arena = {0};
        is_open = serve_request(&arena, &parent);
        arena_free(&arena);
    }
}
