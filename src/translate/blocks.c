/* The control-flow graph: basic blocks, their order, loops and postdominators, and who reads and writes what. */
#include "translate/translation.h"

#define UNSEEN UINT32_MAX

const PtxOperand *block_condition(const Translation *t, const Block *block) {
    return block->successors.count == 2 ? t->code.items[block->end - 1].guard : NULL;
}

/* Whether the instruction stores through a register or a variable that is also loaded through. */
bool may_update_in_place(const Translation *t, const PtxInstruction *instruction) {
    const PtxOperand *base =
        ptx_is(instruction, "st") && address_of(instruction) ? address_of(instruction)->items : NULL;
    return base && instruction->opcode->space != PTX_LOCAL &&
           (base->kind != PTX_REGISTER || t->registers.items[base->index].is_loaded_through);
}

static bool may_be_sync_point(const Translation *t, const PtxInstruction *instruction) {
    return may_update_in_place(t, instruction) || collective_kind(instruction) || is_volatile(instruction) ||
           ptx_is(instruction, "atom") || ptx_is(instruction, "activemask");
}

static void split_into_blocks(Translation *t, unsigned *block_of_label) {
    LIST_PUSH(t->arena, t->blocks, (Block){0});
    bool is_closed = true; /* so that no edge leads to the first block */
    for (unsigned i = 0; i < t->code.count; i++) {
        const PtxInstruction *instruction = &t->code.items[i];
        bool is_label = ptx_is(instruction, "label"), is_sync = may_be_sync_point(t, instruction);
        if (is_closed && is_sync) /* its operands are published by a block of their own */
            LIST_PUSH(t->arena, t->blocks, (Block){i, i});
        if (is_closed || is_sync || (is_label && !ptx_is(instruction - 1, "label")))
            LIST_PUSH(t->arena, t->blocks, (Block){i});
        if (is_label)
            block_of_label[instruction->operands[0].index] = t->blocks.count - 1;
        t->blocks.items[t->blocks.count - 1].end = i + 1;
        is_closed = ptx_is(instruction, "bra") || ptx_is(instruction, "exit");
    }
    LIST_PUSH(t->arena, t->blocks, (Block){t->code.count, t->code.count});
}

/* Blocks that only jump are passed over, so that the code that comes out has no chains of gotos. */
static unsigned final_target(const Translation *t, unsigned index) {
    for (int hops = 0; hops < 8; hops++) {
        const Block *block = &t->blocks.items[index];
        if (block->successors.count != 1)
            break;
        for (unsigned i = block->first; i < block->end; i++)
            if (!ptx_is(&t->code.items[i], "label") && !ptx_is(&t->code.items[i], "bra") &&
                !ptx_is(&t->code.items[i], "exit"))
                return index;
        const Block *next = &t->blocks.items[block->successors.items[0]];
        if (next->first < next->end && may_be_sync_point(t, &t->code.items[next->first]))
            break;
        index = block->successors.items[0];
    }
    return index;
}

static void link_successors(Translation *t, const unsigned *block_of_label) {
    for (unsigned i = 0; i < exit_block(t); i++) {
        Block *block = &t->blocks.items[i];
        const PtxInstruction *last = block->first < block->end ? &t->code.items[block->end - 1] : NULL;
        bool branches = last && ptx_is(last, "bra");
        if (branches && !block_of_label[last->operands[0].index]) {
            t->current = last;
            reject(t, "a branch leads to no instruction");
        }
        if (branches)
            LIST_PUSH(t->arena, block->successors, block_of_label[last->operands[0].index]);
        if (!branches || last->guard)
            LIST_PUSH(t->arena, block->successors, last && ptx_is(last, "exit") ? exit_block(t) : i + 1);
    }
    LIST_EACH (block, t->blocks)
        LIST_EACH (successor, block->successors)
            *successor = final_target(t, *successor);
}

static void link_predecessors(Translation *t, Indices reachable) {
    LIST_EACH (block, t->blocks)
        block->predecessors = (Indices){0};
    LIST_EACH (from, reachable)
        LIST_EACH (to, t->blocks.items[*from].successors)
            LIST_PUSH(t->arena, t->blocks.items[*to].predecessors, *from);
}

static Indices reverse_postorder(Translation *t, unsigned start, bool backwards) {
    size_t count = t->blocks.count, depth = 0, first = count;
    unsigned *stack = NEW_ARRAY(t->arena, unsigned, count), *order = NEW_ARRAY(t->arena, unsigned, count);
    unsigned *edges_taken = NEW_ARRAY(t->arena, unsigned, count);
    bool *seen = NEW_ARRAY(t->arena, bool, count);
    for (stack[depth++] = start, seen[start] = true; depth;) {
        unsigned top = stack[depth - 1];
        Indices edges = backwards ? t->blocks.items[top].predecessors : t->blocks.items[top].successors;
        if (edges_taken[top] == edges.count) {
            order[--first] = stack[--depth];
            continue;
        }
        unsigned next = edges.items[edges_taken[top]++];
        if (!seen[next])
            seen[stack[depth++] = next] = true;
    }
    return (Indices){order + first, count - first};
}

/* Moves the blocks that leave a loop behind its last block. Threads that are behind run first, so they all finish
 * the loop before any goes on. */
static void gather_loops(Translation *t, Indices order, unsigned *position) {
    unsigned *loop_of = NEW_ARRAY(t->arena, unsigned, t->blocks.count);
    Indices pending = {0}, outside = {0};
    for (unsigned first = 1; first < order.count; first++) {
        unsigned last = 0;
        LIST_EACH (latch, t->blocks.items[order.items[first]].predecessors)
            if (position[*latch] >= first)
                LIST_PUSH(t->arena, pending, *latch);
        loop_of[order.items[first]] = first;
        while (pending.count) {
            unsigned block = pending.items[--pending.count];
            last = MAX(last, position[block]);
            if (loop_of[block] == first)
                continue;
            loop_of[block] = first;
            LIST_EACH (predecessor, t->blocks.items[block].predecessors)
                if (position[*predecessor] > first)
                    LIST_PUSH(t->arena, pending, *predecessor);
        }
        unsigned end = first;
        outside.count = 0;
        for (unsigned i = first; i <= last; i++) {
            if (loop_of[order.items[i]] == first)
                order.items[end++] = order.items[i];
            else
                LIST_PUSH(t->arena, outside, order.items[i]);
        }
        for (unsigned i = first; i <= last; i++) {
            if (i >= end)
                order.items[i] = outside.items[i - end];
            else
                t->blocks.items[order.items[i]].loop_first = first, t->blocks.items[order.items[i]].loop_end = end;
            position[order.items[i]] = i;
        }
    }
}

static void put_in_order(Translation *t) {
    Indices found = reverse_postorder(t, 0, false), order = {0};
    LIST_EACH (block, found)
        if (*block != exit_block(t))
            LIST_PUSH(t->arena, order, *block);
    LIST_PUSH(t->arena, order, exit_block(t));
    link_predecessors(t, order);
    unsigned *position = NEW_ARRAY(t->arena, unsigned, t->blocks.count);
    for (unsigned i = 0; i < order.count; i++)
        position[order.items[i]] = i;
    gather_loops(t, order, position);

    Block *ordered = NEW_ARRAY(t->arena, Block, order.count);
    for (unsigned i = 0; i < order.count; i++) {
        ordered[i] = t->blocks.items[order.items[i]];
        LIST_EACH (successor, ordered[i].successors)
            *successor = position[*successor];
        order.items[i] = i;
    }
    t->blocks.items = ordered;
    t->blocks.count = t->blocks.capacity = order.count;
    link_predecessors(t, order);
}

/* Cooper, Harvey and Kennedy's algorithm, on the reversed graph. */
static void find_postdominators(Translation *t) {
    Block *blocks = t->blocks.items;
    Indices order = reverse_postorder(t, exit_block(t), true);
    unsigned *rank = NEW_ARRAY(t->arena, unsigned, t->blocks.count);
    for (unsigned i = 0; i < order.count; i++)
        rank[order.items[i]] = i;
    LIST_EACH (block, t->blocks)
        block->postdominator = UNSEEN;
    blocks[exit_block(t)].postdominator = exit_block(t);
    for (bool changed = true; changed;) {
        changed = false;
        for (unsigned i = 1; i < order.count; i++) {
            Block *block = &blocks[order.items[i]];
            unsigned common = UNSEEN;
            LIST_EACH (successor, block->successors) {
                unsigned other = *successor;
                if (blocks[other].postdominator == UNSEEN)
                    continue;
                common = common == UNSEEN ? other : common;
                while (common != other && common != exit_block(t) && other != exit_block(t)) {
                    unsigned *later = rank[common] > rank[other] ? &common : &other;
                    *later = blocks[*later].postdominator;
                }
                common = MAX(common, other);
            }
            changed |= block->postdominator != common;
            block->postdominator = common;
        }
    }
    LIST_EACH (block, t->blocks)
        block->postdominator = MIN(block->postdominator, exit_block(t));
}

static void note_registers(Translation *t, unsigned instruction, const PtxOperand *operand, bool is_written) {
    for (unsigned i = 0; ptx_is_compound(operand) && i < operand->count; i++)
        note_registers(t, instruction, &operand->items[i], is_written);
    if (operand->kind != PTX_REGISTER)
        return;
    Effects *effects = &t->effects[instruction];
    Register *reg = &t->registers.items[operand->index];
    Indices *registers = is_written ? &effects->writes : &effects->reads;
    Indices *instructions = is_written ? &reg->writers : &reg->readers;
    LIST_PUSH(t->arena, *registers, operand->index);
    LIST_PUSH(t->arena, *instructions, instruction);
}

static void find_effects(Translation *t) {
    t->effects = NEW_ARRAY(t->arena, Effects, t->code.count);
    for (unsigned b = 0; b < t->blocks.count; b++)
        for (unsigned i = t->blocks.items[b].first; i < t->blocks.items[b].end; i++) {
            const PtxInstruction *instruction = &t->code.items[i];
            t->effects[i].block = b;
            if (instruction->guard)
                note_registers(t, i, instruction->guard, false);
            for (unsigned k = 0; k < instruction->count; k++)
                note_registers(t, i, &instruction->operands[k], k == 0 && ptx_has_destination(instruction));
        }
}

void build_blocks(Translation *t) {
    unsigned *block_of_label = NEW_ARRAY(t->arena, unsigned, t->label_count);
    LIST_EACH (load, t->code)
        if (ptx_is(load, "ld") && address_of(load) && address_of(load)->items[0].kind == PTX_REGISTER)
            t->registers.items[address_of(load)->items[0].index].is_loaded_through = true;
    split_into_blocks(t, block_of_label);
    link_successors(t, block_of_label);
    if (t->failed)
        return;
    put_in_order(t);
    find_postdominators(t);
    find_effects(t);
}
