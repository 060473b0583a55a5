#include "device/cuda/cupti.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/library.h"
#include "device/toolkit.h"

enum { KIND_COPY = 1, KIND_FILL = 2, KIND_CONCURRENT_KERNEL = 10, EVEN_IF_INCOMPLETE = 1, FLUSH_PERIOD_NS = 100000000 };
static const int kinds[] = {KIND_CONCURRENT_KERNEL, KIND_COPY, KIND_FILL};

typedef void BufferWanted(uint8_t **buffer, size_t *size_bytes, size_t *most_records);
typedef void BufferFilled(void *context, uint32_t stream, uint8_t *buffer, size_t size_bytes, size_t valid_bytes);

typedef struct {
    int (*GetResultString)(int code, const char **text);
    int (*ActivityRegisterCallbacks)(BufferWanted *wanted, BufferFilled *filled);
    int (*ActivityEnable)(int kind);
    int (*ActivityDisable)(int kind);
    int (*ActivityFlushAll)(uint32_t flags);
    int (*ActivityGetNumDroppedRecords)(void *context, uint32_t stream, size_t *count);
    int (*ActivityGetNextRecord)(uint8_t *buffer, size_t valid_bytes, CuptiRecord **record);
} Cupti;

static Cupti cupti;
static CuptiWatcher watcher;

/* CUPTI delivers records on any thread, and for the whole process. */
static struct {
    pthread_mutex_t lock;
    Arena arena;
    LIST(Interval) intervals;
} gathered = {PTHREAD_MUTEX_INITIALIZER};

static void give_buffer(uint8_t **buffer, size_t *size_bytes, size_t *most_records) {
    size_t wanted_bytes = watcher ? 1 << 20 : 32 << 10;
    *buffer = malloc(wanted_bytes);
    *size_bytes = *buffer ? wanted_bytes : 0;
    *most_records = 0;
}

static void take_buffer(void *context, uint32_t stream, uint8_t *buffer, size_t size_bytes, size_t valid_bytes) {
    (void)context, (void)stream, (void)size_bytes;
    pthread_mutex_lock(&gathered.lock);
    for (CuptiRecord *record = NULL; valid_bytes && cupti.ActivityGetNextRecord(buffer, valid_bytes, &record) == 0;)
        if (watcher && record->kind == KIND_CONCURRENT_KERNEL)
            watcher(record);
        else if (record->kind == KIND_CONCURRENT_KERNEL || record->kind == KIND_COPY || record->kind == KIND_FILL)
            LIST_PUSH(&gathered.arena, gathered.intervals, (Interval){record->start_ns, record->end_ns});
    pthread_mutex_unlock(&gathered.lock);
    free(buffer);
}

static bool check(int code, Error *err) {
    const char *text = "an unknown error";
    if (code)
        cupti.GetResultString(code, &text);
    return !code || fail(err, STATUS_LAUNCH_FAILED, "CUPTI cannot time this: %s", text);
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
    };
    Arena arena = {0};
    bool ok = library_load("CUPTI", toolkit_library(&arena, "cupti"), symbols, COUNT(symbols), &cupti, err);
    arena_free(&arena);
    return ok;
}

bool cupti_begin(Error *err) {
    static bool is_registered;
    if (!is_registered && !check(cupti.ActivityRegisterCallbacks(give_buffer, take_buffer), err))
        return false;
    is_registered = true;
    for (size_t i = 0; i < COUNT(kinds); i++)
        if (!check(cupti.ActivityEnable(kinds[i]), err))
            return false;
    return true;
}

static int by_start(const void *a, const void *b) {
    uint64_t first = ((const Interval *)a)->start_ns, second = ((const Interval *)b)->start_ns;
    return (first > second) - (first < second);
}

bool cupti_end(Arena *arena, Timeline *timeline, Error *err) {
    bool ok = check(cupti.ActivityFlushAll(EVEN_IF_INCOMPLETE), err);
    for (size_t i = 0; i < COUNT(kinds); i++)
        cupti.ActivityDisable(kinds[i]);
    pthread_mutex_lock(&gathered.lock);
    if (gathered.intervals.count)
        qsort(gathered.intervals.items, gathered.intervals.count, sizeof(Interval), by_start);
    size_t lost_count = 0;
    cupti.ActivityGetNumDroppedRecords(NULL, 0, &lost_count);
    LIST_EACH (interval, gathered.intervals) {
        lost_count += !interval->start_ns || interval->end_ns < interval->start_ns;
        if (timeline)
            LIST_PUSH(arena, timeline->intervals, *interval);
    }
    arena_free(&gathered.arena);
    memset(&gathered.intervals, 0, sizeof gathered.intervals);
    pthread_mutex_unlock(&gathered.lock);
    return ok && (!lost_count || fail(err, STATUS_LAUNCH_FAILED,
                                      "CUPTI lost the time of a launch; LATHE_TIMER=events does without it"));
}

static struct {
    pthread_mutex_t lock;
    pid_t process; /* 0 once it exits; a forked child has no part in this */
} flushing = {PTHREAD_MUTEX_INITIALIZER};

/* CUPTI keeps records until a buffer is full, so a process that is killed, as servers are, would take most with it. */
static void *flush_often(void *unused) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL); /* the application's own threads take its signals */
    for (bool is_running = true; is_running;) {
        nanosleep(&(struct timespec){.tv_nsec = FLUSH_PERIOD_NS}, NULL);
        pthread_mutex_lock(&flushing.lock);
        if ((is_running = flushing.process != 0))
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
    cupti.ActivityFlushAll(EVEN_IF_INCOMPLETE);
    pthread_mutex_unlock(&flushing.lock);
}

bool cupti_watch_kernels(CuptiWatcher function, Error *err) {
    pthread_t thread;
    watcher = function;
    flushing.process = getpid();
    return check(cupti.ActivityRegisterCallbacks(give_buffer, take_buffer), err) &&
           check(cupti.ActivityEnable(KIND_CONCURRENT_KERNEL), err) &&
           ((!atexit(flush_last) && !pthread_create(&thread, NULL, flush_often, NULL) && !pthread_detach(thread)) ||
            fail(err, STATUS_LAUNCH_FAILED, "too few resources to collect the times"));
}
