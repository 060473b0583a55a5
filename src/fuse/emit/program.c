/* Edits the user's text and puts the files together. Text that needs no change stays byte for byte. A header that does
 * need one is copied into the output in place of its #include line, so that no file of the user's changes. */
#include <stdlib.h>
#include <string.h>

#include "fuse/analysis/analysis.h"
#include "fuse/emit/emit.h"
#include "fuse/host/call_text.h"

typedef struct {
    const SourceFile *file;
    unsigned begin, end;
    const char *text;
    size_t order; /* among edits at one offset */
} Edit;

typedef struct {
    Emitter emitter;
    LIST(Edit) edits;
} Editor;

static void add_edit(Editor *editor, const SourceFile *file, unsigned begin, unsigned end, const char *text) {
    LIST_PUSH(editor->emitter.arena, editor->edits, (Edit){file, begin, end, text, editor->edits.count});
}

/* The trace passes through some text many times, which is edited once. Returns whether this was the first. */
static bool edit(Editor *editor, const SourceFile *file, unsigned begin, unsigned end, const char *text) {
    LIST_EACH (known, editor->edits)
        if (known->file == file && known->begin == begin && known->end == end && equal(known->text, text))
            return false;
    add_edit(editor, file, begin, end, text);
    return true;
}

/* Each wrapping ends in a parenthesis, so the order of the closing parts does not matter. */
static void wrap(Editor *editor, Span span, const char *before, const char *after) {
    if (edit(editor, span.file, span.begin, span.begin, before))
        add_edit(editor, span.file, span.end, span.end, after);
}

/* `sites` are all those at one place. */
static void rewrite_place(Editor *editor, const Site *sites, size_t count) {
    Arena *arena = editor->emitter.arena;
    const Node *call = sites->event->node;
    const SourceFile *file = call->span.file;
    CallText text;
    find_call_text(arena, call, &text);

    unsigned top = enclosing_declaration(call->span)->begin;
    edit(editor, file, top, top, wrap_lines(arena, site_declarations(arena, sites, count)));

    if (call->kind != NODE_LAUNCH) {
        edit(editor, file, text.name.begin, text.name.end, sites->name);
        return;
    }
    edit(editor, file, text.name.begin, text.configuration.begin,
         count == 1 ? arena_format(arena, "%s(LatheShape(", sites->name)
                    : arena_format(arena, "%s_dispatch(%s, LatheShape(", sites->name, span_text(arena, text.name)));
    edit(editor, file, text.configuration.end, text.open + 1, text.arguments.count ? "), " : ")");
}

static void rewrite_loop(Editor *editor, const RegionPlan *plan) {
    Arena *arena = editor->emitter.arena;
    const FusionRegion *region = plan->region;
    Span condition;
    if (!region->loop || !find_loop_condition(region->loop->node, &condition))
        return;

    if (plan->time_loop) {
        add_edit(editor, condition.file, condition.begin, condition.begin, "(");
        add_edit(editor, condition.file, condition.end, condition.end,
                 arena_format(arena, ") || lathe_fused::run_steps_%zu(true)", region->number));
    }

    if (plan->is_changed && region->steps > 1) { /* in a template, each instance's region adds its own */
        add_edit(editor, condition.file, condition.begin, condition.begin, "(");
        add_edit(editor, condition.file, condition.end, condition.end,
                 arena_format(arena, ") || lathe_fused::catch_up_%zu()", region->number));
    }

    if (!keeps_last_step(plan))
        return;
    char *next = arena_strdup(arena, span_text(arena, condition) + strlen(region->loop->counter->name));
    edit(editor, condition.file, condition.begin, condition.begin,
         arena_format(arena, "lathe_fused::is_last_step_%zu() = !(%s + 1%s), ", region->number,
                      region->loop->counter->name, next));
}

/* The new code names a class's fields from outside it. */
static void make_public(Editor *editor, const CType *type) {
    if (!type || type->form != FORM_RECORD)
        return;

    LIST_EACH (label, type->private_labels)
        edit(editor, label->file, label->begin, label->end,
             label->begin == label->end ? " public: /* for the fused kernels */"
                                        : "public: /* for the fused kernels */");
    LIST_EACH (field, *type->fields)
        make_public(editor, field->type->is_reference ? NULL : field->type);
}

static void open_classes(Editor *editor, const FusionRegion *region) {
    LIST_EACH (unit, region->units) {
        LIST_EACH (parameter, (*unit)->launch->event->kernel->parameters)
            make_public(editor, (*parameter)->type);
        LIST_EACH (callee, (*unit)->summary.callees)
            make_public(editor, (*callee)->owner);
    }
}

/* `call` runs the launches that are waiting, and returns false. */
static void interrupt_branch(Editor *editor, const HostBranch *branch, const char *call) {
    Span start;
    find_branch_start(branch->statement, branch->is_else, &start);
    bool has_brace = start.file->text.data[start.begin - 1] == '{';
    edit(editor, start.file, start.begin, start.end,
         arena_format(editor->emitter.arena, has_brace ? " %s;" : " if (%s) {} else ", call));
}

static void interrupt_region(Editor *editor, const FusionRegion *region, const char *call, bool at_branches) {
    LIST_EACH (interruption, region->interruptions) {
        if (interruption->branch && at_branches)
            interrupt_branch(editor, interruption->branch, call);
        if (interruption->event && !at_branches)
            wrap(editor, interruption->event->node->span, arena_format(editor->emitter.arena, "(%s, ", call), ")");
    }
}

static void add_interruptions(Editor *editor, const RegionPlan *plan, bool at_branches) {
    Arena *arena = editor->emitter.arena;
    size_t number = plan->region->number;
    if (plan->time_loop)
        interrupt_region(editor, plan->time_loop->paired,
                         arena_format(arena, "lathe_fused::run_steps_%zu(false)", number), at_branches);
    if (plan->is_changed)
        interrupt_region(editor, plan->region, arena_format(arena, "lathe_fused::catch_up_%zu()", number), at_branches);
}

/* A wait would keep the host from recording the next batch while the device runs the last. One wait stands in for all
 * when the host catches up. */
static void skip_waits(Editor *editor, const TimeLoop *loop) {
    const char *test =
        arena_format(editor->emitter.arena, "(lathe_fused::skips_wait_%zu() ? cudaSuccess : ", loop->region->number);
    LIST_EACH (wait, loop->paired->step_waits)
        if (is_written_as_wait((*wait)->node))
            wrap(editor, (*wait)->node->span, test, ")");
}

static void add_sites(Editor *editor, const RegionPlan *plan, FusionRegion *names) {
    Emitter *emitter = &editor->emitter;
    Arena *arena = emitter->arena;
    const FusionRegion *region = plan->region;
    LIST_EACH (launch, region->launches) {
        if (site_of(emitter, (*launch)->event))
            continue;

        Events events = sites_at_place(emitter->application, (*launch)->event);
        LIST_EACH (event, events) {
            const Function *kernel = (*event)->kernel;
            LIST_PUSH(arena, emitter->sites,
                      (Site){*event, unique_name(arena, names, arena_format(arena, "lathe_%s", kernel->name)),
                             kernel->unit ? kernel->unit : region->unit});
        }
        rewrite_place(editor, site_of(emitter, (*launch)->event), events.count);
    }

    rewrite_loop(editor, plan);
    open_classes(editor, region);
    add_interruptions(editor, plan, false);
    if (plan->time_loop)
        emitter->tracks_allocations = emitter->has_time_loops = true;
    if (plan->time_loop && plan->time_loop->skips_waits)
        skip_waits(editor, plan->time_loop);
    if (!plan->is_changed)
        return;

    LIST_EACH (test, region->alias_tests)
        emitter->tracks_allocations |= test->test == APART_BY_ALLOCATION;

    LIST_EACH (group, plan->groups)
        LIST_EACH (array, region->arrays) {
            if (group->original || !group->treatments[(*array)->number].has_spare)
                continue;
            emitter->tracks_allocations = true;
            for (size_t i = 0; (*array)->spare == SPARE_SWAP && i < (*array)->pointers.count; i++)
                LIST_EACH (buffer, (*array)->pointers.items[i]->buffers)
                    LIST_PUSH(arena, emitter->swapped, *buffer);
        }
}

static void rename_call(Editor *editor, const Node *call, const char *name) {
    CallText text;
    if (is_trackable(editor->emitter.arena, call) && find_call_text(editor->emitter.arena, call, &text))
        edit(editor, text.name.file, text.name.begin, text.name.end, name);
}

static const char *tracked_name(const char *name) {
    if (equal(name, "cudaFree"))
        return "lathe_fused::tracked_free";
    if (equal(name, "cudaMallocPitch"))
        return "lathe_fused::tracked_malloc_pitch";
    return equal(name, "cudaMalloc") ? "lathe_fused::tracked_malloc" : "lathe_fused::tracked_malloc_managed";
}

/* Every call in the text, and not only those in the trace: a stale entry could later be taken for another buffer. */
static void track_calls(Editor *editor, const Node *node) {
    if (!node)
        return;
    if (node->kind == NODE_CALL && node->function && starts_with(node->function->name, "cuda"))
        rename_call(editor, node, tracked_name(node->function->name));
    LIST_EACH (part, node->children)
        track_calls(editor, *part);
}

static void redirect_uses(Editor *editor) {
    Emitter *emitter = &editor->emitter;
    LIST_EACH (function, emitter->application->sources.functions)
        track_calls(editor, (*function)->is_kernel ? NULL : (*function)->body);

    LIST_EACH (event, emitter->application->trace.events)
        LIST_EACH (use, (*event)->uses) {
            Span text;
            if ((*event)->kind != EVENT_FREE && !site_of(emitter, *event) &&
                buffers_meet(use->value->buffers, emitter->swapped) && find_use_text(emitter->arena, use, &text))
                wrap(editor, text, "lathe_fused::current(", ")");
        }
}

static int by_position(const void *first, const void *second) {
    const Edit *a = first, *b = second;
    if (a->begin != b->begin)
        return a->begin < b->begin ? -1 : 1;
    if (a->end != b->end)
        return a->end < b->end ? -1 : 1;
    return (a->order > b->order) - (a->order < b->order);
}

static bool is_edited(const Editor *editor, const SourceFile *file, int depth) {
    LIST_EACH (change, editor->edits)
        if (change->file == file)
            return true;

    LIST_EACH (inclusion, file->inclusions)
        if (depth < 32 && inclusion->included != file && is_edited(editor, inclusion->included, depth + 1))
            return true;
    return false;
}

static size_t mark_length(const SourceFile *file) {
    return starts_with(file->text.data, "\xef\xbb\xbf") ? 3 : 0;
}

typedef struct {
    const SourceFile *main;
    LIST(const SourceFile *) copied;
} Assembly;

static void assemble(Editor *editor, Assembly *assembly, const SourceFile *file, Text *out);

static size_t count_line_breaks(const char *text, size_t length) {
    size_t count = 0;
    for (size_t i = 0; i < length; i++)
        count += text[i] == '\n';
    return count;
}

/* Keeps __LINE__, __FILE__ and the compiler's messages as they are in the original. */
static void add_line_directive(Text *out, const char *path, size_t line) {
    path = replace_all(out->arena, replace_all(out->arena, path, "\\", "\\\\"), "\"", "\\\"");
    path = replace_all(out->arena, replace_all(out->arena, path, "\n", "\\n"), "\r", "\\r");
    if (out->length && out->data[out->length - 1] != '\n')
        text_add(out, "\n");
    text_format(out, "#line %zu \"%s\"\n", line, path);
}

static void resume_at(Text *out, const SourceFile *file, size_t offset) {
    add_line_directive(out, path_relative(out->arena, file->path, "."), 1 + count_line_breaks(file->text.data, offset));
}

static const char *inclusion_text(Editor *editor, Assembly *assembly, const SourceFile *file,
                                  const Inclusion *inclusion) {
    Arena *arena = editor->emitter.arena;
    const SourceFile *included = inclusion->included;
    if (!is_edited(editor, included, 0)) {
        /* The output is written to the current folder, where a path relative to the source no longer leads. */
        bool is_beside =
            same_file(path_join(arena, path_directory(arena, file->path), inclusion->spelling), included->path);
        if (!is_beside || same_file(inclusion->spelling, included->path))
            return NULL;
        const char *path = path_relative(arena, included->path, ".");
        if (!strpbrk(path, "\"\n\r")) /* which #include has no way to write */
            return arena_format(arena, "#include \"%s\"", path);
    }

    const char *text = included->text.data;
    bool is_once = strstr(text, "#pragma once") ||
                   starts_with(text + skip_blanks(included, (unsigned)mark_length(included)), "#if");

    LIST_EACH (copied, assembly->copied)
        if (*copied == included && is_once)
            return arena_format(arena, "/* %s is above */", path_name(included->path));

    LIST_PUSH(arena, assembly->copied, included);
    Text copy = {.arena = arena};
    text_format(&copy, "/* start of %s */\n", path_name(included->path));
    resume_at(&copy, included, 0);
    assemble(editor, assembly, included, &copy);
    text_format(&copy, "\n/* end of %s */", path_name(included->path));

    char *once = strstr(copy.data, "#pragma once");
    if (once)
        memset(once, ' ', strlen("#pragma once"));
    return copy.data;
}

static void assemble(Editor *editor, Assembly *assembly, const SourceFile *file, Text *out) {
    Arena *arena = editor->emitter.arena;
    LIST(Edit) edits = {0};
    LIST_EACH (change, editor->edits)
        if (change->file == file)
            LIST_PUSH(arena, edits, *change);
    LIST_EACH (inclusion, file->inclusions) {
        const char *text = inclusion_text(editor, assembly, file, inclusion);
        if (text)
            LIST_PUSH(arena, edits, (Edit){file, inclusion->span.begin, inclusion->span.end, text});
    }

    if (!edits.count) {
        text_add_bytes(out, file->stored.data + mark_length(file), file->stored.size_bytes - mark_length(file));
        return;
    }
    qsort(edits.items, edits.count, sizeof(Edit), by_position);

    size_t at = mark_length(file);
    LIST_EACH (change, edits) {
        text_add_bytes(out, file->text.data + at, MAX(change->begin, at) - at);
        text_add(out, change->text);
        at = MAX(at, change->end);
        if (strchr(change->text, '\n') || memchr(file->text.data + change->begin, '\n', change->end - change->begin))
            resume_at(out, file, at);
    }
    text_add_bytes(out, file->text.data + at, file->text.size_bytes - at);
}

static bool is_used_by_new_kernels(const Emitter *emitter, const char *name) {
    LIST_EACH (plan, emitter->plan)
        LIST_EACH (group, (*plan)->groups)
            SET_EACH (number, group->units) {
                Span span = (*plan)->region->units.items[number]->launch->event->kernel->span;
                if ((!group->original || (*plan)->time_loop) &&
                    contains_word(span.file->text.data + span.begin, span.end - span.begin, name))
                    return true;
            }
    return false;
}

static bool is_frozen(const Emitter *emitter, const Macro *macro, int depth) {
    bool is_used = is_used_by_new_kernels(emitter, macro->name);

    LIST_EACH (other, emitter->application->sources.macros) {
        if (equal(other->name, macro->name) && !equal(other->text, macro->text))
            return false;
        if (!is_used && depth < 3 && !equal(other->name, macro->name) &&
            contains_word(other->text, strlen(other->text), macro->name))
            is_used = is_frozen(emitter, other, depth + 1);
    }
    return is_used;
}

static void add_new_code(const Emitter *emitter, Text *out, const SourceFile *file, Strings defines) {
    Arena *arena = emitter->arena;
    Text code = {.arena = arena};

    LIST_EACH (site, emitter->sites)
        if (site->unit == file)
            emit_site_arguments(emitter, &code, site);
    LIST_EACH (plan, emitter->plan)
        if ((*plan)->is_changed && (*plan)->region->unit == file)
            emit_region(emitter, &code, *plan);
    LIST_EACH (plan, emitter->plan)
        if ((*plan)->time_loop && (*plan)->region->unit == file)
            emit_time_loop(emitter, &code, *plan);

    if (!code.length)
        return;

    text_add(&code, "} // namespace lathe_fused\n\n");
    LIST_EACH (site, emitter->sites)
        if (site->unit == file)
            emit_site_function(emitter, &code, site);

    text_add(out, "\n\n/* ---- The new kernels ---- */\n");
    Strings checked = {0}, undefined = {0};
    LIST_EACH (macro, emitter->application->sources.macros) {
        bool is_quotable = macro->body && *macro->body && !strpbrk(macro->body, "\n\"/");
        if (is_quotable && !strings_contain(checked, macro->name) && is_frozen(emitter, macro, 0)) {
            STRINGS_ADD(arena, &checked, macro->name);
            text_format(out, "#ifdef %s\nLATHE_FROZEN(%s, %s);\n#endif\n", macro->name, macro->name, macro->body);
        }
        if (contains_word(code.data, code.length, macro->name) && !strings_contain(undefined, macro->name) &&
            !starts_with(macro->name, "__"))
            STRINGS_ADD(arena, &undefined, macro->name);
    }

    LIST_EACH (define, defines) {
        const char *name = clashing_define(arena, *define, &code);
        if (name)
            STRINGS_ADD(arena, &undefined, name);
    }
    LIST_EACH (name, undefined)
        text_format(out, "#undef %s\n", *name);

    /* Not every member uses every value that it is given. */
    text_add(out, "#ifdef __NVCC__\n#pragma nv_diag_suppress 177, 550\n#endif\n");
    text_format(out, "\nnamespace lathe_fused {\n\n%s", wrap_lines(arena, code.data));
}

bool emit_program(Application *application, FusionPlan plan, Strings defines, FusedSources *outputs, Error *err) {
    Arena *arena = application->arena;
    Editor editor = {{application, arena, plan}};
    FusionRegion names = {0};

    /* A branch may begin with a call that is wrapped, and the edit of the branch must stand ahead of that. */
    LIST_EACH (region, plan)
        add_interruptions(&editor, *region, true);
    LIST_EACH (region, plan)
        if (plan_changes_program(*region))
            add_sites(&editor, *region, &names);
    if (editor.emitter.tracks_allocations)
        redirect_uses(&editor);

    LIST_EACH (file, application->sources.files) {
        if (!(*file)->is_main)
            continue;

        Text text = {.arena = arena};
        bool has_new_code = is_edited(&editor, *file, 0);
        LIST_EACH (site, editor.emitter.sites)
            has_new_code |= site->unit == *file;
        text_add_bytes(&text, (*file)->text.data, mark_length(*file));
        if (has_new_code && !add_preamble(&editor.emitter, &text, *file, defines, err))
            return false;
        if (has_new_code)
            resume_at(&text, *file, 0);

        assemble(&editor, &(Assembly){*file}, *file, &text);
        if (has_new_code) {
            text_add(&text, "\n");
            add_line_directive(&text, arena_format(arena, "%s, fused", path_name((*file)->path)),
                               count_line_breaks(text.data, text.length) + 2);
            add_late_switch_tests(&application->sources, &text, defines);
        }
        add_new_code(&editor.emitter, &text, *file, defines);
        LIST_PUSH(arena, *outputs, (FusedSource){*file, {text_string(&text), text.length}});
    }
    return true;
}
