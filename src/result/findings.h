/* What the checks found. Results spell a finding's kind by its name in the table of findings.c. */
#ifndef LATHE_RESULT_FINDINGS_H
#define LATHE_RESULT_FINDINGS_H

#include "base/json.h"

typedef enum {
    FINDING_MISMATCH,
    FINDING_CHECKER,
    FINDING_PRECISION,
    FINDING_VACUOUS,
    FINDING_KEPT_STATE,
    FINDING_SKIPPED_WORK,
    FINDING_STRAY_WRITE,
    FINDING_UNWRITTEN,
    FINDING_UNINITIALIZED_READ,
    FINDING_OUT_OF_BOUNDS,
    FINDING_OUT_OF_BOUNDS_READ,
    FINDING_OUT_OF_BOUNDS_WRITE,
    FINDING_INPUT_CHANGED,
    FINDING_RACE,
    FINDING_BARRIER,
    FINDING_MISALIGNED,
    FINDING_WARP_MASK,
    FINDING_SANITIZER,
    FINDING_DRIFT,
    FINDING_NAN,
    FINDING_WEAK_CHECK,
    FINDING_NOT_COMPARED,
    FINDING_TRUNCATED,
    FINDING_UNSET_MEMBER,
    FINDING_UNSET_CONSTANT,
    FINDING_FILE_IS_INPUT,
    FINDING_TRANSLATED,
    FINDING_UNTIMED_WORK,
    FINDING_USES_REFERENCE,
    FINDING_TAMPERING,
} FindingKind;

typedef enum { SEVERITY_WARNING, SEVERITY_ERROR } Severity;

const char *finding_kind_name(FindingKind kind);
/* Whether only a check that the case states, such as a reference, can make this finding. */
bool finding_was_requested(FindingKind kind);
bool finding_is(const json_t *finding, FindingKind kind);

/* An error fails the result. Returns the finding, or NULL if there already is one of this kind for this argument. */
json_t *result_add_finding(json_t *result, Severity severity, FindingKind kind, const char *argument,
                           const char *message);
/* Makes a warning an error, and adds the reason to its message. */
void result_raise_finding(json_t *result, FindingKind kind, const char *argument, const char *reason);
bool result_has_finding(const json_t *result, FindingKind kind, const char *argument);
/* For any argument. */
bool result_has_any_finding(const json_t *result, FindingKind kind);

#endif
