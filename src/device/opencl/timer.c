/* Timing on OpenCL, by the profiling times of each command's event. Some drivers fill those with constants; there the
 * host waits for each command and reads its own clock. There is no gate: each event has its own start and end, and a
 * blocking copy behind a user event would never return. */
#include "base/clock.h"
#include "device/opencl/opencl.h"

static uint64_t host_ns(void) {
    return (uint64_t)(clock_seconds() * 1e9);
}

static cl_int read_times(cl_event event, Interval *interval) {
    cl_int code = opencl.GetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, sizeof interval->start_ns,
                                               &interval->start_ns, NULL);
    if (code != CL_SUCCESS)
        return code;
    return opencl.GetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof interval->end_ns, &interval->end_ns,
                                        NULL);
}

/* When a small write ended, by the device's clock; 0 if the driver does not say. */
static uint64_t time_of_a_write(const OpenClDevice *device, cl_mem buffer) {
    static const uint32_t word = 0;
    cl_event event;
    if (opencl.EnqueueWriteBuffer(device->queue, buffer, CL_TRUE, 0, sizeof word, &word, 0, NULL, &event) != CL_SUCCESS)
        return 0;

    Interval interval;
    bool is_known = opencl.WaitForEvents(1, &event) == CL_SUCCESS && read_times(event, &interval) == CL_SUCCESS;
    opencl.ReleaseEvent(event);
    return is_known ? interval.end_ns : 0;
}

/* The device's clock is trusted if it moves between one write and a later one. A coarse clock gets several tries. */
static bool choose_clock(OpenClDevice *device, Error *err) {
    enum { MOST_TRIES = 16 };
    cl_mem buffer = opencl_create_buffer(device, sizeof(uint32_t), err);
    if (!buffer)
        return false;

    device->timer.clock = TIMER_CLOCK_HOST;
    uint64_t first_ns = time_of_a_write(device, buffer);
    for (int i = 0; i < MOST_TRIES && device->timer.clock == TIMER_CLOCK_HOST; i++)
        if (time_of_a_write(device, buffer) > first_ns)
            device->timer.clock = TIMER_CLOCK_DEVICE;

    opencl.ReleaseMemObject(buffer);
    return true;
}

void opencl_timer_reset(OpenClDevice *device) {
    OpenClTimer *timer = &device->timer;
    LIST_EACH (work, timer->work)
        opencl.ReleaseEvent(work->event);

    arena_free(&timer->arena);
    *timer = (OpenClTimer){.clock = timer->clock};
    device->is_timing = false;
}

bool opencl_timer_start(Device *device, bool gate, Error *err) {
    (void)gate;
    OpenClDevice *own = opencl_device(device);
    opencl_timer_reset(own);
    if (own->timer.clock == TIMER_CLOCK_UNTRIED && !choose_clock(own, err))
        return false;

    /* Earlier work must stay out of the span. With one queue and the device's clock, the queue's order sees to that. */
    bool must_wait = own->other_queues || own->timer.clock == TIMER_CLOCK_HOST;
    if (must_wait && !opencl_finish(device, err))
        return false;

    own->timer.latest_host_ns = host_ns();
    own->is_timing = true;
    return true;
}

void opencl_timer_step(Device *device, uint32_t step) {
    opencl_device(device)->timer.step = step;
}

static void keep_event(OpenClTimer *timer, cl_event event) {
    TimedWork work = {event, {.step = timer->step}};
    if (timer->clock == TIMER_CLOCK_HOST) {
        opencl.WaitForEvents(1, &event); /* timer_stop reports a failure */
        work.interval.start_ns = timer->latest_host_ns;
        work.interval.end_ns = timer->latest_host_ns = host_ns();
    }
    LIST_PUSH(&timer->arena, timer->work, work);
}

void opencl_time_event(OpenClDevice *device, cl_event event) {
    if (!event)
        return;

    pthread_mutex_lock(&device->lock);
    if (device->is_timing)
        keep_event(&device->timer, event);
    else
        opencl.ReleaseEvent(event);
    pthread_mutex_unlock(&device->lock);
}

static bool read_intervals(const OpenClDevice *device, Arena *arena, Timeline *timeline, Error *err) {
    LIST_EACH (work, device->timer.work) {
        Interval interval = work->interval;
        if (device->timer.clock == TIMER_CLOCK_DEVICE &&
            !opencl_check(read_times(work->event, &interval), "read the device's timer", err))
            return false;

        if (interval.end_ns < interval.start_ns)
            return fail(err, STATUS_LAUNCH_FAILED, "the driver of %s says that a command ended before it began",
                        device->device.info.name);
        LIST_PUSH(arena, timeline->intervals, interval);
    }
    return true;
}

bool opencl_timer_stop(Device *device, Arena *arena, Timeline *timeline, Error *err) {
    OpenClDevice *own = opencl_device(device);
    *timeline = (Timeline){.method = own->timer.clock == TIMER_CLOCK_HOST ? "host-clock" : "opencl-events"};
    own->is_timing = false;

    bool ok = device->backend->finish(device, err) && read_intervals(own, arena, timeline, err);
    opencl_timer_reset(own);
    return ok;
}
