/* Chooses how a kernel's threads map to OpenCL's work-items. */
#include "translate/passes/passes.h"

static bool can_be_direct(const Translation *t) {
    bool fears_branches = t->target->rewrites_barriers && t->target->form != FORM_DIRECT;

    for (unsigned b = 0; b < exit_block(t); b++) {
        const BasicBlock *block = &t->blocks.items[b];
        if (!block->sync)
            continue;

        /* Subroutines make loops with several ways in, on which drivers that rewrite code around barriers crash. */
        if (t->has_subroutines)
            return false;
        if (block->diverges && !is_served_by_sub_groups(t, block))
            return false;
        /* PoCL 3.1 miscompiles some kernels whose barriers lie in branches, even in branches that all threads take. */
        if (fears_branches && !ptx_postdominates(&t->flow, b, 0))
            return false;
    }
    return true;
}

/* An upper bound on the size of the Exchange of library/exchange.cl, where that lies in local memory. */
static size_t exchange_bytes(const Translation *t) {
    enum { SCHEDULER_WORDS = 4, BLOCK_BYTES = 128 };
    bool exchanges = t->publishes_fragments, combines = false;
    LIST_EACH (block, t->blocks)
        exchanges |= block->sync == SYNC_WARP && !is_served_by_sub_groups(t, block);
    LIST_EACH (instruction, t->code) {
        exchanges |= ptx_is_barrier(instruction) && ptx_has(instruction, "red");
        combines |= combines_lanes(instruction);
    }

    bool is_scheduled = t->result->form == FORM_STEPS;
    if (t->result->form == FORM_LOOPS || t->target->has_inline_ptx || !(exchanges || is_scheduled))
        return 0;
    size_t warps = CEIL_DIV(t->threads, 32), thread_words = 1 + combines + is_scheduled * SCHEDULER_WORDS;
    thread_words += t->publishes_fragments * 2 * FRAGMENT_WORDS;
    return 4 * warps * (32 * thread_words + 2) + BLOCK_BYTES;
}

void choose_form(Translation *t) {
    KernelForm *form = &t->result->form;

    /* The direct form may treat a load from a uniform address as uniform, as the source's barriers do. The other forms
     * may not, since they execute uniform code a second time. */
    find_divergence(t, *form == FORM_DIRECT);
    if (*form == FORM_DIRECT)
        find_whole_warps(t);

    if (*form == FORM_DIRECT && !t->target->has_inline_ptx && !can_be_direct(t)) {
        *form = FORM_STEPS;
        find_divergence(t, false);
    }

    /* One work-item keeps the Exchange in private memory, which is slow on a GPU but leaves all shared memory free. */
    size_t limit = t->target->max_shared_bytes;
    if (limit && exchange_bytes(t) && declared_shared_bytes(t) + exchange_bytes(t) > limit) {
        *form = FORM_LOOPS;
        find_divergence(t, false);
    }
    t->result->exchange_bytes = exchange_bytes(t);
}
