/* A region's bytes to a file named by their hash, in bounded memory. Equal buffers of different cases are hard links
 * to one file, so each case is whole by itself and the bytes are still stored once. */
#ifndef LATHE_CAPTURE_RECORD_SNAPSHOT_H
#define LATHE_CAPTURE_RECORD_SNAPSHOT_H

#include "capture/record/recording.h"

/* Calls `visit` on each chunk of the region, from several threads. */
typedef void (*ChunkVisitor)(void *context, size_t index, const char *bytes, size_t size_bytes);
bool region_visit(Recording *recording, const Region *region, ChunkVisitor visit, void *context);

/* These save the region's present bytes, and set its `before` or its `after`. */
bool region_save_before(Recording *recording, Region *region);
bool region_save_after(Recording *recording, Region *region);

/* Removes a recording's folder, with the shared files that only it used. */
void remove_recording_folder(const char *directory);

#endif
