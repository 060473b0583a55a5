/* Timing on the CUDA driver: by CUPTI, which adds about half a microsecond to a kernel's time, or else by events, which
 * add about three behind a gate and seven without one. The gate is a kernel that spins until the host has queued all
 * the work. Nothing here is loaded until something is timed. */
#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "device/cuda/cupti.h"
#include "device/cuda/state.h"

#define GATE_SYMBOL "lathe_gate"

/* Spins until the word in host memory has reached the ticket, or until its time is up: the host may be waiting for the
 * device, inside a library or because the queue is full. */
static const char gate_ptx[] =
    ".version 6.0\n.target sm_50\n.address_size 64\n"
    ".visible .entry " GATE_SYMBOL "(.param .u64 word, .param .u64 ticket, .param .u64 limit_ns) {\n"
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

/* A piece of work, as the events see it. */
typedef struct {
    CuEvent start, end;
    uint32_t step;
} MarkedWork;

struct CudaTimer {
    Arena arena;
    bool uses_cupti, is_running;
    uint64_t span; /* how many spans have been started */

    CuModule gate_module;
    CuFunction gate;
    _Atomic uint64_t *opened; /* pinned: the last ticket that may pass */
    uint64_t ticket;

    LIST(CuEvent) events; /* kept from one span to the next */
    size_t used_events;
    CuEvent origin; /* on the main queue, behind the gate; NULL where nothing needs it */
    LIST(MarkedWork) work;
    uint32_t step;
    bool step_has_work;
    CuResult event_failure;
};

/* Each step is done once, even if a later one fails and the next span tries again. */
static bool load_gate(struct CudaTimer *timer, Error *err) {
    if (timer->gate)
        return true;

    CuResult code = CUDA_SUCCESS;
    if (!timer->opened)
        code = cuda.MemHostAlloc((void **)&timer->opened, sizeof(uint64_t), CU_MEMHOSTALLOC_DEVICEMAP);
    if (!code && !timer->gate_module)
        code = cuda.ModuleLoadDataEx(&timer->gate_module, gate_ptx, 0, NULL, NULL);
    if (!code) {
        *timer->opened = timer->ticket;
        code = cuda.ModuleGetFunction(&timer->gate, timer->gate_module, GATE_SYMBOL);
    }
    return cuda_check(code, "load the timer's gate", err);
}

static bool close_gate(struct CudaTimer *timer, Error *err) {
    timer->ticket++;

    void *arguments[] = {(void *)&timer->opened, &timer->ticket, (void *)&gate_limit_ns};
    CuLaunchConfig one_thread = {{1, 1, 1}, {1, 1, 1}};
    return cuda_check(cuda.LaunchKernelEx(&one_thread, timer->gate, arguments, NULL), "launch the timer's gate", err);
}

void cuda_timer_open_gate(CudaDevice *device) {
    if (device->timer && device->timer->opened)
        *device->timer->opened = device->timer->ticket;
}

/* Under a profiler CUPTI may agree to record and then record nothing, so try it on a small fill. */
static bool cupti_sees_a_fill(CuAddress word) {
    Error ignored;
    if (!cupti_begin(NULL, &ignored))
        return false;

    cuda.MemsetD32Async(word, 0, 1, NULL);
    cuda.CtxSynchronize();

    Arena arena = {0};
    Timeline timeline = {0};
    bool is_seen = cupti_end(&arena, &timeline, &ignored) && timeline.intervals.count == 1;
    arena_free(&arena);
    return is_seen;
}

static bool can_use_cupti(void) {
    Error ignored;
    if (equal(getenv("LATHE_TIMER"), "events") || !cupti_load(&ignored))
        return false;

    CuAddress word;
    if (cuda.MemAlloc(&word, sizeof(unsigned)) != CUDA_SUCCESS)
        return false;

    bool works = cupti_sees_a_fill(word);
    cuda.MemFree(word);
    return works;
}

/* Records one of the timer's events on a queue. A failure is kept for timer_stop to report. */
static CuEvent mark(struct CudaTimer *timer, const DeviceQueue *queue) {
    if (timer->event_failure)
        return NULL;

    if (timer->used_events == timer->events.count) {
        CuEvent created;
        timer->event_failure = cuda.EventCreate(&created, 0);
        if (timer->event_failure)
            return NULL;
        LIST_PUSH(&timer->arena, timer->events, created);
    }

    CuEvent event = timer->events.items[timer->used_events++];
    timer->event_failure = cuda.EventRecord(event, queue->stream);
    return event;
}

CuStream cuda_begin_work(CudaDevice *device, DeviceQueue *queue) {
    struct CudaTimer *timer = device->timer;
    queue = cuda_queue(device, queue);
    if (!timer || !timer->is_running)
        return queue->stream;

    /* The gate is on the main queue, and holds the others back through the origin. */
    if (queue->joined_span != timer->span) {
        if (!timer->origin)
            timer->origin = mark(timer, &device->main_queue);
        if (!timer->event_failure)
            timer->event_failure = cuda.StreamWaitEvent(queue->stream, timer->origin, 0);
        queue->joined_span = timer->span;
        queue->latest_mark = NULL;
    }

    if (!timer->uses_cupti && !queue->latest_mark)
        queue->latest_mark = mark(timer, queue);
    return queue->stream;
}

void cuda_end_work(CudaDevice *device, DeviceQueue *queue) {
    struct CudaTimer *timer = device->timer;
    if (!timer || !timer->is_running || timer->uses_cupti)
        return;

    queue = cuda_queue(device, queue);
    MarkedWork work = {queue->latest_mark, mark(timer, queue), timer->step};
    LIST_PUSH(&timer->arena, timer->work, work);
    queue->latest_mark = work.end;
    timer->step_has_work = true;
}

/* A step that queued nothing through the back end is a host function, whose work is on the main queue. */
static void end_step(CudaDevice *device) {
    if (!device->timer->step_has_work)
        cuda_end_work(device, NULL);
}

void cuda_timer_step(Device *device, uint32_t step) {
    struct CudaTimer *timer = ((CudaDevice *)device)->timer;
    if (!timer || !timer->is_running || step == timer->step)
        return;

    CudaDevice *own = cuda_enter(device);
    if (timer->uses_cupti)
        cupti_set_step(step);
    else
        end_step(own);

    timer->step = step;
    timer->step_has_work = false;
}

static void abandon_span(CudaDevice *device) {
    Error ignored;
    cuda_timer_open_gate(device);
    cuda.CtxSynchronize();

    if (device->timer->uses_cupti)
        cupti_end(NULL, NULL, &ignored);
    device->timer->is_running = false;
}

static struct CudaTimer *idle_timer(CudaDevice *device) {
    if (!device->timer) {
        Arena arena = {0};
        device->timer = NEW(&arena, struct CudaTimer);
        *device->timer = (struct CudaTimer){.arena = arena, .uses_cupti = can_use_cupti()};
    }

    if (device->timer->is_running)
        abandon_span(device);
    return device->timer;
}

bool cuda_timer_start(Device *device, bool gate, Error *err) {
    CudaDevice *own = cuda_enter(device);
    struct CudaTimer *timer = idle_timer(own);

    /* CUPTI ends a kernel's time with its own threads, and does not see the kernels that they launch. */
    if (device->has_nested_launches)
        timer->uses_cupti = false;
    if (gate && !load_gate(timer, err))
        return false;
    if (timer->uses_cupti && !cupti_begin(GATE_SYMBOL, err))
        return false;

    timer->is_running = true;
    timer->span++;
    timer->used_events = 0;
    timer->work.count = 0;
    timer->step = 0;
    timer->step_has_work = false;
    timer->event_failure = 0;
    if (gate && !close_gate(timer, err))
        return false;

    bool needs_origin = !timer->uses_cupti || own->main_queue.next;
    timer->origin = needs_origin ? mark(timer, &own->main_queue) : NULL;
    own->main_queue.joined_span = timer->span;
    own->main_queue.latest_mark = timer->origin;
    return true;
}

static bool elapsed_ns(CuEvent start, CuEvent end, uint64_t *nanoseconds, Error *err) {
    float milliseconds = 0;
    if (start != end && !cuda_check(cuda.EventElapsedTime(&milliseconds, start, end), "read the timer", err))
        return false;
    *nanoseconds = (uint64_t)llround(milliseconds * 1e6);
    return true;
}

/* A duration is read apart from its start, since a float would blur a short one that comes late in a long span. */
static bool read_events(const struct CudaTimer *timer, Arena *arena, Timeline *timeline, Error *err) {
    CuEvent previous_end = timer->origin;
    uint64_t previous_end_ns = 0;
    LIST_EACH (work, timer->work) {
        uint64_t start_ns = previous_end_ns, duration_ns;
        if (work->start != previous_end && !elapsed_ns(timer->origin, work->start, &start_ns, err))
            return false;
        if (!elapsed_ns(work->start, work->end, &duration_ns, err))
            return false;

        previous_end = work->end;
        previous_end_ns = start_ns + duration_ns;
        LIST_PUSH(arena, timeline->intervals, (Interval){start_ns, previous_end_ns, work->step});
    }
    return true;
}

bool cuda_timer_stop(Device *device, Arena *arena, Timeline *timeline, Error *err) {
    CudaDevice *own = cuda_enter(device);
    struct CudaTimer *timer = own->timer;
    if (!timer || !timer->is_running)
        return fail(err, STATUS_LAUNCH_FAILED, "the timer was not started");

    *timeline = (Timeline){.method = timer->uses_cupti ? "cupti" : "gated-events"};
    end_step(own);
    if (!cuda_finish(device, err) || !cuda_check(timer->event_failure, "record an event", err)) {
        abandon_span(own);
        return false;
    }

    timer->is_running = false;
    if (timer->uses_cupti)
        return cupti_end(arena, timeline, err);
    return read_events(timer, arena, timeline, err);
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
