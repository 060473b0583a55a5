/* The OpenCL plumbing under both opencl_backend and translated_backend: the loader, a context with in-order queues,
 * buffers, cached program builds and event timing. */
#ifndef LATHE_DEVICE_OPENCL_OPENCL_H
#define LATHE_DEVICE_OPENCL_OPENCL_H

#include <CL/cl.h>
#include <pthread.h>

#include "device/device.h"

/* clang-format off */
#define EACH_OPENCL_FUNCTION(X) \
    X(GetPlatformIDs) X(GetPlatformInfo) X(GetDeviceIDs) X(GetDeviceInfo) \
    X(CreateContext) X(ReleaseContext) X(CreateCommandQueue) X(ReleaseCommandQueue) X(Flush) X(Finish) \
    X(CreateBuffer) X(CreateSubBuffer) X(CreateImage) X(RetainMemObject) X(ReleaseMemObject) X(GetMemObjectInfo) \
    X(CreateSampler) X(ReleaseSampler) \
    X(EnqueueReadBuffer) X(EnqueueWriteBuffer) X(EnqueueCopyBuffer) X(EnqueueFillBuffer) \
    X(EnqueueMapBuffer) X(EnqueueUnmapMemObject) \
    X(EnqueueCopyBufferToImage) X(EnqueueCopyImageToBuffer) X(EnqueueMigrateMemObjects) \
    X(CreateProgramWithSource) X(CreateProgramWithBinary) X(BuildProgram) X(GetProgramInfo) X(GetProgramBuildInfo) \
    X(ReleaseProgram) X(CreateKernel) X(ReleaseKernel) X(SetKernelArg) X(GetKernelInfo) \
    X(GetKernelArgInfo) X(GetKernelWorkGroupInfo) X(EnqueueNDRangeKernel) X(EnqueueMarkerWithWaitList) \
    X(EnqueueBarrierWithWaitList) X(WaitForEvents) X(GetEventInfo) X(GetEventProfilingInfo) X(ReleaseEvent)
/* clang-format on */

/* opencl.Finish is clFinish. The table is filled once opencl_load, or anything below that can fail, has succeeded. */
typedef struct {
#define MEMBER(name) __typeof__(cl##name) *name;
    EACH_OPENCL_FUNCTION(MEMBER)
#undef MEMBER
} OpenClApi;

extern OpenClApi opencl;

bool opencl_load(Error *err);
const char *opencl_error_name(cl_int code);
/* True for CL_SUCCESS. Otherwise fails with "cannot DOING: CL_NAME (what that usually means)". */
bool opencl_check(cl_int code, const char *doing, Error *err);

/* The device that a row of opencl_list_devices describes. */
bool opencl_find_device(const DeviceInfo *info, cl_device_id *id, Error *err);
const char *opencl_device_text(Arena *arena, cl_device_id id, cl_device_info query);
/* Any integer up to 64 bits or a handle, or 0 where the driver has no answer. */
uint64_t opencl_device_number(cl_device_id id, cl_device_info query);

struct DeviceQueue {
    DeviceQueue *next;
    cl_command_queue handle;
};

typedef struct {
    cl_event event;
    Interval interval; /* its step; and its times, if they are by the host's clock */
} TimedWork;

typedef struct {
    enum { TIMER_CLOCK_UNTRIED, TIMER_CLOCK_DEVICE, TIMER_CLOCK_HOST } clock;
    Arena arena;
    LIST(TimedWork) work;
    uint32_t step;
    uint64_t latest_host_ns;
} OpenClTimer;

/* The first member of either back end's device. */
typedef struct {
    Device device;
    cl_device_id id;
    cl_context context;
    cl_command_queue queue; /* the main one; all are in order, with profiling */
    DeviceQueue *other_queues;

    pthread_mutex_t lock; /* of what follows */
    bool is_timing;
    OpenClTimer timer;
    struct PinnedBlock *pinned;
} OpenClDevice;

/* The context and queue of a device on ROUTE_OPENCL or ROUTE_TRANSLATED. */
static inline OpenClDevice *opencl_device(Device *device) {
    return (OpenClDevice *)device;
}

static inline cl_command_queue opencl_queue(const OpenClDevice *device, const DeviceQueue *queue) {
    return queue ? queue->handle : device->queue;
}

/* Comes before and after the back end's own work on the main queue that other queues could disturb or depend on. Waits
 * for all queues if there are others, and does nothing if there are none. */
bool opencl_isolate(OpenClDevice *device, Error *err);

/* `device` is zeroed memory of the caller's. Nothing is left to close after a failure. */
bool opencl_open(OpenClDevice *device, const Backend *backend, const DeviceInfo *info, Error *err);
void opencl_close(OpenClDevice *device);

/* These are as in Backend, on a bare buffer. */
cl_mem opencl_create_buffer(OpenClDevice *device, size_t size_bytes, Error *err);
bool opencl_write(OpenClDevice *device, cl_mem to, size_t offset_bytes, const void *bytes, size_t size_bytes,
                  Error *err);
bool opencl_read(OpenClDevice *device, cl_mem from, size_t offset_bytes, void *bytes, size_t size_bytes, Error *err);
bool opencl_copy(OpenClDevice *device, DeviceQueue *queue, cl_mem to, size_t to_offset, cl_mem from, size_t from_offset,
                 size_t size_bytes, Error *err);
bool opencl_fill(OpenClDevice *device, DeviceQueue *queue, cl_mem to, size_t offset_bytes, size_t size_bytes,
                 const void *pattern, size_t pattern_bytes, Error *err);
/* Queues a kernel whose arguments are set, where the timer sees it. `offset` and `local` may be NULL. */
bool opencl_enqueue(OpenClDevice *device, DeviceQueue *queue, cl_kernel kernel, unsigned dimensions,
                    const size_t *offset, const size_t *global, const size_t *local, Error *err);
/* Shows the timer work that was queued in some other way. Takes over the reference. */
void opencl_time_event(OpenClDevice *device, cl_event event);
/* Stops the timer, and drops what it has seen. */
void opencl_timer_reset(OpenClDevice *device);

/* These fit a Backend as they are. */
void *opencl_allocate_pinned(Device *device, size_t size_bytes, Error *err);
void opencl_release_pinned(Device *device, void *bytes);
bool opencl_finish(Device *device, Error *err);
DeviceQueue *opencl_create_queue(Device *device, Error *err);
void opencl_release_queue(Device *device, DeviceQueue *queue);
bool opencl_finish_queue(Device *device, DeviceQueue *queue, Error *err);
DeviceEvent *opencl_create_event(Device *device, Error *err);
void opencl_release_event(Device *device, DeviceEvent *event);
bool opencl_record_event(Device *device, DeviceQueue *queue, DeviceEvent *event, Error *err);
bool opencl_wait_event(Device *device, DeviceQueue *queue, DeviceEvent *event, Error *err);
bool opencl_poll_event(Device *device, DeviceEvent *event, bool may_block, bool *is_done, Error *err);
bool opencl_event_time(Device *device, DeviceEvent *event, uint64_t *time_ns, Error *err);
bool opencl_timer_start(Device *device, bool gate, Error *err);
void opencl_timer_step(Device *device, uint32_t step);
bool opencl_timer_stop(Device *device, Arena *arena, Timeline *timeline, Error *err);

/* Each of these adds the build log to `log`, which may be NULL, and fails with STATUS_COMPILE_FAILED and that log. */
cl_program opencl_build_source(OpenClDevice *device, Bytes source, const char *options, Text *log, Error *err);
cl_program opencl_build_binary(OpenClDevice *device, Bytes binary, const char *options, Text *log, Error *err);
/* As opencl_build_source, through a cache of binaries on disk. The source must include no file that may change. */
cl_program opencl_build(OpenClDevice *device, Bytes source, const char *options, Text *log, Error *err);
cl_program opencl_build_module(OpenClDevice *device, const ModuleSource *source, Text *log, Error *err);
bool opencl_program_binary(Arena *arena, cl_program program, Bytes *binary, Error *err);

/* What the driver says of a kernel. It gives no count of registers or of resident blocks. */
void opencl_kernel_usage(const OpenClDevice *device, cl_kernel kernel, KernelUsage *usage);

/* The program of a module that opencl_backend loaded. */
cl_program opencl_module_program(const Module *module);

#endif
