/* What translated_backend offers beyond the table, for the CUDA runtime library. Each call takes one of its devices.
 *
 * Every address from `allocate` is also readable and writable host memory that nothing else uses, so device pointers
 * never collide with host pointers, and managed memory can keep its host copy at its own address. */
#ifndef LATHE_DEVICE_TRANSLATED_H
#define LATHE_DEVICE_TRANSLATED_H

#include "device/device.h"
#include "device/opencl.h"
#include "ptx/ptx.h"
#include "translate/control.h"

/* Whether the host memory at an address is the very memory that kernels use, so that it needs no copying. */
bool translated_shares_host_memory(const Device *device);
/* The OpenCL buffer that holds an address, until the next allocation; NULL if none does. */
cl_mem translated_buffer(Device *device, uint64_t address, size_t *offset_bytes);

const PtxModule *translated_module_ptx(const Module *module);
const PtxFunction *translated_kernel_ptx(const Kernel *kernel);
/* How many OpenCL programs have been built or loaded for the device. */
size_t translated_build_count(const Device *device);

/* Why the last call that waited failed, if a kernel was the cause. A fault is reported once. */
FaultKind translated_last_fault(const Device *device);

/* The sizes of device malloc's heap and of printf's buffer, which take effect if no kernel has used them yet, and of
 * the stack of recursive functions, for kernels that are not built yet. */
typedef struct {
    size_t heap_bytes, printf_bytes, stack_bytes;
} TranslatedLimits;

TranslatedLimits *translated_limits(Device *device);

#endif
