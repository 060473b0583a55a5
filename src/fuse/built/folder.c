#include "fuse/built/folder.h"

#include <stdio.h>

#include "base/parallel.h"
#include "base/process.h"
#include "compile/compile.h"

bool plan_folder_check(Arena *arena, const char *into, Error *err) {
    if (!*into || (file_exists(into) && !is_directory(into)))
        return fail(err, STATUS_BAD_INPUT, "'%s' is no folder; name another with --into", into);
    if (!directory_entries(arena, into).count)
        return true;

    Error ignored;
    const json_t *earlier = json_read_file(arena, path_join(arena, into, FUSION_PLAN_NAME), &ignored);
    if (equal(json_get_string(earlier, "kind"), "program-fusion"))
        return true;
    return fail(err, STATUS_BAD_INPUT, "%s has files that are not of an earlier plan; name another folder with --into",
                into);
}

static bool make_plan(Arena *arena, const ProgramDraft *draft, bool is_trial, ProgramPlan *plan, Error *err) {
    *plan = (ProgramPlan){"", "", "", ""};
    if (!draft->recordings.count)
        return true;

    const ProgramRecording *recording = &draft->recordings.items[0];
    Hash hash = {0};
    if (!hash_add_file(&hash, recording->files.items[0], err))
        return false;

    *plan = (ProgramPlan){path_name(recording->files.items[0]), hash_hex(arena, hash), recording->device.name,
                          device_capabilities(&recording->device)->has_nvidia_stack ? ".cubin" : ".ptx"};
    LIST_EACH (pattern, draft->patterns)
        if (is_trial || pattern->is_kept)
            LIST_PUSH(arena, plan->patterns, is_trial ? pattern->trial : pattern->kept);
    return true;
}

/* Compiling */

typedef struct {
    KernelSources sources;
    const DeviceInfo *device;
    const char *folder, *extension;
} KernelBuilds;

static bool build_kernel(void *context, size_t piece, unsigned thread, Error *err) {
    const KernelBuilds *builds = context;
    const KernelSource *source = &builds->sources.items[piece];
    (void)thread;

    Arena arena = {0};
    Program program;
    CompileRequest request = {arena_format(&arena, "%s.cu", source->name), LANGUAGE_CUDA, .skip_signatures = true,
                              .text = source->text};
    if (!source->needs_contraction)
        STRINGS_ADD(&arena, &request.options, "-fmad=false");

    const char *path = fused_kernel_path(&arena, builds->folder, source->name, builds->extension);
    bool ok = file_write_text(fused_kernel_path(&arena, builds->folder, source->name, ".cu"), source->text, err);
    if (ok && compile_program(&arena, &request, builds->device, &program, err))
        ok = file_write(path, program.module.code.data, program.module.code.size_bytes, err);
    else if (ok)
        ok = err->status == STATUS_COMPILE_FAILED && err->code != ERROR_MACHINE;
    arena_free(&arena);
    return ok;
}

/* A form that the compiler rejects, or takes too long over, is left out, and the rest go on without it. */
static void drop_unbuilt_forms(Arena *arena, const KernelBuilds *builds, StretchChoice *choice) {
    LIST_EACH (step, choice->steps) {
        size_t count = 0;
        LIST_EACH (form, step->forms)
            if (!form->kernel || file_exists(fused_kernel_path(arena, builds->folder, form->kernel, builds->extension)))
                step->forms.items[count++] = *form;
        step->forms.count = count;
    }
}

bool plan_folder_write_trial(Arena *arena, ProgramDraft *draft, const char *folder, Error *err) {
    ProgramPlan plan;
    if (!draft->patterns.count)
        return true;
    if (!make_plan(arena, draft, true, &plan, err) || !make_directories(path_join(arena, folder, "kernels"), err))
        return false;

    KernelBuilds builds = {.device = &draft->recordings.items[0].device, folder, plan.code_extension};
    Map sources = {0};
    LIST_EACH (source, draft->sources)
        map_put(arena, &sources, source->name, source);
    Strings names = plan_kernel_names(arena, &plan);
    LIST_EACH (name, names)
        LIST_PUSH(arena, builds.sources, *(const KernelSource *)map_get(&sources, *name));

    if (!parallel_for(builds.sources.count, processor_count(), build_kernel, &builds, err))
        return false;

    LIST_EACH (pattern, draft->patterns)
        LIST_EACH (stretch, pattern->trial.stretches)
            LIST_EACH (choice, stretch->choices)
                drop_unbuilt_forms(arena, &builds, choice);
    return json_write_file(path_join(arena, folder, FUSION_PLAN_NAME), program_plan_json(arena, &plan), err);
}

/* Graphs */

static void add_launch_node(Text *text, const DraftPattern *pattern, size_t launch) {
    const char *name = replace_all(text->arena, launch_name(pattern->lifted, pattern->first + launch), "\"", "'");
    text_format(text, "    l%zu [label=\"%s\"];\n", launch, name);
}

/* An edge for each array, from the latest launch that stored what another loads. */
static void add_data_edges(Text *text, const DraftPattern *pattern, size_t reader) {
    const LiftedLaunch *launches = pattern->lifted->launches + pattern->first;
    bool *is_drawn = NEW_ARRAY(text->arena, bool, pattern->lifted->arrays.count + 1);
    for (size_t writer = reader; writer-- && !launches[reader].obstacle && !launches[writer].obstacle;)
        LIST_EACH (store, launches[writer].stores)
            LIST_EACH (load, launches[reader].loads) {
                if (load->array != store->array || is_drawn[load->array] ||
                    !footprints_meet(&load->footprint, &store->footprint))
                    continue;
                text_format(text, "  l%zu -> l%zu [label=\"%s\"];\n", writer, reader,
                            pattern->lifted->arrays.items[load->array].name);
                is_drawn[load->array] =
                    footprint_elements(&store->footprint) >= footprint_elements(&load->footprint) / 2;
            }
}

static const char *pattern_graph(Arena *arena, const DraftPattern *pattern) {
    Text text = {.arena = arena};
    text_add(&text, "digraph pattern {\n  node [shape=box];\n");
    for (size_t launch = 0; launch < pattern->kept.launches.count; launch++) {
        add_launch_node(&text, pattern, launch);
        add_data_edges(&text, pattern, launch);
    }

    LIST_EACH (stretch, pattern->kept.stretches)
        LIST_EACH (choice, stretch->choices)
            LIST_EACH (step, choice->steps) {
                if (!step->forms.count)
                    continue;

                const char *kernel = step->forms.items[0].kernel;
                text_format(&text, "  subgraph cluster%zu { label=\"%s\";", step->launches.items[0],
                            kernel ? kernel : "left out");
                LIST_EACH (launch, step->launches)
                    text_format(&text, " l%zu;", *launch);
                text_add(&text, " }\n");
            }
    text_add(&text, "}\n");
    return text.data;
}

static bool write_graphs(Arena *arena, const ProgramDraft *draft, const char *into, Strings *written, Error *err) {
    size_t number = 0;
    LIST_EACH (pattern, draft->patterns) {
        if (!pattern->is_kept)
            continue;

        const char *path = arena_format(arena, "%s/pattern-%zu.dot", into, ++number);
        LIST_PUSH(arena, *written, path_name(path));
        if (!file_write_text(path, pattern_graph(arena, pattern), err))
            return false;
    }
    return true;
}

/* The folder */

static bool copy_kernels(Arena *arena, const ProgramPlan *plan, const char *from, const char *into, Strings *written,
                         Error *err) {
    Strings names = plan_kernel_names(arena, plan);
    if (!make_directories(names.count ? path_join(arena, into, "kernels") : into, err))
        return false;

    LIST_EACH (name, names)
        for (int is_source = 0; is_source <= 1; is_source++) {
            const char *extension = is_source ? ".cu" : plan->code_extension,
                       *path = fused_kernel_path(arena, into, *name, extension);
            LIST_PUSH(arena, *written, path_name(path));
            if (!file_copy(fused_kernel_path(arena, from, *name, extension), path, err))
                return false;
        }
    return true;
}

static void remove_earlier(Arena *arena, const char *folder, const char *prefix, Strings written) {
    Strings entries = directory_entries(arena, folder);
    LIST_EACH (path, entries)
        if (starts_with(path_name(*path), prefix) && !strings_contain(written, path_name(*path)))
            remove(*path);
}

bool plan_folder_write(Arena *arena, const ProgramDraft *draft, const char *report, const char *trial_folder,
                       const char *into, Error *err) {
    ProgramPlan plan;
    Strings written = {0};
    if (!make_plan(arena, draft, false, &plan, err) || !copy_kernels(arena, &plan, trial_folder, into, &written, err))
        return false;
    if (!json_write_file(path_join(arena, into, FUSION_PLAN_NAME), program_plan_json(arena, &plan), err))
        return false;
    if (!write_graphs(arena, draft, into, &written, err) ||
        !file_write_text(path_join(arena, into, "report.txt"), report, err))
        return false;

    remove_earlier(arena, into, "pattern-", written);
    remove_earlier(arena, path_join(arena, into, "kernels"), "fused_", written);
    return true;
}
