#include "worker/check/hazards.h"

#include <inttypes.h>

#include "compile/signature/demangle.h"
#include "worker/check/fill_patterns.h"
#include "worker/launch.h"

enum {
    USUAL_RECORDS = 2 << 20, /* for a launch: some tens of milliseconds of analysis */
    BUILD_SECONDS = 60,      /* a traced kernel is built within its launch */
};

/* NULL for an address that lies in no buffer. */
static const char *place_in_buffer(Job *job, const Hazard *hazard) {
    LIST_EACH (each, job->plan.buffers) {
        const Buffer *buffer = *each;
        const MemorySpan *data = &buffer->allocation->data;
        uint64_t offset = hazard->address - data->memory.address - data->offset_bytes;
        if (hazard->party.site.space != PTX_GLOBAL || offset >= data->size_bytes)
            continue;

        if (offset % buffer->layout.element_bytes || hazard->kind == HAZARD_MISALIGNED)
            return arena_format(&job->arena, "byte %" PRIu64 " of '%s'", offset, buffer->name);
        return arena_format(&job->arena, "%s[%" PRIu64 "]", buffer->name, offset / buffer->layout.element_bytes);
    }
    return NULL;
}

static const char *describe_fault(Job *job, const FoundHazard *found) {
    const char *place = found->place ? found->place : place_in_buffer(job, &found->hazard);
    const char *line = hazard_describe(&job->arena, &found->hazard, place);
    if (job->plan.steps.count == 1)
        return line;
    return arena_format(&job->arena, "in %s, %s", name_demangle(&job->arena, found->kernel).name, line);
}

/* A result holds one finding of a kind, so each further hazard of that kind adds a line to it. */
static void add_findings(Job *job, const HazardReport *report) {
    static const FindingKind kinds[] = {
        [HAZARD_RACE] = FINDING_RACE,
        [HAZARD_MISALIGNED] = FINDING_MISALIGNED,
        [HAZARD_OUTSIDE_SHARED] = FINDING_OUT_OF_BOUNDS,
        [HAZARD_OWN_LANE_NOT_IN_MASK] = FINDING_WARP_MASK,
        [HAZARD_UNWRITTEN_SHARED] = FINDING_UNINITIALIZED_READ,
        [HAZARD_ABSENT_LANE] = FINDING_WARP_MASK,
    };

    LIST_EACH (first, report->faults) {
        FindingKind kind = kinds[first->hazard.kind];
        Strings lines = {0};
        LIST_EACH (found, report->faults)
            if (kinds[found->hazard.kind] == kind)
                LIST_PUSH(&job->arena, lines, describe_fault(job, found));

        json_t *finding = job_finding(job, SEVERITY_ERROR, kind, NULL, "%s", strings_join(&job->arena, lines, "\n"));
        SourceLoc loc = first->hazard.party.site.loc;
        if (finding && loc.file) {
            json_object_set_new(finding, "file", json_text(loc.file));
            json_object_set_new(finding, "line", json_integer(loc.line));
        }
    }
}

static void note_coverage(Job *job, const HazardReport *report) {
    json_t *coverage = json_pack("{s:I, s:I, s:I, s:b}", "blocks", (json_int_t)report->traced_blocks, "of_blocks",
                                 (json_int_t)report->launched_blocks, "records", (json_int_t)report->records,
                                 "complete", report->is_complete);
    json_object_set_new(json_ensure_object(job->result, "checks"), "races", coverage);
}

typedef struct {
    uint64_t address, size_bytes;
    TracedRead read;
} Guard;

typedef LIST(Guard) Guards;

static Guards list_guards(Job *job) {
    Guards guards = {0};
    LIST_EACH (buffer, job->plan.buffers)
        for (int side = 0; side < 2; side++) {
            MemorySpan span = buffer_guard(*buffer, side);
            LIST_PUSH(&job->arena, guards,
                      (Guard){span.memory.address + span.offset_bytes, span.size_bytes, {*buffer, side}});
        }
    return guards;
}

static const Guard *guard_at(Guards guards, uint64_t address) {
    LIST_EACH (guard, guards)
        if (address - guard->address < guard->size_bytes)
            return guard;
    return NULL;
}

/* A wide load that starts inside a buffer may take in some bytes past its end, as no page can end there. */
static void find_stray_read(void *context, const LaunchTrace *trace) {
    Job *job = context;
    Guards guards = list_guards(job);
    TracedRead *found = &job->check.stray_read;

    for (const TracedBlock *block = trace->blocks; block < trace->blocks + trace->block_count; block++)
        for (uint32_t i = 0; i < block->count && !found->buffer; i++) {
            const TraceRecord *record = &trace->records[block->first + i];
            const TraceSite *site = &trace->sites.items[record->site];
            bool is_load = site->kind == SITE_LOAD && site->space == PTX_GLOBAL && !site->is_speculative;
            const Guard *guard = is_load ? guard_at(guards, record->address) : NULL;
            if (!guard)
                continue;

            *found = guard->read;
            found->file = arena_strdup(&job->arena, site->loc.file);
            found->line = site->loc.line;
        }
}

void job_report_traced_read(Job *job) {
    TracedRead read = job->check.stray_read;
    if (!read.buffer)
        return;

    const char *effect = arena_format(&job->arena, "the load at %s:%d changed no result here, but may fault on a GPU",
                                      read.file ? path_name(read.file) : "the PTX", read.line);
    json_t *finding = job_report_read_of_guard(job, read.buffer, read.side, effect);
    if (finding && read.file)
        json_object_update_new(finding, json_pack("{so si}", "file", json_text(read.file), "line", read.line));
}

static bool launch_rounds(Job *job, HazardSearch *search, Error *err) {
    static const Patterns finite = {PATTERN_FINITE, {PATTERN_FINITE, PATTERN_FINITE}};
    do {
        if (!job_restore(job, finite, NULL, finite, true, err) || !job_launch(job, NULL, NULL, err))
            return false;
    } while (hazard_search_repeats(search));
    return true;
}

void job_report_hazards(Job *job, const HazardReport *report) {
    add_findings(job, report);
    if (report->launched_blocks)
        note_coverage(job, report);
}

bool job_check_hazards(Job *job, Error *err) {
    Device *device = job->device_state->device;
    if (job->options.for_sanitizer || !hazard_search_is_possible(device))
        return true;

    double *timeout_seconds = &job->plan.settings.timeout_seconds, stated_seconds = *timeout_seconds;
    if (stated_seconds)
        *timeout_seconds = 10 * stated_seconds + BUILD_SECONDS;

    HazardSearch *search = hazard_search_begin(&job->arena, device, USUAL_RECORDS);
    hazard_search_observe(search, find_stray_read, job);
    bool launched = launch_rounds(job, search, err);
    HazardReport report = hazard_search_end(search);
    *timeout_seconds = stated_seconds;

    job_report_hazards(job, &report);
    return launched;
}
