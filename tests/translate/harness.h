/* What the translator's tests share: a device, and CUDA or PTX loaded onto it. */
#ifndef LATHE_TESTS_TRANSLATE_HARNESS_H
#define LATHE_TESTS_TRANSLATE_HARNESS_H

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "compile/clang/clang_cuda.h"
#include "device/translated/translated.h"
#include "translate/translate.h"

#include <cmocka.h>
#undef fail

#define PTX_HEADER ".version 8.0\n.target sm_90\n.address_size 64\n"

static Error err;

#define SUCCEEDS(call)                                                                                                 \
    do {                                                                                                               \
        if (!(call)) {                                                                                                 \
            print_error("%s: %s\n", #call, err.message);                                                               \
            _fail(__FILE__, __LINE__);                                                                                 \
            abort();                                                                                                   \
        }                                                                                                              \
    } while (0)

#define FAILS_WITH(call, words)                                                                                        \
    do {                                                                                                               \
        assert_false(call);                                                                                            \
        SUCCEEDS(strstr(err.message, words));                                                                          \
    } while (0)

/* The OpenCL device that $LATHE_DEVICE names or the default one; with "cuda:0" the real thing, to check the tests. */
static inline bool tests_run_on_cuda_driver(void) {
    const char *device = getenv("LATHE_DEVICE");
    return device && starts_with(device, "cuda");
}

static inline Device *open_test_device(void) {
    DeviceInfo info;
    DeviceChoice choice = {tests_run_on_cuda_driver() ? ECOSYSTEM_CUDA : ECOSYSTEM_OPENCL, -1, -1};
    SUCCEEDS(device_select(choice, LANGUAGE_CUDA, &info, &err));

    Device *device = device_open(&info, &err);
    SUCCEEDS(device);
    return device;
}

static inline Bytes compile_to_ptx(Arena *arena, const char *path) {
    ClangOutput output;
    SUCCEEDS(clang_cuda_ptx(arena, &(ClangCuda){.path = path, .arch = 80}, &output, &err));

    /* NVIDIA's driver takes cp.async only under a later heading than clang writes. */
    static const char written[] = ".version 6.3\n.target sm_70", later[] = ".version 7.0\n.target sm_80";
    char *ptx = arena_copy(arena, output.ptx.data, output.ptx.size_bytes), *heading = strstr(ptx, written);
    if (heading)
        memcpy(heading, later, sizeof later - 1);
    return (Bytes){ptx, output.ptx.size_bytes};
}

static inline Module *load_ptx(Device *device, const char *ptx, bool checked) {
    Module *module =
        device->backend->load(device, &(ModuleSource){{ptx, strlen(ptx)}, "test.ptx", .checked = checked}, NULL, &err);
    SUCCEEDS(module);
    return module;
}

static inline Memory upload(Device *device, const void *bytes, size_t size_bytes) {
    Memory memory;
    SUCCEEDS(device->backend->allocate(device, size_bytes, &memory, &err));
    SUCCEEDS(bytes ? device->backend->write(device, &memory, 0, bytes, size_bytes, &err)
                   : device->backend->fill(device, NULL, &memory, 0, size_bytes, "", 1, &err));
    return memory;
}

static inline void download(Device *device, const Memory *memory, void *bytes) {
    SUCCEEDS(device->backend->read(device, memory, 0, bytes, memory->size_bytes, &err));
}

/* Launches a kernel whose parameters are all pointers, and waits for it. */
static inline bool run_kernel(Device *device, Module *module, const char *name, LaunchShape shape,
                              const Memory *buffers, size_t count) {
    KernelArg args[32];
    for (size_t i = 0; i < count; i++)
        args[i] = (KernelArg){ARG_MEMORY, .memory = &buffers[i]};

    Kernel *kernel = device->backend->find_kernel(device, module, name, &err);
    return kernel && device->backend->launch(device, NULL, kernel, &shape, args, count, &err) &&
           device->backend->finish(device, &err);
}

static inline LaunchShape row_of(uint32_t blocks, uint32_t threads) {
    return (LaunchShape){{blocks, 1, 1}, {threads, 1, 1}};
}

#endif
