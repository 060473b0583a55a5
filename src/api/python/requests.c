/* What the verbs share in reading a request. */
#include <string.h>

#include "api/python/binding.h"

json_t *json_handle(const void *object) {
    return json_integer((json_int_t)(intptr_t)object);
}

void *json_get_handle(const json_t *request, const char *key) {
    return (void *)(intptr_t)json_get_integer(request, key);
}

bool read_case(Arena *arena, const json_t *described, Case *subject, Error *err) {
    *subject = case_new(arena);
    const char *file = json_get_string(described, "file");
    if (file && !case_read(arena, subject, is_directory(file) ? path_join(arena, file, "case.yaml") : file, err))
        return false;
    return case_merge(arena, subject, &(Document){.root = json_object_get(described, "keys")}, "", (Strings){0}, err);
}

bool read_device_choice(const json_t *request, DeviceChoice *choice, Error *err) {
    const char *device = json_get_string(request, "device");
    *choice = ANY_DEVICE;
    return !device || device_choice_parse(device, choice, err) || error_context(err, "device");
}

const char *message_unless(bool ok, const Error *err) {
    static _Thread_local char message[sizeof err->message];
    if (ok)
        return NULL;
    memcpy(message, err->message, sizeof message);
    return message;
}
