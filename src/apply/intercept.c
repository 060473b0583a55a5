#include "apply/intercept.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "apply/fused/fusion.h"
#include "apply/fused/recorder.h"
#include "apply/fused/transfers.h"
#include "apply/substitute.h"
#include "base/clock.h"

static struct {
    pthread_mutex_t lock;
    AppLaunch launches[MOST_PATTERN_LAUNCHES];
    void *storage[MOST_PATTERN_LAUNCHES]; /* each launch's copy of its arguments */
    size_t count;
    uint64_t serial;  /* of the latest launch that was held */
    pthread_t thread; /* that made it */
    pid_t guarded_process;
} held = {PTHREAD_MUTEX_INITIALIZER};

static atomic_bool is_holding;
static _Thread_local bool has_lock;
static _Thread_local bool has_passed_wait; /* of this thread, since its latest flush */

static void lock(void) {
    pthread_mutex_lock(&held.lock);
    has_lock = true;
}

static void unlock(void) {
    is_holding = held.count > 0;
    has_lock = false;
    pthread_mutex_unlock(&held.lock);
}

bool apply_wants(AppKernel *kernel) {
    bool is_fused = fusion_wants(kernel);
    return substitutes_want(kernel) || is_fused;
}

bool apply_has_sequences(void) {
    LIST_EACH (each, *substitutes())
        if ((*each)->replacement.pattern_count > 1)
            return true;
    return fusion_task() != FUSION_NONE;
}

static bool is_whole_at(const Substitute *substitute, const AppLaunch *launches, size_t count) {
    return substitute_common_count(substitute, launches, count) == substitute->replacement.pattern_count;
}

static bool may_grow(const AppLaunch *launches, size_t count) {
    LIST_EACH (each, *substitutes())
        if ((*each)->replacement.pattern_count > count && !(*each)->is_withdrawn &&
            substitute_common_count(*each, launches, count) == count)
            return true;
    return fusion_begins(launches, count, false);
}

/* The replacement with the longest pattern whose guards hold. Without one, it is one whose guards do not, or NULL. */
static Substitute *choose(const AppLaunch *launches, size_t count, const AppQueue *queue, Decision *decision) {
    Substitute *chosen = NULL;
    *decision = DECISION_ORIGINAL;
    LIST_EACH (each, *substitutes()) {
        bool is_longer = !chosen || (*each)->replacement.pattern_count > chosen->replacement.pattern_count;
        if ((*decision != DECISION_ORIGINAL && !is_longer) || !is_whole_at(*each, launches, count))
            continue;

        Decision own = substitute_decide(*each, launches, queue);
        if (own != DECISION_ORIGINAL || !chosen) {
            chosen = *each;
            *decision = own;
        }
    }
    return chosen;
}

static bool can_have_variables(const Substitute *substitute, const AppQueue *queue) {
    if (!queue->backend->claim_device || !substitute_writes_variables(substitute, queue))
        return true;
    return queue->backend->claim_device(queue);
}

/* Returns how many launches, from the first, are dealt with. */
static size_t settle_front(const AppLaunch *launches, size_t count) {
    Decision decision;
    Substitute *substitute = choose(launches, count, &launches->queue, &decision);
    if (decision == DECISION_REPLACE && !can_have_variables(substitute, &launches->queue)) {
        substitute_note_declined(substitute, NOT_ALONE_REASON);
        return 0;
    }

    if (decision != DECISION_ORIGINAL)
        fusion_note_barrier();
    if (decision == DECISION_CHECK)
        return substitute_check(substitute);

    if (decision == DECISION_REPLACE && substitute->is_recheck_due && !launches[count - 1].obstacle) {
        size_t settled_count = substitute_recheck(substitute);
        if (settled_count || substitute->is_withdrawn)
            return settled_count;
    }

    if (decision == DECISION_REPLACE) {
        substitute->tally->is_unconfirmed = true;
        size_t settled_count = substitute_replace(substitute, &launches->queue);
        if (settled_count)
            substitute_note_run(substitute);
        return settled_count;
    }

    if (substitute)
        substitute_note_declined(substitute, substitute->match.reason);
    else
        substitutes_note_other_code(launches);
    return fusion_settle(launches, count);
}

static void launch_held(const AppLaunch *launch) {
    Error err;
    fusion_note_barrier();
    if (!launch_as_it_was(launch, &err))
        ledger_note(NOTE_WARNING, "a launch of %.200s that was held back failed: %s",
                    tally_name(ledger_shared(), launch->kernel->tally), err.message);
}

/* Lets held launches go from the front, until the rest may still become a pattern, or with `all` until none is left. */
static void release_held(bool all) {
    size_t first = 0;
    while (first < held.count && (all || !may_grow(held.launches + first, held.count - first))) {
        size_t settled_count = settle_front(held.launches + first, held.count - first);
        if (!settled_count)
            launch_held(&held.launches[first]);
        first += MAX(settled_count, 1);
    }
    if (!first)
        return;

    /* The application takes launches that it has waited for to be finished. A fault stays for its next call. */
    bool owes_wait = false;
    for (size_t i = 0; i < first; i++) {
        owes_wait |= held.launches[i].has_passed_wait;
        free(held.storage[i]);
    }
    if (owes_wait)
        queue_finish(&held.launches->queue, &(Error){0});

    held.count -= first;
    if (!held.count)
        has_passed_wait = false;
    memmove(held.launches, held.launches + first, held.count * sizeof *held.launches);
    memmove(held.storage, held.storage + first, held.count * sizeof *held.storage);
}

/* Another thread than the one that launched may have another context. */
static void release_all(void) {
    if (!held.count)
        return;

    AppQueue queue = held.launches->queue;
    bool is_foreign = !pthread_equal(held.thread, pthread_self());
    if (is_foreign)
        queue.backend->enter(&queue);
    release_held(true);

    /* That thread's own stream is out of reach, so a wait for it would miss what was launched in its place. */
    if (is_foreign && queue.thread)
        queue_finish(&queue, &(Error){0});
    if (is_foreign)
        queue.backend->leave(&queue);
}

void apply_flush(void) {
    /* Releasing a launch makes calls of its own. */
    if (has_lock)
        return;

    /* Under a plan the launch would be held, and a later clock would still have to wait for those before it. */
    if (!fusion_has_just_recorded())
        has_passed_wait = false;
    if (is_holding) {
        lock();
        release_all();
        unlock();
    }
    fusion_note_barrier();
}

void apply_before_wait(Allocation copied) {
    if (has_lock)
        return;

    bool passes = false;
    if (is_holding || fusion_task() == FUSION_RECORD) {
        lock();
        bool is_own = !held.count || pthread_equal(held.thread, pthread_self());
        passes = is_own && fusion_passes_wait(held.launches, held.count, copied);
        if (passes && held.count)
            held.launches[held.count - 1].has_passed_wait = true;
        unlock();
    }

    if (passes)
        has_passed_wait = true;
    else
        apply_flush();
}

bool apply_owes_wait(void) {
    return has_passed_wait;
}

void apply_note_allocation(const AppQueue *queue) {
    lock();
    fusion_meet_device(queue);
    unlock();
}

void apply_note_lost_context(void) {
    lock();
    LIST_EACH (each, *substitutes())
        (*each)->instances.count = 0;
    unlock();
}

void apply_note_ptx(const char *text) {
    if (fusion_task() != FUSION_RECORD)
        return;

    lock();
    recorder_add_ptx(text);
    unlock();
}

/* From outside the application's calls. With a `serial`, only if nothing has been held since that one. Returns the
 * serial of what is still held, and sets how long that may wait. */
static uint64_t flush_from_outside(const uint64_t *serial, double *wait_seconds) {
    lock();
    AppQueue queue = held.count ? held.launches->queue : (AppQueue){0};
    uint64_t latest = held.serial;
    unlock();
    if (!queue.backend)
        return 0;

    *wait_seconds = queue.backend->most_held_seconds;
    if (serial && *serial != latest)
        return latest;

    queue.backend->enter(&queue);
    apply_flush();
    queue.backend->leave(&queue);
    return 0;
}

void apply_before_clock(void) {
    double unused;
    if (has_lock)
        return;

    flush_from_outside(NULL, &unused);
    apply_flush();
}

/* The application may wait for a kernel with no call at all, by watching memory that the kernel writes. */
static void *flush_when_idle(void *unused) {
    double wait_seconds = 0.01;
    for (uint64_t serial = 0;;) {
        usleep((useconds_t)(wait_seconds * 1e6));
        if (is_holding)
            serial = flush_from_outside(&serial, &wait_seconds);
    }
    return unused;
}

static void flush_at_exit(void) {
    double unused;
    if (getpid() == held.guarded_process && !has_lock)
        flush_from_outside(NULL, &unused);
}

/* A child that was forked has no device, and what its parent holds is not its to run. */
static void forget_after_fork(void) {
    held.lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    held.count = 0;
    is_holding = false;
}

static bool guard_against_loss(void) {
    if (held.guarded_process)
        return true;

    /* The application's signals are for its own threads. */
    sigset_t all, before;
    pthread_t thread;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool is_guarded = !atexit(flush_at_exit) && !pthread_atfork(NULL, NULL, forget_after_fork) &&
                      !pthread_create(&thread, NULL, flush_when_idle, NULL) && !pthread_detach(thread);
    pthread_sigmask(SIG_SETMASK, &before, NULL);

    if (is_guarded)
        held.guarded_process = getpid();
    return is_guarded;
}

static bool hold(const AppLaunch *launch) {
    size_t size_bytes = launch->count * sizeof(AppArgument);
    for (size_t i = 0; i < launch->count; i++)
        size_bytes += ROUND_UP(launch->arguments[i].size_bytes, sizeof(uint64_t));
    AppArgument *arguments = guard_against_loss() ? malloc(size_bytes + 1) : NULL;
    if (!arguments)
        return false;

    char *bytes = (char *)(arguments + launch->count);
    for (size_t i = 0; i < launch->count; i++) {
        arguments[i] = launch->arguments[i];
        arguments[i].bytes = memcpy(bytes, arguments[i].bytes, arguments[i].size_bytes);
        bytes += ROUND_UP(arguments[i].size_bytes, sizeof(uint64_t));
    }

    AppLaunch *copy = &held.launches[held.count];
    *copy = *launch;
    copy->arguments = arguments;
    copy->queue.call = NULL;
    held.storage[held.count++] = arguments;
    held.serial++;
    held.thread = pthread_self();
    return true;
}

/* A launch that the driver would refuse must get its error from the application's own call. */
static bool has_captured_shape(const AppLaunch *launch) {
    LIST_EACH (each, *substitutes()) {
        const Replacement *replacement = &(*each)->replacement;
        for (size_t i = 0; replacement->pattern_count > 1 && i < replacement->pattern_count; i++) {
            const LaunchShape *shape = &replacement->pattern[i].shape;
            bool is_same_block = !memcmp(shape->block, launch->shape.block, sizeof shape->block) &&
                                 shape->shared_bytes == launch->shape.shared_bytes;
            bool is_same_grid = !memcmp(shape->grid, launch->shape.grid, sizeof shape->grid);
            bool is_legal_grid = launch->shape.grid[0] - 1 < INT32_MAX && launch->shape.grid[1] - 1 < UINT16_MAX &&
                                 launch->shape.grid[2] - 1 < UINT16_MAX && !shape->cooperative;
            if ((*each)->kernels[i] == launch->kernel->tally && is_same_block && (is_same_grid || is_legal_grid))
                return true;
        }
    }
    return false;
}

static bool follows_fusion(const AppLaunch *launch) {
    if (held.count >= MOST_PATTERN_LAUNCHES)
        return false;

    held.launches[held.count] = *launch;
    return fusion_begins(held.launches, held.count + 1, true) || fusion_begins(launch, 1, false);
}

bool apply_launch(const AppLaunch *launch) {
    lock();
    if (fusion_task() == FUSION_RECORD) {
        if (launch->queue.backend->most_held_seconds > 0)
            fusion_record(launch);
        unlock();
        return false;
    }

    if (fusion_is_at_mark()) {
        release_all();
        fusion_mark_time(&launch->queue);
    }

    bool continues = held.count && queue_equal(&held.launches->queue, &launch->queue);
    bool may_hold = launch->queue.backend->most_held_seconds > 0 && (continues || may_grow(launch, 1)) &&
                    (has_captured_shape(launch) || follows_fusion(launch));
    if (!continues || !may_hold)
        release_all();

    bool is_taken = may_hold && hold(launch);
    release_held(!is_taken);
    if (!is_taken)
        is_taken = settle_front(launch, 1) > 0;
    unlock();
    return is_taken;
}

bool apply_transfer(const AppTransfer *transfer) {
    AppArgument arguments[TRANSFER_ARGUMENTS];
    AppLaunch launch;
    if (has_lock || !fusion_wants_transfer(transfer->kind) || !transfer_as_launch(transfer, arguments, &launch))
        return false;
    return apply_launch(&launch);
}

void apply_note_wait(bool has_faulted) {
    LIST_EACH (each, *substitutes()) {
        ReplacementTally *tally = (*each)->tally;
        if (has_faulted && tally->is_unconfirmed)
            tally->may_have_faulted = true;
        else if (tally->is_unconfirmed)
            tally->is_unconfirmed = false;
    }
}

GraphChoice apply_choose(const AppLaunch *launches, size_t count, const AppQueue *queue) {
    lock();
    Decision decision;
    Substitute *substitute = choose(launches, count, queue, &decision);
    GraphChoice choice = {.count = 1};
    if (substitute) {
        choice =
            (GraphChoice){substitute->tally, substitute, 1, decision == DECISION_REPLACE, decision == DECISION_CHECK};
        if (decision != DECISION_ORIGINAL)
            choice.count = substitute->replacement.pattern_count;
        choice.writes_variables = choice.replaces && substitute_writes_variables(substitute, queue);
        choice.has_workspaces = substitute->replacement.workspaces.count > 0;

        /* Only the reason is wanted now. Each launch of the graph is counted. */
        if (decision == DECISION_ORIGINAL) {
            substitute_note_declined(substitute, substitute->match.reason);
            substitute->tally->declined_count--;
        }
    } else {
        substitutes_note_other_code(launches);
    }
    unlock();
    return choice;
}

bool apply_record(const GraphChoice *choice, const AppLaunch *launches, const AppQueue *queue) {
    Substitute *substitute = choice->substitute;
    lock();
    bool ok =
        substitute_decide(substitute, launches, queue) == DECISION_REPLACE && substitute_replace(substitute, queue);
    ok = ok && !substitute->is_withdrawn;
    unlock();
    return ok;
}

bool apply_wants_recheck(const GraphChoice *choice) {
    const Substitute *substitute = choice->substitute;
    return choice->replaces && substitute->is_recheck_due;
}

bool apply_is_withdrawn(const GraphChoice *choice) {
    const Substitute *substitute = choice->substitute;
    return choice->replaces && substitute->is_withdrawn;
}

void apply_count(const GraphChoice *choice, const char *obstacle) {
    if (choice->replaces && !obstacle)
        substitute_note_run(choice->substitute);
    else if (choice->needs_check && !obstacle)
        substitute_note_declined(choice->substitute, "it could not be checked with the arguments that the graph has");
    else
        substitute_note_declined(choice->substitute, obstacle ? obstacle : "");
}
