/* Keeps what an application hands to NVRTC, so that a captured kernel comes with its source. */
#include <pthread.h>
#include <string.h>

#include "capture/record/code_files.h"
#include "hooks/hooks.h"

EXPORT int nvrtcCreateProgram(void **program, const char *source, const char *name, int header_count,
                              const char *const *headers, const char *const *header_names);
EXPORT int nvrtcCompileProgram(void *program, int option_count, const char *const *options);

typedef struct {
    const void *handle;
    const char *source, *ptx;
    Strings headers, header_names, options;
} NvrtcProgram;

static struct {
    pthread_mutex_t lock;
    Arena arena;
    LIST(NvrtcProgram) programs;
} kept = {PTHREAD_MUTEX_INITIALIZER};

static Strings copy_strings(const char *const *strings, int count) {
    Strings copy = {0};
    for (int i = 0; i < count; i++)
        LIST_PUSH(&kept.arena, copy, arena_strdup(&kept.arena, strings[i]));
    return copy;
}

int nvrtcCreateProgram(void **program, const char *source, const char *name, int header_count,
                       const char *const *headers, const char *const *header_names) {
    ORIGINAL("libnvrtc", nvrtcCreateProgram);
    int code = original(program, source, name, header_count, headers, header_names);
    if (code || !is_watching(WATCH_LAUNCHES))
        return code;

    pthread_mutex_lock(&kept.lock);
    LIST_PUSH(&kept.arena, kept.programs,
              (NvrtcProgram){*program, arena_strdup(&kept.arena, source), NULL, copy_strings(headers, header_count),
                             copy_strings(header_names, header_count)});
    pthread_mutex_unlock(&kept.lock);
    return code;
}

int nvrtcCompileProgram(void *program, int option_count, const char *const *options) {
    ORIGINAL("libnvrtc", nvrtcCompileProgram);
    int code = original(program, option_count, options);
    if (code || !is_watching(WATCH_LAUNCHES))
        return code;

    int (*get_size)(void *, size_t *) = original_function("libnvrtc", "nvrtcGetPTXSize");
    int (*get_ptx)(void *, char *) = original_function("libnvrtc", "nvrtcGetPTX");
    pthread_mutex_lock(&kept.lock);
    NvrtcProgram *latest = NULL;
    LIST_EACH (each, kept.programs)
        if (each->handle == program)
            latest = each;

    size_t size_bytes;
    if (latest && !get_size(program, &size_bytes)) {
        char *ptx = arena_alloc(&kept.arena, size_bytes + 1);
        get_ptx(program, ptx);
        latest->ptx = ptx;
        latest->options = copy_strings(options, option_count);
    }
    pthread_mutex_unlock(&kept.lock);
    return code;
}

static bool add_text(Recording *recording, const char *name, const char *text) {
    return recording_add_file(recording, name, (Bytes){text, strlen(text)});
}

/* The latest program that defines the kernel; one without PTX if none does. */
static NvrtcProgram find_program_of(Recording *recording, const char *symbol) {
    const char *entry = arena_format(&recording->arena, ".entry %s(", symbol);
    NvrtcProgram found = {0};
    bool is_ambiguous = false;

    pthread_mutex_lock(&kept.lock);
    LIST_EACH (program, kept.programs)
        if (program->ptx && strstr(program->ptx, entry)) {
            is_ambiguous |= found.ptx && !equal(found.ptx, program->ptx);
            found = *program;
        }
    pthread_mutex_unlock(&kept.lock);

    if (is_ambiguous)
        recording_warn(
            recording,
            "several NVRTC programs define it, and source.cu is the latest; kernel.cubin is the code that ran");
    return found;
}

bool add_nvrtc_source(Recording *recording, const char *symbol) {
    NvrtcProgram program = find_program_of(recording, symbol);
    if (!program.ptx)
        return true;

    for (size_t i = 0; i < program.headers.count; i++) {
        const char *name = program.header_names.items[i];
        if (name[0] == '/' || strstr(name, "../"))
            recording_warn(recording, "the header %s has no place in the case's folder, and is not copied", name);
        else if (!add_text(recording, path_join(&recording->arena, "include", name), program.headers.items[i]))
            return false;
    }

    if (!add_text(recording, "source.cu", program.source))
        return false;
    return recording_add_options(recording, "source.cu", program.options);
}
