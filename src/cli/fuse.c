/* lathe fuse, also installed as kff. */
#include <stdio.h>
#include <string.h>

#include "cli/command.h"
#include "fuse/fusion.h"
#include "fuse/source/loader.h"

enum {
    INCLUDE_DIRECTORY,
    DEFINE,
    UNDEFINE,
    INCLUDE,
    STANDARD,
    OUTPUT,
    STAGES,
    FROM,
    UNTIL,
    PARAMETERS,
    SEED,
    STEPS,
    MEASURE,
    VERIFY,
    ARGUMENTS,
    BUILD_FLAG,
    TIMEOUT
};

static const Option source_options[] = {
    {INCLUDE_DIRECTORY, 'I', "include-path", "DIR", "search this folder for headers"},
    {DEFINE, 'D', "define", "NAME[=VALUE]", "define a macro; the output is valid for this value only"},
    {UNDEFINE, 'U', "undefine", "NAME", "undefine a macro"},
    {INCLUDE, 0, "include", "FILE", "read this header first"},
    {STANDARD, 0, "std", "VERSION", "the C++ standard (default c++17)"},
    {OUTPUT, 'o', "output", "FILE", "where to write (default NAME.new.cu in the current folder)"},
};

static const Option stage_options[] = {
    {UNTIL, 0, "until", "STAGE", "stop after metadata, graphs, search or code"},
    {FROM, 0, "from", "STAGE", "start at graphs, search, code or verify, from the earlier stages' files"},
    {STAGES, 0, "stages", "DIR", "keep the stage files here (default NAME.fuse, with --from or --until)"},
    {PARAMETERS, 0, "parameters", "FILE", "search with this logga parameter file"},
    {SEED, 0, "seed", "N", "the search's seed (default 1)"},
    {STEPS, 0, "steps", "1|2", "steps of a short time loop to fuse (default: whichever is projected faster)"},
};

static const Option run_options[] = {
    {MEASURE, 0, "measure", NULL, "run the program first, for its kernels' times and the GPU's limits"},
    {VERIFY, 0, "verify", NULL, "build and run both programs, compare them, and drop what is slower"},
    {ARGUMENTS, 0, "args", "'A B'", "the program's arguments; repeatable"},
    {BUILD_FLAG, 0, "build-flag", "FLAG", "pass this to the compiler, such as -lcublas or util.c; repeatable"},
    {TIMEOUT, 0, "timeout", "SECONDS", "the limit for one run (default 600)"},
};

static const OptionTable source_table = {"Source", source_options, COUNT(source_options)};
static const OptionTable stage_table = {"Stages", stage_options, COUNT(stage_options)};
static const OptionTable run_table = {"Running the program", run_options, COUNT(run_options)};

typedef enum { STAGE_METADATA, STAGE_GRAPHS, STAGE_SEARCH, STAGE_CODE, STAGE_VERIFY } Stage;

static const char *stage_names[] = {"metadata", "graphs", "search", "code", "verify"};

typedef struct {
    Fusion fusion;
    Stage from, until;
    bool keeps_files, measures;
    Strings new_paths;
} Job;

static bool read_stage(Arena *arena, const char *name, Stage *stage, Error *err) {
    for (size_t i = 0; name && i < COUNT(stage_names); i++)
        if (equal(name, stage_names[i])) {
            *stage = (Stage)i;
            return true;
        }
    return !name || fail(err, STATUS_BAD_INPUT, "'%s' is no stage%s", name,
                         suggestion(arena, name, (Strings){stage_names, COUNT(stage_names)}));
}

static void read_program(Arena *arena, const CommandLine *line, ProgramSpec *program) {
    static const char *const prefixes[] = {
        [INCLUDE_DIRECTORY] = "-I", [DEFINE] = "-D", [UNDEFINE] = "-U", [INCLUDE] = "--include=", [STANDARD] = "-std="};
    program->paths = line->words;
    program->build_flags = option_values(arena, line, BUILD_FLAG);
    LIST_EACH (given, line->options) {
        if (given->option->id <= STANDARD)
            STRINGS_ADD(arena, &program->flags, arena_format(arena, "%s%s", prefixes[given->option->id], given->value));
        Strings words = given->option->id == ARGUMENTS ? split(arena, given->value, ' ') : (Strings){0};
        LIST_EACH (word, words)
            if (**word)
                STRINGS_ADD(arena, &program->arguments, *word);
    }
}

static bool name_outputs(Arena *arena, const CommandLine *line, Job *job, Error *err) {
    const char *output = option_value(line, OUTPUT);
    if (output && line->words.count > 1)
        return fail(err, STATUS_BAD_INPUT,
                    "-o names one file, and there are %zu sources; each gets its own NAME.new.cu", line->words.count);
    LIST_EACH (path, line->words) {
        const char *name = output ? output : arena_format(arena, "%s.new.cu", path_stem(arena, *path));
        if (strings_contain(job->new_paths, name))
            return fail(err, STATUS_BAD_INPUT, "two sources would both be written to %s", name);
        LIST_EACH (source, line->words)
            if (same_file(name, *source))
                return fail(err, STATUS_BAD_INPUT, "the output would replace the source %s", *source);
        STRINGS_ADD(arena, &job->new_paths, name);
    }
    return true;
}

static bool read_job(Arena *arena, const CommandLine *line, Job *job, Error *err) {
    Fusion *fusion = &job->fusion;
    if (!line->words.count)
        return fail(err, STATUS_BAD_INPUT, "name the CUDA source to fuse, as in: lathe fuse program.cu -I./include");
    *job = (Job){
        {arena, {.timeout_seconds = 600}, option_value(line, STAGES), fusion_parameters()}, STAGE_METADATA, STAGE_CODE};
    read_program(arena, line, &fusion->program);
    job->keeps_files = fusion->directory || option_value(line, FROM) || option_value(line, UNTIL);
    job->measures = option_is_on(line, MEASURE);
    if (!fusion->directory)
        fusion->directory = arena_format(arena, "%s.fuse", path_stem(arena, line->words.items[0]));
    if (option_value(line, PARAMETERS) &&
        !parameters_read(arena, option_value(line, PARAMETERS), &fusion->parameters, err))
        return false;
    uint64_t seed = (uint64_t)fusion->parameters.genetic.seed, steps = 0;
    if (!read_stage(arena, option_value(line, FROM), &job->from, err) ||
        !read_stage(arena, option_value(line, UNTIL), &job->until, err) || !option_count(line, SEED, &seed, err) ||
        !option_count(line, STEPS, &steps, err) || !option_number(line, TIMEOUT, &fusion->program.timeout_seconds, err))
        return false;
    if (option_value(line, STEPS) && steps != 1 && steps != 2)
        return fail(err, STATUS_BAD_INPUT, "--steps must be 1 or 2");
    fusion->parameters.genetic.seed = (int64_t)seed;
    fusion->steps = steps;
    if (option_is_on(line, VERIFY) && job->until < STAGE_CODE)
        return fail(err, STATUS_BAD_INPUT, "--verify needs the code, and --until %s stops before it is written",
                    stage_names[job->until]);
    if (option_is_on(line, VERIFY) || (job->from == STAGE_VERIFY && !option_value(line, UNTIL)))
        job->until = STAGE_VERIFY;
    if (job->from > job->until)
        return fail(err, STATUS_BAD_INPUT, "--from %s comes after --until %s", stage_names[job->from],
                    stage_names[job->until]);
    if (job->measures && job->from > STAGE_METADATA)
        return fail(err, STATUS_BAD_INPUT, "--measure belongs to the metadata stage, which --from %s skips",
                    stage_names[job->from]);
    return name_outputs(arena, line, job, err);
}

static bool write_code(Job *job, Error *err) {
    Fusion *fusion = &job->fusion;
    Outputs outputs = {0};
    LIST_EACH (path, job->new_paths)
        LIST_EACH (file, fusion->application.sources.files)
            if (same_file(*path, (*file)->path))
                return fail(err, STATUS_BAD_INPUT, "the output would replace %s, which the program includes",
                            (*file)->path);
    if (!fusion_generate(fusion, &outputs, err))
        return false;
    fputs(fusion_report(fusion), stdout);
    for (size_t i = 0; i < job->new_paths.count; i++)
        LIST_EACH (output, outputs) {
            if (!same_file(output->source->path, fusion->program.paths.items[i]))
                continue;
            if (!file_write(job->new_paths.items[i], output->text.data, output->text.size_bytes, err))
                return false;
            printf("wrote %s\n", job->new_paths.items[i]);
        }
    return true;
}

static bool announce(const Job *job, const char *files) {
    printf("wrote %s in %s\n", files, job->fusion.directory);
    return true;
}

static bool run_stages(Job *job, Error *err) {
    Fusion *fusion = &job->fusion;
    if (!fusion_open(fusion, err) || (job->measures && !fusion_measure(fusion, err)))
        return false;
    if (job->from > STAGE_METADATA
            ? !metadata_read(fusion, err)
            : job->keeps_files && !(metadata_write(fusion, err) && announce(job, "metadata.yaml")))
        return false;
    if (job->until == STAGE_METADATA)
        return true;
    if (job->from > STAGE_GRAPHS
            ? !graphs_read(fusion, err)
            : job->keeps_files && !(graphs_write(fusion, false, err) && announce(job, "ddg.dot and oeg.dot")))
        return false;
    if (job->until == STAGE_GRAPHS)
        return true;
    fusion_pose(fusion);
    if (job->from <= STAGE_SEARCH)
        fusion_search(fusion);
    if (job->from > STAGE_SEARCH ? !plan_read(fusion, err)
                                 : job->keeps_files && !(plan_write(fusion, err) && announce(job, "plan.yaml")))
        return false;
    if (job->keeps_files && !(graphs_write(fusion, true, err) && announce(job, "ddg.new.dot and oeg.new.dot")))
        return false;
    if (job->until == STAGE_SEARCH)
        fputs(fusion_report(fusion), stdout);
    return job->until == STAGE_SEARCH || write_code(job, err);
}

static bool verify(Job *job, Error *err) {
    Text report = {.arena = job->fusion.arena};
    LIST_EACH (path, job->new_paths)
        if (!file_exists(*path))
            return fail(err, STATUS_BAD_INPUT, "there is no %s to verify; write it first", *path);
    fflush(stdout);
    bool ok = fusion_verify(job->fusion.arena, &job->fusion.program, job->new_paths, &report, err);
    fputs(text_string(&report), stdout);
    return ok;
}

static int run_fuse(Arena *arena, const CommandLine *line, Error *err) {
    Job job;
    if (!read_job(arena, line, &job, err))
        return err->status;
    Error missing;
    if (job.until == STAGE_VERIFY && job.from != STAGE_VERIFY && file_exists(job.new_paths.items[0]) &&
        !libclang_load(arena, &missing)) {
        warn("libclang is not at hand, so %s is verified as it is", job.new_paths.items[0]);
        job.from = STAGE_VERIFY;
    }
    bool ok = job.from == STAGE_VERIFY || run_stages(&job, err);
    fflush(stdout);
    LIST_EACH (warning, job.fusion.warnings)
        warn("%s", *warning);
    return ok && (job.until != STAGE_VERIFY || verify(&job, err)) ? STATUS_OK : (int)err->status;
}

const CliCommand fuse_command = {
    .name = "fuse",
    .second_name = "kff",
    .usage = "FILE.cu... [options]",
    .summary = "Fuse and split the kernels of a CUDA program, source to source",
    .details = "  lathe fuse program.cu -I./include      writes program.new.cu\n"
               "  lathe fuse program.cu --until search   writes program.fuse/ with the graphs and a plan to edit\n"
               "  lathe fuse program.cu --from code --verify\n",
    .tables = (const OptionTable *const[]){&source_table, &stage_table, &run_table, NULL},
    .run = run_fuse,
};
