/* lathe fuse, also installed as kff. */
#include <stdio.h>

#include "apply/fused/planning.h"
#include "cli/command.h"
#include "compile/compile.h"
#include "fuse/compat/logga.h"
#include "fuse/pipeline.h"
#include "fuse/source/compile_commands.h"

enum {
    INCLUDE_DIRECTORY,
    DEFINE,
    UNDEFINE,
    INCLUDE,
    STANDARD,
    COMPILE_COMMANDS,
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
    TIMEOUT,
    INTO,
    FORCE,
    RECORD_SECONDS
};

static const Option built_options[] = {
    {INTO, 0, "into", "DIR", "where to write the plan (default PROGRAM.plan)"},
    {FORCE, 0, "force", NULL, "keep every legal fusion, however it times; for tests and small inputs"},
    {RECORD_SECONDS, 0, "record-seconds", "SECONDS",
     "end the application this long after its first launch (default 10)"},
};

static const Option source_options[] = {
    {INCLUDE_DIRECTORY, 'I', "include-path", "DIR", "search this folder for headers"},
    {DEFINE, 'D', "define", "NAME[=VALUE]", "define a macro; the output is valid for this value only"},
    {UNDEFINE, 'U', "undefine", "NAME", "undefine a macro"},
    {INCLUDE, 0, "include", "FILE", "read this header first"},
    {STANDARD, 0, "std", "VERSION", "the C++ standard (default c++17)"},
    {COMPILE_COMMANDS, 'p', "compile-commands", "DIR|FILE",
     "take these options from compile_commands.json, and the sources too if none is named"},
    {OUTPUT, 'o', "output", "FILE", "where to write (default NAME.new.cu in the current folder)"},
};

static const Option stage_options[] = {
    {UNTIL, 0, "until", "STAGE", "stop after metadata, graphs, search or code"},
    {FROM, 0, "from", "STAGE", "start at graphs, search, code or verify, from the earlier stages' files"},
    {STAGES, 0, "stages", "DIR", "keep the stage files here (default NAME.fuse, with --from or --until)"},
    {PARAMETERS, 0, "parameters", "FILE", "search with this logga parameter file"},
    {SEED, 0, "seed", "N", "the search's seed (default 1)"},
    {STEPS, 0, "steps", "N", "steps of a time loop in one kernel, from 1 to 32 (default: as many as pay)"},
};

static const Option run_options[] = {
    {MEASURE, 0, "measure", NULL, "run the program first, for its kernels' times and the GPU's limits"},
    {VERIFY, 0, "verify", NULL, "build and run both programs, compare them, and drop what is slower"},
    {ARGUMENTS, 0, "args", "'A B'", "the program's arguments; repeatable"},
    {BUILD_FLAG, 0, "build-flag", "FLAG", "pass this to the compiler, such as -lcublas or util.c; repeatable"},
    {TIMEOUT, 0, "timeout", "SECONDS", "the limit for one run (default 600)"},
};

static const OptionTable built_table = {"A built program", built_options, COUNT(built_options)};
static const OptionTable source_table = {"Source", source_options, COUNT(source_options)};
static const OptionTable stage_table = {"Stages", stage_options, COUNT(stage_options)};
static const OptionTable run_table = {"Running the program", run_options, COUNT(run_options)};

static bool read_stage(Arena *arena, const char *name, FusionStage *stage, Error *err) {
    if (!name)
        return true;

    Strings names = {0};
    for (FusionStage each = 0; each < FUSE_STAGE_COUNT; each++) {
        STRINGS_ADD(arena, &names, stage_name(each));
        if (equal(name, stage_name(each))) {
            *stage = each;
            return true;
        }
    }
    return fail(err, STATUS_BAD_INPUT, "'%s' is not a stage%s", name, suggestion(arena, name, names));
}

static bool read_program(Arena *arena, const CommandLine *line, ProgramSpec *program, Error *err) {
    static const char *const prefixes[] = {
        [INCLUDE_DIRECTORY] = "-I", [DEFINE] = "-D", [UNDEFINE] = "-U", [INCLUDE] = "--include=", [STANDARD] = "-std="};
    program->paths = line->words;
    program->build_flags = option_values(arena, line, BUILD_FLAG);
    const char *database = option_value(line, COMPILE_COMMANDS);
    if (database && !compile_commands_read(arena, database, &program->paths, &program->flags, err))
        return false;
    if (!program->paths.count)
        return fail(err, STATUS_BAD_INPUT, "name the CUDA source to fuse, as in: lathe fuse program.cu -I./include");

    LIST_EACH (given, line->options) {
        if (given->option->id <= STANDARD)
            STRINGS_ADD(arena, &program->flags, arena_format(arena, "%s%s", prefixes[given->option->id], given->value));
        Strings words = given->option->id == ARGUMENTS ? split(arena, given->value, ' ') : (Strings){0};
        LIST_EACH (word, words)
            if (**word)
                STRINGS_ADD(arena, &program->arguments, *word);
    }
    return option_number(line, TIMEOUT, &program->timeout_seconds, err);
}

static bool name_outputs(Arena *arena, Strings paths, const char *output, Pipeline *pipeline, Error *err) {
    if (output && paths.count > 1)
        return fail(err, STATUS_BAD_INPUT,
                    "-o names one file, and there are %zu sources; each gets its own NAME.new.cu", paths.count);

    LIST_EACH (path, paths) {
        const char *extension = is_c_source(arena, *path) ? "c" : "cu";
        const char *name = output ? output : arena_format(arena, "%s.new.%s", path_stem(arena, *path), extension);
        if (strings_contain(pipeline->new_paths, name))
            return fail(err, STATUS_BAD_INPUT, "two sources would both be written to %s", name);
        LIST_EACH (source, paths)
            if (same_file(name, *source))
                return fail(err, STATUS_BAD_INPUT, "the output would replace the source %s", *source);
        STRINGS_ADD(arena, &pipeline->new_paths, name);
    }
    return true;
}

static bool read_search(Arena *arena, const CommandLine *line, Fusion *fusion, Error *err) {
    const char *path = option_value(line, PARAMETERS);
    LoggaParameters parameters = fusion_parameters();
    if (path && !parameters_read(arena, path, &parameters, err))
        return false;
    fusion->genetic = parameters.genetic;
    fusion->model = fitness_functions[parameters.fitness_function];

    uint64_t seed = (uint64_t)fusion->genetic.seed, steps = 0;
    if (!option_count(line, SEED, &seed, err) || !option_count(line, STEPS, &steps, err))
        return false;
    if (option_value(line, STEPS) && (steps < 1 || steps > MOST_DEEP_STEPS))
        return fail(err, STATUS_BAD_INPUT, "--steps must be from 1 to %d", MOST_DEEP_STEPS);

    fusion->genetic.seed = (int64_t)seed;
    fusion->steps = steps;
    return true;
}

static bool read_stages(Arena *arena, const CommandLine *line, Pipeline *pipeline, Error *err) {
    const char *from = option_value(line, FROM), *until = option_value(line, UNTIL);
    *pipeline = (Pipeline){
        .from = FUSE_STAGE_METADATA,
        .until = FUSE_STAGE_CODE,
        .keeps_files = from || until || option_value(line, STAGES),
        .measures = option_is_on(line, MEASURE),
        .output = stdout,
    };
    if (!read_stage(arena, from, &pipeline->from, err) || !read_stage(arena, until, &pipeline->until, err))
        return false;

    if (option_is_on(line, VERIFY) && pipeline->until < FUSE_STAGE_CODE)
        return fail(err, STATUS_BAD_INPUT, "--verify needs the code, and --until %s stops before it is written", until);
    if (option_is_on(line, VERIFY) || (pipeline->from == FUSE_STAGE_VERIFY && !until))
        pipeline->until = FUSE_STAGE_VERIFY;

    if (pipeline->from > pipeline->until)
        return fail(err, STATUS_BAD_INPUT, "--from %s comes after --until %s", from, stage_name(pipeline->until));
    if (pipeline->measures && pipeline->from > FUSE_STAGE_METADATA)
        return fail(err, STATUS_BAD_INPUT, "--measure belongs to the metadata stage, which --from %s skips", from);
    return true;
}

static bool read_options(Arena *arena, const CommandLine *line, Fusion *fusion, Pipeline *pipeline, Error *err) {
    *fusion = (Fusion){arena, {.timeout_seconds = 600}, option_value(line, STAGES)};
    if (!read_program(arena, line, &fusion->program, err))
        return false;
    if (!fusion->directory)
        fusion->directory = arena_format(arena, "%s.fuse", path_stem(arena, fusion->program.paths.items[0]));

    if (!read_search(arena, line, fusion, err) || !read_stages(arena, line, pipeline, err))
        return false;
    return name_outputs(arena, fusion->program.paths, option_value(line, OUTPUT), pipeline, err);
}

/* Each route takes only its own options. */
static bool check_route(const CommandLine *line, bool is_built, Error *err) {
    LIST_EACH (given, line->options) {
        if (is_built && given->option->id < INTO)
            return fail(err, STATUS_BAD_INPUT, "--%s is for fusing a source, and what follows -- is a built program",
                        given->option->names);
        if (!is_built && given->option->id >= INTO)
            return fail(err, STATUS_BAD_INPUT,
                        "--%s is for a built program, as in: lathe fuse --into plan -- ./application",
                        given->option->names);
    }
    return true;
}

static void show_stage(const char *text) {
    show_progress("%s", text);
}

static bool fuse_built_program(Arena *arena, const CommandLine *line, Error *err) {
    if (line->separator_at || !line->words.count)
        return fail(err, STATUS_BAD_INPUT,
                    "name only the application after --, as in: lathe fuse --into plan -- ./application");

    FusionRequest request = {line->words, option_value(line, INTO), option_is_on(line, FORCE), 10, show_stage};
    if (!request.into)
        request.into = arena_format(arena, "%s.plan", path_name(line->words.items[0]));
    if (!option_number(line, RECORD_SECONDS, &request.most_seconds, err))
        return false;
    if (!(request.most_seconds > 0))
        return fail(err, STATUS_BAD_INPUT, "--record-seconds must be more than 0");

    Strings warnings = {0};
    const char *report = fuse_application(arena, &request, &warnings, err);
    show_stage("");
    LIST_EACH (warning, warnings)
        warn("%s", *warning);
    if (report)
        fputs(report, stdout);
    return report != NULL;
}

/* A source's name may follow -- too, as one that starts with a dash has to. */
static bool names_built_program(const CommandLine *line) {
    Language language;
    bool has_program = line->separator_at < line->words.count;
    return line->has_separator && !(has_program && language_of_file(line->words.items[line->separator_at], &language));
}

static int run_fuse(Arena *arena, const CommandLine *line, Error *err) {
    bool is_built = names_built_program(line);
    if (!check_route(line, is_built, err))
        return (int)err->status;
    if (is_built)
        return fuse_built_program(arena, line, err) ? STATUS_OK : (int)err->status;

    Fusion fusion;
    Pipeline pipeline;
    if (!read_options(arena, line, &fusion, &pipeline, err))
        return err->status;

    bool ok = pipeline_run(&fusion, &pipeline, err);
    LIST_EACH (warning, fusion.warnings)
        warn("%s", *warning);
    return ok ? STATUS_OK : (int)err->status;
}

const CliCommand fuse_command = {
    .name = "fuse",
    .second_name = "kff",
    .usage = "[--into DIR] [--force] -- APPLICATION [ARGUMENT...] | FILE.cu... [options]",
    .summary = "Fuse the kernels of a CUDA program: a built one, or source to source",
    .details = "  lathe fuse --into plan -- ./solver     records, searches, checks and measures\n"
               "  lathe apply plan -- ./solver           runs it with the fused kernels\n"
               "  lathe fuse program.cu -I./include      writes program.new.cu\n"
               "  lathe fuse program.cu --until search   writes program.fuse/ with the graphs and a plan to edit\n"
               "  lathe fuse program.cu --from code --verify\n",
    .tables = (const OptionTable *const[]){&built_table, &source_table, &stage_table, &run_table, NULL},
    .run = run_fuse,
};
