/* Compiles a suite's kernels on every core, into the caches that the worker then finds them in. */
#include "base/parallel.h"
#include "base/process.h"
#include "bench/bench.h"
#include "tune/build_ahead.h"

typedef struct {
    const SuiteKernel *kernel;
    Case subject;
    Error err;
} CompileTask;

typedef struct {
    const BenchSettings *settings;
    const DeviceInfo *device;
    LIST(CompileTask) tasks;
    AheadBuilder *builders; /* one for each thread */
} Backlog;

/* A kernel's code is taken to be the same at every size, but for those where it is tuned. Host functions take the
 * longest, so they go first. */
static void add_tasks(Arena *arena, Backlog *backlog) {
    const BenchSettings *settings = backlog->settings;
    for (int host_turn = 1; host_turn >= 0; host_turn--)
        LIST_EACH (kernel, settings->kernels)
            LIST_EACH (size, settings->sizes) {
                TunedKey key = {*kernel, backlog->device, size};
                bool is_host_function = case_get(&(*kernel)->keys, "host") != NULL;
                bool has_own_code = size == settings->sizes.items || tuned_find(settings->tuned, key);
                if (is_host_function == host_turn && has_own_code)
                    LIST_PUSH(arena, backlog->tasks,
                              (CompileTask){*kernel, bench_case(arena, settings, settings->data.items, key)});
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

/* A failure stays with its task, and the others go on. */
static bool compile_task(void *context, size_t index, unsigned thread, Error *err) {
    (void)thread, (void)err;
    const Backlog *backlog = context;
    CompileTask *task = &backlog->tasks.items[index];
    Arena arena = {0};
    Strings files;
    if (build_ahead(&arena, &(AheadBuilder){backlog->device}, &task->subject, AHEAD_COMPILE, &files, &task->err))
        task->err.status = STATUS_OK;
    arena_free(&arena);
    return true;
}

bool bench_compile(const BenchSettings *settings, const DeviceInfo *target, Error *err) {
    Arena arena = {0};
    Backlog backlog = {settings, target};
    add_tasks(&arena, &backlog);
    share_out_checkers(&arena, &backlog);
    parallel_for(backlog.tasks.count, processor_count(), compile_task, &backlog, err);

    bool is_compiled = true;
    LIST_EACH (task, backlog.tasks) {
        bool is_skipped = task->err.status == STATUS_BAD_INPUT && case_get(&task->subject, "require");
        if (is_compiled && task->err.status != STATUS_OK && !is_skipped)
            is_compiled = fail(err, task->err.status, "%s: %s", task->kernel->name, task->err.message);
    }
    arena_free(&arena);
    return is_compiled;
}

static bool build_task(void *context, size_t index, unsigned thread, Error *err) {
    const Backlog *backlog = context;
    const BenchSettings *settings = backlog->settings;
    Arena arena = {0};
    LIST_EACH (size, settings->sizes) {
        TunedKey key = {backlog->tasks.items[index].kernel, backlog->device, size};
        Case subject = bench_case(&arena, settings, settings->data.items, key);
        bool is_first = size == settings->sizes.items, is_host_function = case_get(&subject, "host") != NULL;

        /* A host function may launch other kernels at another size. */
        if (!is_first && !is_host_function)
            continue;

        /* Checking twice costs little at the first of several sizes, which is as a rule the smallest. */
        AheadDepth depth = is_first && settings->sizes.count > 1 ? AHEAD_CHECK : AHEAD_LAUNCH;
        Strings files;
        build_ahead(&arena, &backlog->builders[thread], &subject, depth, &files, err);
    }
    arena_free(&arena);
    return true;
}

void bench_build(const BenchSettings *settings, const DeviceInfo *device) {
    Arena arena = {0};
    unsigned thread_count = processor_count();
    Backlog backlog = {settings, device, .builders = NEW_ARRAY(&arena, AheadBuilder, thread_count)};
    for (unsigned thread = 0; thread < thread_count; thread++)
        backlog.builders[thread] = (AheadBuilder){device, settings->runner};

    Error later; /* it comes again when the kernel is prepared, and is reported then */
    add_tasks(&arena, &backlog);
    parallel_for(backlog.tasks.count, thread_count, build_task, &backlog, &later);

    for (unsigned thread = 0; thread < thread_count; thread++)
        ahead_builder_close(&backlog.builders[thread]);
    arena_free(&arena);
}
