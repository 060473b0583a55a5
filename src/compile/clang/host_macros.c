/* nvcc preprocesses device code with the host compiler's options, so both sides agree on whatever depends on _OPENMP,
 * __AVX2__ and the like. Clang's device pass takes no such options. So clang is asked which macros they change, and
 * the device pass gets those as -D and -U. */
#include <stdlib.h>
#include <string.h>

#include "base/cache.h"
#include "base/map.h"
#include "compile/clang/clang_cuda.h"

/* Lists the macros that are predefined under some options. `*lines` is NULL if clang refuses the options. */
static bool list_macros(Arena *arena, const char *clang, Strings options, const char **lines, Error *err) {
    Command command = {0};
    STRINGS_ADD(arena, &command.argv, clang, "-x", "c++", "-std=gnu++17", "-dM", "-E", "-fPIC");
    strings_add_all(arena, &command.argv, options);
    STRINGS_ADD(arena, &command.argv, "-w", "/dev/null");

    /* What -march=native means depends on the machine, and machines may share the cache. */
    bool may_be_cached = !strstr(strings_join(arena, options, " "), "=native");
    Hash key = {0};
    Bytes cached;
    hash_add_stamp(&key, clang);
    hash_add_strings(&key, command.argv);
    if (may_be_cached && cache_load(arena, "macros", key, &cached)) {
        *lines = cached.data;
        return true;
    }

    Outcome outcome;
    if (!process_run(arena, &command, &outcome, err))
        return false;
    *lines = outcome.exit_code ? NULL : outcome.output.data;
    if (*lines && may_be_cached)
        cache_store("macros", key, outcome.output.data, outcome.output.size_bytes);
    return true;
}

/* Only a flag that stands alone can be tried alone. */
static bool drop_unknown_options(Arena *arena, const char *clang, Strings *options, Strings *dropped, Error *err) {
    Strings kept = {0};
    LIST_EACH (option, *options) {
        const char *lines = "";
        bool stands_alone = starts_with(*option, "-f") || starts_with(*option, "-m") || starts_with(*option, "-g");
        if (stands_alone && !list_macros(arena, clang, (Strings){option, 1}, &lines, err))
            return false;
        STRINGS_ADD(arena, lines ? &kept : dropped, *option);
    }

    *options = kept;
    return true;
}

typedef struct {
    Strings names;
    Map values;
} Macros;

/* Reads lines of "#define NAME VALUE". */
static Macros read_macros(Arena *arena, const char *text) {
    static const char opening[] = "#define ";
    Macros macros = {0};
    Strings lines = split(arena, text, '\n');
    LIST_EACH (line, lines) {
        if (!starts_with(*line, opening))
            continue;
        const char *start = *line + strlen(opening);
        size_t length = strcspn(start, " ");
        const char *name = arena_copy(arena, start, length);
        const char *value = start + length + strspn(start + length, " ");
        LIST_PUSH(arena, macros.names, name);
        map_put(arena, &macros.values, name, (void *)value);
    }
    return macros;
}

static bool list_device_macros(Arena *arena, const char *clang, const char **lines, Error *err) {
    const char *level = "-O3";
    return list_macros(arena, clang, (Strings){&level, 1}, lines, err);
}

int clang_major_version(Arena *arena, const char *clang) {
    const char *lines;
    Error ignored;
    if (!list_device_macros(arena, clang, &lines, &ignored) || !lines)
        return 0;

    Macros macros = read_macros(arena, lines);
    const char *major = map_get(&macros.values, "__clang_major__");
    return major ? (int)strtol(major, NULL, 10) : 0;
}

static void add_differences(Arena *arena, Macros device, Macros host, Strings *options) {
    LIST_EACH (name, device.names)
        if (!equal(map_get(&device.values, *name), map_get(&host.values, *name)))
            STRINGS_ADD(arena, options, arena_format(arena, "-U%s", *name));

    LIST_EACH (name, host.names) {
        const char *value = map_get(&host.values, *name);
        if (!equal(map_get(&device.values, *name), value))
            STRINGS_ADD(arena, options, arena_format(arena, "-D%s=%s", *name, value));
    }
}

bool clang_cuda_share_host_macros(Arena *arena, ClangCuda *request, Strings *dropped, Error *err) {
    const char *clang = clang_cuda_compiler(arena, request, err);
    const char *device_lines, *host_lines;
    if (!clang || !list_device_macros(arena, clang, &device_lines, err) ||
        !list_macros(arena, clang, request->host_options, &host_lines, err))
        return false;

    if (!host_lines) {
        if (!drop_unknown_options(arena, clang, &request->host_options, dropped, err) ||
            !list_macros(arena, clang, request->host_options, &host_lines, err))
            return false;
    }

    if (!device_lines || !host_lines)
        return fail(err, STATUS_BAD_INPUT, "%s, which compiles the host code of CUDA files, refuses the options '%s'",
                    clang, strings_join(arena, request->host_options, " "));
    add_differences(arena, read_macros(arena, device_lines), read_macros(arena, host_lines), &request->device_options);
    return true;
}
