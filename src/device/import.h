/* Memory that belongs to other code in this process, such as a Python tensor, lent to a device for some launches. */
#ifndef LATHE_DEVICE_IMPORT_H
#define LATHE_DEVICE_IMPORT_H

#include "device/device.h"

typedef struct {
    void *pointer;
    size_t size_bytes;
    bool is_on_device; /* kernels then use it in place; host memory is copied to the device and back */
    bool is_read_only; /* host memory is then not copied back */

    Memory memory; /* set by import_begin */
} Import;

/* Host ranges that overlap must be imported as one, or kernels would not see them alias. */
bool import_begin(Device *device, Import *import, Error *err);
/* For host memory, waits for the device and copies the results back. Ends the import even where it fails. */
bool import_end(Device *device, Import *import, Error *err);

#endif
