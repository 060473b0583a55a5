/* Which passes a stepped sequence is measured with: the tuner proposes a few for each run of the application. */
#include <math.h>

#include "fuse/built/passes/passes.h"
#include "fuse/deep/tuning.h"

enum { ROUND_FORMS = 4, SEARCH_ROUNDS = 2, WRAP_MARGIN = 8, MOST_PASS_SCALARS = 256 };

/* Other shapes are tried only if a pass took less than this share of the original launches' time. */
static const double promising_share = 1.3;

struct PassSearch {
    SteppedSequence stepped;
    const DeviceInfo *device;
    DeepTuner *tuner;
    int rounds;
    DeepForms forms; /* of the latest round, which are the stretch's last choices */
};

/* The most promising first. Other compilers than NVIDIA's take minutes over a deep pass. */
static DeepForms ranked_forms(Arena *arena, const SteppedSequence *stepped, const DeviceInfo *device) {
    Gpu gpu = gpu_of(&reference_gpu);
    int most_depth = device_capabilities(device)->has_nvidia_stack ? MOST_DEEP_STEPS : 2;
    return deep_ranked_forms(arena, &stepped->step, &gpu, &stepped->bounds, most_depth);
}

int best_pass_depth(const SteppedSequence *stepped, const DeviceInfo *device) {
    Arena scratch = {0};
    DeepForms forms = ranked_forms(&scratch, stepped, device);
    int depth = 0;
    for (size_t i = 0; i < forms.count && depth < 2; i++)
        depth = forms.items[i].depth;

    arena_free(&scratch);
    return depth;
}

/* An even number of passes brings the arrays home. Coordinates go around an axis only once. */
static bool suits_sequence(const SteppedSequence *stepped, const DeepForm *form) {
    if (form->depth < 2 || stepped->steps.count % (2 * (size_t)form->depth))
        return false;
    if (stepped->step.wraps[2] && stepped->bounds.domain.end[2] < form->shape.edge.extra_planes + WRAP_MARGIN)
        return false;
    return (size_t)form->depth * stepped->steps.items[0].scalars.count <= MOST_PASS_SCALARS;
}

PassSearch *pass_search_new(Arena *arena, const SteppedSequence *stepped, const DeviceInfo *device) {
    DeepForms all = ranked_forms(arena, stepped, device), suitable = {0};
    LIST_EACH (form, all)
        if (suits_sequence(stepped, form))
            LIST_PUSH(arena, suitable, *form);
    if (!suitable.count)
        return NULL;

    PassSearch *search = NEW(arena, PassSearch);
    *search = (PassSearch){*stepped, device, deep_tuner_new(arena, deep_promising_forms(suitable))};
    return search;
}

bool pass_search_add_choices(Arena *arena, PassSearch *search, bool wants_one, Stretch *stretch,
                             KernelSources *sources) {
    /* Times on a CPU say nothing of tile shapes. */
    bool is_single = wants_one || !device_capabilities(search->device)->has_nvidia_stack;
    search->rounds = is_single ? SEARCH_ROUNDS : search->rounds + 1;
    search->forms = deep_tuner_propose(search->tuner, is_single ? 1 : ROUND_FORMS);

    size_t before = stretch->choices.count;
    LIST_EACH (form, search->forms)
        add_pass_choice(arena, &search->stepped, search->device, form, stretch, sources);
    search->forms.count = stretch->choices.count - before;
    return search->forms.count > 0;
}

/* Infinite unless all its passes were built, were right and were used. */
static double choice_seconds(const json_t *choice) {
    size_t index;
    const json_t *step, *seconds = json_object_get(choice, "seconds");
    json_array_foreach (json_object_get(choice, "steps"), index, step)
        if (json_get_integer(step, "form") < 0)
            return INFINITY;
    return seconds ? json_number_value(seconds) : INFINITY;
}

bool pass_search_learn(PassSearch *search, const Stretch *stretch, const json_t *findings) {
    size_t first = stretch->choices.count - search->forms.count;
    double least = INFINITY;
    for (size_t i = 0; i < search->forms.count; i++) {
        double seconds = choice_seconds(json_array_get(json_object_get(findings, "choices"), first + i));
        deep_tuner_observe(search->tuner, &search->forms.items[i], 1e6 * seconds / (double)search->stepped.steps.count);
        least = fmin(least, seconds);
    }

    double original_seconds = json_number_value(json_object_get(findings, "original_seconds"));
    return search->rounds < SEARCH_ROUNDS && least < promising_share * original_seconds;
}
