#include "explain/launch.h"

#include <math.h>
#include <stdarg.h>

#include "explain/causes/cause.h"
#include "result/result.h"

/* Of the measured time. A resource that is less busy than this is not what the launch waits for. */
#define LEAST_LIMITING_SHARE 0.4
/* Of the instructions. With this many of one kind, the limit is named after that kind. */
#define DOMINANT_SHARE 0.6
#define NEAR_LIMIT_SHARE 0.6

typedef struct {
    const char *kind, *name;
} LimitName;

static const LimitName resource_names[RESOURCE_COUNT] = {
    [RESOURCE_ISSUE] = {"instructions", "instruction issue"},
    [RESOURCE_INTEGER] = {"arithmetic", "integer arithmetic"},
    [RESOURCE_FP32] = {"arithmetic", "FP32 arithmetic"},
    [RESOURCE_FP16] = {"arithmetic", "FP16 arithmetic"},
    [RESOURCE_FP64] = {"arithmetic", "FP64 arithmetic"},
    [RESOURCE_SPECIAL] = {"arithmetic", "special functions and conversions"},
    [RESOURCE_TENSOR] = {"arithmetic", "tensor cores"},
    [RESOURCE_L1] = {"l1-cache", "L1 cache"},
    [RESOURCE_L2] = {"l2-cache", "L2 cache"},
    [RESOURCE_MEMORY] = {"memory", "memory bandwidth"},
    [RESOURCE_ATOMICS] = {"atomics", "atomics on one address"},
};

void explanation_lacks(json_t *explanation, const char *format, ...) {
    va_list args;
    va_start(args, format);
    json_t *sentence = json_vsprintf(format, args);
    va_end(args);

    if (sentence)
        result_list_once(explanation, "missing", json_string_value(sentence));
    json_decref(sentence);
}

static json_t *json_count(double count) {
    return json_integer((json_int_t)fmin(round(count), 0x1p62));
}

/* Counts */

typedef struct {
    double instructions, lane_instructions;
    double sectors[2], least_sectors; /* of loads and of stores */
    double shared_cycles, bank_conflicts, local_accesses;
    double shared_demand; /* also of atomics */
} Totals;

static void add_line(Totals *totals, const Line *line) {
    LIST_EACH (each, line->sites) {
        const Site *site = *each;
        const Traffic *global = site->traffic[PTX_GLOBAL], *shared = site->traffic[PTX_SHARED];
        double issued = site->cost.demand.of[RESOURCE_ISSUE];
        totals->instructions += issued * site->stretch->runs;
        totals->lane_instructions += issued * site->stretch->lanes;

        if (global && site->operation.opcode != OP_ATOMIC) {
            totals->sectors[site->operation.is_store] += global->units;
            totals->least_sectors += global->least_units;
        }
        if (shared && site->operation.opcode != OP_ATOMIC) {
            totals->shared_cycles += shared->units;
            totals->bank_conflicts += (shared->units - shared->least_units);
        }
        totals->shared_demand += traffic_demand(site, PTX_SHARED).of[RESOURCE_L1];
        if (site->traffic[PTX_LOCAL])
            totals->local_accesses += site->traffic[PTX_LOCAL]->requests;
    }
}

static json_t *describe_totals(const Totals *totals) {
    double active_lanes = totals->instructions ? totals->lane_instructions / totals->instructions : LANES;
    return json_pack("{so sf so so so so so so}", "instructions", json_count(totals->instructions), "active_lanes",
                     round(10 * active_lanes) / 10, "load_sectors", json_count(totals->sectors[0]), "store_sectors",
                     json_count(totals->sectors[1]), "least_sectors", json_count(totals->least_sectors),
                     "shared_cycles", json_count(totals->shared_cycles), "bank_conflicts",
                     json_count(totals->bank_conflicts), "local_accesses", json_count(totals->local_accesses));
}

static void add_counts(json_t *explanation, const Profile *profile, Totals *totals) {
    json_t *lines = json_ensure_array(explanation, "lines");
    LIST_EACH (line, profile->lines) {
        Totals own = {0};
        add_line(&own, line);
        add_line(totals, line);
        if (!own.instructions)
            continue;

        json_t *row = json_pack("{si}", "line", line->loc.line);
        json_object_update_new(row, describe_totals(&own));
        json_array_append_new(lines, row);
    }

    const Counts *counts = profile->subject.counts;
    json_t *described = describe_totals(totals);
    json_object_set_new(described, "blocks", json_count((double)counts->blocks));
    json_object_set_new(described, "sampled_blocks", json_count((double)counts->sampled_blocks));
    json_object_set_new(explanation, "counts", described);
}

static void add_reservations(json_t *explanation, const Profile *profile) {
    const Counts *counts = profile->subject.counts;
    if (!counts->code->lines.has_source)
        explanation_lacks(explanation,
                          "the code has no source lines, so lines are those of its PTX; -lineinfo adds them");
    if (counts->is_cut_short)
        explanation_lacks(explanation, "a block was too long to follow to its end, so the counts are too low");
    if (counts->left_a_wait)
        explanation_lacks(explanation, "the time that blocks wait for each other is not counted");
    if (counts->code->follows_atomics && counts->sampled_blocks < counts->blocks)
        explanation_lacks(explanation, "what atomics return decides addresses or branches, and differs in a sample");
    if (profile->hidden_access)
        explanation_lacks(explanation,
                          "accesses through textures and bulk copies are not counted; their buffers' sizes are");
    if (counts->stray_load)
        explanation_lacks(explanation, "line %d loads from outside every buffer", counts->stray_load->loc.line);

    EACH_SITE (site, counts->code)
        if (site->is_guessed && site->stretch->runs)
            explanation_lacks(explanation, "an address or a branch depends on '%s', whose result is not worked out",
                              site->instruction->opcode->text);
}

/* The limit */

static Resource busiest_resource(const Projection *projection) {
    Resource busiest = RESOURCE_MEMORY;
    for (Resource resource = 0; resource < RESOURCE_COUNT; resource++)
        if (projection->of[resource] > projection->of[busiest])
            busiest = resource;
    if (busiest != RESOURCE_ISSUE)
        return busiest;

    Resource unit = RESOURCE_INTEGER;
    for (Resource resource = RESOURCE_FP32; resource <= RESOURCE_TENSOR; resource++)
        if (projection->of[resource] > projection->of[unit])
            unit = resource;
    return projection->of[unit] >= DOMINANT_SHARE * projection->of[RESOURCE_ISSUE] ? unit : RESOURCE_ISSUE;
}

static void add_limit(json_t *explanation, const Profile *profile, const Totals *totals, double seconds) {
    const Gpu *gpu = profile->subject.gpu;
    Projection projection = project_time(gpu, &profile->workload);
    Resource busiest = busiest_resource(&projection);

    LimitName busiest_name = resource_names[busiest];
    if (busiest == RESOURCE_L1 && 2 * totals->shared_demand > profile->workload.demand.of[RESOURCE_L1])
        busiest_name = (LimitName){"shared-memory", "shared memory"};
    double share = fmin(profile->workload.demand.of[busiest] / resource_rate(gpu, busiest) / seconds, 1);

    LimitName limit = busiest_name;
    if (seconds < 2.5 * LAUNCH_SECONDS && projection.least_seconds < LAUNCH_SECONDS)
        limit = (LimitName){"launch", "launch cost"};
    else if (!profile->subject.counts && share < NEAR_LIMIT_SHARE)
        limit = (LimitName){"unknown", "not known"};
    else if (projection.least_seconds < LEAST_LIMITING_SHARE * seconds ||
             (projection.latency_seconds > projection.least_seconds && share < NEAR_LIMIT_SHARE &&
              profile->subject.counts))
        limit = (LimitName){"latency", "latency"};

    json_object_update_new(explanation, json_pack("{ss ss ss sf}", "limit", limit.kind, "limit_name", limit.name,
                                                  "busiest", busiest_name.name, "busiest_share", share));

    json_t *resources = json_ensure_object(explanation, "resources_ns");
    for (Resource resource = 0; profile->subject.counts && resource < RESOURCE_COUNT; resource++)
        if (projection.of[resource] > 0)
            json_object_set_new(resources, resource_names[resource].name, json_count(projection.of[resource] * 1e9));
    if (profile->subject.counts)
        json_object_set_new(resources, "latency", json_count(projection.latency_seconds * 1e9));
}

static void add_work(json_t *explanation, const Profile *profile) {
    static const char *const arithmetic_names[RESOURCE_COUNT] = {
        [RESOURCE_FP32] = "FP32", [RESOURCE_FP16] = "FP16", [RESOURCE_FP64] = "FP64", [RESOURCE_TENSOR] = "tensor"};
    Roofline peaks = profile->peaks;

    json_t *work = json_pack("{so}", "bytes", json_count(profile->needed_bytes));
    json_t *peak = json_pack("{sf}", "bytes_per_second", peaks.bytes_per_second);
    if (profile->subject.counts) {
        json_object_set_new(work, "flops", json_count(profile->flops));
        json_object_set_new(work, "arithmetic", json_string(arithmetic_names[profile->arithmetic]));
        json_object_set_new(peak, "flops_per_second", json_real(peaks.flops_per_second));
    }

    json_object_update_new(explanation, json_pack("{so so so}", "work", work, "peak", peak, "least_ns",
                                                  json_count(profile->least_seconds * 1e9)));
}

/* Causes */

static json_t *describe_pattern(const Cause *cause) {
    const Pattern *pattern = cause->pattern;
    uint64_t lowest = UINT64_MAX;
    for (unsigned lane = 0; lane < LANES; lane++)
        if (pattern->lanes >> lane & 1)
            lowest = MIN(lowest, pattern->addresses[lane]);

    json_t *offsets = json_array();
    for (unsigned lane = 0; lane < LANES; lane++) {
        double offset = (double)(pattern->addresses[lane] - lowest + lowest % LINE_BYTES);
        json_array_append_new(offsets, pattern->lanes >> lane & 1 ? json_count(offset) : json_null());
    }
    return json_pack("{ss si so}", "space", ptx_space_names[cause->space], "bytes", pattern->size_bytes, "offsets",
                     offsets);
}

static json_t *describe_split(const Divergence *split) {
    json_t *ways = json_array();
    for (unsigned lane = 0; lane < LANES; lane++) {
        bool takes_part = (split->taken | split->not_taken) >> lane & 1;
        json_array_append_new(ways, takes_part ? json_integer(split->taken >> lane & 1) : json_null());
    }
    return ways;
}

static json_t *describe_cause(const Cause *cause) {
    json_t *described = json_pack("{ss so so so so so}", "kind", cause->kind, "file", json_text(cause->loc.file),
                                  "line", cause->loc.line ? json_integer(cause->loc.line) : json_null(), "gain",
                                  cause->gain ? json_real(round(100 * cause->gain) / 100) : json_null(), "evidence",
                                  json_text(cause->evidence), "advice", json_text(cause->advice));
    LIST_EACH (line, cause->lines)
        if (*line != cause->loc.line)
            json_array_append_new(json_ensure_array(described, "other_lines"), json_integer(*line));
    if (cause->pattern)
        json_object_set_new(described, "access", describe_pattern(cause));
    if (cause->split)
        json_object_set_new(described, "ways", describe_split(cause->split));
    return described;
}

json_t *explain_launch(Arena *arena, const Subject *subject) {
    Profile profile = make_profile(arena, subject);
    double projected_seconds = subject->counts ? project_time(subject->gpu, &profile.workload).seconds : 0;
    double seconds = subject->measured_seconds ? subject->measured_seconds : projected_seconds;

    json_t *explanation =
        json_pack("{so so so s[] s[]}", "file", json_text(profile.kernel_loc.file), "time_ns",
                  seconds ? json_count(seconds * 1e9) : json_null(), "projected_ns",
                  projected_seconds ? json_count(projected_seconds * 1e9) : json_null(), "causes", "missing");
    Totals totals = {0};
    if (subject->counts) {
        add_counts(explanation, &profile, &totals);
        add_reservations(explanation, &profile);
    }
    add_work(explanation, &profile);
    add_limit(explanation, &profile, &totals, seconds ? seconds : INFINITY);

    Causes causes = find_causes(arena, &profile);
    LIST_EACH (cause, causes)
        json_array_append_new(json_object_get(explanation, "causes"), describe_cause(cause));

    /* A cache that is at its peak far below the roofline is no reason to be content. */
    const char *limit = json_get_string(explanation, "limit");
    bool is_essential = equal(limit, "memory") || equal(limit, "arithmetic") || equal(limit, "instructions");
    bool is_busy = is_essential && json_get_number(explanation, "busiest_share") >= NEAR_LIMIT_SHARE;
    bool is_at_limit = is_busy || seconds < 2 * LAUNCH_SECONDS + profile.least_seconds / NEAR_LIMIT_SHARE;
    bool is_known = seconds && !(subject->counts && subject->counts->is_cut_short);
    json_object_set_new(explanation, "nothing_to_gain", json_boolean(!causes.count && is_known && is_at_limit));
    return explanation;
}
