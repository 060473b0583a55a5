#include "hooks/cuda/textures.h"

#include <pthread.h>
#include <string.h>

#include "capture/record/recording.h"
#include "compile/signature/demangle.h"
#include "hooks/cuda/driver.h"
#include "hooks/hooks.h"

typedef struct {
    uint64_t handle;
    bool is_surface, has_view;
} TextureObject;

static struct {
    pthread_mutex_t lock;
    Arena arena;
    LIST(TextureObject) objects;
} live = {PTHREAD_MUTEX_INITIALIZER};

typedef struct {
    CuCopySide place;
    size_t extent[3], row_bytes; /* an axis that it lacks has an extent of 0 */
    Scalar element;
    unsigned channels;
} Texels;

void cuda_note_texture(uint64_t handle, bool is_surface, bool has_view) {
    pthread_mutex_lock(&live.lock);
    LIST_PUSH(&live.arena, live.objects, (TextureObject){handle, is_surface, has_view});
    pthread_mutex_unlock(&live.lock);
}

void cuda_forget_texture(uint64_t handle, bool is_surface) {
    pthread_mutex_lock(&live.lock);
    for (size_t i = live.objects.count; i-- > 0;)
        if (live.objects.items[i].handle == handle && live.objects.items[i].is_surface == is_surface)
            live.objects.items[i] = live.objects.items[--live.objects.count];
    pthread_mutex_unlock(&live.lock);
}

/* Returns how many live objects have a word of the argument as their handle. */
static size_t find_objects(const AppArgument *argument, TextureObject *found) {
    size_t count = 0;
    pthread_mutex_lock(&live.lock);
    for (size_t at = 0; at + sizeof found->handle <= argument->size_bytes; at += sizeof found->handle)
        LIST_EACH (object, live.objects)
            if (memcmp((const char *)argument->bytes + at, &object->handle, sizeof object->handle) == 0) {
                *found = *object;
                count++;
            }
    pthread_mutex_unlock(&live.lock);
    return count;
}

/* Linear memory, which tex1Dfetch reads with no sampling. */
static bool is_fetched(const Texels *texels) {
    return texels->place.memory_type == CU_MEMORYTYPE_DEVICE && !texels->extent[1];
}

static CuResult copy_texels(const Texels *texels, size_t offset_bytes, char *bytes, size_t size_bytes) {
    if (is_fetched(texels))
        return driver.MemcpyDtoH(bytes, texels->place.address + offset_bytes, size_bytes);

    CuResult result = 0;
    for (size_t done = 0; !result && done < size_bytes;) {
        RowBox box = next_box(texels->row_bytes, MAX(texels->extent[1], 1), offset_bytes + done, size_bytes - done);
        CuCopySide host = {
            .memory_type = CU_MEMORYTYPE_HOST, .host = bytes + done, .pitch_bytes = box.row_bytes, .rows = box.rows};
        CuCopy3D copy = {texels->place, host, box.row_bytes, box.rows, 1};
        copy.from.x_bytes = box.x_bytes;
        copy.from.y = box.y;
        copy.from.z = box.z;

        result = driver.Memcpy3D(&copy);
        done += copy.rows * copy.row_bytes;
    }
    return result;
}

static bool read_texels(const AppQueue *queue, const Region *region, size_t offset_bytes, char *bytes,
                        size_t size_bytes, Error *err) {
    own_call_depth++;
    cuda.CtxSetCurrent(queue->context);
    CuResult result = copy_texels(region->image, offset_bytes, bytes, size_bytes);
    own_call_depth--;
    return cuda_check(result, "read a texture", err);
}

static bool find_element_type(int format, Scalar *element) {
    static const struct {
        int format;
        Scalar element;
    } formats[] = {{CU_AD_FORMAT_UNSIGNED_INT8, SCALAR_U8},   {CU_AD_FORMAT_UNSIGNED_INT16, SCALAR_U16},
                   {CU_AD_FORMAT_UNSIGNED_INT32, SCALAR_U32}, {CU_AD_FORMAT_SIGNED_INT8, SCALAR_I8},
                   {CU_AD_FORMAT_SIGNED_INT16, SCALAR_I16},   {CU_AD_FORMAT_SIGNED_INT32, SCALAR_I32},
                   {CU_AD_FORMAT_HALF, SCALAR_F16},           {CU_AD_FORMAT_FLOAT, SCALAR_F32}};

    for (size_t i = 0; i < COUNT(formats); i++)
        if (formats[i].format == format) {
            *element = formats[i].element;
            return true;
        }
    return false;
}

/* Returns what a case cannot say of this resource, or NULL. */
static const char *locate_texels(const CuResource *resource, Texels *texels) {
    CuArrayShape shape = {.format = resource->linear.format, .channels = resource->linear.channels};
    if (resource->type == CU_RESOURCE_TYPE_MIPMAPPED_ARRAY)
        return "mipmaps";
    if (resource->type == CU_RESOURCE_TYPE_ARRAY && driver.Array3DGetDescriptor(&shape, resource->array))
        return "mipmaps";
    if (shape.flags & (CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP))
        return "layers or a cube's faces";
    if (!find_element_type(shape.format, &texels->element))
        return "a packed format";

    size_t texel_bytes = shape.channels * scalars[texels->element].size_bytes;
    if (resource->type == CU_RESOURCE_TYPE_ARRAY) {
        texels->place = (CuCopySide){.memory_type = CU_MEMORYTYPE_ARRAY, .array = resource->array};
        memcpy(texels->extent, shape.extent, sizeof shape.extent);
    } else if (resource->type == CU_RESOURCE_TYPE_PITCH2D) {
        texels->place = (CuCopySide){.memory_type = CU_MEMORYTYPE_DEVICE,
                                     .address = resource->pitched.address,
                                     .pitch_bytes = resource->pitched.pitch_bytes,
                                     .rows = resource->pitched.extent[1]};
        memcpy(texels->extent, resource->pitched.extent, sizeof resource->pitched.extent);
    } else {
        texels->place = (CuCopySide){.memory_type = CU_MEMORYTYPE_DEVICE, .address = resource->linear.address};
        texels->extent[0] = resource->linear.size_bytes / texel_bytes;
    }

    texels->channels = shape.channels;
    texels->row_bytes = texels->extent[0] * texel_bytes;
    return NULL;
}

/* Wrapping and mirroring need unit coordinates; without them the hardware clamps. */
static int edge_of(const CuSampling *sampling, int axis, bool has_unit_coordinates) {
    if (has_unit_coordinates || sampling->edges[axis] == CU_TR_ADDRESS_MODE_BORDER)
        return sampling->edges[axis] & 3;
    return CU_TR_ADDRESS_MODE_CLAMP;
}

/* As locate_texels, for the way that the texture is sampled. */
static const char *add_sampling(Text *value, const CuSampling *sampling, const Texels *texels) {
    static const char *const edges[] = {"wrap", "clamp", "mirror", "border"};
    if (sampling->flags & CU_TRSF_SRGB)
        return "sRGB values";

    if (is_fetched(texels)) {
        text_add(value, ":fetch");
    } else {
        bool has_unit_coordinates = sampling->flags & CU_TRSF_NORMALIZED_COORDINATES;
        int edge = edge_of(sampling, 0, has_unit_coordinates);
        for (int axis = 1; axis < 3 && texels->extent[axis]; axis++)
            if (edge_of(sampling, axis, has_unit_coordinates) != edge)
                return "an address mode for each axis";
        for (size_t i = 0; edge == CU_TR_ADDRESS_MODE_BORDER && i < COUNT(sampling->border); i++)
            if (sampling->border[i] != 0)
                return "a border colour";

        text_format(value, ":%s", edges[edge]);
        if (sampling->filter)
            text_add(value, ":linear");
        if (has_unit_coordinates)
            text_add(value, ":unit-coordinates");
    }

    bool is_small_integer = !scalar_is_float(texels->element) && scalars[texels->element].size_bytes < 4;
    if (is_small_integer && !(sampling->flags & CU_TRSF_READ_AS_INTEGER))
        text_add(value, ":normalized");
    return NULL;
}

static void add_texels(Recording *recording, const char *name, Texels *texels) {
    Arena *arena = &recording->arena;
    Text dimensions = {.arena = arena};
    for (int axis = 0; axis < 3 && texels->extent[axis]; axis++)
        text_format(&dimensions, "%s%zu", axis ? "x" : "", texels->extent[axis]);
    case_set_entry(&recording->subject, "dimensions", name, text_string(&dimensions));
    case_set_entry(&recording->subject, place_join(arena, "parameters", name), "type", scalars[texels->element].name);

    size_t size_bytes = texels->row_bytes * MAX(texels->extent[1], 1) * MAX(texels->extent[2], 1);
    recording_add_region(
        recording,
        (Region){REGION_OTHER, name, {.size_bytes = size_bytes}, .image = texels, .read_image = read_texels});
}

static CuResult ask_about(TextureObject object, CuResource *resource, CuSampling *sampling) {
    if (object.is_surface)
        return driver.SurfObjectGetResourceDesc(resource, object.handle);

    CuResult result = driver.TexObjectGetResourceDesc(resource, object.handle);
    return result ? result : driver.TexObjectGetTextureDesc(sampling, object.handle);
}

static const char *record_object(Recording *recording, TextureObject object, size_t index) {
    Arena *arena = &recording->arena;
    CuResource resource;
    CuSampling sampling;
    if (!cuda_check(ask_about(object, &resource, &sampling), "ask about a texture", &recording->err))
        return NULL;

    const char *kind = object.is_surface ? "surface" : "texture", *name = arena_format(arena, "texels%zu", index);
    Texels *texels = NEW(arena, Texels);
    const char *obstacle = object.has_view ? "a resource view" : locate_texels(&resource, texels);
    Text value = {.arena = arena};
    text_format(&value, "%s:@%s:channels=%u", kind, name, texels->channels);
    if (!obstacle && !object.is_surface)
        obstacle = add_sampling(&value, &sampling, texels);
    if (obstacle) {
        fail(&recording->err, STATUS_BAD_INPUT, "argument %zu is a %s with %s, which a case cannot hold", index, kind,
             obstacle);
        return NULL;
    }

    add_texels(recording, name, texels);
    return text_string(&value);
}

static bool cannot_be_handle(const char *type) {
    return type &&
           (ends_with(type, "*") || equal(type, "long") || equal(type, "unsigned long") || equal(type, "long long"));
}

bool cuda_record_textures(Recording *recording, const char *symbol, const AppLaunch *launch, const char **values) {
    if (!live.objects.count)
        return true;

    const char *parameters = name_demangle(&recording->arena, symbol).parameters;
    Strings types = parameters ? split_outside_brackets(&recording->arena, parameters, ',') : (Strings){0};
    for (size_t i = 0; i < launch->count; i++) {
        TextureObject object = {0};
        size_t object_count = find_objects(&launch->arguments[i], &object);
        const char *type = types.count == launch->count ? types.items[i] + (i > 0) : NULL; /* after its space */
        if (!object_count || cannot_be_handle(type))
            continue;

        if (object_count > 1 || !equal(type, "unsigned long long")) {
            recording_warn(
                recording,
                "argument %zu may hold a texture or surface object, which is not captured; give it as texture:@NAME",
                i);
            continue;
        }
        if (recording->is_sequence)
            return fail(&recording->err, STATUS_BAD_INPUT,
                        "it has a texture or a surface, which only a single launch may");

        values[i] = record_object(recording, object, i);
        if (!values[i])
            return false;
    }
    return true;
}
