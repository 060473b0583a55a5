#include "apply/fused/fusion.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "apply/app_device.h"
#include "apply/fused/measure.h"
#include "apply/fused/recorder.h"
#include "apply/fused/transfers.h"
#include "base/clock.h"
#include "fuse/built/format/findings.h"

static struct {
    FusionContext context;
    ProgramPlan plan;
    PatternRun *runs;
    PatternMeasurement *measurements;
    bool *is_planned; /* by the number of a kernel in the ledger */

    void *_Atomic device_context; /* in which the kernels are loaded */
    bool is_same_device, has_run;
    const PatternRun *latest;
    double start_seconds;
} fusion;

static pthread_once_t plan_once = PTHREAD_ONCE_INIT;
static atomic_bool has_seen_barrier, has_lost_context;
static _Thread_local bool has_recorded_launch;
static _Thread_local int pending_mark; /* 1 or 2 at a launch that is timed */

static const FusionSettings *settings(void) {
    return &ledger_shared()->settings.fusion;
}

FusionTask fusion_task(void) {
    return ledger_shared() ? settings()->task : FUSION_NONE;
}

static void start_run(PatternRun *run, const FusedPattern *pattern, ReplacementTally *tally) {
    Arena *arena = &fusion.context.arena;
    *run = (PatternRun){&fusion.context, pattern, NEW_ARRAY(arena, const KernelTally *, pattern->launches.count), tally,
                        NEW_ARRAY(arena, StretchSelection, pattern->stretches.count)};
    run->arrays = NEW_ARRAY(arena, BoundArray, pattern->arrays.count + 1);

    /* The first store to a page of the ledger can take milliseconds, which the application's loop must not pay. */
    atomic_fetch_add(&tally->run_count, 0);

    for (size_t i = 0; i < pattern->launches.count; i++) {
        run->kernels[i] = ledger_kernel(pattern->launches.items[i].symbol);
        if (run->kernels[i])
            fusion.is_planned[run->kernels[i] - ledger_shared()->kernels] = true;
    }

    for (size_t i = 0; fusion_task() == FUSION_APPLY && i < pattern->stretches.count; i++) {
        const StretchChoice *choice = pattern->stretches.items[i].choices.items;
        if (!choice)
            continue;

        run->selections[i] = (StretchSelection){choice, NEW_ARRAY(arena, int, choice->steps.count)};
        for (size_t step = 0; step < choice->steps.count; step++)
            run->selections[i].forms[step] = choice->steps.items[step].forms.count ? 0 : AS_ORIGINAL;
    }
}

static void load_plan(void) {
    Arena *arena = &fusion.context.arena;
    Error err;
    fusion.is_planned = NEW_ARRAY(arena, bool, MOST_KERNELS);
    fusion.context.plan = &fusion.plan;
    fusion.context.folder = settings()->folder;
    if (!program_plan_read(arena, settings()->folder, &fusion.plan, &err)) {
        ledger_note(NOTE_FAILED, "%s", err.message);
        fusion.plan.patterns.count = 0;
    }

    size_t count = fusion.plan.patterns.count;
    fusion.runs = NEW_ARRAY(arena, PatternRun, count + 1);
    fusion.measurements = NEW_ARRAY(arena, PatternMeasurement, count + 1);
    for (size_t i = 0; i < count; i++)
        start_run(&fusion.runs[i], &fusion.plan.patterns.items[i], &ledger_shared()->fusions[i]);
    fusion.start_seconds = clock_seconds();
}

/* Timing the whole */

static void count_launch(void) {
    static _Atomic uint64_t launch_count;
    if (!ledger_shared() || !settings()->timed_launches[0])
        return;

    uint64_t number = ++launch_count;
    pending_mark = (number == settings()->timed_launches[0]) + 2 * (number == settings()->timed_launches[1]);
}

bool fusion_is_at_mark(void) {
    return pending_mark;
}

void fusion_mark_time(const AppQueue *queue) {
    static double start_seconds;
    bool is_end = pending_mark == 2;
    pending_mark = 0;
    if (!queue->backend->wait(queue, &(Error){0}))
        return;

    if (!is_end)
        start_seconds = clock_seconds();
    else if (start_seconds)
        ledger_shared()->timed_span_ns = (uint64_t)(1e9 * (clock_seconds() - start_seconds));
    if (is_end && settings()->ends_early)
        _exit(0);
}

bool fusion_wants(const AppKernel *kernel) {
    count_launch();
    if (fusion_task() == FUSION_NONE || fusion_task() == FUSION_RECORD)
        return pending_mark || fusion_task() == FUSION_RECORD;

    pthread_once(&plan_once, load_plan);
    return pending_mark || !fusion.device_context || fusion.is_planned[kernel->tally - ledger_shared()->kernels];
}

bool fusion_wants_transfer(TransferKind kind) {
    const AppKernel *kernel = fusion_task() == FUSION_NONE ? NULL : transfer_kernel(kind);
    if (!kernel || fusion_task() == FUSION_RECORD)
        return kernel;

    pthread_once(&plan_once, load_plan);
    return fusion.is_planned[kernel->tally - ledger_shared()->kernels];
}

/* Recording */

bool fusion_has_just_recorded(void) {
    return has_recorded_launch;
}

void fusion_note_barrier(void) {
    /* A launch that is left to the caller is followed by a flush, which is none of the application's doing. */
    if (has_recorded_launch) {
        has_recorded_launch = false;
        return;
    }

    atomic_store_explicit(&has_seen_barrier, true, memory_order_relaxed);
    fusion.context.memory_epoch++;
}

void fusion_note_lost_context(void) {
    has_lost_context = true;
}

void fusion_record(const AppLaunch *launch) {
    recorder_add_launch(launch, atomic_exchange(&has_seen_barrier, false));
    has_recorded_launch = true;
}

/* Matching */

#define EACH_RUN(run) for (PatternRun *run = fusion.runs; run && run < fusion.runs + fusion.plan.patterns.count; run++)

static bool begins(const PatternRun *run, const AppLaunch *launches, size_t count) {
    return !run->is_withdrawn && pattern_common_count(run, launches, count) == count;
}

bool fusion_begins(const AppLaunch *launches, size_t count, bool may_be_whole) {
    EACH_RUN (run)
        if (run->pattern->launches.count + may_be_whole > count && begins(run, launches, count))
            return true;
    return false;
}

bool fusion_passes_wait(const AppLaunch *launches, size_t count, Allocation copied) {
    if (fusion_task() == FUSION_RECORD) {
        recorder_add_wait(copied);
        return true;
    }
    if (!count)
        return false;

    EACH_RUN (run) {
        bool waits_here =
            run->pattern->launches.count > count && run->pattern->launches.items[count - 1].is_followed_by_wait;
        if (waits_here && begins(run, launches, count) && pattern_bind(run, launches, count) &&
            pattern_is_hidden(run, copied)) {
            fusion.context.memory_epoch += copied.size_bytes > 0;
            return true;
        }
    }
    return false;
}

/* The kernels and the spare buffers went with the context. */
static void forget_device(void) {
    fusion.device_context = NULL;
    app_device_forget();
    fusion.context.kernels = (Map){0};
    fusion.context.spares.count = 0;
    EACH_RUN (run) {
        run->is_ready = false;
        run->graph_count = 0;
        for (size_t i = 0; i < run->pattern->arrays.count; i++)
            run->arrays[i].spare = (Place){0};
    }
}

void fusion_meet_device(const AppQueue *queue) {
    pthread_once(&plan_once, load_plan);
    if (atomic_exchange(&has_lost_context, false))
        forget_device();
    if (fusion.device_context)
        return;

    FusionContext *context = &fusion.context;
    fusion.device_context = queue->context;
    fusion.is_same_device = equal(queue->backend->device_name(&context->arena, queue), fusion.plan.device);
    if (!fusion.is_same_device || fusion_task() != FUSION_APPLY)
        return;

    Error ignored; /* the pattern that needs the kernel tries again, and reports it */
    Strings names = plan_kernel_names(&context->arena, &fusion.plan);
    LIST_EACH (name, names)
        fusion_kernel(context, queue, *name, &ignored);
}

static bool suits_device(PatternRun *run, const AppLaunch *launch) {
    const AppQueue *queue = &launch->queue;
    if (!fusion.is_same_device)
        return pattern_decline(run, "the plan was measured on another device, %s", fusion.plan.device);
    if (queue->context != fusion.device_context)
        return pattern_decline(run, "its launches came on a second device or context");
    return true;
}

static bool can_run(PatternRun *run, const AppLaunch *launches) {
    fusion.context.memory_epoch += run != fusion.latest;
    return suits_device(run, launches) && pattern_bind(run, launches, run->pattern->launches.count) &&
           pattern_make_ready(run);
}

static void note_declined(PatternRun *run) {
    run->tally->declined_count++;
    if (!atomic_exchange(&run->tally->has_reason, true))
        memcpy(run->tally->reason, run->reason, sizeof run->reason);
}

/* An application that was too long to record whole is ended again, once there is nothing more to learn from it. Under
 * MPI, the end of one process ends them all, and each may have patterns of its own. */
static void end_if_measured(void) {
    bool is_done = true;
    for (size_t i = 0; i < fusion.plan.patterns.count; i++)
        is_done &= ledger_shared()->is_fusion_measured[i];

    /* Well past the end of the recording, a pattern that has not come is not worth waiting for. Each is measured after
     * a third of its recorded instances. */
    size_t recorded_count = 3 * (fusion.plan.patterns.items[0].measured_instance + 1);
    is_done |= fusion.measurements[0].instance_count > 2 * recorded_count + 4 * GRAPH_SAMPLES;

    double measuring_seconds = 60 + 3 * settings()->most_seconds;
    if (settings()->ends_early && (is_done || clock_seconds() - fusion.start_seconds > measuring_seconds))
        _exit(0);
}

static bool run_instance(PatternRun *run, Error *err) {
    size_t number = (size_t)(run - fusion.runs);
    if (fusion_task() == FUSION_APPLY)
        return (run->pattern->goes_as_graph && run_pattern_as_graph(run)) ||
               run_pattern(run, &run->launches->queue, err);

    char path[sizeof ledger_shared()->settings.directory + 64];
    snprintf(path, sizeof path, "%s/" FINDINGS_NAME, ledger_shared()->settings.directory, number);
    bool ok = measure_instance(run, &fusion.measurements[number], path, err);
    if (fusion.measurements[number].is_done)
        ledger_shared()->is_fusion_measured[number] = true;
    end_if_measured();
    return ok;
}

size_t fusion_settle(const AppLaunch *launches, size_t count) {
    if (!fusion.runs)
        return 0;

    /* An application may allocate or launch on other devices first. */
    bool has_moved = !fusion.has_run && fusion.device_context != launches->queue.context;
    if (has_moved && fusion.device_context && fusion_begins(launches, 1, true))
        forget_device();
    fusion_meet_device(&launches->queue);

    PatternRun *chosen = NULL, *declined = NULL;
    EACH_RUN (run) {
        size_t length = run->pattern->launches.count;
        if (length > count || (chosen && length <= chosen->pattern->launches.count) || !begins(run, launches, length))
            continue;

        if (can_run(run, launches))
            chosen = run;
        else if (!declined)
            declined = run;
    }

    fusion.latest = chosen;
    if (!chosen) {
        if (declined)
            note_declined(declined);
        return 0;
    }

    Error err;
    if (!run_instance(chosen, &err)) {
        ledger_note(NOTE_FAILED, "fused launches could not be queued, so the results are wrong from here on: %s",
                    err.message);
        chosen->is_withdrawn = true;
    }
    chosen->tally->run_count++;
    fusion.has_run = true;

    /* A kernel that is not understood may have written to a table. */
    LIST_EACH (stretch, chosen->pattern->stretches)
        fusion.context.memory_epoch += !stretch->arrays.count;
    return chosen->pattern->launches.count;
}
