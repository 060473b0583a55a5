/* Chooses, opens and closes an engine's devices. */
#ifndef LATHE_WORKER_DEVICES_H
#define LATHE_WORKER_DEVICES_H

#include "worker/engine.h"

bool engine_choose(Engine *engine, DeviceChoice choice, Language language, DeviceInfo *info, Error *err);
/* Opens the device if it is not open. */
DeviceState *engine_open_device(Engine *engine, const DeviceInfo *info, Error *err);
/* Frees the buffers that earlier cases left and no job uses. */
void engine_drop_idle_buffers(Engine *engine);
void engine_close_devices(Engine *engine);

/* Until the descriptor is closed, no other run times on the device, and with `for_timing` none checks there either. */
int lock_device(const DeviceInfo *device, bool for_timing);
void unlock_device(int lock); /* takes -1 too */

#endif
