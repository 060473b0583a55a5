/* Runs the regions of a fused source as live cases, for `lathe fuse --verify`. */
#include <pthread.h>
#include <stdlib.h>

#include "apply/app_device.h"
#include "fuse/emit/support/probe_calls.h"
#include "hooks/cuda/launch.h"
#include "hooks/cuda/memory.h"
#include "hooks/hooks.h"

/* Where one of the program's arrays lies. Several may share an allocation. */
typedef struct {
    size_t number; /* in the live case */
    uint64_t offset_bytes;
} ProbedArray;

struct LatheProbeCase {
    Arena arena;
    AppQueue queue;
    LiveSubject subject;
    LiveCase *live;
    ProbedArray *arrays;
    bool *has_unstored; /* by the live case's arrays */
    bool has_failed;
    Error err;
};

typedef struct {
    LatheProbeCase *probed;
    LatheProbeWork work;
} ProgramWork;

/* A rehearsal runs other regions, which have cases of their own. */
static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

static void enter(LatheProbeCase *probed) {
    pthread_mutex_lock(&lock);
    probed->queue.backend->enter(&probed->queue);
}

static void leave(LatheProbeCase *probed, bool is_ok) {
    if (!is_ok && !probed->has_failed)
        ledger_note(NOTE_FAILED, "%s", probed->err.message);
    probed->has_failed |= !is_ok;

    probed->queue.backend->leave(&probed->queue);
    pthread_mutex_unlock(&lock);
}

static bool enqueue_work(void *context, size_t step, Error *err) {
    const ProgramWork *own = context;
    const AppQueue *queue = &own->probed->queue;
    (void)step, (void)err;

    queue->backend->leave(queue);
    own->work.run(own->work.context);
    queue->backend->enter(queue);
    return true;
}

static LiveSteps as_steps(LatheProbeCase *probed, LatheProbeWork work) {
    ProgramWork *own = NEW(&probed->arena, ProgramWork);
    *own = (ProgramWork){probed, work};
    return (LiveSteps){1, enqueue_work, own};
}

static bool find_memory(LatheProbeCase *probed, const LatheProbeArray *array, Allocation *found) {
    Place place = {NULL, (uintptr_t)array->pointer};
    *found = (Allocation){place, array->variable_bytes};
    if (array->variable_bytes)
        return true;

    if (probed->queue.backend->route == ROUTE_CUDA)
        cuda_note_pointers(&array->pointer, sizeof array->pointer);
    return probed->queue.backend->find_allocation(&probed->queue, place, found) ||
           fail(&probed->err, STATUS_BAD_INPUT, "an array is in no allocation of CUDA's");
}

static bool add_array(LatheProbeCase *probed, const LatheProbeArray *array, ProbedArray *place) {
    Allocation found;
    if (!find_memory(probed, array, &found))
        return false;

    LiveSubject *subject = &probed->subject;
    size_t number = 0;
    while (number < subject->arrays.count && subject->arrays.items[number].memory.address != found.start.address)
        number++;
    if (number == subject->arrays.count)
        LIST_PUSH(&probed->arena, subject->arrays, (LiveArray){"an array", app_memory(found)});

    /* The new kernels have other blocks, so their atomics come in another order even where the original's is fixed. */
    if (array->is_atomic && array->float_bytes && found.size_bytes % array->float_bytes == 0)
        subject->arrays.items[number] =
            (LiveArray){"an array", app_memory(found), array->float_bytes, true, LATHE_UNORDERED_SHARE};

    probed->has_unstored[number] |= !array->is_stored;
    *place = (ProbedArray){number, (uintptr_t)array->pointer - found.start.address};
    return true;
}

static void close_case(LatheProbeCase *probed) {
    enter(probed);
    arena_free(&probed->arena);
    leave(probed, true);
    free(probed);
}

static LatheProbeCase *open_case(const LatheProbeArray *arrays, size_t count, LatheProbeWork original) {
    AppQueue queue = translated_latest_queue();
    if (!queue.backend && !cuda_has_driver())
        return NULL;

    LatheProbeCase *probed = must_allocate(sizeof *probed);
    probed->queue = queue.backend ? queue : cuda_current_queue(NULL, false);
    probed->subject = (LiveSubject){.original = as_steps(probed, original), .may_save_on_host = true};
    probed->arrays = NEW_ARRAY(&probed->arena, ProbedArray, count + 1);
    probed->has_unstored = NEW_ARRAY(&probed->arena, bool, count + 1);

    enter(probed);
    size_t added = 0;
    while (added < count && add_array(probed, &arrays[added], &probed->arrays[added]))
        added++;
    if (added == count)
        probed->live = live_case_open(&probed->arena, app_device(&probed->queue), &probed->subject, &probed->err);
    leave(probed, probed->live != NULL);
    if (probed->live)
        return probed;

    close_case(probed);
    return NULL;
}

static void expect(LatheProbeCase *probed) {
    enter(probed);
    leave(probed, live_case_expect(probed->live, &probed->err) && live_case_restore(probed->live, &probed->err));
}

static void rehearse(LatheProbeCase *probed, LatheProbeWork work) {
    work.run(work.context);
    enter(probed);
    leave(probed,
          probed->queue.backend->wait(&probed->queue, &probed->err) && live_case_restore(probed->live, &probed->err));
}

static void race(LatheProbeCase *probed, LatheProbeWork work, double seconds[2]) {
    LiveSteps lists[] = {probed->subject.original, as_steps(probed, work)};
    LiveTime times[COUNT(lists)] = {0};
    enter(probed);
    leave(probed, live_case_time(probed->live, lists, COUNT(lists), false, times, &probed->err) &&
                      live_case_restore(probed->live, &probed->err));

    for (size_t i = 0; i < COUNT(lists); i++)
        seconds[i] = times[i].seconds;
}

static const char *judge(LatheProbeCase *probed, size_t index, const void *pointer) {
    static const char *const words[] = {
        [LIVE_SAME] = "same", [LIVE_CLOSE] = "close", [LIVE_VARIES] = "varies", [LIVE_DIFFERS] = "differs"};
    const ProbedArray *array = &probed->arrays[index];
    if (probed->has_failed)
        return "unknown";
    if (probed->has_unstored[array->number])
        return NULL;

    Memory now = probed->subject.arrays.items[array->number].memory;
    now.address = (uintptr_t)pointer - array->offset_bytes;

    LiveVerdict verdict = LIVE_DIFFERS;
    enter(probed);
    leave(probed, live_case_judge(probed->live, array->number, now, &verdict, &probed->err));
    return probed->has_failed ? "unknown" : words[verdict];
}

EXPORT const LatheProbeCalls LATHE_PROBE_CALLS = {open_case, expect, rehearse, race, judge, close_case};
