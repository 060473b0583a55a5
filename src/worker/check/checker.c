#include "worker/check/checker.h"

#include "worker/build.h"
#include "worker/launch.h"
#include "worker/prepare.h"

static bool can_be_verdict(const Type *type) {
    if (!type)
        return false;
    return type->kind == TYPE_POINTER || type->kind == TYPE_ENUM ||
           (type->kind == TYPE_SCALAR && !scalar_is_float(type->scalar));
}

static bool prepare_checker(Job *job, Error *err) {
    Job *checker = job->check.checker = job_new_child(job, PLAN_CHECKER);
    CodeKind kind = job->plan.expectations.checker_takes_device_memory ? CODE_ON_DEVICE_MEMORY : CODE_ON_HOST;
    bool ok = job_build(checker, kind, err) && job_prepare(checker, err);
    strings_add_all(&job->arena, &job->dependencies, checker->dependencies);
    if (!ok)
        return false;

    if (can_be_verdict(checker->plan.launches.items[0].host->result))
        return true;
    return fail(err, STATUS_BAD_INPUT, "it must return a message or null, a bool, or an integer that is 0 for success");
}

static bool call_checker(Job *job, Error *err) {
    if (!job->check.checker && !prepare_checker(job, err))
        return error_context(err, "the checker");

    Job *checker = job->check.checker;
    LIST_EACH (each, checker->plan.buffers) {
        Buffer *buffer = *each;
        if (buffer->source.other && buffer->allocation == buffer->source.other->allocation)
            continue;

        /* A reference on the host may share this copy, and must not take it for the case's own inputs. */
        buffer_forget_contents(buffer);
        if (!buffer_load(buffer, buffer->allocation->data, err))
            return false;
    }
    return job_launch(checker, NULL, NULL, err) || error_context(err, "the checker");
}

static const char *checker_name(const Job *job) {
    return job->check.checker->plan.launches.items[0].name;
}

void job_report_complaint(Job *job, const char *complaint) {
    job_finding(job, SEVERITY_ERROR, FINDING_CHECKER, NULL, "%s: %s", checker_name(job), complaint);
}

bool job_run_checker(Job *job, Error *err) {
    if (!job->plan.expectations.has_checker)
        return true;
    if (!call_checker(job, err))
        return false;

    result_list_once(job->result, "checked_against", checker_name(job));
    if (job->check.checker->complaint)
        job_report_complaint(job, job->check.checker->complaint);
    return true;
}

bool job_ask_checker(Job *job, const char **complaint, Error *err) {
    json_t *notes = json_deep_copy(json_object_get(job->result, "notes"));
    bool ok = call_checker(job, err);

    json_object_del(job->result, "notes");
    if (notes)
        json_object_set_new(job->result, "notes", notes);
    *complaint = ok ? job->check.checker->complaint : NULL;
    return ok;
}
