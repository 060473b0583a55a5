#include "capture/record/order.h"

static void merge(QueueClock *into, const QueueClock *other) {
    for (size_t i = 0; i < MOST_RECORDED_QUEUES; i++)
        into->steps[i] = MAX(into->steps[i], other->steps[i]);
}

/* The legacy default stream waits for all blocking streams, and they wait for it. */
static bool are_tied(const AppQueue *a, const AppQueue *b) {
    return (!a->handle && !b->is_independent) || (!b->handle && !a->is_independent);
}

/* The queue's entry, brought up to date for the next thing that is put on it. */
static RecordedQueue *use_queue(StepOrder *order, const AppQueue *queue) {
    bool has_queues = queue_kind(queue)->lists_queues;
    size_t index = 0;
    while (has_queues && index < order->queue_count && !queue_equal(&order->queues[index].queue, queue))
        index++;

    if (index == MOST_RECORDED_QUEUES)
        index = 0;
    else if (index == order->queue_count)
        order->queues[order->queue_count++].queue = *queue;

    RecordedQueue *own = &order->queues[index];
    merge(&own->required, &order->host);
    for (size_t i = 0; i < order->queue_count; i++)
        if (are_tied(queue, &order->queues[i].queue))
            merge(&own->required, &order->queues[i].required);
    return own;
}

static QueueClock *event_clock(Arena *arena, StepOrder *order, const void *handle) {
    LIST_EACH (event, order->events)
        if (event->handle == handle)
            return &event->clock;

    LIST_PUSH(arena, order->events, (RecordedEvent){handle});
    return &order->events.items[order->events.count - 1].clock;
}

void order_add_sync(Arena *arena, StepOrder *order, Sync kind, const AppQueue *queue, const void *event) {
    switch (kind) {
    case SYNC_RECORD_EVENT:
        *event_clock(arena, order, event) = use_queue(order, queue)->required;
        break;
    case SYNC_QUEUE_WAITS:
        merge(&use_queue(order, queue)->required, event_clock(arena, order, event));
        break;
    case SYNC_HOST_WAITS_EVENT:
        merge(&order->host, event_clock(arena, order, event));
        break;
    case SYNC_HOST_WAITS_QUEUE:
        merge(&order->host, &use_queue(order, queue)->required);
        break;
    case SYNC_HOST_WAITS:
        for (size_t i = 0; i < order->queue_count; i++)
            merge(&order->host, &order->queues[i].required);
        break;
    }
}

size_t order_add_step(StepOrder *order, const AppQueue *queue, uint32_t step, QueueClock *after) {
    RecordedQueue *own = use_queue(order, queue);
    size_t index = (size_t)(own - order->queues);

    *after = (QueueClock){0};
    for (size_t i = 0; i < order->queue_count; i++)
        if (i != index && own->required.steps[i] > own->stated.steps[i])
            after->steps[i] = own->required.steps[i];

    own->required.steps[index] = step;
    own->stated = own->required;
    return index;
}
