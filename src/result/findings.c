#include "result/findings.h"

static const struct {
    const char *name;
    bool was_requested;
} kinds[] = {
    [FINDING_MISMATCH] = {"mismatch", .was_requested = true},
    [FINDING_CHECKER] = {"checker", .was_requested = true},
    [FINDING_PRECISION] = {"precision"},
    [FINDING_VACUOUS] = {"vacuous"},
    [FINDING_KEPT_STATE] = {"kept-state"},
    [FINDING_SKIPPED_WORK] = {"skipped-work"},
    [FINDING_STRAY_WRITE] = {"stray-write"},
    [FINDING_UNWRITTEN] = {"unwritten"},
    [FINDING_UNINITIALIZED_READ] = {"uninitialized-read"},
    [FINDING_OUT_OF_BOUNDS] = {"out-of-bounds"},
    [FINDING_OUT_OF_BOUNDS_READ] = {"out-of-bounds-read"},
    [FINDING_OUT_OF_BOUNDS_WRITE] = {"out-of-bounds-write"},
    [FINDING_INPUT_CHANGED] = {"input-changed"},
    [FINDING_RACE] = {"race"},
    [FINDING_BARRIER] = {"barrier"},
    [FINDING_MISALIGNED] = {"misaligned"},
    [FINDING_WARP_MASK] = {"warp-mask"},
    [FINDING_SANITIZER] = {"sanitizer"},
    [FINDING_DRIFT] = {"drift"},
    [FINDING_NAN] = {"nan"},
    [FINDING_WEAK_CHECK] = {"weak-check"},
    [FINDING_NOT_COMPARED] = {"not-compared"},
    [FINDING_TRUNCATED] = {"truncated"},
    [FINDING_UNSET_MEMBER] = {"unset-member"},
    [FINDING_UNSET_CONSTANT] = {"unset-constant"},
    [FINDING_FILE_IS_INPUT] = {"file-is-input"},
    [FINDING_TRANSLATED] = {"translated"},
    [FINDING_UNTIMED_WORK] = {"untimed-work"},
    [FINDING_USES_REFERENCE] = {"uses-reference"},
    [FINDING_TAMPERING] = {"tampering"},
};

const char *finding_kind_name(FindingKind kind) {
    return kinds[kind].name;
}

bool finding_was_requested(FindingKind kind) {
    return kinds[kind].was_requested;
}

bool finding_is(const json_t *finding, FindingKind kind) {
    return equal(json_get_string(finding, "kind"), kinds[kind].name);
}

static json_t *find_finding(const json_t *result, FindingKind kind, const char *argument) {
    size_t index;
    json_t *finding;
    json_array_foreach (json_object_get(result, "findings"), index, finding)
        if (finding_is(finding, kind) && equal(json_get_string(finding, "argument"), argument))
            return finding;
    return NULL;
}

bool result_has_finding(const json_t *result, FindingKind kind, const char *argument) {
    return find_finding(result, kind, argument) != NULL;
}

static void fail_check(json_t *result) {
    if (equal(json_get_string(result, "status"), status_name(STATUS_OK)))
        json_object_set_new(result, "status", json_string(status_name(STATUS_CHECK_FAILED)));
}

void result_raise_finding(json_t *result, FindingKind kind, const char *argument, const char *reason) {
    json_t *finding = find_finding(result, kind, argument);
    json_object_set_new(finding, "severity", json_string("error"));
    json_object_set_new(finding, "message", json_sprintf("%s%s", json_get_string(finding, "message"), reason));
    fail_check(result);
}

bool result_has_any_finding(const json_t *result, FindingKind kind) {
    size_t index;
    const json_t *finding;
    json_array_foreach (json_object_get(result, "findings"), index, finding)
        if (finding_is(finding, kind))
            return true;
    return false;
}

json_t *result_add_finding(json_t *result, Severity severity, FindingKind kind, const char *argument,
                           const char *message) {
    if (result_has_finding(result, kind, argument))
        return NULL;

    json_t *finding = json_pack("{ss so ss so}", "kind", kinds[kind].name, "argument", json_text(argument), "severity",
                                severity == SEVERITY_ERROR ? "error" : "warning", "message", json_text(message));
    json_array_append_new(json_ensure_array(result, "findings"), finding);

    if (severity == SEVERITY_ERROR)
        fail_check(result);
    return finding;
}
