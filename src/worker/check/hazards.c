#include "worker/check/hazards.h"

#include <inttypes.h>

#include "compile/signature/demangle.h"
#include "device/translated/hazard_search.h"
#include "worker/launch.h"

enum {
    USUAL_RECORDS = 2 << 20, /* for a launch: some tens of milliseconds of analysis */
    BUILD_SECONDS = 60,      /* a traced kernel is built within its launch */
};

/* Messages */

static const char *describe_line(Arena *arena, SourceLoc loc) {
    return arena_format(arena, "%s:%d", loc.file ? path_name(loc.file) : "the PTX", loc.line);
}

static const char *describe_index(Arena *arena, const uint32_t index[3]) {
    if (!index[1] && !index[2])
        return arena_format(arena, "%u", index[0]);
    return arena_format(arena, "(%u,%u,%u)", index[0], index[1], index[2]);
}

static const char *describe_thread(Arena *arena, const HazardParty *party) {
    return arena_format(arena, "thread %s of block %s", describe_index(arena, party->thread),
                        describe_index(arena, party->block));
}

static const char *describe_access(Arena *arena, const HazardParty *party) {
    static const char *const verbs[] = {[SITE_LOAD] = "reads", [SITE_STORE] = "writes", [SITE_ATOMIC] = "updates"};
    return arena_format(arena, "%s %s it%s at %s", describe_thread(arena, party), verbs[party->site.kind],
                        party->site.kind == SITE_ATOMIC ? " atomically" : "", describe_line(arena, party->site.loc));
}

static const char *describe_address(Job *job, const Hazard *hazard) {
    if (hazard->party.site.space == PTX_SHARED)
        return arena_format(&job->arena, "byte %" PRId64 " of shared memory", (int64_t)hazard->address);

    LIST_EACH (each, job->plan.buffers) {
        const Buffer *buffer = *each;
        const MemorySpan *data = &buffer->allocation->data;
        uint64_t offset = hazard->address - data->memory.address - data->offset_bytes;
        if (offset >= data->size_bytes)
            continue;
        if (offset % buffer->layout.element_bytes || hazard->kind == HAZARD_MISALIGNED)
            return arena_format(&job->arena, "byte %" PRIu64 " of '%s'", offset, buffer->name);
        return arena_format(&job->arena, "%s[%" PRIu64 "]", buffer->name, offset / buffer->layout.element_bytes);
    }
    return arena_format(&job->arena, "global memory at 0x%" PRIx64, hazard->address);
}

static const char *advice_on_race(const Hazard *race) {
    const HazardParty *a = &race->party, *b = &race->other;
    if (a->block[0] != b->block[0] || a->block[1] != b->block[1] || a->block[2] != b->block[2])
        return "blocks run in any order, so this needs an atomic, or a second launch";
    if (a->site.loc.line == b->site.loc.line && a->site.space == PTX_GLOBAL)
        return "this needs an atomic, or a place for each thread";
    if (a->warp == b->warp)
        return "no __syncthreads or __syncwarp lies between them, and a warp's lanes need not keep step";
    return "no __syncthreads lies between them";
}

static const char *describe_hazard(Job *job, const FoundHazard *found) {
    Arena *arena = &job->arena;
    const Hazard *hazard = &found->hazard;
    const char *thread = describe_thread(arena, &hazard->party), *line = describe_line(arena, hazard->party.site.loc);
    unsigned size_bytes = hazard->party.site.size_bytes;

    switch (hazard->kind) {
    case HAZARD_RACE:
        return arena_format(arena, "a race on %s: %s, and %s; %s", describe_address(job, hazard),
                            describe_access(arena, &hazard->other), describe_access(arena, &hazard->party),
                            advice_on_race(hazard));
    case HAZARD_MISALIGNED:
        return arena_format(arena, "%s: %s accesses %u bytes at %s, which is not aligned to %u; a GPU faults there",
                            line, thread, size_bytes, describe_address(job, hazard), size_bytes);
    case HAZARD_OUTSIDE_SHARED:
        return arena_format(arena, "%s: %s accesses %u bytes at %s, where the block has %zu%s", line, thread,
                            size_bytes, describe_address(job, hazard), found->shared_bytes,
                            found->shared_bytes ? "" : "; `extern __shared__` needs a size at the launch (-S BYTES)");
    case HAZARD_OWN_LANE_NOT_IN_MASK:
        return arena_format(arena, "%s: %s is lane %u, which the mask 0x%" PRIx64 " of its warp operation leaves out",
                            line, thread, hazard->lane, hazard->address);
    case HAZARD_UNWRITTEN_SHARED:
        return arena_format(arena, "%s: %s reads %s, which nothing has written; the results depend on such a value",
                            line, thread, describe_address(job, hazard));
    default:
        return arena_format(arena,
                            "%s: %s shuffles from lane %u, which takes no part; the results depend on such a value",
                            line, thread, hazard->lane);
    }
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

    for (size_t k = 0; k < COUNT(kinds); k++) {
        Strings lines = {0};
        LIST_EACH (found, report->faults) {
            if (kinds[found->hazard.kind] != kinds[k])
                continue;
            const char *line = describe_hazard(job, found), *kernel = name_demangle(&job->arena, found->kernel).name;
            LIST_PUSH(&job->arena, lines,
                      job->plan.steps.count > 1 ? arena_format(&job->arena, "in %s, %s", kernel, line) : line);
        }

        if (lines.count)
            job_finding(job, SEVERITY_ERROR, kinds[k], NULL, "%s", strings_join(&job->arena, lines, "\n"));
    }
}

static void note_coverage(Job *job, const HazardReport *report) {
    json_t *coverage = json_pack("{s:I, s:I, s:I, s:b}", "blocks", (json_int_t)report->traced_blocks, "of_blocks",
                                 (json_int_t)report->launched_blocks, "records", (json_int_t)report->records,
                                 "complete", report->is_complete);
    json_object_set_new(json_ensure_object(job->result, "checks"), "races", coverage);
}

/* The run */

static bool launch_rounds(Job *job, HazardSearch *search, Error *err) {
    static const Patterns finite = {PATTERN_FINITE, {PATTERN_FINITE, PATTERN_FINITE}};
    do {
        if (!job_restore(job, finite, NULL, finite, true, err) || !job_launch(job, NULL, NULL, err))
            return false;
    } while (hazard_search_repeats(search));
    return true;
}

bool job_check_hazards(Job *job, Error *err) {
    Device *device = job->device_state->device;
    if (job->options.for_sanitizer || !hazard_search_is_possible(device))
        return true;

    double *timeout_seconds = &job->plan.settings.timeout_seconds, stated_seconds = *timeout_seconds;
    if (stated_seconds)
        *timeout_seconds = 10 * stated_seconds + BUILD_SECONDS;

    HazardSearch *search = hazard_search_begin(&job->arena, device, USUAL_RECORDS);
    bool launched = launch_rounds(job, search, err);
    HazardReport report = hazard_search_end(search);
    *timeout_seconds = stated_seconds;

    add_findings(job, &report);
    if (report.launched_blocks)
        note_coverage(job, &report);
    return launched;
}
