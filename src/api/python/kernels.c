/* Kernels that are launched in the user's process, on the user's own memory and stream. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "api/python/binding.h"
#include "device/cuda/sharing.h"
#include "device/import.h"
#include "plan/plan.h"
#include "report/program.h"

/* Opened once for all kernels, since an OpenCL context is slow to make. */
typedef struct SharedDevice {
    struct SharedDevice *next;
    Device *device;
    pthread_mutex_t lock; /* a back end is for one thread at a time */
    void *stream;         /* that of the latest launch, with its queue */
    DeviceQueue *queue;
} SharedDevice;

typedef struct LoadedKernel {
    Arena arena;
    SharedDevice *shared;
    Module *module;
    Kernel *kernel;
    Fields parameters;

    /* Room for one launch. */
    KernelArg *args;
    const PointerArgument **host_arrays; /* for each parameter; NULL unless it points at the host */
    Import *imports;
} LoadedKernel;

static SharedDevice *share_device(const DeviceInfo *info, Error *err) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static SharedDevice *all;
    pthread_mutex_lock(&lock);

    SharedDevice *shared = all;
    for (; shared; shared = shared->next) {
        const DeviceInfo *open = &shared->device->info;
        if (open->route == info->route && open->platform == info->platform && open->index == info->index)
            break;
    }

    Device *device = shared ? NULL : device_open(info, err);
    if (device) {
        shared = must_allocate(sizeof *shared);
        *shared = (SharedDevice){all, device, PTHREAD_MUTEX_INITIALIZER};
        all = shared;
    }
    pthread_mutex_unlock(&lock);
    return shared;
}

static bool load(LoadedKernel *loaded, Plan *plan, Error *err) {
    Device *device = loaded->shared->device;
    Unit *unit = plan->units.items[0];
    loaded->module = program_load(&loaded->arena, device, &unit->request, &unit->program, err);
    if (!loaded->module || !plan_take_signatures(plan, err))
        return false;

    const KernelInfo *info = plan->launches.items[0].info;
    loaded->kernel = device->backend->find_kernel(device, loaded->module, info->symbol, err);
    loaded->parameters = info->parameters;
    loaded->args = NEW_ARRAY(&loaded->arena, KernelArg, info->parameters.count + 1);
    loaded->host_arrays = NEW_ARRAY(&loaded->arena, const PointerArgument *, info->parameters.count + 1);
    loaded->imports = NEW_ARRAY(&loaded->arena, Import, info->parameters.count + 1);
    return loaded->kernel != NULL;
}

static json_t *default_block(Plan *plan) {
    uint32_t block[3];
    Error ignored; /* it may depend on arguments, and then each launch gives one */
    names_open(&plan->names);
    if (!case_get(plan->names.subject, "block") || !names_block(&plan->names, NULL, block, &ignored))
        return json_null();
    return json_pack("[iii]", (int)block[0], (int)block[1], (int)block[2]);
}

static json_t *describe(Arena *arena, const LoadedKernel *loaded, Plan *plan) {
    const DeviceInfo *device = &loaded->shared->device->info;
    const Launch *launch = &plan->launches.items[0];
    const json_t *program = program_to_json(arena, &launch->unit->program, device, (OccupancyQuery){0});
    const json_t *kernel = json_array_get(json_object_get(program, "kernels"), launch->kernel_index);

    json_t *parameters = json_object_get(kernel, "parameters");
    for (size_t i = 0; i < loaded->parameters.count; i++)
        json_object_set_new(json_array_get(parameters, i), "is_local",
                            json_boolean(loaded->parameters.items[i].type->is_local));

    return json_pack("{so so sO si so}", "handle", json_handle(loaded), "name", json_text(launch->name), "parameters",
                     parameters, "cuda_device", device_capabilities(device)->has_nvidia_stack ? device->index : -1,
                     "block", default_block(plan));
}

static json_t *open_kernel(LoadedKernel *loaded, const json_t *request, Error *err) {
    Arena *arena = &loaded->arena;
    Case subject;
    DeviceChoice choice;
    DeviceInfo device;
    if (!read_case(arena, json_object_get(request, "case"), &subject, err) ||
        !read_device_choice(request, &choice, err))
        return NULL;
    if (!device_select(choice, case_language(&subject), &device, err))
        return NULL;

    Plan plan;
    Text log = {.arena = arena};
    PlanInputs inputs = {.subject = &subject,
                         .options = &(TrialOptions){0},
                         .device = &device,
                         .result = json_keep(arena, result_new()),
                         .dependencies = &(Strings){0},
                         .language = device_capabilities(&device)->language};
    plan_open(&plan, arena, inputs, PLAN_CASE, NULL);
    if (!plan_before_build(&plan, CODE_KERNELS, err))
        return NULL;
    if (plan.steps.count != 1 || plan.launches.items[0].host) {
        fail(err, STATUS_BAD_INPUT, "the case must be one kernel, not several steps or a host function");
        return NULL;
    }
    if (!plan_compile(&plan, &log, err))
        return NULL;

    loaded->shared = share_device(&device, err);
    if (!loaded->shared)
        return NULL;
    pthread_mutex_lock(&loaded->shared->lock);
    bool ok = load(loaded, &plan, err);
    pthread_mutex_unlock(&loaded->shared->lock);
    return ok ? describe(arena, loaded, &plan) : NULL;
}

static void close_kernel(LoadedKernel *loaded) {
    if (loaded->module) {
        Device *device = loaded->shared->device;
        pthread_mutex_lock(&loaded->shared->lock);
        device->backend->unload(device, loaded->module);
        pthread_mutex_unlock(&loaded->shared->lock);
    }
    arena_free(&loaded->arena);
    free(loaded);
}

json_t *verb_open_kernel(Arena *arena, const json_t *request, Error *err) {
    (void)arena;
    void *context = cuda_save_context();
    LoadedKernel *loaded = must_allocate(sizeof *loaded);
    json_t *description = open_kernel(loaded, request, err);
    if (!description)
        close_kernel(loaded);
    cuda_restore_context(context);
    return description;
}

json_t *verb_close_kernel(Arena *arena, const json_t *request, Error *err) {
    (void)arena, (void)err;
    void *context = cuda_save_context();
    close_kernel(json_get_handle(request, "kernel"));
    cuda_restore_context(context);
    return json_null();
}

/* Returns whether any argument is an array on the host. Those are left for import_host_arrays. */
static bool read_arguments(LoadedKernel *loaded, const char *bytes) {
    bool has_addresses = device_capabilities(&loaded->shared->device->info)->has_addresses, has_host_arrays = false;
    for (size_t i = 0; i < loaded->parameters.count; i++) {
        const Type *type = loaded->parameters.items[i].type;
        loaded->host_arrays[i] = NULL;
        if (type->kind != TYPE_POINTER) {
            loaded->args[i] = (KernelArg){.kind = ARG_BYTES, .bytes = bytes, .size_bytes = type->size_bytes};
            bytes += ROUND_UP(type->size_bytes, 8);
            continue;
        }

        const PointerArgument *pointer = (const PointerArgument *)bytes;
        bytes += sizeof *pointer;
        if (type->is_local) {
            loaded->args[i] = (KernelArg){.kind = ARG_LOCAL, .size_bytes = pointer->address};
        } else if (pointer->host_bytes) {
            loaded->host_arrays[i] = pointer;
            has_host_arrays = true;
        } else if (has_addresses) {
            loaded->args[i] = (KernelArg){.kind = ARG_BYTES, .bytes = pointer, .size_bytes = sizeof(uint64_t)};
        } else {
            loaded->args[i] = (KernelArg){.kind = ARG_MEMORY}; /* null */
        }
    }
    return has_host_arrays;
}

/* The least range that holds a host array, and all that overlap it, directly or through each other. */
static Import overlapping_range(const LoadedKernel *loaded, const PointerArgument *array) {
    uint64_t start = array->host_start, end = start + array->host_bytes;
    bool is_read_only = true;
    for (size_t pass = 0; pass < loaded->parameters.count; pass++)
        for (size_t i = 0; i < loaded->parameters.count; i++) {
            const PointerArgument *other = loaded->host_arrays[i];
            if (!other || other->host_start >= end || other->host_start + other->host_bytes <= start)
                continue;

            start = MIN(start, other->host_start);
            end = MAX(end, other->host_start + other->host_bytes);
            is_read_only &= loaded->parameters.items[i].type->element->is_const;
        }
    return (Import){.pointer = (void *)(uintptr_t)start, .size_bytes = end - start, .is_read_only = is_read_only};
}

static bool import_host_arrays(LoadedKernel *loaded, size_t *import_count, Error *err) {
    for (size_t i = 0; i < loaded->parameters.count; i++) {
        const PointerArgument *array = loaded->host_arrays[i];
        if (!array)
            continue;

        Import range = overlapping_range(loaded, array), *import = loaded->imports;
        while (import < loaded->imports + *import_count && import->pointer != range.pointer)
            import++;
        if (import == loaded->imports + *import_count) {
            *import = range;
            if (!import_begin(loaded->shared->device, import, err))
                return false;
            ++*import_count;
        }

        loaded->args[i] = (KernelArg){
            .kind = ARG_MEMORY, .memory = &import->memory, .offset_bytes = array->address - (uintptr_t)import->pointer};
    }
    return true;
}

static bool launch_on_host_arrays(LoadedKernel *loaded, const LaunchShape *shape, Error *err) {
    Device *device = loaded->shared->device;
    size_t import_count = 0;
    bool ok = import_host_arrays(loaded, &import_count, err);
    ok =
        ok && device->backend->launch(device, NULL, loaded->kernel, shape, loaded->args, loaded->parameters.count, err);
    ok = ok && device->backend->finish(device, err);

    for (size_t i = 0; i < import_count; i++) {
        Error later; /* the first error is the one to report */
        loaded->imports[i].is_read_only |= !ok;
        ok &= import_end(device, &loaded->imports[i], ok ? err : &later);
    }
    return ok;
}

static bool use_stream(SharedDevice *shared, void *stream, Error *err) {
    if (stream == shared->stream)
        return true;

    Device *device = shared->device;
    if (shared->queue)
        device->backend->release_queue(device, shared->queue);
    shared->queue = stream ? device->backend->import_queue(device, stream, err) : NULL;
    shared->stream = shared->queue ? stream : NULL;
    return shared->stream == stream;
}

static bool launch(const LaunchHead *message, Error *err) {
    LoadedKernel *loaded = message->kernel;
    Device *device = loaded->shared->device;
    LaunchShape shape = {.shared_bytes = message->shared_bytes};
    for (int axis = 0; axis < 3; axis++) {
        shape.grid[axis] = (uint32_t)message->grid[axis];
        shape.block[axis] = (uint32_t)message->block[axis];
    }

    if (read_arguments(loaded, (const char *)(message + 1)))
        return launch_on_host_arrays(loaded, &shape, err);
    if (!use_stream(loaded->shared, message->stream, err))
        return false;
    return device->backend->launch(device, loaded->shared->queue, loaded->kernel, &shape, loaded->args,
                                   loaded->parameters.count, err);
}

const char *lathe_py_launch(const LaunchHead *message) {
    Error err;
    SharedDevice *shared = message->kernel->shared;
    void *context = cuda_save_context();

    pthread_mutex_lock(&shared->lock);
    bool ok = launch(message, &err);
    pthread_mutex_unlock(&shared->lock);

    cuda_restore_context(context);
    return message_unless(ok, &err);
}
