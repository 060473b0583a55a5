/* One lock guards the study, the log and the queue of configurations that are between proposal and result. The queue is
 * kept just long enough to keep the devices busy: queued configurations were chosen without the latest results.
 *
 * Ctrl-C also reaches the workers and compilers, whose deaths would look like failed configurations. So the signals
 * stay blocked, and nothing is logged while one is pending. */
#include "tune/search.h"

#include <math.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/guest.h"
#include "tune/binding.h"
#include "tune/build_ahead.h"
#include "tune/measure.h"

enum {
    MOST_OPENCL_COMPILERS = 8,
    MOST_ALIKE_REFUSALS = 12,
    MOST_FAILED_WINNERS = 32,
    COMPILER_NICENESS = 5,
    SIGNAL_GRACE_MICROSECONDS = 200000
};
static const int ending_signals[] = {SIGINT, SIGTERM, SIGHUP};
static const double TICK_SECONDS = 0.1, MERGE_SECONDS = 2;

typedef struct {
    Point point;
    enum { COMPILING, COMPILED, MEASURING } stage;
    double compile_seconds;
} Ticket;

typedef struct {
    const SearchPlan *plan;
    Study *study;
    const Tuning *tuning;
    Arena arena;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    pthread_rwlock_t processors;
    sigset_t signals;
    unsigned compiler_count;
    LIST(Ticket) queue; /* the oldest first */
    bool is_exhausted, has_failed, is_racing, is_over, has_checked_use;
    Error error;
    double began_at, seconds_before;
    size_t count_before;
    PointMap fully_checked; /* the points that have passed */
    unsigned failed_winners;
    double compile_seconds, measure_seconds; /* moving averages; 0 at first */
} Search;

static bool signal_is_pending(const Search *search) {
    sigset_t pending;
    sigpending(&pending);
    for (size_t i = 0; i < COUNT(ending_signals); i++)
        if (sigismember(&search->signals, ending_signals[i]) && sigismember(&pending, ending_signals[i]))
            return true;
    return false;
}

static void give_up(Search *search, const Error *err) {
    if (search->has_failed)
        return;

    search->error = *err;
    search->has_failed = true;
    pthread_cond_broadcast(&search->changed);
}

static bool must_stop(Search *search) {
    const atomic_bool *is_cancelled = search->plan->watcher.is_cancelled;
    if (is_cancelled && *is_cancelled) {
        Error err;
        fail_as(&err, STATUS_BAD_INPUT, ERROR_INTERRUPTED, "the search was stopped");
        give_up(search, &err);
    }
    if (search->is_racing)
        return true;

    search->study->seconds = search->seconds_before + clock_seconds() - search->began_at;
    return search->has_failed || study_is_out_of_time(search->study) || study_evaluations_left(search->study) == 0;
}

static void average_in(double *average, double seconds) {
    *average = *average > 0 ? 0.9 * *average + 0.1 * seconds : seconds;
}

static size_t queue_limit(const Search *search) {
    double devices = (double)search->plan->devices.count, most = search->compiler_count + 2 * devices;
    if (search->measure_seconds <= 0)
        return (size_t)most;
    return (size_t)fmin(most, ceil(devices * (1.5 + 1.25 * search->compile_seconds / search->measure_seconds)));
}

static Ticket *ticket_for(const Search *search, Point point) {
    Ticket *ticket = search->queue.items;
    while (ticket->point != point)
        ticket++;
    return ticket;
}

static void leave_queue(Search *search, Point point) {
    Ticket *ticket = ticket_for(search, point);
    search->queue.count--;
    memmove(ticket, ticket + 1, (size_t)(search->queue.items + search->queue.count - ticket) * sizeof *ticket);
    pthread_cond_broadcast(&search->changed);
}

/* A mistake in the case itself, such as a missing argument, is refused in the same words every time. */
static bool is_hopeless(const Study *study) {
    if (study->evaluations.count != MOST_ALIKE_REFUSALS)
        return false;

    const char *first = json_get_string(study->evaluations.items[0]->entry, "error");
    LIST_EACH (evaluation, study->evaluations)
        if ((*evaluation)->status != STATUS_BAD_INPUT || json_object_get((*evaluation)->entry, "unmet") ||
            !equal(json_get_string((*evaluation)->entry, "error"), first))
            return false;
    return true;
}

static void warn_of_idle_parameters(Search *search, Strings files) {
    const SearchWatcher *watcher = &search->plan->watcher;
    search->has_checked_use = true;
    if (!watcher->warning)
        return;

    Arena arena = {0};
    Strings warnings = binding_warnings(&arena, &search->tuning->subject, &search->tuning->space, files);
    LIST_EACH (warning, warnings)
        watcher->warning(watcher->context, *warning);
    arena_free(&arena);
}

/* Does not return while the process is about to end. */
static void wait_out_signal(Search *search) {
    while (signal_is_pending(search))
        pthread_cond_wait(&search->changed, &search->lock);
}

static void record(Search *search, json_t *entry, Strings files) {
    wait_out_signal(search);
    must_stop(search);
    json_object_set_new(entry, "at_seconds", json_real(round(search->study->seconds * 1024) / 1024));
    if (search->has_failed)
        return;

    Error err;
    if (search->plan->log && !log_add_result(search->plan->log, entry, files, &err)) {
        give_up(search, &err);
        return;
    }

    study_add(search->study, entry);
    if (!study_check_goal(search->study, &err)) {
        give_up(search, &err);
    } else if (is_hopeless(search->study)) {
        fail(&err, STATUS_BAD_INPUT, "%s", json_get_string(entry, "error"));
        give_up(search, &err);
    }
}

/* A batch system ends a job's processes one by one, so this one may get its signal just after a child has died. */
static void allow_for_signal(const json_t *entry) {
    if (entry_is_transient(entry))
        usleep(SIGNAL_GRACE_MICROSECONDS);
}

/* Waits for room in the queue. Returns false once there is nothing more to propose. */
static bool take_proposal(Search *search, Point *point) {
    while (!must_stop(search) && !search->is_exhausted) {
        double room = fmin((double)queue_limit(search), study_evaluations_left(search->study));
        if ((double)search->queue.count >= room) {
            pthread_cond_wait(&search->changed, &search->lock);
        } else if (strategy_next(search->study->strategy, point)) {
            LIST_PUSH(&search->arena, search->queue, (Ticket){*point, COMPILING});
            return true;
        } else {
            search->is_exhausted = true;
        }
    }
    pthread_cond_broadcast(&search->changed);
    return false;
}

/* Whether a failure in building ahead is the configuration's result. After any other, such as a compiler that was
 * killed for lack of memory, the device's runner builds the configuration again and reports what happens then. */
static bool is_settled_failure(const Error *err) {
    return err->status == STATUS_COMPILE_FAILED && err->code != ERROR_MACHINE;
}

/* Called and returns with the lock held, but lets go of it while it builds. */
static void compile_point(Search *search, AheadBuilder *builder, Point point) {
    pthread_mutex_unlock(&search->lock);
    Arena arena = {0};
    Case subject = case_configured(&arena, &search->tuning->searched, &search->tuning->space, point);

    Error err;
    Strings files;
    pthread_rwlock_rdlock(&search->processors);
    double start = clock_seconds();
    bool is_built = build_ahead(&arena, builder, &subject, AHEAD_BUILD, &files, &err);
    double seconds = clock_seconds() - start;
    pthread_rwlock_unlock(&search->processors);

    json_t *failure = NULL;
    if (!is_built && is_settled_failure(&err)) {
        failure = entry_new(&arena, &search->tuning->space, point, err.status, err.message);
        entry_note_cause(failure, err.status, err.code);
        json_object_set_new(failure, "compile_ns", json_integer((json_int_t)(seconds * 1e9)));
        allow_for_signal(failure);
    }

    pthread_mutex_lock(&search->lock);
    average_in(&search->compile_seconds, seconds);
    *ticket_for(search, point) = (Ticket){point, COMPILED, seconds};
    if (failure && !search->is_racing) {
        record(search, failure, files);
        leave_queue(search, point);
    }
    arena_free(&arena);
    pthread_cond_broadcast(&search->changed);
}

static void *compile_loop(void *context) {
    Search *search = context;
    const SearchDevice *device = &search->plan->devices.items[0];
    AheadBuilder builder = {&device->info, {device->choice}};
    uselocale(plain_locale());

    /* Feeding a GPU comes before compiling. A CPU waits for its compilers instead, so there they keep their priority.
     */
    if (device->info.is_gpu)
        setpriority(PRIO_PROCESS, (id_t)gettid(), MAX(getpriority(PRIO_PROCESS, 0), 0) + COMPILER_NICENESS);

    pthread_mutex_lock(&search->lock);
    for (Point point; take_proposal(search, &point);)
        compile_point(search, &builder, point);
    pthread_mutex_unlock(&search->lock);

    ahead_builder_close(&builder);
    return NULL;
}

/* Until a configuration has worked they go strictly in turn, and to the first device, so that the default is the one
 * that the rest are checked against. */
static bool take_ticket(Search *search, bool is_first_device, Ticket *taken) {
    while (!must_stop(search) && !(search->is_exhausted && !search->queue.count)) {
        size_t open_count =
            study_baseline(search->study) ? search->queue.count : MIN(search->queue.count, is_first_device);
        for (size_t i = 0; i < open_count; i++) {
            if (search->queue.items[i].stage != COMPILED)
                continue;
            search->queue.items[i].stage = MEASURING;
            *taken = search->queue.items[i];
            return true;
        }
        pthread_cond_wait(&search->changed, &search->lock);
    }
    pthread_cond_broadcast(&search->changed);
    return false;
}

/* Lets go of the lock while it works, as the functions below do. */
static bool keep_baseline(Search *search, Meter *meter) {
    const Evaluation *baseline = study_baseline(search->study);
    if (!baseline || (meter->baseline && meter->baseline_point == baseline->point))
        return true;

    Error err;
    pthread_mutex_unlock(&search->lock);
    bool is_unlike = !equal(meter->device.name, search->plan->devices.items[0].info.name);
    bool ok = meter_set_baseline(meter, baseline, is_unlike, &err);
    pthread_mutex_lock(&search->lock);

    wait_out_signal(search);
    if (!ok)
        give_up(search, &err);
    else if (!search->has_checked_use)
        warn_of_idle_parameters(search, meter->baseline->dependencies);
    return ok;
}

static json_t *copy_of(Arena *arena, const Space *space, const Evaluation *original, Point point) {
    json_t *entry = json_keep(arena, json_deep_copy(original->entry));
    json_object_set_new(entry, "configuration", space_decode(space, point));
    json_object_set_new(entry, "same_as", space_decode(space, original->point));
    return entry;
}

/* Whether a trial ends as an earlier one with the same code and launch did. That needs a check where the case has a
 * reference or a checker, since a macro that the kernel ignores can still change those. */
static bool shares_verdict(const Meter *meter, Trial *trial, Status earlier) {
    if (!case_has_answers(&meter->tuning->subject) || earlier == STATUS_LAUNCH_FAILED)
        return true;
    return earlier == STATUS_OK && meter_check(meter, trial);
}

static void evaluate(Search *search, Meter *meter, Ticket ticket) {
    Arena arena = {0};
    pthread_mutex_unlock(&search->lock);
    double start = clock_seconds();
    Trial *trial = meter_prepare(&arena, meter, ticket.point);
    const char *fingerprint = trial_fingerprint(&arena, search->tuning, ticket.point, trial);

    pthread_mutex_lock(&search->lock);
    const Evaluation *original = fingerprint ? map_get(&search->study->by_fingerprint, fingerprint) : NULL;
    json_t *entry = original ? copy_of(&arena, &search->tuning->space, original, ticket.point) : NULL;
    double best_cost = search->study->best ? search->study->best->cost : INFINITY;
    pthread_mutex_unlock(&search->lock);

    if (!entry || !shares_verdict(meter, trial, original->status)) {
        entry = meter_measure(&arena, meter, ticket.point, trial, best_cost);
        allow_for_signal(entry);
    }
    if (fingerprint)
        json_object_set_new(entry, "fingerprint", json_text(fingerprint));
    json_object_set_new(entry, "compile_ns", json_integer((json_int_t)(ticket.compile_seconds * 1e9)));

    pthread_mutex_lock(&search->lock);
    average_in(&search->measure_seconds, clock_seconds() - start);
    record(search, entry, trial->dependencies);
    leave_queue(search, ticket.point);

    /* The first trial's buffers must outlive it, and the baseline holds them. */
    keep_baseline(search, meter);
    pthread_mutex_unlock(&search->lock);
    arena_free(&arena);
    pthread_mutex_lock(&search->lock);
}

static void measure_loop(Search *search, Meter *meter, bool is_first_device) {
    pthread_mutex_lock(&search->lock);
    for (Ticket ticket; take_ticket(search, is_first_device, &ticket) && keep_baseline(search, meter);)
        evaluate(search, meter, ticket);
    pthread_mutex_unlock(&search->lock);
}

typedef struct {
    Search *search;
    const SearchDevice *device;
} DeviceTask;

static void *further_device_loop(void *context) {
    const DeviceTask *task = context;
    Search *search = task->search;
    uselocale(plain_locale());

    Error err;
    Meter meter = {search->tuning, runner_open(&(RunnerSettings){task->device->choice}, &err), task->device->info,
                   &search->processors};
    if (!meter.runner) {
        pthread_mutex_lock(&search->lock);
        give_up(search, &err);
        pthread_mutex_unlock(&search->lock);
        return NULL;
    }

    measure_loop(search, &meter, false);
    arena_free(&meter.arena);
    runner_close(meter.runner);
    return NULL;
}

/* Records a failure, after which another configuration is the best. A fault of the case itself, such as a comparison
 * that any kernel would pass, fails every one, so there is a limit. */
static bool passes_all_checks(Arena *arena, Search *search, Meter *meter, Point point) {
    if (point_map_get(&search->fully_checked, point))
        return true;

    pthread_mutex_unlock(&search->lock);
    json_t *failure = meter_check_fully(arena, meter, point);
    allow_for_signal(failure);
    pthread_mutex_lock(&search->lock);
    if (!failure) {
        point_map_put(&search->arena, &search->fully_checked, point, 1);
        return true;
    }

    record(search, failure, (Strings){0});
    if (++search->failed_winners == MOST_FAILED_WINNERS) {
        Error err;
        fail(&err, STATUS_CHECK_FAILED, "the best %d configurations all failed the full checks; the last: %s",
             MOST_FAILED_WINNERS, json_get_string(failure, "error"));
        give_up(search, &err);
    }
    return false;
}

/* Returns false if a finalist failed. That is recorded, so that the next race goes without it. */
static bool run_race(Arena *arena, Search *search, Meter *meter) {
    if (!passes_all_checks(arena, search, meter, search->study->best->point))
        return false;

    Points contenders = race_contenders(arena, search->study);
    pthread_mutex_unlock(&search->lock);
    json_t *entries = meter_race(arena, meter, contenders);
    allow_for_signal(json_array_get(entries, contenders.count - 1));
    pthread_mutex_lock(&search->lock);
    wait_out_signal(search);

    bool all_worked = true;
    size_t index;
    json_t *entry;
    json_array_foreach (entries, index, entry)
        if (json_object_get(entry, "error")) {
            record(search, entry, (Strings){0});
            all_worked = false;
        }
    if (!all_worked)
        return false;

    Point winner;
    space_encode(&search->tuning->space, json_object_get(json_array_get(entries, 0), "configuration"), &winner);
    if (!passes_all_checks(arena, search, meter, winner))
        return false;

    Error err;
    if (search->plan->log && !log_add_race(search->plan->log, entries, &err))
        give_up(search, &err);
    else
        study_set_race(search->study, entries);
    return true;
}

static void race_finalists(Search *search, Meter *meter) {
    const Study *study = search->study;
    pthread_mutex_lock(&search->lock);
    search->is_racing = true;

    bool is_settled = study->finalists.count > 0;
    while (!is_settled && study->best && !search->has_failed && keep_baseline(search, meter)) {
        Arena arena = {0};
        is_settled = run_race(&arena, search, meter);
        arena_free(&arena);
    }
    pthread_mutex_unlock(&search->lock);
}

static Progress progress_of(Search *search) {
    const Study *study = search->study;
    double done = (double)(study->evaluations.count - search->count_before), left = study_evaluations_left(study);
    if (!study->tuning->space.count_is_exact)
        left = fmin(left, fmax(study->tuning->space.legal_count - (double)study->evaluations.count, 1));

    double by_count = done > 0 ? left * (clock_seconds() - search->began_at) / done : INFINITY;
    return (Progress){search->is_racing, fmax(fmin(by_count, study->tuning->most_seconds - study->seconds), 0)};
}

static struct timespec time_from_now(double seconds) {
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    long nanoseconds = time.tv_nsec + (long)(seconds * 1e9);
    return (struct timespec){time.tv_sec + nanoseconds / 1000000000, nanoseconds % 1000000000};
}

/* Shows progress, hears from other jobs, and ends the process on a signal without waiting for a kernel to. */
static void *watch_loop(void *context) {
    Search *search = context;
    const SearchWatcher *watcher = &search->plan->watcher;
    uselocale(plain_locale());

    for (double merged_at = clock_seconds();;) {
        /* A strategy may hold the lock for long, while it steps through a vast and nearly empty space. */
        struct timespec deadline = time_from_now(10 * TICK_SECONDS);
        bool is_locked = !pthread_mutex_timedlock(&search->lock, &deadline);
        if (signal_is_pending(search)) {
            if (is_locked)
                watcher->interrupted(watcher->context, search->study);
            pthread_sigmask(SIG_UNBLOCK, &search->signals, NULL);
        }
        if (!is_locked)
            continue;

        Error err;
        bool is_shard = search->plan->log && search->study->strategy->shard.count;
        if (is_shard && clock_seconds() > merged_at + MERGE_SECONDS) {
            if (!log_merge_jobs(search->plan->log, search->study, &err))
                give_up(search, &err);
            merged_at = clock_seconds();
        }
        if (must_stop(search))
            pthread_cond_broadcast(&search->changed);
        if (watcher->progress)
            watcher->progress(watcher->context, search->study, progress_of(search));

        deadline = time_from_now(TICK_SECONDS);
        while (!search->is_over && !pthread_cond_timedwait(&search->changed, &search->lock, &deadline))
            continue;
        bool is_over = search->is_over;
        pthread_mutex_unlock(&search->lock);
        if (is_over)
            return NULL;
    }
}

typedef LIST(pthread_t) Threads;

static void start_thread(Search *search, Threads *threads, void *(*loop)(void *), void *context) {
    pthread_t thread;
    Error err;
    int cause = pthread_create(&thread, NULL, loop, context);
    if (!cause) {
        LIST_PUSH(&search->arena, *threads, thread);
        return;
    }

    fail(&err, STATUS_BAD_INPUT, "cannot start a thread: %s", strerror(cause));
    give_up(search, &err);
}

static void join_all(Threads threads) {
    LIST_EACH (thread, threads)
        pthread_join(*thread, NULL);
}

bool search_run(const SearchPlan *plan, Error *err) {
    Study *study = plan->study;
    const DeviceInfo *first = &plan->devices.items[0].info;
    Search search = {plan,
                     study,
                     study->tuning,
                     .lock = PTHREAD_MUTEX_INITIALIZER,
                     .changed = PTHREAD_COND_INITIALIZER,
                     .processors = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP,
                     .compiler_count = plan->compile_threads,
                     .began_at = clock_seconds(),
                     .seconds_before = study->seconds,
                     .count_before = study->evaluations.count};
    if (!device_capabilities(first)->has_nvidia_stack) /* each compiler then has a worker, with a driver loaded */
        search.compiler_count = MIN(search.compiler_count, MOST_OPENCL_COMPILERS);

    sigemptyset(&search.signals);
    for (size_t i = 0; plan->watcher.interrupted && i < COUNT(ending_signals); i++) {
        struct sigaction action;
        if (!sigaction(ending_signals[i], NULL, &action) && action.sa_handler != SIG_IGN)
            sigaddset(&search.signals, ending_signals[i]);
    }
    sigset_t mask_before;
    pthread_sigmask(SIG_BLOCK, &search.signals, &mask_before);

    Threads compilers = {0}, devices = {0}, watchers = {0};
    pthread_mutex_lock(&search.lock);
    start_thread(&search, &watchers, watch_loop, &search);
    for (unsigned i = 0; i < search.compiler_count; i++)
        start_thread(&search, &compilers, compile_loop, &search);
    for (size_t i = 1; i < plan->devices.count; i++) {
        DeviceTask task = {&search, &plan->devices.items[i]};
        start_thread(&search, &devices, further_device_loop, arena_copy(&search.arena, &task, sizeof task));
    }
    pthread_mutex_unlock(&search.lock);

    Meter meter = {study->tuning, plan->runner, *first, &search.processors};
    measure_loop(&search, &meter, true);
    join_all(devices);
    if (!study->strategy->shard.count)
        race_finalists(&search, &meter);
    arena_free(&meter.arena);
    join_all(compilers);

    pthread_mutex_lock(&search.lock);
    search.is_over = true;
    pthread_cond_broadcast(&search.changed);
    pthread_mutex_unlock(&search.lock);
    join_all(watchers);

    pthread_sigmask(SIG_SETMASK, &mask_before, NULL);
    arena_free(&search.arena);
    if (search.has_failed)
        *err = search.error;
    return !search.has_failed;
}
