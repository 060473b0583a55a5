/* Writes what stands ahead of the user's text: the switches, the supporting code, and tests of the -D options. */
#include <string.h>

#include "fuse/emit/emit.h"

static bool add_support(Text *out, const char *name, Error *err) {
    const char *text = file_read_text(
        out->arena, install_path(out->arena, arena_format(out->arena, "share/lathe/%s", name)), 1 << 20, err);
    if (text)
        text_format(out, "%s\n", text);
    return text;
}

static bool is_guard(const Sources *sources, const char *name) {
    LIST_EACH (macro, sources->macros)
        if (equal(macro->name, name) && equal(macro->body, ""))
            return true;
    return false;
}

static void add_switch_test(Text *out, const char *name) {
    text_format(out,
                "#ifdef %s\n"
                "#error \"the kernels were fused without -D%s: run lathe fuse again with it\"\n"
                "#endif\n",
                name, name);
}

/* The new kernels hold macros expanded, and the proof covers only the code that these settings select. */
static void add_settings(const Emitter *emitter, Text *out, Strings defines) {
    Arena *arena = emitter->arena;
    Strings given = {0};
    LIST_EACH (define, defines) {
        const char *name = arena_copy(arena, *define, strcspn(*define, "=(")),
                   *value = strchr(*define, '=') ? strchr(*define, '=') + 1 : "1";
        STRINGS_ADD(arena, &given, name);
        if ((*define)[strlen(name)] != '(')
            text_format(out, "#ifndef %s\n#define %s %s\n#endif\nLATHE_FROZEN(%s, %s);\n", name, name, value, name,
                        value);
    }

    const Sources *sources = &emitter->application->sources;
    LIST_EACH (name, sources->switches)
        if (!strings_contain(given, *name) && !is_guard(sources, *name))
            add_switch_test(out, *name);
}

void add_late_switch_tests(const Sources *sources, Text *out, Strings defines) {
    LIST_EACH (name, sources->switches) {
        bool is_defined = false;
        LIST_EACH (macro, sources->macros)
            is_defined |= equal(macro->name, *name);
        LIST_EACH (define, defines)
            is_defined |= contains_word(*define, strcspn(*define, "=("), *name);
        if (!is_defined)
            add_switch_test(out, *name);
    }
}

const char *clashing_define(Arena *arena, const char *define, const Text *code) {
    const char *name = arena_copy(arena, define, strcspn(define, "=("));
    bool is_meant_for_us = *name == '_' || starts_with(name, "LATHE_") || starts_with(name, "cuda");
    return !is_meant_for_us && contains_word(code->data, code->length, name) ? name : NULL;
}

static bool add_supports(const Emitter *emitter, Text *out, Strings defines, Error *err) {
    Strings names = {0};
    STRINGS_ADD(emitter->arena, &names, "fuse/common.cuh", "fuse/choice.cuh", "passes/rounding.cuh");
    if (emitter->tracks_allocations)
        STRINGS_ADD(emitter->arena, &names, "fuse/allocations.cuh");
    if (emitter->has_time_loops)
        STRINGS_ADD(emitter->arena, &names, "passes/tiling.h", "passes/layout.h", "passes/tiles.cuh",
                    "passes/resident.cuh", "fuse/passes.cuh", "fuse/runner.cuh", "fuse/batches.cuh");

    Text supports = {.arena = emitter->arena};
    LIST_EACH (name, names)
        if (!add_support(&supports, *name, err))
            return false;

    Text restoring = {.arena = emitter->arena};
    LIST_EACH (define, defines) {
        const char *name = clashing_define(emitter->arena, *define, &supports);
        if (!name)
            continue;
        text_format(out, "#pragma push_macro(\"%s\")\n#undef %s\n", name, name);
        text_format(&restoring, "#pragma pop_macro(\"%s\")\n", name);
    }

    text_format(out, "%s%s", supports.data, text_string(&restoring));
    return true;
}

bool add_preamble(const Emitter *emitter, Text *out, const SourceFile *file, Strings defines, Error *err) {
    text_format(out,
                "/* Written by lathe fuse from %s. A call such as lathe_step(LatheShape(grid, block), ...) stands "
                "where a launch stood,\n"
                " * and records it; the last of a region runs them all. The new kernels are at the end of the file "
                "that defines the old.\n"
                " * Setting a switch to 0 brings the original launches back. */\n",
                path_name(file->path));

    LIST_EACH (plan, emitter->plan)
        LIST_EACH (group, (*plan)->groups)
            if ((*plan)->region->unit == file && !group->original && switch_number(*plan, group) == group->number)
                text_format(out, "#define LATHE_FUSED_%zu 1 /* %s%s */\n", group->number,
                            unit_names(emitter->arena, (*plan)->region, group->units),
                            has_whole_launches(group) ? "" : ", with the rest of its region");

    LIST_EACH (plan, emitter->plan)
        if ((*plan)->region->unit == file && (*plan)->time_loop)
            text_format(out, "#define LATHE_FUSED_%zu LATHE_WITH_PASSES /* many steps in one pass */\n",
                        (*plan)->time_loop->number);

    text_add(out, "\n");
    if (!add_supports(emitter, out, defines, err))
        return false;
    text_add(out, "using lathe_fused::LatheShape;\n");

    LIST_EACH (plan, emitter->plan) {
        const FusionRegion *region = (*plan)->region;
        if ((*plan)->time_loop)
            text_format(out,
                        "namespace lathe_fused {\n"
                        "bool run_steps_%zu(bool has_loop_ended); /* those that are waiting */\n"
                        "bool skips_wait_%zu();                   /* since the steps that it is for are held */\n"
                        "}\n",
                        region->number, region->number);
        if (has_catch_up(*plan))
            text_format(out,
                        "namespace lathe_fused {\n"
                        "bool catch_up_%zu(); /* runs the launches that are waiting, as they were */\n"
                        "}\n",
                        region->number);
        if (keeps_last_step(*plan))
            text_format(out,
                        "namespace lathe_fused {\n"
                        "inline bool &is_last_step_%zu() {\n"
                        "    static thread_local bool is_last = true;\n"
                        "    return is_last;\n"
                        "}\n"
                        "}\n",
                        region->number);
    }

    add_settings(emitter, out, defines);
    text_format(out, "\n/* ---- %s ---- */\n", path_name(file->path));
    return true;
}
