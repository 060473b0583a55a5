/* Texture and surface objects among a launch's arguments. A handle is only a small number, so an argument counts as one
 * where it equals a live handle and the kernel's linker name gives it the handle's type. The case then holds a copy of
 * the texels, which is faithful because CUDA does not keep textures coherent with writes during a launch. */
#include <pthread.h>
#include <string.h>

#include "capture/hooks/cuda.h"
#include "compile/signature/demangle.h"

enum { RESOURCE_ARRAY = 0, RESOURCE_MIPMAP = 1, RESOURCE_LINEAR = 2, RESOURCE_PITCHED = 3 };
enum { IN_HOST_MEMORY = 1, IN_DEVICE_MEMORY = 2, IN_ARRAY = 3 };

typedef struct {
    uint64_t handle;
    bool is_surface, has_view;
} Object;

static struct {
    pthread_mutex_t lock;
    Arena arena;
    LIST(Object) objects;
} live = {PTHREAD_MUTEX_INITIALIZER};

typedef struct {
    CuCopySide place;
    size_t extent[3], row_bytes; /* an axis that it lacks has an extent of 0 */
    Scalar element;
    unsigned channels;
} Texels;

void cuda_note_texture(uint64_t handle, bool is_surface, bool has_view) {
    pthread_mutex_lock(&live.lock);
    LIST_PUSH(&live.arena, live.objects, (Object){handle, is_surface, has_view});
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
static size_t find_objects(const KernelArg *arg, Object *found) {
    size_t count = 0;
    pthread_mutex_lock(&live.lock);
    for (size_t at = 0; at + sizeof found->handle <= arg->size_bytes; at += sizeof found->handle)
        LIST_EACH (object, live.objects)
            if (memcmp((const char *)arg->bytes + at, &object->handle, sizeof object->handle) == 0) {
                *found = *object;
                count++;
            }
    pthread_mutex_unlock(&live.lock);
    return count;
}

bool cuda_read_texture(const Region *region, size_t offset_bytes, char *bytes, size_t size_bytes, Error *err) {
    const Texels *texels = region->handle;
    if (texels->place.memory_type == IN_DEVICE_MEMORY && !texels->extent[1])
        return cuda_check(driver.MemcpyDtoH(bytes, texels->place.address + offset_bytes, size_bytes), "read a texture",
                          err);
    for (size_t done = 0; done < size_bytes;) {
        RowBox box = next_box(texels->row_bytes, MAX(texels->extent[1], 1), offset_bytes + done, size_bytes - done);
        CuCopySide host = {
            .memory_type = IN_HOST_MEMORY, .host = bytes + done, .pitch_bytes = box.row_bytes, .rows = box.rows};
        CuCopy3D copy = {texels->place, host, box.row_bytes, box.rows, 1};
        copy.from.x_bytes = box.x_bytes;
        copy.from.y = box.y;
        copy.from.z = box.z;
        if (!cuda_check(driver.Memcpy3D(&copy), "read a texture", err))
            return false;
        done += copy.rows * copy.row_bytes;
    }
    return true;
}

/* Returns what a case cannot say of this resource, or NULL. */
static const char *locate_texels(const CuResource *resource, Texels *texels) {
    enum { LAYERED = 0x01, CUBEMAP = 0x04 };
    static const struct {
        int format;
        Scalar element;
    } formats[] = {{0x01, SCALAR_U8},  {0x02, SCALAR_U16}, {0x03, SCALAR_U32}, {0x08, SCALAR_I8},
                   {0x09, SCALAR_I16}, {0x0a, SCALAR_I32}, {0x10, SCALAR_F16}, {0x20, SCALAR_F32}};
    CuArrayShape shape = {.format = resource->linear.format, .channels = resource->linear.channels};
    if (resource->type == RESOURCE_MIPMAP ||
        (resource->type == RESOURCE_ARRAY && driver.Array3DGetDescriptor(&shape, resource->array)))
        return "mipmaps";
    if (shape.flags & (LAYERED | CUBEMAP))
        return "layers or a cube's faces";
    size_t row = 0;
    while (row < COUNT(formats) && formats[row].format != shape.format)
        row++;
    if (row == COUNT(formats))
        return "a packed format";
    size_t texel_bytes = shape.channels * scalars[formats[row].element].size_bytes;
    *texels = (Texels){.element = formats[row].element, .channels = shape.channels};
    if (resource->type == RESOURCE_ARRAY) {
        texels->place = (CuCopySide){.memory_type = IN_ARRAY, .array = resource->array};
        memcpy(texels->extent, shape.extent, sizeof shape.extent);
    } else if (resource->type == RESOURCE_PITCHED) {
        texels->place = (CuCopySide){.memory_type = IN_DEVICE_MEMORY,
                                     .address = resource->pitched.address,
                                     .pitch_bytes = resource->pitched.pitch_bytes,
                                     .rows = resource->pitched.extent[1]};
        memcpy(texels->extent, resource->pitched.extent, sizeof resource->pitched.extent);
    } else {
        texels->place = (CuCopySide){.memory_type = IN_DEVICE_MEMORY, .address = resource->linear.address};
        texels->extent[0] = resource->linear.size_bytes / texel_bytes;
    }
    texels->row_bytes = texels->extent[0] * texel_bytes;
    return NULL;
}

/* As locate_texels, for the way that it is sampled. */
static const char *add_sampling(Text *value, const CuSampling *sampling, const Texels *texels) {
    enum { READ_AS_INTEGER = 1, UNIT_COORDINATES = 2, SRGB = 0x10, EDGE_IS_CLAMP = 1, EDGE_IS_BORDER = 3 };
    static const char *const edges[] = {"wrap", "clamp", "mirror", "border"};
    bool is_fetched = texels->place.memory_type == IN_DEVICE_MEMORY && !texels->extent[1];
    bool has_unit_coordinates = !is_fetched && sampling->flags & UNIT_COORDINATES;
    int edge = -1;
    for (int axis = 0; axis < 3 && texels->extent[axis] && !is_fetched; axis++) {
        /* Wrapping and mirroring need unit coordinates; without them the hardware clamps. */
        int own =
            has_unit_coordinates || sampling->edges[axis] == EDGE_IS_BORDER ? sampling->edges[axis] & 3 : EDGE_IS_CLAMP;
        if (edge >= 0 && own != edge)
            return "an address mode for each axis";
        edge = own;
    }
    for (size_t i = 0; edge == EDGE_IS_BORDER && i < COUNT(sampling->border); i++)
        if (sampling->border[i] != 0)
            return "a border colour";
    if (sampling->flags & SRGB)
        return "sRGB values";
    bool reads_fractions = !scalar_is_float(texels->element) && scalars[texels->element].size_bytes < 4 &&
                           !(sampling->flags & READ_AS_INTEGER);
    text_format(value, ":%s%s%s%s", edge < 0 ? "fetch" : edges[edge], sampling->filter && !is_fetched ? ":linear" : "",
                has_unit_coordinates ? ":unit-coordinates" : "", reads_fractions ? ":normalized" : "");
    return NULL;
}

static void add_texels(Recording *recording, const char *name, Texels *texels) {
    Arena *arena = &recording->arena;
    Text dimensions = {.arena = arena};
    for (int axis = 0; axis < 3 && texels->extent[axis]; axis++)
        text_format(&dimensions, "%s%zu", axis ? "x" : "", texels->extent[axis]);
    case_set_entry(&recording->subject, "dimensions", name, text_string(&dimensions));
    case_set_entry(&recording->subject, place_join(arena, "parameters", name), "type", scalars[texels->element].name);
    LIST_PUSH(arena, recording->regions,
              (Region){REGION_OTHER, name, 0, texels->row_bytes * MAX(texels->extent[1], 1) * MAX(texels->extent[2], 1),
                       texels});
}

static bool record_object(Recording *recording, Object object, size_t index) {
    Arena *arena = &recording->arena;
    const char *kind = object.is_surface ? "surface" : "texture", *name = arena_format(arena, "texels%zu", index);
    Texels *texels = NEW(arena, Texels);
    CuResource resource;
    CuSampling sampling;
    if (!cuda_check(object.is_surface ? driver.SurfObjectGetResourceDesc(&resource, object.handle)
                                      : driver.TexObjectGetResourceDesc(&resource, object.handle) ||
                                            driver.TexObjectGetTextureDesc(&sampling, object.handle),
                    "ask about a texture", &recording->err))
        return false;
    Text value = {.arena = arena};
    const char *obstacle = object.has_view ? "a resource view" : locate_texels(&resource, texels);
    text_format(&value, "%s:@%s:channels=%u", kind, name, texels->channels);
    if (obstacle || (!object.is_surface && (obstacle = add_sampling(&value, &sampling, texels))))
        return fail(&recording->err, STATUS_BAD_INPUT, "argument %zu is a %s with %s, which a case cannot hold", index,
                    kind, obstacle);
    add_texels(recording, name, texels);
    recording_set_argument(recording, index, text_string(&value));
    return true;
}

bool cuda_record_textures(Recording *recording, const char *symbol, const KernelArg *args, size_t count) {
    const char *parameters = name_demangle(&recording->arena, symbol).parameters;
    Strings types = parameters ? split_outside_brackets(&recording->arena, parameters, ',') : (Strings){0};
    for (size_t i = 0; i < count; i++) {
        Object object = {0};
        size_t object_count = find_objects(&args[i], &object);
        const char *type = types.count == count ? types.items[i] + (i > 0) : NULL; /* after its space */
        if (!object_count || (type && (ends_with(type, "*") || equal(type, "long") || equal(type, "unsigned long") ||
                                       equal(type, "long long"))))
            continue;
        if (object_count > 1 || !equal(type, "unsigned long long"))
            recording_warn(recording,
                           "argument %zu may hold a texture or surface object, which is not captured; give it as "
                           "texture:@NAME",
                           i);
        else if (!record_object(recording, object, i))
            return false;
    }
    return true;
}
