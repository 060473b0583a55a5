/* Copies and fills. Every one is a box of rows, between places that are told apart by their addresses. */
#ifndef LATHE_RUNTIME_CORE_TRANSFER_H
#define LATHE_RUNTIME_CORE_TRANSFER_H

#include "core/context.h"

typedef struct {
    char *start;
    size_t row_pitch, slice_pitch;
} Pitched;

/* Given as the stream of a copy, this is the default stream, and the call returns only when the host's side is done.
 * On any other, a copy to or from pinned memory is only queued. */
#define SYNCHRONOUS ((cudaStream_t)3)

/* An extent's width counts bytes. */
cudaError_t copy_box(Pitched to, Pitched from, struct cudaExtent extent, enum cudaMemcpyKind kind, cudaStream_t stream);
cudaError_t fill_box(Pitched to, struct cudaExtent extent, uint32_t pattern, size_t pattern_bytes, cudaStream_t stream);

/* For the runtime's own copies, which wait for all of the device's work and take no part in a capture. */
cudaError_t copy_now(void *to, const void *from, size_t size_bytes);

#endif
