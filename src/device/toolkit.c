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

/* NULL also where the nvcc on PATH is a script that stands outside its toolkit. */
static const char *home_of_nvcc(Arena *arena) {
    const char *nvcc = find_program(arena, "nvcc");
    if (!nvcc)
        return NULL;

    const char *home = path_directory(arena, path_directory(arena, path_absolute(arena, nvcc)));
    if (is_directory(path_join(arena, home, "nvvm")) || file_exists(path_join(arena, home, "include/cuda_runtime.h")))
        return home;
    return NULL;
}

static const char *toolkit_root(Arena *arena) {
    static const char *const variables[] = {"CUDA_ROOT", "CUDA_PATH", "CUDA_DIR", "CUDA_HOME"};
    static const char *const usual_places[] = {"/usr/local/cuda", "/opt/cuda"};

    const char *named = directory_from_environment(variables, COUNT(variables));
    if (named)
        return path_absolute(arena, named);

    const char *home = home_of_nvcc(arena);
    if (home)
        return home;

    for (size_t i = 0; i < COUNT(usual_places); i++)
        if (is_directory(usual_places[i]))
            return usual_places[i];
    return NULL;
}

/* Those of the toolkit's folders that exist. */
static Strings existing_folders(Arena *arena, const char *const *names, size_t count) {
    const char *root = toolkit_root(arena);
    Strings found = {0};
    for (size_t i = 0; root && i < count; i++)
        if (is_directory(path_join(arena, root, names[i])))
            LIST_PUSH(arena, found, path_join(arena, root, names[i]));
    return found;
}

/* Conda keeps the headers under targets/ alone. */
static const char *header_folder(Arena *arena) {
    static const char *const variables[] = {"CUDA_INCLUDE_DIR", "CUDA_INCLUDE", "CUDA_INCLUDE_PATH"};
    static const char *const places[] = {"include", "targets/x86_64-linux/include", "targets/sbsa-linux/include"};

    const char *named = directory_from_environment(variables, COUNT(variables));
    if (named)
        return named;

    Strings candidates = existing_folders(arena, places, COUNT(places));
    LIST_EACH (candidate, candidates)
        if (file_exists(path_join(arena, *candidate, "cuda_runtime.h")))
            return *candidate;
    return NULL;
}

Strings toolkit_include_dirs(Arena *arena) {
    Strings found = {0};
    const char *headers = header_folder(arena);
    if (!headers)
        return found;

    LIST_PUSH(arena, found, headers);
    if (is_directory(path_join(arena, headers, "cccl")))
        LIST_PUSH(arena, found, path_join(arena, headers, "cccl"));
    return found;
}

Strings toolkit_library_dirs(Arena *arena) {
    static const char *const places[] = {"lib64", "lib", "extras/CUPTI/lib64"};
    return existing_folders(arena, places, COUNT(places));
}

Strings toolkit_library(Arena *arena, const char *name) {
    static const char *const versions[] = {"", ".14", ".13", ".12"};
    Strings directories = toolkit_library_dirs(arena);
    Strings candidates = {0};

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
    if (root) {
        const char *own = find_program(arena, arena_format(arena, "%s/bin/%s", root, name));
        if (own)
            return own;
    }
    return find_program(arena, name);
}
