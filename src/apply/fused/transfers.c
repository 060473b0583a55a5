#include "apply/fused/transfers.h"

#include <pthread.h>
#include <string.h>

#include "fuse/built/format/plan.h"

static AppKernel copy_kernel = {.family = 1, .is_classified = true, .code_hash = COPY_SYMBOL};
static AppKernel fill_kernel = {.family = 2, .is_classified = true, .code_hash = FILL_SYMBOL};

static void find_tallies(void) {
    copy_kernel.tally = ledger_kernel(COPY_SYMBOL);
    fill_kernel.tally = ledger_kernel(FILL_SYMBOL);
}

AppKernel *transfer_kernel(TransferKind kind) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_tallies);

    AppKernel *kernel = kind == TRANSFER_FILL ? &fill_kernel : &copy_kernel;
    return kernel->tally ? kernel : NULL;
}

static bool is_in_private_array(const AppQueue *queue, Place start, size_t size_bytes) {
    Allocation array;
    if (!queue->backend->find_allocation(queue, start, &array) || !memory_is_private(queue, start))
        return false;
    return size_bytes <= array.size_bytes - (start.address - array.start.address);
}

bool transfer_as_launch(const AppTransfer *transfer, AppArgument arguments[TRANSFER_ARGUMENTS], AppLaunch *launch) {
    const AppQueue *queue = &transfer->queue;
    bool is_fill = transfer->kind == TRANSFER_FILL;
    Allocation to = {transfer->to, transfer->size_bytes}, from = {transfer->from, transfer->size_bytes};
    if (!to.size_bytes || !is_in_private_array(queue, to.start, to.size_bytes))
        return false;

    if (is_fill && to.start.address % transfer->width)
        return false;
    if (!is_fill && (allocation_holds(to, from.start) || allocation_holds(from, to.start) ||
                     !is_in_private_array(queue, from.start, from.size_bytes)))
        return false;

    arguments[0] = (AppArgument){ARG_BYTES, &transfer->to.address, sizeof(uint64_t)};
    arguments[1] = (AppArgument){ARG_BYTES, is_fill ? &transfer->value : &transfer->from.address, sizeof(uint64_t)};
    *launch = (AppLaunch){*queue, transfer_kernel(transfer->kind),
                          transfer_shape(to.size_bytes, is_fill ? transfer->width : 0), arguments, TRANSFER_ARGUMENTS};
    return true;
}

bool is_transfer(const AppLaunch *launch) {
    return launch->kernel == &copy_kernel || launch->kernel == &fill_kernel;
}

bool launch_as_it_was(const AppLaunch *launch, Error *err) {
    if (!is_transfer(launch))
        return launch->queue.backend->launch(launch, err);

    bool is_fill = launch->kernel == &fill_kernel;
    AppTransfer transfer = {is_fill ? TRANSFER_FILL : TRANSFER_COPY, launch->queue,
                            .size_bytes = transfer_bytes(&launch->shape), .width = transfer_width(&launch->shape)};
    memcpy(&transfer.to.address, launch->arguments[0].bytes, sizeof(uint64_t));
    memcpy(is_fill ? &transfer.value : &transfer.from.address, launch->arguments[1].bytes, sizeof(uint64_t));
    return launch->queue.backend->transfer(&transfer, err);
}
