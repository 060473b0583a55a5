/* What translated_backend offers beyond the table, for the CUDA runtime library. Each call takes one of its devices.
 *
 * Every address from `allocate` is also readable and writable host memory that nothing else uses, so device pointers
 * never collide with host pointers, and managed memory can keep its host copy at its own address. */
#ifndef LATHE_DEVICE_TRANSLATED_TRANSLATED_H
#define LATHE_DEVICE_TRANSLATED_TRANSLATED_H

#include "device/device.h"
#include "device/opencl/opencl.h"
#include "ptx/ptx.h"
#include "translate/control.h"
#include "translate/translate.h"

/* Whether the host memory at an address is the very memory that kernels use, so that it needs no copying. */
bool translated_shares_host_memory(const Device *device);
/* Only waits, and may run beside other threads' calls. The `finish_queue` that follows reports any failure. */
void translated_await_queue(Device *device, DeviceQueue *queue);
/* How far an allocation goes on from an address; 0 if none holds it. */
size_t translated_bytes_from(Device *device, uint64_t address);
/* The OpenCL buffer that holds an address, until the next allocation; NULL if none does. */
cl_mem translated_buffer(Device *device, uint64_t address, size_t *offset_bytes);

const PtxModule *translated_module_ptx(const Module *module);
const PtxFunction *translated_kernel_ptx(const Kernel *kernel);
/* Known once the kernel has been launched. */
Signalling translated_kernel_signalling(const Kernel *kernel);
/* For a whole program, before its first allocation. A block that is too large for a work-group, but not for CUDA, then
 * runs as a loop in one work-item. */
void translated_serve_application(Device *device);

/* Gets each notice for the user, such as that calls of printf were lost. Without a handler, a notice follows what the
 * kernels printed. */
typedef void NoticeHandler(const char *message);
void translated_on_notice(Device *device, NoticeHandler *handler);

/* Why the last call that waited failed, if a kernel was the cause. A fault is reported once. */
FaultKind translated_last_fault(const Device *device);

/* In bytes: the stack of a thread that recurses, printf's buffer and device malloc's heap. */
typedef enum { LIMIT_STACK, LIMIT_PRINTF, LIMIT_HEAP, LIMIT_COUNT } TranslatedLimit;

size_t translated_limit(const Device *device, TranslatedLimit limit);
/* False for a change to a buffer that a kernel has used. */
bool translated_set_limit(Device *device, TranslatedLimit limit, size_t size_bytes);

#endif
