/* What the writers of streaming and resident tiles share. */
#ifndef LATHE_FUSE_DEEP_CALLS_H
#define LATHE_FUSE_DEEP_CALLS_H

#include "fuse/deep/schedule.h"

typedef struct {
    Text *out;
    Arena *arena;
    const DeepStep *step;
    const DeepSchedule *schedule;
    DeepShare share;
    int warps, exchange_buffers;
} TileWriter;

TileWriter tile_writer(Text *out, const DeepSchedule *schedule, DeepShare share, int warps);
/* Declares `buffer`, for the exchanges of the iteration that `counter` names. */
void write_buffer_choice(const TileWriter *writer, const char *counter);
const DeepField *field_of(const TileWriter *writer, const DeepValue *value);
/* Of its registers: an array by age, row and column. */
const char *window_name(const TileWriter *writer, const DeepValue *value);
const char *exchange_name(const TileWriter *writer, const DeepValue *value, int age);
/* struct NAME_exchanges */
void write_exchange_type(const TileWriter *writer, const char *name);
/* Outside the interior, `active` must hold the thread's points that lie in the stage's box. */
void write_stage_call(const TileWriter *writer, const DeepCall *call, const char *step_number);

#endif
