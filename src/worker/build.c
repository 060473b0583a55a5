#include "worker/build.h"

#include <pthread.h>
#include <string.h>

#include "base/clock.h"
#include "base/guest.h"
#include "device/model.h"
#include "device/toolkit.h"
#include "plan/code.h"
#include "plan/expectations.h"
#include "plan/python/python_process.h"
#include "ptx/stamp.h"
#include "worker/callable.h"
#include "worker/devices.h"

enum { DEFAULT_BUILD_SECONDS = 120 };

/* PTX from `lathe cc` calls functions that only the translator has. */
static bool needs_translator(Arena *arena, const char *path) {
    Error ignored; /* compiling reports it */
    const char *text = has_extension(path, ".ptx") ? file_read_text(arena, path, 1 << 28, &ignored) : NULL;
    return text && ptx_read_stamp(text).is_from_lathe;
}

static bool try_device(Job *job, DeviceChoice choice, Language language, Error *err) {
    if (!engine_choose(job->engine, choice, language, &job->device, err))
        return false;

    result_set_device(job->result, &job->device);
    return true;
}

static bool try_translator(Job *job, DeviceChoice choice) {
    Error ignored; /* the missing driver is the better message */
    choice.ecosystem = ECOSYSTEM_ANY;
    if (choice.platform >= 0 || !try_device(job, choice, LANGUAGE_CUDA, &ignored))
        return false;

    job_finding(job, SEVERITY_WARNING, FINDING_TRANSLATED, NULL,
                "there is no CUDA driver, so the kernel runs through OpenCL on %s", job->device.name);
    return true;
}

/* NVIDIA's compilers give the code that the GPU would run. Without them, clang's stands in. */
static DeviceInfo stand_in_gpu(Arena *arena, const char *path) {
    DeviceInfo device = reference_gpu;
    bool has_nvrtc = *toolkit_library(arena, "nvrtc").items[0] == '/';
    if (!has_extension(path, ".cubin") && (!has_nvrtc || needs_translator(arena, path)))
        device.route = ROUTE_TRANSLATED;
    return device;
}

static bool choose_device(Job *job, const char *path, Language language, CodeKind kind, Error *err) {
    if (job->options.for_reference_gpu && language == LANGUAGE_CUDA) {
        job->device = stand_in_gpu(&job->arena, path);
        return true;
    }

    DeviceChoice choice = job->engine->choice;
    if (choice.ecosystem == ECOSYSTEM_ANY && needs_translator(&job->arena, path))
        choice.ecosystem = ECOSYSTEM_OPENCL;

    /* A reference shares the case's device, unless it is a kernel in the other language. */
    if (job->parent && (kind != CODE_KERNELS || language == device_capabilities(&job->parent->device)->language)) {
        job->device = job->parent->device;
        return true;
    }
    if (job->parent && choice.ecosystem == ECOSYSTEM_CUDA)
        choice = ANY_DEVICE;

    /* Only compiling CUDA needs no device: NVIDIA's compilers need an architecture, and clang needs nothing. */
    bool needs_none = job->options.compile_only && language == LANGUAGE_CUDA;
    if (needs_none && job->plan.settings.states_arch && job->plan.language == LANGUAGE_CUDA) {
        job->device = (DeviceInfo){.route = ROUTE_CUDA};
        return true;
    }

    if (try_device(job, choice, language, err))
        return true;
    if (job->options.translate_if_needed && language == LANGUAGE_CUDA && try_translator(job, choice))
        return true;

    job->device = (DeviceInfo){.route = ROUTE_TRANSLATED};
    return needs_none;
}

typedef struct {
    Job *job;
    Error err;
} Opening;

static void *open_device_in_thread(void *argument) {
    Opening *opening = argument;
    uselocale(plain_locale());
    opening->job->device_state = engine_open_device(opening->job->engine, &opening->job->device, &opening->err);
    return NULL;
}

/* Creating a context takes as long as compiling a small kernel, so the two overlap. */
static bool compile_and_open(Job *job, Error *err) {
    Opening opening = {.job = job};
    pthread_t thread;
    bool is_first_device = !job->engine->devices.count;
    bool overlaps = is_first_device && pthread_create(&thread, NULL, open_device_in_thread, &opening) == 0;

    bool is_compiled = plan_compile(&job->plan, &job->log, err);
    if (overlaps)
        pthread_join(thread, NULL);
    if (!is_compiled)
        return false;

    if (!overlaps)
        job->device_state = engine_open_device(job->engine, &job->device, &opening.err);
    if (!job->device_state)
        *err = opening.err;
    return job->device_state != NULL;
}

static bool load_unit(Job *job, Unit *unit, Error *err) {
    if (unit->host)
        return host_load(unit->host, job->device_state->device, err);

    const char *earlier_log = unit->program.log;
    double limit_seconds = unit->request.timeout_seconds;
    job_announce(job, STAGE_BUILD, limit_seconds ? limit_seconds : DEFAULT_BUILD_SECONDS);
    unit->module = program_load(&job->arena, job->device_state->device, &unit->request, &unit->program, err);
    job_announce(job, STAGE_OTHER, 0);

    if (starts_with(unit->program.log, earlier_log)) /* as loading only adds to it */
        text_add(&job->log, unit->program.log + strlen(earlier_log));
    return unit->module != NULL;
}

static bool find_kernels(Job *job, Error *err) {
    LIST_EACH (launch, job->plan.launches) {
        if (launch->host)
            continue;

        launch->kernel = ON_DEVICE(job->device_state, find_kernel, launch->unit->module, launch->info->symbol, err);
        if (!launch->kernel)
            return false;
    }
    return true;
}

static bool compile_and_load(Job *job, Language language, Error *err) {
    Plan *plan = &job->plan;
    if ((job->options.compile_only || job->options.for_reference_gpu) && language == LANGUAGE_CUDA)
        return plan_compile(plan, &job->log, err) && plan_take_signatures(plan, err);

    if (!compile_and_open(job, err))
        return false;
    LIST_EACH (unit, plan->units)
        if (!load_unit(job, *unit, err))
            return false;

    if (!plan_take_signatures(plan, err))
        return false;
    return job->options.compile_only || find_kernels(job, err);
}

static void describe_code(Job *job, double build_seconds) {
    Arena *arena = &job->arena;
    Strings kernels = {0};
    LIST_EACH (launch, job->plan.launches)
        if (launch->name && !strings_contain(kernels, launch->name))
            LIST_PUSH(arena, kernels, launch->name);

    json_object_set_new(job->result, "kernel", json_text(kernels.count ? strings_join(arena, kernels, ", ") : NULL));
    json_object_set_new(job->result, "compiler", json_text(job->plan.units.items[0]->program.compiler));
    json_object_set_new(job->result, "code", json_text(hash_hex(arena, plan_code_hash(&job->plan))));
    json_object_set_new(job->result, "compile_ns", json_integer((json_int_t)(build_seconds * 1e9)));
}

static bool build(Job *job, CodeKind kind, Error *err) {
    Plan *plan = &job->plan;
    Origin origin;
    if (!plan_main_source(plan, &origin, err))
        return false;
    LIST_PUSH(&job->arena, job->dependencies, origin.path);
    json_object_set_new(job->result, "source", json_text(origin.path));
    json_object_set_new(job->result, "kernel", json_text(plan_kernel_name(plan)));

    if (python_is_served(origin.path))
        return job_build_callable(job, origin, err);

    if (!job->parent && !job->options.compile_only && !job->options.build_only)
        plan_start_python_reference(plan);

    Language language = origin_language(origin, plan->language);
    if (!plan_check_values(plan, err) || !choose_device(job, origin.path, language, kind, err))
        return false;
    if (!plan_before_build(plan, kind, err))
        return false;

    double start_seconds = clock_seconds();
    if (!compile_and_load(job, language, err))
        return false;

    job->memory = kind == CODE_ON_HOST ? &job->engine->host : job->device_state;
    describe_code(job, clock_seconds() - start_seconds);
    return true;
}

bool job_build(Job *job, CodeKind kind, Error *err) {
    engine_pause_checking(job->engine);
    bool ok = build(job, kind, err);
    engine_resume_checking(job->engine);
    return ok;
}
