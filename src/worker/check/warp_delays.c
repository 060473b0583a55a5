#include "worker/check/warp_delays.h"

#include <string.h>

#include "memory/helpers.h"
#include "plan/expectations.h"
#include "worker/check/checker.h"
#include "worker/check/stray_reads.h"
#include "worker/launch.h"

enum { DELAYED_LAUNCHES = 4, MOST_PTX_BYTES = 256 << 10, FIRST_WITH_NANOSLEEP = 7, LOAD_SECONDS = 120 };

/* Up to 4 microseconds, hashed from the clock and the warp. Only the first blocks sleep, which keeps a large grid
 * quick.
 */
static const char delay[] =
    "{ .reg .u32 %lathe_a, %lathe_b; .reg .pred %lathe_sleeps;\n"
    "mov.u32 %lathe_a, %ctaid.x; mov.u32 %lathe_b, %ctaid.y; or.b32 %lathe_a, %lathe_a, %lathe_b;\n"
    "mov.u32 %lathe_b, %ctaid.z; or.b32 %lathe_a, %lathe_a, %lathe_b;\n"
    "setp.lt.u32 %lathe_sleeps, %lathe_a, 8;\n"
    "mov.u32 %lathe_a, %clock; mov.u32 %lathe_b, %warpid;\n"
    "mad.lo.u32 %lathe_a, %lathe_b, 40503, %lathe_a; mul.lo.u32 %lathe_a, %lathe_a, 0x9E3779B1;\n"
    "shr.u32 %lathe_a, %lathe_a, 20; @%lathe_sleeps nanosleep.u32 %lathe_a; }\n";

static bool is_block_barrier(const char *statement) {
    static const char *const names[] = {"bar.sync", "bar.red", "barrier.sync", "barrier.red", "barrier.cta.sync"};
    for (size_t i = 0; i < COUNT(names); i++)
        if (starts_with(statement, names[i]))
            return true;
    return false;
}

/* This works on lines, as compilers write them, since it must pass instructions that Lathe's parser does not know. */
static const char *ptx_with_delays(Arena *arena, const char *ptx) {
    Text text = {.arena = arena};
    Strings lines = split(arena, ptx, '\n');
    bool is_in_kernel_head = false;

    LIST_EACH (line, lines) {
        const char *statement = *line + strspn(*line, " \t");
        text_format(&text, "%s\n", *line);

        is_in_kernel_head |= statement[0] == '.' && strstr(statement, ".entry") != NULL;
        bool opens_kernel = is_in_kernel_head && equal(statement, "{");
        if (opens_kernel || (is_block_barrier(statement) && ends_with(statement, ";")))
            text_add(&text, delay);
        is_in_kernel_head &= !opens_kernel;
    }
    return text_string(&text);
}

static bool has_warps_that_share(const Job *job, const Launch *launch) {
    const json_t *row = json_array_get(json_object_get(job->result, "launches"), launch->step_index);
    const uint32_t *block = launch->shape.block;
    bool has_shared = json_get_integer(row, "shared_bytes") + json_get_integer(row, "static_shared_bytes") > 0;
    return !launch->host && has_shared && block[0] * block[1] * block[2] > job->device.warp_size;
}

/* A second module has variables of its own. Those that are only read can be copied into it. */
static bool copy_variables(Job *job, Module *module) {
    Error ignored;
    LIST_EACH (each, job->plan.buffers) {
        const Buffer *buffer = *each;
        if (!buffer->symbol)
            continue;

        MemorySpan copy = {.device_state = job->device_state, .size_bytes = buffer_bytes(buffer)};
        if (buffer->was_changed ||
            !ON_DEVICE(job->device_state, find_variable, module, buffer->symbol, &copy.memory, &ignored))
            return false;
        if (!buffer_load(buffer, copy, &ignored))
            return false;
    }
    return true;
}

/* NULL where the launch cannot use it, as when the few more registers do not fit its block. */
static Kernel *delayed_kernel(Job *job, Module *module, const Launch *launch) {
    Error ignored;
    KernelUsage usage;
    Kernel *kernel = ON_DEVICE(job->device_state, find_kernel, module, launch->info->symbol, &ignored);
    if (!kernel || launch->shape.cooperative ||
        !ON_DEVICE(job->device_state, usage, kernel, &launch->shape, &usage, &ignored))
        return NULL;

    const uint32_t *block = launch->shape.block;
    return (int64_t)block[0] * block[1] * block[2] <= usage.max_block_threads ? kernel : NULL;
}

/* Shared memory must not still hold the right values from the launch before, or a read that comes too early finds them.
 */
static bool launch_on_spoilt_shared_memory(Job *job, Error *err) {
    if (!job_restore(job, (Patterns){0}, NULL, (Patterns){0}, true, err))
        return false;
    if (job->device_state->use_helpers && !helpers_fill_shared(job->device_state, SHARED_HUGE, err))
        return false;
    return job_launch(job, NULL, NULL, err);
}

/* Where a checker says what is right, outputs may come in any order. */
static bool launch_and_compare(Job *job, Error *err) {
    const Buffer *affected;
    const char *complaint = NULL;
    if (!launch_on_spoilt_shared_memory(job, err) || !job_find_large_effect(job, &affected, err))
        return error_context(err, "with its warps delayed");
    if (affected && job->check.checker && !job_ask_checker(job, &complaint, err))
        return false;
    if (!affected || (job->check.checker && !complaint))
        return true;

    const char *effect = job_describe_effect(job, affected, err);
    if (!effect)
        return false;
    job_finding(job, plan_has_answers(&job->plan) ? SEVERITY_ERROR : SEVERITY_WARNING, FINDING_RACE, NULL,
                "the results depend on the order in which a block's warps run; %s; a barrier is probably missing, and "
                "--sanitize names the lines",
                effect);
    return true;
}

static bool launch_delayed(Job *job, const Unit *unit, Module *module, Error *err) {
    Kernel **own = NEW_ARRAY(&job->arena, Kernel *, job->plan.launches.count);
    bool is_any_delayed = false;
    for (size_t i = 0; i < job->plan.launches.count; i++) {
        Launch *launch = &job->plan.launches.items[i];
        Kernel *delayed =
            launch->unit == unit && has_warps_that_share(job, launch) ? delayed_kernel(job, module, launch) : NULL;
        own[i] = launch->kernel;
        launch->kernel = delayed ? delayed : own[i];
        is_any_delayed |= delayed != NULL;
    }

    bool ok = true;
    for (int i = 0; ok && is_any_delayed && i < DELAYED_LAUNCHES && !result_has_any_finding(job->result, FINDING_RACE);
         i++)
        ok = launch_and_compare(job, err);
    if (is_any_delayed)
        json_object_set_new(json_ensure_object(job->result, "checks"), "warp_delays", json_true());

    for (size_t i = 0; i < job->plan.launches.count; i++)
        job->plan.launches.items[i].kernel = own[i];
    return ok;
}

static bool suits_delays(const Job *job, const Unit *unit) {
    size_t size_bytes = unit->program.intermediate.size_bytes;
    LIST_EACH (launch, job->plan.launches)
        if (launch->unit == unit && has_warps_that_share(job, launch))
            return size_bytes && size_bytes <= MOST_PTX_BYTES;
    return false;
}

static Module *load_delayed(Job *job, const Unit *unit) {
    Arena scratch = {0};
    Error ignored; /* as when the driver is older than the compiler */
    const char *ptx = ptx_with_delays(&scratch, unit->program.intermediate.data);
    ModuleSource source = {.code = {ptx, strlen(ptx)}, .path = unit->request.path};

    job_announce(job, STAGE_BUILD, LOAD_SECONDS);
    Module *module = ON_DEVICE(job->device_state, load, &source, NULL, &ignored);
    job_announce(job, STAGE_OTHER, 0);

    arena_free(&scratch);
    return module;
}

bool job_check_warp_order(Job *job, Error *err) {
    if (!device_capabilities(&job->device)->has_nvidia_stack || job->device.compute_major < FIRST_WITH_NANOSLEEP ||
        result_has_any_finding(job->result, FINDING_DRIFT))
        return true;

    LIST_EACH (unit, job->plan.units) {
        Module *module = suits_delays(job, *unit) ? load_delayed(job, *unit) : NULL;
        if (!module)
            continue;

        bool ok = !copy_variables(job, module) || launch_delayed(job, *unit, module, err);
        ON_DEVICE(job->device_state, unload, module);
        if (!ok)
            return false;
    }
    return true;
}
