#include "hooks/cuda/transfers.h"

#include <string.h>

#include "capture/watch.h"
#include "hooks/cuda/launch.h"
#include "hooks/cuda/memory.h"

typedef struct {
    size_t x_bytes, y;
    int memory_type;
    void *host;
    CuAddress address;
    CuArray array;
    size_t pitch_bytes;
} CuCopySide2D;

typedef struct {
    CuCopySide2D from, to;
    size_t row_bytes, rows;
} CuCopy2D;

static bool is_on_device(CuAddress address) {
    unsigned type = 0;
    cuda_note_pointers(&address, sizeof address);
    return !cuda.PointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address) && type == CU_MEMORYTYPE_DEVICE;
}

static CuAddress start_of(const CuCopySide *side, size_t slice) {
    CuAddress base = side->memory_type == CU_MEMORYTYPE_HOST ? (uintptr_t)side->host : side->address;
    return base + side->x_bytes + (side->y + (side->z + slice) * side->rows) * side->pitch_bytes;
}

void cuda_watch_copy(const CuCopy3D *copy, AppQueue queue) {
    if (copy->from.memory_type == CU_MEMORYTYPE_ARRAY || copy->to.memory_type == CU_MEMORYTYPE_ARRAY) {
        watch_unsupported("a copy to or from a CUDA array");
        return;
    }

    bool reads_device = is_on_device(start_of(&copy->from, 0)), writes_device = is_on_device(start_of(&copy->to, 0));
    if (!reads_device && !writes_device)
        return;

    AppTransfer transfer = {TRANSFER_COPY, queue, .size_bytes = copy->row_bytes};
    if (reads_device != writes_device)
        transfer.kind = reads_device ? TRANSFER_DOWNLOAD : TRANSFER_UPLOAD;
    for (size_t slice = 0; slice < copy->slices; slice++) {
        transfer.from.address = start_of(&copy->from, slice);
        transfer.to.address = start_of(&copy->to, slice);
        watch_transfer(transfer, copy->rows, copy->to.pitch_bytes, copy->from.pitch_bytes);
    }
}

static AppTransfer describe_fill(const CuMemsetNode *fill, AppQueue queue) {
    uint64_t mask = (UINT64_C(1) << 8 * fill->element_bytes) - 1;
    return (AppTransfer){TRANSFER_FILL,
                         queue,
                         {NULL, fill->to},
                         .size_bytes = fill->width * fill->element_bytes,
                         .value = fill->value & mask,
                         .width = fill->element_bytes};
}

void cuda_watch_fill(const CuMemsetNode *fill, AppQueue queue) {
    cuda_note_pointers(&fill->to, sizeof fill->to);
    watch_transfer(describe_fill(fill, queue), fill->rows, fill->pitch_bytes, 0);
}

static CuCopySide side_of(const CuCopySide2D *side) {
    return (CuCopySide){side->x_bytes,
                        side->y,
                        .memory_type = side->memory_type,
                        .host = side->host,
                        .address = side->address,
                        .pitch_bytes = side->pitch_bytes};
}

/* Each parameter takes a word of CUPTI's struct. These return how many come before the stream, or 0 for a call that
 * they do not know. */
static size_t read_copy(const char *kind, const uint64_t *words, CuCopy3D *copy) {
    if (starts_with(kind, "3D") && !strstr(kind, "Peer") && !strstr(kind, "Batch")) {
        *copy = *(const CuCopy3D *)(uintptr_t)words[0];
        return 1;
    }
    if (starts_with(kind, "2D")) {
        const CuCopy2D *flat = (const CuCopy2D *)(uintptr_t)words[0];
        *copy = (CuCopy3D){side_of(&flat->from), side_of(&flat->to), flat->row_bytes, flat->rows, 1};
        return 1;
    }

    bool is_unified = !*kind || *kind == '_' || starts_with(kind, "Async");
    if (!is_unified && !starts_with(kind, "HtoD") && !starts_with(kind, "DtoH") && !starts_with(kind, "DtoD"))
        return 0;
    *copy = (CuCopy3D){{.address = words[1]}, {.address = words[0]}, words[2], 1, 1};
    return 3;
}

static size_t read_fill(const char *kind, const uint64_t *words, CuMemsetNode *fill) {
    bool has_rows = starts_with(kind, "D2D");
    const char *bits = kind + (has_rows ? strlen("D2D") : strlen("D"));
    unsigned element_bytes = 1;
    if (*bits != '8')
        element_bytes = *bits == '1' ? 2 : 4;

    if (has_rows) {
        *fill = (CuMemsetNode){words[0], words[1], (unsigned)words[2], element_bytes, words[3], words[4]};
        return 5;
    }
    *fill = (CuMemsetNode){words[0], 0, (unsigned)words[1], element_bytes, words[2], 1};
    return 3;
}

typedef struct {
    bool is_fill, is_async;
    CuCopy3D copy;
    CuMemsetNode fill;
    AppQueue queue;
} TransferCall;

static bool read_call(const char *name, const uint64_t *words, CuContext context, TransferCall *call) {
    const char *kind = name + strlen("cuMemcpy");
    call->is_fill = starts_with(name, "cuMemset");
    call->is_async = strstr(name, "Async");
    size_t stream_index = call->is_fill ? read_fill(kind, words, &call->fill) : read_copy(kind, words, &call->copy);
    if (!stream_index)
        return false;

    CuStream stream = call->is_async ? (CuStream)(uintptr_t)words[stream_index] : NULL;
    call->queue = cuda_queue(context, stream, strstr(name, "_pt"));
    return true;
}

bool cuda_find_transfer_queue(const char *name, const void *parameters, CuContext context, AppQueue *queue) {
    TransferCall call;
    if (!read_call(name, parameters, context, &call))
        return false;

    *queue = call.queue;
    return true;
}

static bool is_on_current_device(CuAddress address) {
    int current = -1, own = -2;
    driver.CtxGetDevice(&current);
    return is_on_device(address) && !cuda.PointerGetAttribute(&own, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, address) &&
           own == current;
}

bool cuda_describe_device_transfer(const char *name, const void *parameters, AppTransfer *transfer) {
    CuContext context = NULL;
    TransferCall call;
    if (strstr(name, "2D") || strstr(name, "3D") || strstr(name, "HtoD") || strstr(name, "DtoH"))
        return false;
    if (driver.CtxGetCurrent(&context) || !context || !read_call(name, parameters, context, &call))
        return false;

    if (call.is_fill) {
        *transfer = describe_fill(&call.fill, call.queue);
        return is_on_current_device(transfer->to.address);
    }

    *transfer = (AppTransfer){
        TRANSFER_COPY, call.queue, {NULL, call.copy.to.address}, {NULL, call.copy.from.address}, call.copy.row_bytes};
    return is_on_current_device(transfer->to.address) && is_on_current_device(transfer->from.address);
}

void cuda_watch_transfer_call(const char *name, const void *parameters, CuContext context) {
    TransferCall call;
    if (!read_call(name, parameters, context, &call)) {
        watch_unsupported(name);
        return;
    }
    if (call.is_fill) {
        cuda_watch_fill(&call.fill, call.queue);
        return;
    }

    cuda_watch_copy(&call.copy, call.queue);
    if (!call.is_async)
        watch_sync(SYNC_HOST_WAITS_QUEUE, &call.queue, NULL);
}
