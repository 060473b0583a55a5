#include "result/result.h"

json_t *result_new(void) {
    return json_pack("{si ss sn sn s[] s[]}", "lathe", RESULT_FORMAT, "status", status_name(STATUS_OK), "device",
                     "kernel", "checked_against", "findings");
}

void result_set_device(json_t *result, const DeviceInfo *device) {
    json_object_set_new(result, "device",
                        json_pack("{so ss so so sb}", "name", json_text(device->name), "route",
                                  route_name(device->route), "platform", json_text(device->platform_name), "driver",
                                  json_text(device->driver_version), "is_gpu", device->is_gpu));
}

bool result_fail(json_t *result, const Error *err) {
    json_object_set_new(result, "status", json_string(status_name(err->status)));
    json_object_set_new(result, "error", json_text(err->message));
    json_object_del(result, "time");

    json_object_del(result, "error_code");
    if (err->code != ERROR_OTHER)
        json_object_set_new(result, "error_code", json_string(error_code_name(err->code)));

    json_object_del(result, "error_location");
    if (err->file[0])
        json_object_set_new(
            result, "error_location",
            json_pack("{so si si}", "file", json_text(err->file), "line", err->line, "column", err->column));
    return false;
}

void result_list_once(json_t *result, const char *list, const char *text) {
    size_t index;
    const json_t *known;
    json_array_foreach (json_ensure_array(result, list), index, known)
        if (equal(json_string_value(known), text))
            return;
    json_array_append_new(json_object_get(result, list), json_text(text));
}

Status result_status(const json_t *result) {
    Status status;
    return status_from_name(json_get_string(result, "status"), &status) ? status : STATUS_BAD_INPUT;
}

const char *result_problem(const json_t *result) {
    size_t index;
    const json_t *finding;
    if (json_get_string(result, "error"))
        return json_get_string(result, "error");
    json_array_foreach (json_object_get(result, "findings"), index, finding)
        if (equal(json_get_string(finding, "severity"), "error"))
            return json_get_string(finding, "message");
    return NULL;
}

ErrorCode result_error_code(const json_t *result) {
    return error_code_from_name(json_get_string(result, "error_code"));
}

double result_median_ns(const json_t *result) {
    return json_get_number(json_object_get(result, "time"), "median_ns");
}

void result_add_all(json_t *result, const json_t *other) {
    json_array_extend(json_ensure_array(result, "findings"), json_object_get(other, "findings"));
    if (json_object_get(other, "notes"))
        json_array_extend(json_ensure_array(result, "notes"), json_object_get(other, "notes"));

    if (result_status(other) == STATUS_OK)
        return;
    json_object_set(result, "status", json_object_get(other, "status"));
    json_object_del(result, "time");

    static const char *const error_members[] = {"error", "error_code", "error_location"};
    for (size_t i = 0; i < COUNT(error_members); i++)
        if (json_object_get(other, error_members[i]))
            json_object_set(result, error_members[i], json_object_get(other, error_members[i]));
}
