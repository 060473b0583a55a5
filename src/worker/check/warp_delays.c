#include "worker/check/warp_delays.h"

#include <string.h>

#include "memory/helpers.h"
#include "plan/expectations.h"
#include "worker/check/checker.h"
#include "worker/check/hazards.h"
#include "worker/check/shared_trace.h"
#include "worker/check/stray_reads.h"
#include "worker/launch.h"

enum {
    DELAYED_LAUNCHES = 3,
    MOST_PTX_BYTES = 256 << 10,
    MOST_PARSED_BYTES = 4 << 20,
    FIRST_WITH_NANOSLEEP = 7,
    LOAD_SECONDS = 120
};

/* A unit's kernels once more, with delays and a trace. */
typedef struct {
    Arena arena;
    Module *module;
    TracedKernels kernels;
    bool compares_results; /* which is of no use where they differ between launches anyway */
} Variant;

/* Up to 4 microseconds, hashed from the clock and the warp. Only the first blocks sleep, which keeps a large grid
 * quick.
 */
static const char delay[] =
    "{ .reg .u32 %delay_a, %delay_b; .reg .pred %delay_sleeps;\n"
    "mov.u32 %delay_a, %ctaid.x; mov.u32 %delay_b, %ctaid.y; or.b32 %delay_a, %delay_a, %delay_b;\n"
    "mov.u32 %delay_b, %ctaid.z; or.b32 %delay_a, %delay_a, %delay_b;\n"
    "setp.lt.u32 %delay_sleeps, %delay_a, 8;\n"
    "mov.u32 %delay_a, %clock; mov.u32 %delay_b, %warpid;\n"
    "mad.lo.u32 %delay_a, %delay_b, 40503, %delay_a; mul.lo.u32 %delay_a, %delay_a, 0x9E3779B1;\n"
    "shr.u32 %delay_a, %delay_a, 20; @%delay_sleeps nanosleep.u32 %delay_a; }\n";

static bool is_block_barrier(const char *statement) {
    static const char *const names[] = {"bar.sync",     "bar.red",     "barrier.sync",     "barrier.red",
                                        "bar.cta.sync", "bar.cta.red", "barrier.cta.sync", "barrier.cta.red"};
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

static uint32_t block_threads(const Launch *launch) {
    return launch->shape.block[0] * launch->shape.block[1] * launch->shape.block[2];
}

static bool has_threads_that_share(const Job *job, const Launch *launch) {
    const json_t *row = json_array_get(json_object_get(job->result, "launches"), launch->step_index);
    bool has_shared = json_get_integer(row, "shared_bytes") + json_get_integer(row, "static_shared_bytes") > 0;
    return !launch->host && has_shared && block_threads(launch) > 1;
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
    return (int64_t)block_threads(launch) <= usage.max_block_threads ? kernel : NULL;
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
static bool compare_results(Job *job, Error *err) {
    const Buffer *affected;
    const char *complaint = NULL;
    if (!job_find_large_effect(job, &affected, err))
        return false;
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

/* A value that is read and then dropped does no harm on a GPU, and the fill patterns show one that is not dropped. */
static bool is_certain_fault(const Hazard *hazard) {
    if (hazard->kind == HAZARD_OUTSIDE_SHARED)
        return hazard->party.site.kind != SITE_LOAD;
    return hazard->kind == HAZARD_RACE || hazard->kind == HAZARD_OWN_LANE_NOT_IN_MASK;
}

static uint64_t first_grid_blocks(const Job *job, const char *symbol) {
    LIST_EACH (launch, job->plan.launches)
        if (!launch->host && equal(launch->info->symbol, symbol))
            return (uint64_t)launch->shape.grid[0] * launch->shape.grid[1] * launch->shape.grid[2];
    return 0;
}

static bool search_trace(Job *job, Variant *variant, const TracedKernel *kernel, HazardReport *report, Error *err) {
    MemorySpan slots = {.device_state = job->device_state};
    if (!ON_DEVICE(job->device_state, find_variable, variant->module, kernel->variable, &slots.memory, err))
        return false;
    slots.size_bytes = slots.memory.size_bytes;

    LaunchTrace trace;
    Hazards hazards;
    if (!shared_trace_read(&variant->arena, kernel, slots, &trace, err) ||
        !find_hazards(&variant->arena, &trace, &hazards, err))
        return false;

    LIST_EACH (hazard, hazards)
        if (is_certain_fault(hazard))
            LIST_PUSH(&variant->arena, report->faults, (FoundHazard){kernel->symbol, *hazard});

    report->traced_blocks += trace.block_count;
    report->launched_blocks += trace.block_count ? first_grid_blocks(job, kernel->symbol) : 0;
    for (size_t i = 0; i < trace.block_count; i++)
        report->records += trace.blocks[i].count;
    return true;
}

static bool search_traces(Job *job, Variant *variant, Error *err) {
    HazardReport report = {0}; /* never complete, since global memory is not traced */
    LIST_EACH (kernel, variant->kernels)
        if (kernel->variable && !search_trace(job, variant, kernel, &report, err))
            return false;

    job_report_hazards(job, &report);
    return true;
}

static bool launch_variant(Job *job, Variant *variant, Error *err) {
    json_object_set_new(json_ensure_object(job->result, "checks"), "warp_delays", json_true());
    for (int i = 0; i < DELAYED_LAUNCHES && !result_has_any_finding(job->result, FINDING_RACE); i++) {
        if (!launch_on_spoilt_shared_memory(job, err))
            return error_context(err, "with its warps delayed");

        /* The trace names the lines, so its finding is the better one. */
        if (i == 0 && !search_traces(job, variant, err))
            return false;
        if (variant->compares_results && !compare_results(job, err))
            return false;
    }
    return true;
}

static bool launch_in_place_of_kernels(Job *job, const Unit *unit, Variant *variant, Error *err) {
    Kernel **own = NEW_ARRAY(&variant->arena, Kernel *, job->plan.launches.count);
    bool is_any_replaced = false;
    for (size_t i = 0; i < job->plan.launches.count; i++) {
        Launch *launch = &job->plan.launches.items[i];
        own[i] = launch->kernel;
        if (launch->unit != unit || !has_threads_that_share(job, launch))
            continue;

        Kernel *delayed = delayed_kernel(job, variant->module, launch);
        launch->kernel = delayed ? delayed : own[i];
        is_any_replaced |= delayed != NULL;
    }

    bool ok = !is_any_replaced || launch_variant(job, variant, err);
    for (size_t i = 0; i < job->plan.launches.count; i++)
        job->plan.launches.items[i].kernel = own[i];
    return ok;
}

static void list_kernels(const Job *job, const Unit *unit, Variant *variant) {
    LIST_EACH (launch, job->plan.launches) {
        if (launch->unit != unit || !has_threads_that_share(job, launch))
            continue;

        size_t index = 0;
        while (index < variant->kernels.count && !equal(variant->kernels.items[index].symbol, launch->info->symbol))
            index++;
        if (index == variant->kernels.count)
            LIST_PUSH(&variant->arena, variant->kernels, (TracedKernel){launch->info->symbol});

        TracedKernel *kernel = &variant->kernels.items[index];
        kernel->block_threads = MAX(kernel->block_threads, block_threads(launch));
    }
}

static Module *load_delayed(Job *job, Arena *arena, const Unit *unit, const char *ptx) {
    Error ignored; /* as when the driver is older than the compiler */
    const char *delayed = ptx_with_delays(arena, ptx);
    ModuleSource source = {.code = {delayed, strlen(delayed)}, .path = unit->request.path};

    job_announce(job, STAGE_BUILD, LOAD_SECONDS);
    Module *module = ON_DEVICE(job->device_state, load, &source, NULL, &ignored);
    job_announce(job, STAGE_OTHER, 0);
    return module;
}

/* Traced where that can be, and else only delayed. */
static void load_variant(Job *job, const Unit *unit, Variant *variant) {
    Bytes ptx = unit->program.intermediate;
    list_kernels(job, unit, variant);
    if (!variant->kernels.count || !ptx.size_bytes || ptx.size_bytes > MOST_PARSED_BYTES)
        return;

    const char *traced = shared_trace_instrument(&variant->arena, ptx.data, unit->request.path, variant->kernels);
    if (traced)
        variant->module = load_delayed(job, &variant->arena, unit, traced);
    if (variant->module || ptx.size_bytes > MOST_PTX_BYTES)
        return;

    variant->kernels.count = 0;
    variant->module = load_delayed(job, &variant->arena, unit, ptx.data);
}

static bool check_unit(Job *job, const Unit *unit, Error *err) {
    Variant variant = {.compares_results = !result_has_any_finding(job->result, FINDING_DRIFT)};
    load_variant(job, unit, &variant);

    bool ok = true;
    if (variant.module && copy_variables(job, variant.module))
        ok = launch_in_place_of_kernels(job, unit, &variant, err);

    if (variant.module)
        ON_DEVICE(job->device_state, unload, variant.module);
    arena_free(&variant.arena);
    return ok;
}

bool job_check_warp_order(Job *job, Error *err) {
    if (!device_capabilities(&job->device)->has_nvidia_stack || job->device.compute_major < FIRST_WITH_NANOSLEEP)
        return true;

    LIST_EACH (unit, job->plan.units)
        if (!check_unit(job, *unit, err))
            return false;
    return true;
}
