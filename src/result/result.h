/* Filling in a result. runner.h has the functions that read one. */
#ifndef LATHE_RESULT_RESULT_H
#define LATHE_RESULT_RESULT_H

#include "runner/runner.h"

typedef enum { SEVERITY_WARNING, SEVERITY_ERROR } Severity;

json_t *result_new(void);
void result_set_device(json_t *result, const DeviceInfo *device);
/* Returns false. */
bool result_fail(json_t *result, const Error *err);
/* An error fails the result. Returns the finding, or NULL if there already is one of this kind for this argument. */
json_t *result_add_finding(json_t *result, Severity severity, const char *kind, const char *argument,
                           const char *message);
bool result_has_finding(const json_t *result, const char *kind, const char *argument);
/* Takes over the findings, notes and failure of another result. */
void result_add_all(json_t *result, const json_t *other);
/* Adds a text to a list, unless it is there. */
void result_list_once(json_t *result, const char *list, const char *text);

#endif
