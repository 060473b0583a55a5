/* Runs a job's launches once. What kernels print is kept from the first time, and dropped after that. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "worker/job.h"

/* A CPU driver compiles a kernel for its block's shape inside the first launch. */
enum { FIRST_LAUNCH_GRACE_SECONDS = 5, MOST_PRINTED_BYTES = 16 << 20 };

bool job_restore(Job *job, Patterns patterns, const Buffer *odd, Patterns odd_patterns, bool again, Error *err) {
    job->device_state->use_helpers = job->device.is_gpu && !job->options.no_helper_kernels;
    LIST_EACH (buffer, job->buffers)
        (*buffer)->stand_in = *buffer;
    LIST_EACH (buffer, job->buffers)
        if (!buffer_restore(*buffer, *buffer == odd ? odd_patterns : patterns, again, err))
            return false;
    return true;
}

static bool sync_views(Job *job, bool to_buffer, Error *err) {
    LIST_EACH (link, job->views)
        if ((*link)->buffer && (!to_buffer || (*link)->view_is_written) &&
            !ON_DEVICE(job->device_state, sync_view, (*link)->view, to_buffer, err))
            return false;
    return true;
}

static bool launch_kernel(Job *job, Launch *launch, Error *err) {
    for (size_t i = 0; i < launch->parameters.count; i++) {
        const Type *type = launch->parameters.items[i].type;
        Packed *value = &launch->values[i];
        const Link *link = value->links.count ? value->links.items : NULL;
        KernelArg *arg = &launch->args[i];
        if (arg->kind == ARG_LOCAL)
            continue;
        packed_link(value);
        *arg = (KernelArg){.kind = ARG_BYTES, .bytes = value->bytes, .size_bytes = value->size_bytes};
        if (link && link->view && link->view->arg.kind != ARG_BYTES) {
            *arg = link->view->arg;
        } else if (link && !link->view && type->kind != TYPE_STRUCT && type->kind != TYPE_ARRAY) {
            const MemorySpan *data = &link->buffer->stand_in->allocation->data;
            *arg = (KernelArg){
                .kind = ARG_MEMORY, .memory = &data->memory, .offset_bytes = data->offset_bytes + link->offset_bytes};
        } else if (type->kind == TYPE_POINTER && job->device.route == ROUTE_OPENCL) {
            *arg = (KernelArg){.kind = ARG_MEMORY};
        } else if (link && job->device.route == ROUTE_OPENCL) {
            return fail(err, STATUS_BAD_INPUT, "OpenCL cannot pass a pointer inside a struct");
        }
    }
    return ON_DEVICE(job->device_state, launch, NULL, launch->kernel, &launch->shape, launch->args,
                     launch->parameters.count, err);
}

static bool call_host(Job *job, Launch *launch, Error *err) {
    Arena arena = {0};
    void **values = NEW_ARRAY(&arena, void *, launch->parameters.count + 1);
    void **supplied = NEW_ARRAY(&arena, void *, launch->parameters.count + 1);
    for (size_t i = 0; i < launch->parameters.count; i++) {
        packed_link(&launch->values[i]);
        values[i] = launch->values[i].bytes ? launch->values[i].bytes : (void *)&supplied[i];
        supplied[i] = equal(launch->parameters.items[i].name, "lathe_note") ? job->note : NULL;
    }
    const Type *type = launch->host->result;
    char *result = arena_alloc(&arena, MAX(type ? type->size_bytes : 0, 16));
    bool ok = host_call(launch->host, values, result, err);
    const char *complaint = NULL;
    if (ok && type && type->kind == TYPE_POINTER && type->element->kind == TYPE_SCALAR &&
        type->element->size_bytes == 1)
        memcpy(&complaint, result, sizeof complaint);
    bool is_checker = equal(job->names.scope, "checker"),
         is_status = type && (type->kind == TYPE_ENUM || type->kind == TYPE_SCALAR) && !scalar_is_float(type->scalar);
    if (ok && is_status && (is_checker || !is_host_memory(job->memory))) {
        Number code = scalar_load(type->scalar, result);
        if (type->scalar == SCALAR_BOOL ? !code.integer : code.integer != 0)
            complaint = arena_format(&arena, "it returned %s",
                                     type->scalar == SCALAR_BOOL ? "false" : number_format(&arena, code));
    }
    job->complaint = arena_strdup(&job->arena, complaint);
    arena_free(&arena);
    job->note[sizeof job->note - 1] = '\0';
    if (job->note[0])
        result_list_once((job->parent ? job->parent : job)->result, "notes", job->note);
    return ok && (!job->complaint || is_checker ||
                  fail(err, STATUS_LAUNCH_FAILED, "%s failed: %s", launch->name, job->complaint));
}

bool job_enqueue(Job *job, Error *err) {
    bool syncs_between = job->code.launches.count > 1 || job->repeat > 1;
    LIST_EACH (buffer, job->buffers)
        (*buffer)->allocation->holds_initial &= !(*buffer)->is_writable;
    for (uint64_t pass = 0; pass < job->repeat; pass++) {
        LIST_EACH (launch, job->code.launches)
            if (!(launch->host ? call_host(job, launch, err) : launch_kernel(job, launch, err)) ||
                (syncs_between && !(sync_views(job, true, err) && sync_views(job, false, err))))
                return false;
        for (size_t i = 0; i < job->swaps.count; i += 2) {
            Buffer *a = job->swaps.items[i], *b = job->swaps.items[i + 1], *was = a->stand_in;
            a->stand_in = b->stand_in;
            b->stand_in = was;
        }
    }
    return true;
}

bool job_wait(Job *job, Error *err) {
    bool ok = ON_DEVICE(job->device_state, finish, err);
    job->engine->is_broken |= !ok;
    return ok;
}

/* Returns the descriptor that standard output had. */
static int divert_output(int to) {
    fflush(stdout);
    int saved = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    dup2(to, STDOUT_FILENO);
    return saved;
}

static void restore_output(int saved, int diverted, Text *printed) {
    fflush(stdout);
    dup2(saved, STDOUT_FILENO);
    close(saved);
    char chunk[4096];
    for (ssize_t got; printed && printed->length < MOST_PRINTED_BYTES &&
                      (got = pread(diverted, chunk, sizeof chunk, (off_t)printed->length)) > 0;)
        text_add_bytes(printed, chunk, (size_t)got);
    close(diverted);
}

static bool launch_and_wait(Job *job, Arena *arena, Timeline *timeline, Error *err) {
    if (!sync_views(job, false, err) ||
        (timeline && !ON_DEVICE(job->device_state, timer_start, job->has_launched, err)))
        return false;
    bool ok = job_enqueue(job, err);
    Error later;
    if (timeline && !ON_DEVICE(job->device_state, timer_stop, arena, timeline, ok ? err : &later) && ok) {
        job->engine->is_broken = true;
        return false;
    }
    if (!ok)
        job_wait(job, &later);
    return ok && sync_views(job, true, err) && job_wait(job, err);
}

bool job_launch(Job *job, Arena *arena, Timeline *timeline, Error *err) {
    bool shows_output = !job->has_launched && !job->parent;
    double launch_count = (double)job->repeat * (double)job->code.launches.count;
    double grace_seconds = job->has_launched || job->device.route == ROUTE_CUDA ? 0 : FIRST_LAUNCH_GRACE_SECONDS;
    if (job->code.launches.items[0].host && !job->has_launched)
        grace_seconds = 60; /* a library builds or loads its kernels inside the first call */
    engine_announce(job->engine, job, STAGE_LAUNCH,
                    job->timeout_seconds ? job->timeout_seconds * MIN(launch_count, 100) + grace_seconds : 0);
    /* In the user's own process, as under a debugger, the first launch prints straight to their output. */
    int diverted = !shows_output          ? open("/dev/null", O_WRONLY | O_CLOEXEC)
                   : job->engine->channel ? memfd_create("printed", MFD_CLOEXEC)
                                          : -1;
    int saved = diverted < 0 ? -1 : divert_output(diverted);
    bool ok = launch_and_wait(job, arena, timeline, err);
    if (diverted >= 0)
        restore_output(saved, diverted, shows_output ? &job->printed : NULL);
    job->has_launched = true;
    engine_announce(job->engine, job, STAGE_OTHER, 0);
    return ok;
}
