#include "device/cuda/cupti.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/library.h"
#include "device/cuda/constants.h"
#include "device/toolkit.h"

enum {
    STEP_ID_KIND = CUPTI_EXTERNAL_CORRELATION_KIND_CUSTOM2, /* PyTorch's profiler uses the first two custom kinds */
    FLUSH_PERIOD_NS = 100000000,
};

static const int work_kinds[] = {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY,
                                 CUPTI_ACTIVITY_KIND_MEMSET};
/* CUPTI ties work to an external id only through the records of calls. Those slow the host, so they are asked for only
 * once a span has a second step. */
static const int step_kinds[] = {CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION, CUPTI_ACTIVITY_KIND_DRIVER,
                                 CUPTI_ACTIVITY_KIND_RUNTIME};

typedef struct {
    int (*GetResultString)(int code, const char **text);
    int (*ActivityRegisterCallbacks)(CuptiBufferWanted *wanted, CuptiBufferFilled *filled);
    int (*ActivityEnable)(int kind);
    int (*ActivityDisable)(int kind);
    int (*ActivityFlushAll)(uint32_t flags);
    int (*ActivityGetNumDroppedRecords)(void *context, uint32_t stream, size_t *count);
    int (*ActivityGetNextRecord)(uint8_t *buffer, size_t valid_bytes, CuptiRecord **record);
    int (*ActivityPushExternalCorrelationId)(int kind, uint64_t id);
    int (*ActivityPopExternalCorrelationId)(int kind, uint64_t *id);
} Cupti;

static Cupti cupti;
static CuptiWatcher watcher;

typedef struct {
    Interval interval;
    uint32_t correlation;
} RecordedWork;

typedef struct {
    uint32_t correlation, step;
} RecordedCall;

/* CUPTI delivers records on any thread, and for the whole process. */
static struct {
    pthread_mutex_t lock;
    Arena arena;
    const char *ignored_symbol;
    LIST(RecordedWork) work;
    LIST(RecordedCall) calls;
} gathered = {PTHREAD_MUTEX_INITIALIZER};

static struct {
    bool is_pushed;
    int failure;
} steps;

static void give_buffer(uint8_t **buffer, size_t *size_bytes, size_t *most_records) {
    size_t wanted_bytes = watcher ? 1 << 20 : 32 << 10;
    *buffer = malloc(wanted_bytes);
    *size_bytes = *buffer ? wanted_bytes : 0;
    *most_records = 0;
}

static void gather(const CuptiRecord *record) {
    if (record->kind == CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION) {
        const CuptiExternalRecord *call = (const CuptiExternalRecord *)record;
        if (call->external_kind == STEP_ID_KIND)
            LIST_PUSH(&gathered.arena, gathered.calls, (RecordedCall){call->correlation, (uint32_t)call->external_id});
    } else if (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY || record->kind == CUPTI_ACTIVITY_KIND_MEMSET) {
        RecordedWork work = {{record->start_ns, record->end_ns}, record->transfer_correlation};
        LIST_PUSH(&gathered.arena, gathered.work, work);
    } else if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
        bool is_ignored = gathered.ignored_symbol && equal(record->symbol, gathered.ignored_symbol);
        RecordedWork work = {{record->start_ns, record->end_ns}, record->correlation};
        if (!is_ignored)
            LIST_PUSH(&gathered.arena, gathered.work, work);
    }
}

static void take_buffer(void *context, uint32_t stream, uint8_t *buffer, size_t size_bytes, size_t valid_bytes) {
    (void)context, (void)stream, (void)size_bytes;
    pthread_mutex_lock(&gathered.lock);
    CuptiRecord *record = NULL;
    while (valid_bytes && cupti.ActivityGetNextRecord(buffer, valid_bytes, &record) == 0) {
        if (!watcher)
            gather(record);
        else if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
            watcher(record);
    }
    pthread_mutex_unlock(&gathered.lock);

    free(buffer);
}

static bool check(int code, Error *err) {
    if (!code)
        return true;

    const char *text = "an unknown error";
    cupti.GetResultString(code, &text);
    return fail(err, STATUS_LAUNCH_FAILED, "CUPTI cannot time this: %s", text);
}

bool cupti_load(Error *err) {
#define SYMBOL(name)                                                                                                   \
    { "cupti" #name, offsetof(Cupti, name) }
    static const LibrarySymbol symbols[] = {
        SYMBOL(GetResultString),
        SYMBOL(ActivityRegisterCallbacks),
        SYMBOL(ActivityEnable),
        SYMBOL(ActivityDisable),
        SYMBOL(ActivityFlushAll),
        SYMBOL(ActivityGetNextRecord),
        SYMBOL(ActivityGetNumDroppedRecords),
        SYMBOL(ActivityPushExternalCorrelationId),
        SYMBOL(ActivityPopExternalCorrelationId),
    };

    Arena arena = {0};
    bool ok = library_load("CUPTI", toolkit_library(&arena, "cupti"), symbols, COUNT(symbols), &cupti, err);
    arena_free(&arena);
    return ok;
}

static int enable(const int *kinds, size_t count) {
    int code = 0;
    for (size_t i = 0; i < count && !code; i++)
        code = cupti.ActivityEnable(kinds[i]);
    return code;
}

static void disable(const int *kinds, size_t count) {
    for (size_t i = 0; i < count; i++)
        cupti.ActivityDisable(kinds[i]);
}

bool cupti_begin(const char *ignored_symbol, Error *err) {
    static bool is_registered;
    if (!is_registered && !check(cupti.ActivityRegisterCallbacks(give_buffer, take_buffer), err))
        return false;
    is_registered = true;

    pthread_mutex_lock(&gathered.lock);
    gathered.ignored_symbol = ignored_symbol;
    pthread_mutex_unlock(&gathered.lock);

    steps.failure = 0;
    return check(enable(work_kinds, COUNT(work_kinds)), err);
}

static void pop_step(void) {
    uint64_t popped;
    cupti.ActivityPopExternalCorrelationId(STEP_ID_KIND, &popped);
}

void cupti_set_step(uint32_t step) {
    if (steps.failure)
        return;

    if (steps.is_pushed)
        pop_step();
    else
        steps.failure = enable(step_kinds, COUNT(step_kinds));

    steps.is_pushed = true;
    if (!steps.failure)
        steps.failure = cupti.ActivityPushExternalCorrelationId(STEP_ID_KIND, step);
}

static int by_start(const void *a, const void *b) {
    uint64_t first = ((const RecordedWork *)a)->interval.start_ns;
    uint64_t second = ((const RecordedWork *)b)->interval.start_ns;
    return (first > second) - (first < second);
}

static int by_correlation(const void *a, const void *b) {
    uint32_t first = ((const RecordedCall *)a)->correlation, second = ((const RecordedCall *)b)->correlation;
    return (first > second) - (first < second);
}

/* Work that was queued before any step was set has no call, and belongs to step 0. */
static uint32_t step_of(const RecordedWork *work) {
    if (!gathered.calls.count)
        return 0;

    RecordedCall key = {.correlation = work->correlation};
    const RecordedCall *call = bsearch(&key, gathered.calls.items, gathered.calls.count, sizeof key, by_correlation);
    return call ? call->step : 0;
}

/* Empties `gathered`. Returns how many records have no usable times. */
static size_t take_intervals(Arena *arena, Timeline *timeline) {
    pthread_mutex_lock(&gathered.lock);
    if (gathered.work.count)
        qsort(gathered.work.items, gathered.work.count, sizeof(RecordedWork), by_start);
    if (gathered.calls.count)
        qsort(gathered.calls.items, gathered.calls.count, sizeof(RecordedCall), by_correlation);

    size_t lost_count = 0;
    LIST_EACH (work, gathered.work) {
        Interval interval = {work->interval.start_ns, work->interval.end_ns, step_of(work)};
        lost_count += !interval.start_ns || interval.end_ns < interval.start_ns;
        if (timeline)
            LIST_PUSH(arena, timeline->intervals, interval);
    }

    arena_free(&gathered.arena);
    memset(&gathered.work, 0, sizeof gathered.work);
    memset(&gathered.calls, 0, sizeof gathered.calls);
    pthread_mutex_unlock(&gathered.lock);
    return lost_count;
}

bool cupti_end(Arena *arena, Timeline *timeline, Error *err) {
    int code = cupti.ActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    disable(work_kinds, COUNT(work_kinds));
    if (steps.is_pushed) {
        pop_step();
        disable(step_kinds, COUNT(step_kinds));
        steps.is_pushed = false;
    }

    size_t lost_count = 0;
    cupti.ActivityGetNumDroppedRecords(NULL, 0, &lost_count);
    lost_count += take_intervals(arena, timeline);

    if (!check(code, err) || !check(steps.failure, err))
        return false;
    return !lost_count ||
           fail(err, STATUS_LAUNCH_FAILED, "CUPTI lost the time of a launch; LATHE_TIMER=events does without it");
}

static struct {
    pthread_mutex_t lock;
    pid_t process; /* 0 once it exits; a forked child has no part in this */
} flushing = {PTHREAD_MUTEX_INITIALIZER};

/* CUPTI keeps records until a buffer is full, so a process that is killed, as servers are, would lose most of them. */
static void *flush_often(void *unused) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL); /* the application's own threads take its signals */

    bool is_running = true;
    while (is_running) {
        nanosleep(&(struct timespec){.tv_nsec = FLUSH_PERIOD_NS}, NULL);
        pthread_mutex_lock(&flushing.lock);
        is_running = flushing.process != 0;
        if (is_running)
            cupti.ActivityFlushAll(0);
        pthread_mutex_unlock(&flushing.lock);
    }
    return unused;
}

static void flush_last(void) {
    if (flushing.process != getpid())
        return;

    pthread_mutex_lock(&flushing.lock);
    flushing.process = 0;
    cupti.ActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    pthread_mutex_unlock(&flushing.lock);
}

bool cupti_watch_kernels(CuptiWatcher function, Error *err) {
    watcher = function;
    flushing.process = getpid();
    if (!check(cupti.ActivityRegisterCallbacks(give_buffer, take_buffer), err))
        return false;
    if (!check(cupti.ActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL), err))
        return false;

    pthread_t thread;
    if (atexit(flush_last) != 0 || pthread_create(&thread, NULL, flush_often, NULL) != 0)
        return fail(err, STATUS_LAUNCH_FAILED, "too few resources to collect the times");
    pthread_detach(thread);
    return true;
}
