/* The first trace works out only addresses and branches, which is quick. What it shows are suspects: two stores may
 * write the same value, and a value that was never written may be dropped. Further runs, with all values, decide. */
#include "worker/check/opencl_races.h"

#include <string.h>

#include "explain/source/find_ptx.h"
#include "worker/check/hazards.h"
#include "worker/sampled_memory.h"

enum {
    MOST_TRACED_LAUNCHES = 8,
    HUGE_FILL = 0x7F, /* as a float, finite, so that a product with zero drops it */
};

typedef struct {
    Arena arena;
    Job *job;
    SampledMemory *memory;
    HazardReport report;
} Search;

/* One launch. */
typedef struct {
    Arena arena;
    Search *search;
    const Launch *launch;
    CountRequest request;
    const char *obstacle; /* why it cannot be judged, or NULL */
} Subject;

static bool record(Subject *subject, TraceOptions options, Recording *recording, Hazards *hazards, Error *err) {
    return trace_launch(&subject->arena, &subject->request, &options, recording, err) &&
           find_hazards(&subject->arena, &recording->trace, hazards, err);
}

static bool has_hazard(Hazards hazards, HazardKind kind) {
    LIST_EACH (hazard, hazards)
        if (hazard->kind == kind)
            return true;
    return false;
}

static bool pages_differ(const Region *a, const Region *b) {
    for (size_t i = 0; a->pages && b->pages && i < CEIL_DIV(a->size_bytes, PAGE_BYTES); i++) {
        const char *one = a->pages[i].bytes, *other = b->pages[i].bytes;
        if (one && other && memcmp(one, other, PAGE_BYTES) != 0)
            return true;
    }
    return false;
}

static bool results_differ(const Job *job, const Recording *a, const Recording *b) {
    for (size_t i = 0; i < job->plan.buffers.count; i++) {
        const Buffer *buffer = job->plan.buffers.items[i];
        bool counts_whole = buffer_is_result(buffer) && !buffer->mask.device_state;
        if (counts_whole && pages_differ(&a->counts.regions.items[i], &b->counts.regions.items[i]))
            return true;
    }
    return false;
}

static bool depends_on_unwritten(Subject *subject, const Recording *on_zeros, bool *depends, Error *err) {
    Recording on_huge;
    if (!trace_launch(&subject->arena, &subject->request, &(TraceOptions){true, HUGE_FILL}, &on_huge, err))
        return false;

    /* Runs that were cut short at different places differ anyway. */
    bool are_whole = !on_zeros->counts.is_cut_short && !on_huge.counts.is_cut_short;
    *depends = are_whole && results_differ(subject->search->job, on_zeros, &on_huge);
    return true;
}

static void keep_hazards(Subject *subject, Hazards hazards, bool unwritten_values_matter) {
    Search *search = subject->search;
    LIST_EACH (hazard, hazards) {
        bool is_stray_write = hazard->kind == HAZARD_OUTSIDE_SHARED && hazard->party.site.kind != SITE_LOAD;
        bool is_bad_read = hazard->kind == HAZARD_UNWRITTEN_SHARED && unwritten_values_matter;
        if (hazard->kind != HAZARD_RACE && !is_stray_write && !is_bad_read)
            continue;

        FoundHazard found = {subject->launch->info->symbol, *hazard};
        found.hazard.is_opencl = true;
        found.hazard.party.site.loc.file = arena_strdup(&search->arena, hazard->party.site.loc.file);
        found.hazard.other.site.loc.file = arena_strdup(&search->arena, hazard->other.site.loc.file);

        /* OpenCL's buffers have no addresses, so the report would not find this one. */
        const Region *region = find_region(subject->request.regions, hazard->address);
        if (region && hazard->party.site.space == PTX_GLOBAL) {
            const Buffer *buffer = search->job->plan.buffers.items[region - subject->request.regions.items];
            uint64_t element = (hazard->address - region->address) / buffer->layout.element_bytes;
            found.place = arena_format(&search->arena, "%s[%lu]", buffer->name, element);
        }
        LIST_PUSH(&search->arena, search->report.faults, found);
    }
}

static void report_partial_barrier(Subject *subject, const Recording *recording) {
    const uint32_t *block = subject->launch->shape.block;
    SourceLoc loc = recording->partial_barrier->loc;
    json_t *finding =
        job_finding(subject->search->job, SEVERITY_ERROR, FINDING_BARRIER, NULL,
                    "%s:%d: only %u of a work-group's %u work-items reach this barrier; in OpenCL all "
                    "must, or the kernel may hang or go wrong on another device",
                    path_name(loc.file), loc.line, recording->waiting_threads, block[0] * block[1] * block[2]);
    if (finding)
        json_object_update_new(finding, json_pack("{so si}", "file", json_text(loc.file), "line", loc.line));
}

static bool judge_launch(Subject *subject, Error *err) {
    Recording recording;
    Hazards hazards;
    if (!record(subject, (TraceOptions){0}, &recording, &hazards, err))
        return false;

    /* A kernel that follows what it has stored takes the right ways only with all values. */
    bool has_values = recording.follows_lost_stores;
    if (has_values && !record(subject, (TraceOptions){.keeps_values = true}, &recording, &hazards, err))
        return false;

    subject->obstacle = recording.obstacle;
    if (!subject->obstacle && recording.has_guesses)
        subject->obstacle = "an address or a branch depends on a built-in function that is not worked out";
    if (subject->obstacle)
        return true;

    bool has_suspects = has_hazard(hazards, HAZARD_RACE) || has_hazard(hazards, HAZARD_UNWRITTEN_SHARED);
    if (has_suspects && !has_values &&
        !record(subject, (TraceOptions){.keeps_values = true}, &recording, &hazards, err))
        return false;

    /* A read that races with the first write also finds nothing written, and is not worth a second finding. */
    bool unwritten_values_matter = false;
    bool may_read_unwritten = has_hazard(hazards, HAZARD_UNWRITTEN_SHARED) && !has_hazard(hazards, HAZARD_RACE);
    if (may_read_unwritten && !depends_on_unwritten(subject, &recording, &unwritten_values_matter, err))
        return false;

    keep_hazards(subject, hazards, unwritten_values_matter);
    if (recording.partial_barrier)
        report_partial_barrier(subject, &recording);

    HazardReport *report = &subject->search->report;
    report->traced_blocks += recording.trace.block_count;
    report->launched_blocks += recording.counts.blocks;
    for (size_t i = 0; i < recording.trace.block_count; i++)
        report->records += recording.trace.blocks[i].count;
    return true;
}

static bool open_subject(Subject *subject, Error *err) {
    Arena *arena = &subject->arena;
    const Launch *launch = subject->launch;
    if (launch->shape.offset[0] || launch->shape.offset[1] || launch->shape.offset[2])
        return fail(err, STATUS_BAD_INPUT, "it has a global offset");

    const char *path, *ptx = find_ptx(arena, &launch->unit->request, &launch->unit->program, &path, err);
    const PtxModule *module = ptx ? ptx_parse(arena, ptx, path, err) : NULL;
    if (!module)
        return error_context(err, "clang gives no code for it");

    subject->request = (CountRequest){ptx, module, ptx_find_kernel(module, launch->info->symbol), launch->shape};
    if (!subject->request.kernel)
        return fail(err, STATUS_BAD_INPUT, "clang gives no code for it");

    bind_sampled_launch(arena, subject->search->memory, launch, &subject->request);
    return true;
}

/* A kernel that the driver takes is not wrong because it cannot be traced. */
static void search_launch(Search *search, const Launch *launch) {
    Subject subject = {.search = search, .launch = launch};
    Error problem;
    if (!open_subject(&subject, &problem) || !judge_launch(&subject, &problem))
        subject.obstacle = arena_copy(&subject.arena, problem.message, strcspn(problem.message, "\n"));

    if (subject.obstacle) {
        json_t *checks = json_ensure_object(search->job->result, "checks");
        result_list_once(checks, "not_traced", arena_format(&subject.arena, "%s: %s", launch->name, subject.obstacle));
    }
    arena_free(&subject.arena);
}

static bool is_first_of_its_kernel(const Plan *plan, const Launch *launch) {
    for (const Launch *earlier = plan->launches.items; earlier < launch; earlier++)
        if (earlier->kernel == launch->kernel)
            return false;
    return true;
}

bool job_check_opencl_races(Job *job, Error *err) {
    if (job->callable || job->options.for_sanitizer)
        return true;

    Search search = {.job = job};
    search.memory = open_sampled_memory(&search.arena, job, job);

    unsigned count = 0;
    LIST_EACH (launch, job->plan.launches) {
        const Unit *unit = launch->unit;
        bool is_opencl_c =
            !launch->host && unit->request.language == LANGUAGE_OPENCL && !unit->program.module.is_binary;
        if (is_opencl_c && is_first_of_its_kernel(&job->plan, launch) && count++ < MOST_TRACED_LAUNCHES)
            search_launch(&search, launch);
    }

    job_report_hazards(job, &search.report);
    arena_free(&search.arena);
    return !job->engine->is_broken || fail(err, STATUS_LAUNCH_FAILED, "the device failed while a kernel was traced");
}
