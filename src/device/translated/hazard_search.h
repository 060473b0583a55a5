/* Looks for races and other hazards in the launches that are made on a translated CPU device between two calls.
 *
 *     HazardSearch *search = hazard_search_begin(arena, device, max_records);
 *     do
 *         restore the inputs in place, and make the launches;
 *     while (hazard_search_repeats(search));
 *     HazardReport report = hazard_search_end(search);
 *
 * The second round is needed only if a kernel read unwritten shared memory or an absent lane. It runs the blocks that
 * did so again with other values there, to learn whether those reach the block's results. */
#ifndef LATHE_DEVICE_TRANSLATED_HAZARD_SEARCH_H
#define LATHE_DEVICE_TRANSLATED_HAZARD_SEARCH_H

#include "device/device.h"
#include "translate/trace/hazards.h"

typedef struct HazardSearch HazardSearch;

typedef struct {
    const char *kernel; /* the linker's name */
    Hazard hazard;
    const char *place; /* names the address, or NULL */
} FoundHazard;

typedef struct {
    LIST(FoundHazard) faults;
    uint64_t records, traced_blocks, launched_blocks;
    bool is_complete; /* every access of every launch was looked at */
} HazardReport;

bool hazard_search_is_possible(const Device *device);
/* `max_records` is for each launch. The search and its report live in the arena. */
HazardSearch *hazard_search_begin(Arena *arena, Device *device, size_t max_records);
/* Shows each trace of the first round to a function too. */
typedef void TraceObserver(void *context, const LaunchTrace *trace);
void hazard_search_observe(HazardSearch *search, TraceObserver *observer, void *context);
bool hazard_search_repeats(HazardSearch *search);
HazardReport hazard_search_end(HazardSearch *search);

/* For a whole program, which cannot be run twice: looks at all launches from now on, and gives each certain fault to
 * the device's handler of notices. */
void hazard_search_watch(Arena *arena, Device *device);

#endif
