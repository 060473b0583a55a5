#include "fuse/plan/time_loop.h"

#include <math.h>
#include <stdlib.h>

#include "fuse/kernel/evaluate.h"
#include "fuse/kernel/slice.h"

enum { MOST_VARYING_BYTES = 1800 /* of a kernel's 4096 for parameters */, MOST_OPEN_TESTS = 6 };

static bool refuse(TimeLoop *loop, const char *code, Verdict verdict, Span span, const char *reason) {
    loop->refusal = (Refusal){code, verdict, span, reason};
    return false;
}

static bool refuse_access(Arena *arena, TimeLoop *loop, const char *code, const ArrayAccess *access, const char *what) {
    return refuse(loop, code, VERDICT_NOT_UNDERSTOOD, access->node->span,
                  arena_format(arena, "'%s' %s", access->array->name, what));
}

static Span loop_span(const TimeLoop *loop) {
    return loop->region->launches.items[0]->event->node->span;
}

int time_loop_field(const TimeLoop *loop, const Array *array) {
    for (size_t i = 0; i < loop->fields.count; i++)
        if (loop->fields.items[i] == array)
            return (int)i;
    return -1;
}

bool time_loop_varies(const TimeLoop *loop, const ScalarInput *input) {
    LIST_EACH (launch, loop->region->launches)
        LIST_EACH (argument, (*launch)->arguments) {
            bool is_member = (*launch)->records[argument->slot->parameter] == input;
            if (is_member && (argument->array || argument->input->depth >= loop->depth))
                return true;
        }
    return input->depth >= loop->depth;
}

/* Units */

/* A pass also computes on values that mean nothing, in its halo, where such a loop might not end. */
static const Node *find_open_loop(const Node *node) {
    if (!node || !node->found)
        return NULL;

    if (node->kind == NODE_DO && !runs_once(node))
        return node;
    if (node->kind == NODE_LOOP) {
        const Node *test = child(node, LOOP_CONDITION);
        bool compares = test && test->kind == NODE_BINARY && child(test, 0)->found && child(test, 1)->found;
        if (!compares || !child(test, 0)->found->value || !child(test, 1)->found->value)
            return node;
    }

    const Node *found = find_open_loop(node->found->callee_body);
    for (size_t i = 0; !found && i < node->children.count; i++)
        found = find_open_loop(child(node, i));
    return found;
}

/* Of a constant or local array, whose loads the analysis does not list. Returns one that the data decide. */
static const Node *find_open_subscript(const Node *node, bool *has_moving_subscript) {
    if (!node || !node->found)
        return NULL;

    const NodeFinding *subscript = node->kind == NODE_INDEX ? child(node, 1)->found : NULL;
    if (subscript && !node->found->load && !node->found->store && !poly_is_number(subscript->value, &(int64_t){0})) {
        *has_moving_subscript = true;
        if (!subscript->value && subscript->depth == ALWAYS_CHANGING)
            return node;
    }

    const Node *found = find_open_subscript(node->found->callee_body, has_moving_subscript);
    for (size_t i = 0; !found && i < node->children.count; i++)
        found = find_open_subscript(child(node, i), has_moving_subscript);
    return found;
}

static bool check_units(TimeLoop *loop) {
    LIST_EACH (each, loop->region->units) {
        const FusionUnit *unit = *each;
        if (unit->fixed.code) {
            loop->refusal = unit->fixed;
            return false;
        }

        const Node *open_loop = find_open_loop(unit->body);
        if (open_loop)
            return refuse(loop, "construct", VERDICT_NOT_UNDERSTOOD, open_loop->span,
                          "the length of this loop may depend on the data");
    }

    if (loop->region->rank < 2)
        return refuse(loop, "points", VERDICT_NOT_UNDERSTOOD, loop_span(loop),
                      "its arrays are not seen to have two or three dimensions");
    return true;
}

/* Fields */

/* What the paired region calls the array in one of its steps. */
static const Array *array_in_step(const TimeLoop *loop, const Array *array, size_t step) {
    LIST_EACH (launch, loop->region->launches) {
        const RegionLaunch *twin =
            loop->paired->launches.items[step * loop->region->launches.count + (*launch)->number];
        for (size_t i = 0; i < (*launch)->arguments.count; i++)
            if ((*launch)->arguments.items[i].array == array)
                return twin->arguments.items[i].array;
    }
    return array;
}

/* Where the trace has lost two pointers, they probably change places. The fused program tests every step. */
static const Array **find_next_roles(Arena *arena, const TimeLoop *loop) {
    const FusionRegion *region = loop->region;
    const Array **next = NEW_ARRAY(arena, const Array *, region->arrays.count + 1);
    bool *is_taken = NEW_ARRAY(arena, bool, region->arrays.count + 1);
    LIST_EACH (array, region->arrays)
        LIST_EACH (role, region->arrays) {
            bool are_free = !next[(*array)->number] && !is_taken[(*role)->number];
            if (are_free && array_in_step(loop, *array, 0) == array_in_step(loop, *role, 1)) {
                next[(*array)->number] = *role;
                is_taken[(*role)->number] = true;
            }
        }

    LIST_EACH (array, region->arrays)
        LIST_EACH (role, region->arrays) {
            bool are_free = !next[(*array)->number] && !is_taken[(*role)->number];
            if (are_free && *role != *array &&
                buffers_meet((*array)->pointers.items[0]->buffers, (*role)->pointers.items[0]->buffers)) {
                next[(*array)->number] = *role;
                is_taken[(*role)->number] = true;
            }
        }
    return next;
}

static const char *field_obstacle(const FusionRegion *region, const Array *array) {
    TypeForm form = array->element->form;
    if (array->is_irregular || (form != FORM_REAL && form != FORM_INTEGER && form != FORM_BOOL))
        return "its elements are not plain numbers";
    if (array->element->size_bytes > 8)
        return "its elements are wider than a double";
    if (!array->has_cells || array->rank != region->rank)
        return "it does not have one element for each point of the grid";
    return array->spare || array->is_shared_with_host ? NULL : array->no_spare_reason;
}

static bool has_near_load(const FusionRegion *region, const Array *array) {
    LIST_EACH (unit, region->units)
        LIST_EACH (access, (*unit)->summary.accesses)
            if ((*access)->array == array && ((*access)->is_near || (*access)->is_near_inside))
                return true;
    return false;
}

/* All arrays that change or rotate must be fields. One that is only read is a field if it can be. */
static bool choose_fields(Arena *arena, TimeLoop *loop, const Array *const *next) {
    const FusionRegion *region = loop->region;
    LIST_EACH (each, region->arrays) {
        const Array *array = *each, *role = next[array->number];
        if (!role)
            return refuse(loop, "rotation", VERDICT_NOT_UNDERSTOOD, loop_span(loop),
                          arena_format(arena, "nothing shows which array '%s' is in the next step", array->name));
        if (!equal(role->element->canonical, array->element->canonical))
            return refuse(loop, "rotation", VERDICT_NOT_UNDERSTOOD, loop_span(loop),
                          arena_format(arena, "'%s' has another type in the next step", array->name));

        bool must_be_field = !set_is_empty(array->writers) || role != array;
        const char *obstacle = field_obstacle(region, array);
        if (must_be_field && obstacle)
            return refuse(loop, "no-second-buffer", VERDICT_NOT_UNDERSTOOD, loop_span(loop),
                          arena_format(arena, "'%s' changes, and %s", array->name, obstacle));
        if (must_be_field || (!obstacle && has_near_load(region, array)))
            LIST_PUSH(arena, loop->fields, array);
    }

    if (loop->fields.count > MOST_DEEP_FIELDS)
        return refuse(loop, "too-deep", VERDICT_NOT_FASTER, loop_span(loop), "it has more than 24 arrays");

    LIST_EACH (array, loop->fields)
        LIST_PUSH(arena, loop->step.fields,
                  (DeepField){(*array)->name, plain_declarator(arena, (*array)->element, ""),
                              (int)(*array)->element->size_bytes,
                              (size_t)time_loop_field(loop, next[(*array)->number])});
    return true;
}

/* Stages */

static bool convert_offset(const TimeLoop *loop, const int *offset, DeepOffset *converted) {
    for (int axis = 0; axis < loop->step.rank; axis++) {
        if (abs(offset[axis]) > MOST_DEEP_OFFSET)
            return false;
        converted->along[deep_axis(loop->step.rank, axis)] = offset[axis];
    }
    return true;
}

static bool add_store(Arena *arena, TimeLoop *loop, DeepStage *stage, const ArrayAccess *store) {
    if (store->is_atomic)
        return refuse_access(arena, loop, "atomic", store, "is updated atomically here");
    if (!store->is_own || store->is_partial || !store->element)
        return refuse_access(arena, loop, "not-one-to-one", store, "is not written here at the thread's own point");

    size_t field = (size_t)time_loop_field(loop, store->array);
    LIST_EACH (write, stage->writes)
        if (write->field == field) {
            write->happens_inside |= store->happens_inside;
            write->always_happens_inside |= store->always_happens_inside;
            return true;
        }

    LIST_PUSH(arena, stage->writes, (DeepWrite){field, store->happens_inside, store->always_happens_inside});
    return true;
}

/* In the halo a stage runs on values that mean nothing, so those must not decide what it reads from memory. */
static bool may_read_memory(const ArrayAccess *load) {
    if (load->depth != ALWAYS_CHANGING || poly_is_number(load->index, &(int64_t){0}))
        return true;
    return load->index && load->always_happens_inside;
}

/* Fills in the read and returns true, if the value can come from a window. */
static bool describe_read(Arena *arena, const TimeLoop *loop, const ArrayAccess *load, bool changes, DeepRead *read) {
    if (!load->element || load->may_see_own_store)
        return false;

    read->happens_inside = load->happens_inside;
    if (load->is_near) {
        if (!convert_offset(loop, load->offset, &read->inside))
            return false;
        LIST_PUSH(arena, read->at_edges, read->inside);
        return true;
    }

    if (load->happens_inside && !(load->is_near_inside && convert_offset(loop, load->inside_offset, &read->inside)))
        return false;
    if (!changes && may_read_memory(load))
        return load->happens_inside;

    /* The probe tests one step, and stands for all only if the index depends on nothing that changes. */
    if (load->index_depth >= loop->depth || load->is_in_loop)
        return false;
    read->picker = arena_format(arena, "pick_%s", load->array->name);
    if (load->happens_inside)
        LIST_PUSH(arena, read->at_edges, read->inside);
    return true;
}

static bool add_load(Arena *arena, TimeLoop *loop, const FusionUnit *unit, DeepStage *stage, ArrayAccess *load) {
    int field = time_loop_field(loop, load->array);
    bool changes = field >= 0 &&
                   (!set_is_empty(load->array->writers) || loop->step.fields.items[field].next_role != (size_t)field);
    DeepRead read = {(size_t)field};
    bool is_from_window = field >= 0 && describe_read(arena, loop, load, changes, &read);
    stage->reads_memory |= !is_from_window || !(read.picker || read.at_edges.count);
    if (is_from_window) {
        if (read.picker)
            read.picker = arena_format(arena, "%s_%zu_%zu", read.picker, unit->number + 1, stage->reads.count + 1);
        LIST_PUSH(arena, stage->reads, read);
        LIST_PUSH(arena, loop->loads[unit->number], load);
        return true;
    }

    if (changes)
        return refuse_access(arena, loop, "neighbour", load, "is not read here at a fixed distance of at most 8");
    if (may_read_memory(load))
        return true;

    bool is_linear = poly_is_uniform(load->index) || is_affine_in_point(loop->region, load->index);
    if (!is_linear || load->index->depth >= loop->depth || load->array->is_irregular || load->array->global)
        return refuse_access(arena, loop, "neighbour", load, "is read here at an index that the data may decide");
    LIST_PUSH(arena, loop->guarded_loads, load);
    return true;
}

static bool is_logical(const Node *node) {
    return node_is(node, NODE_BINARY, "&&") || node_is(node, NODE_BINARY, "||") || node_is(node, NODE_UNARY, "!");
}

/* Returns false at a switch, whose cases the probe cannot force. */
static bool find_open_tests(Arena *arena, TimeLoop *loop, size_t unit, const Node *node, bool is_test) {
    if (!node || !node->found)
        return true;
    if (is_test && !is_logical(node) && node->found->depth >= loop->depth)
        LIST_PUSH(arena, loop->open_tests[unit], node);

    bool is_plain = node->kind != NODE_SWITCH && find_open_tests(arena, loop, unit, node->found->callee_body, false);
    for (size_t i = 0; i < node->children.count; i++) {
        bool branches = i == 0 && (node->kind == NODE_IF || node->kind == NODE_CHOICE);
        is_plain &= find_open_tests(arena, loop, unit, child(node, i), branches || is_logical(node));
    }
    return is_plain;
}

/* Where the data decide whether a picker runs, the probe tries every outcome of every such test. */
static bool add_open_tests(Arena *arena, TimeLoop *loop, const FusionUnit *unit, DeepStage *stage) {
    const ArrayAccess *guarded = NULL;
    for (size_t i = 0; i < stage->reads.count; i++)
        if (stage->reads.items[i].picker && loop->loads[unit->number].items[i]->depth >= loop->depth)
            guarded = loop->loads[unit->number].items[i];
    if (!guarded)
        return true;

    bool is_plain = find_open_tests(arena, loop, unit->number, unit->body, false);
    stage->open_tests = (int)loop->open_tests[unit->number].count;
    if (!is_plain || stage->open_tests > MOST_OPEN_TESTS)
        return refuse_access(arena, loop, "neighbour", guarded,
                             "is read here at a boundary, under a switch or more than 6 tests of the data");
    return true;
}

static bool add_stages(Arena *arena, TimeLoop *loop) {
    loop->loads = NEW_ARRAY(arena, ArrayAccesses, loop->region->units.count);
    loop->open_tests = NEW_ARRAY(arena, NodeList, loop->region->units.count);
    LIST_EACH (each, loop->region->units) {
        const FusionUnit *unit = *each;
        DeepStage stage = {member_name(arena, unit)};
        stage.slots = unit->summary.inside_operations - unit->summary.steady_operations;
        stage.edge_slots = unit->is_busy_inside ? stage.slots : unit->summary.flops;

        const Node *subscript = find_open_subscript(unit->body, &stage.reads_memory);
        if (subscript)
            return refuse(loop, "neighbour", VERDICT_NOT_UNDERSTOOD, subscript->span,
                          "a table is read here at an index that the data may decide");

        LIST_EACH (access, unit->summary.accesses) {
            bool is_added = (*access)->is_store ? add_store(arena, loop, &stage, *access)
                                                : add_load(arena, loop, unit, &stage, *access);
            if (!is_added)
                return false;
        }
        if (!add_open_tests(arena, loop, unit, &stage))
            return false;

        LIST_PUSH(arena, loop->step.stages, stage);
        loop->points = fmax(loop->points, unit->points * unit->launch->scale);
    }
    return true;
}

/* The printer and the facts take the stages for a group that keeps every field in a cell. */
static void make_group(Arena *arena, TimeLoop *loop) {
    const FusionRegion *region = loop->region;
    loop->group = (FusedGroup){region, set_below(region->units.count)};
    loop->group.treatments = NEW_ARRAY(arena, Treatment, region->arrays.count + 1);
    LIST_EACH (array, loop->fields)
        loop->group.treatments[(*array)->number] = (Treatment){loop->group.units, KEPT_IN_CELLS, STORED_ALWAYS};
}

/* Other streams and the host */

static bool may_write_field(const TimeLoop *loop, const Event *event) {
    LIST_EACH (use, event->uses)
        LIST_EACH (field, loop->fields)
            LIST_EACH (pointer, (*field)->pointers)
                if (use->is_written && values_may_overlap(use->value, *pointer))
                    return true;
    return false;
}

/* A pass also writes back elements that no step changes, so nothing else may write those while it runs. */
static void find_rivals(const Trace *trace, TimeLoop *loop) {
    LIST_EACH (field, loop->fields)
        loop->shares_with_host |= (*field)->is_shared_with_host;

    /* With no other stream and no shared memory, a wait orders nothing that the default stream does not. */
    loop->skips_waits = !waits_matter(trace) && !trace->is_open && !trace->has_device_callbacks;

    const HostValue *stream = loop->region->launches.items[0]->event->stream;
    LIST_EACH (event, trace->events)
        if (trace->has_streams && (*event)->stream && (*event)->stream != stream && may_write_field(loop, *event))
            loop->shares_with_streams = true;
}

/* Forms */

void time_loop_set_forms(TimeLoop *loop, const Gpu *gpu, DeepForms forms) {
    loop->forms = forms;
    loop->fused_ns_per_point = deep_large_point_ns(&loop->step, gpu, forms);
}

static bool choose_forms(Arena *arena, TimeLoop *loop, const Gpu *gpu, int depth) {
    int64_t varying_bytes = 0;
    LIST_EACH (input, loop->region->inputs)
        if (time_loop_varies(loop, *input))
            varying_bytes += ROUND_UP((*input)->type->size_bytes, 8);

    loop->most_launch_steps = varying_bytes ? (int)(MOST_VARYING_BYTES / varying_bytes) - 1 : 0;
    loop->most_depth = varying_bytes ? MIN(loop->most_launch_steps, MOST_DEEP_STEPS) : MOST_DEEP_STEPS;
    time_loop_set_forms(loop, gpu, deep_forms(arena, &loop->step, gpu, depth, loop->most_depth));
    if (!varying_bytes || loop->most_launch_steps >= MOST_DEEP_STEPS)
        loop->resident_forms = deep_resident_forms(arena, &loop->step, gpu);

    if (!loop->forms.count || loop->forms.items[0].depth < 2)
        return refuse(loop, "too-deep", VERDICT_NOT_FASTER, loop_span(loop),
                      "two steps need more registers, code or parameters than a kernel can have");
    return true;
}

/* On a grid that is too large for the cache, whatever size the source suggests. */
static double unfused_ns_per_point(Arena *arena, const TimeLoop *loop, const Gpu *gpu) {
    const double large = 1e8;
    Pricer pricer = pricer_new(arena, loop->region, gpu, lathe_model);
    double total_us = 0;
    LIST_EACH (launch, loop->region->launches) {
        Workload workload = pricer.launch_workloads[(*launch)->number];
        double scale = large / loop->points;
        workload.bytes *= scale;
        workload.cache_bytes *= scale;
        workload.slots *= scale;
        workload.points *= scale;
        total_us += lathe_model(gpu, &workload);
    }
    return 1e3 * total_us / large;
}

bool time_loop_plan(Application *application, TimeLoop *loop, const Gpu *gpu, int depth) {
    Arena *arena = application->arena;
    for (const Loop *around = loop->region->launches.items[0]->event->loop; around; around = around->outer)
        loop->depth++;
    loop->step.rank = (int)loop->region->rank;
    if (!check_units(loop) || !choose_fields(arena, loop, find_next_roles(arena, loop)) || !add_stages(arena, loop))
        return false;

    const ArrayAccess *far_load = find_boundaries(application, loop);
    if (far_load)
        return refuse_access(arena, loop, "neighbour", far_load, "is read here far from the point, at a boundary");

    find_stage_boxes(arena, loop);
    if (loop->boxes.count > LATHE_MOST_BOXES)
        return refuse(loop, "too-deep", VERDICT_NOT_FASTER, loop_span(loop), "it has too many boundary kernels");

    make_group(arena, loop);
    find_rivals(&application->trace, loop);
    loop->unfused_ns_per_point = unfused_ns_per_point(arena, loop, gpu);
    return choose_forms(arena, loop, gpu, depth);
}
