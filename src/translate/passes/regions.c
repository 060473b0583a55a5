/* Cuts the blocks into regions, and finds what each thread carries from one region to the next.
 *
 * A region starts at each sync point, and wherever ways from two regions meet. So no block is emitted twice, and
 * threads that went different ways can rejoin there. */
#include "translate/passes/passes.h"

enum { MAX_RECOMPUTE_COST = 24, MIN_RUN_ARITHMETIC = 128 };

static bool must_start_region(const Translation *t, unsigned index, const unsigned *head_of) {
    const BasicBlock *block = &t->blocks.items[index];
    if (!block->diverges && t->blocks.items[head_of[index]].diverges)
        return true;

    LIST_EACH (predecessor, block->predecessors)
        if (head_of[*predecessor] != head_of[index])
            return true;
    return false;
}

static unsigned count_varying_arithmetic(const Translation *t, const BasicBlock *block) {
    unsigned count = 0;
    for (unsigned i = block->first; i < block->end; i++) {
        const PtxInstruction *instruction = &t->code.items[i];
        PtxIndices writes = t->effects[i].writes;
        bool is_float = ptx_types[instruction->opcode->types[0]].kind == 'f';
        bool computes = writes.count && !ptx_address(instruction) && !ptx_is(instruction, "mov");
        count += is_float && computes && t->registers.items[writes.items[0]].varies;
    }
    return count;
}

/* Drivers vectorize only a loop that has no loop inside it, and few branches. So a loop that all threads run together
 * is turned inside out, and a long run of arithmetic is parted from the branches before it. */
static bool gains_from_own_region(const Translation *t, unsigned index) {
    const BasicBlock *block = &t->blocks.items[index];
    if (block->diverges || t->runs_once || t->result->frame_bytes)
        return false;

    unsigned arithmetic = 0;
    if (block->loop_end && block->loop_first == index) {
        for (const BasicBlock *member = block; member < t->blocks.items + block->loop_end; member++) {
            if (member->diverges || member->loop_first != index)
                return false;
            arithmetic += count_varying_arithmetic(t, member);
        }
        return arithmetic > 0;
    }

    return block->predecessors.count > 1 && count_varying_arithmetic(t, block) >= MIN_RUN_ARITHMETIC;
}

/* A block joins the region of its earlier predecessors, if they agree on one. */
static unsigned inherited_head(const Translation *t, unsigned index, const unsigned *head_of) {
    const BasicBlock *block = &t->blocks.items[index];
    PtxIndices from = block->predecessors; /* ascending */
    if (from.items[0] >= index)
        return index;

    unsigned head = head_of[from.items[0]];
    for (unsigned i = 1; i < from.count && from.items[i] < index; i++)
        if (head_of[from.items[i]] != head)
            return index;
    return !block->diverges && t->blocks.items[head].diverges ? index : head;
}

/* For each block, the first block of its region. */
static unsigned *find_heads(Translation *t) {
    unsigned *head_of = NEW_ARRAY(t->arena, unsigned, t->blocks.count);
    bool *is_head = NEW_ARRAY(t->arena, bool, t->blocks.count);
    for (unsigned b = 1; b < exit_block(t); b++)
        is_head[b] = t->blocks.items[b].sync || gains_from_own_region(t, b);

    /* An edge that goes backwards may show that a block needs a region of its own after all. */
    for (bool changed = true; changed;) {
        for (unsigned b = 1; b < exit_block(t); b++)
            head_of[b] = is_head[b] ? b : inherited_head(t, b, head_of);

        changed = false;
        for (unsigned b = 1; b < exit_block(t); b++)
            if (head_of[b] != b && must_start_region(t, b, head_of))
                changed = is_head[b] = true;
    }
    return head_of;
}

static bool is_cheap(const PtxInstruction *instruction) {
    static const char *const names[] = {"mov", "add", "sub",  "mul",  "mad",  "shl", "shr", "and", "or", "xor",
                                        "not", "neg", "cvta", "setp", "selp", "min", "max", "bfe", "cvt"};
    const PtxType *types = instruction->opcode->types;

    if (ptx_is(instruction, "ld"))
        return instruction->opcode->space == PTX_PARAM;
    if (ptx_is(instruction, "div") || ptx_is(instruction, "rem"))
        return ptx_operand(instruction, 2)->kind == PTX_INTEGER;

    const PtxOperand *first = ptx_operand(instruction, 1);
    if (first->kind == PTX_SPECIAL && (starts_with(first->name, "%clock") || starts_with(first->name, "%globaltimer")))
        return false;

    bool is_float =
        ptx_types[types[0]].kind == 'f' || ptx_types[types[0]].kind == 'h' || ptx_types[types[1]].kind == 'f';
    return (!is_float || ptx_is(instruction, "mov")) &&
           strings_contain((Strings){(const char **)names, COUNT(names)}, instruction->opcode->name);
}

/* An index that is computed again from the thread's number shows the driver's vectorizer that neighbouring threads
 * touch neighbouring memory. One that is loaded from a slot hides it. */
static bool update_recompute_cost(void *translation, unsigned instruction, unsigned reg) {
    Translation *t = translation;
    Register *written = &t->registers.items[reg];
    if (written->recompute_cost || written->writers.count != 1 || !is_cheap(&t->code.items[instruction]))
        return false;
    LIST_EACH (other, t->effects[instruction].writes)
        if (t->registers.items[*other].writers.count != 1)
            return false;

    unsigned cost = 1;
    LIST_EACH (read, t->effects[instruction].reads) {
        if (!t->registers.items[*read].recompute_cost)
            return false;
        cost += t->registers.items[*read].recompute_cost;
    }

    written->recompute_cost = cost <= MAX_RECOMPUTE_COST ? cost : 0;
    return written->recompute_cost;
}

static void find_live_registers(Translation *t) {
    /* A collective's operands are read on the way to its block. */
    bool *reads_early = NEW_ARRAY(t->arena, bool, t->code.count);
    for (size_t i = 0; i < t->code.count; i++)
        reads_early[i] = collective_kind(&t->code.items[i]);
    PtxLiveness *liveness = ptx_start_liveness(t->arena, &t->flow, reads_early);

    for (unsigned reg = 0; reg < t->registers.count; reg++) {
        if (t->registers.items[reg].recompute_cost || !t->registers.items[reg].writers.count)
            continue;

        PtxIndices blocks = ptx_live_blocks(liveness, reg);
        LIST_EACH (block, blocks)
            if (*block && starts_region(t, *block))
                LIST_PUSH(t->arena, t->regions.items[t->blocks.items[*block].region].live, reg);
    }
}

static bool have_same_slot_type(const Register *a, const Register *b) {
    if (a->is_pointer || b->is_pointer)
        return a->is_pointer == b->is_pointer;
    return slot_type(a) == slot_type(b);
}

/* Two registers can share a slot unless some region starts with both alive. */
static void assign_slots(Translation *t) {
    unsigned *last_region = NEW_ARRAY(t->arena, unsigned, t->registers.count);
    for (unsigned r = 0; r < t->regions.count; r++)
        LIST_EACH (live, t->regions.items[r].live)
            last_region[*live] = r;

    PtxIndices busy_until = {0};
    for (unsigned r = 0; r < t->regions.count; r++)
        LIST_EACH (live, t->regions.items[r].live) {
            Register *reg = &t->registers.items[*live];
            if (reg->slot || !reg->varies)
                continue;

            unsigned slot = 0;
            while (slot < busy_until.count && (busy_until.items[slot] >= r ||
                                               !have_same_slot_type(&t->registers.items[t->slots.items[slot]], reg)))
                slot++;
            if (slot == busy_until.count) {
                LIST_PUSH(t->arena, busy_until, 0);
                LIST_PUSH(t->arena, t->slots, *live);
            }

            busy_until.items[slot] = last_region[*live];
            reg->slot = slot + 1;
        }
}

/* Most uniform values serve only the threads of one region, which compute them for themselves. The pass for what is
 * uniform needs those that go on to another region or choose it, and what they are made from. */
static void find_needed_once(Translation *t) {
    PtxIndices pending = {0};
    LIST_EACH (region, t->regions)
        LIST_EACH (live, region->live)
            LIST_PUSH(t->arena, pending, *live);
    LIST_EACH (block, t->blocks)
        if (block_condition(t, block) && !block->diverges)
            LIST_PUSH(t->arena, pending, block_condition(t, block)->index);

    while (pending.count) {
        Register *reg = &t->registers.items[pending.items[--pending.count]];
        if (reg->varies || reg->is_needed_once)
            continue;

        reg->is_needed_once = true;
        LIST_EACH (writer, reg->writers)
            LIST_EACH (read, t->effects[*writer].reads)
                LIST_PUSH(t->arena, pending, *read);
    }
}

void cut_regions(Translation *t) {
    if (t->result->form == FORM_DIRECT)
        return;

    const unsigned *head_of = find_heads(t);
    for (unsigned b = 0; b < exit_block(t); b++) {
        if (head_of[b] == b)
            LIST_PUSH(t->arena, t->regions, (SyncRegion){0});
        unsigned region = head_of[b] == b ? t->regions.count - 1 : t->blocks.items[head_of[b]].region;
        t->blocks.items[b].region = region;
        LIST_PUSH(t->arena, t->regions.items[region].blocks, b);
    }

    for (unsigned b = 0; b < exit_block(t); b++) {
        const BasicBlock *block = &t->blocks.items[b];
        if (head_of[b] != b || !block->diverges)
            continue;

        t->regions.items[block->region].is_scheduled = true;
        LIST_EACH (predecessor, block->predecessors)
            t->regions.items[t->blocks.items[*predecessor].region].is_scheduled = true;
    }

    ptx_propagate(t->arena, &t->flow, update_recompute_cost, t);
    if (t->regions.count > 1)
        find_live_registers(t);
    assign_slots(t);
    find_needed_once(t);
}
