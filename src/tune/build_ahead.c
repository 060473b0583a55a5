#include "tune/build_ahead.h"

bool build_ahead(Arena *arena, AheadBuilder *builder, const Case *subject, AheadDepth depth, Strings *dependencies,
                 Error *err) {
    *dependencies = (Strings){0};
    bool needs_driver = depth != AHEAD_COMPILE && !device_capabilities(builder->device)->has_nvidia_stack;
    if (!needs_driver)
        return case_precompile(arena, subject, builder->device, dependencies, err);

    if (!builder->runner)
        builder->runner = runner_open(&builder->settings, err);
    if (!builder->runner)
        return false;

    Arena trial_arena = {0};
    TrialOptions options = {.build_only = depth == AHEAD_BUILD, .reuse_answers = true};
    Trial *trial = trial_prepare(&trial_arena, builder->runner, subject, &options);
    if (depth == AHEAD_LAUNCH)
        trial_launch(trial, 1, false);
    if (depth == AHEAD_CHECK)
        trial_check(trial, NULL);
    LIST_EACH (path, trial->dependencies)
        LIST_PUSH(arena, *dependencies, arena_strdup(arena, *path));

    const json_t *result = trial->result;
    bool ok = result_status(result) == STATUS_OK;
    if (!ok)
        fail_as(err, result_status(result), result_error_code(result), "%s", result_problem(result));
    arena_free(&trial_arena);
    return ok;
}

void ahead_builder_close(AheadBuilder *builder) {
    if (builder->runner)
        runner_close(builder->runner);
    builder->runner = NULL;
}
