/* Questions about launch sites, and about which calls the emitted program can rewrite. */
#include "fuse/analysis/analysis.h"
#include "fuse/host/call_text.h"

bool is_same_place(const Event *a, const Event *b) {
    return a->node->span.file == b->node->span.file && a->node->span.begin == b->node->span.begin;
}

bool is_same_site(const Event *a, const Event *b) {
    return is_same_place(a, b) && a->kernel == b->kernel;
}

Events sites_at_place(Application *application, const Event *launch) {
    Events sites = {0};
    LIST_PUSH(application->arena, sites, (Event *)launch);
    LIST_EACH (event, application->trace.events) {
        bool is_new = (*event)->kind == EVENT_LAUNCH && is_same_place(*event, launch);
        LIST_EACH (site, sites)
            is_new &= (*site)->kernel != (*event)->kernel;
        if (is_new)
            LIST_PUSH(application->arena, sites, *event);
    }
    return sites;
}

bool is_site_of(const FusionRegion *region, const Event *event) {
    LIST_EACH (member, region->instances.items[0])
        if (is_same_site(*member, event))
            return true;
    return false;
}

const char *kernel_spelling(Arena *arena, const Event *launch) {
    const Function *kernel = launch->kernel;
    if (!kernel->is_template)
        return kernel->full_name;
    return kernel->template_arguments ? arena_format(arena, "%s<%s>", kernel->full_name, kernel->template_arguments)
                                      : NULL;
}

bool is_trackable(Arena *arena, const Node *call) {
    CallText text;
    if (!find_call_text(arena, call, &text))
        return false;

    const char *name = call->function->name;
    return equal(name, "cudaMalloc") || equal(name, "cudaMallocPitch") || equal(name, "cudaFree") ||
           (equal(name, "cudaMallocManaged") && text.arguments.count == 2);
}

bool find_use_text(Arena *arena, const Use *use, Span *span) {
    CallText text;

    size_t count = use->call->children.count - (use->call->kind == NODE_LAUNCH ? LAUNCH_ARGUMENTS : 0);
    while (count && use->call->kind == NODE_CALL && child(use->call, count - 1)->kind == NODE_DEFAULT)
        count--;

    if (use->is_in_record || !find_call_text(arena, use->call, &text) || text.arguments.count != count)
        return false;
    *span = text.arguments.items[use->argument];
    return true;
}
