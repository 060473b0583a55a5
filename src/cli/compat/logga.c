/* logga: the search of `lathe fuse` on its own, with the parameter file and output files of KFF's program. */
#include <stdio.h>
#include <string.h>

#include "cli/command.h"
#include "fuse/compat/logga.h"
#include "fuse/stages/stages.h"

static const char banner[] = "LOGGA: a grouped genetic algorithm for kernel fusion (Lathe " LATHE_VERSION ")\n";

static const char usage[] = "logga [FILE]               search with this parameter file, or with the defaults\n"
                            "logga -h                   show this help\n"
                            "logga -paramDescription    list the parameters\n";

typedef struct {
    Arena *arena;
    const LoggaParameters *parameters;
    const Problem *problem;
    Text log, fitness, model;
    size_t printed;
} LoggaRun;

static void show_log(LoggaRun *run) {
    fputs(run->log.data + run->printed, stdout);
    run->printed = run->log.length;
}

static void add_groups(Text *text, const Problem *problem, Partition partition, const char *separator) {
    LIST_EACH (group, partition.groups) {
        Strings names = {0};
        SET_EACH (unit, *group)
            STRINGS_ADD(text->arena, &names, problem->names[unit]);
        text_format(text, "%s{%s}", group == partition.groups.items ? "" : separator,
                    strings_join(text->arena, names, " "));
    }
    text_add(text, "\n");
}

static void add_statistics(LoggaRun *run, const Generation *generation) {
    Text *log = &run->log;
    text_format(log, "Fitness evaluations          : %lld\n", (long long)generation->evaluations);
    text_format(log, "Fitness (max/avg/min)        : (%.6f %.6f %.6f)\n", generation->best_fitness,
                generation->mean_fitness, generation->worst_fitness);
    if (generation->optimal_percentage >= 0)
        text_format(log, "Percentage of optima in pop. : %.2f\n", generation->optimal_percentage);
    else
        text_format(log, "Percentage of optima in pop. : unknown above %d kernels\n", EXACT_LIMIT);
    text_format(log, "Population bias              : %s\nBest solution in the pop.    : ", generation->bias);
    add_groups(log, run->problem, generation->best, " ");
}

static void observe(void *context, const Generation *generation) {
    LoggaRun *run = context;
    text_format(&run->log,
                "--------------------------------------------------------\nGeneration                   : %lld\n",
                (long long)generation->number);
    add_statistics(run, generation);

    text_format(&run->fitness, "%3lld %7lld %10f %10f %10f\n", (long long)generation->number,
                (long long)generation->evaluations, generation->best_fitness, generation->mean_fitness,
                generation->worst_fitness);

    if (generation->stop_reason) {
        text_format(&run->log,
                    "========================================================\nFINAL STATISTICS\nTermination reason    "
                    "       : %s\nGenerations performed        : %lld\n",
                    generation->stop_reason, (long long)generation->number);
        add_statistics(run, generation);
        text_format(&run->model, "\nProjected speedup %.6f, with these groups in this order:\n",
                    generation->best_fitness);
        add_groups(&run->model, run->problem, generation->best, "\n");
    }

    show_log(run);
    if (run->parameters->pauses && !generation->stop_reason) {
        fputs("Press Enter to go on.\n", stderr);
        fflush(stdout);
        for (int key = 0; key != '\n' && key != EOF;)
            key = getchar();
    }
}

static void search_generated(LoggaRun *run) {
    const LoggaParameters *parameters = run->parameters;
    /* The problem depends on its size alone, so that runs with different seeds can be compared. */
    Problem problem =
        generated_problem(run->arena, (size_t)parameters->problem_size, (uint64_t)parameters->problem_size,
                          fitness_functions[parameters->fitness_function]);

    text_format(&run->log, "\nNo stageDirectory is given: searching a generated problem of %zu kernels.\n",
                problem.count);
    run->problem = &problem;
    search_genetically(&problem, &parameters->genetic, problem.count <= EXACT_LIMIT ? search_exactly(&problem).cost : 0,
                       observe, run);
    run->problem = NULL;
}

static bool search_program(LoggaRun *run, Error *err) {
    Fusion fusion = {run->arena, .directory = run->parameters->stage_directory,
                     .model = fitness_functions[run->parameters->fitness_function]};
    if (!metadata_read_program(&fusion, err) || !fusion_open(&fusion, err))
        return false;
    if (!metadata_read(&fusion, err) || !graphs_read(&fusion, err))
        return false;

    fusion_pose_problems(&fusion);
    LIST_EACH (each, fusion.plan) {
        RegionPlan *plan = *each;
        bool has_choice = plan->problem.count > 1;
        run->problem = &plan->problem;
        if (has_choice)
            text_format(&run->log, "\nRegion %zu: %zu kernels or parts of kernels.\n", plan->region->number,
                        plan->problem.count);
        plan_adopt(run->arena, plan,
                   search_best(&plan->problem, &run->parameters->genetic, has_choice ? observe : NULL, run), NULL);
    }

    plan_number_kernels(fusion.plan);
    text_format(&run->log, "\nThe plan is in %s.\n", path_join(run->arena, fusion.directory, "plan.yaml"));
    return plan_file_write(&fusion, err) && graphs_write(&fusion, true, err);
}

static bool search(Arena *arena, Strings words, Error *err) {
    LoggaParameters parameters = default_parameters();
    if (words.count > 1)
        return fail(err, STATUS_BAD_INPUT, "there is more than one argument; see logga -h");
    if (words.count && !parameters_read(arena, words.items[0], &parameters, err))
        return false;

    const char *stem = parameters.output_stem;
    if (stem && !is_directory(path_directory(arena, stem)))
        return fail(err, STATUS_BAD_INPUT, "outputFile is '%s', and there is no folder %s", stem,
                    path_directory(arena, stem));

    LoggaRun run = {arena, &parameters, NULL, {arena}, {arena}, {arena}};
    text_format(&run.log, "%s\n", banner);
    text_add(&run.model, banner);
    parameters_describe(&run.log, &parameters);

    if (!parameters.stage_directory)
        search_generated(&run);
    else if (!search_program(&run, err))
        return false;

    show_log(&run);
    return !stem || (file_write_text(arena_format(arena, "%s.log", stem), text_string(&run.log), err) &&
                     file_write_text(arena_format(arena, "%s.fitness", stem), text_string(&run.fitness), err) &&
                     file_write_text(arena_format(arena, "%s.model", stem), text_string(&run.model), err));
}

static int run_logga(Arena *arena, const CommandLine *line, Error *err) {
    const char *word = line->words.count == 1 ? line->words.items[0] : NULL;
    if (line->wants_help || equal(word, "-h") || equal(word, "--help")) {
        printf("%s\n%s", banner, usage);
    } else if (equal(word, "-paramDescription")) {
        Text table = {.arena = arena};
        parameters_describe(&table, NULL);
        fputs(table.data, stdout);
    } else if (!search(arena, line->words, err)) {
        fprintf(stderr, "ERROR: %s\n", err->message);
        err->message[0] = '\0';
        return err->status;
    }
    return STATUS_OK;
}

const CliCommand logga_command = {
    .second_name = "logga",
    .usage = "[FILE | -h | -paramDescription]",
    .summary = "Search for kernel fusions with a grouped genetic algorithm",
    .details = usage,
    .tables = (const OptionTable *const[]){NULL},
    .parses_itself = true,
    .run = run_logga,
};
