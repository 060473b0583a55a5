/* A large cause hides the smaller ones, so they are taken away one by one: the next is the one that gains most once the
 * earlier ones are gone. */
#include <math.h>

#include "explain/causes/cause.h"

#define LEAST_GAIN 1.06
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
    return workload;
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
    return search.causes;
}

/* A measured time bounds the gain too: the launch cannot become faster than its busiest resource allows. */
static double gain_of(const Gpu *gpu, const Workload *before, const Workload *after, double measured_seconds) {
    Projection projection = project_time(gpu, after);
    double gain = project_time(gpu, before).seconds / projection.seconds;
    if (!measured_seconds)
        return gain;
    return fmin(gain, measured_seconds / fmax(projection.least_seconds, LAUNCH_SECONDS));
}

Causes find_causes(Arena *arena, const Profile *profile) {
    const Gpu *gpu = profile->subject.gpu;
    Causes proposed = propose(arena, profile), found = {0};
    Workload workload = profile->workload;
    double seconds = profile->subject.measured_seconds;

    for (;;) {
        Cause *worst = NULL;
        double most_gain = LEAST_GAIN;
        LIST_EACH (cause, proposed) {
            Workload after = remedied(profile, workload, &cause->remedy);
            double gain = cause->gain ? 1 : gain_of(gpu, &workload, &after, seconds);
            if (gain > most_gain) {
                worst = cause;
                most_gain = gain;
            }
        }
        if (!worst)
            break;

        worst->gain = most_gain;
        workload = remedied(profile, workload, &worst->remedy);
        seconds /= most_gain;
        LIST_PUSH(arena, found, *worst);
    }

    /* Without the code, it is known that there are spills, but not how often they run. */
    LIST_EACH (cause, proposed)
        if (!profile->subject.counts && equal(cause->kind, "spill"))
            LIST_PUSH(arena, found, *cause);
    return found;
}
