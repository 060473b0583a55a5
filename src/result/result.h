/* A result is the JSON object that docs/results.md describes. These fill one in and read one. */
#ifndef LATHE_RESULT_RESULT_H
#define LATHE_RESULT_RESULT_H

#include "device/device.h"
#include "result/findings.h"

enum { RESULT_FORMAT = 1 };

json_t *result_new(void);
void result_set_device(json_t *result, const DeviceInfo *device);
/* Returns false. */
bool result_fail(json_t *result, const Error *err);
/* Takes over the findings, notes and failure of another result. */
void result_add_all(json_t *result, const json_t *other);
/* Adds a text to a list, unless it is there. */
void result_list_once(json_t *result, const char *list, const char *text);

Status result_status(const json_t *result);
/* The error, or else the first failed check's message; NULL if all is well. */
const char *result_problem(const json_t *result);
ErrorCode result_error_code(const json_t *result);
double result_median_ns(const json_t *result); /* 0 without a time */

#endif
