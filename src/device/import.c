#include "device/import.h"

bool import_begin(Device *device, Import *import, Error *err) {
    const Backend *backend = device->backend;
    if (import->is_on_device) {
        if (!backend->import_memory)
            return fail(err, STATUS_BAD_INPUT,
                        "memory on a GPU cannot be used on %s through OpenCL; copy it to the host", device->info.name);
        return backend->import_memory(device, (uintptr_t)import->pointer, import->size_bytes, &import->memory, err);
    }

    if (!backend->allocate(device, import->size_bytes, &import->memory, err))
        return false;
    if (!backend->write(device, &import->memory, 0, import->pointer, import->size_bytes, err)) {
        backend->release(device, &import->memory);
        return false;
    }
    return true;
}

bool import_end(Device *device, Import *import, Error *err) {
    const Backend *backend = device->backend;
    if (import->is_on_device)
        return true;

    size_t returned_bytes = import->is_read_only ? 0 : import->size_bytes;
    bool ok = backend->read(device, &import->memory, 0, import->pointer, returned_bytes, err);
    backend->release(device, &import->memory);
    return ok;
}
