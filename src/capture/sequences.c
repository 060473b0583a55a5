#include "capture/sequences.h"

#include <string.h>

#include "capture/period.h"
#include "capture/record/finish.h"
#include "capture/record/reach.h"
#include "capture/record/steps.h"

enum {
    MOST_HISTORY = 1 << 17,
    DIGESTED_ARGUMENTS = 30,
    MOST_ATTEMPTS = 6,
    RECORDED_RANGES = 3,
    SEARCHED_EVERY_LAUNCH = 512,
};

/* Enough of a launch's arguments to tell which of them change. */
typedef struct {
    uint32_t pointers;
    uint16_t arguments[DIGESTED_ARGUMENTS];
} Digest;

typedef struct {
    uint64_t key; /* the same for every rotation */
    Candidate *candidate;
    unsigned weight; /* its number of different kernels, which sets a step above an autotuner's loop; 0 if unwanted */
    unsigned attempts;
} Cycle;

enum { OF_CYCLE, OF_RANGE, OF_GRAPH, RECORDER_COUNT };

static struct {
    Arena arena;
    uint32_t *kernels; /* the latest launches, as indices in the ledger */
    Digest *digests;
    size_t count, next_search;

    LIST(Cycle *) cycles;
    Cycle *current;      /* the one that the latest launches follow, or NULL */
    size_t covered;      /* how many of them do */
    size_t wanted_count; /* of launches in the cycle's recording */
    uint64_t best_recorded_score;
    Candidate *range, *graph;
    Recording *recorders[RECORDER_COUNT];
} state;

static atomic_bool is_recording, is_wanted;

bool sequences_are_recording(void) {
    return is_recording;
}

bool sequences_are_wanted(void) {
    return is_recording || is_wanted;
}

/* Small loops at the start or the end of a program are not worth a recording once a greater one has been seen. */
static bool should_record(const Cycle *cycle) {
    if (!cycle || !cycle->weight || cycle->candidate->recording || cycle->attempts >= MOST_ATTEMPTS)
        return false;
    return cycle->candidate->score >= state.best_recorded_score / 2;
}

static void publish_state(void) {
    is_recording = state.recorders[OF_CYCLE] || state.recorders[OF_RANGE] || state.recorders[OF_GRAPH];
    is_wanted = should_record(state.current);
}

static void end_recorder(int which, void (*end)(Recording *recording)) {
    if (state.recorders[which])
        end(state.recorders[which]);
    state.recorders[which] = NULL;
    publish_state();
}

static void begin_recorder(int which, Candidate *candidate) {
    state.recorders[which] = recording_begin(candidate, true);
    publish_state();
}

static Digest digest_of(const AppLaunch *launch) {
    Digest digest = {0};
    Hash pointers = {0};
    for (size_t i = 0; i < launch->count; i++) {
        const AppArgument *argument = &launch->arguments[i];
        Place place;
        if (argument_place(argument, &place))
            hash_add(&pointers, &place, sizeof place);

        if (i < DIGESTED_ARGUMENTS && argument->kind == ARG_BYTES && argument->size_bytes <= sizeof(uint64_t)) {
            Hash hash = {0};
            hash_add(&hash, argument->bytes, argument->size_bytes);
            digest.arguments[i] = (uint16_t)hash.low;
        }
    }

    digest.pointers = (uint32_t)pointers.low;
    return digest;
}

static void remember(const AppLaunch *launch) {
    if (!state.kernels) {
        state.kernels = NEW_ARRAY(&state.arena, uint32_t, MOST_HISTORY);
        state.digests = NEW_ARRAY(&state.arena, Digest, MOST_HISTORY);
    }
    if (state.count == MOST_HISTORY) {
        state.count = MOST_HISTORY / 2;
        state.next_search = state.count;
        memcpy(state.kernels, state.kernels + state.count, state.count * sizeof *state.kernels);
        memcpy(state.digests, state.digests + state.count, state.count * sizeof *state.digests);
    }

    state.kernels[state.count] = (uint32_t)(launch->kernel->tally - ledger_shared()->kernels);
    state.digests[state.count] = digest_of(launch);
    state.count++;
}

/* A bit for each argument of the latest launch that differed one period, or two, earlier. */
static uint64_t varying_arguments(void) {
    if (!state.current)
        return 0;

    uint64_t varying = 0;
    size_t period = state.current->candidate->period;
    const Digest *latest = &state.digests[state.count - 1];
    for (size_t back = period; back <= 2 * period && back < MIN(state.covered, state.count); back += period)
        for (size_t i = 0; i < DIGESTED_ARGUMENTS; i++)
            if (latest->arguments[i] != (latest - back)->arguments[i])
                varying |= UINT64_C(1) << i;
    return varying;
}

static void update_score(void) {
    Candidate *candidate = state.current->candidate;
    candidate->count = MAX(candidate->count, state.covered);
    candidate->score = candidate->count * state.current->weight;
    if (candidate->recording)
        state.best_recorded_score = MAX(state.best_recorded_score, candidate->score);
}

static void follow_cycle(void) {
    if (!state.current)
        return;

    if (state.kernels[state.count - 1] == state.kernels[state.count - 1 - state.current->candidate->period]) {
        state.covered++;
        update_score();
        return;
    }

    state.current = NULL;
    end_recorder(OF_CYCLE, recording_discard);
}

void sequences_before_launch(const AppLaunch *launch) {
    remember(launch);
    follow_cycle();
    if (state.range && state.range->count == 1)
        state.range->score++;

    if (state.recorders[OF_CYCLE] && !state.recorders[OF_CYCLE]->launch_count)
        state.current->attempts++;

    uint64_t varying = varying_arguments();
    for (int i = 0; i < RECORDER_COUNT; i++)
        if (state.recorders[i] && !recording_add_launch(state.recorders[i], launch, varying))
            end_recorder(i, recording_fail);
}

static unsigned weigh(const uint32_t *kernels, size_t period) {
    uint8_t seen[MOST_KERNELS / 8] = {0};
    unsigned distinct_count = 0;
    bool has_wanted = false;

    for (size_t i = 0; i < period; i++) {
        uint32_t kernel = kernels[i];
        distinct_count += !(seen[kernel / 8] >> kernel % 8 & 1);
        seen[kernel / 8] |= (uint8_t)(1 << kernel % 8);
        has_wanted |= ledger_shared()->kernels[kernel].matches;
    }
    return has_wanted ? distinct_count : 0;
}

static Cycle *find_or_add_cycle(size_t period) {
    const uint32_t *kernels = state.kernels + state.count - period;
    uint64_t key = 0;
    for (size_t i = 0; i < period; i++) {
        Hash pair = {0};
        hash_add(&pair, kernels + i - 1, 2 * sizeof *kernels);
        key += pair.low;
    }

    LIST_EACH (known, state.cycles)
        if ((*known)->key == key)
            return *known;

    Candidate *candidate = ledger_candidate(CANDIDATE_CYCLE);
    if (!candidate)
        return NULL;

    Cycle *cycle = NEW(&state.arena, Cycle);
    *cycle = (Cycle){key, candidate, weigh(kernels, period)};
    candidate->period = (uint32_t)period;
    LIST_PUSH(&state.arena, state.cycles, cycle);
    return cycle;
}

/* A search takes time in proportion to the history, so searches become rarer as that grows. */
static void search_for_cycle(void) {
    if (state.count < state.next_search)
        return;
    state.next_search = state.count < SEARCHED_EVERY_LAUNCH ? state.count + 1 : state.count + state.count / 64;

    Repetition found = find_repetition(state.kernels, state.count);
    if (!found.period || (state.current && found.period == state.current->candidate->period))
        return;

    end_recorder(OF_CYCLE, recording_discard);
    state.current = find_or_add_cycle(found.period);
    state.covered = found.covered;
    if (state.current)
        update_score();
}

/* One kernel that is launched on two sets of buffers in turn has a period of two. */
static size_t launches_to_record(void) {
    size_t period = state.current->candidate->period;
    const Digest *latest = &state.digests[state.count - 1];
    if (period == 1 && latest->pointers != (latest - 1)->pointers)
        period = 2;
    return period * MAX(ledger_shared()->settings.periods, 1);
}

void sequences_after_launch(const Error *failure) {
    if (failure)
        sequences_fail(failure);

    const Recording *recording = state.recorders[OF_CYCLE];
    if (recording && recording->launch_count == state.wanted_count) {
        end_recorder(OF_CYCLE, recording_finish);
        update_score();
    }

    search_for_cycle();
    bool is_at_start = state.current && state.covered % state.current->candidate->period == 0;
    if (is_at_start && !state.recorders[OF_CYCLE] && should_record(state.current)) {
        state.current->attempts += state.current->candidate->failure_at != 0;
        state.wanted_count = launches_to_record();
        begin_recorder(OF_CYCLE, state.current->candidate);
    }
    publish_state();
}

void sequences_add_transfer(const AppTransfer *transfer) {
    for (int i = 0; i < RECORDER_COUNT; i++)
        if (state.recorders[i] && !recording_add_transfer(state.recorders[i], transfer))
            end_recorder(i, recording_fail);
}

void sequences_add_sync(Sync kind, const AppQueue *queue, const void *event) {
    for (int i = 0; i < RECORDER_COUNT; i++)
        if (state.recorders[i])
            order_add_sync(&state.recorders[i]->arena, &state.recorders[i]->order, kind, queue, event);
}

void sequences_fail(const Error *why) {
    for (int i = 0; i < RECORDER_COUNT; i++) {
        if (state.recorders[i])
            state.recorders[i]->err = *why;
        end_recorder(i, recording_fail);
    }
}

/* A range's score is the number of launches in its first instance. */
void sequences_begin_range(void) {
    if (!state.range)
        state.range = ledger_candidate(CANDIDATE_RANGE);
    if (!state.range)
        return;

    state.range->count++;
    if (state.range->count <= RECORDED_RANGES || (!state.range->recording && !state.range->failure_at))
        begin_recorder(OF_RANGE, state.range);
}

AppQueue sequences_range_queue(void) {
    const Recording *recording = state.recorders[OF_RANGE] ? state.recorders[OF_RANGE] : state.recorders[OF_CYCLE];
    return recording ? recording->queue : (AppQueue){0};
}

void sequences_end_range(void) {
    end_recorder(OF_RANGE, recording_finish);
    end_recorder(OF_CYCLE, recording_discard);
}

void sequences_begin_graph(size_t launch_count) {
    if (!state.graph)
        state.graph = ledger_candidate(CANDIDATE_GRAPH);
    if (!state.graph || launch_count <= state.graph->score || state.recorders[OF_GRAPH])
        return;

    state.graph->score = launch_count;
    begin_recorder(OF_GRAPH, state.graph);
}

void sequences_end_graph(void) {
    end_recorder(OF_GRAPH, recording_finish);
}

void sequences_forget(void) {
    state.current = NULL;
    for (int i = 0; i < RECORDER_COUNT; i++)
        end_recorder(i, recording_discard);

    arena_free(&state.arena);
    memset(&state, 0, sizeof state);
}

static const Candidate *best_of_kind(const Ledger *ledger, CandidateKind kind) {
    const Candidate *best = NULL;
    for (size_t i = 0; i < MIN(ledger->candidate_count, MOST_CANDIDATES); i++) {
        const Candidate *each = &ledger->candidates[i];
        bool is_real = each->score || each->recording;
        if (each->kind == kind && each->epoch == ledger->epoch && is_real && (!best || each->score > best->score))
            best = each;
    }
    return best;
}

/* A range that recurs is the step. One that occurs once is a loop around the step, if a cycle fills most of it. */
const Candidate *chosen_sequence(const Ledger *ledger) {
    const Candidate *cycle = best_of_kind(ledger, CANDIDATE_CYCLE);
    const Candidate *range = best_of_kind(ledger, CANDIDATE_RANGE);
    const Candidate *graph = best_of_kind(ledger, CANDIDATE_GRAPH);
    bool has_cycle = cycle && cycle->recording;

    if (range && (range->recording || range->failure_at)) {
        bool is_loop = has_cycle && range->count == 1 && 3 * cycle->count >= 2 * range->score;
        return is_loop ? cycle : range;
    }
    if (graph && (!has_cycle || 2 * cycle->count < graph->score))
        return graph;
    return cycle;
}
