/* The control-flow graph: basic blocks, their order, loops and dominators, and who reads and writes each register. */
#include "ptx/flow.h"

#define UNSEEN UINT32_MAX

enum { MAX_JUMP_CHAIN = 8 };

PtxCode ptx_function_code(const PtxFunction *function) {
    return (PtxCode){.instructions = function->instructions.items,
                     .instruction_count = function->instructions.count,
                     .label_count = function->label_count,
                     .register_count = function->registers.count};
}

static unsigned exit_of(const PtxFlow *flow) {
    return flow->blocks.count - 1;
}

static bool leaves_function(const PtxInstruction *instruction) {
    return ptx_is(instruction, "exit") || ptx_is(instruction, "ret") || ptx_is(instruction, "trap");
}

static bool closes_block(const PtxInstruction *instruction) {
    return ptx_is(instruction, "bra") || ptx_is(instruction, "brx") || leaves_function(instruction);
}

static bool must_open_block(const PtxFlow *flow, unsigned instruction) {
    return flow->code.opens_block && flow->code.opens_block[instruction];
}

/* Blocks and edges */

/* Returns the block of each label, which is 0 for a label that marks no instruction. */
static unsigned *split_into_blocks(Arena *arena, PtxFlow *flow) {
    const PtxCode *code = &flow->code;
    unsigned *block_of_label = NEW_ARRAY(arena, unsigned, code->label_count);
    LIST_PUSH(arena, flow->blocks, (PtxBlock){0});

    bool is_closed = true;
    for (unsigned i = 0; i < code->instruction_count; i++) {
        const PtxInstruction *instruction = &code->instructions[i];
        bool is_label = ptx_is(instruction, "label");

        if (is_closed && must_open_block(flow, i)) /* an empty block serves as its one predecessor */
            LIST_PUSH(arena, flow->blocks, (PtxBlock){i, i});
        if (is_closed || must_open_block(flow, i) || (is_label && !ptx_is(instruction - 1, "label")))
            LIST_PUSH(arena, flow->blocks, (PtxBlock){i});

        if (is_label)
            block_of_label[instruction->operands[0].index] = flow->blocks.count - 1;
        flow->blocks.items[flow->blocks.count - 1].end = i + 1;
        is_closed = closes_block(instruction);
    }

    LIST_PUSH(arena, flow->blocks, (PtxBlock){code->instruction_count, code->instruction_count});
    return block_of_label;
}

/* False if the block's closing branch leads nowhere. */
static bool link_successors(Arena *arena, PtxFlow *flow, unsigned index, const unsigned *block_of_label) {
    PtxBlock *block = &flow->blocks.items[index];
    const PtxInstruction *last = block->first < block->end ? &flow->code.instructions[block->end - 1] : NULL;

    if (last && ptx_is(last, "bra")) {
        const PtxOperand *label = ptx_operand(last, 0);
        if (label->kind != PTX_LABEL || !block_of_label[label->index])
            return false;
        LIST_PUSH(arena, block->successors, block_of_label[label->index]);
    } else if (last && ptx_is(last, "brx")) {
        for (unsigned label = 0; label < flow->code.label_count; label++)
            if (block_of_label[label])
                LIST_PUSH(arena, block->successors, block_of_label[label]);
    } else if (last && leaves_function(last)) {
        LIST_PUSH(arena, block->successors, exit_of(flow));
    }

    if (!block->successors.count || last->guard)
        LIST_PUSH(arena, block->successors, index + 1);
    return true;
}

static bool only_jumps(const PtxFlow *flow, const PtxBlock *block) {
    for (unsigned i = block->first; i < block->end; i++) {
        const PtxInstruction *instruction = &flow->code.instructions[i];
        if (!ptx_is(instruction, "label") && !ptx_is(instruction, "bra") && !ptx_is(instruction, "exit"))
            return false;
    }
    return block->successors.count == 1;
}

/* Passes over blocks that only jump, so that the graph has no chains of jumps. */
static unsigned final_target(const PtxFlow *flow, unsigned index) {
    for (int hops = 0; hops < MAX_JUMP_CHAIN && only_jumps(flow, &flow->blocks.items[index]); hops++) {
        unsigned successor = flow->blocks.items[index].successors.items[0];
        const PtxBlock *next = &flow->blocks.items[successor];
        if (next->first < next->end && must_open_block(flow, next->first))
            break;
        index = successor;
    }
    return index;
}

static void link_predecessors(Arena *arena, PtxFlow *flow, PtxIndices reachable) {
    LIST_EACH (block, flow->blocks)
        block->predecessors = (PtxIndices){0};

    LIST_EACH (from, reachable)
        LIST_EACH (to, flow->blocks.items[*from].successors)
            LIST_PUSH(arena, flow->blocks.items[*to].predecessors, *from);
}

/* The order of the blocks */

static PtxIndices edges_of(const PtxBlock *block, bool backwards) {
    return backwards ? block->predecessors : block->successors;
}

/* The later of two blocks is visited first and so placed last, which keeps the arms of a branch in the text's order. */
static unsigned edge_in_turn(PtxIndices edges, unsigned turn) {
    bool is_ascending = edges.count == 2 && edges.items[0] < edges.items[1];
    return edges.items[is_ascending ? 1 - turn : turn];
}

static PtxIndices reverse_postorder(Arena *arena, const PtxFlow *flow, unsigned start, bool backwards) {
    size_t count = flow->blocks.count, depth = 0, first = count;
    unsigned *stack = NEW_ARRAY(arena, unsigned, count), *order = NEW_ARRAY(arena, unsigned, count);
    unsigned *edges_taken = NEW_ARRAY(arena, unsigned, count);
    bool *seen = NEW_ARRAY(arena, bool, count);

    stack[depth++] = start;
    seen[start] = true;
    while (depth) {
        unsigned top = stack[depth - 1];
        PtxIndices edges = edges_of(&flow->blocks.items[top], backwards);
        if (edges_taken[top] == edges.count) {
            order[--first] = stack[--depth];
            continue;
        }

        unsigned next = edge_in_turn(edges, edges_taken[top]++);
        if (!seen[next])
            stack[depth++] = next;
        seen[next] = true;
    }
    return (PtxIndices){order + first, count - first};
}

typedef struct {
    Arena *arena;
    PtxBlock *blocks;
    PtxIndices order;
    unsigned *position; /* by block: its place in `order` */
    unsigned *loop_of;  /* by block: the position of the latest header whose loop was found to hold it */
    PtxIndices pending, outside;
} Ordering;

/* Marks the loop whose header is at position `first`, and returns the position of its last block, or 0 for no loop. */
static unsigned mark_loop(Ordering *ordering, unsigned first) {
    unsigned header = ordering->order.items[first], last = 0;
    ordering->loop_of[header] = first;
    LIST_EACH (latch, ordering->blocks[header].predecessors)
        if (ordering->position[*latch] >= first)
            LIST_PUSH(ordering->arena, ordering->pending, *latch);

    while (ordering->pending.count) {
        unsigned block = ordering->pending.items[--ordering->pending.count];
        last = MAX(last, ordering->position[block]);
        if (ordering->loop_of[block] == first)
            continue;

        ordering->loop_of[block] = first;
        LIST_EACH (predecessor, ordering->blocks[block].predecessors)
            if (ordering->position[*predecessor] > first)
                LIST_PUSH(ordering->arena, ordering->pending, *predecessor);
    }
    return last;
}

/* Moves the blocks that leave a loop behind its last block. A scheduler that runs the earliest block first then has all
 * threads finish the loop before any goes on. */
static void gather_loop(Ordering *ordering, unsigned first, unsigned last) {
    unsigned *order = ordering->order.items, end = first;
    ordering->outside.count = 0;
    for (unsigned i = first; i <= last; i++) {
        if (ordering->loop_of[order[i]] == first)
            order[end++] = order[i];
        else
            LIST_PUSH(ordering->arena, ordering->outside, order[i]);
    }

    for (unsigned i = first; i < end; i++) {
        ordering->blocks[order[i]].loop_first = first;
        ordering->blocks[order[i]].loop_end = end;
    }
    for (unsigned i = end; i <= last; i++)
        order[i] = ordering->outside.items[i - end];
    for (unsigned i = first; i <= last; i++)
        ordering->position[order[i]] = i;
}

static void put_in_order(Arena *arena, PtxFlow *flow) {
    PtxIndices reachable = reverse_postorder(arena, flow, 0, false), order = {0};
    LIST_EACH (block, reachable)
        if (*block != exit_of(flow))
            LIST_PUSH(arena, order, *block);
    LIST_PUSH(arena, order, exit_of(flow));
    link_predecessors(arena, flow, order);

    Ordering ordering = {arena, flow->blocks.items, order, NEW_ARRAY(arena, unsigned, flow->blocks.count),
                         NEW_ARRAY(arena, unsigned, flow->blocks.count)};
    for (unsigned i = 0; i < order.count; i++)
        ordering.position[order.items[i]] = i;
    for (unsigned first = 1; first < order.count; first++)
        gather_loop(&ordering, first, mark_loop(&ordering, first));

    PtxBlock *ordered = NEW_ARRAY(arena, PtxBlock, order.count);
    for (unsigned i = 0; i < order.count; i++) {
        ordered[i] = flow->blocks.items[order.items[i]];
        LIST_EACH (successor, ordered[i].successors)
            *successor = ordering.position[*successor];
        order.items[i] = i;
    }
    flow->blocks.items = ordered;
    flow->blocks.count = flow->blocks.capacity = order.count;
    link_predecessors(arena, flow, order);
}

/* Dominators */

static unsigned common_ancestor(const unsigned *parent, const unsigned *rank, unsigned a, unsigned b) {
    while (a != b && rank[a] && rank[b]) {
        if (rank[a] > rank[b])
            a = parent[a];
        else
            b = parent[b];
    }
    return rank[a] < rank[b] ? a : b;
}

/* Cooper, Harvey and Kennedy's algorithm. A block that the walk does not reach gets the root. */
static const unsigned *find_dominator_tree(Arena *arena, const PtxFlow *flow, unsigned root, bool backwards) {
    PtxIndices order = reverse_postorder(arena, flow, root, backwards);
    unsigned *rank = NEW_ARRAY(arena, unsigned, flow->blocks.count);
    unsigned *parent = NEW_ARRAY(arena, unsigned, flow->blocks.count);
    for (unsigned i = 0; i < order.count; i++)
        rank[order.items[i]] = i;
    for (unsigned block = 0; block < flow->blocks.count; block++)
        parent[block] = block == root ? root : UNSEEN;

    for (bool changed = true; changed;) {
        changed = false;
        for (unsigned i = 1; i < order.count; i++) {
            unsigned block = order.items[i], common = UNSEEN;
            PtxIndices sources = edges_of(&flow->blocks.items[block], !backwards);

            /* The latest first: each walk is then short, also for an exit that a long chain of blocks leads to. */
            for (size_t k = sources.count; k-- > 0;) {
                unsigned source = sources.items[k];
                if (parent[source] != UNSEEN)
                    common = common == UNSEEN ? source : common_ancestor(parent, rank, common, source);
            }

            changed |= parent[block] != common;
            parent[block] = common;
        }
    }

    for (unsigned block = 0; block < flow->blocks.count; block++)
        if (parent[block] == UNSEEN)
            parent[block] = root;
    return parent;
}

static void find_dominators(Arena *arena, PtxFlow *flow) {
    const unsigned *dominators = find_dominator_tree(arena, flow, 0, false);
    const unsigned *postdominators = find_dominator_tree(arena, flow, exit_of(flow), true);
    for (unsigned i = 0; i < flow->blocks.count; i++) {
        flow->blocks.items[i].dominator = dominators[i];
        flow->blocks.items[i].postdominator = postdominators[i];
    }
}

bool ptx_dominates(const PtxFlow *flow, unsigned dominator, unsigned block) {
    while (block != dominator && block != 0)
        block = flow->blocks.items[block].dominator;
    return block == dominator;
}

bool ptx_postdominates(const PtxFlow *flow, unsigned postdominator, unsigned block) {
    while (block != postdominator && block != exit_of(flow))
        block = flow->blocks.items[block].postdominator;
    return block == postdominator;
}

/* Readers and writers */

static void note_registers(Arena *arena, PtxFlow *flow, unsigned instruction, const PtxOperand *operand,
                           bool is_written) {
    for (unsigned i = 0; ptx_is_compound(operand) && i < operand->count; i++)
        note_registers(arena, flow, instruction, &operand->items[i], is_written);
    if (operand->kind != PTX_REGISTER)
        return;

    PtxEffects *effects = &flow->effects[instruction];
    PtxUses *uses = &flow->uses[operand->index];
    if (is_written) {
        LIST_PUSH(arena, effects->writes, operand->index);
        LIST_PUSH(arena, uses->writers, instruction);
    } else {
        LIST_PUSH(arena, effects->reads, operand->index);
        LIST_PUSH(arena, uses->readers, instruction);
    }
}

static void find_effects(Arena *arena, PtxFlow *flow) {
    flow->effects = NEW_ARRAY(arena, PtxEffects, flow->code.instruction_count);
    flow->uses = NEW_ARRAY(arena, PtxUses, flow->code.register_count);

    for (unsigned b = 0; b < flow->blocks.count; b++)
        for (unsigned i = flow->blocks.items[b].first; i < flow->blocks.items[b].end; i++) {
            const PtxInstruction *instruction = &flow->code.instructions[i];
            flow->effects[i].block = b;
            if (instruction->guard)
                note_registers(arena, flow, i, instruction->guard, false);
            for (unsigned k = 0; k < instruction->count; k++)
                note_registers(arena, flow, i, &instruction->operands[k], k == 0 && ptx_has_destination(instruction));
        }
}

const PtxInstruction *ptx_build_flow(Arena *arena, PtxCode code, PtxFlow *flow) {
    *flow = (PtxFlow){.code = code};
    const unsigned *block_of_label = split_into_blocks(arena, flow);

    for (unsigned i = 0; i < exit_of(flow); i++)
        if (!link_successors(arena, flow, i, block_of_label))
            return &code.instructions[flow->blocks.items[i].end - 1];
    LIST_EACH (block, flow->blocks)
        LIST_EACH (successor, block->successors)
            *successor = final_target(flow, *successor);

    put_in_order(arena, flow);
    find_dominators(arena, flow);
    find_effects(arena, flow);
    return NULL;
}
