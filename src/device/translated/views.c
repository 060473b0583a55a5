/* Textures and surfaces. Lathe's CUDA headers sample in software, from a descriptor in global memory whose address is
 * the object. So a view holds no copy, and is always up to date. */
#include "device/limits.h"
#include "device/translated/state.h"

#include <stdlib.h>

/* The same layout as __lathe_texture in the CUDA headers, which this layer may not include. */
typedef struct {
    uint64_t data, row_bytes, slice_bytes;
    int32_t extent[3], stored_bytes, channels, channel_bytes, kind, normalized_values;
    int32_t normalized_coordinates, linear_filter, address_mode[3];
    float border[4];
} TextureDescriptor;

typedef struct {
    View view;
    uint64_t object;
} TranslatedView;

static bool check_texture(const ViewShape *shape, Error *err) {
    const char *kind = view_kind_name(shape->kind);
    const ScalarInfo *element = &scalars[shape->element];
    bool is_float = scalar_is_float(shape->element);

    if (shape->kind != VIEW_TEXTURE && shape->kind != VIEW_SURFACE)
        return fail(err, STATUS_BAD_INPUT, "a CUDA kernel on OpenCL takes no %s; it has textures and surfaces", kind);
    if (shape->rank > 3 || shape->channels == 3 || shape->channels > 4)
        return fail(err, STATUS_BAD_INPUT, "a %s has at most 3 dimensions, and 1, 2 or 4 channels", kind);
    if (element->size_bytes > 4 || (is_float && shape->element != SCALAR_F32 && shape->element != SCALAR_F16))
        return fail(err, STATUS_BAD_INPUT, "a %s cannot hold %s", kind, element->name);
    if (!is_float && (shape->normalized_values ? element->size_bytes == 4 : shape->linear_filter))
        return fail(err, STATUS_BAD_INPUT,
                    "only integers of 8 or 16 bits are read as fractions, and only fractions are filtered");
    return check_view_fits(shape, err);
}

static TextureDescriptor describe(const ViewShape *shape) {
    static const int32_t cuda_modes[] = {[EDGE_WRAP] = 0, [EDGE_CLAMP] = 1, [EDGE_MIRROR] = 2, [EDGE_BORDER] = 3};
    const ScalarInfo *element = &scalars[shape->element];
    bool is_float = scalar_is_float(shape->element), is_fraction = shape->normalized_values && !is_float;
    int32_t channels = MAX(shape->channels, 1), texel_bytes = channels * element->size_bytes;
    EdgeMode edge = shape->normalized_coordinates || shape->edge == EDGE_BORDER ? shape->edge : EDGE_CLAMP;

    TextureDescriptor descriptor = {
        .data = shape->memory->address + shape->offset_bytes,
        .row_bytes = shape->extent[0] * texel_bytes,
        .stored_bytes = is_fraction ? 0 : texel_bytes,
        .channels = channels,
        .channel_bytes = element->size_bytes,
        .kind = is_float ? 2 : !element->is_signed,
        .normalized_values = is_fraction,
        .normalized_coordinates = shape->normalized_coordinates,
        .linear_filter = shape->linear_filter,
    };

    if (shape->rank > 1)
        descriptor.row_bytes = shape->pitch_bytes[0];
    if (shape->rank > 2)
        descriptor.slice_bytes = shape->pitch_bytes[1];

    for (unsigned axis = 0; axis < 3; axis++) {
        descriptor.extent[axis] = axis < shape->rank ? MIN(shape->extent[axis], INT32_MAX) : 1;
        descriptor.address_mode[axis] = cuda_modes[edge];
    }
    return descriptor;
}

View *translated_create_view(Device *device, const ViewShape *shape, Error *err) {
    AddressSpace *memory = &translated_device(device)->memory;
    if (!check_texture(shape, err))
        return NULL;

    TranslatedView *view = calloc(1, sizeof *view);
    if (!view) {
        fail(err, STATUS_LAUNCH_FAILED, "too little host memory");
        return NULL;
    }

    TextureDescriptor descriptor = describe(shape);
    view->view.arg = (KernelArg){ARG_BYTES, &view->object, sizeof view->object};
    if (address_space_allocate(memory, sizeof descriptor, &view->object, err) &&
        address_space_write(memory, view->object, &descriptor, sizeof descriptor, err))
        return &view->view;

    translated_release_view(device, &view->view);
    return NULL;
}

bool translated_sync_view(Device *device, View *view, bool to_buffer, Error *err) {
    (void)device, (void)view, (void)to_buffer, (void)err;
    return true;
}

void translated_release_view(Device *device, View *view) {
    address_space_release(&translated_device(device)->memory, ((TranslatedView *)view)->object);
    free(view);
}
