/* A large cause hides the smaller ones, so they are taken away one by one: the next is the one that gains most once the
 * earlier ones are gone. */
#include <math.h>

#include "explain/causes/cause.h"

#define LEAST_GAIN 1.06
/* A launch that reaches this share of its roofline has no causes worth a change. */
#define NEAR_ROOFLINE 0.75
/* Remedies overlap, so together they may claim more than there is. */
#define LEAST_REMAINDER 0.01

static Workload remedied(const Profile *profile, Workload workload, const Remedy *remedy) {
    const Workload *original = &profile->workload;
    for (Resource resource = 0; resource < RESOURCE_COUNT; resource++) {
        double least = LEAST_REMAINDER * original->demand.of[resource];
        workload.demand.of[resource] = fmax(workload.demand.of[resource] - remedy->saved.of[resource], least);
    }

    double issued = fmax(original->demand.of[RESOURCE_ISSUE], 1);
    double saved_cycles = remedy->saved_path_cycles + original->path_cycles * remedy->saved.of[RESOURCE_ISSUE] / issued;
    workload.path_cycles = fmax(workload.path_cycles - saved_cycles, LEAST_REMAINDER * original->path_cycles);

    workload.overlap *= fmax(remedy->overlap, 1);
    workload.block_growth *= fmax(remedy->block_growth, 1);
    workload.is_balanced |= remedy->balances;
    workload.has_even_blocks |= remedy->evens_blocks;
    return workload;
}

static double projected_seconds(const Profile *profile, const Cause *cause) {
    Workload workload = remedied(profile, profile->workload, &cause->remedy);
    return project_time(profile->subject.gpu, &workload).seconds;
}

/* Each branch and each atomic needs a change of its own. */
static bool share_a_remedy(const Cause *a, const Cause *b) {
    return equal(a->kind, b->kind) && equal(a->advice, b->advice) && !a->split && !a->remedy.saved.of[RESOURCE_ATOMICS];
}

/* Lines that one change would mend are one cause, at the worst of them. Alone, each might seem too small to matter. */
static Causes merge_alike(Arena *arena, const Profile *profile, Causes causes) {
    Causes merged = {0};
    bool *is_taken = NEW_ARRAY(arena, bool, causes.count);
    for (size_t i = 0; i < causes.count; i++) {
        if (is_taken[i])
            continue;

        Cause whole = causes.items[i];
        const Cause *worst = &causes.items[i];
        LIST_PUSH(arena, whole.lines, whole.loc.line);
        for (const Cause *other = worst + 1; other < causes.items + causes.count; other++) {
            if (!share_a_remedy(&whole, other))
                continue;

            is_taken[other - causes.items] = true;
            demand_add(&whole.remedy.saved, &other->remedy.saved, 1);
            whole.remedy.saved_path_cycles += other->remedy.saved_path_cycles;
            LIST_PUSH(arena, whole.lines, other->loc.line);
            if (projected_seconds(profile, other) < projected_seconds(profile, worst))
                worst = other;
        }

        whole.loc = worst->loc;
        whole.evidence = worst->evidence;
        whole.pattern = worst->pattern;
        LIST_PUSH(arena, merged, whole);
    }
    return merged;
}

static Causes propose(Arena *arena, const Profile *profile) {
    Search search = {arena, profile};
    LIST_EACH (line, profile->lines) {
        find_global_causes(&search, line);
        find_shared_causes(&search, line);
        find_instruction_causes(&search, line);
    }

    find_narrow_accesses(&search);
    find_launch_causes(&search);
    return merge_alike(arena, profile, search.causes);
}

/* A launch, as the remedies so far would leave it. */
typedef struct {
    Workload workload;
    Projection projection;
    double seconds; /* measured, or else projected */
} State;

/* Below 1 where the launch is faster than the model says, whose bounds are then too high by as much. */
static double correction(const State *state) {
    return fmin(state->seconds / state->projection.seconds, 1);
}

/* The time shrinks as the projection does, but not below what the busiest resource needs. */
static State state_after(const Profile *profile, const State *before, const Remedy *remedy) {
    State after = {remedied(profile, before->workload, remedy)};
    after.projection = project_time(profile->subject.gpu, &after.workload);

    double scaled_seconds = before->seconds * after.projection.seconds / before->projection.seconds;
    after.seconds = fmax(scaled_seconds, fmax(after.projection.least_seconds * correction(before), LAUNCH_SECONDS));
    return after;
}

/* At best, none of the work that the remedy saves was hidden behind other work. */
static double most_gain(const State *before, const State *after) {
    const Projection *old = &before->projection, *new = &after->projection;
    double saved_seconds = old->latency_seconds - new->latency_seconds;
    for (Resource resource = 0; resource < RESOURCE_COUNT; resource++)
        saved_seconds = fmax(saved_seconds, old->of[resource] - new->of[resource]);

    double least_seconds = LAUNCH_SECONDS + fmax(new->least_seconds, new->latency_seconds) * correction(before);
    double best_seconds = fmax(before->seconds * (1 - saved_seconds / old->seconds), least_seconds);
    return before->seconds / fmin(best_seconds, after->seconds);
}

Causes find_causes(Arena *arena, const Profile *profile) {
    Causes proposed = propose(arena, profile), found = {0};
    State state = {profile->workload, project_time(profile->subject.gpu, &profile->workload)};
    state.seconds = profile->subject.measured_seconds ? profile->subject.measured_seconds : state.projection.seconds;

    while (state.seconds * NEAR_ROOFLINE > profile->least_seconds) {
        Cause *worst = NULL;
        State best = {.seconds = state.seconds / LEAST_GAIN};
        LIST_EACH (cause, proposed) {
            State after = cause->gain ? state : state_after(profile, &state, &cause->remedy);
            if (after.seconds < best.seconds) {
                worst = cause;
                best = after;
            }
        }
        if (!worst)
            break;

        worst->gain = most_gain(&state, &best);
        LIST_PUSH(arena, found, *worst);
        if (!profile->subject.counts && !profile->subject.measured_seconds) /* the time was only assumed */
            found.items[found.count - 1].gain = 0;
        state = best;
    }

    /* Without the code, it is known that there are spills, but not how often they run. */
    LIST_EACH (cause, proposed)
        if (!profile->subject.counts && equal(cause->kind, "spill"))
            LIST_PUSH(arena, found, *cause);
    return found;
}
