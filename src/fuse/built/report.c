#include "fuse/built/report.h"

#include <math.h>
#include <stdlib.h>

#include "fuse/built/groups/flow.h"

enum { MOST_SHOWN_REFUSALS = 6 };

typedef struct {
    const char *subject, *reason;
    double cost_us; /* projected, over the whole recording */
    /* Of a producer and a consumer that stay apart. Finding the reason takes long, so that waits until it is shown. */
    LiftedStretch stretch;
    Set members;
} LeftAlone;

/* Sums are over the whole recording of the first process. */
typedef struct {
    Arena *arena;
    const ProgramDraft *draft;
    Gpu gpu;
    double saved_launches, graph_launches, measured_launches;
    double bytes[2]; /* before and after */
    LIST(LeftAlone) refusals;
    Text details;
} Tallies;

static LeftAlone *add_refusal(Tallies *tallies, const char *subject, const char *reason, double cost_us) {
    LIST_EACH (known, tallies->refusals)
        if (equal(known->subject, subject) && equal(known->reason ? known->reason : "", reason ? reason : "")) {
            known->cost_us += cost_us;
            return known;
        }
    LIST_PUSH(tallies->arena, tallies->refusals, (LeftAlone){subject, reason, cost_us});
    return &tallies->refusals.items[tallies->refusals.count - 1];
}

static double traffic_us(const Tallies *tallies, double bytes, size_t launch_count) {
    return (double)launch_count * tallies->gpu.launch_us + memory_us(&tallies->gpu, bytes);
}

/* Nothing is known of these kernels, so each is taken to go once through each array that it is given. */
static void add_obstacles(Tallies *tallies, const LiftedSequence *lifted) {
    for (size_t i = 0; i < lifted->sequence->count; i++) {
        const RecordedLaunch *launch = &lifted->sequence->launches[i];
        double bytes = 0;
        LIST_EACH (pointer, launch->pointers)
            bytes += (double)pointer->allocation->size_bytes;
        if (lifted->launches[i].obstacle)
            add_refusal(tallies, launch->kernel->name, lifted->launches[i].obstacle,
                        traffic_us(tallies, bytes, 1) * (double)lifted->sequence->instances.count);
    }
}

static double original_bytes(const DraftPattern *pattern, const FusedStep *step) {
    double bytes = 0;
    LIST_EACH (launch, step->launches)
        bytes += original_workload(pattern->lifted, pattern->first + *launch).bytes;
    return bytes;
}

static double fused_bytes(const DraftPattern *pattern, const Stretch *stretch, const FusedStep *step) {
    if (step->pass_bytes)
        return step->pass_bytes;

    Arena scratch = {0};
    LiftedStretch lifted = draft_stretch(pattern, stretch);
    LaunchGroup group = launch_group_build(&scratch, &lifted, step_members(pattern, step));
    double bytes = launch_group_workload(&group).bytes;
    arena_free(&scratch);
    return bytes;
}

/* Arrays that end the stretch in their spare buffers are copied back. */
static double copied_bytes(const DraftPattern *pattern, const Stretch *stretch) {
    double bytes = 0;
    LIST_EACH (array, stretch->arrays) {
        bool is_in_spare = false;
        LIST_EACH (step, stretch->choices.items[0].steps)
            LIST_EACH (parameter, step->parameters)
                is_in_spare ^= parameter->kind == PASS_SPARE && parameter->array == *array;
        bytes += is_in_spare ? 2 * (double)pattern->kept.arrays.items[*array].size_bytes : 0;
    }
    return bytes;
}

static const char *duration(const Tallies *tallies, double seconds) {
    return format_duration(tallies->arena, seconds * 1e9);
}

static void add_kept_step(Tallies *tallies, const char *names, const FusedStep *step, const json_t *found) {
    const char *kernel = step->forms.items[0].kernel;
    double seconds = json_number_value(
        json_array_get(json_object_get(found, "form_seconds"), (size_t)json_get_integer(found, "form")));
    text_format(&tallies->details, "  %s\n    %s", names,
                kernel ? arena_format(tallies->arena, "kernels/%s.cu", kernel)
                       : "left out: nothing reads what it stores");
    if (kernel && !tallies->draft->forces)
        text_format(&tallies->details, ", %s in place of %s", duration(tallies, seconds),
                    duration(tallies, json_get_number(found, "original_seconds")));
    text_add(&tallies->details, "\n");
}

/* NULL for a launch that had nothing to gain by itself. */
static const char *why_not_kept(const DraftPattern *pattern, const FusedStep *step, const json_t *stretch_found,
                                const json_t *found) {
    if (pattern->why_unmeasured)
        return pattern->why_unmeasured;
    if (json_get_string(stretch_found, "problem"))
        return json_get_string(stretch_found, "problem");
    if (json_get_bool(found, "differs"))
        return "the new kernel gave other bits";
    if (step->launches.count == 1)
        return NULL;
    return step->forms.count ? "as one kernel they were no faster"
                             : "their code would be too large, or did not compile";
}

static bool is_consumer_of(const Dataflow *flow, Set consumers, Set producers) {
    SET_EACH (producer, producers)
        SET_EACH (consumer, consumers)
            for (size_t array = 0; array < flow->arrays.count; array++)
                if (dataflow_has_hazard(flow, array, producer, consumer, READ_AFTER_WRITE))
                    return true;
    return false;
}

/* Neighbouring steps, of which the second reads what the first stored. At best, the smaller would cost nothing. */
static void add_seams(Tallies *tallies, const DraftPattern *pattern, const Stretch *stretch,
                      const StretchChoice *choice) {
    const LiftedSequence *lifted = pattern->lifted;
    LiftedStretch whole = draft_stretch(pattern, stretch);
    const Dataflow *flow = lifted_dataflow(tallies->arena, lifted, whole.first, whole.end);
    for (size_t i = 1; i < choice->steps.count; i++) {
        const FusedStep *before = &choice->steps.items[i - 1], *after = &choice->steps.items[i];
        Set producers = step_members(pattern, before), consumers = step_members(pattern, after);
        if (before->pass_bytes || after->pass_bytes || !is_consumer_of(flow, consumers, producers))
            continue;

        const char *subject = arena_format(tallies->arena, "%s, then %s", launch_name(lifted, set_last(producers)),
                                           launch_name(lifted, set_next(consumers, 0)));
        double bytes = fmin(original_bytes(pattern, before), original_bytes(pattern, after)) / 2;
        LeftAlone *seam = add_refusal(tallies, subject, NULL,
                                      (double)lifted->sequence->instances.count * traffic_us(tallies, bytes, 1));
        seam->stretch = whole;
        seam->members = set_union(producers, consumers);
    }
}

static const char *why_apart(Arena *arena, const LeftAlone *seam) {
    Arena scratch = {0};
    LaunchGroup group = launch_group_build(&scratch, &seam->stretch, seam->members);
    launch_group_workload(&group);

    const char *reason =
        group.obstacle ? group.obstacle : "as one kernel they were projected or measured to be no faster";
    reason = arena_strdup(arena, reason);
    arena_free(&scratch);
    return reason;
}

static void add_stretch(Tallies *tallies, const DraftPattern *pattern, size_t number) {
    const Stretch *trial = &pattern->trial.stretches.items[number], *kept = &pattern->kept.stretches.items[number];
    const json_t *found = json_array_get(json_object_get(pattern->findings, "stretches"), number);
    size_t chosen = (size_t)json_get_integer(found, "chosen");
    const json_t *choice_found = json_array_get(json_object_get(found, "choices"), chosen);
    double count = pattern->recording ? 0 : (double)pattern->lifted->sequence->instances.count;

    tallies->measured_launches += count * (double)trial->count;
    tallies->bytes[1] += kept->choices.count ? count * copied_bytes(pattern, kept) : 0;

    const StretchChoice *choice = &trial->choices.items[chosen];
    if (!pattern->recording && !pattern->why_unmeasured)
        add_seams(tallies, pattern, trial, choice);

    for (size_t i = 0; i < choice->steps.count; i++) {
        const FusedStep *step = &choice->steps.items[i],
                        *own = kept->choices.count ? &kept->choices.items[0].steps.items[i] : NULL;
        const json_t *step_found = json_array_get(json_object_get(choice_found, "steps"), i);
        const char *names = launch_names(tallies->arena, pattern->lifted, step_members(pattern, step));
        double bytes = original_bytes(pattern, step);
        bool is_kept = own && own->forms.count;
        tallies->bytes[0] += count * bytes;
        tallies->bytes[1] += count * (is_kept ? fused_bytes(pattern, trial, step) : bytes);

        const char *reason = is_kept ? NULL : why_not_kept(pattern, step, found, step_found);
        if (is_kept)
            add_kept_step(tallies, names, own, step_found);
        if (reason)
            add_refusal(tallies, names, reason, count * traffic_us(tallies, bytes, step->launches.count));
    }
}

static void add_pattern(Tallies *tallies, const DraftPattern *pattern, size_t *kept_count) {
    size_t instances = pattern->lifted->sequence->instances.count, before = pattern->trial.launches.count;
    size_t after = pattern_launches_after(&pattern->kept);
    double count = pattern->recording ? 0 : (double)instances;
    if (pattern->is_kept)
        text_format(&tallies->details, "\nPattern %zu, recorded %zu times: %zu launch%s in place of %zu%s\n",
                    ++*kept_count, instances, after, after == 1 ? "" : "es", before,
                    pattern->kept.goes_as_graph ? ", as one graph" : "");

    tallies->saved_launches += count * (double)(before - after);
    tallies->graph_launches += pattern->kept.goes_as_graph ? count * (double)after : 0;
    for (size_t i = 0; i < pattern->trial.stretches.count; i++)
        if (pattern->trial.stretches.items[i].choices.count)
            add_stretch(tallies, pattern, i);

    double saved_seconds = json_get_number(json_object_get(pattern->findings, "graph"), "saved_seconds");
    if (saved_seconds > 0)
        text_format(&tallies->details, "  The graph saves another %s.\n", duration(tallies, saved_seconds));
}

static int by_cost(const void *left, const void *right) {
    double a = ((const LeftAlone *)left)->cost_us, b = ((const LeftAlone *)right)->cost_us;
    return (a < b) - (a > b);
}

static void write_refusals(Text *text, Tallies *tallies) {
    if (!tallies->refusals.count)
        return;

    qsort(tallies->refusals.items, tallies->refusals.count, sizeof(LeftAlone), by_cost);
    text_add(text, "\nLeft as they are, the costliest first:\n");
    for (size_t i = 0; i < MIN(tallies->refusals.count, MOST_SHOWN_REFUSALS); i++) {
        const LeftAlone *refusal = &tallies->refusals.items[i];
        text_format(text, "  %s: %s\n", refusal->subject,
                    refusal->reason ? refusal->reason : why_apart(tallies->arena, refusal));
    }
    if (tallies->refusals.count > MOST_SHOWN_REFUSALS)
        text_format(text, "  and %zu more\n", tallies->refusals.count - MOST_SHOWN_REFUSALS);
}

static void write_totals(Text *text, const Tallies *tallies) {
    Arena *arena = tallies->arena;
    const ProgramRecording *recording = &tallies->draft->recordings.items[0];
    double length = (double)MAX(find_step_length(arena, recording), 1),
           steps = (double)recording->launches.count / length;

    text_format(text, "%-12s%12s%12s\n", "One step", "before", "after");
    text_format(text, "%-12s%12.0f%12g\n", "  launches", length,
                round(10 * (length - tallies->saved_launches / steps)) / 10);
    text_format(text, "%-12s%12s%12s\n", "  bytes", format_bytes(arena, (uint64_t)(tallies->bytes[0] / steps)),
                format_bytes(arena, (uint64_t)(tallies->bytes[1] / steps)));
    const double *seconds = tallies->draft->launch_seconds;
    if (seconds[1] > 0) {
        const char *before = duration(tallies, seconds[0] * length), *after = duration(tallies, seconds[1] * length);
        text_format(text, "%-12s%*s%s%*s%s   %.2fx\n", "  time", 12 - (int)character_count(before), "", before,
                    12 - (int)character_count(after), "", after, seconds[0] / seconds[1]);
        text_format(text, "Time is the whole program's, on %s. ", recording->device.name);
    } else {
        text_format(text, "%-12s%24s\n", "  time", "not measured");
    }

    text_format(text, "Bytes are counted for the %.0f%% of launches that could be rewritten.\n",
                100 * tallies->measured_launches / (double)recording->launches.count);
    if (tallies->graph_launches)
        text_format(text, "Of the launches that remain, %g a step go in graphs.\n",
                    round(10 * tallies->graph_launches / steps) / 10);
}

const char *program_report(Arena *arena, const ProgramDraft *draft, const char *into, Strings argv) {
    if (!draft->recordings.count)
        return "Nothing to fuse: the program launched no CUDA kernel outside graphs.\n";
    const ProgramRecording *recording = &draft->recordings.items[0];
    if (!draft->sequences.count && !draft->patterns.count)
        return arena_format(arena, "Nothing to fuse: the program has no repeating step. It made %zu launch%s%s.\n",
                            recording->launches.count, recording->launches.count == 1 ? "" : "es",
                            recording->was_cut_short ? " before it was ended; try a greater --record-seconds" : "");

    Tallies tallies = {arena, draft, gpu_of(&reference_gpu), .details.arena = arena};
    size_t kept_count = 0;
    LIST_EACH (lifted, draft->sequences)
        add_obstacles(&tallies, *lifted);
    LIST_EACH (pattern, draft->patterns)
        add_pattern(&tallies, pattern, &kept_count);

    Text text = {.arena = arena};
    if (kept_count)
        write_totals(&text, &tallies);
    else if (draft->is_dropped)
        text_format(&text,
                    "Nothing to fuse: with the fusions that were found, the whole program was no faster (%.2fx).\n",
                    draft->launch_seconds[0] / draft->launch_seconds[1]);
    else
        text_add(&text, "Nothing to fuse: no change to the program's step was both safe and faster.\n");
    write_refusals(&text, &tallies);
    text_add(&text, kept_count ? text_string(&tallies.details) : "");

    if (recording->was_cut_short)
        text_format(&text, "\nThe program was ended after %zu launches, so its own output is incomplete.\n",
                    recording->launches.count);
    if (kept_count)
        text_format(&text, "\nRun it with: lathe apply %s -- %s\n", into, strings_join(arena, argv, " "));
    return text.data;
}
