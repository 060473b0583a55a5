/* Cuts the trace into regions.
 *
 * A launch is rewritten where it stands, so the text of a wrapper serves all its callers. That is sound as long as
 * the first launch of a region is always followed by all the others: they are deferred only while one is under way. */
#include <string.h>

#include "fuse/analysis/analysis.h"
#include "fuse/host/call_text.h"
#include "fuse/kernel/evaluate.h"
#include "fuse/source/variants.h"

enum { MOST_LAUNCHES = 200 };

/* A launch of the trace, and how it connects to the one before. */
typedef struct {
    Event *event;
    Refusal obstacle; /* to deferring it at all */
    bool follows;
    bool has_wait, is_taken;
    const Event *timer;
    Events interruptions;
} LaunchLink;

typedef struct {
    Application *application;
    LIST(LaunchLink) links;
    Map effects; /* by kernel */
} Finder;

static double event_frequency(const Event *event) {
    double frequency = 1;
    for (const Loop *loop = event->loop; loop; loop = loop->outer)
        frequency *= loop->trips;
    return frequency;
}

static FusionRegion *new_region(Arena *arena) {
    FusionRegion *region = NEW(arena, FusionRegion);
    region->algebra.arena = arena;
    region->steps = 1;
    for (int axis = 0; axis < AXES; axis++)
        region->point[axis] = poly_new_atom(
            &region->algebra, (Atom){ATOM_AXIS, (const char *[]){"p.x", "p.y", "p.z"}[axis], .is_int = true});
    return region;
}

typedef struct {
    Summary summary;
    const RegionLaunch *launch;
} KernelEffects;

static void refuse_if_compiler_dependent(const Application *application, const Function *function, Summary *summary) {
    const char *cause = compiler_dependence(application->arena, &application->sources, function);
    if (!cause)
        return;

    const char *code = equal(cause, "__CUDA_ARCH__") ? "architecture" : "compiler-macro";
    summary->unknown_effect = (Refusal){code, VERDICT_NOT_UNDERSTOOD, function->span,
                                        arena_format(application->arena, "its code depends on %s", cause)};
}

/* What a kernel does with its pointers, whatever its arguments are. */
static const KernelEffects *kernel_effects(Finder *finder, Event *event) {
    Application *application = finder->application;
    Arena *arena = application->arena;
    const char *key = arena_format(arena, "%p", (void *)event->kernel);
    KernelEffects *effects = map_get(&finder->effects, key);
    if (effects)
        return effects;

    FusionRegion *region = new_region(arena);
    Events alone = {0};
    LIST_PUSH(arena, alone, event);
    LIST_PUSH(arena, region->instances, alone);
    bind_arguments(application, region, false);

    effects = NEW(arena, KernelEffects);
    effects->launch = region->launches.items[0];
    KernelBinding binding = {application, region, effects->launch};
    evaluate_everywhere(&binding, normal_body(arena, event->kernel), &effects->summary);

    Summary *summary = &effects->summary;
    LIST_PUSH(arena, summary->callees, event->kernel);
    LIST_EACH (callee, summary->callees)
        refuse_if_compiler_dependent(application, *callee, summary);

    LIST_EACH (parameter, event->kernel->parameters)
        if ((*parameter)->type->is_nameless || (*parameter)->type->is_reference || (*parameter)->type->has_destructor)
            summary->unknown_effect = (Refusal){"construct", VERDICT_NOT_UNDERSTOOD, event->kernel->span,
                                                "a parameter is a reference, has a destructor, or is of a local type"};

    map_put(arena, &finder->effects, key, effects);
    return effects;
}

static void note_effects(Event *event, const KernelEffects *effects) {
    event->reads_textures = effects->summary.texture_read.file;
    if (event->node->kind != NODE_LAUNCH)
        return;

    Use *use = event->uses.items;
    LIST_EACH (argument, effects->launch->arguments) {
        if (!argument->array)
            continue;

        if (effects->summary.unknown_effect.code) {
            LIST_EACH (buffer, use->value->buffers)
                (*buffer)->has_escaped = true;
        } else {
            use->is_read = use->is_written = false;
            LIST_EACH (access, effects->summary.accesses)
                if ((*access)->array == argument->array) {
                    use->is_written |= (*access)->is_store;
                    use->is_read |= !(*access)->is_store;
                }
        }

        use++;
    }
}

/* Such as memory from malloc, which some systems let kernels use. */
static bool is_host_pointer(const HostValue *value) {
    return !value->buffers.count && !value->is_foreign && !value->is_constant;
}

static Refusal find_obstacle(Finder *finder, Event *event) {
    Application *application = finder->application;
    Span span = event->node->span;
    const KernelEffects *effects = kernel_effects(finder, event);
    note_effects(event, effects);

    if (annotation_before(&application->sources, span, "off") ||
        annotation_before(&application->sources, event->kernel->span, "off"))
        return (Refusal){"annotation", VERDICT_ASKED, span, "an annotation turns fusion off"};
    if (event->code)
        return (Refusal){event->code, VERDICT_NOT_UNDERSTOOD, span, event->reason};
    if (effects->summary.unknown_effect.code)
        return effects->summary.unknown_effect;

    LIST_EACH (use, event->uses)
        if ((use->is_read || use->is_written) && is_host_pointer(use->value))
            return (Refusal){"host-access", VERDICT_UNSAFE, span,
                             "it is given memory that the host may use at any time"};

    CallText text;
    size_t count = event->node->children.count - (event->node->kind == NODE_LAUNCH ? LAUNCH_ARGUMENTS : 0);
    if (!find_call_text(application->arena, event->node, &text) || text.arguments.count != count ||
        !enclosing_declaration(span))
        return (Refusal){"macro", VERDICT_NOT_UNDERSTOOD, span,
                         "the launch is inside a macro, or leaves arguments to their defaults; write it out"};

    LIST_EACH (other, application->trace.events)
        if ((*other)->kind == EVENT_LAUNCH && is_same_place(*other, event) && (*other)->node != event->node &&
            (*other)->caller == event->caller)
            return (Refusal){"macro", VERDICT_NOT_UNDERSTOOD, span, "a macro repeats this launch; write it out"};
        else if ((*other)->kind == EVENT_TRANSFER && is_same_place(*other, event))
            return (Refusal){"host-copy", VERDICT_NOT_UNDERSTOOD, span, "this call also copies to or from the host"};

    Events sites = sites_at_place(application, event);
    if (sites.count > 1 && event->node->kind != NODE_LAUNCH)
        return (Refusal){"template", VERDICT_NOT_UNDERSTOOD, span,
                         "this one call copies or fills arrays of several types"};
    LIST_EACH (site, sites)
        if (!kernel_spelling(application->arena, *site))
            return (Refusal){"template", VERDICT_NOT_UNDERSTOOD, span,
                             "the kernel's template arguments are neither types nor integers"};

    return (Refusal){0};
}

/* A texture reads some buffer that has been given to the runtime, and so has escaped. */
static bool feeds_texture(const Event *writer, const Event *reader) {
    LIST_EACH (use, writer->uses)
        if (reader->reads_textures && use->is_written && may_be_unknown_memory(use->value))
            return true;
    return false;
}

static bool conflicts(const Event *launch, const Event *other) {
    LIST_EACH (b, other->uses) {
        if (b->value->is_foreign) /* it could be a __device__ variable */
            return true;
        LIST_EACH (a, launch->uses)
            if ((a->is_written || b->is_written) && values_may_overlap(a->value, b->value))
                return true;
    }
    return feeds_texture(other, launch);
}

/* An event that happens only now and then need not cut a region: the launches so far can be run unfused first. */
static bool can_interrupt(Arena *arena, const Event *event, unsigned scope) {
    CallText text;
    return event->scope != scope && event->node->kind == NODE_CALL && find_call_text(arena, event->node, &text) &&
           (event->kind == EVENT_TRANSFER || event->kind == EVENT_BARRIER);
}

static Refusal cut_by(const Event *event) {
    Span span = event->node->span;
    if (event->kind == EVENT_BARRIER)
        return (Refusal){event->code, equal(event->code, "annotation") ? VERDICT_ASKED : VERDICT_UNSAFE, span,
                         event->reason};
    if (event->kind == EVENT_TIMER)
        return (Refusal){"stream", VERDICT_UNSAFE, span, "another stream may wait for this event"};

    bool reads = false;
    LIST_EACH (use, event->uses)
        reads |= use->is_read && (use->value->buffers.count || use->value->is_foreign);
    if (reads)
        return (Refusal){"host-read", VERDICT_UNSAFE, span,
                         "the host reads an array here that an earlier launch writes"};
    return (Refusal){"host-write", VERDICT_UNSAFE, span,
                     "the host overwrites or frees an array here that an earlier launch uses"};
}

static Refusal connect(Finder *finder, size_t first, LaunchLink *link) {
    Arena *arena = finder->application->arena;
    const Trace *trace = &finder->application->trace;
    const Event *event = link->event, *previous = link[-1].event;
    Span span = event->node->span;
    if (event->scope != previous->scope)
        return (Refusal){"control-flow", VERDICT_UNSAFE, span, "a branch or a loop runs one without the other"};

    for (size_t i = previous->number + 1; i < event->number; i++) {
        Event *between = trace->events.items[i];
        bool passes = between->kind != EVENT_BARRIER && (between->kind != EVENT_TIMER || !trace->has_stream_waits);
        for (const LaunchLink *earlier = finder->links.items + first; earlier < link && passes; earlier++)
            passes = !conflicts(earlier->event, between);

        if (!passes && !can_interrupt(arena, between, event->scope))
            return cut_by(between);
        if (!passes)
            LIST_PUSH(arena, link->interruptions, between);

        link->has_wait |= between->kind != EVENT_TIMER;
        if (between->kind == EVENT_TIMER)
            link->timer = between;
    }

    /* A wait between them may be what orders the later launch after another stream, or after the host. */
    if (event->stream != previous->stream || (link->has_wait && waits_matter(trace) && !event->stream->is_constant))
        return (Refusal){"stream", VERDICT_UNSAFE, span,
                         "they may be in different streams, or ordered against another"};

    for (const LaunchLink *earlier = finder->links.items + first; earlier < link; earlier++) {
        if (feeds_texture(earlier->event, event) || feeds_texture(event, earlier->event))
            return (Refusal){"texture", VERDICT_UNSAFE, span, "one may write what the other reads through a texture"};
        if (earlier->event->kernel->unit && event->kernel->unit && earlier->event->kernel->unit != event->kernel->unit)
            return (Refusal){"other-file", VERDICT_NOT_UNDERSTOOD, span, "the kernels are compiled in different files"};
    }

    if ((size_t)(link - finder->links.items) - first >= MOST_LAUNCHES)
        return (Refusal){"too-large", VERDICT_NOT_UNDERSTOOD, span, "a region holds at most 200 launches"};
    return (Refusal){0};
}

static void report(Application *application, Refusal refusal, const Event *first, const Event *second) {
    refusal.subject = second ? arena_format(application->arena, "%s, %s", first->kernel->name, second->kernel->name)
                             : first->kernel->name;
    LIST_PUSH(application->arena, application->refusals, refusal);
}

static void link_launches(Finder *finder) {
    Application *application = finder->application;
    LIST_EACH (event, application->trace.events)
        if ((*event)->kind == EVENT_LAUNCH)
            LIST_PUSH(application->arena, finder->links, (LaunchLink){*event, find_obstacle(finder, *event)});
        else if (equal((*event)->code, "no-source"))
            LIST_PUSH(application->arena, application->refusals,
                      (Refusal){"no-source", VERDICT_NOT_UNDERSTOOD, (*event)->node->span, (*event)->reason,
                                (*event)->node->function ? (*event)->node->function->name : "a kernel pointer"});

    size_t first = 0;
    for (size_t i = 0; i < finder->links.count; i++) {
        LaunchLink *link = &finder->links.items[i];
        if (link->obstacle.code) {
            report(application, link->obstacle, link->event, NULL);
        } else if (i && !link[-1].obstacle.code) {
            Refusal cut = connect(finder, first, link);
            link->follows = !cut.code;
            /* That launches ahead of a loop are not fused into it needs no report. */
            bool are_neighbours =
                link->event->loop == link[-1].event->loop && link->event->caller == link[-1].event->caller;
            if (cut.code && (are_neighbours || !equal(cut.code, "control-flow")))
                report(application, cut, link[-1].event, link->event);
        }

        if (!link->follows)
            first = i;
    }
}

static bool repeats_at(const Finder *finder, const LaunchLink *model, const LaunchLink *start, size_t length) {
    if (start + length > finder->links.items + finder->links.count)
        return false;

    for (size_t i = 0; i < length; i++) {
        if (start[i].is_taken || start[i].obstacle.code || !is_same_site(model[i].event, start[i].event))
            return false;
        if (i && !start[i].follows)
            return false;
        /* After the host has left a region on an error, the region's first site must mean a fresh start. */
        if (i && finder->application->trace.leaves_on_errors && is_same_site(start[i].event, start->event))
            return false;
    }
    return true;
}

static void add_instance(Application *application, FusionRegion *region, LaunchLink *start, size_t length,
                         bool is_first) {
    Arena *arena = application->arena;
    const Trace *trace = &application->trace;
    Events instance = {0};

    for (size_t i = 0; i < length; i++) {
        LIST_PUSH(arena, instance, start[i].event);
        start[i].is_taken = true;
        if (start[i].event->kernel->unit)
            region->unit = start[i].event->kernel->unit;
        if (!i)
            continue;

        /* The host may later wait for the timer's event, and take the launches before it to be done. */
        region->has_wait |= start[i].has_wait || (start[i].timer && waits_matter(trace));
        if (start[i].timer)
            region->timer = start[i].timer;
        LIST_EACH (event, start[i].interruptions)
            LIST_PUSH(arena, region->interruptions, (Interruption){*event, i});
    }

    LIST_PUSH(arena, region->instances, instance);
    if (is_first) {
        region->instances.items[region->instances.count - 1] = region->instances.items[0];
        region->instances.items[0] = instance;
    }
}

/* Makes a region of `length` launches, if every launch from the site of `head` starts the same ones. */
static FusionRegion *try_region(Finder *finder, LaunchLink *head, size_t length) {
    Arena *arena = finder->application->arena;
    LIST(LaunchLink *) starts = {0};
    bool has_head = false;
    for (LaunchLink *link = finder->links.items; link < finder->links.items + finder->links.count; link++) {
        if (!is_same_site(link->event, head->event))
            continue;
        /* This also fails where another region has the site, since that region may be left as it is. */
        if (!repeats_at(finder, head, link, length))
            return NULL;
        LIST_PUSH(arena, starts, link);
        has_head |= link == head;
        link += length - 1;
    }

    if (!has_head)
        return NULL;

    FusionRegion *region = new_region(arena);
    LIST_EACH (start, starts)
        add_instance(finder->application, region, *start, length, *start == head);
    if (head->event->loop && head->event->loop->scope == head->event->scope)
        region->loop = head->event->loop;
    return region;
}

static LaunchLink *hottest_untried(Finder *finder, const bool *tried) {
    LaunchLink *best = NULL;
    LIST_EACH (link, finder->links) {
        if (link->is_taken || link->obstacle.code || tried[link - finder->links.items])
            continue;
        if (!best || event_frequency(link->event) > event_frequency(best->event))
            best = link;
    }
    return best;
}

void find_regions(Application *application, size_t most_steps) {
    Arena *arena = application->arena;
    Finder finder = {application};
    link_launches(&finder);

    for (size_t shortest = 2; shortest >= 1; shortest--) {
        bool *tried = NEW_ARRAY(arena, bool, finder.links.count + 1);
        for (LaunchLink *head = hottest_untried(&finder, tried); head; head = hottest_untried(&finder, tried)) {
            tried[head - finder.links.items] = true;
            size_t length = 1;
            while (repeats_at(&finder, head, head, length + 1))
                length++;

            FusionRegion *region = NULL;
            for (size_t attempt = length; !region && attempt >= shortest; attempt--)
                region = try_region(&finder, head, attempt);

            size_t taken = region ? region->instances.items[0].count : 1;
            if (taken < length)
                report(application,
                       (Refusal){"shared-launch", VERDICT_NOT_UNDERSTOOD, head->event->node->span,
                                 "this launch is also reached from elsewhere, where others follow it"},
                       head[taken - 1].event, head[taken].event);

            if (!region || !region->unit)
                continue;

            if (most_steps > 1)
                pair_steps(application, region);
            LIST_PUSH(arena, application->regions, region);
            region->number = application->regions.count;
        }
    }
}
