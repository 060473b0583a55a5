#include "device/device.h"

bool cuda_list_devices(Arena *arena, DeviceList *devices, Error *err) {
    (void)arena, (void)devices;
    return fail(err, STATUS_BAD_INPUT, "this build has no cuda route");
}
