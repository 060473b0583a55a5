/* An OpenCL device's further queues, the events that order them, and waiting for them. */
#include <stdio.h>
#include <stdlib.h>

#include "device/limits.h"
#include "device/opencl/opencl.h"

struct DeviceEvent {
    cl_event marker; /* NULL until it is recorded */
};

DeviceQueue *opencl_create_queue(Device *device, Error *err) {
    OpenClDevice *own = opencl_device(device);

    /* While the main queue was alone, opencl_isolate did not wait for the back end's own work. */
    if (!opencl_finish_queue(device, NULL, err))
        return NULL;

    DeviceQueue *queue = malloc(sizeof *queue);
    if (!queue) {
        fail_host_memory(err);
        return NULL;
    }

    cl_int code;
    queue->handle = opencl.CreateCommandQueue(own->context, own->id, CL_QUEUE_PROFILING_ENABLE, &code);
    if (!opencl_check(code, "create a queue", err)) {
        free(queue);
        return NULL;
    }

    queue->next = own->other_queues;
    own->other_queues = queue;
    return queue;
}

void opencl_release_queue(Device *device, DeviceQueue *queue) {
    DeviceQueue **link = &opencl_device(device)->other_queues;
    while (*link != queue)
        link = &(*link)->next;
    *link = queue->next;

    opencl.Finish(queue->handle);
    opencl.ReleaseCommandQueue(queue->handle);
    free(queue);
}

bool opencl_finish_queue(Device *device, DeviceQueue *queue, Error *err) {
    cl_int code = opencl.Finish(opencl_queue(opencl_device(device), queue));
    fflush(stdout); /* the driver writes what kernels printed while the host waits */
    return opencl_check(code, "finish the device's work", err);
}

bool opencl_finish(Device *device, Error *err) {
    for (DeviceQueue *queue = opencl_device(device)->other_queues; queue; queue = queue->next)
        if (!opencl_finish_queue(device, queue, err))
            return false;
    return opencl_finish_queue(device, NULL, err);
}

bool opencl_isolate(OpenClDevice *device, Error *err) {
    return !device->other_queues || opencl_finish(&device->device, err);
}

DeviceEvent *opencl_create_event(Device *device, Error *err) {
    (void)device;
    DeviceEvent *event = calloc(1, sizeof *event);
    if (!event)
        fail_host_memory(err);
    return event;
}

void opencl_release_event(Device *device, DeviceEvent *event) {
    (void)device;
    if (event->marker)
        opencl.ReleaseEvent(event->marker);
    free(event);
}

bool opencl_record_event(Device *device, DeviceQueue *queue, DeviceEvent *event, Error *err) {
    cl_command_queue handle = opencl_queue(opencl_device(device), queue);
    cl_event marker;
    if (!opencl_check(opencl.EnqueueMarkerWithWaitList(handle, 0, NULL, &marker), "record an event", err))
        return false;

    if (event->marker)
        opencl.ReleaseEvent(event->marker);
    event->marker = marker;

    /* OpenCL lets one queue wait for another's event only once that queue has been flushed. */
    return opencl_check(opencl.Flush(handle), "record an event", err);
}

bool opencl_wait_event(Device *device, DeviceQueue *queue, DeviceEvent *event, Error *err) {
    if (!event->marker)
        return true;

    cl_command_queue handle = opencl_queue(opencl_device(device), queue);
    return opencl_check(opencl.EnqueueBarrierWithWaitList(handle, 1, &event->marker, NULL), "wait for an event", err);
}

bool opencl_poll_event(Device *device, DeviceEvent *event, bool may_block, bool *is_done, Error *err) {
    (void)device;
    if (may_block)
        opencl.WaitForEvents(1, &event->marker); /* a failure shows in the event's state */

    cl_int state = CL_COMPLETE;
    cl_int code = opencl.GetEventInfo(event->marker, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, NULL);
    *is_done = state <= CL_COMPLETE;
    return opencl_check(code, "query an event", err) &&
           opencl_check(MIN(state, CL_COMPLETE), "finish the device's work", err);
}

bool opencl_event_time(Device *device, DeviceEvent *event, uint64_t *time_ns, Error *err) {
    (void)device;
    cl_int code = opencl.GetEventProfilingInfo(event->marker, CL_PROFILING_COMMAND_END, sizeof *time_ns, time_ns, NULL);
    return opencl_check(code, "time an event", err);
}
