/* Runs the stages in order. A stage that is skipped reads what it would have written. */
#include "fuse/pipeline.h"

#include "fuse/source/loader.h"
#include "fuse/stages/stages.h"

static void announce(const Fusion *fusion, const Pipeline *pipeline, const char *files) {
    fprintf(pipeline->output, "wrote %s in %s\n", files, fusion->directory);
}

static bool run_metadata(Fusion *fusion, const Pipeline *pipeline, Error *err) {
    if (!fusion_open(fusion, err))
        return false;
    if (pipeline->from > FUSE_STAGE_METADATA)
        return metadata_read(fusion, err);
    if (pipeline->measures && !fusion_measure(fusion, err))
        return false;

    if (!pipeline->keeps_files)
        return true;
    if (!metadata_write(fusion, err))
        return false;
    announce(fusion, pipeline, "metadata.yaml");
    return true;
}

static bool run_graphs(Fusion *fusion, const Pipeline *pipeline, Error *err) {
    if (pipeline->from > FUSE_STAGE_GRAPHS)
        return graphs_read(fusion, err);

    if (!pipeline->keeps_files)
        return true;
    if (!graphs_write(fusion, false, err))
        return false;
    announce(fusion, pipeline, "ddg.dot and oeg.dot");
    return true;
}

static bool choose_plan(Fusion *fusion, const Pipeline *pipeline, Error *err) {
    fusion_pose_problems(fusion);
    if (pipeline->from > FUSE_STAGE_SEARCH)
        return plan_file_read(fusion, err);

    fusion_search(fusion);
    fusion_plan_time_loops(fusion);
    if (pipeline->measures && !fusion_tune_passes(fusion, err))
        return false;

    if (!pipeline->keeps_files)
        return true;
    if (!plan_file_write(fusion, err))
        return false;
    announce(fusion, pipeline, "plan.yaml");
    return true;
}

static bool run_search(Fusion *fusion, const Pipeline *pipeline, Error *err) {
    if (!choose_plan(fusion, pipeline, err))
        return false;

    if (pipeline->keeps_files) {
        if (!graphs_write(fusion, true, err))
            return false;
        announce(fusion, pipeline, "ddg.new.dot and oeg.new.dot");
    }
    if (pipeline->until == FUSE_STAGE_SEARCH)
        fputs(fusion_report(fusion), pipeline->output);
    return true;
}

static bool run_code(Fusion *fusion, const Pipeline *pipeline, Error *err) {
    LIST_EACH (path, pipeline->new_paths)
        LIST_EACH (file, fusion->application.sources.files)
            if (same_file(*path, (*file)->path))
                return fail(err, STATUS_BAD_INPUT, "the output would replace %s, which the program includes",
                            (*file)->path);

    FusedSources outputs = {0};
    if (!fusion_generate(fusion, &outputs, err))
        return false;
    fputs(fusion_report(fusion), pipeline->output);

    for (size_t i = 0; i < pipeline->new_paths.count; i++)
        LIST_EACH (output, outputs) {
            if (!same_file(output->source->path, fusion->program.paths.items[i]))
                continue;
            if (!file_write(pipeline->new_paths.items[i], output->text.data, output->text.size_bytes, err))
                return false;
            fprintf(pipeline->output, "wrote %s\n", pipeline->new_paths.items[i]);
        }
    return true;
}

static bool run_verify(Fusion *fusion, const Pipeline *pipeline, Error *err) {
    LIST_EACH (path, pipeline->new_paths)
        if (!file_exists(*path))
            return fail(err, STATUS_BAD_INPUT, "there is no %s to verify; write it first", *path);

    Text report = {.arena = fusion->arena};
    bool ok = fusion_verify(fusion->arena, &fusion->program, pipeline->new_paths, &report, err);
    fputs(text_string(&report), pipeline->output);
    return ok;
}

static const struct {
    const char *name;
    bool (*run)(Fusion *fusion, const Pipeline *pipeline, Error *err);
} stages[FUSE_STAGE_COUNT] = {
    {"metadata", run_metadata}, {"graphs", run_graphs}, {"search", run_search},
    {"code", run_code},         {"verify", run_verify},
};

const char *stage_name(FusionStage stage) {
    return stages[stage].name;
}

/* Verifying needs only the files, so it can be done on a machine that cannot parse the sources. */
static bool only_verifies(Fusion *fusion, const Pipeline *pipeline) {
    if (pipeline->from == FUSE_STAGE_VERIFY)
        return true;

    Error missing;
    const char *path = pipeline->new_paths.items[0];
    if (pipeline->until != FUSE_STAGE_VERIFY || !file_exists(path) || libclang_load(fusion->arena, &missing))
        return false;
    STRINGS_ADD(fusion->arena, &fusion->warnings,
                arena_format(fusion->arena, "libclang is not installed, so %s was not written again", path));
    return true;
}

bool pipeline_run(Fusion *fusion, const Pipeline *pipeline, Error *err) {
    FusionStage first = only_verifies(fusion, pipeline) ? FUSE_STAGE_VERIFY : FUSE_STAGE_METADATA;
    for (FusionStage stage = first; stage <= pipeline->until; stage++) {
        bool ok = stages[stage].run(fusion, pipeline, err);
        fflush(pipeline->output);
        if (!ok)
            return false;
    }
    return true;
}
