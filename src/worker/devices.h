/* Chooses, opens and closes an engine's devices. */
#ifndef LATHE_WORKER_DEVICES_H
#define LATHE_WORKER_DEVICES_H

#include "worker/engine.h"

bool engine_choose(Engine *engine, DeviceChoice choice, Language language, DeviceInfo *info, Error *err);
/* Opens the device if it is not open. */
DeviceState *engine_open_device(Engine *engine, const DeviceInfo *info, Error *err);
/* Frees the buffers that earlier cases left and no job uses. */
void engine_drop_idle_buffers(Engine *engine);
/* For when no callable holds an array over any of them. */
void engine_drop_pinned_and_idle_buffers(Engine *engine);
void engine_close_devices(Engine *engine);

/* Until the descriptor is closed, no other run times on the device, and with `for_timing` none checks there either. */
int lock_device(const DeviceInfo *device, bool for_timing);
void unlock_device(int lock); /* takes -1 too */

/* Holds a GPU's lock for checking. A CPU is shared with every other program anyway. */
void engine_begin_checking(Engine *engine, const DeviceInfo *device);
void engine_end_checking(Engine *engine);
/* Around work that leaves the device idle, such as a build, so that other runs can time meanwhile. */
void engine_pause_checking(const Engine *engine);
void engine_resume_checking(const Engine *engine);

#endif
