/* Queues a pattern's steps. */
#include <string.h>

#include "apply/fused/pattern.h"
#include "apply/fused/transfers.h"

enum { MOST_CODE_BYTES = 256 << 20 };

AppKernel *fusion_kernel(FusionContext *context, const AppQueue *queue, const char *name, Error *err) {
    AppKernel *kernel = map_get(&context->kernels, name);
    if (kernel)
        return kernel;

    ModuleSource source = {
        .path = fused_kernel_path(&context->arena, context->folder, name, context->plan->code_extension)};
    void *module = file_read(&context->arena, source.path, MOST_CODE_BYTES, &source.code, err)
                       ? queue->backend->load(queue, &source, err)
                       : NULL;
    void *handle = module ? queue->backend->find_kernel(queue, module, name, err) : NULL;
    if (!handle)
        return NULL;

    kernel = NEW(&context->arena, AppKernel);
    kernel->handle = handle;
    map_put(&context->arena, &context->kernels, name, kernel);
    return kernel;
}

/* Patterns run one after another on one queue, so they can share their spare buffers. */
static bool find_spare(PatternRun *run, size_t number, Error *err) {
    FusionContext *context = run->context;
    BoundArray *array = &run->arrays[number];
    size_t size_bytes = run->pattern->arrays.items[number].size_bytes;
    LIST_EACH (spare, context->spares)
        if (!array->spare.address && spare->borrower != run && spare->memory.size_bytes == size_bytes) {
            array->spare = spare->memory.start;
            spare->borrower = run;
        }
    if (array->spare.address)
        return true;

    if (!run->launches->queue.backend->allocate(&run->launches->queue, size_bytes, &array->spare, err))
        return false;
    LIST_PUSH(&context->arena, context->spares, (SpareBuffer){{array->spare, size_bytes}, run});
    return true;
}

static bool prepare_step(PatternRun *run, const FusedStep *step, Error *err) {
    LIST_EACH (form, step->forms)
        if (form->kernel && !fusion_kernel(run->context, &run->launches->queue, form->kernel, err))
            return false;

    LIST_EACH (parameter, step->parameters) {
        const AppLaunch *launch = &run->launches[parameter->launch];
        if (parameter->kind == PASS_SPARE && !find_spare(run, parameter->array, err))
            return false;

        bool is_there = parameter->argument < launch->count && parameter->at_bytes + parameter->size_bytes <=
                                                                   launch->arguments[parameter->argument].size_bytes;
        if (parameter->kind == PASS_SCALAR && !is_there)
            return fail(err, STATUS_BAD_INPUT, "the plan names an argument that the launch does not have");
    }
    return true;
}

bool pattern_make_ready(PatternRun *run) {
    Error err;
    const AppQueue *queue = &run->launches->queue;
    for (size_t i = 0; !run->is_ready && i < run->pattern->stretches.count; i++)
        LIST_EACH (choice, run->pattern->stretches.items[i].choices)
            LIST_EACH (step, choice->steps)
                if (!prepare_step(run, step, &err)) {
                    run->is_withdrawn = true;
                    return pattern_decline(run, "%s", err.message);
                }
    run->is_ready = true;

    for (size_t i = 0; i < run->pattern->arrays.count; i++)
        if (run->arrays[i].spare.address &&
            !(queue_is_alone(queue) && (run->arrays[i].is_private || !queue->backend->host_runs_alongside)))
            return pattern_decline(run,
                                   "another stream or the host might write to an array while it is in a second buffer");
    return true;
}

static bool bring_home(PatternRun *run, const AppQueue *queue, size_t number, Error *err) {
    BoundArray *array = &run->arrays[number];
    if (!array->is_in_spare)
        return true;

    array->is_in_spare = false;
    return queue->backend->transfer(
        &(AppTransfer){TRANSFER_COPY, *queue, array->home, array->spare, run->pattern->arrays.items[number].size_bytes},
        err);
}

bool bring_arrays_home(PatternRun *run, const AppQueue *queue, Error *err) {
    for (size_t i = 0; i < run->pattern->arrays.count; i++)
        if (!bring_home(run, queue, i, err))
            return false;
    return true;
}

bool run_originals(PatternRun *run, const AppQueue *queue, size_t first, size_t count, bool waits, Error *err) {
    for (size_t i = first; i < first + count; i++) {
        AppLaunch launch = run->launches[i];
        launch.queue = *queue;
        if (!launch_as_it_was(&launch, err) || (waits && launch.has_passed_wait && !queue_finish(queue, err)))
            return false;
    }
    return true;
}

static bool run_step_as_original(PatternRun *run, const AppQueue *queue, const FusedStep *step, bool waits,
                                 Error *err) {
    LIST_EACH (launch, step->launches) {
        LIST_EACH (guard, run->pattern->guards)
            if (guard->launch == *launch && guard->array != NO_ARRAY &&
                !bring_home(run, queue, (size_t)guard->array, err))
                return false;
        if (!run_originals(run, queue, *launch, 1, waits, err))
            return false;
    }
    return true;
}

bool run_step(PatternRun *run, const AppQueue *queue, const FusedStep *step, int form_number, bool waits, Error *err) {
    if (form_number == AS_ORIGINAL)
        return run_step_as_original(run, queue, step, waits, err);
    const StepForm *form = &step->forms.items[form_number];
    if (!form->kernel)
        return true;

    AppArgument arguments[step->parameters.count + 1];
    for (size_t i = 0; i < step->parameters.count; i++) {
        const StepParameter *parameter = &step->parameters.items[i];
        if (parameter->kind == PASS_SCALAR) {
            const char *bytes = run->launches[parameter->launch].arguments[parameter->argument].bytes;
            arguments[i] = (AppArgument){ARG_BYTES, bytes + parameter->at_bytes, parameter->size_bytes};
        } else {
            const BoundArray *array = &run->arrays[parameter->array];
            const Place *place = array->is_in_spare == (parameter->kind == PASS_ARRAY) ? &array->spare : &array->home;
            arguments[i] = (AppArgument){ARG_BYTES, &place->address, sizeof place->address};
        }
    }

    LaunchShape shape = {{(uint32_t)form->block_count, 1, 1}, {(uint32_t)form->block_threads, 1, 1}};
    if (!queue->backend->launch(&(AppLaunch){*queue, map_get(&run->context->kernels, form->kernel), shape, arguments,
                                             step->parameters.count},
                                err))
        return false;

    LIST_EACH (parameter, step->parameters)
        if (parameter->kind == PASS_SPARE)
            run->arrays[parameter->array].is_in_spare ^= true;
    return true;
}

bool run_stretch(PatternRun *run, const AppQueue *queue, const Stretch *stretch, StretchSelection selection,
                 Error *err) {
    if (!selection.choice)
        return run_originals(run, queue, stretch->first, stretch->count, false, err);

    for (size_t i = 0; i < selection.choice->steps.count; i++)
        if (!run_step(run, queue, &selection.choice->steps.items[i], selection.forms[i], false, err))
            return false;
    return bring_arrays_home(run, queue, err);
}

bool run_pattern(PatternRun *run, const AppQueue *queue, Error *err) {
    for (size_t i = 0; i < run->pattern->stretches.count; i++)
        if (!run_stretch(run, queue, &run->pattern->stretches.items[i], run->selections[i], err))
            return false;
    return true;
}

static bool record_pattern(void *run, const AppQueue *queue, Error *err) {
    return run_pattern(run, queue, err);
}

static Hash graph_key(const PatternRun *run) {
    Hash key = {0};
    for (const AppLaunch *launch = run->launches; launch < run->launches + run->pattern->launches.count; launch++) {
        hash_add(&key, &launch->kernel->family, sizeof launch->kernel->family);
        for (size_t i = 0; i < launch->count; i++)
            hash_add(&key, launch->arguments[i].bytes, launch->arguments[i].size_bytes);
    }
    for (size_t i = 0; i < run->pattern->arrays.count; i++)
        hash_add(&key, &run->arrays[i].home.address, sizeof(uint64_t));
    return key;
}

bool run_pattern_as_graph(PatternRun *run) {
    const AppQueue *queue = &run->launches->queue;
    if (!queue->backend->record_graph || run->launches->obstacle)
        return false;

    Hash key = graph_key(run);
    size_t at = 0;
    while (at < run->graph_count && !hash_equal(run->graphs[at].key, key))
        at++;
    if (at == MOST_GRAPHS)
        return false;

    Error ignored; /* the steps are then queued one by one */
    if (at == run->graph_count) {
        run->graphs[run->graph_count].key = key;
        run->graphs[run->graph_count++].handle = queue->backend->record_graph(queue, record_pattern, run, &ignored);
        for (size_t i = 0; i < run->pattern->arrays.count; i++)
            run->arrays[i].is_in_spare = false;
    }
    return run->graphs[at].handle && queue->backend->launch_graph(queue, run->graphs[at].handle, &ignored);
}
