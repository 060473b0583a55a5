#include "device/toolkit.h"

#include <stdlib.h>

#include "base/process.h"

static const char *directory_from_environment(const char *const *names, size_t count) {
    for (size_t i = 0; i < count; i++) {
        const char *value = getenv(names[i]);
        if (value && is_directory(value))
            return value;
    }
    return NULL;
}

static const char *toolkit_root(Arena *arena) {
    static const char *const variables[] = {"CUDA_ROOT", "CUDA_PATH", "CUDA_DIR", "CUDA_HOME"};
    const char *named = directory_from_environment(variables, COUNT(variables));
    if (named)
        return path_absolute(arena, named);
    const char *nvcc = find_program(arena, "nvcc");
    const char *home = nvcc ? path_directory(arena, path_directory(arena, path_absolute(arena, nvcc))) : NULL;
    /* What is on PATH may be a script that stands elsewhere. */
    if (home &&
        (is_directory(path_join(arena, home, "nvvm")) || file_exists(path_join(arena, home, "include/cuda_runtime.h"))))
        return home;
    return is_directory("/usr/local/cuda") ? "/usr/local/cuda" : is_directory("/opt/cuda") ? "/opt/cuda" : NULL;
}

/* Those of the toolkit's folders that exist. Conda keeps the headers under targets/ alone. */
static Strings folders(Arena *arena, const char *const *names, size_t count) {
    const char *root = toolkit_root(arena);
    Strings found = {0};
    for (size_t i = 0; root && i < count; i++)
        if (is_directory(path_join(arena, root, names[i])))
            LIST_PUSH(arena, found, path_join(arena, root, names[i]));
    return found;
}

Strings toolkit_include_dirs(Arena *arena) {
    static const char *const variables[] = {"CUDA_INCLUDE_DIR", "CUDA_INCLUDE", "CUDA_INCLUDE_PATH"};
    static const char *const places[] = {"include", "targets/x86_64-linux/include", "targets/sbsa-linux/include"};
    const char *headers = directory_from_environment(variables, COUNT(variables));
    Strings candidates = folders(arena, places, COUNT(places)), found = {0};
    LIST_EACH (candidate, candidates)
        if (!headers && file_exists(path_join(arena, *candidate, "cuda_runtime.h")))
            headers = *candidate;
    if (headers)
        LIST_PUSH(arena, found, headers);
    if (headers && is_directory(path_join(arena, headers, "cccl")))
        LIST_PUSH(arena, found, path_join(arena, headers, "cccl"));
    return found;
}

Strings toolkit_library_dirs(Arena *arena) {
    static const char *const places[] = {"lib64", "lib", "extras/CUPTI/lib64"};
    return folders(arena, places, COUNT(places));
}

Strings toolkit_library(Arena *arena, const char *name) {
    static const char *const versions[] = {"", ".14", ".13", ".12"};
    Strings directories = toolkit_library_dirs(arena), candidates = {0};
    LIST_EACH (directory, directories)
        for (size_t i = 0; i < COUNT(versions); i++) {
            const char *path = arena_format(arena, "%s/lib%s.so%s", *directory, name, versions[i]);
            if (file_exists(path))
                LIST_PUSH(arena, candidates, path);
        }
    for (size_t i = 0; i < COUNT(versions); i++)
        LIST_PUSH(arena, candidates, arena_format(arena, "lib%s.so%s", name, versions[i]));
    return candidates;
}

const char *toolkit_program(Arena *arena, const char *name) {
    const char *root = toolkit_root(arena);
    const char *own = root ? find_program(arena, arena_format(arena, "%s/bin/%s", root, name)) : NULL;
    return own ? own : find_program(arena, name);
}
