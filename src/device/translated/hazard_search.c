#include "device/translated/hazard_search.h"

#include <stdlib.h>
#include <string.h>

#include "device/translated/state.h"

/* A solver launches one kernel many times, on data that differ little after the first step. */
enum { MAX_TRACES_OF_A_KERNEL = 2, MAX_SUSPECT_BLOCKS = 6, WATCHED_RECORDS = 64 << 20 };

/* As floats and as integers, one is very large and the other very negative, so a minimum or a maximum shows one. */
static const uint32_t poisons[] = {0x7f7f7f7f, 0xfefefefe};

/* A block that read an undefined value. */
typedef struct {
    size_t launch;
    FoundHazard found;
    uint32_t block[3];
    AddressRanges written;
} Suspect;

struct HazardSearch {
    Arena *arena;
    Device *device;
    size_t max_records;
    HazardReport report;
    LIST(const Kernel *) traced_kernels; /* once for each trace */
    LIST(Suspect) suspects;
    size_t launch; /* counted from the round's start */
    bool is_second_round, is_watching;
    TraceObserver *observer;
    void *observer_context;
};

static bool is_same_place(SourceLoc a, SourceLoc b) {
    return a.line == b.line && equal(a.file, b.file);
}

static bool is_known(const HazardSearch *search, const FoundHazard *found) {
    LIST_EACH (known, search->report.faults) {
        if (known->hazard.kind != found->hazard.kind || !equal(known->kernel, found->kernel))
            continue;
        /* One run with poison cannot tell apart the lines that read it. */
        if (found->hazard.kind >= HAZARD_UNWRITTEN_SHARED)
            return true;
        if (is_same_place(known->hazard.party.site.loc, found->hazard.party.site.loc) &&
            is_same_place(known->hazard.other.site.loc, found->hazard.other.site.loc))
            return true;
    }
    return false;
}

static void add_fault(HazardSearch *search, const FoundHazard *found) {
    if (is_known(search, found))
        return;
    LIST_PUSH(search->arena, search->report.faults, *found);

    NoticeHandler *on_notice = translated_device(search->device)->on_notice;
    if (search->is_watching && on_notice)
        on_notice(arena_format(search->arena, "in the kernel '%s', %s", found->kernel,
                               hazard_describe(search->arena, &found->hazard, NULL)));
}

/* The first round */

/* One range for each allocation that the block wrote to: all of it, unless the trace shows every write. */
static AddressRanges written_ranges(HazardSearch *search, const LaunchTrace *trace, const TracedBlock *block) {
    const AddressSpace *memory = &translated_device(search->device)->memory;
    AddressRanges ranges = {0}, allocations = {0};

    for (uint32_t i = 0; i < block->count; i++) {
        const TraceRecord *record = &trace->records[block->first + i];
        const TraceSite *site = &trace->sites.items[record->site];
        if (site->space != PTX_GLOBAL || site->kind == SITE_LOAD)
            continue;
        const AddressRange *allocation = address_space_allocation_at(memory, record->address);
        if (!allocation)
            continue;

        AddressRange range = {record->address, MIN(record->address + site->size_bytes, allocation->end)};
        size_t k = 0;
        while (k < allocations.count && allocations.items[k].start != allocation->start)
            k++;
        if (k == allocations.count) {
            LIST_PUSH(search->arena, allocations, *allocation);
            LIST_PUSH(search->arena, ranges, range);
        }
        ranges.items[k] = (AddressRange){MIN(ranges.items[k].start, range.start), MAX(ranges.items[k].end, range.end)};
    }
    return block->has_lost_records ? allocations : ranges;
}

static void add_suspect(HazardSearch *search, const LaunchTrace *trace, const FoundHazard *found, size_t traced_block) {
    const TracedBlock *block = &trace->blocks[traced_block];
    unsigned count = 0;
    LIST_EACH (other, search->suspects) {
        bool is_alike = other->launch == search->launch && other->found.hazard.kind == found->hazard.kind;
        count += is_alike;
        if (is_alike && (count == MAX_SUSPECT_BLOCKS || !memcmp(other->block, block->place, sizeof other->block)))
            return;
    }

    Suspect suspect = {search->launch, *found, .written = written_ranges(search, trace, block)};
    memcpy(suspect.block, block->place, sizeof suspect.block);
    LIST_PUSH(search->arena, search->suspects, suspect);
}

static void take_hazards(HazardSearch *search, const PendingLaunch *launch, const LaunchTrace *trace, Hazards hazards) {
    LIST_EACH (hazard, hazards) {
        /* The report may outlive the kernel's module. */
        FoundHazard found = {arena_strdup(search->arena, launch->kernel->ptx->name), *hazard};
        found.hazard.party.site.loc.file = arena_strdup(search->arena, hazard->party.site.loc.file);
        found.hazard.other.site.loc.file = arena_strdup(search->arena, hazard->other.site.loc.file);

        if (hazard->kind < HAZARD_UNWRITTEN_SHARED) {
            add_fault(search, &found);
        } else if (!search->is_watching && !trace->polls_global_memory) { /* a block that polls cannot run alone */
            add_suspect(search, trace, &found, hazard->traced_block);
            add_suspect(search, trace, &found, hazard->last_traced_block);
        }
    }

    for (const TracedBlock *block = trace->blocks; block < trace->blocks + trace->block_count; block++) {
        search->report.records += block->count;
        search->report.traced_blocks += block->capacity > 0;
        search->report.is_complete &= !block->has_lost_records;
    }
}

static bool search_launch(HazardSearch *search, const PendingLaunch *launch, Error *err) {
    const uint32_t *grid = launch->shape->grid;
    search->report.launched_blocks += (uint64_t)grid[0] * grid[1] * grid[2];

    unsigned earlier_traces = 0;
    LIST_EACH (kernel, search->traced_kernels)
        earlier_traces += *kernel == launch->kernel;
    if (earlier_traces == MAX_TRACES_OF_A_KERNEL)
        return translated_launch_plainly(launch, err);
    LIST_PUSH(search->arena, search->traced_kernels, launch->kernel);

    Arena scratch = {0};
    LaunchTrace trace;
    Hazards hazards;
    bool ok = translated_launch_traced(launch, (TraceOptions){search->max_records}, &scratch, &trace, err) &&
              find_hazards(&scratch, &trace, &hazards, err);
    if (ok)
        take_hazards(search, launch, &trace, hazards);
    if (ok && search->observer)
        search->observer(search->observer_context, &trace);
    arena_free(&scratch);
    return ok;
}

/* The second round */

static bool move_ranges(HazardSearch *search, AddressRanges ranges, char *bytes, bool to_device, Error *err) {
    AddressSpace *memory = &translated_device(search->device)->memory;
    LIST_EACH (range, ranges) {
        size_t size_bytes = range->end - range->start;
        bool moved = to_device ? address_space_write(memory, range->start, bytes, size_bytes, err)
                               : address_space_read(memory, range->start, bytes, size_bytes, err);
        if (!moved)
            return false;
        bytes += size_bytes;
    }
    return true;
}

typedef struct {
    char *before, *plain, *poisoned; /* the suspect's ranges, one after another */
    size_t size_bytes;
} Snapshots;

/* Runs the block alone, reads what it wrote into `result`, and puts back what was there before. */
static bool run_alone(HazardSearch *search, const PendingLaunch *launch, const Suspect *suspect, uint32_t value,
                      char *before, char *result, Error *err) {
    TraceOptions options = {.only_block = suspect->block};
    if (suspect->found.hazard.kind == HAZARD_UNWRITTEN_SHARED)
        options.shared_fill = value;
    else
        options.absent_lane_value = value;

    Arena scratch = {0};
    LaunchTrace ignored;
    bool launched = translated_launch_traced(launch, options, &scratch, &ignored, err);
    arena_free(&scratch);
    if (!launched || !move_ranges(search, suspect->written, result, false, err))
        return false;
    return move_ranges(search, suspect->written, before, true, err);
}

static bool compare_runs(HazardSearch *search, const PendingLaunch *launch, const Suspect *suspect, Snapshots kept,
                         Error *err) {
    if (!move_ranges(search, suspect->written, kept.before, false, err) ||
        !run_alone(search, launch, suspect, 0, kept.before, kept.plain, err))
        return false;

    for (size_t i = 0; i < COUNT(poisons); i++) {
        if (!run_alone(search, launch, suspect, poisons[i], kept.before, kept.poisoned, err))
            return false;
        if (!memcmp(kept.plain, kept.poisoned, kept.size_bytes))
            continue;

        /* A block that reads the clock differs from run to run in any case. */
        if (!run_alone(search, launch, suspect, 0, kept.before, kept.poisoned, err))
            return false;
        if (!memcmp(kept.plain, kept.poisoned, kept.size_bytes))
            add_fault(search, &suspect->found);
        break;
    }
    return true;
}

static bool try_suspect(HazardSearch *search, const PendingLaunch *launch, const Suspect *suspect, Error *err) {
    size_t size_bytes = 0;
    LIST_EACH (range, suspect->written)
        size_bytes += range->end - range->start;
    if (!size_bytes || is_known(search, &suspect->found))
        return true;

    char *room = malloc(3 * size_bytes);
    if (!room)
        return fail(err, STATUS_LAUNCH_FAILED, "too little host memory to compare two runs of a block");
    Snapshots kept = {room, room + size_bytes, room + 2 * size_bytes, size_bytes};
    bool compared = compare_runs(search, launch, suspect, kept, err);
    free(room);
    return compared;
}

static bool try_suspects(HazardSearch *search, const PendingLaunch *launch, Error *err) {
    LIST_EACH (suspect, search->suspects)
        if (suspect->launch == search->launch && !try_suspect(search, launch, suspect, err))
            return false;

    bool is_still_needed = search->launch < search->suspects.items[search->suspects.count - 1].launch;
    return !is_still_needed || translated_launch_plainly(launch, err);
}

/* The search */

static bool intercept(void *context, const PendingLaunch *launch, Error *err) {
    HazardSearch *search = context;
    bool ok = search->is_second_round ? try_suspects(search, launch, err) : search_launch(search, launch, err);
    search->launch++;
    return ok;
}

bool hazard_search_is_possible(const Device *device) {
    return device && device->backend == &translated_backend && translated_device(device)->target.rewrites_barriers;
}

HazardSearch *hazard_search_begin(Arena *arena, Device *device, size_t max_records) {
    HazardSearch *search = NEW(arena, HazardSearch);
    *search = (HazardSearch){arena, device, max_records, .report = {.is_complete = true}};
    translated_intercept(device, intercept, search);
    return search;
}

void hazard_search_observe(HazardSearch *search, TraceObserver *observer, void *context) {
    search->observer = observer;
    search->observer_context = context;
}

bool hazard_search_repeats(HazardSearch *search) {
    /* A race also makes reads of what is not written yet, and is the better thing to report. */
    if (search->is_second_round || !search->suspects.count || search->report.faults.count)
        return false;

    search->is_second_round = true;
    search->launch = 0;
    return true;
}

HazardReport hazard_search_end(HazardSearch *search) {
    translated_intercept(search->device, NULL, NULL);
    search->report.is_complete &= search->report.traced_blocks == search->report.launched_blocks;
    return search->report;
}

void hazard_search_watch(Arena *arena, Device *device) {
    hazard_search_begin(arena, device, WATCHED_RECORDS)->is_watching = true;
}
