#include "fuse/deep/tuning.h"

#include "tune/strategy/strategy.h"

struct DeepTuner {
    Arena *arena;
    DeepForms candidates;
    Points points; /* of each */
    Space space;
    Strategy *strategy;
    bool has_proposed;
};

static const char *setting_text(Arena *arena, DeepForm form, size_t setting) {
    return arena_format(arena, "%d", *deep_setting(&form, setting));
}

/* The values come in the candidates' order, which makes the first of those the space's default. */
static void add_parameters(DeepTuner *tuner) {
    for (size_t setting = 0; setting < DEEP_SETTINGS; setting++) {
        Strings values = {0};
        LIST_EACH (form, tuner->candidates)
            STRINGS_ADD(tuner->arena, &values, setting_text(tuner->arena, *form, setting));

        Error impossible;
        space_add_parameter(&tuner->space, deep_settings[setting].name, values, &impossible);
    }
}

static Point point_of(DeepTuner *tuner, const DeepForm *form) {
    json_t *configuration = json_keep(tuner->arena, json_object());
    for (size_t setting = 0; setting < DEEP_SETTINGS; setting++)
        json_object_set_new(configuration, deep_settings[setting].name,
                            json_text(setting_text(tuner->arena, *form, setting)));

    Point point;
    space_encode(&tuner->space, configuration, &point);
    return point;
}

DeepTuner *deep_tuner_new(Arena *arena, DeepForms candidates) {
    DeepTuner *tuner = NEW(arena, DeepTuner);
    *tuner = (DeepTuner){arena, candidates, .space = {.arena = arena}};
    add_parameters(tuner);

    Points legal = {0}; /* which closing sorts */
    LIST_EACH (form, candidates) {
        Point point = point_of(tuner, form);
        LIST_PUSH(arena, tuner->points, point);
        LIST_PUSH(arena, legal, point);
    }
    space_close_as(&tuner->space, legal);

    tuner->strategy = strategy_new(arena, strategy_named(NULL, NULL), &tuner->space, 0, (Shard){0});
    return tuner;
}

static bool has_depth(DeepForms forms, int depth) {
    LIST_EACH (form, forms)
        if (form->depth == depth)
            return true;
    return false;
}

static DeepForms first_round(const DeepTuner *tuner, size_t count) {
    DeepForms forms = {0};
    for (size_t i = 0; i < tuner->candidates.count && forms.count < count; i++) {
        const DeepForm *form = &tuner->candidates.items[i];
        if (strategy_may_try(tuner->strategy, tuner->points.items[i]) && !has_depth(forms, form->depth))
            LIST_PUSH(tuner->arena, forms, *form);
    }
    return forms;
}

DeepForms deep_tuner_propose(DeepTuner *tuner, size_t count) {
    if (!tuner->has_proposed) {
        tuner->has_proposed = true;
        return first_round(tuner, count);
    }

    DeepForms forms = {0};
    for (Point point; forms.count < count && strategy_next(tuner->strategy, &point);)
        for (size_t i = 0; i < tuner->points.count; i++)
            if (tuner->points.items[i] == point)
                LIST_PUSH(tuner->arena, forms, tuner->candidates.items[i]);
    return forms;
}

void deep_tuner_observe(DeepTuner *tuner, const DeepForm *form, double step_us) {
    for (size_t i = 0; i < tuner->candidates.count; i++)
        if (deep_forms_equal(&tuner->candidates.items[i], form))
            strategy_observe(tuner->strategy, tuner->points.items[i], step_us);
}
