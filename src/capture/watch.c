#include "capture/watch.h"

#include <inttypes.h>
#include <pthread.h>

#include "base/clock.h"
#include "capture/record/finish.h"
#include "capture/record/steps.h"
#include "capture/sequences.h"
#include "capture/variants.h"

enum { MOST_TRANSFER_ROWS = 1024 };

static struct {
    /* Held from before a recorded launch until after it, so that other threads' launches stay out of its memory. */
    pthread_mutex_t lock;
    atomic_bool is_recording_launch;
    atomic_int range_depth;
    atomic_bool is_profiling;
    uint32_t epoch; /* the one that the variants and sequences belong to */

    Recording *recording; /* of a single launch */
    Variant *variant;
    uint64_t launch;
    double start_seconds;
} watch = {PTHREAD_MUTEX_INITIALIZER};

static _Thread_local bool holds_lock;

bool watch_is_counting(void) {
    const Ledger *ledger = ledger_shared();
    if (ledger->settings.range[0])
        return watch.range_depth > 0;
    return !ledger->epoch || watch.is_profiling;
}

static void lock_watch(void) {
    pthread_mutex_lock(&watch.lock);
    if (watch.epoch == ledger_shared()->epoch)
        return;

    watch.epoch = ledger_shared()->epoch;
    variants_forget();
    sequences_forget();
}

static bool wants_steady_state(const WatchSettings *settings) {
    return !settings->launches[0].first && !settings->takes_slowest;
}

/* Whether any launch from `first` to `last` was asked for by its number. */
static bool is_chosen(const KernelTally *kernel, uint64_t first, uint64_t last) {
    const WatchSettings *settings = &ledger_shared()->settings;
    if (settings->takes_slowest)
        return first <= kernel->only_launch && kernel->only_launch <= last;

    for (size_t i = 0; i < MOST_LAUNCH_RANGES && settings->launches[i].first; i++)
        if (first <= settings->launches[i].last && settings->launches[i].first <= last)
            return true;
    return false;
}

static void begin_single(const AppLaunch *launch, uint64_t number) {
    Ledger *ledger = ledger_shared();
    Candidate *candidate = NULL;
    watch.variant = NULL;
    if (wants_steady_state(&ledger->settings)) {
        watch.variant = variant_to_record(launch, number);
        candidate = watch.variant ? watch.variant->candidate : NULL;
    } else {
        candidate = ledger_candidate(CANDIDATE_CHOSEN);
    }
    if (!candidate)
        return;

    candidate->kernel = (uint32_t)(launch->kernel->tally - ledger->kernels);
    if (!candidate->recording)
        candidate->launch = number;
    watch.launch = number;
    watch.start_seconds = clock_seconds();
    watch.is_recording_launch = true;

    Recording *recording = recording_begin(candidate, false);
    case_set(&recording->subject, "capture/launch", arena_format(&recording->arena, "%" PRIu64, number));
    if (recording_add_launch(recording, launch, 0))
        watch.recording = recording;
    else
        recording_fail(recording);
}

static void end_single(const Error *failure) {
    Recording *recording = watch.recording;
    watch.recording = NULL;
    watch.is_recording_launch = false;
    if (!recording)
        return;

    if (failure) {
        recording->err = *failure;
        recording_fail(recording);
        return;
    }

    Candidate *candidate = recording->candidate;
    uint32_t number = recording->number;
    recording_finish(recording);
    if (candidate->recording == number)
        candidate->launch = watch.launch;
    if (watch.variant)
        variant_note_cost(watch.variant, clock_seconds() - watch.start_seconds);
}

uint64_t watch_before_launch(const AppLaunch *launch) {
    const WatchSettings *settings = &ledger_shared()->settings;
    KernelTally *kernel = launch->kernel->tally;
    if (watch.is_recording_launch) {
        pthread_mutex_lock(&watch.lock);
        pthread_mutex_unlock(&watch.lock);
    }
    if (!watch_is_counting()) {
        watch_unsupported("a launch outside the range");
        return 0;
    }

    uint64_t number = ++kernel->launch_count;
    if (launch->is_in_graph)
        kernel->graph_launch_count++;

    bool may_be_single = settings->mode == WATCH_LAUNCHES && kernel->matches &&
                         (wants_steady_state(settings) || is_chosen(kernel, number, number));
    if (!may_be_single && settings->mode != WATCH_STEP)
        return number;

    lock_watch();
    holds_lock = true;
    if (may_be_single)
        begin_single(launch, number);
    else
        sequences_before_launch(launch);

    /* A launch may block until another thread's has been made, so the lock is kept only for a recording. */
    if (may_be_single && !watch.recording)
        watch_after_launch(NULL);
    return number;
}

void watch_after_launch(const Error *failure) {
    if (!holds_lock)
        return;

    if (ledger_shared()->settings.mode == WATCH_STEP)
        sequences_after_launch(failure);
    else
        end_single(failure);
    holds_lock = false;
    pthread_mutex_unlock(&watch.lock);
}

bool watch_may_record(const KernelTally *kernel, size_t launch_count, uint64_t graph_runs) {
    const WatchSettings *settings = &ledger_shared()->settings;
    if (settings->mode == WATCH_STEP)
        return !graph_runs || sequences_are_wanted();
    if (settings->mode != WATCH_LAUNCHES || !kernel->matches)
        return false;

    if (wants_steady_state(settings))
        return graph_runs < LAST_RECORDED_LAUNCH;
    return is_chosen(kernel, kernel->launch_count + 1, kernel->launch_count + launch_count);
}

void watch_graph_begin(size_t launch_count) {
    if (ledger_shared()->settings.mode != WATCH_STEP)
        return;

    lock_watch();
    sequences_begin_graph(launch_count);
    pthread_mutex_unlock(&watch.lock);
}

void watch_graph_end(void) {
    lock_watch();
    sequences_end_graph();
    pthread_mutex_unlock(&watch.lock);
}

bool watch_is_recording_steps(void) {
    return sequences_are_recording();
}

void watch_transfer(AppTransfer transfer, size_t rows, size_t to_pitch, size_t from_pitch) {
    if (!sequences_are_recording())
        return;

    bool is_dense = to_pitch == transfer.size_bytes && (transfer.kind == TRANSFER_FILL || from_pitch == to_pitch);
    if (is_dense) {
        transfer.size_bytes *= rows;
        rows = 1;
    }
    if (rows > MOST_TRANSFER_ROWS) {
        watch_unsupported("a copy or a fill of more than 1,024 separate rows");
        return;
    }

    lock_watch();
    for (size_t row = 0; row < rows; row++) {
        sequences_add_transfer(&transfer);
        transfer.to.address += to_pitch;
        transfer.from.address += from_pitch;
    }
    pthread_mutex_unlock(&watch.lock);
}

void watch_sync(Sync kind, const AppQueue *queue, const void *event) {
    if (!sequences_are_recording())
        return;

    lock_watch();
    sequences_add_sync(kind, queue, event);
    pthread_mutex_unlock(&watch.lock);
}

void watch_unsupported(const char *call) {
    if (!sequences_are_recording())
        return;

    Error why;
    fail_as(&why, STATUS_BAD_INPUT, ERROR_UNSUPPORTED, "it has %s, which a case cannot hold", call);
    lock_watch();
    sequences_fail(&why);
    pthread_mutex_unlock(&watch.lock);
}

/* The application may be outside any call of its GPU interface, so the back end is entered before the lock is taken,
 * which is the order that a launch has. */
static void end_range(void) {
    lock_watch();
    AppQueue queue = sequences_range_queue();
    pthread_mutex_unlock(&watch.lock);

    if (queue.backend)
        queue.backend->enter(&queue);
    lock_watch();
    sequences_end_range();
    pthread_mutex_unlock(&watch.lock);
    if (queue.backend)
        queue.backend->leave(&queue);
}

static void note_boundary(bool begins) {
    if (ledger_shared()->settings.mode != WATCH_STEP)
        return;
    if (!begins) {
        end_range();
        return;
    }

    lock_watch();
    sequences_begin_range();
    pthread_mutex_unlock(&watch.lock);
}

void watch_range(bool begins) {
    bool is_outermost = begins ? watch.range_depth++ == 0 : --watch.range_depth == 0;
    if (begins)
        ledger_shared()->range_count++;
    if (is_outermost)
        note_boundary(begins);
}

void watch_profiler(bool starts) {
    const WatchSettings *settings = &ledger_shared()->settings;
    if (settings->mode == WATCH_APPLY || settings->range[0] || atomic_exchange(&watch.is_profiling, starts) == starts)
        return;

    if (starts)
        ledger_begin_epoch();
    note_boundary(starts);
}

void watch_reset(void) {
    watch_profiler(false);

    lock_watch();
    variants_forget();
    sequences_forget();
    pthread_mutex_unlock(&watch.lock);
}
