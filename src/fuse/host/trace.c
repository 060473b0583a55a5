/* Decides where the host code starts, and what must be assumed of the code that is not seen. */
#include <string.h>

#include "fuse/host/machine.h"

static bool uses_shared_memory(const Function *function) {
    static const char *const names[] = {"cudaMallocManaged", "cudaHostGetDevicePointer", "cudaStreamCreate",
                                        "cudaHostAlloc",     "cudaHostRegister",         "cuMemAllocManaged"};
    for (size_t i = 0; i < COUNT(names); i++)
        if (starts_with(function->name, names[i]))
            return true;
    return false;
}

static bool is_call_to_missing_code(const Node *node, const void *unused) {
    (void)unused;
    const Function *callee = node->kind == NODE_CALL ? node->function : NULL;
    return callee && callee->is_user && !callee->body && !callee->is_defaulted && !starts_with(callee->name, "cu") &&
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

void trace_host_code(Arena *arena, const Sources *sources, Trace *trace) {
    Machine machine = {.arena = arena, .sources = sources, .trace = trace, .events = &trace->events};
    const Function *entry = NULL;
    LIST_EACH (function, sources->functions) {
        if (equal((*function)->full_name, "main") && (*function)->body)
            entry = *function;
        trace->shares_memory |= uses_shared_memory(*function);
        trace->has_stream_waits |= equal((*function)->name, "cudaStreamWaitEvent");
        trace->is_open |= node_contains((*function)->body, is_call_to_missing_code, NULL);
    }
    trace->is_open |= !entry;
    if (entry)
        run_root(&machine, entry);
    machine.is_unseen_call = true;
    bool loses_all = false, *has_run = NEW_ARRAY(arena, bool, sources->functions.count);
    /* Running one such function can show that another is one too. */
    for (bool found = true; found;) {
        found = false;
        for (size_t i = 0; i < sources->functions.count; i++) {
            const Function *function = sources->functions.items[i];
            if (has_run[i] || !function->body || function->is_kernel || function == entry ||
                !(function->is_called_unseen || (trace->is_open && function->is_external && !function->is_template)))
                continue;
            has_run[i] = found = true;
            loses_all |= run_unseen_call(&machine, function);
        }
    }
    LIST_EACH (buffer, trace->buffers)
        (*buffer)->has_escaped |= loses_all || trace->has_goto;
}
