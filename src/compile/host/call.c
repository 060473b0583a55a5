/* Loads a host function's object, and calls it through libffi. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/map.h"
#include "compile/host/host_code.h"

enum { MOST_STRUCT_MEMBERS = 4096 };

static ffi_type *ffi_type_of(Arena *arena, const Type *type);

static ffi_type *ffi_aggregate(Arena *arena, const Type *type) {
    size_t count = type->kind == TYPE_ARRAY ? type->count : type->fields.count;
    if (count == 0 || count > MOST_STRUCT_MEMBERS || type->is_wide_integer)
        return NULL;

    ffi_type *aggregate = NEW(arena, ffi_type);
    *aggregate = (ffi_type){.type = FFI_TYPE_STRUCT, .elements = NEW_ARRAY(arena, ffi_type *, count + 1)};
    for (size_t i = 0; i < count; i++) {
        const Type *member = type->kind == TYPE_ARRAY ? type->element : type->fields.items[i].type;
        aggregate->elements[i] = ffi_type_of(arena, member);
        if (!aggregate->elements[i])
            return NULL;
    }

    /* libffi knows no unions, bit fields or packing, all of which show as a layout that differs. */
    size_t *offsets = NEW_ARRAY(arena, size_t, count);
    if (ffi_get_struct_offsets(FFI_DEFAULT_ABI, aggregate, offsets) != FFI_OK || aggregate->size != type->size_bytes)
        return NULL;
    for (size_t i = 0; i < type->fields.count; i++)
        if (offsets[i] != type->fields.items[i].offset_bytes || type->fields.items[i].bit_size)
            return NULL;
    return aggregate;
}

static ffi_type *ffi_type_of(Arena *arena, const Type *type) {
    /* The narrow floats are structs of one integer. */
    static ffi_type *const of_scalar[SCALAR_COUNT] = {
        [SCALAR_BOOL] = &ffi_type_uint8,  [SCALAR_I8] = &ffi_type_sint8,   [SCALAR_U8] = &ffi_type_uint8,
        [SCALAR_I16] = &ffi_type_sint16,  [SCALAR_U16] = &ffi_type_uint16, [SCALAR_I32] = &ffi_type_sint32,
        [SCALAR_U32] = &ffi_type_uint32,  [SCALAR_I64] = &ffi_type_sint64, [SCALAR_U64] = &ffi_type_uint64,
        [SCALAR_E4M3] = &ffi_type_uint8,  [SCALAR_E5M2] = &ffi_type_uint8, [SCALAR_F16] = &ffi_type_uint16,
        [SCALAR_BF16] = &ffi_type_uint16, [SCALAR_F32] = &ffi_type_float,  [SCALAR_F64] = &ffi_type_double,
    };

    switch (type->kind) {
    case TYPE_SCALAR:
    case TYPE_ENUM:
        return ends_with(type->name, "_Float16") || ends_with(type->name, "__bf16") ? NULL : of_scalar[type->scalar];
    case TYPE_POINTER:
        return &ffi_type_pointer;
    case TYPE_TEXTURE:
    case TYPE_SURFACE:
        return &ffi_type_uint64;
    case TYPE_ARRAY:
    case TYPE_STRUCT:
        return ffi_aggregate(arena, type);
    default:
        return NULL;
    }
}

bool host_prepare_call(Arena *arena, HostFunction *function, Error *err) {
    size_t count = function->parameters.count;
    ffi_type **types = NEW_ARRAY(arena, ffi_type *, count + 1);
    for (size_t i = 0; i < count; i++) {
        const Field *parameter = &function->parameters.items[i];
        types[i] = ffi_type_of(arena, parameter->type);
        if (!types[i])
            return fail(err, STATUS_BAD_INPUT, "cannot pass '%s' to the host function %s by value; take a pointer",
                        type_declaration(arena, parameter->type, parameter->name), function->name);
    }

    ffi_type *result = function->result->kind == TYPE_VOID ? &ffi_type_void : ffi_type_of(arena, function->result);
    if (!result || ffi_prep_cif(&function->code->call, FFI_DEFAULT_ABI, (unsigned)count, result, types) != FFI_OK)
        return fail(err, STATUS_BAD_INPUT, "cannot take a result of type %s from the host function %s",
                    function->result->name, function->name);
    return true;
}

/* The descriptor stays open, because the loader knows an object by its path. */
static void *open_object(Bytes object, Error *err) {
    int descriptor = memfd_create("host function", MFD_CLOEXEC);
    if (descriptor < 0 || write(descriptor, object.data, object.size_bytes) != (ssize_t)object.size_bytes) {
        fail_errno(err, "cannot load it");
        close(descriptor);
        return NULL;
    }

    char path[64];
    snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        fail(err, STATUS_BAD_INPUT, "cannot load it: %s", dlerror());
        close(descriptor);
    }
    return library;
}

/* An object is loaded once, however many cases use it, so what it keeps in static variables is made once too. */
static void *find_or_open(Bytes object, Error *err) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static Arena arena;
    static Map loaded;
    Hash hash = {0};
    hash_add(&hash, object.data, object.size_bytes);

    pthread_mutex_lock(&lock);
    const char *key = hash_hex(&arena, hash);
    void *library = map_get(&loaded, key);
    if (!library) {
        library = open_object(object, err);
        map_put(&arena, &loaded, key, library);
    }
    pthread_mutex_unlock(&lock);
    return library;
}

bool host_load(HostFunction *function, Device *device, Error *err) {
    struct HostCode *code = function->code;
    void *library = find_or_open(code->object, err);
    if (!library)
        return error_context(err, "host function %s", function->name);

    void *last_error = dlsym(library, HOST_ERROR_SYMBOL), *adopt_address = dlsym(library, "lathe_runtime_adopt");
    void (*adopt)(Device * device);
    memcpy((void *)&code->function, dlsym(library, HOST_POINTER_SYMBOL), sizeof code->function);
    memcpy((void *)&code->last_error, (void *)&last_error, sizeof last_error);
    memcpy((void *)&adopt, (void *)&adopt_address, sizeof adopt_address);
    if (!device)
        return true;

    if (adopt && device->info.route == ROUTE_TRANSLATED)
        adopt(device);
    device->has_nested_launches |= launches_from_kernels(code->object);
    /* NVIDIA's runtime takes the context that is current on the thread, and any call to the back end makes it so. */
    return !device_capabilities(&device->info)->has_nvidia_stack || device->backend->finish(device, err);
}

bool host_call(const HostFunction *function, void **values, void *result, Error *err) {
    struct HostCode *code = function->code;
    ffi_call(&code->call, code->function, result, values);

    /* A <<<...>>> launch that is refused tells nobody. */
    const char *refusal = code->last_error ? code->last_error() : NULL;
    return !refusal ||
           fail(err, STATUS_LAUNCH_FAILED, "a CUDA call in the host function %s failed: %s", function->name, refusal);
}
