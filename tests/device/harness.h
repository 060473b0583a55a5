/* One open device with tests/device/kernels.* loaded, for suites that run on every route from the project's root. */
#ifndef LATHE_TESTS_DEVICE_HARNESS_H
#define LATHE_TESTS_DEVICE_HARNESS_H

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "compile/compile.h"

#include <cmocka.h>

static Arena arena;
static Error err;
static Route route;  /* set before open_everything */
static bool is_cuda; /* the kernels' language */
static Device *device;
static const Backend *backend;
static Module *module;

#define MUST(call)                                                                                                     \
    do {                                                                                                               \
        if (!(call))                                                                                                   \
            assert_string_equal(err.message, #call);                                                                   \
    } while (0)
#define REFUSED(call, words)                                                                                           \
    do {                                                                                                               \
        assert_false(call);                                                                                            \
        if (!strstr(err.message, words))                                                                               \
            assert_string_equal(err.message, words);                                                                   \
    } while (0)

static int open_everything(void **state) {
    (void)state;
    is_cuda = route != ROUTE_OPENCL;
    CompileRequest request = {.path = is_cuda ? "tests/device/kernels.cu" : "tests/device/kernels.cl",
                              .language = is_cuda ? LANGUAGE_CUDA : LANGUAGE_OPENCL};

    DeviceInfo info;
    DeviceChoice choice = {route == ROUTE_CUDA ? ECOSYSTEM_CUDA : ECOSYSTEM_OPENCL, -1, -1};
    MUST(device_select(choice, request.language, &info, &err));
    MUST(device = device_open(&info, &err));
    backend = device->backend;
    print_message("%s, route %s, %s\n", info.name, route_name(info.route), info.identity);

    Program program;
    MUST(compile_program(&arena, &request, &info, &program, &err));
    MUST(module = program_load(&arena, device, &request, &program, &err));
    return 0;
}

static int close_everything(void **state) {
    (void)state;
    if (module) {
        backend->unload(device, module);
        backend->close(device);
    }
    module = NULL;
    arena_free(&arena);
    return 0;
}

static Memory upload(const void *bytes, size_t size_bytes) {
    Memory memory;
    MUST(backend->allocate(device, size_bytes, &memory, &err));
    if (bytes)
        MUST(backend->write(device, &memory, 0, bytes, size_bytes, &err));
    return memory;
}

static void *download(const Memory *memory) {
    void *bytes = arena_alloc(&arena, memory->size_bytes);
    MUST(backend->read(device, memory, 0, bytes, memory->size_bytes, &err));
    return bytes;
}

#endif
