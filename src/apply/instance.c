#include "apply/instance.h"

#include <string.h>

enum { ARGUMENT_ALIGNMENT = 64 };

static bool share_variable(Arena *arena, Instance *instance, SharedVariable shared, const char *name, Error *err) {
    if (shared.own.size_bytes != shared.original.size_bytes)
        return fail(err, STATUS_BAD_INPUT, "its variable '%s' has another size than the application's", name);

    LIST_EACH (known, instance->variables)
        if (place_equal(known->own.start, shared.own.start))
            return place_equal(known->original.start, shared.original.start) ||
                   fail(err, STATUS_BAD_INPUT, "two of the application's modules have a variable '%s'", name);
    LIST_PUSH(arena, instance->variables, shared);
    instance->writes_variables |= !shared.is_constant;
    return true;
}

static bool share_variables(Arena *arena, Instance *instance, const Match *match, size_t index, void *module,
                            Error *err) {
    const NewModule *own = &match->replacement->modules.items[index];
    const AppQueue *queue = &instance->queue;
    Arena scratch = {0};
    bool ok = true;

    for (size_t launch = 0; ok && own->variables.count && launch < match->replacement->pattern_count; launch++) {
        AppCode code = {0};
        ok = queue->backend->describe_code(&scratch, &match->launches[launch], &code, err);
        LIST_EACH (theirs, code.variables)
            LIST_EACH (variable, own->variables) {
                if (!ok || !equal(variable->name, theirs->name) ||
                    variable_is_compilers_own(theirs->name, theirs->memory.size_bytes))
                    continue;

                /* A variable that no kernel uses may have been left out of the code. */
                SharedVariable shared = {index, .original = theirs->memory, .is_constant = variable->is_constant};
                Error absent;
                if (queue->backend->find_variable(queue, module, variable->symbol, &shared.own, &absent))
                    ok = share_variable(arena, instance, shared, variable->name, err);
            }
    }

    arena_free(&scratch);
    return ok;
}

static bool load_code(Arena *arena, Instance *instance, const Match *match, Error *err) {
    const Replacement *replacement = match->replacement;
    const AppQueue *queue = &instance->queue;
    void **modules = NEW_ARRAY(arena, void *, replacement->modules.count + 1);
    instance->kernels = NEW_ARRAY(arena, AppKernel, replacement->steps.count + 1);

    for (size_t i = 0; i < replacement->steps.count; i++) {
        const NewStep *step = &replacement->steps.items[i];
        if (!step->is_launch)
            continue;

        if (!modules[step->module]) {
            modules[step->module] = queue->backend->load(queue, &replacement->modules.items[step->module].source, err);
            if (!modules[step->module] ||
                !share_variables(arena, instance, match, step->module, modules[step->module], err))
                return false;
        }

        instance->kernels[i].handle = queue->backend->find_kernel(queue, modules[step->module], step->symbol, err);
        if (!instance->kernels[i].handle)
            return false;
    }
    return true;
}

static bool make_room(Arena *arena, Instance *instance, const Replacement *replacement, Error *err) {
    size_t most_count = 0, most_bytes = 0;
    LIST_EACH (step, replacement->steps) {
        size_t size_bytes = 0;
        LIST_EACH (argument, step->arguments)
            if (argument->kind == ARG_BYTES)
                size_bytes += ROUND_UP(argument->size_bytes, ARGUMENT_ALIGNMENT);
        most_count = MAX(most_count, step->arguments.count);
        most_bytes = MAX(most_bytes, size_bytes);
    }
    instance->arguments = NEW_ARRAY(arena, AppArgument, most_count + 1);
    instance->bytes = arena_alloc(arena, most_bytes + 1);

    const AppQueue *queue = &instance->queue;
    if (replacement->workspaces.count && queue->backend->runs_out_of_order && queue->backend->runs_out_of_order(queue))
        return fail(err, STATUS_BAD_INPUT, "it has a workspace, which launches on an out-of-order queue would share");

    instance->workspaces = NEW_ARRAY(arena, Place, replacement->workspaces.count + 1);
    for (size_t i = 0; i < replacement->workspaces.count; i++)
        if (!queue->backend->allocate(queue, replacement->workspaces.items[i].size_bytes, &instance->workspaces[i],
                                      err))
            return false;
    return true;
}

Instance *instance_load(Arena *arena, const Match *match, const AppQueue *queue) {
    Instance *instance = NEW(arena, Instance);
    instance->queue = *queue;
    instance->family = match->launches->kernel->family;

    Error *err = &instance->failure;
    instance->is_loaded = load_code(arena, instance, match, err) && make_room(arena, instance, match->replacement, err);
    instance->queue.call = NULL;
    return instance;
}

bool instance_serves(const Instance *instance, const Match *match, const AppQueue *queue) {
    if (instance->queue.context != queue->context)
        return false;
    if (instance->variables.count && instance->family != match->launches->kernel->family)
        return false;

    /* Two queues may run at once. */
    bool has_own_memory = instance->variables.count || match->replacement->workspaces.count;
    return !has_own_memory || queue_equal(&instance->queue, queue);
}

static Place place_of(const Instance *instance, const Match *match, const NewPointer *pointer) {
    Place base =
        pointer->pointer == NO_INDEX ? instance->workspaces[pointer->workspace] : match->places[pointer->pointer];
    return place_plus(base, (uint64_t)pointer->offset_bytes);
}

static bool bind_arguments(Instance *instance, const Match *match, const NewStep *step, Error *err) {
    char *bytes = instance->bytes;
    for (size_t i = 0; i < step->arguments.count; i++) {
        const NewArgument *argument = &step->arguments.items[i];
        AppArgument *bound = &instance->arguments[i];
        *bound = (AppArgument){argument->kind, argument->bytes, argument->size_bytes};
        if (argument->from_launch != NO_INDEX)
            *bound = match->launches[argument->from_launch].arguments[argument->from_argument];
        if (argument->kind == ARG_MEMORY)
            *bound = (AppArgument){ARG_MEMORY, .place = place_of(instance, match, argument->pointers.items)};
        if (argument->kind != ARG_BYTES || (!argument->name && !argument->pointers.count))
            continue;

        memcpy(bytes, bound->bytes, bound->size_bytes);
        if (argument->name && !match_scalar(match, step, argument, bytes, err))
            return false;
        LIST_EACH (pointer, argument->pointers) {
            uint64_t address = place_of(instance, match, pointer).address;
            memcpy(bytes + pointer->at_bytes, &address, sizeof address);
        }
        bound->bytes = bytes;
        bytes += ROUND_UP(bound->size_bytes, ARGUMENT_ALIGNMENT);
    }
    return true;
}

static bool copy_variables(const Instance *instance, size_t module, const AppQueue *queue, const Place *variables,
                           bool is_after, Error *err) {
    for (size_t i = 0; i < instance->variables.count; i++) {
        const SharedVariable *variable = &instance->variables.items[i];
        if (variable->module != module || (is_after && variable->is_constant))
            continue;

        Place original = variables ? variables[i] : variable->original.start;
        AppTransfer copy = {TRANSFER_COPY, *queue, variable->own.start, original, variable->own.size_bytes};
        if (is_after) {
            copy.from = variable->own.start;
            copy.to = original;
        }
        if (!queue->backend->transfer(&copy, err))
            return false;
    }
    return true;
}

static bool queue_transfer(const Instance *instance, const Match *match, const NewStep *step, const AppQueue *queue,
                           Error *err) {
    AppTransfer transfer = step->transfer;
    transfer.queue = *queue;
    transfer.to = place_of(instance, match, &step->to);
    if (transfer.kind == TRANSFER_COPY)
        transfer.from = place_of(instance, match, &step->from);
    return queue->backend->transfer(&transfer, err);
}

static bool clear_workspaces(const Instance *instance, const Replacement *replacement, const AppQueue *queue,
                             Error *err) {
    for (size_t i = 0; i < replacement->workspaces.count; i++) {
        const Workspace *workspace = &replacement->workspaces.items[i];
        AppTransfer fill = {TRANSFER_FILL, *queue, instance->workspaces[i], .size_bytes = workspace->size_bytes,
                            .width = 1};
        if (workspace->starts_as_zeros && !queue->backend->transfer(&fill, err))
            return false;
    }
    return true;
}

bool instance_queue_steps(Instance *instance, const Match *match, const AppQueue *queue, const Place *variables,
                          size_t *queued_count, Error *err) {
    const Replacement *replacement = match->replacement;
    *queued_count = 0;
    if (!clear_workspaces(instance, replacement, queue, err))
        return false;

    for (size_t i = 0; i < replacement->steps.count; i++) {
        const NewStep *step = &replacement->steps.items[i];
        if (!step->is_launch) {
            if (!queue_transfer(instance, match, step, queue, err))
                return false;
            ++*queued_count;
            continue;
        }

        AppLaunch launch = {*queue, &instance->kernels[i], match->shapes[i], instance->arguments,
                            step->arguments.count};
        if (!bind_arguments(instance, match, step, err) ||
            !copy_variables(instance, step->module, queue, variables, false, err))
            return false;
        if (!queue->backend->launch(&launch, err))
            return false;
        ++*queued_count;
        if (!copy_variables(instance, step->module, queue, variables, true, err))
            return false;
    }
    return true;
}
