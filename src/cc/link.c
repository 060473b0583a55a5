/* Programs, shared libraries and archives. */
#include "cc/steps.h"

/* Linkers and archivers write in place, so they write in the scratch folder and the result is copied. */
static bool run_and_copy(CcBuild *build, Strings argv, const char *partial, const char *output, Error *err) {
    if (!cc_run_tool(build, argv, arena_format(build->arena, "cannot link %s", output), err))
        return false;
    return file_copy(partial, output, err);
}

static void add_run_path(Arena *arena, Strings *argv, const char *folder) {
    STRINGS_ADD(arena, argv, "-Xlinker", "-rpath", "-Xlinker", folder);
}

/* Clang's OpenMP code calls LLVM's library, which lies beside clang and serves gcc's code too. */
static void add_openmp_library(CcBuild *build, Strings *argv) {
    Arena *arena = build->arena;
    if (!build->invocation->uses_openmp)
        return;

    Error ignored;
    const char *clang = clang_cuda_compiler(arena, &build->invocation->cuda, &ignored);
    const char *library = clang ? clang_openmp_library(arena, clang) : NULL;
    if (library) {
        STRINGS_ADD(arena, argv, "-Wl,--push-state,--no-as-needed", library, "-Wl,--pop-state");
        add_run_path(arena, argv, path_directory(arena, library));
    }
}

static void add_coriander_plugins(Arena *arena, Strings *argv) {
    const char *folder = install_path(arena, "lib/coriander_plugins");
    Strings entries = directory_entries(arena, folder);
    LIST_EACH (entry, entries) {
        if (!ends_with(*entry, ".so"))
            continue;
        STRINGS_ADD(arena, argv, *entry);
        add_run_path(arena, argv, folder);
    }
}

/* CMake copies the -l options of this link into its own, which lack the run path. So the runtime is named in a way that
 * CMake passes over, and once more through the toolkit's library, which needs no run path and here goes unused. */
static void add_runtime(Arena *arena, Strings *argv) {
    STRINGS_ADD(arena, argv, "-Wl,-llathe_runtime", "-Wl,--push-state,--as-needed", "-lcudart_static",
                "-Wl,--pop-state");
    add_run_path(arena, argv, install_path(arena, "lib"));
    STRINGS_ADD(arena, argv, "-pthread", "-ldl");
}

bool cc_link_program(CcBuild *build, Strings inputs, const char *output, Error *err) {
    Arena *arena = build->arena;
    const char *partial = path_join(arena, build->scratch, "linked");
    Strings argv = {0};
    if (!cc_start_host_command(build, &argv, err))
        return false;

    STRINGS_ADD(arena, &argv, "-o", partial, arena_format(arena, "-L%s", cc_toolkit_path(arena, "lib64")));
    if (IS_SANITIZED) /* the runtime needs it, and it must load before the C library */
        STRINGS_ADD(arena, &argv, "-Wl,--push-state,--no-as-needed", "-lasan", "-Wl,--pop-state");
    strings_add_all(arena, &argv, build->invocation->link_options);
    add_openmp_library(build, &argv);
    strings_add_all(arena, &argv, inputs);

    add_coriander_plugins(arena, &argv);
    add_runtime(arena, &argv);
    if (build->invocation->host_compiler) /* -ccbin often names a C compiler */
        STRINGS_ADD(arena, &argv, "-lstdc++", "-lm");
    return run_and_copy(build, argv, partial, output, err);
}

bool cc_make_archive(CcBuild *build, Strings inputs, const char *output, Error *err) {
    const char *partial = path_join(build->arena, build->scratch, "archive");
    Strings argv = {0};
    STRINGS_ADD(build->arena, &argv, "ar", "qcs", partial);
    LIST_EACH (input, inputs)
        if (**input != '-' && !is_directory(*input))
            STRINGS_ADD(build->arena, &argv, *input);
    return run_and_copy(build, argv, partial, output, err);
}

/* The runtime library links device code, so the object of this step has nothing to hold. */
bool cc_link_device_code(CcBuild *build, const char *output, Error *err) {
    Strings argv = {0};
    if (!cc_start_host_command(build, &argv, err))
        return false;

    STRINGS_ADD(build->arena, &argv, "-x", "c", "-c", "/dev/null", "-o", output);
    return cc_run_tool(build, argv, arena_format(build->arena, "cannot write %s", output), err);
}
