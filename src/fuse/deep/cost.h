/* What a tile needs of a multiprocessor: registers, instructions and time. */
#ifndef LATHE_FUSE_DEEP_COST_H
#define LATHE_FUSE_DEEP_COST_H

#include "fuse/deep/schedule.h"

int deep_registers(const DeepSchedule *schedule, DeepShare share);
/* Of the unrolled loop. */
double deep_loop_instructions(const DeepSchedule *schedule, DeepShare share);
/* Fills in the times of the form's shapes. */
void deep_price(const DeepSchedule *interior, const DeepSchedule *edge, const Gpu *gpu, DeepForm *form);
void deep_price_resident(const DeepSchedule *schedule, const Gpu *gpu, DeepResidentForm *form);

#endif
