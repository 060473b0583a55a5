/* Writes a region's host code, which tests the analysis's assumptions and then launches the new kernels, or else the
 * original ones. */
#include <string.h>

#include "fuse/analysis/analysis.h"
#include "fuse/emit/emit.h"

enum { USUAL_SHARED_BYTES = 48 << 10 }; /* a kernel gets more only if the program asks, by its name */

const char stand_in_for_waits[] = "    cudaDeviceSynchronize(); /* for the waits that stood between the launches */\n";

static const char *at_current_buffer(const Emitter *emitter, const char *pointer) {
    return emitter->swapped.count ? arena_format(emitter->arena, "lathe_fused::current(%s)", pointer) : pointer;
}

static bool has_spare(const RegionPlan *plan, const Array *array) {
    LIST_EACH (group, plan->groups)
        if (!group->original && group->treatments[array->number].has_spare)
            return true;
    return false;
}

bool keeps_last_step(const RegionPlan *plan) {
    LIST_EACH (group, plan->groups)
        for (size_t i = 0; !group->original && i < plan->region->arrays.count; i++)
            if (group->treatments[i].storing == STORED_IN_LAST_STEP)
                return true;
    return false;
}

bool has_catch_up(const RegionPlan *plan) {
    return plan->is_changed && (plan->region->steps > 1 || plan->region->interruptions.count);
}

static void add_group_needs(Arena *arena, const RegionPlan *plan, Strings *needs) {
    LIST_EACH (group, plan->groups)
        if (!group->original)
            STRINGS_ADD(arena, needs,
                        arena_format(arena, "fused_%zu::measure(d, box_%zu, grid_%zu)", group->number, group->number,
                                     group->number));

    LIST_EACH (group, plan->groups)
        if (group->anchor)
            STRINGS_ADD(arena, needs,
                        arena_format(arena, "%s_call->lathe_shape.shared_bytes + %lld <= %d",
                                     group->anchor->launch->name, (long long)group->anchor->summary.shared_bytes,
                                     USUAL_SHARED_BYTES));
}

static bool uses_field(const char *code, const char *name, Arena *arena) {
    return contains_word(code, strlen(code), arena_format(arena, "d.%s", name));
}

static const char *logical_address(Arena *arena, const Array *array) {
    return arena_format(arena, "(%s)%s", plain_declarator(arena, array->element, "*"), array->origin);
}

const char *extreme_of(Arena *arena, const char *function, Polys values) {
    const char *text = values.count ? poly_format(arena, values.items[0], true) : "0";
    for (size_t i = 1; i < values.count; i++)
        text = arena_format(arena, "%s(%s, %s)", function, text, poly_format(arena, values.items[i], true));
    return text;
}

static const char *footprint(Arena *arena, FusionRegion *region, const Array *array, Polys *facts) {
    Polys least = {0}, greatest = {0};
    array_footprint(region, array, &least, &greatest, facts);
    LIST_EACH (unit, region->units)
        add_facts(&region->algebra, facts, (*unit)->summary.facts);
    return arena_format(arena, "%s, %s, %s", logical_address(arena, array), extreme_of(arena, "least", least),
                        extreme_of(arena, "greatest", greatest));
}

static const char *alias_check(Arena *arena, FusionRegion *region, const AliasTest *test, Polys *facts) {
    if (test->test == APART_BY_FOOTPRINT)
        return arena_format(arena, "are_apart(%s, %s)", footprint(arena, region, test->a, facts),
                            footprint(arena, region, test->b, facts));
    return arena_format(arena,
                        test->test == APART_IF_UNEQUAL ? "(const void *)%s != %s" : "are_different_allocations(%s, %s)",
                        test->a->origin, test->b->origin);
}

static void emit_needs(Text *out, const RegionPlan *plan) {
    Arena *arena = out->arena;
    FusionRegion *region = plan->region;
    Polys facts = {0};
    Strings needs = {0};
    strings_add_all(arena, &needs, region->checks);
    LIST_EACH (test, region->alias_tests)
        STRINGS_ADD(arena, &needs, alias_check(arena, region, test, &facts));

    LIST_EACH (group, plan->groups)
        if (!group->original)
            add_group_facts(group, &facts);
    /* What is known of a launch that stays as it is, such as that it never writes an array, has its conditions too. */
    LIST_EACH (unit, region->units)
        add_facts(&region->algebra, &facts, (*unit)->summary.facts);

    LIST_EACH (fact, facts)
        STRINGS_ADD(arena, &needs, poly_format_fact(&region->algebra, *fact));

    LIST_EACH (array, region->arrays)
        if (has_spare(plan, *array))
            STRINGS_ADD(arena, &needs,
                        arena_format(arena, "(d.counts.%s = prepare_spare(%s))", (*array)->name,
                                     logical_address(arena, *array)));
    add_group_needs(arena, plan, &needs);

    LIST_EACH (need, needs)
        text_format(out, "    LATHE_NEED(%s);\n", *need);
}

size_t switch_number(const RegionPlan *plan, const FusedGroup *group) {
    if (has_whole_launches(group))
        return group->number;
    LIST_EACH (other, plan->groups)
        if (!other->original && !has_whole_launches(other))
            return other->number;
    return 0;
}

static void emit_originals(Text *out, const FusionRegion *region, Set units) {
    LIST_EACH (launch, region->launches)
        if (set_meets((*launch)->units, units))
            text_format(out, "        launch_original(*%s_call);\n", (*launch)->name);
}

/* With `only_swaps` it moves no data, and undoes the group's exchanges of buffers. */
static void emit_spare_moves(Text *out, const FusedGroup *group, bool only_swaps) {
    LIST_EACH (array, group->region->arrays) {
        const Treatment *treatment = &group->treatments[(*array)->number];
        if (!treatment->has_spare)
            continue;

        const char *condition = treatment->storing == STORED_IN_LAST_STEP ? "if (d.keep)\n            " : "";
        if ((*array)->spare == SPARE_SWAP)
            text_format(out, "        %sswap_with_spare(%s);\n", condition, (*array)->origin);
        else if (!only_swaps)
            text_format(out, "        %scopy_from_spare(%s, stream);\n", condition, (*array)->origin);
    }
}

static void emit_group_launch(const Emitter *emitter, Text *out, const FusedGroup *group) {
    Arena *arena = emitter->arena;
    const FusionRegion *region = group->region;
    size_t number = group->number;
    if (group->original) {
        emit_originals(out, region, group->units);
        return;
    }

    LIST_EACH (each, region->arrays) {
        const Array *array = *each;
        if (!array->global && set_meets(group->units, set_union(array->readers, array->writers)))
            text_format(out, "        d.%s = %s;\n", array->name,
                        at_current_buffer(emitter, logical_address(arena, array)));
        if (group->treatments[array->number].has_spare)
            text_format(out, "        d.spares.%s = (%s)allocation_of(%s)->spare;\n", array->name,
                        plain_declarator(arena, array->element, "*"), array->origin);
    }

    text_format(out, "        d.box = box_%zu;\n", number);
    if (group->anchor)
        text_format(out,
                    "        {\n"
                    "            const LatheShape &shape = %s_call->lathe_shape;\n"
                    "            fused_%zu::kernel<<<shape.grid, shape.block, shape.shared_bytes, stream>>>(d);\n"
                    "        }\n",
                    group->anchor->launch->name, number);
    else
        text_format(out, "        fused_%zu::kernel<<<grid_%zu, dim3(%d, %d), 0, stream>>>(d);\n", number, number,
                    group->block[0], group->block[1]);
    emit_spare_moves(out, group, false);
}

/* Under `lathe fuse --verify`, these groups are first timed against their launches. */
static void emit_race(const Emitter *emitter, Text *out, size_t number, const FusedGroup *groups, size_t count) {
    Set units = {{0}};
    for (size_t i = 0; i < count; i++)
        units = set_union(units, groups[i].units);

    text_format(out, "#ifdef LATHE_COMPARES\n    comparison.race(%zu, [&] {\n", number);
    emit_originals(out, groups->region, units);
    text_add(out, "    }, [&] {\n");
    for (size_t i = 0; i < count; i++)
        emit_group_launch(emitter, out, &groups[i]);
    for (size_t i = 0; i < count; i++)
        if (!groups[i].original)
            emit_spare_moves(out, &groups[i], true);
    text_add(out, "    });\n#endif\n");
}

static void emit_switched_group(const Emitter *emitter, Text *out, const FusedGroup *group) {
    text_format(out, "    if (LATHE_FUSED_%zu) {\n", group->number);
    emit_race(emitter, out, group->number, group, 1);
    emit_group_launch(emitter, out, group);

    text_add(out, "    } else {\n");
    emit_originals(out, group->region, group->units);
    text_add(out, "    }\n");
}

/* The condition under which the new kernels leave in the array what the launches would. */
static const char *when_stored(const RegionPlan *plan, const Array *array) {
    Storing least = STORED_ALWAYS;
    LIST_EACH (group, plan->groups)
        if (!group->original && set_meets(group->units, array->writers))
            least = MIN(least, group->treatments[array->number].storing);

    static const char *const conditions[] = {
        [STORED_NEVER] = "false", [STORED_IN_LAST_STEP] = "d.keep", [STORED_ALWAYS] = "true"};
    return conditions[least];
}

/* The units from the first atomic operation on, whose results may depend on the order of the threads. */
static Set unrepeatable_units(const FusionRegion *region) {
    LIST_EACH (unit, region->units)
        LIST_EACH (access, (*unit)->summary.accesses)
            if ((*access)->is_atomic)
                return set_without(set_below(region->units.count), set_below((*unit)->number));
    return (Set){{0}};
}

/* Under `lathe fuse --verify`, the original launches run on the same data first: see probe.cuh. */
static void emit_comparison(const Emitter *emitter, Text *out, const RegionPlan *plan) {
    Arena *arena = emitter->arena;
    const FusionRegion *region = plan->region;
    Text kernels = {.arena = arena};
    LIST_EACH (group, plan->groups)
        if (!group->original)
            text_format(&kernels, " %zu", group->number);
    text_format(out,
                "#ifdef LATHE_COMPARES\n"
                "    static thread_local lathe_probe::Schedule schedule;\n"
                "    lathe_probe::Comparison comparison(\"%s\", schedule.is_due(stream, %s));\n",
                kernels.data + 1, keeps_last_step(plan) ? "d.keep" : "false");

    Set real = set_below(plan->problem.count), unrepeatable = unrepeatable_units(region);
    LIST_EACH (each, region->arrays) {
        const Array *array = *each;
        if (!set_meets(array->writers, real))
            continue;
        const char *place = array->global ? arena_format(arena, "lathe_probe::address_of(::%s)", array->global->name)
                                          : at_current_buffer(emitter, array->origin);
        text_format(out, "    comparison.watch<%s>(\"%s\", [] { return (const void *)%s; }, %s, %s);\n",
                    plain_declarator(arena, array->element, ""), array->name, place, when_stored(plan, array),
                    set_meets(array->writers, unrepeatable) ? "true" : "false");
    }

    text_add(out, "    comparison.expect([] {\n");
    emit_originals(out, region, real);
    text_add(out, "    });\n#endif\n");
}

/* Parts of one launch can only be undone together, so all groups that have such parts share a switch for the region. */
static void emit_launches(const Emitter *emitter, Text *out, const RegionPlan *plan) {
    size_t shared = 0;
    LIST_EACH (group, plan->groups)
        if (!group->original && !has_whole_launches(group))
            shared = switch_number(plan, group);

    if (shared) {
        text_format(out, "    if (!LATHE_FUSED_%zu) {\n", shared);
        emit_originals(out, plan->region, set_below(plan->problem.count));
        text_add(out, "        return true;\n    }\n");
        emit_race(emitter, out, shared, plan->groups.items, plan->groups.count);
    }

    LIST_EACH (group, plan->groups) {
        if (group->original) {
            text_format(out, "    launch_original(*%s_call);\n", group->original->name);
        } else if (has_whole_launches(group)) {
            emit_switched_group(emitter, out, group);
        } else {
            text_add(out, "    {\n");
            emit_group_launch(emitter, out, group);
            text_add(out, "    }\n");
        }
    }
}

void emit_inputs(Text *out, const FusionRegion *region, const char *code, const char *need, Text *settings) {
    Arena *arena = out->arena;
    LIST_EACH (each, region->inputs) {
        const ScalarInput *input = *each;
        if (!uses_field(code, input->name, arena))
            continue;

        text_format(out, "    %s;\n", plain_declarator(arena, input->type, input->name));
        if (input->is_constant_memory)
            text_format(settings, "    static const auto constant_%s = %s;\n    d.%s = constant_%s;\n", input->name,
                        input->origin, input->name, input->name);
        else if (input->type->form == FORM_RECORD)
            text_format(settings, "    memcpy((void *)&d.%s, &%s, sizeof d.%s);\n", input->name, input->origin,
                        input->name);
        else
            text_format(settings, "    d.%s = %s;\n", input->name, input->origin);

        bool is_narrowed = contains_word(code, strlen(code), arena_format(arena, "(int)d.%s", input->name));
        bool is_wide = input->poly && input->type->size_bytes > 4;
        if (is_narrowed || (is_wide && strstr(code, arena_format(arena, "(long long)d.%s ", input->name))))
            text_format(settings, "    %s(fits_int(d.%s));\n", need, input->name);
    }
}

static void emit_data(Text *out, const RegionPlan *plan, const char *code, Text *settings) {
    Arena *arena = out->arena;
    text_add(out, "/* What the new kernels need, each value once. */\n"
                  "struct LatheData {\n"
                  "    LatheBox box;\n");
    if (keeps_last_step(plan)) {
        text_add(out, "    bool keep;\n");
        text_format(settings, "    d.keep = is_last_step_%zu();\n", plan->region->number);
    }

    Text spares = {.arena = arena}, counts = {.arena = arena};
    LIST_EACH (each, plan->region->arrays) {
        const Array *array = *each;
        const char *field = plain_declarator(arena, array->element, arena_format(arena, "*%s", array->name));
        if (!array->global && uses_field(code, array->name, arena))
            text_format(out, "    %s;\n", field);
        if (has_spare(plan, array)) {
            text_format(&spares, " %s;", field);
            text_format(&counts, " int %s;", array->name);
        }
    }

    if (spares.length)
        text_format(out, "    struct {%s } spares;\n    struct {%s } counts;\n", spares.data, counts.data);

    emit_inputs(out, plan->region, code, "LATHE_NEED", settings);
    text_add(out, "};\n\n");
}

static void emit_paired_advance(Text *out, const FusionRegion *region) {
    RegionLaunch *const *launches = region->launches.items;
    size_t step = region->launches.count / 3;
    text_format(
        out,
        "/* Two steps run as one when a third has been recorded: it shows which of their results are overwritten. */\n"
        "static void advance() {\n"
        "    if (++recorded < %zu)\n"
        "        return;\n"
        "    if (run_or_fall_back(%zu)) {\n",
        3 * step, step);

    for (size_t i = 0; i < step; i++)
        text_format(out, "        %s_call = %s_call;\n", launches[i]->name, launches[2 * step + i]->name);
    text_format(out,
                "        recorded = %zu;\n"
                "        return;\n"
                "    }\n",
                step);

    for (size_t i = 0; i < 2 * step; i++)
        text_format(out, "    %s_call = %s_call;\n", launches[i]->name, launches[step + i]->name);
    text_format(out, "    recorded = %zu;\n    launched = 0;\n}\n\n", 2 * step);
}

static bool repeats_first_site(const FusionRegion *region) {
    for (size_t i = 1; i < region->launches.count && region->steps == 1; i++)
        if (is_same_site(region->launches.items[i]->event, region->launches.items[0]->event))
            return true;
    return false;
}

/* The rest of the run then finds no region under way, and launches at once. That would not do where one of those
 * launches could be taken for the start of the next run, so there the count goes on. */
static void emit_stop_waiting(Text *out, const FusionRegion *region) {
    text_add(out, "/* The next launch cannot wait: those before it run now, as they were. */\n"
                  "static void stop_waiting() {\n");
    text_add(out, "    unproved(\"no launch or earlier call has failed\");\n"
                  "    run_originals(recorded);\n");
    if (repeats_first_site(region))
        text_format(out, "    recorded = launched = (recorded + 1) %% %zu;\n", region->launches.count);
    else
        text_add(out, "    recorded = launched = 0;\n");
    if (region->has_wait)
        text_add(out, stand_in_for_waits);
    text_add(out, "}\n\n");
}

/* Launches that may be captured in a graph cannot be timed. */
static void emit_choice(const Emitter *emitter, Text *out, const FusionRegion *region) {
    text_add(out, "/* Runs the new kernels and returns true, or else the original launches up to `end`. */\n"
                  "static bool run_or_fall_back(int end) {\n");
    if (emitter->application->trace.has_graphs)
        text_add(out, "    if (!launched && run())\n        return true;\n");
    else
        text_format(out,
                    "    static thread_local LatheChoice choice;\n"
                    "    if (!launched)\n"
                    "        return choice.run_faster(%s_call->lathe_shape, %zu, run, [=] { run_originals(end); });\n",
                    region->launches.items[0]->name, region->steps);
    text_add(out, "    run_originals(end);\n    return false;\n}\n\n");
}

static void emit_control(const Emitter *emitter, Text *out, const FusionRegion *region) {
    text_add(out, "static void run_originals(int end) {\n"
                  "    for (; launched < end; launched++) {\n");
    LIST_EACH (launch, region->launches)
        text_format(out,
                    "        if (launched == %zu)\n"
                    "            launch_original(*%s_call);\n",
                    (*launch)->number, (*launch)->name);
    text_add(out, "    }\n}\n\n");
    emit_stop_waiting(out, region);
    emit_choice(emitter, out, region);

    if (region->steps > 1) {
        emit_paired_advance(out, region);
        return;
    }
    text_format(out,
                "static void advance() {\n"
                "    if (++recorded < %zu)\n"
                "        return;\n"
                "    run_or_fall_back(recorded);\n"
                "    recorded = launched = 0;\n"
                "%s}\n\n",
                region->launches.count,
                region->has_wait && waits_matter(&emitter->application->trace) ? stand_in_for_waits : "");
}

void emit_region(const Emitter *emitter, Text *out, const RegionPlan *plan) {
    Arena *arena = emitter->arena;
    const FusionRegion *region = plan->region;
    Text kernels = {.arena = arena}, run = {.arena = arena}, settings = {.arena = arena};

    LIST_EACH (group, plan->groups)
        if (!group->original) {
            emit_group(&kernels, group);
            text_format(&run, "    LatheBox box_%zu;\n    dim3 grid_%zu;\n", group->number, group->number);
        }

    emit_needs(&run, plan);
    text_format(&run, "    const cudaStream_t stream = %s_call->lathe_shape.stream;\n",
                region->launches.items[0]->name);
    emit_comparison(emitter, &run, plan);
    emit_launches(emitter, &run, plan);

    text_format(out,
                "namespace region_%zu {\n\n"
                "static thread_local int recorded, launched;\n",
                region->number);
    LIST_EACH (launch, region->launches)
        text_format(out, "static thread_local LatheRecord<%s_arguments> %s_call;\n",
                    site_of(emitter, (*launch)->event)->name, (*launch)->name);
    text_add(out, "\n");

    emit_data(out, plan, arena_format(arena, "%s%s", kernels.data, run.data), &settings);
    text_format(out,
                "%s/* Returns false, having launched nothing, unless all holds that the proof assumed. */\n"
                "static bool run() {\n"
                "    LatheRecord<LatheData> storage = {};\n"
                "    LatheData &d = *storage;\n"
                "%s%s    return true;\n"
                "}\n\n",
                kernels.data, text_string(&settings), run.data);

    emit_control(emitter, out, region);
    text_format(out, "} // namespace region_%zu\n\n", region->number);

    if (has_catch_up(plan)) {
        text_format(out,
                    "bool catch_up_%zu() {\n"
                    "    using namespace region_%zu;\n"
                    "    run_originals(recorded);\n",
                    region->number, region->number);
        if (region->steps > 1)
            text_format(out, "    recorded = launched = recorded %% %zu;\n", region->launches.count / 3);
        if (region->has_wait)
            text_add(out, stand_in_for_waits);
        text_add(out, "    return false;\n}\n\n");
    }
}
