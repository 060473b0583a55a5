#include "fuse/built/recording/sequences.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"

enum {
    LONGEST_WHOLE_RUN = 32,
    SHORTEST_SHARED_START = 8,
    MOST_DISTINCT_RUNS = 256, /* that are compared with each other */
    RARE_ENDING = 64,
    LONGEST_STEP = 2048,
    STEP_WINDOW = 16384,
};

typedef struct {
    size_t first, count;
} LaunchRun;

typedef LIST(LaunchRun) LaunchRuns;

typedef struct {
    Arena *arena;
    const RecordedLaunch *launches;
    uint64_t *shapes;     /* by launch: equal for one kernel with one shape */
    uint64_t *identities; /* and for the same allocations too */
    LaunchRuns runs;
} SequenceFinder;

static SequenceFinder finder_new(Arena *arena, const ProgramRecording *recording) {
    size_t count = recording->launches.count;
    SequenceFinder finder = {arena, recording->launches.items, NEW_ARRAY(arena, uint64_t, count + 1),
                             NEW_ARRAY(arena, uint64_t, count + 1)};
    for (size_t i = 0; i < count; i++) {
        const RecordedLaunch *launch = &finder.launches[i];
        uint64_t words[] = {(uintptr_t)launch->kernel, launch->shape.shared_bytes};
        Hash hash = {0};
        hash_add(&hash, words, sizeof words);
        hash_add(&hash, launch->shape.grid, sizeof launch->shape.grid);
        hash_add(&hash, launch->shape.block, sizeof launch->shape.block);
        finder.shapes[i] = hash.low;

        LIST_EACH (pointer, launch->pointers)
            hash_add(&hash, &pointer->allocation->number, sizeof pointer->allocation->number);
        finder.identities[i] = hash.low;
    }
    return finder;
}

/* Loops of launches */

typedef struct {
    size_t first, period, repeats;
} LaunchLoop;

static LaunchLoop longest_loop(const SequenceFinder *finder, LaunchRun run) {
    LaunchLoop best = {0};
    for (size_t period = 1; period <= MIN(run.count / 2, MOST_FUSED_LAUNCHES); period++) {
        size_t matches = 0;
        for (size_t i = run.first; i + period < run.first + run.count; i++) {
            matches = finder->identities[i] == finder->identities[i + period] ? matches + 1 : 0;
            LaunchLoop loop = {i + 1 - matches, period, matches / period + 1};

            /* A multiple of the period covers about as much. */
            size_t to_beat = best.period * best.repeats;
            if (loop.repeats >= 2 &&
                loop.period * loop.repeats > (period == best.period ? to_beat : to_beat + to_beat / 8))
                best = loop;
        }
    }
    return best;
}

/* Several steps together let a kernel leave out stores that the next step overwrites, and an even number brings arrays
 * back from their spare buffers. */
static size_t steps_to_join(LaunchLoop loop) {
    if (loop.period <= 12 && loop.repeats >= 32)
        return 4;
    return loop.period <= 32 && loop.repeats >= 4 ? 2 : 1;
}

static void add_runs_of(SequenceFinder *finder, LaunchRun run, int depth) {
    LaunchLoop loop = depth < 8 ? longest_loop(finder, run) : (LaunchLoop){0};
    size_t covered = loop.period * loop.repeats;
    if (!covered || (2 * covered < run.count && run.count <= MOST_FUSED_LAUNCHES)) {
        for (size_t at = 0; at < run.count; at += MOST_FUSED_LAUNCHES)
            LIST_PUSH(finder->arena, finder->runs,
                      (LaunchRun){run.first + at, MIN(run.count - at, MOST_FUSED_LAUNCHES)});
        return;
    }

    add_runs_of(finder, (LaunchRun){run.first, loop.first - run.first}, depth + 1);
    size_t length = loop.period * steps_to_join(loop), end = loop.first;
    for (; end + length <= loop.first + covered; end += length)
        LIST_PUSH(finder->arena, finder->runs, (LaunchRun){end, length});
    add_runs_of(finder, (LaunchRun){end, run.first + run.count - end}, depth + 1);
}

/* Runs that begin alike */

static size_t shared_start(const SequenceFinder *finder, LaunchRun a, LaunchRun b) {
    size_t count = 0;
    while (count < MIN(a.count, b.count) && finder->shapes[a.first + count] == finder->shapes[b.first + count])
        count++;
    return count;
}

typedef struct {
    LaunchRun run;
    size_t instance_count;
} DistinctRun;

typedef LIST(DistinctRun) DistinctRuns;

static DistinctRun *find_distinct(const SequenceFinder *finder, DistinctRuns distinct, LaunchRun run) {
    LIST_EACH (known, distinct)
        if (known->run.count == run.count && shared_start(finder, known->run, run) == run.count)
            return known;
    return NULL;
}

static DistinctRuns count_distinct(const SequenceFinder *finder) {
    DistinctRuns distinct = {0};
    LIST_EACH (run, finder->runs) {
        DistinctRun *known = find_distinct(finder, distinct, *run);
        if (known)
            known->instance_count++;
        else if (run->count >= SHORTEST_SHARED_START && distinct.count < MOST_DISTINCT_RUNS)
            LIST_PUSH(finder->arena, distinct, (DistinctRun){*run, 1});
    }
    return distinct;
}

/* A step that now and then ends differently, as with a summary, is cut where the endings part. Both kinds then share
 * the plan for their beginning. A very rare ending, such as that of a solver's last iteration, is not worth a cut. */
static void cut_at_forks(SequenceFinder *finder) {
    DistinctRuns distinct = count_distinct(finder);
    LaunchRuns cut = {0};
    LIST_EACH (run, finder->runs) {
        const DistinctRun *own = find_distinct(finder, distinct, *run);
        size_t length = run->count;
        LIST_EACH (other, distinct) {
            if (own && own->instance_count > RARE_ENDING * other->instance_count)
                continue;

            size_t shared = shared_start(finder, *run, other->run);
            bool is_fork = shared < other->run.count || shared >= run->count * 3 / 4;
            if (is_fork && shared >= SHORTEST_SHARED_START && 3 * shared >= 2 * MIN(run->count, other->run.count))
                length = MIN(length, shared);
        }

        LIST_PUSH(finder->arena, cut, (LaunchRun){run->first, length});
        if (length < run->count)
            LIST_PUSH(finder->arena, cut, (LaunchRun){run->first + length, run->count - length});
    }
    finder->runs = cut;
}

/* Instances */

/* Allocations count by the order in which the run first uses them, so buffers that change places each step are alike.
 */
static Hash run_key(const SequenceFinder *finder, LaunchRun run) {
    Arena scratch = {0};
    LIST(const RecordedAllocation *) seen = {0};
    Hash key = {0};
    for (size_t i = run.first; i < run.first + run.count; i++) {
        bool has_inner_wait = finder->launches[i].is_followed_by_wait && i + 1 < run.first + run.count;
        hash_add(&key, (uint64_t[]){finder->shapes[i], has_inner_wait}, 2 * sizeof(uint64_t));

        LIST_EACH (pointer, finder->launches[i].pointers) {
            size_t number = 0;
            while (number < seen.count && seen.items[number] != pointer->allocation)
                number++;
            if (number == seen.count)
                LIST_PUSH(&scratch, seen, pointer->allocation);
            hash_add(&key, (size_t[]){pointer->at_bytes, number, pointer->allocation->size_bytes}, 3 * sizeof(size_t));
        }
    }

    arena_free(&scratch);
    return key;
}

/* A word of the arguments, or for a pointer its offset. */
static uint64_t relative_word(const RecordedLaunch *launch, size_t at_bytes) {
    uint64_t word;
    memcpy(&word, launch->arguments + at_bytes, sizeof word);
    const RecordedAllocation *allocation = recorded_pointer_at(launch->pointers, at_bytes);
    return allocation ? word - allocation->start : word;
}

static void compare_instances(const SequenceFinder *finder, LaunchSequence *sequence) {
    sequence->launches = finder->launches + sequence->instances.items[sequence->instances.count / 2];
    sequence->changes = NEW_ARRAY(finder->arena, bool *, sequence->count);
    sequence->least_host_seconds = NEW_ARRAY(finder->arena, double, sequence->count);

    for (size_t i = 0; i < sequence->count; i++) {
        const RecordedLaunch *typical = &sequence->launches[i];
        size_t size_bytes = typical->kernel->argument_bytes;
        sequence->changes[i] = NEW_ARRAY(finder->arena, bool, size_bytes + 1);
        sequence->least_host_seconds[i] = typical->host_seconds;

        LIST_EACH (first, sequence->instances) {
            const RecordedLaunch *launch = &finder->launches[*first + i];
            sequence->least_host_seconds[i] = MIN(sequence->least_host_seconds[i], launch->host_seconds);
            for (size_t at = 0; at < size_bytes; at += sizeof(uint64_t)) {
                uint64_t difference = relative_word(launch, at) ^ relative_word(typical, at);
                for (size_t byte = 0; difference; byte++, difference >>= 8)
                    sequence->changes[i][at + byte] |= (difference & 0xFF) != 0;
            }
        }
    }
}

static int by_covered_launches(const void *left, const void *right) {
    const LaunchSequence *a = *(LaunchSequence *const *)left, *b = *(LaunchSequence *const *)right;
    size_t a_covered = a->count * a->instances.count, b_covered = b->count * b->instances.count;
    if (a_covered != b_covered)
        return a_covered > b_covered ? -1 : 1;
    return a->instances.items[0] < b->instances.items[0] ? -1 : 1;
}

static LaunchRuns runs_between_barriers(const SequenceFinder *finder, size_t count) {
    LaunchRuns runs = {0};
    for (size_t first = 0, end = 1; end <= count; end++) {
        if (end < count && !finder->launches[end].follows_barrier)
            continue;
        LIST_PUSH(finder->arena, runs, (LaunchRun){first, end - first});
        first = end;
    }
    return runs;
}

/* A short run that comes again and again is kept whole, though it may hold a loop. */
static void split_loops(SequenceFinder *finder, LaunchRuns runs) {
    Arena *arena = finder->arena;
    Map by_key = {0};
    size_t **counts = NEW_ARRAY(arena, size_t *, runs.count + 1);
    for (size_t i = 0; i < runs.count; i++) {
        const char *key =
            runs.items[i].count <= LONGEST_WHOLE_RUN ? hash_hex(arena, run_key(finder, runs.items[i])) : "long";
        if (!map_get(&by_key, key))
            map_put(arena, &by_key, key, NEW(arena, size_t));
        counts[i] = map_get(&by_key, key);
        ++*counts[i];
    }

    for (size_t i = 0; i < runs.count; i++) {
        if (runs.items[i].count <= LONGEST_WHOLE_RUN && *counts[i] >= 3)
            LIST_PUSH(arena, finder->runs, runs.items[i]);
        else
            add_runs_of(finder, runs.items[i], 0);
    }
}

/* Programs fill one array after another as they set up. */
static bool has_kernel(const SequenceFinder *finder, LaunchRun run) {
    for (size_t i = run.first; i < run.first + run.count; i++)
        if (!finder->launches[i].kernel->is_transfer)
            return true;
    return false;
}

LaunchSequence *repeated_sequence(Arena *arena, const ProgramRecording *recording, const LaunchSequence *sequence,
                                  size_t times) {
    LaunchSequence *repeated = NEW(arena, LaunchSequence);
    repeated->count = times * sequence->count;

    size_t in_a_row = 0, end = 0;
    LIST_EACH (first, sequence->instances) {
        bool follows = *first == end && !recording->launches.items[*first].follows_barrier;
        in_a_row = follows ? in_a_row % times + 1 : 1;
        end = *first + sequence->count;
        if (in_a_row == times)
            LIST_PUSH(arena, repeated->instances, end - repeated->count);
    }

    if (repeated->instances.count)
        compare_instances(&(SequenceFinder){arena, recording->launches.items}, repeated);
    return repeated;
}

LaunchSequences find_sequences(Arena *arena, const ProgramRecording *recording) {
    SequenceFinder finder = finder_new(arena, recording);
    LaunchRuns runs = runs_between_barriers(&finder, recording->launches.count);

    /* A step that the end of the recording cut off would look like a fork. */
    if (recording->was_cut_short && runs.count > 1 && runs.items[runs.count - 1].count <= MOST_FUSED_LAUNCHES)
        runs.count--;
    split_loops(&finder, runs);
    cut_at_forks(&finder);

    Map by_key = {0};
    LaunchSequences sequences = {0};
    LIST_EACH (run, finder.runs) {
        const char *key = hash_hex(arena, run_key(&finder, *run));
        LaunchSequence *sequence = map_get(&by_key, key);
        if (!sequence) {
            sequence = NEW(arena, LaunchSequence);
            sequence->count = run->count;
            map_put(arena, &by_key, key, sequence);
        }

        LIST_PUSH(arena, sequence->instances, run->first);
        if (sequence->instances.count == 2 && has_kernel(&finder, *run))
            LIST_PUSH(arena, sequences, sequence);
    }

    LIST_EACH (sequence, sequences)
        compare_instances(&finder, *sequence);
    if (sequences.count)
        qsort(sequences.items, sequences.count, sizeof *sequences.items, by_covered_launches);
    return sequences;
}

size_t find_step_length(Arena *arena, const ProgramRecording *recording) {
    SequenceFinder finder = finder_new(arena, recording);
    size_t count = MIN(recording->launches.count, STEP_WINDOW), longest = MIN(count / 2, LONGEST_STEP);
    const uint64_t *shapes = finder.shapes + (recording->launches.count - count) / 2;

    double *likeness = NEW_ARRAY(arena, double, longest + 1), best = 0;
    for (size_t length = 1; length <= longest; length++) {
        for (size_t i = 0; i + length < count; i++)
            likeness[length] += (shapes[i] == shapes[i + length]) / (double)(count - length);
        best = MAX(best, likeness[length]);
    }

    for (size_t length = 1; length <= longest && best > 0; length++)
        if (likeness[length] >= 0.7 * best)
            return length;
    return 0;
}
