/* What was fused, and why the rest was not. */
#include <string.h>

#include "fuse/analysis/analysis.h"
#include "fuse/stages/stages.h"

static const char *const verdict_names[] = {"unsafe", "not understood", "not faster", "as asked"};

static void report_region(Fusion *fusion, Text *out, const RegionPlan *plan) {
    Arena *arena = fusion->arena;
    const FusionRegion *region = plan->region;
    size_t launches = region->units.items[plan->problem.count - 1]->launch->number + 1;
    const char *count = launches == 1 ? "1 launch" : arena_format(arena, "%zu launches", launches);
    const char *steps = region->steps > 1 ? " (two steps of the loop)" : "";
    const char *verb = launches == 1 ? "becomes" : "become";
    text_format(out, "%s: %s%s %s %zu: %s to %s, %.2fx\n",
                span_place(arena, region->launches.items[0]->event->node->span), count, steps, verb, plan->groups.count,
                format_duration(arena, plan->unfused_us * 1e3), format_duration(arena, plan->fused_us * 1e3),
                plan->unfused_us / plan->fused_us);

    LIST_EACH (group, plan->groups) {
        if (group->original)
            continue;
        text_format(out, "  fused_%zu: %s\n", group->number, unit_names(arena, region, group->units));
        Strings features = group_features(arena, group);
        LIST_EACH (feature, features)
            text_format(out, "      %s\n", *feature);
    }

    if (region->timer)
        STRINGS_ADD(arena, &fusion->warnings,
                    arena_format(arena, "%s: this timer stands between launches that now run together, after the last",
                                 span_place(arena, region->timer->node->span)));
}

static void report_tuning(Text *out, const TimeLoop *loop) {
    const PassTuning *tuning = &loop->tuning;
    LIST_EACH (form, loop->forms)
        if (form->is_tuned && tuning->form_count)
            text_format(out, "      tuned among %d forms: %d steps in tiles of %d x %d, %s for a step (%s untuned)\n",
                        tuning->form_count, form->depth, 32 * form->interior.columns, form->warps * form->interior.rows,
                        format_duration(out->arena, tuning->best_us * 1e3),
                        format_duration(out->arena, tuning->untuned_us * 1e3));
}

static void report_time_loop(Arena *arena, Text *out, const TimeLoop *loop) {
    const DeepStep *step = &loop->step;
    const DeepForm *deepest = &loop->forms.items[0];
    text_format(out, "%s: up to %d steps of the loop become 1 pass: %.2fx on a large grid\n",
                span_place(arena, loop->region->launches.items[0]->event->node->span), deepest->depth,
                loop->unfused_ns_per_point / loop->fused_ns_per_point);
    text_format(out, "  fused_%zu: %s\n", loop->number, unit_names(arena, loop->region, loop->group.units));

    Strings depths = {0}, doubled = {0}, wrapped = {0};
    LIST_EACH (form, loop->forms)
        if (form == deepest || form->depth != form[-1].depth)
            STRINGS_ADD(arena, &depths, arena_format(arena, "%d", form->depth));
    for (size_t field = 0; field < step->fields.count; field++)
        if (deep_field_changes(step, field))
            STRINGS_ADD(arena, &doubled, step->fields.items[field].name);
    for (int axis = 0; axis < step->rank; axis++)
        if (step->wraps[deep_axis(step->rank, axis)])
            STRINGS_ADD(arena, &wrapped, arena_format(arena, "%c", "xyz"[axis]));

    text_format(out, "      steps in a pass, chosen at run time: %s\n", strings_join(arena, depths, ", "));
    report_tuning(out, loop);
    text_format(out, "      second buffer: %s\n", strings_join(arena, doubled, ", "));
    if (wrapped.count)
        text_format(out, "      periodic along: %s\n", strings_join(arena, wrapped, ", "));
}

static void warn_of_broken_wishes(Fusion *fusion, const RegionPlan *plan) {
    Arena *arena = fusion->arena;
    LIST_EACH (group, plan->groups)
        SET_EACH (number, group->units) {
            const FusionUnit *unit = plan->region->units.items[number];
            if (set_within(unit->together, group->units) || set_next(unit->together, 0) != number)
                continue;

            FusedGroup trial;
            bool is_legal = group_price(arena, &plan->pricer, unit->together, NULL, &trial);
            STRINGS_ADD(arena, &fusion->warnings,
                        arena_format(arena, "%s: %s cannot be one kernel, as was asked: %s",
                                     span_place(arena, unit->launch->event->node->span),
                                     unit_names(arena, plan->region, unit->together),
                                     is_legal ? "the plan or another launch parts them" : trial.refusal.reason));
        }
}

static void explain_lone_launch(Fusion *fusion, const FusionRegion *region) {
    const RegionLaunch *launch = region->launches.items[0];
    LIST_EACH (refusal, fusion->application.refusals)
        if (find_word(refusal->subject, launch->name))
            return;

    const char *reason =
        fusion->alternatives.items[region->number - 1]->steps > 1
            ? "no launch joins it in its loop, and two steps as one are not safe or not projected to pay"
            : "no launch joins it in its loop, and the loop's steps cannot be paired";
    LIST_PUSH(fusion->arena, fusion->application.refusals,
              (Refusal){"alone", VERDICT_NOT_FASTER, launch->event->node->span, reason, launch->name});
}

static bool was_not_understood(const Application *application) {
    LIST_EACH (refusal, application->refusals)
        if (refusal->verdict == VERDICT_NOT_UNDERSTOOD)
            return true;
    return false;
}

const char *fusion_report(Fusion *fusion) {
    Arena *arena = fusion->arena;
    Application *application = &fusion->application;
    Text out = {.arena = arena};
    bool is_changed = false;

    LIST_EACH (plan, fusion->plan) {
        if ((*plan)->is_changed)
            report_region(fusion, &out, *plan);
        if ((*plan)->time_loop)
            report_time_loop(arena, &out, (*plan)->time_loop);
        is_changed |= plan_changes_program(*plan);
        if ((*plan)->is_given_up)
            continue;

        plan_explain(application, *plan);
        if (!plan_changes_program(*plan) && (*plan)->region->launches.count == 1 && (*plan)->region->loop)
            explain_lone_launch(fusion, (*plan)->region);
        warn_of_broken_wishes(fusion, *plan);
    }

    Strings lines = {0};
    LIST_EACH (refusal, application->refusals) {
        const char *line =
            arena_format(arena, "%s: not fused [%s]: %s: %s (%s)\n", span_place(arena, refusal->span), refusal->code,
                         refusal->subject, refusal->reason, verdict_names[refusal->verdict]);
        if (!strings_contain(lines, line))
            STRINGS_ADD(arena, &lines, line);
    }
    text_add(&out, strings_join(arena, lines, ""));

    LIST_EACH (annotation, application->sources.annotations)
        if (equal(annotation->word, "noalias") || equal(annotation->word, "scratch"))
            text_format(&out, "%s: taken on trust: %s(%s)\n", span_place(arena, annotation->span), annotation->word,
                        strings_join(arena, annotation->names, ", "));

    if (is_changed)
        text_format(&out, "New kernels' times are projected, not measured, for %s%s; --verify measures them.\n",
                    fusion->gpu.device.name, fusion->is_measured ? " from the original kernels' measured times" : "");
    else
        text_format(&out, "Nothing was fused%s: the program stays as it is.\n",
                    lines.count ? "" : ", as no launch follows another whose arrays it uses");

    LIST_EACH (function, application->sources.functions)
        if ((*function)->is_too_large)
            text_format(&out, "%s: '%s' is too large to follow, so no launch moves across a call of it.\n",
                        span_place(arena, (*function)->span), (*function)->name);
    if (application->trace.is_open && application->regions.count)
        text_add(&out, "Part of the program was not given, so it may do anything with global variables and call any "
                       "function that is not static.\n");

    if (!is_changed || was_not_understood(application))
        text_add(&out,
                 "To fuse from the running program, which needs no source: lathe fuse --into plan -- ./program\n");
    return text_string(&out);
}
