/* Compiles a suite's kernels on every core, into the caches that the worker then finds them in. */
#include <pthread.h>
#include <stdatomic.h>

#include "base/process.h"
#include "bench/bench.h"

typedef struct {
    const SuiteKernel *kernel;
    Case subject;
    Error err;
} Task;

typedef struct {
    const BenchSettings *settings;
    const DeviceInfo *device;
    LIST(Task) tasks;
    atomic_size_t next;
} Backlog;

/* A kernel's code is taken to be the same at every size, but for those where it is tuned. Host functions take the
 * longest, so they go first. */
static void add_tasks(Arena *arena, Backlog *backlog) {
    const BenchSettings *settings = backlog->settings;
    for (int host_turn = 1; host_turn >= 0; host_turn--)
        LIST_EACH (kernel, settings->kernels)
            LIST_EACH (size, settings->sizes) {
                TunedKey key = {*kernel, backlog->device, size};
                if ((case_get(&(*kernel)->keys, "host") != NULL) == host_turn &&
                    (size == settings->sizes.items || tuned_find(settings->tuned, key)))
                    LIST_PUSH(arena, backlog->tasks,
                              (Task){*kernel, bench_case(arena, settings, settings->data.items, key)});
            }
    bench_tell(settings, "compiling %zu kernels", backlog->tasks.count);
}

/* Threads that met the same checker at once would each compile it. It goes to one task, and a host function, which is
 * slow enough by itself, gets it last. */
static void share_out_checkers(Arena *arena, Backlog *backlog) {
    Strings taken = {0};
    for (int host_turn = 0; host_turn <= 1; host_turn++)
        LIST_EACH (task, backlog->tasks) {
            const json_t *checker = case_get(&task->subject, "checker");
            if (!checker || (case_get(&task->subject, "host") != NULL) != host_turn)
                continue;
            const char *text = json_compact(arena, checker);
            if (strings_contain(taken, text))
                case_set(&task->subject, "checker", NULL);
            else
                LIST_PUSH(arena, taken, text);
        }
}

static Task *take_task(Backlog *backlog) {
    size_t i = backlog->next++;
    return i < backlog->tasks.count ? &backlog->tasks.items[i] : NULL;
}

static void work_on_every_core(Arena *arena, Backlog *backlog, void *(*work)(void *backlog)) {
    size_t helpers = 0, wanted = MIN(processor_count(), backlog->tasks.count);
    pthread_t *threads = NEW_ARRAY(arena, pthread_t, wanted);
    while (helpers + 1 < wanted && pthread_create(&threads[helpers], NULL, work, backlog) == 0)
        helpers++;
    work(backlog);
    while (helpers > 0)
        pthread_join(threads[--helpers], NULL);
}

static void *compile_tasks(void *context) {
    Backlog *backlog = context;
    for (Task *task; (task = take_task(backlog));) {
        Arena arena = {0};
        if (case_precompile(&arena, &task->subject, backlog->device, NULL, &task->err))
            task->err.status = STATUS_OK;
        arena_free(&arena);
    }
    return NULL;
}

bool bench_compile(const BenchSettings *settings, const DeviceInfo *target, Error *err) {
    Arena arena = {0};
    Backlog backlog = {settings, target};
    add_tasks(&arena, &backlog);
    share_out_checkers(&arena, &backlog);
    work_on_every_core(&arena, &backlog, compile_tasks);
    bool is_compiled = true;
    LIST_EACH (task, backlog.tasks) {
        bool is_skipped = task->err.status == STATUS_BAD_INPUT && case_get(&task->subject, "require");
        if (is_compiled && task->err.status != STATUS_OK && !is_skipped)
            is_compiled = fail(err, task->err.status, "%s: %s", task->kernel->name, task->err.message);
    }
    arena_free(&arena);
    return is_compiled;
}

/* A failure here comes again when the kernel is prepared, and is reported then. */
static void *build_tasks(void *context) {
    Backlog *backlog = context;
    const BenchSettings *settings = backlog->settings;
    Error later;
    Runner *runner = runner_open(&settings->runner, &later);
    if (!runner)
        return NULL;
    for (Task *task; (task = take_task(backlog));) {
        Arena arena = {0};
        LIST_EACH (size, settings->sizes) {
            Case subject =
                bench_case(&arena, settings, settings->data.items, (TunedKey){task->kernel, backlog->device, size});
            /* A host function may launch other kernels at another size. */
            if (size == settings->sizes.items || case_get(&subject, "host"))
                trial_launch(trial_prepare(&arena, runner, &subject, NULL), 1, false);
        }
        arena_free(&arena);
    }
    runner_close(runner);
    return NULL;
}

void bench_build(const BenchSettings *settings, const DeviceInfo *device) {
    Arena arena = {0};
    Backlog backlog = {settings, device};
    add_tasks(&arena, &backlog);
    work_on_every_core(&arena, &backlog, build_tasks);
    arena_free(&arena);
}
