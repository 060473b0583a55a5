#include "fuse/built/draft.h"

#include <string.h>

#include "base/parallel.h"
#include "base/process.h"
#include "fuse/built/groups/grouping.h"
#include "fuse/built/passes/passes.h"

enum { MOST_SEQUENCES = 32, LEAST_GRAPH_LAUNCHES = 3, LEAST_GRAPH_INSTANCES = 16 };

/* Holding a launch back across this much work of the host would leave the device idle. */
static const double longest_host_seconds = 200e-6;
static const double least_whole_gain = 0.02;

/* One sequence is planned by one thread. */
typedef struct {
    Arena arena;
    size_t recording;
    const ProgramRecording *recorded;
    const LaunchSequence *sequence;
    bool is_on_nvidia, forces;

    const LiftedSequence *lifted;
    LIST(DraftPattern) patterns;
    KernelSources sources;

    /* Set while a short sequence is planned again as many of itself, for the sake of passes. */
    PassSearch *passes;
    const Stretch *short_stretch;
} SequenceJob;

Set step_members(const DraftPattern *pattern, const FusedStep *step) {
    Set members = {{0}};
    LIST_EACH (launch, step->launches)
        set_add(&members, pattern->first + *launch);
    return members;
}

LiftedStretch draft_stretch(const DraftPattern *pattern, const Stretch *stretch) {
    size_t first = pattern->first + stretch->first;
    return (LiftedStretch){pattern->lifted, first, first + stretch->count,
                           pattern->lifted->sequence->launches[first].is_on_only_queue};
}

/* Stretches */

static void add_array(Arena *arena, Indices *arrays, size_t array) {
    LIST_EACH (known, *arrays)
        if (*known == array)
            return;
    LIST_PUSH(arena, *arrays, array);
}

static bool tail_indexes_by_data(const LaunchTail *tail) {
    for (size_t i = 0; tail && i < tail->steps.count; i++) {
        const Term *index = tail->steps.items[i].terms[TAIL_INDEX];
        if (index && (index->has_load || index->has_result))
            return true;
    }
    return false;
}

static void list_arrays(Arena *arena, const LiftedStretch *lifted, Stretch *stretch) {
    stretch->may_be_stirred = true;
    for (size_t i = lifted->first; i < lifted->end; i++) {
        const LiftedLaunch *launch = &lifted->lifted->launches[i];
        for (size_t array = 0; array < lifted->lifted->arrays.count; array++)
            if (launch_uses_array(launch, array) && !lifted->lifted->arrays.items[array].is_in_registers)
                add_array(arena, &stretch->arrays, array);

        LIST_EACH (load, launch->loads)
            stretch->may_be_stirred &= !load->index->has_float;
        stretch->may_be_stirred &= !tail_indexes_by_data(launch->tail);

        for (size_t j = 0; launch->tail && j < launch->tail->unordered_sums.count; j++)
            add_array(arena, &stretch->unordered_sums, launch->tail->unordered_sums.items[j]);
    }
}

static void add_choices(SequenceJob *job, const DraftPattern *pattern, Stretch *stretch) {
    Arena *arena = &job->arena;
    LiftedStretch lifted = draft_stretch(pattern, stretch);
    list_arrays(arena, &lifted, stretch);
    if (job->passes) {
        if (!job->forces)
            add_repeated_choices(arena, job->short_stretch, stretch);
        pass_search_add_choices(arena, job->passes, job->forces, stretch, &job->sources);
        return;
    }

    Groupings groupings = find_groupings(arena, &lifted, job->forces);
    LIST_EACH (grouping, groupings) {
        StretchChoice choice = {0};
        bool has_forms = false;
        LIST_EACH (members, *grouping) {
            Arena scratch = {0};
            LaunchGroup group = launch_group_build(&scratch, &lifted, *members);

            /* Without timing, nothing says that a kernel gains by being specialised alone. */
            if (job->forces && set_count(*members) == 1 && group.stores.count)
                group.obstacle = "it is no fusion";

            LIST_PUSH(arena, choice.steps,
                      write_group_kernels(arena, &group, pattern->first, job->forces, &job->sources));
            has_forms |= choice.steps.items[choice.steps.count - 1].forms.count > 0;
            arena_free(&scratch);
        }

        if (has_forms)
            LIST_PUSH(arena, stretch->choices, choice);
    }
}

/* Patterns */

static PatternArray plan_array(const LiftedSequence *lifted, size_t number) {
    const LiftedArray *array = &lifted->arrays.items[number];
    bool is_all_floats = array->sort != SORT_INTEGER;
    LIST_EACH (term, lifted->pool->terms)
        is_all_floats &=
            (*term)->kind != TERM_LOAD || (*term)->value != (int64_t)number || (*term)->sort != SORT_INTEGER;
    for (size_t i = 0; i < lifted->sequence->count; i++)
        LIST_EACH (guard, lifted->launches[i].guards)
            is_all_floats &= guard->kind != GUARD_TABLE || guard->source != number;

    is_all_floats = is_all_floats && array->allocation->size_bytes % array->element_bytes == 0;
    return (PatternArray){array->name, array->allocation->size_bytes, is_all_floats ? array->element_bytes : 0};
}

static void add_launch(Arena *arena, DraftPattern *pattern, size_t number, bool is_last) {
    const RecordedLaunch *recorded = &pattern->lifted->sequence->launches[number];
    const LiftedLaunch *lifted = &pattern->lifted->launches[number];
    LIST_PUSH(arena, pattern->trial.launches,
              (PatternLaunch){recorded->kernel->symbol, recorded->kernel->code_hash, recorded->shape,
                              recorded->is_followed_by_wait && !is_last});

    for (size_t i = 0; !lifted->obstacle && i < lifted->guards.count; i++) {
        PatternGuard guard = lifted->guards.items[i];
        guard.launch -= pattern->first;
        LIST_PUSH(arena, pattern->trial.guards, guard);
    }
}

static void add_pattern(SequenceJob *job, size_t first, size_t end, bool may_be_graph) {
    Arena *arena = &job->arena;
    const LiftedSequence *lifted = job->lifted;
    DraftPattern pattern = {job->recording,
                            lifted,
                            first,
                            {.goes_as_graph = may_be_graph, .measured_instance = job->sequence->instances.count / 3},
                            job->passes};
    for (size_t i = 0; i < lifted->arrays.count; i++)
        LIST_PUSH(arena, pattern.trial.arrays, plan_array(lifted, i));
    for (size_t i = first; i < end; i++)
        add_launch(arena, &pattern, i, i + 1 == end);

    bool has_choices = false;
    for (size_t at = first; at < end;) {
        bool is_understood = !lifted->launches[at].obstacle;
        Stretch stretch = {at - first};
        while (at < end && !lifted->launches[at].obstacle == is_understood) {
            const LaunchTail *tail = lifted->launches[at++].tail;
            stretch.count++;

            /* Whatever uses such a sum varies with it, and could not be checked. */
            if (tail && tail->unordered_sums.count)
                break;
        }

        if (is_understood)
            add_choices(job, &pattern, &stretch);
        has_choices |= stretch.choices.count > 0;
        LIST_PUSH(arena, pattern.trial.stretches, stretch);
    }

    if (has_choices || may_be_graph)
        LIST_PUSH(arena, job->patterns, pattern);
}

/* A graph holds its arguments, so they must not change. After a launch that is not understood, it can hold
 * neither a wait nor a check of a table. */
static bool suits_graph(const SequenceJob *job, size_t first, size_t end) {
    bool comes_often = job->sequence->instances.count >= (job->forces ? 4 : LEAST_GRAPH_INSTANCES);
    if (!job->is_on_nvidia || end - first < LEAST_GRAPH_LAUNCHES || !comes_often)
        return false;

    bool follows_unknown = false;
    for (size_t i = first; i < end; i++) {
        const RecordedLaunch *launch = &job->sequence->launches[i];
        const LiftedLaunch *lifted = &job->lifted->launches[i];
        if (memchr(job->sequence->changes[i], true, launch->kernel->argument_bytes))
            return false;
        if (follows_unknown && launch->is_followed_by_wait && i + 1 < end)
            return false;
        if (launch->shape.cooperative || launch->shape.cluster[0] || !*launch->kernel->code_hash)
            return false;
        if (follows_unknown && !lifted->obstacle && lifted->reads_tables)
            return false;
        follows_unknown |= lifted->obstacle != NULL;
    }
    return true;
}

/* Launches that are not understood are held back only to go into a graph. */
static void add_patterns(SequenceJob *job, size_t first, size_t end) {
    if (suits_graph(job, first, end)) {
        add_pattern(job, first, end, true);
        return;
    }

    for (size_t at = first; at < end; at++) {
        size_t start = at;
        while (at < end && !job->lifted->launches[at].obstacle)
            at++;
        if (at > start)
            add_pattern(job, start, at, suits_graph(job, start, at));
    }
}

/* Whether the data decide if the launch stays inside its arrays. */
static bool may_fault(const LiftedSequence *lifted, const LiftedLaunch *launch) {
    LIST_EACH (load, launch->loads) {
        IntRange elements = {0, array_elements(&lifted->arrays.items[load->array]) - 1};
        if (load->index->has_load && !range_holds(elements, footprint_range(&load->footprint)))
            return true;
    }
    return tail_indexes_by_data(launch->tail);
}

/* Whether the launches from `first` may stay held until `launch` comes. */
static bool can_be_held_together(const SequenceJob *job, size_t first, size_t launch) {
    const RecordedLaunch *before = &job->sequence->launches[launch - 1];
    if (!before->is_followed_by_wait)
        return job->forces || job->sequence->least_host_seconds[launch] < longest_host_seconds;

    /* After a wait, the host may look at what it can reach. */
    LIST_EACH (array, job->lifted->arrays)
        if (!array->allocation->is_private)
            return false;

    /* The wait must also report a fault. */
    const LiftedLaunch *launches = job->lifted->launches;
    for (size_t i = launch; i-- > first && !launches[i].obstacle;)
        if (may_fault(job->lifted, &launches[i]))
            return false;
    return !launches[launch - 1].obstacle && !launches[launch].obstacle;
}

static bool can_be_held_whole(const SequenceJob *job) {
    for (size_t launch = 1; launch < job->sequence->count; launch++)
        if (!can_be_held_together(job, 0, launch))
            return false;
    return true;
}

/* Passes need a longer pattern. It keeps the short one's choices too, and replaces it only if it has passes. */
static void try_passes(SequenceJob *job) {
    Arena *arena = &job->arena;
    SteppedSequence stepped;
    if (job->patterns.count > 1 || !can_be_held_whole(job) || describe_steps(arena, job->lifted, &stepped))
        return;

    const LaunchSequence *short_sequence = job->sequence;
    const LiftedSequence *short_lifted = job->lifted;
    Stretch short_stretch = job->patterns.count ? job->patterns.items[0].trial.stretches.items[0] : (Stretch){0};
    job->sequence = sequence_for_passes(arena, job->recorded, &stepped);
    if (job->sequence) {
        job->lifted = lift_sequence(arena, job->sequence, job->is_on_nvidia);
        if (have_same_arrays(short_lifted, job->lifted) && can_be_held_whole(job) &&
            !describe_steps(arena, job->lifted, &stepped))
            job->passes = pass_search_new(arena, &stepped, &job->recorded->device);

        if (job->passes) {
            job->short_stretch = &short_stretch;
            job->patterns.count = 0;
            add_pattern(job, 0, job->sequence->count, suits_graph(job, 0, job->sequence->count));
            return;
        }
    }

    job->sequence = short_sequence;
    job->lifted = short_lifted;
}

static bool plan_sequence(void *context, size_t piece, unsigned thread, Error *err) {
    SequenceJob *job = (SequenceJob *)context + piece;
    (void)thread, (void)err;
    job->lifted = lift_sequence(&job->arena, job->sequence, job->is_on_nvidia);

    for (size_t first = 0, end = 1; end <= job->sequence->count; end++) {
        if (end < job->sequence->count && can_be_held_together(job, first, end))
            continue;
        add_patterns(job, first, end);
        first = end;
    }

    try_passes(job);
    return true;
}

static void free_arena(void *arena) {
    arena_free(arena);
}

/* The processes of a parallel program mostly have the same patterns. */
static void collect(Arena *arena, const SequenceJob *job, Map *known, ProgramDraft *draft) {
    if (!job->recording)
        LIST_PUSH(arena, draft->sequences, job->lifted);
    LIST_EACH (source, job->sources)
        LIST_PUSH(arena, draft->sources, *source);

    LIST_EACH (pattern, job->patterns) {
        FusedPattern plain = pattern->trial;
        plain.measured_instance = 0;
        const char *key = json_compact(arena, json_keep(arena, fused_pattern_json(&plain)));
        if (map_get(known, key) || draft->patterns.count == MOST_PATTERNS)
            continue;

        map_put(arena, known, key, draft);
        LIST_PUSH(arena, draft->patterns, *pattern);
    }
}

static bool check_for_ptx(const ProgramDraft *draft, Error *err) {
    const RecordedKernel *without = NULL;
    LIST_EACH (lifted, draft->sequences)
        for (size_t i = 0; i < (*lifted)->sequence->count; i++) {
            const RecordedKernel *kernel = (*lifted)->sequence->launches[i].kernel;
            if (kernel->function)
                return true;
            if (!kernel->is_in_library && !kernel->is_transfer)
                without = kernel;
        }
    if (!without)
        return true;

    const DeviceInfo *device = &draft->recordings.items[0].device;
    int architecture = 10 * device->compute_major + device->compute_minor;
    return fail(err, STATUS_BAD_INPUT,
                "the program has no PTX for %s or its other kernels. Build it with nvcc -arch=sm_%d, or add -gencode "
                "arch=compute_%d,code=compute_%d; in CMake, set CMAKE_CUDA_ARCHITECTURES to %d, without -real",
                without->name, architecture, architecture, architecture, architecture);
}

bool program_draft(Arena *arena, ProgramRecordings recordings, bool forces, ProgramDraft *draft, Error *err) {
    *draft = (ProgramDraft){recordings, forces};
    SequenceJob *jobs = NEW_ARRAY(arena, SequenceJob, MOST_SEQUENCES * recordings.count + 1);
    size_t count = 0;
    for (size_t i = 0; i < recordings.count; i++) {
        LaunchSequences sequences = find_sequences(arena, &recordings.items[i]);
        for (size_t j = 0; j < MIN(sequences.count, MOST_SEQUENCES); j++) {
            jobs[count] = (SequenceJob){.recording = i,
                                        &recordings.items[i],
                                        sequences.items[j],
                                        device_capabilities(&recordings.items[i].device)->has_nvidia_stack,
                                        forces};
            arena_defer(arena, free_arena, &jobs[count++].arena);
        }
    }

    if (!parallel_for(count, processor_count(), plan_sequence, jobs, err))
        return false;

    Map known = {0};
    for (size_t i = 0; i < count; i++)
        collect(arena, &jobs[i], &known, draft);
    return check_for_ptx(draft, err);
}

/* Findings */

bool program_draft_refine(Arena *arena, ProgramDraft *draft) {
    bool has_new_choices = false;
    LIST_EACH (pattern, draft->patterns) {
        Stretch *stretch = pattern->trial.stretches.items; /* passes take the whole pattern */
        const json_t *findings = json_array_get(json_object_get(pattern->findings, "stretches"), 0);
        if (pattern->passes && findings && pass_search_learn(pattern->passes, stretch, findings))
            has_new_choices |= pass_search_add_choices(arena, pattern->passes, false, stretch, &draft->sources);
    }

    for (size_t i = 0; has_new_choices && i < draft->patterns.count; i++)
        draft->patterns.items[i].findings = NULL;
    return has_new_choices;
}

static StretchChoice kept_choice(Arena *arena, const StretchChoice *choice, const json_t *findings) {
    StretchChoice kept = {0};
    for (size_t i = 0; i < choice->steps.count; i++) {
        const FusedStep *step = &choice->steps.items[i];
        json_int_t form = json_get_integer(json_array_get(json_object_get(findings, "steps"), i), "form");
        FusedStep own = {step->launches};
        if (form >= 0) {
            LIST_PUSH(arena, own.forms, step->forms.items[form]);
            own.parameters = step->parameters;
        }
        LIST_PUSH(arena, kept.steps, own);
    }
    return kept;
}

/* The trial's choices become those that were timed, which include a mixture of them. */
static void list_timed_choices(Arena *arena, Stretch *stretch, const json_t *findings) {
    const json_t *timed = json_object_get(findings, "choices"), *step;
    size_t index;
    for (size_t i = stretch->choices.count; i < json_array_size(timed); i++) {
        StretchChoice mixture = {0};
        json_array_foreach (json_object_get(json_array_get(timed, i), "steps"), index, step) {
            const json_t *from = json_object_get(step, "from");
            const StretchChoice *source = &stretch->choices.items[json_integer_value(json_array_get(from, 0))];
            LIST_PUSH(arena, mixture.steps, source->steps.items[json_integer_value(json_array_get(from, 1))]);
        }
        LIST_PUSH(arena, stretch->choices, mixture);
    }
}

static void adopt_findings(Arena *arena, DraftPattern *pattern) {
    const FusedPattern *trial = &pattern->trial;
    pattern->kept = (FusedPattern){trial->launches, trial->arrays, trial->guards};
    pattern->kept.goes_as_graph = pattern->is_kept = json_object_get(pattern->findings, "graph") != NULL;

    for (size_t i = 0; i < trial->stretches.count; i++) {
        Stretch *stretch = &trial->stretches.items[i];
        const json_t *findings = json_array_get(json_object_get(pattern->findings, "stretches"), i);
        list_timed_choices(arena, stretch, findings);

        Stretch kept = {stretch->first, stretch->count, stretch->arrays};
        if (json_object_get(findings, "chosen")) {
            size_t chosen = (size_t)json_get_integer(findings, "chosen");
            LIST_PUSH(arena, kept.choices,
                      kept_choice(arena, &stretch->choices.items[chosen],
                                  json_array_get(json_object_get(findings, "choices"), chosen)));
            pattern->is_kept = true;
        }
        LIST_PUSH(arena, pattern->kept.stretches, kept);
    }
}

bool program_draft_adopt_findings(Arena *arena, ProgramDraft *draft) {
    bool keeps_any = false;
    LIST_EACH (pattern, draft->patterns) {
        adopt_findings(arena, pattern);
        keeps_any |= pattern->is_kept;
    }
    return keeps_any;
}

void program_draft_adopt_times(ProgramDraft *draft, double alone_seconds, double applied_seconds, size_t launch_count) {
    if (!alone_seconds || !applied_seconds)
        return;

    draft->launch_seconds[0] = alone_seconds / (double)launch_count;
    draft->launch_seconds[1] = applied_seconds / (double)launch_count;
    draft->is_dropped = applied_seconds > (1 - least_whole_gain) * alone_seconds;
    LIST_EACH (pattern, draft->patterns)
        pattern->is_kept &= !draft->is_dropped;
}
