#include "fuse/built/folder.h"

#include <stdio.h>

#include "base/parallel.h"
#include "base/process.h"
#include "compile/compile.h"
#include "fuse/built/groups/flow.h"
#include "fuse/graph/drawing.h"

/* The kernels are written first, so that is what an interrupted command leaves. */
static bool holds_at_most_kernels(Arena *arena, const char *into) {
    Strings entries = directory_entries(arena, into);
    LIST_EACH (path, entries)
        if (!equal(path_name(*path), "kernels") || !is_directory(*path))
            return false;

    Strings kernels = directory_entries(arena, path_join(arena, into, "kernels"));
    LIST_EACH (path, kernels)
        if (!starts_with(path_name(*path), "fused_"))
            return false;
    return true;
}

bool plan_folder_check(Arena *arena, const char *into, Error *err) {
    if (!*into || (file_exists(into) && !is_directory(into)))
        return fail(err, STATUS_BAD_INPUT, "'%s' is no folder; name another with --into", into);
    if (holds_at_most_kernels(arena, into))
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
    return program_plan_write(arena, folder, &plan, err);
}

/* Graphs */

static DrawnFlow describe_pattern(Arena *arena, const DraftPattern *pattern, size_t number) {
    size_t end = pattern->first + pattern->kept.launches.count;
    DrawnFlow drawn = {lifted_dataflow(arena, pattern->lifted, pattern->first, end), number,
                       arena_format(arena, "pattern %zu", number)};

    LIST_EACH (stretch, pattern->kept.stretches)
        LIST_EACH (choice, stretch->choices)
            LIST_EACH (step, choice->steps) {
                if (!step->forms.count)
                    continue;
                const char *kernel = step->forms.items[0].kernel;
                LIST_PUSH(arena, drawn.kernels,
                          (DrawnKernel){kernel ? kernel : "left out", step_members(pattern, step)});
            }
    return drawn;
}

static bool write_graphs(Arena *arena, const ProgramDraft *draft, const char *into, Strings *written, Error *err) {
    LIST(DrawnFlow) flows = {0};
    LIST_EACH (pattern, draft->patterns)
        if (pattern->is_kept) {
            DrawnFlow drawn = describe_pattern(arena, pattern, flows.count + 1);
            LIST_PUSH(arena, flows, drawn);
        }

    for (GraphKind kind = 0; flows.count && kind < GRAPH_KINDS; kind++) {
        Text text = {.arena = arena};
        draw_graph(&text, kind, "", flows.items, flows.count);

        const char *name = arena_format(arena, "%s.dot", graph_kind_name(kind));
        LIST_PUSH(arena, *written, name);
        if (!file_write_text(path_join(arena, into, name), text.data, err))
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
    if (!program_plan_write(arena, into, &plan, err))
        return false;
    if (!write_graphs(arena, draft, into, &written, err) ||
        !file_write_text(path_join(arena, into, "report.txt"), report, err))
        return false;

    for (GraphKind kind = 0; kind < GRAPH_KINDS; kind++)
        remove_earlier(arena, into, arena_format(arena, "%s.dot", graph_kind_name(kind)), written);
    remove_earlier(arena, path_join(arena, into, "kernels"), "fused_", written);
    return true;
}
