/* Cuts the blocks into regions, and finds what each thread carries from one region to the next.
 *
 * A region starts at each sync point, and wherever ways from two regions meet. So no block is emitted twice, and
 * threads that went different ways can rejoin there. */
#include "translate/translation.h"

enum { MAX_RECOMPUTE_COST = 24, MIN_RUN_ARITHMETIC = 128 };

static bool must_start_region(const Translation *t, unsigned index, const unsigned *head_of) {
    const Block *block = &t->blocks.items[index];
    if (!block->diverges && t->blocks.items[head_of[index]].diverges)
        return true;
    LIST_EACH (predecessor, block->predecessors)
        if (head_of[*predecessor] != head_of[index])
            return true;
    return false;
}

static unsigned count_varying_arithmetic(const Translation *t, const Block *block) {
    unsigned count = 0;
    for (unsigned i = block->first; i < block->end; i++)
        count += ptx_types[t->code.items[i].opcode->types[0]].kind == 'f' && !address_of(&t->code.items[i]) &&
                 !ptx_is(&t->code.items[i], "mov") && t->effects[i].writes.count &&
                 t->registers.items[t->effects[i].writes.items[0]].varies;
    return count;
}

/* Drivers vectorize only a loop that has no loop inside it, and few branches. So a loop that all threads run together
 * is turned inside out, and a long run of arithmetic is parted from the branches before it. */
static bool gains_from_own_region(const Translation *t, unsigned index) {
    const Block *block = &t->blocks.items[index];
    if (block->diverges || t->runs_once || t->result->frame_bytes)
        return false;
    unsigned arithmetic = 0;
    if (block->loop_end && block->loop_first == index) {
        for (const Block *member = block; member < t->blocks.items + block->loop_end; member++) {
            if (member->diverges || member->loop_first != index)
                return false;
            arithmetic += count_varying_arithmetic(t, member);
        }
        return arithmetic > 0;
    }
    return block->predecessors.count > 1 && count_varying_arithmetic(t, block) >= MIN_RUN_ARITHMETIC;
}

static unsigned *find_heads(Translation *t) {
    unsigned *head_of = NEW_ARRAY(t->arena, unsigned, t->blocks.count);
    bool *is_head = NEW_ARRAY(t->arena, bool, t->blocks.count);
    for (unsigned b = 1; b < exit_block(t); b++)
        is_head[b] = t->blocks.items[b].sync || gains_from_own_region(t, b);
    for (bool changed = true; changed;) {
        for (unsigned b = 1; b < exit_block(t); b++) {
            Indices from = t->blocks.items[b].predecessors; /* ascending, so the first is an earlier block */
            head_of[b] = is_head[b] || from.items[0] >= b ? b : head_of[from.items[0]];
            for (unsigned i = 1; i < from.count && from.items[i] < b; i++)
                if (head_of[from.items[i]] != head_of[b])
                    head_of[b] = b;
            if (!t->blocks.items[b].diverges && t->blocks.items[head_of[b]].diverges)
                head_of[b] = b;
        }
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
        return operand_at(instruction, 2)->kind == PTX_INTEGER;
    const PtxOperand *first = operand_at(instruction, 1);
    if (first->kind == PTX_SPECIAL && (starts_with(first->name, "%clock") || starts_with(first->name, "%globaltimer")))
        return false;
    bool is_float =
        ptx_types[types[0]].kind == 'f' || ptx_types[types[0]].kind == 'h' || ptx_types[types[1]].kind == 'f';
    return (!is_float || ptx_is(instruction, "mov")) &&
           strings_contain((Strings){(const char **)names, COUNT(names)}, instruction->opcode->name);
}

/* An index that is computed again from the thread's number shows the driver's vectorizer that neighbouring threads
 * touch neighbouring memory. One that is loaded from a slot hides it. */
static bool update_recompute_cost(Translation *t, unsigned instruction, Register *written) {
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

typedef struct {
    unsigned *written_mark, *first_writer, *live_mark; /* by block; the marks hold a register's index + 1 */
    Indices pending;
} Liveness;

/* Walks back from each use to the writes that reach it, which takes time in line with the register's life. */
static void trace_life(Translation *t, Liveness *work, unsigned index) {
    const Register *reg = &t->registers.items[index];
    for (size_t i = reg->writers.count; i-- > 0;) {
        unsigned block = t->effects[reg->writers.items[i]].block;
        work->written_mark[block] = index + 1;
        work->first_writer[block] = reg->writers.items[i];
    }
    LIST_EACH (reader, reg->readers) {
        unsigned block = t->effects[*reader].block;
        if (collective_kind(&t->code.items[*reader])) /* its operands are read on the way there */
            block = t->blocks.items[block].predecessors.items[0];
        if (work->written_mark[block] != index + 1 || work->first_writer[block] >= *reader)
            LIST_PUSH(t->arena, work->pending, block);
    }
    while (work->pending.count) {
        unsigned b = work->pending.items[--work->pending.count];
        if (work->live_mark[b] == index + 1)
            continue;
        work->live_mark[b] = index + 1;
        Region *region = &t->regions.items[t->blocks.items[b].region];
        if (b && region->blocks.items[0] == b)
            LIST_PUSH(t->arena, region->live, index);
        LIST_EACH (predecessor, t->blocks.items[b].predecessors)
            if (work->written_mark[*predecessor] != index + 1)
                LIST_PUSH(t->arena, work->pending, *predecessor);
    }
}

static const char *slot_type(Translation *t, const Register *reg) {
    return ptx_types[reg->type].bits < 32 ? "uint" : register_type(t, reg);
}

/* Two registers can share a slot unless some region starts with both alive. */
static void assign_slots(Translation *t) {
    unsigned *last_region = NEW_ARRAY(t->arena, unsigned, t->registers.count);
    for (unsigned r = 0; r < t->regions.count; r++)
        LIST_EACH (live, t->regions.items[r].live)
            last_region[*live] = r;
    Indices busy_until = {0};
    for (unsigned r = 0; r < t->regions.count; r++)
        LIST_EACH (live, t->regions.items[r].live) {
            Register *reg = &t->registers.items[*live];
            if (reg->slot || !reg->varies)
                continue;
            const char *type = slot_type(t, reg);
            unsigned slot = 0;
            while (slot < busy_until.count && (busy_until.items[slot] >= r || !equal(t->slot_types.items[slot], type)))
                slot++;
            if (slot == busy_until.count) {
                LIST_PUSH(t->arena, busy_until, 0);
                LIST_PUSH(t->arena, t->slot_types, type);
            }
            busy_until.items[slot] = last_region[*live];
            reg->slot = slot + 1;
        }
}

void cut_regions(Translation *t) {
    const unsigned *head_of = find_heads(t);
    for (unsigned b = 0; b < exit_block(t); b++) {
        if (head_of[b] == b)
            LIST_PUSH(t->arena, t->regions, (Region){0});
        unsigned region = head_of[b] == b ? t->regions.count - 1 : t->blocks.items[head_of[b]].region;
        t->blocks.items[b].region = region;
        LIST_PUSH(t->arena, t->regions.items[region].blocks, b);
    }
    for (unsigned b = 0; b < exit_block(t); b++) {
        const Block *block = &t->blocks.items[b];
        if (head_of[b] != b || !block->diverges)
            continue;
        t->regions.items[block->region].is_scheduled = true;
        LIST_EACH (predecessor, block->predecessors)
            t->regions.items[t->blocks.items[*predecessor].region].is_scheduled = true;
    }

    propagate(t, update_recompute_cost);
    size_t count = t->blocks.count;
    Liveness work = {NEW_ARRAY(t->arena, unsigned, count), NEW_ARRAY(t->arena, unsigned, count),
                     NEW_ARRAY(t->arena, unsigned, count)};
    for (unsigned i = 0; t->regions.count > 1 && i < t->registers.count; i++)
        if (!t->registers.items[i].recompute_cost && t->registers.items[i].writers.count)
            trace_life(t, &work, i);
    assign_slots(t);
}
