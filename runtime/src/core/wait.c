#include "core/wait.h"

#include "core/mirror.h"

cudaError_t wait_for_device(Context *context) {
    return mirrors_recall(context);
}

cudaError_t wait_for_queue(Context *context, WorkQueue *queue) {
    if (mirrors_are_away(context) && (queue_is_busy(queue) || !queues_are_busy(context, queue)))
        return mirrors_recall(context);
    return queue_finish(context, queue);
}

void wait_unlocked(Context *context, WorkQueue *queue) {
    /* The owner of an adopted device queues work that is not counted here. */
    queue->issued += context->is_adopted;
    if (!queue_is_busy(queue))
        return;

    Device *device = context->device;
    DeviceQueue *handle = queue->handle;
    runtime_unlock(cudaSuccess);
    translated_await_queue(device, handle);
    runtime_lock();
}

static void *wait_in_thread(void *context) {
    wait_for_device(context);
    return NULL;
}

/* The driver's thread-local variables may be destroyed already, as Oclgrind's are, so a new thread makes the calls. */
static void wait_for_all_devices(void *unused) {
    (void)unused;
    runtime_lock();
    Context *context;
    for (int ordinal = 0; context_find(ordinal, &context) == cudaSuccess; ordinal++) {
        if (context->is_adopted || !queues_are_busy(context, NULL))
            continue;

        pthread_t waiter;
        if (!pthread_create(&waiter, NULL, wait_in_thread, context))
            pthread_join(waiter, NULL);
    }
    runtime_unlock(cudaSuccess);
}

/* Work must end before the driver's destructors run at exit, and some of those are registered only as it builds
 * kernels. A thread's destructors are the one hook that is sure to run before them all. */
void note_work(WorkQueue *queue) {
    extern int __cxa_thread_atexit_impl(void (*destructor)(void *), void *object, void *library);
    static char within_this_library;
    static _Thread_local bool is_hooked;
    if (!is_hooked)
        is_hooked = !__cxa_thread_atexit_impl(wait_for_all_devices, NULL, &within_this_library);

    queue->issued++;
}
