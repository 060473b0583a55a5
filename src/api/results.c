/* The public library's results. NULL stands for the result of a call that ran out of memory. */
#include <math.h>

#include "api/objects.h"

static const json_t *member(const lathe_result *result, const char *place) {
    return result ? case_get(&(Case){.settings = result->tree}, place) : NULL;
}

lathe_status lathe_result_status(const lathe_result *result) {
    return result ? (lathe_status)result_status(result->tree) : LATHE_BAD_INPUT;
}

const char *lathe_result_message(const lathe_result *result) {
    return result ? result_problem(result->tree) : "out of memory";
}

double lathe_result_number(const lathe_result *result, const char *place) {
    const json_t *value = member(result, place);
    if (json_is_boolean(value))
        return json_is_true(value);
    return json_is_number(value) ? json_number_value(value) : NAN;
}

const char *lathe_result_string(const lathe_result *result, const char *place) {
    return json_string_value(member(result, place));
}

size_t lathe_result_count(const lathe_result *result, const char *place) {
    return json_array_size(member(result, place));
}

const char *lathe_result_json(const lathe_result *result) {
    if (!result)
        return "{\"lathe\":1,\"status\":\"bad-input\",\"error\":\"out of memory\",\"error_code\":\"machine\"}";
    return result->json;
}

const char *lathe_result_printed(const lathe_result *result) {
    return result ? result->printed : "";
}

void lathe_result_free(lathe_result *result) {
    object_free(result);
}
