/* From a case to a job that is ready to launch: choose the device, build, bind, allocate. */
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "run/job.h"

enum { DEFAULT_TIMEOUT_SECONDS = 30, DEFAULT_HOST_TIMEOUT_SECONDS = 600, DEFAULT_BUILD_SECONDS = 120 };

Job *job_new(Engine *engine, const Case *subject, TrialOptions options) {
    Job *job = calloc(1, sizeof *job);
    if (!job)
        abort();
    job->engine = engine;
    job->options = options;
    job->subject = case_copy(&job->arena, subject);
    job->result = json_keep(&job->arena, result_new());
    job->log = job->printed = (Text){.arena = &job->arena};
    job->names = (Names){.arena = &job->arena,
                         .subject = &job->subject,
                         .scope = "",
                         .device = &job->device,
                         .options = &job->options,
                         .result = job->result,
                         .dependencies = &job->dependencies};
    return job;
}

Job *job_new_child(Job *parent, const char *scope) {
    Job *job = job_new(parent->engine, &parent->subject,
                       (TrialOptions){.no_helper_kernels = parent->options.no_helper_kernels});
    job->id = parent->id;
    job->parent = parent;
    job->names.scope = scope;
    job->names.parent = &parent->names;
    return job;
}

void job_free(Job *job) {
    if (!job)
        return;
    job_free(job->checker);
    LIST_EACH (link, job->views)
        ON_DEVICE(job->station, release_view, (*link)->view);
    LIST_EACH (buffer, job->names.buffers)
        buffer_release(*buffer);
    LIST_EACH (unit, job->code.units)
        if ((*unit)->module)
            ON_DEVICE(job->station, unload, (*unit)->module);
    arena_free(&job->arena);
    free(job);
}

json_t *job_finding(Job *job, Severity severity, const char *kind, const char *argument, const char *format, ...) {
    char message[2048];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    /* Scripts written for the peer expect success; only a check that they asked for can fail them. */
    bool was_asked_for = equal(kind, "mismatch") || equal(kind, "checker");
    return result_add_finding(job->result, job->options.like_peer && !was_asked_for ? SEVERITY_WARNING : severity, kind,
                              argument, message);
}

Buffer *job_buffer(Job *job, const char *name, const char *place, Error *err) {
    const Entry *entry = names_find(&job->names, name);
    if (entry && entry->buffer && entry->buffer->is_used)
        return entry->buffer;
    Strings known = {0};
    LIST_EACH (buffer, job->buffers)
        LIST_PUSH(&job->arena, known, (*buffer)->name);
    fail(err, STATUS_BAD_INPUT, "'%s' is no buffer of this launch%s", name, suggestion(&job->arena, name, known));
    case_blame(&job->subject, place, err);
    return NULL;
}

static bool prefers_opencl(const Job *job) {
    return job->engine->choice.ecosystem == ECOSYSTEM_OPENCL || job->engine->choice.platform >= 0;
}

static bool choose_device(Job *job, bool is_cuda, bool runs_kernels, Error *err) {
    DeviceChoice choice = job->engine->choice;
    if (job->parent && (!runs_kernels || is_cuda == (job->parent->device.route != ROUTE_OPENCL))) {
        job->device = job->parent->device;
        return true;
    }
    /* Only compiling CUDA needs no device, where the architecture is given or clang does it. */
    bool needs_none = job->options.compile_only && is_cuda;
    job->device = (DeviceInfo){.route = ROUTE_CUDA};
    if (needs_none && case_text(&job->subject, "arch") && !prefers_opencl(job))
        return true;
    if (engine_choose(job->engine, job->parent && choice.ecosystem == ECOSYSTEM_CUDA ? ANY_DEVICE : choice, is_cuda,
                      &job->device, err)) {
        result_set_device(job->result, &job->device);
        return true;
    }
    choice.ecosystem = ECOSYSTEM_ANY;
    Error ignored;
    if (job->options.like_peer && is_cuda && choice.platform < 0 &&
        engine_choose(job->engine, choice, true, &job->device, &ignored)) {
        result_set_device(job->result, &job->device);
        job_finding(job, SEVERITY_WARNING, "translated", NULL,
                    "there is no CUDA driver, so the kernel runs through OpenCL on %s", job->device.name);
        return true;
    }
    job->device = (DeviceInfo){.route = ROUTE_TRANSLATED};
    return needs_none;
}

typedef struct {
    Job *job;
    Error err;
} Opening;

static void *open_station(void *argument) {
    Opening *opening = argument;
    opening->job->station = engine_station(opening->job->engine, &opening->job->device, &opening->err);
    return NULL;
}

/* Creating a context takes as long as compiling a small kernel, so the two overlap. */
static bool compile_and_open(Job *job, bool opens, Error *err) {
    Opening opening = {.job = job};
    pthread_t thread;
    bool overlaps = opens && !job->engine->stations.count && !pthread_create(&thread, NULL, open_station, &opening);
    bool ok = code_compile(&job->names, &job->code, &job->log, err);
    if (overlaps)
        pthread_join(thread, NULL);
    else if (opens && ok)
        open_station(&opening);
    if (ok && opens && !job->station)
        *err = opening.err;
    return ok && (!opens || job->station);
}

static bool load_unit(Job *job, Unit *unit, Error *err) {
    const char *earlier_log = unit->program.log;
    double limit_seconds = unit->request.timeout_seconds;
    engine_announce(job->engine, job, STAGE_BUILD, limit_seconds ? limit_seconds : DEFAULT_BUILD_SECONDS);
    unit->module = program_load(&job->arena, job->station->device, &unit->request, &unit->program, err);
    engine_announce(job->engine, job, STAGE_OTHER, 0);
    if (unit->program.log && !equal(unit->program.log, earlier_log))
        text_add(&job->log,
                 unit->program.log +
                     (earlier_log && starts_with(unit->program.log, earlier_log) ? __builtin_strlen(earlier_log) : 0));
    return unit->module != NULL;
}

static bool pick_kernel(Job *job, Launch *launch, Error *err) {
    const Program *program = &launch->unit->program;
    if (!launch->name && program->kernels.count != 1) {
        Strings names = {0};
        LIST_EACH (kernel, program->kernels)
            LIST_PUSH(&job->arena, names, kernel->name);
        if (job->options.compile_only)
            return true;
        return names.count ? fail(err, STATUS_BAD_INPUT, "%s has %zu kernels; name one with -k: %s",
                                  launch->unit->request.path, names.count, strings_join(&job->arena, names, ", "))
                           : fail(err, STATUS_BAD_INPUT,
                                  "%s has no kernel; a template needs its arguments, as in -k 'name<float>'",
                                  launch->unit->request.path);
    }
    launch->info = &program->kernels.items[launch->kernel_index];
    launch->name = launch->info->name;
    launch->parameters = launch->info->parameters;
    return job->options.compile_only ||
           (launch->kernel = ON_DEVICE(job->station, find_kernel, launch->unit->module, launch->info->symbol, err));
}

static bool load_code(Job *job, Error *err) {
    Launch *first = job->code.launches.items;
    if (first->host) {
        first->name = first->host->name;
        first->parameters = first->host->parameters;
        return !job->station || host_load(first->host, job->station->device, err);
    }
    LIST_EACH (unit, job->code.units)
        if (job->station && !load_unit(job, *unit, err))
            return false;
    LIST_EACH (launch, job->code.launches)
        if (!pick_kernel(job, launch, err))
            return false;
    return true;
}

bool job_build(Job *job, CodeKind kind, Error *err) {
    Arena *arena = &job->arena;
    const char *first = place_join(arena, job->names.scope, "launches/0");
    Origin origin;
    if (!code_origin(arena, &job->subject, job->names.scope, case_get(&job->subject, first) ? first : NULL,
                     prefers_opencl(job), &origin, err))
        return false;
    LIST_PUSH(arena, job->dependencies, origin.path);
    json_object_set_new(job->result, "source", json_text(origin.path));
    json_object_set_new(job->result, "kernel", json_text(case_text(&job->subject, "kernel")));
    Language language;
    bool is_cuda = language_of_file(origin.path, &language) ? origin_is_cuda(origin) : !prefers_opencl(job);
    if (!choose_device(job, is_cuda, kind == CODE_KERNELS, err))
        return false;
    /* Macros and early conditions come before the parameters' types are known, so their names are thrown away. */
    Names early = job->names;
    names_open(&early);
    if ((!job->parent && !check_requirements(&early, true, err)) ||
        !code_plan(&early, prefers_opencl(job), kind != CODE_KERNELS, &job->code, err))
        return false;
    double start_seconds = clock_seconds();
    if (!compile_and_open(job, !job->options.compile_only || !is_cuda, err) || !load_code(job, err))
        return false;
    job->memory = kind == CODE_ON_HOST ? &job->engine->host : job->station;
    Strings kernels = {0};
    LIST_EACH (launch, job->code.launches)
        if (launch->name && !strings_contain(kernels, launch->name))
            LIST_PUSH(arena, kernels, launch->name);
    json_object_set_new(job->result, "kernel", json_text(kernels.count ? strings_join(arena, kernels, ", ") : NULL));
    json_object_set_new(job->result, "compiler", json_text(job->code.units.items[0]->program.compiler));
    json_object_set_new(job->result, "code", json_text(hash_hex(arena, code_hash(&job->code))));
    json_object_set_new(job->result, "compile_ns", json_integer((json_int_t)((clock_seconds() - start_seconds) * 1e9)));
    return true;
}

static bool create_views(Job *job, Packed *packed, Error *err) {
    LIST_EACH (link, packed->links) {
        if (!link->view_shape)
            continue;
        if (!job->memory->device->backend->create_view)
            return fail(err, STATUS_BAD_INPUT, "images, textures and tensor maps cannot be made here");
        if (link->buffer) {
            const Store *data = &link->buffer->allocation->data;
            link->view_shape->memory = &data->memory;
            link->view_shape->offset_bytes = data->offset_bytes + link->offset_bytes;
        }
        if (!(link->view = ON_DEVICE(job->station, create_view, link->view_shape, err)))
            return link->buffer && error_context(err, "%s", link->buffer->name);
        LIST_PUSH(&job->arena, job->views, link);
    }
    return true;
}

static bool check_memory(Job *job, Error *err) {
    uint64_t total_bytes = 0;
    LIST_EACH (buffer, job->buffers)
        total_bytes += buffer_bytes(*buffer);
    return station_is_host(job->memory) || total_bytes <= job->device.memory_bytes ||
           fail(err, STATUS_BAD_INPUT, "too little device memory: the buffers need %s, and %s has %s",
                format_bytes(&job->arena, total_bytes), job->device.name,
                format_bytes(&job->arena, job->device.memory_bytes));
}

static bool allocate(Job *job, Error *err) {
    job->station->use_helpers = job->device.is_gpu && !job->options.no_helper_kernels;
    LIST_EACH (buffer, job->buffers)
        if (!buffer_allocate(*buffer, job->memory, !job->options.for_sanitizer, err)) {
            engine_drop_idle_answers(job->engine);
            if (!buffer_allocate(*buffer, job->memory, !job->options.for_sanitizer, err))
                return false;
        }
    LIST_EACH (buffer, job->buffers)
        if (!create_views(job, &(*buffer)->source.packed, err))
            return false;
    LIST_EACH (launch, job->code.launches)
        for (size_t i = 0; i < launch->parameters.count; i++)
            if (!create_views(job, &launch->values[i], err))
                return false;
    return true;
}

bool job_prepare(Job *job, Error *err) {
    const char *timeout = place_join(&job->arena, job->names.scope, "timeout");
    job->timeout_seconds = job->parent ? DEFAULT_HOST_TIMEOUT_SECONDS : DEFAULT_TIMEOUT_SECONDS;
    if (job->parent && !job->code.launches.items[0].host)
        job->timeout_seconds = MAX(job->parent->timeout_seconds, DEFAULT_TIMEOUT_SECONDS);
    if (!job_bind(job, err) || !names_real_at(&job->names, timeout, &job->timeout_seconds, err))
        return false;
    job_describe_launches(job);
    if (!job->parent && !job_describe_arguments(job, err))
        return false;
    return job->options.plan_only || ((job->parent || job_check_outputs(job, err)) && check_memory(job, err) &&
                                      job_describe_usage(job, err) && (job->options.build_only || allocate(job, err)));
}
