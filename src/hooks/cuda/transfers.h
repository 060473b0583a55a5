/* The driver's copies and fills, as steps of a sequence that is being recorded. */
#ifndef LATHE_HOOKS_CUDA_TRANSFERS_H
#define LATHE_HOOKS_CUDA_TRANSFERS_H

#include "capture/app.h"
#include "hooks/cuda/driver.h"

/* Before a call whose name starts with cuMemcpy or cuMemset. `parameters` is CUPTI's struct of them. */
void cuda_watch_transfer_call(const char *name, const void *parameters, CuContext context);
/* The queue of such a call. Fails for one whose parameters are not known. */
bool cuda_find_transfer_queue(const char *name, const void *parameters, CuContext context, AppQueue *queue);
/* Fails unless such a call copies or fills one row, within the current device. */
bool cuda_describe_device_transfer(const char *name, const void *parameters, AppTransfer *transfer);
void cuda_watch_copy(const CuCopy3D *copy, AppQueue queue);
void cuda_watch_fill(const CuMemsetNode *fill, AppQueue queue);

#endif
