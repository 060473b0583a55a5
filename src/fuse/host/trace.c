/* Decides where the host code starts, and what must be assumed of the code that is not seen. */

#include <string.h>

#include "fuse/host/machine.h"

static bool uses_function(const Sources *sources, const char *prefix) {
    LIST_EACH (function, sources->functions)
        if (starts_with((*function)->name, prefix))
            return true;
    LIST_EACH (word, sources->hidden_words)
        if (starts_with(*word, prefix))
            return true;
    return false;
}

static bool is_call_to_missing_code(const Node *node, const void *unused) {
    (void)unused;
    const Function *callee = node->kind == NODE_CALL ? node->function : NULL;
    if (!callee || !callee->is_user || callee->body)
        return false;
    return !callee->is_defaulted && !callee->is_virtual && !starts_with(callee->name, "cu") &&
           !starts_with(callee->name, "__");
}

static bool touches_device_memory(const Event *event) {
    return event->kind == EVENT_LAUNCH || event->kind == EVENT_TRANSFER || event->kind == EVENT_BARRIER;
}

/* Returns whether the function, called at any time, could reach buffers through an object. */
static bool run_unseen_call(Machine *machine, const Function *function) {
    size_t first = machine->trace->events.count;
    run_root(machine, function);

    bool reaches = false;
    for (size_t i = first; i < machine->trace->events.count; i++)
        reaches |= function->is_method && touches_device_memory(machine->trace->events.items[i]);
    return reaches;
}

static void run_program(Arena *arena, const Sources *sources, const Function *entry, Trace *trace) {
    Machine machine = {.arena = arena, .sources = sources, .trace = trace, .events = &trace->events};
    if (entry)
        run_root(&machine, entry);

    machine.is_unseen_call = true;
    bool loses_all = false, *has_run = NEW_ARRAY(arena, bool, sources->functions.count);

    /* Running one such function can show that another is one too. */
    for (bool found = true; found;) {
        found = false;
        for (size_t i = 0; i < sources->functions.count; i++) {
            const Function *function = sources->functions.items[i];
            bool has_any_caller =
                function->is_called_unseen || (trace->is_open && function->is_external && !function->is_template);
            bool may_be_called = has_any_caller || (function->is_for_templates && !was_followed(&machine, function));
            bool is_host_code = function->body && !function->is_kernel;
            if (has_run[i] || !is_host_code || function == entry || !may_be_called)
                continue;

            has_run[i] = found = true;
            /* The objects that a library's template works on have escaped already. */
            loses_all |= run_unseen_call(&machine, function) && has_any_caller;
        }
    }

    LIST_EACH (buffer, trace->buffers)
        (*buffer)->has_escaped |= loses_all || trace->has_goto || trace->has_graphs;
}

static bool launches_on_foreign_memory(const Trace *trace) {
    LIST_EACH (event, trace->events)
        LIST_EACH (use, (*event)->uses)
            if ((*event)->kind == EVENT_LAUNCH && use->value->is_foreign)
                return true;
    return false;
}

void trace_host_code(Arena *arena, const Sources *sources, Trace *trace) {
    const Function *entry = NULL;
    Trace start = {
        .shares_memory = uses_function(sources, "cudaMallocManaged") || uses_function(sources, "cuMemAllocManaged"),
        .has_streams = uses_function(sources, "cudaStreamCreate"),
        .has_stream_waits = uses_function(sources, "cudaStreamWaitEvent"),
        .has_graphs = uses_function(sources, "cudaStreamBeginCapture"),
    };

    LIST_EACH (function, sources->functions) {
        if (equal((*function)->full_name, "main") && (*function)->body)
            entry = *function;
        start.is_open |= node_contains((*function)->body, is_call_to_missing_code, NULL);
        start.has_exit_handlers |= (*function)->runs_at_exit;
    }
    LIST_EACH (global, sources->globals) {
        start.shares_memory |= (*global)->is_managed;
        start.has_exit_handlers |= (*global)->is_user && (*global)->type->has_destructor;
    }
    start.is_open |= !entry;
    start.has_exit_handlers |= start.is_open || uses_function(sources, "atexit") || uses_function(sources, "on_exit") ||
                               uses_function(sources, "at_quick_exit");

    *trace = start;
    run_program(arena, sources, entry, trace);
    for (int attempt = 0; attempt < 2 && trace->incomplete; attempt++) {
        give_up_large_functions(arena, sources, attempt == 0);
        *trace = start;
        run_program(arena, sources, entry, trace);
    }

    /* Pinned memory mostly serves copies, but kernels can be given it too. */
    bool has_pinned_memory = uses_function(sources, "cudaMallocHost") || uses_function(sources, "cudaHost");
    if (has_pinned_memory && !start.shares_memory && launches_on_foreign_memory(trace)) {
        *trace = start;
        trace->shares_memory = true;
        run_program(arena, sources, entry, trace);
    }
}
