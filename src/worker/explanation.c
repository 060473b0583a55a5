#include "worker/explanation.h"

#include <math.h>
#include <stdio.h>

#include "explain/launch.h"
#include "explain/source/find_ptx.h"
#include "explain/steps.h"
#include "worker/sampled_memory.h"

/* The effort of this many launches is shared among all of a case's. */
enum { FULL_EFFORTS = 3, MOST_COUNTED_LAUNCHES = 400 };

typedef struct {
    bool is_sought;
    const char *ptx;
    const PtxModule *module; /* or NULL, and then `problem` says why */
    const char *problem;
} UnitCode;

typedef struct {
    Arena *arena;
    Job *job;
    Gpu gpu;
    bool is_measured;
    SampledMemory *memory;
    UnitCode *units;
    bool *is_written; /* by buffer: an earlier step has stored to it */
    bool lacks_data;  /* a step followed such a buffer, and there was no data job */
    double thread_instructions;
} Explainer;

static Gpu gpu_of(const Job *job, double memory_bytes_per_second) {
    Gpu gpu = {reference_gpu, reference_gpu.memory_bytes_per_second, .is_warm = !job->plan.settings.is_cold};
    if (!memory_bytes_per_second)
        return gpu;

    gpu.memory_bytes_per_second = memory_bytes_per_second;
    if (job->device.multiprocessor_threads) {
        gpu.device = job->device;
        return gpu;
    }

    /* NVIDIA's OpenCL gives the architecture, but not its limits. */
    char arch[32];
    Error ignored;
    snprintf(arch, sizeof arch, "sm_%d%d", job->device.compute_major, job->device.compute_minor);
    if (!device_of_arch(arch, &gpu.device, &ignored) || !gpu.device.multiprocessor_threads)
        gpu.device = reference_gpu;
    snprintf(gpu.device.name, sizeof gpu.device.name, "%s", job->device.name);
    gpu.device.multiprocessors = job->device.multiprocessors;
    gpu.device.clock_mhz = job->device.clock_mhz;
    gpu.device.l2_bytes = job->device.l2_bytes;
    return gpu;
}

static const UnitCode *code_of(Explainer *explainer, const Unit *unit) {
    size_t index = 0;
    while (explainer->job->plan.units.items[index] != unit)
        index++;

    UnitCode *code = &explainer->units[index];
    if (code->is_sought)
        return code;

    Error err;
    const char *path;
    code->is_sought = true;
    code->ptx = find_ptx(explainer->arena, &unit->request, &unit->program, &path, &err);
    code->module = code->ptx ? ptx_parse(explainer->arena, code->ptx, path, &err) : NULL;
    code->problem = code->module ? NULL : arena_strdup(explainer->arena, err.message);
    return code;
}

static bool count(Explainer *explainer, Arena *arena, const Launch *launch, Counts *counts, Error *err) {
    const UnitCode *code = code_of(explainer, launch->unit);
    if (!code->module)
        return fail(err, STATUS_BAD_INPUT, "%s", code->problem);

    double effort = fmin(1, (double)FULL_EFFORTS / (double)explainer->job->plan.launches.count);
    CountRequest request = {code->ptx, code->module, ptx_find_kernel(code->module, launch->info->symbol), launch->shape,
                            .effort = effort};
    if (!request.kernel)
        return fail(err, STATUS_BAD_INPUT, "the PTX lacks %s", launch->name);

    bind_sampled_launch(arena, explainer->memory, launch, &request);
    return count_launch(arena, &request, counts, err);
}

static double linked_bytes(Arena *arena, const Launch *launch) {
    Strings seen = {0};
    double total = 0;
    for (size_t i = 0; i < launch->parameters.count; i++)
        LIST_EACH (link, launch->values[i].links)
            if (link->buffer && !strings_contain(seen, link->buffer->name)) {
                LIST_PUSH(arena, seen, link->buffer->name);
                total += (double)buffer_bytes(link->buffer);
            }
    return total;
}

static void take_if_known(const json_t *row, const char *key, int *value) {
    if (json_object_get(row, key))
        *value = (int)json_get_integer(row, key);
}

static Subject subject_of(const Explainer *explainer, Arena *arena, const Launch *launch, const json_t *row) {
    const KernelInfo *info = launch->info;
    Subject subject = {.gpu = &explainer->gpu,
                       .path = launch->unit->request.path,
                       .shape = launch->shape,
                       .usage = info->usage,
                       .spill_bytes = info->spill_load_bytes + info->spill_store_bytes,
                       .buffer_bytes = linked_bytes(arena, launch)};
    subject.shape.shared_bytes = (size_t)json_get_integer(row, "shared_bytes");

    if (explainer->is_measured) {
        take_if_known(row, "registers", &subject.usage.registers);
        take_if_known(row, "local_bytes", &subject.usage.local_bytes);
        take_if_known(row, "static_shared_bytes", &subject.usage.static_shared_bytes);
    }
    return subject;
}

static void report_stray(Job *job, const Site *site, FindingKind kind, const char *deed) {
    if (!site)
        return;

    SourceLoc loc = site->loc;
    json_t *finding =
        job_finding(job, SEVERITY_ERROR, kind, NULL, "%s:%d: out of bounds: the kernel %s", loc.file, loc.line, deed);
    if (finding)
        json_object_update_new(finding, json_pack("{so si}", "file", json_text(loc.file), "line", loc.line));
}

/* This stands in for checks that were not made. Counts that rest on a guess cannot convict the kernel, and nor can
 * those of a capture, whose buffers are trimmed. */
static void report_strays(const Explainer *explainer, const Counts *counts) {
    Job *job = explainer->job;
    bool is_sure = !explainer->lacks_data && !counts->left_a_wait && !counts->code->follows_atomics;
    EACH_SITE (site, counts->code)
        is_sure &= !(site->is_guessed && site->stretch->runs);
    if (!is_sure || job->is_checked || job->plan.settings.is_capture)
        return;

    report_stray(job, counts->stray_store, FINDING_OUT_OF_BOUNDS_WRITE, "writes outside all of its buffers");
    report_stray(job, counts->stray_load, FINDING_OUT_OF_BOUNDS_READ, "reads outside all of its buffers");
    report_stray(job, counts->stray_shared_store, FINDING_OUT_OF_BOUNDS, "writes outside its shared memory");
}

static void note_data_flow(Explainer *explainer, const Counts *counts, json_t *explanation) {
    for (size_t i = 0; i < explainer->memory->regions.count; i++) {
        const Region *region = &counts->regions.items[i];
        if (region->is_followed && explainer->is_written[i] && !explainer->memory->data) {
            explainer->lacks_data = true;
            explanation_lacks(explanation,
                              "an address or a branch depends on what an earlier step, which was not run, "
                              "writes to '%s'",
                              region->name);
        }
        explainer->is_written[i] |= region->uses[1].extent.end > 0;
    }
}

/* A CPU has no tensor cores, and takes several instructions for each of their operations. */
static double cpu_instructions(const json_t *explanation) {
    const json_t *work = json_object_get(explanation, "work");
    double emulated = equal(json_get_string(work, "arithmetic"), "tensor") ? 4 * json_get_number(work, "flops") : 0;
    return emulated + LANES * json_get_number(json_object_get(explanation, "counts"), "instructions");
}

static void explain_kernel(Explainer *explainer, const Launch *launch, const json_t *row, double measured_ns,
                           ExplainedStep *step) {
    Arena arena = {0};
    Subject subject = subject_of(explainer, &arena, launch, row);
    subject.measured_seconds = measured_ns * 1e-9;

    Counts counts;
    Error problem;
    subject.counts = count(explainer, &arena, launch, &counts, &problem) ? &counts : NULL;
    if (subject.counts && subject.usage.static_shared_bytes < 0)
        subject.usage.static_shared_bytes = (int)counts.code->static_shared_bytes;

    step->explanation = json_keep(explainer->arena, explain_launch(&arena, &subject));
    if (subject.usage.registers < 0)
        explanation_lacks(step->explanation,
                          "registers and spills are not known, since NVIDIA's compiler did not build it");

    if (subject.counts) {
        note_data_flow(explainer, &counts, step->explanation);
        report_strays(explainer, &counts);
        step->shape = launch->shape;
        step_keep_counts(explainer->arena, step, &counts, explainer->memory->regions.count);
        explainer->thread_instructions += cpu_instructions(step->explanation);
    } else {
        explanation_lacks(step->explanation,
                          "accesses, branches and operations are not counted, so bytes are the buffers' "
                          "sizes: %s",
                          problem.message);
    }
    arena_free(&arena);
}

/* Any step but a kernel that is counted. */
static void describe_other_step(Explainer *explainer, const Step *step, double measured_ns, ExplainedStep *explained) {
    double bytes = (double)step->transfer.size_bytes * (step->kind == STEP_COPY ? 2 : 1);
    double projected_ns = 1e9 * (LAUNCH_SECONDS + bytes / explainer->gpu.memory_bytes_per_second);
    json_t *row = json_pack("{sI s[]}", "time_ns", (json_int_t)(measured_ns ? measured_ns : projected_ns), "causes");
    explained->explanation = json_keep(explainer->arena, row);

    if (!step->launch)
        json_object_update_new(
            row, json_pack("{ss ss sb}", "limit", "memory", "limit_name", "memory bandwidth", "nothing_to_gain", true));
    else
        json_object_update_new(row, json_pack("{ss ss}", "limit", "unknown", "limit_name", "not known"));

    if (step->kind == STEP_HOST_CALL)
        explanation_lacks(row, "'%s' is host code, whose kernels are not seen; `lathe capture` makes cases of them",
                          step->launch->name);
    else if (step->launch)
        explanation_lacks(row, "only the first %d launches are counted", MOST_COUNTED_LAUNCHES);

    for (size_t i = 0; i < explainer->job->plan.buffers.count; i++)
        explainer->is_written[i] |= step->launch || explainer->job->plan.buffers.items[i] == step->transfer.to.buffer;
}

static const char *step_name(Arena *arena, const Step *step) {
    if (step->name)
        return step->name;
    if (step->launch)
        return step->launch->name;
    return arena_format(arena, "%s %s", step->kind == STEP_COPY ? "copy to" : "fill", step->transfer.to.buffer->name);
}

static ExplainedStep explain_step(Explainer *explainer, size_t index) {
    const Job *job = explainer->job;
    const Step *step = &job->plan.steps.items[index];
    const json_t *row = json_array_get(json_object_get(job->result, "launches"), index);
    ExplainedStep explained = {.queue = step->queue};

    double measured_ns = 0, passes = (double)job->plan.settings.repeat;
    if (explainer->is_measured && job->plan.steps.count > 1)
        measured_ns = json_get_number(row, "median_ns");
    else if (explainer->is_measured)
        measured_ns = json_object_get(row, "median_ns") ? json_get_number(row, "median_ns")
                                                        : result_median_ns(job->result) / passes;

    if (step->kind == STEP_LAUNCH && step->launch - job->plan.launches.items < MOST_COUNTED_LAUNCHES)
        explain_kernel(explainer, step->launch, row, measured_ns, &explained);
    else
        describe_other_step(explainer, step, measured_ns, &explained);

    json_object_set_new(explained.explanation, "name", json_text(step_name(explainer->arena, step)));
    if (explainer->is_measured)
        json_object_set(explained.explanation, "gap_ns", json_object_get(row, "gap_ns"));
    return explained;
}

bool job_explain(Job *job, Job *data, double memory_bytes_per_second, Error *err) {
    if (job->callable)
        return fail(err, STATUS_BAD_INPUT, "the kernels of a callable cannot be explained; capture them first");

    Arena arena = {0};
    const Plan *plan = &job->plan;
    Explainer explainer = {.arena = &arena,
                           .job = job,
                           .gpu = gpu_of(job, memory_bytes_per_second),
                           .is_measured = memory_bytes_per_second > 0,
                           .memory = open_sampled_memory(&arena, job, data),
                           .units = NEW_ARRAY(&arena, UnitCode, plan->units.count),
                           .is_written = NEW_ARRAY(&arena, bool, plan->buffers.count)};

    ExplainedStep *steps = NEW_ARRAY(&arena, ExplainedStep, plan->steps.count);
    for (size_t i = 0; i < plan->steps.count; i++)
        steps[i] = explain_step(&explainer, i);

    json_t *explanation = plan->steps.count == 1 ? json_incref(steps->explanation)
                                                 : explain_steps(&arena, &explainer.gpu, steps, plan->steps.count);
    json_object_update_new(explanation, json_pack("{so sb}", "gpu", json_text(explainer.gpu.device.name), "measured",
                                                  explainer.is_measured));
    json_object_set(explanation, "repeat", json_object_get(job->result, "repeat"));

    /* These two are for the runner, which decides whether the case can be run on a CPU. */
    double instructions = explainer.thread_instructions * (double)plan->settings.repeat;
    json_object_set_new(job->result, "explanation",
                        json_pack("{so sf sb}", "whole", explanation, "thread_instructions", instructions, "lacks_data",
                                  explainer.lacks_data));
    arena_free(&arena);
    return true;
}
