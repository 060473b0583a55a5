/* Decides whether the launches of a loop's step can wait for those of later steps.
 *
 * They can if the host code in between either cannot tell, or runs only now and then and can be made to run the waiting
 * launches first. Such an interruption is a call, or a whole branch of an if statement: the branch also covers what
 * macros hide, accesses to managed memory, and jumps out of the loop. */
#include "fuse/analysis/analysis.h"
#include "fuse/host/call_text.h"

static bool can_be_entered_first(const HostBranch *branch, const Loop *loop) {
    return branch->loop == loop && find_branch_start(branch->statement, branch->is_else, &(Span){0});
}

/* The innermost branch around some code that only some steps take, or else the outermost of any kind; or NULL. */
static const HostBranch *interrupting_branch(const HostBranch *innermost, const Loop *loop) {
    const HostBranch *outermost = NULL;
    for (const HostBranch *branch = innermost; branch; branch = branch->outer) {
        if (!can_be_entered_first(branch, loop))
            continue;
        if (branch->varies)
            return branch;
        outermost = branch;
    }
    return outermost;
}

static bool is_occasional_call(Arena *arena, const Event *event, const Loop *loop) {
    CallText text;
    bool is_call = event->node->kind == NODE_CALL || event->node->kind == NODE_LAUNCH;
    return event->scope != loop->scope && is_call && find_call_text(arena, event->node, &text);
}

/* A wait that only some steps make is mostly for a timer, which then measures what it did before. */
static bool is_part_of_step(const Event *event, const Loop *loop) {
    if (event->kind != EVENT_WAIT)
        return event->kind == EVENT_LAUNCH && event->scope == loop->scope;

    const HostBranch *branch = interrupting_branch(event->branch, loop);
    return !branch || !branch->varies;
}

/* Returns false if the waiting launches cannot be run ahead of the event. */
static bool find_interruption(Arena *arena, const Event *event, const Loop *loop, Interruption *interruption) {
    /* A branch is entered once, whereas a call may stand in an inner loop, or on another thread. */
    const HostBranch *branch = interrupting_branch(event->branch, loop);
    bool is_call = is_occasional_call(arena, event, loop);
    *interruption = (Interruption){event};
    if (branch && (branch->varies || !is_call))
        *interruption = (Interruption){.branch = branch};
    return branch || is_call;
}

static const char *event_obstacle(Arena *arena, const Event *event, const Loop *loop) {
    if (is_part_of_step(event, loop))
        return event->reads_textures ? "a kernel reads a texture" : NULL;
    if (find_interruption(arena, event, loop, &(Interruption){0}))
        return NULL;

    if (event->kind == EVENT_LAUNCH)
        return "a macro hides a launch that only some steps make";
    if (event->kind == EVENT_TIMER)
        return "the loop records events in each step";
    return arena_format(arena, "the host may use the device at %s", span_place(arena, event->node->span));
}

static size_t launches_of_each_step(Events events, size_t first, size_t end, const Loop *loop) {
    size_t count = 0;
    for (size_t i = first; i < end; i++)
        count += events.items[i]->kind == EVENT_LAUNCH && events.items[i]->scope == loop->scope;
    return count;
}

static bool can_tell_end(const Loop *loop) {
    for (size_t i = 0; loop->has_exit && i < loop->exits.count; i++)
        if (!interrupting_branch(loop->exits.items[i], loop))
            return false;

    bool has_no_condition = loop->node->kind == NODE_LOOP && !child(loop->node, LOOP_CONDITION);
    return has_no_condition || find_loop_condition(loop->node, &(Span){0});
}

static const char *launches_obstacle(const Trace *trace, const Loop *loop, Events instance) {
    for (size_t i = 0; i < instance.count; i++) {
        /* Only their stream keeps the steps in order, once the waits between them are gone. */
        if (waits_matter(trace) && instance.items[i]->stream->depth >= loop->depth)
            return "its stream may change from step to step";
        for (size_t j = 0; j < i; j++)
            if (is_same_site(instance.items[i], instance.items[j]))
                return "a step makes one launch twice";
    }

    if (launches_of_each_step(trace->events, loop->first_event, loop->end_event, loop) != instance.count)
        return "a step's launches are not one region";
    if (launches_of_each_step(loop->ahead, 0, loop->ahead.count, loop) != 2 * instance.count)
        return "the loop has more than 16 launches, or some in an inner loop";
    return NULL;
}

/* Why one step's launches cannot wait for the next step's, or NULL. */
static const char *pairing_obstacle(Application *application, const FusionRegion *region, Events instance) {
    const Trace *trace = &application->trace;
    const Loop *loop = instance.items[0]->loop;
    if (!loop || loop->node != region->loop->node || loop->scope != instance.items[0]->scope)
        return "its launches are also reached outside the loop";
    if (!can_tell_end(loop))
        return "a macro hides the loop's condition, or a way out of the loop";
    if (loop->trips < 4)
        return "the loop has fewer than four steps";
    if (trace->has_graphs)
        return "the launches may be captured in a graph";

    for (size_t i = loop->first_event; i < loop->end_event; i++) {
        const char *obstacle = event_obstacle(application->arena, trace->events.items[i], loop);
        if (obstacle)
            return obstacle;
    }
    return launches_obstacle(trace, loop, instance);
}

static void add_interruptions(Application *application, FusionRegion *region, const Loop *loop) {
    Arena *arena = application->arena;
    for (size_t i = loop->first_event; i < loop->end_event; i++) {
        const Event *event = application->trace.events.items[i];
        /* A wait that interrupts the loop finds nothing held, and so needs no stand-in. */
        region->has_wait |= event->kind == EVENT_WAIT && is_part_of_step(event, loop);

        bool is_editable = event->caller->is_user && !event->caller->is_for_device;
        if (event->kind == EVENT_WAIT && event->scope == loop->scope && is_editable)
            LIST_PUSH(arena, region->step_waits, (Event *)event);

        Interruption interruption;
        if (!is_part_of_step(event, loop) && find_interruption(arena, event, loop, &interruption))
            LIST_PUSH(arena, region->interruptions, interruption);
    }

    for (size_t i = 0; loop->has_exit && i < loop->exits.count; i++)
        LIST_PUSH(arena, region->interruptions,
                  (Interruption){.branch = interrupting_branch(loop->exits.items[i], loop)});
}

void pair_steps(Application *application, FusionRegion *region) {
    size_t occurrences = 0;
    LIST_EACH (event, application->trace.events)
        occurrences += (*event)->kind == EVENT_LAUNCH && is_site_of(region, *event);

    if (!region->loop || occurrences != region->instances.count * region->instances.items[0].count)
        region->why_unpaired = "its launches are also reached outside the loop";
    for (size_t i = 0; !region->why_unpaired && i < region->instances.count; i++)
        region->why_unpaired = pairing_obstacle(application, region, region->instances.items[i]);
    if (region->why_unpaired)
        return;

    region->steps = 2;
    region->interruptions.count = 0;
    LIST_EACH (instance, region->instances) {
        const Loop *loop = instance->items[0]->loop;
        LIST_EACH (event, loop->ahead)
            if ((*event)->kind == EVENT_LAUNCH && (*event)->scope == loop->scope)
                LIST_PUSH(application->arena, *instance, *event);
        add_interruptions(application, region, loop);
    }
}
