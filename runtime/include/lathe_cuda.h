/* What every CUDA source file sees without asking, as under nvcc: the runtime API, the C library's common headers and
 * the device library; and, as under Coriander, the driver API. The compiler driver includes it ahead of the file. */
#pragma once
#pragma clang system_header

#ifdef __LATHE_ARCH__
#undef __CUDA_ARCH__
#define __CUDA_ARCH__ __LATHE_ARCH__
#endif

#define __CUDACC_VER_MAJOR__ 11
#define __CUDACC_VER_MINOR__ 8
#define __CUDACC_VER_BUILD__ 0
#define __CUDACC_EXTENDED_LAMBDA__ 1
#define __CUDACC_RELAXED_CONSTEXPR__ 1

/* libcu++ 1.8 has its device atomics only for nvcc unless it is told so. */
#define _LIBCUDACXX_HAS_CUDA_ATOMIC_IMPL

#include "cuda.h"

/* The compiler driver puts this in place of `= {0}` for an array of variable length. */
#define __LATHE_CLEAR_ARRAY(name)                                                                                      \
    static_assert(__is_trivial(__typeof__(name[0])), "an array of variable length may not be initialized");            \
    __builtin_memset(name, 0, sizeof name)

#ifndef __CUDA_ARCH__
/* Clang leaves out the device code of a file without kernels and variables, though other files may call it. */
static __device__ __attribute__((used, nodebug)) char __lathe_keeps_device_code;

/* The linker gathers the host's copies of __managed__ variables between these two. */
extern "C" __attribute__((weak, visibility("hidden"))) char __start_lathe_managed[], __stop_lathe_managed[];
extern "C" void __lathe_register_managed(const char *start, const char *end);

/* And between these, the blocks of the launches that the compiler could see. */
extern "C" __attribute__((weak, visibility("hidden"))) char __start_lathe_blocks[], __stop_lathe_blocks[];
extern "C" void __lathe_register_blocks(const void *start, const void *end);

/* Clang registers a file's device code after its global constructors, which may launch kernels. So that is also done
 * first. Only assembly can name the function, which a pass without device code lacks. */
asm(".weakref __lathe_module_constructor, __cuda_module_ctor\n"
    ".pushsection .data\n.balign 8\n__lathe_register_module: .quad __lathe_module_constructor\n.popsection");
extern "C" __attribute__((visibility("hidden"))) void (*__lathe_register_module)();

__attribute__((constructor(101), nodebug)) static void __lathe_register_early() {
    __lathe_register_managed(__start_lathe_managed, __stop_lathe_managed);
    if (__lathe_register_module)
        __lathe_register_module();
    __lathe_register_blocks(__start_lathe_blocks, __stop_lathe_blocks);
}
#endif
