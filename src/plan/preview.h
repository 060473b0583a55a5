/* What a client can learn of a case, or do for it, without a worker. */
#ifndef LATHE_PLAN_PREVIEW_H
#define LATHE_PLAN_PREVIEW_H

#include "case/case.h"
#include "device/device.h"

/* LANGUAGE_CUDA or LANGUAGE_OPENCL, which is what chooses a device. */
Language case_language(const Case *subject);

/* From each name that expressions have for a device, such as `device.sms`, to its number as text. */
json_t *device_facts(Arena *arena, const DeviceInfo *device);

/* Builds a case's code into the disk cache, so that preparing it later is quick. It may be called from many threads,
 * each with its own arena and copy of the case. OpenCL source is built only by a device, so for that use a second
 * runner and `compile_only`. `dependencies` gets the files that were read, also after a failure. */
bool case_precompile(Arena *arena, const Case *subject, const DeviceInfo *target, Strings *dependencies, Error *err);

#endif
