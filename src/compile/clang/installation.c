/* Where clang and Lathe's CUDA headers are. */
#include <stdlib.h>

#include "base/hash.h"
#include "compile/clang/clang_cuda.h"

enum { OLDEST_CLANG = 14, NEWEST_CLANG = 30 };

/* Where Debian and Ubuntu keep each version. */
static const char *packaged_clang(Arena *arena, int version) {
    return find_program(arena, arena_format(arena, "/usr/lib/llvm-%d/bin/clang", version));
}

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
        path = packaged_clang(arena, version);
    if (!path)
        fail(err, STATUS_BAD_INPUT, "compiling CUDA for OpenCL needs clang %d or later; install it, or set CLANG_HOME",
             OLDEST_CLANG);
    return path;
}

const char *clang_openmp_library(Arena *arena, const char *clang) {
    const char *library = path_join(arena, path_directory(arena, path_absolute(arena, clang)), "../lib/libomp.so");
    return file_exists(library) ? library : NULL;
}

const char *clang_find_newer(Arena *arena, bool needs_openmp) {
    const char *home = getenv("CLANG_HOME");
    Error ignored;
    const char *usual = home && *home ? NULL : clang_find(arena, &ignored);
    if (!usual)
        return NULL;

    for (int version = NEWEST_CLANG; version >= OLDEST_CLANG; version--) {
        const char *path = packaged_clang(arena, version);
        if (!path || (needs_openmp && !clang_openmp_library(arena, path)))
            continue;

        bool is_newer = !same_file(path, usual) && version > clang_major_version(arena, usual);
        return is_newer ? path : NULL;
    }
    return NULL;
}

const char *clang_cuda_compiler(Arena *arena, const ClangCuda *request, Error *err) {
    return request->clang ? request->clang : clang_find(arena, err);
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
