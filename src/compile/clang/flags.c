/* The flags under which clang reads a CUDA file as nvcc would. */
#include "compile/clang/clang_cuda.h"
#include "compile/request.h"
#include "ptx/stamp.h"

static void add_device_flags(Arena *arena, const ClangCuda *request, Strings *flags) {
    /* PTX 6.3 has the _sync warp operations. -fmath-errno keeps math builtins as calls, which the headers catch. */
    STRINGS_ADD(arena, flags, "--cuda-device-only", "-Xclang", "-target-feature", "-Xclang", "+ptx63", "-fmath-errno");
    if (request->disables_fma)
        STRINGS_ADD(arena, flags, "-ffp-contract=off");
    if (request->flushing == FLUSH_ALWAYS || (request->flushing == FLUSH_WITH_FAST_MATH && request->fast_math))
        STRINGS_ADD(arena, flags, "-fgpu-flush-denormals-to-zero", "-D__LATHE_FTZ__");
    if (request->arch > PTX_BASE_ARCH)
        STRINGS_ADD(arena, flags, arena_format(arena, "-D__LATHE_ARCH__=%d0", request->arch));
    strings_add_all(arena, flags, request->device_options);
}

Strings clang_cuda_flags(Arena *arena, const ClangCuda *request, ClangPass pass) {
    Strings flags = {0};

    /* The SDK version selects the launch interface that the runtime library has. */
    STRINGS_ADD(arena, &flags, "-x", "cuda", "-std=gnu++17", "-nocudainc", "-nocudalib", "--cuda-path=/nonexistent",
                "--cuda-gpu-arch=sm_70", "-Xclang", "-target-sdk-version=11.0", "-D__CUDACC__", "-D__LATHE_CC__",
                "-D__CORIANDERCC__", "-Xclang", "-fcuda-allow-variadic-functions");
    if (request->fast_math)
        STRINGS_ADD(arena, &flags, "-D__LATHE_FAST_MATH__");
    if (request->is_relocatable)
        STRINGS_ADD(arena, &flags, "-D__CUDACC_RDC__");

    /* nvcc accepts the code that these warn of. */
    STRINGS_ADD(arena, &flags, "-Wno-unknown-warning-option", "-Wno-unknown-cuda-version", "-Wno-c++11-narrowing",
                "-Wno-register", "-Wno-reserved-user-defined-literal", "-Wno-dynamic-exception-spec",
                "-Wno-pass-failed", "-Wno-unknown-pragmas", "-Wno-cuda-compat", "-Wno-non-pod-varargs",
                "-Wno-inconsistent-missing-override");
    /* nvcc does not optimise on a missing return, or on a cast between pointers to different types. */
    STRINGS_ADD(arena, &flags, "-fno-strict-return", "-fno-strict-aliasing");

    /* Host code was written against gcc, under which a signed overflow, as in a random generator, mostly wraps. */
    if (pass == CLANG_HOST_PASS)
        STRINGS_ADD(arena, &flags, "--cuda-host-only", "-fwrapv");
    else
        add_device_flags(arena, request, &flags);

    /* Lathe's headers come ahead of the user's -I, which in many a Makefile names NVIDIA's. */
    const char *headers = clang_cuda_include_directory(arena);
    STRINGS_ADD(arena, &flags, "-I", headers, "-isystem", own_headers(arena), "-include",
                path_join(arena, headers, "lathe_cuda.h"));

    /* Only the tarball has this folder. */
    STRINGS_ADD(arena, &flags, "-idirafter", install_path(arena, "share/lathe/cuda/bundled"));

    strings_add_all(arena, &flags, request->options);
    if (pass == CLANG_HOST_PASS)
        strings_add_all(arena, &flags, request->host_options);
    return flags;
}
