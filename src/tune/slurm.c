#include "tune/slurm.h"

#include <ctype.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/process.h"

enum { MOST_SUBMISSIONS = 4, MOST_FAILED_POLLS = 10, LOST = -1, MOST_OUTPUT_BYTES = 1 << 30 };
static const char MERGE[] = "merge";

typedef struct {
    Arena *arena;
    const SlurmPlan *plan;
    const char *queued_path; /* holds the id of the submission being waited for: NUMBER or NUMBER;CLUSTER */
    Error *err;
} Cluster;

static const char *job_file(const Cluster *cluster, const char *job, const char *extension) {
    return arena_format(cluster->arena, "%s/%s.%s", cluster->plan->folder, job, extension);
}

static int exit_code_of(const Cluster *cluster, const char *job) {
    Error ignored;
    const char *text = file_read_text(cluster->arena, job_file(cluster, job, "status"), 64, &ignored);
    if (!text)
        return LOST;

    char *end;
    long code = strtol(text, &end, 10);
    return end == text || code > 128 ? LOST : (int)code;
}

static bool run_tool(Arena *arena, Strings argv, Outcome *outcome, Error *err) {
    if (!process_run(arena, &(Command){argv, .timeout_seconds = 300}, outcome, err))
        return error_append(err, "; --slurm needs Slurm's commands on PATH");
    return !outcome->exit_code || fail(err, STATUS_BAD_INPUT, "%s failed: %s", argv.items[0], outcome->errors.data);
}

/* Ends a command with the job's number. A job on another cluster is unknown unless that cluster is named. */
static void add_job_id(Arena *arena, Strings *argv, const char *option, const char *id) {
    Strings parts = split(arena, id, ';');
    if (parts.count > 1)
        LIST_PUSH(arena, *argv, arena_format(arena, "--clusters=%s", parts.items[1]));
    if (option)
        LIST_PUSH(arena, *argv, option);
    LIST_PUSH(arena, *argv, parts.items[0]);
}

/* With --clusters, squeue prints a line such as "CLUSTER: gpus" even if it lists no job. */
static bool lists_a_job(Arena *arena, const char *output) {
    Strings lines = split(arena, output, '\n');
    LIST_EACH (line, lines)
        if (isdigit((unsigned char)(*line)[strspn(*line, " ")]))
            return true;
    return false;
}

/* From the output of sbatch --parsable, where a site's wrapper may have printed other lines. NULL if there is none. */
static const char *submitted_id(Arena *arena, const char *output) {
    Strings lines = split(arena, output, '\n');
    LIST_EACH (line, lines) {
        const char *id = trimmed(arena, *line, strlen(*line));
        size_t digits = strspn(id, "0123456789");
        if (digits && (!id[digits] || id[digits] == ';'))
            return id;
    }
    return NULL;
}

/* Sleeps with the ending signals blocked. If one comes, it cancels the jobs and then lets the signal act. */
static void pause_or_cancel(const Cluster *cluster, const char *id, double seconds) {
    static const int endings[] = {SIGINT, SIGTERM};
    sigset_t signals, before;
    sigemptyset(&signals);
    for (size_t i = 0; i < COUNT(endings); i++) {
        struct sigaction action;
        if (!sigaction(endings[i], NULL, &action) && action.sa_handler != SIG_IGN)
            sigaddset(&signals, endings[i]);
    }

    sigprocmask(SIG_BLOCK, &signals, &before);
    long nanoseconds = (long)(seconds * 1e9);
    int caught = sigtimedwait(&signals, NULL, &(struct timespec){nanoseconds / 1000000000, nanoseconds % 1000000000});
    if (caught > 0) {
        Strings argv = {0};
        Outcome outcome;
        STRINGS_ADD(cluster->arena, &argv, "scancel");
        add_job_id(cluster->arena, &argv, NULL, id);

        if (run_tool(cluster->arena, argv, &outcome, cluster->err))
            cluster->plan->report("cancelled the jobs; the same command resumes");
        else
            cluster->plan->report(cluster->err->message);
        raise(caught);
    }
    sigprocmask(SIG_SETMASK, &before, NULL);
}

static bool wait_for(const Cluster *cluster, const char *id) {
    double pause_seconds = 0.25;
    for (int failures = 0; failures < MOST_FAILED_POLLS;) {
        Arena arena = {0};
        Strings argv = {0};
        Outcome outcome = {.errors = {""}};
        STRINGS_ADD(&arena, &argv, "squeue", "--noheader", "--format=%i");
        add_job_id(&arena, &argv, "--jobs", id);
        bool answered = run_tool(&arena, argv, &outcome, cluster->err);

        /* Slurm forgets a job some minutes after its end. */
        bool has_ended = answered ? !lists_a_job(&arena, outcome.output.data)
                                  : strstr(outcome.errors.data, "Invalid job id") != NULL;
        arena_free(&arena);
        if (has_ended) {
            unlink(cluster->queued_path);
            return true;
        }

        failures = answered ? 0 : failures + 1;
        pause_or_cancel(cluster, id, pause_seconds);
        pause_seconds = MIN(pause_seconds * 1.15, 20);
    }
    return false;
}

static bool submit_and_wait(const Cluster *cluster, Strings jobs) {
    Arena *arena = cluster->arena;
    const SlurmPlan *plan = cluster->plan;
    bool merges = equal(jobs.items[0], MERGE);
    LIST_EACH (job, jobs)
        unlink(job_file(cluster, *job, "status"));

    Strings argv = {0};
    /* In a name for Slurm, %% is a percent sign. */
    const char *folder = replace_all(arena, plan->folder, "%", "%%");
    STRINGS_ADD(arena, &argv, "sbatch", "--parsable", arena_format(arena, "--job-name=lathe-%s", plan->argv.items[1]),
                arena_format(arena, "--output=%s/slurm-%%j.txt", folder));
    strings_add_all(arena, &argv, plan->sbatch_options);
    if (!merges)
        LIST_PUSH(arena, argv, arena_format(arena, "--array=%s", strings_join(arena, jobs, ",")));
    STRINGS_ADD(arena, &argv, install_path(arena, "share/lathe/tune-job.sh"), plan->folder,
                arena_format(arena, "%u", merges ? 0 : plan->job_count));
    strings_add_all(arena, &argv, plan->argv);

    Outcome outcome;
    if (!run_tool(arena, argv, &outcome, cluster->err))
        return false;
    const char *id = submitted_id(arena, outcome.output.data);
    if (!id)
        return fail(cluster->err, STATUS_BAD_INPUT, "sbatch gave no job id: %s", outcome.output.data);

    if (merges)
        plan->report(arena_format(arena, "submitted job %s to merge the logs", id));
    else
        plan->report(arena_format(arena, "submitted job %s with %zu of %u shards", id, jobs.count, plan->job_count));
    return file_write_text(cluster->queued_path, id, cluster->err) && wait_for(cluster, id);
}

/* Leaves in `jobs` those that were lost every time. */
static bool run_until_done(const Cluster *cluster, Strings *jobs) {
    for (int submission = 0; jobs->count && submission < MOST_SUBMISSIONS; submission++) {
        if (submission)
            cluster->plan->report(
                arena_format(cluster->arena, "lost, and run again: %s", strings_join(cluster->arena, *jobs, ", ")));
        if (!submit_and_wait(cluster, *jobs))
            return false;

        Strings lost = {0};
        LIST_EACH (job, *jobs)
            if (exit_code_of(cluster, *job) == LOST)
                LIST_PUSH(cluster->arena, lost, *job);
        *jobs = lost;
    }
    return true;
}

static bool read_outcome(const Cluster *cluster, const char *job, SlurmOutcome *outcome) {
    outcome->exit_code = exit_code_of(cluster, job);
    return file_read(cluster->arena, job_file(cluster, job, "out"), MOST_OUTPUT_BYTES, &outcome->output,
                     cluster->err) &&
           file_read(cluster->arena, job_file(cluster, job, "err"), MOST_OUTPUT_BYTES, &outcome->errors, cluster->err);
}

bool slurm_run(Arena *arena, const SlurmPlan *plan, SlurmOutcome *outcome, Error *err) {
    Cluster cluster = {arena, plan, path_join(arena, plan->folder, "queued"), err};
    if (!make_directories(plan->folder, err))
        return false;

    Error ignored;
    const char *earlier = file_read_text(arena, cluster.queued_path, 1024, &ignored);
    if (earlier) {
        plan->report(arena_format(arena, "waiting for job %s, which an earlier command submitted", earlier));
        if (!wait_for(&cluster, earlier))
            return false;
    }

    Strings shards = {0}, merger = {0};
    for (unsigned i = 1; i <= plan->job_count; i++)
        LIST_PUSH(arena, shards, arena_format(arena, "%u", i));
    LIST_PUSH(arena, merger, MERGE);
    Strings lost = shards;
    if (!run_until_done(&cluster, &lost))
        return false;

    /* The merging job does whatever a shard has left, and reports the error if it meets the same one. */
    LIST_EACH (shard, shards)
        if (exit_code_of(&cluster, *shard) != STATUS_OK)
            plan->report(
                arena_format(arena, "shard %s did not finish; see %s", *shard, job_file(&cluster, *shard, "err")));
    if (!run_until_done(&cluster, &merger))
        return false;
    if (merger.count)
        return fail(err, STATUS_LAUNCH_FAILED, "the merging job was lost %d times; see %s, and run again",
                    MOST_SUBMISSIONS, plan->folder);
    return read_outcome(&cluster, MERGE, outcome);
}
