#include "worker/callable.h"

#include <string.h>

#include "plan/code.h"
#include "plan/python/python_process.h"
#include "plan/python/python_transfer.h"
#include "worker/devices.h"

typedef struct Callable {
    Origin origin;
    bool is_in_this_process;
} Callable;

static json_t *new_request(Arena *arena, const char *ask, Origin origin) {
    return json_keep(arena, json_pack("{ss so so}", "ask", ask, "file", json_text(origin.path), "function",
                                      json_text(origin.function)));
}

static bool open_device(Job *job, int cuda_number, Error *err) {
    if (cuda_number == NO_CUDA_DEVICE) {
        job->device = (DeviceInfo){.route = ROUTE_OPENCL, .name = "the host", .identity = "host"};
        job->device_state = &job->engine->host;
        json_object_set_new(job->result, "device",
                            json_pack("{ss ss sb}", "name", job->device.name, "route", "host", "is_gpu", false));
        return true;
    }

    DeviceChoice choice = {ECOSYSTEM_CUDA, -1, cuda_number};
    if (!engine_choose(job->engine, choice, LANGUAGE_CUDA, &job->device, err))
        return false;
    result_set_device(job->result, &job->device);
    job->device_state = engine_open_device(job->engine, &job->device, err);
    return job->device_state != NULL;
}

/* Every parameter is a pointer: the interpreter keeps all other arguments to itself. */
static bool read_parameters(Arena *arena, const json_t *rows, Fields *parameters, Error *err) {
    size_t index;
    const json_t *row;
    json_array_foreach (rows, index, row) {
        Scalar scalar;
        if (!scalar_from_name(json_get_string(row, "type"), &scalar))
            return fail(err, STATUS_BAD_INPUT, "unknown type '%s'", json_get_string(row, "type"));

        Type *element = arena_copy(arena, scalar_type(arena, scalar), sizeof(Type));
        element->is_const = json_get_bool(row, "is_const");
        Type *pointer = NEW(arena, Type);
        *pointer = (Type){.kind = TYPE_POINTER,
                          .name = arena_format(arena, "%s *", element->name),
                          .size_bytes = sizeof(uint64_t),
                          .element = element};
        LIST_PUSH(arena, *parameters, (Field){json_get_string(row, "name"), pointer});
    }
    return true;
}

bool job_build_callable(Job *job, Origin origin, Error *err) {
    Arena *arena = &job->arena;
    Plan *plan = &job->plan;
    json_object_del(job->result, "source");
    json_object_set_new(job->result, "kernel", json_text(origin.function));

    json_t *signature;
    if (!python_ask(arena, new_request(arena, "signature", origin), &signature, err))
        return false;
    job->callable = NEW(arena, Callable);
    *job->callable = (Callable){origin, is_from_this_process(signature)};

    if (!plan_check_values(plan, err) || !open_device(job, (int)json_get_integer(signature, "device"), err))
        return false;
    job->memory = job->device_state;
    if (!plan_before_build(plan, CODE_KERNELS, err))
        return false;
    if (plan->steps.count != 1 || !plan->units.items[0]->host)
        return fail(err, STATUS_BAD_INPUT, "a Python callable must be a case's only step, and its `host`");

    HostFunction *function = plan->units.items[0]->host;
    function->name = origin.function;
    if (!read_parameters(arena, json_object_get(signature, "parameters"), &function->parameters, err))
        return false;

    json_object_set_new(job->result, "code", json_text(hash_hex(arena, plan_code_hash(plan))));
    return plan_take_signatures(plan, err);
}

/* A search's parameters reach the callable as the case's macros. */
static json_t *macros_of(const Job *job) {
    json_t *macros = json_object();
    LIST_EACH (define, job->plan.units.items[0]->request.defines) {
        size_t length = strcspn(*define, "=");
        json_object_setn_new(macros, *define, length, json_text((*define)[length] ? *define + length + 1 : ""));
    }
    return macros;
}

static bool report_finding(Job *job, const json_t *finding, Error *err) {
    static const FindingKind kinds[] = {FINDING_UNTIMED_WORK, FINDING_USES_REFERENCE, FINDING_TAMPERING};
    FindingKind kind = FINDING_MISMATCH;
    for (size_t i = 0; i < COUNT(kinds); i++)
        if (finding_is(finding, kinds[i]))
            kind = kinds[i];

    const char *message = json_get_string(finding, "message");
    job_finding(job, SEVERITY_ERROR, kind, json_get_string(finding, "argument"), "%s", message);
    return fail(err, STATUS_CHECK_FAILED, "%s", message); /* further checks would learn nothing */
}

static bool call(Job *job, Arena *scratch, bool is_timed, json_t **reply, Error *err) {
    const Callable *callable = job->callable;
    json_t *request = new_request(scratch, "launch", callable->origin);
    json_object_update_new(request, json_pack("{sb sb so s{}}", "is_timed", is_timed, "is_first", !job->has_launched,
                                              "defines", macros_of(job), "loans"));

    Buffers buffers = job->plan.buffers;
    Loan *loans = NEW_ARRAY(scratch, Loan, buffers.count + 1);
    for (size_t i = 0; i < buffers.count; i++) {
        Allocation *allocation = buffers.items[i]->allocation;
        if (buffers.items[i]->is_writable)
            allocation->holds_initial = false;

        /* Until the reply says otherwise: the traceback of an exception also holds the arguments. */
        allocation->is_pinned = callable->is_in_this_process;
        if (!loan_begin(scratch, callable->is_in_this_process, allocation->whole, allocation->data, &loans[i], err))
            return false;
        json_object_set(json_object_get(request, "loans"), buffers.items[i]->name, loans[i].description);
    }

    if (!ON_DEVICE(job->device_state, finish, err))
        return false;
    if (!python_ask(scratch, request, reply, err)) {
        err->status = STATUS_LAUNCH_FAILED;
        return error_context(err, "%s", callable->origin.function);
    }

    for (size_t i = 0; i < buffers.count; i++) {
        buffers.items[i]->allocation->is_pinned =
            json_get_bool(json_object_get(*reply, "kept"), buffers.items[i]->name);
        if (!loan_end(&loans[i], err))
            return false;
    }
    return !json_object_get(*reply, "finding") || report_finding(job, json_object_get(*reply, "finding"), err);
}

bool job_call_callable(Job *job, Arena *arena, Timeline *timeline, Error *err) {
    Arena scratch = {0};
    json_t *reply;
    bool ok = call(job, &scratch, timeline != NULL, &reply, err);

    if (ok && timeline) {
        const char *method = json_get_string(reply, "method");
        timeline->method = equal(method, job->timing_method) ? job->timing_method : arena_strdup(&job->arena, method);
        if (json_get_number(reply, "elapsed_ns") > 0)
            LIST_PUSH(arena, timeline->intervals, (Interval){0, (uint64_t)json_get_number(reply, "elapsed_ns")});
    }
    arena_free(&scratch);
    return ok;
}
