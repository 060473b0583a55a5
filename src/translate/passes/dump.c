/* A Translation as text, for whoever debugs a pass. */
#include "translate/passes/passes.h"

#include "ptx/printer.h"

static void add_indices(Text *text, const char *title, const char *prefix, PtxIndices indices) {
    if (indices.count)
        text_format(text, "; %s", title);
    LIST_EACH (index, indices)
        text_format(text, " %s%u", prefix, *index);
}

static void dump_block_heading(const Translation *t, unsigned index, Text *text) {
    static const char *const syncs[] = {[SYNC_NONE] = "",
                                        [SYNC_LOCKSTEP] = "; sync: lockstep",
                                        [SYNC_POLL] = "; sync: poll",
                                        [SYNC_WARP] = "; sync: warp",
                                        [SYNC_BARRIER] = "; sync: barrier"};
    const BasicBlock *block = &t->blocks.items[index];

    text_format(text, "// block %u%s%s", index, syncs[block->sync], block->diverges ? "; diverges" : "");
    add_indices(text, "to", "", block->successors);
    if (block->loop_end)
        text_format(text, "; in the loop of %u to %u", block->loop_first, block->loop_end - 1);

    if (t->regions.count && starts_region(t, index)) {
        text_format(text, "; starts region %u", block->region);
        add_indices(text, "carries", "%r", t->regions.items[block->region].live);
    }
    text_add(text, "\n");
}

static void dump_instruction(const Translation *t, unsigned index, Text *text) {
    const PtxInstruction *instruction = &t->code.items[index];
    ptx_print_instruction(text, instruction);

    bool varies = false;
    for (size_t i = 0; t->effects && i < t->effects[index].writes.count; i++)
        varies |= t->registers.items[t->effects[index].writes.items[i]].varies;
    text_format(text, " // line %d%s\n", ptx_locate(t->module, instruction).line, varies ? "; varies" : "");
}

void dump_translation(const Translation *t, const char *pass, Text *text) {
    text_format(text, "// %s after %s\n", t->kernel->name, pass);
    for (unsigned i = 0; i < t->code.count && !t->blocks.count; i++)
        dump_instruction(t, i, text);

    for (unsigned b = 0; b + 1 < t->blocks.count; b++) {
        dump_block_heading(t, b, text);
        for (unsigned i = t->blocks.items[b].first; i < t->blocks.items[b].end; i++)
            dump_instruction(t, i, text);
    }
    text_add(text, "\n");
}
