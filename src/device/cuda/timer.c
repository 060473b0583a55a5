/* Timing on the CUDA driver: by CUPTI, which adds about half a microsecond to a kernel's time, or else by events, which
 * add about three behind a gate and seven without one. The gate is a kernel that spins until the host has queued all
 * the work. Nothing here is loaded until something is timed. */
#include <math.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/library.h"
#include "device/cuda/cupti.h"
#include "device/cuda/state.h"

/* Spins until the word in host memory has reached the ticket, or until its time is up: the host may be waiting for the
 * device, inside a library or because the queue is full. */
static const char gate_ptx[] =
    ".version 6.0\n.target sm_50\n.address_size 64\n"
    ".visible .entry lathe_gate(.param .u64 word, .param .u64 ticket, .param .u64 limit_ns) {\n"
    "    .reg .u64 %word, %ticket, %deadline, %now, %seen;\n"
    "    .reg .pred %is_early, %goes_on;\n"
    "    ld.param.u64 %word, [word];\n"
    "    ld.param.u64 %ticket, [ticket];\n"
    "    ld.param.u64 %deadline, [limit_ns];\n"
    "    mov.u64 %now, %globaltimer;\n"
    "    add.u64 %deadline, %deadline, %now;\n"
    "SPIN:\n"
    "    ld.volatile.u64 %seen, [%word];\n"
    "    mov.u64 %now, %globaltimer;\n"
    "    setp.lt.u64 %is_early, %now, %deadline;\n"
    "    setp.lt.and.u64 %goes_on, %seen, %ticket, %is_early;\n"
    "    @%goes_on bra SPIN;\n"
    "    ret;\n"
    "}\n";
static const uint64_t gate_limit_ns = 20000000;

struct CudaTimer {
    Arena arena;
    bool uses_cupti, is_running, is_gated;
    CuModule gate_module;
    CuFunction gate;
    _Atomic uint64_t *opened; /* pinned: the last ticket that may pass */
    uint64_t ticket;
    LIST(CuEvent) events; /* kept from one span to the next */
    size_t recorded;
    CuResult event_failure;
};

static bool load_gate(struct CudaTimer *timer, Error *err) {
    enum { MAPPED_ON_DEVICE = 2 };
    if (timer->gate)
        return true;
    CuResult code = timer->opened ? 0 : cuda.MemHostAlloc((void **)&timer->opened, sizeof(uint64_t), MAPPED_ON_DEVICE);
    if (!code && !timer->gate_module)
        code = cuda.ModuleLoadDataEx(&timer->gate_module, gate_ptx, 0, NULL, NULL);
    if (!code) {
        *timer->opened = timer->ticket;
        code = cuda.ModuleGetFunction(&timer->gate, timer->gate_module, "lathe_gate");
    }
    return cuda_check(code, "load the timer's gate", err);
}

static bool close_gate(struct CudaTimer *timer, Error *err) {
    timer->ticket++;
    void *arguments[] = {(void *)&timer->opened, &timer->ticket, (void *)&gate_limit_ns};
    return cuda_check(cuda.LaunchKernelEx(&(CuLaunchConfig){{1, 1, 1}, {1, 1, 1}}, timer->gate, arguments, NULL),
                      "launch the timer's gate", err);
}

void cuda_timer_open_gate(CudaDevice *device) {
    if (device->timer && device->timer->opened)
        *device->timer->opened = device->timer->ticket;
}

/* Under a profiler CUPTI may agree to record and then record nothing, so try it on a small fill. */
static bool cupti_works(void) {
    Arena arena = {0};
    Error ignored;
    Timeline timeline = {0};
    CuAddress word;
    if (equal(getenv("LATHE_TIMER"), "events") || !cupti_load(&ignored) || cuda.MemAlloc(&word, sizeof(unsigned)))
        return false;
    bool works = cupti_begin(&ignored);
    if (works) {
        cuda.MemsetD32Async(word, 0, 1, NULL);
        cuda.CtxSynchronize();
        works = cupti_end(&arena, &timeline, &ignored) && timeline.intervals.count == 1;
    }
    cuda.MemFree(word);
    arena_free(&arena);
    return works;
}

void cuda_timer_mark(CudaDevice *device) {
    struct CudaTimer *timer = device->timer;
    if (!timer || !timer->is_running || timer->uses_cupti || timer->event_failure)
        return;
    if (timer->recorded == timer->events.count) {
        CuEvent event;
        if ((timer->event_failure = cuda.EventCreate(&event, 0)))
            return;
        LIST_PUSH(&timer->arena, timer->events, event);
    }
    timer->event_failure = cuda.EventRecord(timer->events.items[timer->recorded++], NULL);
}

static void abandon_span(CudaDevice *device) {
    Error ignored;
    cuda_timer_open_gate(device);
    cuda.CtxSynchronize();
    if (device->timer->uses_cupti)
        cupti_end(NULL, NULL, &ignored);
    device->timer->is_running = false;
}

bool cuda_timer_start(Device *device, bool gate, Error *err) {
    CudaDevice *own = cuda_enter(device);
    if (!own->timer) {
        Arena arena = {0};
        own->timer = NEW(&arena, struct CudaTimer);
        *own->timer = (struct CudaTimer){arena, cupti_works()};
    }
    struct CudaTimer *timer = own->timer;
    if (timer->is_running)
        abandon_span(own);
    /* CUPTI ends a kernel's time with its own threads, and does not see the kernels that they launch. */
    timer->uses_cupti &= !device->has_nested_launches;
    if ((gate && !load_gate(timer, err)) || (timer->uses_cupti && !cupti_begin(err)))
        return false;
    timer->is_running = true;
    timer->is_gated = gate;
    timer->recorded = 0;
    timer->event_failure = 0;
    if (gate && !close_gate(timer, err))
        return false;
    cuda_timer_mark(own);
    return true;
}

static bool read_events(const struct CudaTimer *timer, Arena *arena, Timeline *timeline, Error *err) {
    uint64_t now_ns = 0;
    for (size_t i = 1; i < timer->recorded; i++) {
        float elapsed_ms;
        if (!cuda_check(cuda.EventElapsedTime(&elapsed_ms, timer->events.items[i - 1], timer->events.items[i]),
                        "read the timer", err))
            return false;
        uint64_t start_ns = now_ns;
        now_ns += (uint64_t)llround(elapsed_ms * 1e6);
        LIST_PUSH(arena, timeline->intervals, (Interval){start_ns, now_ns});
    }
    return cuda_check(timer->event_failure, "record an event", err);
}

bool cuda_timer_stop(Device *device, Arena *arena, Timeline *timeline, Error *err) {
    CudaDevice *own = cuda_enter(device);
    struct CudaTimer *timer = own->timer;
    if (!timer || !timer->is_running)
        return fail(err, STATUS_LAUNCH_FAILED, "the timer was not started");
    *timeline = (Timeline){.method = timer->uses_cupti ? "cupti" : "gated-events"};
    if (timer->recorded == 1) /* others queued all the work */
        cuda_timer_mark(own);
    if (!device->backend->finish(device, err)) {
        abandon_span(own);
        return false;
    }
    timer->is_running = false;
    if (!timer->uses_cupti)
        return read_events(timer, arena, timeline, err);
    if (!cupti_end(arena, timeline, err))
        return false;
    if (timer->is_gated && timeline->intervals.count) {
        timeline->intervals.items++;
        timeline->intervals.count--;
        timeline->intervals.capacity--;
    }
    return true;
}

void cuda_timer_close(CudaDevice *device) {
    struct CudaTimer *timer = device->timer;
    if (!timer)
        return;
    if (timer->is_running)
        abandon_span(device);
    LIST_EACH (event, timer->events)
        cuda.EventDestroy(*event);
    if (timer->gate_module)
        cuda.ModuleUnload(timer->gate_module);
    if (timer->opened)
        cuda.MemFreeHost((void *)timer->opened);
    Arena arena = timer->arena;
    arena_free(&arena);
    device->timer = NULL;
}

typedef struct {
    int (*start)(void);
    int (*find_device)(const char *pci_address, void **device);
    int (*read_clock)(void *device, int clock, unsigned *mhz);
} Nvml;

unsigned cuda_current_clock_mhz(Device *device) {
    enum { MULTIPROCESSOR_CLOCK = 1 };
    static const LibrarySymbol symbols[] = {{"nvmlInit_v2", offsetof(Nvml, start)},
                                            {"nvmlDeviceGetHandleByPciBusId_v2", offsetof(Nvml, find_device)},
                                            {"nvmlDeviceGetClockInfo", offsetof(Nvml, read_clock)}};
    static Nvml nvml;
    static bool was_tried, is_started;
    if (!was_tried) {
        const char *name = "libnvidia-ml.so.1";
        Error ignored;
        is_started =
            library_load("NVML", (Strings){&name, 1}, symbols, COUNT(symbols), &nvml, &ignored) && !nvml.start();
        was_tried = true;
    }
    char address[sizeof device->info.identity + 2];
    snprintf(address, sizeof address, "%s.0", device->info.identity + sizeof "pci-" - 1);
    void *handle;
    unsigned mhz = 0;
    if (is_started && !nvml.find_device(address, &handle))
        nvml.read_clock(handle, MULTIPROCESSOR_CLOCK, &mhz);
    return mhz;
}
