/* The two forms that cut a kernel into regions.
 *
 * FORM_LOOPS runs a region for each thread in turn. Where all threads are known to come together, that is a plain loop,
 * which a CPU's compiler can vectorize; a second pass over the region then computes what is the same for all of them,
 * and with it the next region. Elsewhere each thread records where it waits, and library/exchange.cl picks what runs
 * next.
 *
 * FORM_STEPS always does the latter, with a work-item for each thread. */
#include "translate/emit/emit.h"

/* Up to here, one function builds as quickly as several, and saves the calls. */
enum { MAX_REGIONS_IN_FUNCTION = 12 };

static const BasicBlock *head_of(const Translation *t, const SyncRegion *region) {
    return &t->blocks.items[region->blocks.items[0]];
}

static const char *slot_of(Translation *t, const Register *reg) {
    if (!reg->varies)
        return code_format(t, "uniform_%s", reg->name);
    return code_format(t, t->result->form == FORM_LOOPS ? "slot%u[thread]" : "saved->slot%u", reg->slot);
}

static bool has_region_functions(const Translation *t) {
    return t->result->form == FORM_LOOPS && t->target->is_cpu && t->regions.count > MAX_REGIONS_IN_FUNCTION;
}

/* Within a region's function it is a parameter, so that regions which differ in nothing else can share one. */
static const char *region_number(Translation *t, unsigned region) {
    return code_format(t, has_region_functions(t) ? "region%u" : "%u", region);
}

/* Entering a region */

typedef struct {
    PtxIndices registers, recomputed; /* the latter lists instructions, each after those that it needs */
} Needs;

/* Each region's pass has two marks of its own: for a register that it names, and one above for one that it writes. */
static bool is_named(const Translation *t, unsigned reg) {
    return t->registers.items[reg].mark >= t->mark;
}

static bool is_written(const Translation *t, unsigned reg) {
    return t->registers.items[reg].mark > t->mark;
}

static void need(Translation *t, Needs *needs, unsigned index) {
    Register *reg = &t->registers.items[index];
    if (is_named(t, index))
        return;

    reg->mark = t->mark;
    LIST_PUSH(t->arena, needs->registers, index);
    if (!reg->recompute_cost || t->regions.count == 1)
        return;

    unsigned writer = reg->writers.items[0];
    LIST_EACH (read, t->effects[writer].reads)
        need(t, needs, *read);
    LIST_PUSH(t->arena, needs->recomputed, writer);

    LIST_EACH (other, t->effects[writer].writes)
        if (!is_named(t, *other)) {
            t->registers.items[*other].mark = t->mark;
            LIST_PUSH(t->arena, needs->registers, *other);
        }
}

static bool is_uniform(const Translation *t, unsigned instruction) {
    PtxIndices writes = t->effects[instruction].writes;
    LIST_EACH (written, writes)
        if (t->registers.items[*written].varies)
            return false;
    return writes.count;
}

static bool is_run_once(const Translation *t, unsigned instruction) {
    LIST_EACH (written, t->effects[instruction].writes)
        if (t->registers.items[*written].is_needed_once)
            return is_uniform(t, instruction);
    return false;
}

static void need_for(Translation *t, Needs *needs, unsigned instruction, bool reads, bool writes) {
    for (size_t i = 0; reads && i < t->effects[instruction].reads.count; i++)
        need(t, needs, t->effects[instruction].reads.items[i]);

    for (size_t i = 0; writes && i < t->effects[instruction].writes.count; i++) {
        unsigned written = t->effects[instruction].writes.items[i];
        need(t, needs, written);
        t->registers.items[written].mark = t->mark + 1;
    }
}

static void enter_region(Translation *t, const SyncRegion *region, bool only_uniform) {
    Needs needs = {0};
    t->mark += 2;
    LIST_EACH (index, region->blocks) {
        const BasicBlock *block = &t->blocks.items[*index];
        if (only_uniform && block->diverges)
            continue;

        for (unsigned i = block->first; i < block->end; i++) {
            bool is_uniform_branch = t->code.items[i].guard && !branch_varies(t, block);
            if (!only_uniform || is_run_once(t, i) || is_uniform_branch)
                need_for(t, &needs, i, !collective_kind(&t->code.items[i]), true);
        }

        /* A collective's operands are read on the way to it. */
        LIST_EACH (next, block->successors)
            if (!only_uniform && t->blocks.items[*next].sync >= SYNC_WARP)
                need_for(t, &needs, t->blocks.items[*next].first, true, false);
    }

    declare_registers(t, needs.registers);
    LIST_EACH (live, region->live)
        if (is_named(t, *live))
            emit_line(t, "%s = %s;", t->registers.items[*live].name, slot_of(t, &t->registers.items[*live]));
    LIST_EACH (instruction, needs.recomputed)
        emit_instruction(t, &t->code.items[*instruction]);
}

/* What can be recomputed has been, on the way in. */
static void emit_unless_recomputed(Translation *t, unsigned instruction) {
    PtxIndices writes = t->effects[instruction].writes;
    if (t->regions.count == 1 || !writes.count || !t->registers.items[writes.items[0]].recompute_cost)
        emit_instruction(t, &t->code.items[instruction]);
}

/* One thread's way through a region */

static void save_for(Translation *t, unsigned to, bool varying) {
    if (to == exit_block(t))
        return;

    LIST_EACH (live, t->regions.items[t->blocks.items[to].region].live) {
        const Register *reg = &t->registers.items[*live];
        if (is_written(t, *live) && reg->varies == varying)
            emit_line(t, "%s = %s;", slot_of(t, reg), reg->name);
    }
}

/* What a thread waits for at the start of a region, as an addition to its number. */
static const char *wait_flag(const BasicBlock *block) {
    static const char *const waits[] = {[SYNC_NONE] = "",
                                        [SYNC_LOCKSTEP] = "",
                                        [SYNC_POLL] = " | AT_POLL",
                                        [SYNC_WARP] = " | AT_WARP",
                                        [SYNC_BARRIER] = " | AT_BARRIER"};
    return block->diverges ? waits[block->sync] : " | AT_JOIN";
}

static const char *state_for(Translation *t, unsigned to) {
    if (to == exit_block(t))
        return "FINISHED";

    const BasicBlock *block = &t->blocks.items[to];
    return code_format(t, "%s%s", region_number(t, block->region), wait_flag(block));
}

static void emit_thread_edge(Translation *t, unsigned from, unsigned to) {
    const IdleThreads *idle = &t->regions.items[t->blocks.items[from].region].idle;
    if (idle->are_last && from == idle->from && to == t->blocks.items[from].postdominator) {
        emit_line(t, "break;");
        return;
    }
    if (!starts_region(t, to)) {
        emit_goto(t, from, to);
        return;
    }

    save_for(t, to, true);
    if (to != exit_block(t))
        emit_arrival(t, &t->blocks.items[to]);

    if (t->regions.items[t->blocks.items[from].region].is_scheduled || t->result->form == FORM_STEPS)
        emit_line(t, "exchange->state[thread] = %s;", state_for(t, to));
    emit_line(t, t->result->form == FORM_STEPS ? "return;" : "continue;");
}

static void emit_thread(Translation *t, const SyncRegion *region) {
    enter_region(t, region, false);
    LIST_EACH (index, region->blocks) {
        const BasicBlock *block = &t->blocks.items[*index];
        if (!starts_region(t, *index) && needs_label(t, *index))
            emit_line(t, "block%u:;", *index);

        for (unsigned i = block->first; i < block->end; i++)
            emit_unless_recomputed(t, i);
        emit_branch(t, *index, emit_thread_edge);
    }
}

/* The pass for what is uniform */

static void emit_uniform_edge(Translation *t, unsigned from, unsigned to) {
    while (t->blocks.items[to].diverges) /* for the sake of some other way into it */
        to = t->blocks.items[to].postdominator;
    if (!starts_region(t, to)) {
        emit_line(t, "goto uniform%u;", to);
        return;
    }

    if (t->regions.items[t->blocks.items[from].region].is_scheduled) {
        /* Threads that went different ways may need a value in any region up to where they rejoin. */
        LIST_EACH (uniform, t->uniforms)
            if (is_written(t, *uniform))
                emit_line(t, "%s = %s;", slot_of(t, &t->registers.items[*uniform]), t->registers.items[*uniform].name);
        emit_line(t, "goto schedule_all;");
        return;
    }

    save_for(t, to, false);
    if (to == exit_block(t))
        emit_line(t, "return;");
    else
        emit_line(t, "goto region%u;", t->blocks.items[to].region);
}

static void emit_uniform_pass(Translation *t, const SyncRegion *region) {
    emit_line(t, "{");
    enter_region(t, region, true);

    LIST_EACH (index, region->blocks) {
        const BasicBlock *block = &t->blocks.items[*index];
        if (block->diverges)
            continue;

        if (!starts_region(t, *index))
            emit_line(t, "uniform%u:;", *index);
        for (unsigned i = block->first; i < block->end; i++)
            if (is_run_once(t, i))
                emit_unless_recomputed(t, i);

        if (branch_varies(t, block))
            emit_uniform_edge(t, *index, block->postdominator);
        else
            emit_branch(t, *index, emit_uniform_edge);
    }
    emit_line(t, "}");
}

/* FORM_LOOPS */

/* A loop whose accesses had to be kept in step mostly follows data, so its threads scatter over its regions. */
static bool has_scattered_threads(const Translation *t, const BasicBlock *head) {
    for (unsigned b = head->loop_first; head->diverges && b < head->loop_end; b++) {
        const BasicBlock *member = &t->blocks.items[b];
        if (member->sync == SYNC_LOCKSTEP && t->needs_lockstep[member->first])
            return true;
    }
    return false;
}

/* Goes from one thread of the region straight to the next, since a test for each would be mispredicted. */
static void emit_sparse_loop_head(Translation *t, unsigned index) {
    emit_line(t, "for (uint first = span.x; first < span.y; first += 32)");
    emit_line(t, "for (uint lanes = lanes_in_state(exchange, first, %s); lanes; lanes &= lanes - 1) {",
              region_number(t, index));
    emit_line(t, "const uint thread = first + 31 - clz(lanes & -lanes);");
    if (t->target->block[0] == t->threads)
        emit_line(t, "const uint tid_x = thread;");
    else
        emit_line(t, "const uint tid_x = thread %% BLOCK_X, tid_y = thread / BLOCK_X %% BLOCK_Y, "
                     "tid_z = thread / (BLOCK_X * BLOCK_Y);");
}

static void emit_dense_loop_head(Translation *t, unsigned index) {
    const SyncRegion *region = &t->regions.items[index];
    const uint32_t *block = t->target->block;
    bool is_partial = head_of(t, region)->diverges, is_row = block[1] == 1 && block[2] == 1;

    for (int axis = 2; axis > 0; axis--)
        if (block[axis] > 1 && !t->runs_once)
            emit_line(t, "for (uint tid_%1$c = 0; tid_%1$c < BLOCK_%2$c; tid_%1$c++)", 'x' + axis, 'X' + axis);

    if (is_partial && is_row)
        emit_line(t, "for (uint tid_x = span.x; tid_x < span.y; tid_x++) {");
    else
        emit_line(t, "for (uint tid_x = 0; tid_x < %s; tid_x += %u) {", t->runs_once ? "1" : "BLOCK_X",
                  MAX(region->idle.step, 1));
    emit_line(t, "const uint thread = %s;", is_row ? "tid_x" : "(tid_z * BLOCK_Y + tid_y) * BLOCK_X + tid_x");

    if (is_partial) {
        emit_line(t, "if (exchange->state[thread] != %s)", region_number(t, index));
        emit_line(t, "    continue;");
    }
}

static void emit_thread_loop(Translation *t, unsigned index) {
    const SyncRegion *region = &t->regions.items[index];
    if (has_scattered_threads(t, head_of(t, region)))
        emit_sparse_loop_head(t, index);
    else
        emit_dense_loop_head(t, index);

    if (t->regions.count > 1 && t->result->frame_bytes)
        emit_line(t, "uchar *frame = frames + thread * FRAME_BYTES;");
    emit_thread(t, region);
    emit_line(t, "}");
}

static const char *type_of_slot(Translation *t, size_t slot) {
    const Register *reg = &t->registers.items[t->slots.items[slot]];
    t->current = &t->code.items[reg->writers.items[0]];
    return reg->is_pointer ? register_type(t, reg) : opencl_type(t, slot_type(reg));
}

static void declare_slots(Translation *t, const char *extent) {
    for (size_t i = 0; i < t->slots.count; i++)
        emit_line(t, "%s slot%zu%s;", type_of_slot(t, i), i + 1, extent);
}

static void declare_uniforms(Translation *t) {
    t->mark += 2;
    LIST_EACH (region, t->regions)
        LIST_EACH (live, region->live) {
            Register *reg = &t->registers.items[*live];
            if (reg->varies || is_named(t, *live))
                continue;

            reg->mark = t->mark;
            LIST_PUSH(t->arena, t->uniforms, *live);
            t->current = &t->code.items[reg->writers.items[0]];
            emit_line(t, "%s %s%s;", register_type(t, reg), slot_of(t, reg), reg->may_be_unset ? " = 0" : "");
        }
}

/* What a function for a part of the block can name. */
static const Scope *block_scope(Translation *t) {
    Scope *scope = NEW(t->arena, Scope);
    *scope = kernel_scope(t);
    define(t, &scope->declared, "tid_y", "const uint tid_y = 0;");
    define(t, &scope->declared, "tid_z", "const uint tid_z = 0;");
    if (!t->result->frame_bytes)
        define(t, &scope->declared, "frame", "uchar *frame = 0;");

    add_array_parameter(t, scope, "EXCHANGE_SPACE Exchange", "exchange", "1");
    add_parameter(t, scope, "Trace *", "trace", NULL);
    add_parameter(t, scope, "uint2", "span", NULL);
    add_parameter(t, scope, "uchar *restrict", "frames", NULL);
    for (size_t i = 0; i < t->slots.count; i++)
        add_array_parameter(t, scope, type_of_slot(t, i), code_format(t, "slot%zu", i + 1), "THREADS");
    LIST_EACH (uniform, t->uniforms) {
        const Register *reg = &t->registers.items[*uniform];
        add_parameter(t, scope, register_type(t, reg), slot_of(t, reg), NULL);
    }
    for (unsigned r = 0; r < t->regions.count; r++)
        add_parameter(t, scope, "uint", region_number(t, r), code_format(t, "%u", r));

    LIST_EACH (reg, t->registers)
        add_local(t, scope, reg->name);
    for (unsigned b = 0; b < t->blocks.count; b++)
        add_local(t, scope, code_format(t, "block%u", b));
    return scope;
}

/* With a scope, what is emitted between these two is a function. */
static Outline start_part(Translation *t, const Scope *scope) {
    return scope ? start_outline(t) : (Outline){0};
}

static void finish_part(Translation *t, Outline caller, const char *stem, unsigned region, const Scope *scope) {
    if (scope)
        finish_outline(t, caller, code_format(t, "%s%u", stem, region), scope);
}

/* Warps that stayed together, as they mostly do, go on without the scheduler. */
static void emit_shortcuts(Translation *t, const SyncRegion *region, const Scope *scope) {
    bool is_row = t->target->block[0] == t->threads;
    LIST_EACH (index, region->blocks)
        LIST_EACH (next, t->blocks.items[*index].successors) {
            const BasicBlock *block = &t->blocks.items[*next];
            if (!block->diverges || t->polls || t->threads % 32 || !has_whole_warp_answer(t, block))
                continue;

            emit_line(t, "if (%smove_all(exchange, span, %u%s, %u)) {", is_row ? "" : "span.y - span.x == THREADS && ",
                      block->region, wait_flag(block), block->region);
            Outline caller = start_part(t, scope);
            emit_whole_warp_answer(t, block, "span.x", "span.y");
            finish_part(t, caller, "answer_span", block->region, scope);
            emit_line(t, "goto region%u;", block->region);
            emit_line(t, "}");
        }
}

static void emit_scheduler(Translation *t) {
    emit_line(t, "schedule_all:;");
    emit_line(t, "span = (uint2)(0, THREADS);");
    emit_line(t, "schedule:;");
    emit_line(t, "switch (next_region(exchange, &span)) {");

    for (unsigned r = 1; r < t->regions.count; r++) {
        bool is_reached = false;
        LIST_EACH (from, head_of(t, &t->regions.items[r])->predecessors)
            is_reached |= t->regions.items[t->blocks.items[*from].region].is_scheduled;
        if (is_reached)
            emit_line(t, "case %u: goto region%u;", r, r);
    }
    emit_line(t, "}");
}

static void declare_block_state(Translation *t) {
    /* For what is done once for the block. The loops over threads hide these with their own. */
    emit_line(t, "const uint tid_x = 0, tid_y = 0, tid_z = 0;");
    if (t->regions.count > 1)
        emit_line(t, "uchar *frame = 0;");

    declare_slots(t, "[THREADS]");
    declare_uniforms(t);
    if (t->regions.count > 1 && t->result->frame_bytes)
        emit_line(t, "uchar frames[THREADS * FRAME_BYTES] __attribute__((aligned(16)));");
}

/* A launch of which some blocks are traced runs the others in this form, a range at a time. */
static void emit_range_test(Translation *t) {
    emit_line(t, "ulong block_number = ((ulong)ctaid_z * nctaid_y + ctaid_y) * nctaid_x + ctaid_x;");
    emit_line(t, "if (block_number - parameters->first_block >= parameters->block_count)");
    emit_line(t, "    return;");
}

static void emit_region(Translation *t, unsigned index, const Scope *scope) {
    const SyncRegion *region = &t->regions.items[index];
    const BasicBlock *head = head_of(t, region);
    if (index)
        emit_line(t, "region%u:;", index);
    emit_trace_sync(t, head);

    Outline caller = start_part(t, scope);
    emit_exchange(t, head);
    finish_part(t, caller, "answer_block", index, scope);

    caller = start_part(t, scope);
    emit_thread_loop(t, index);
    finish_part(t, caller, "run_region", index, scope);

    if (head->diverges) {
        emit_shortcuts(t, region, scope);
        emit_line(t, "goto schedule;");
    } else if (t->regions.count > 1) {
        emit_uniform_pass(t, region);
    }
}

static void emit_block(Translation *t) {
    bool has_scheduler = false, has_exchange = false;
    LIST_EACH (region, t->regions) {
        has_scheduler |= region->is_scheduled;
        has_exchange |= region->is_scheduled || head_of(t, region)->sync == SYNC_WARP;
    }

    declare_block_state(t);
    if (has_scheduler)
        emit_line(t, "uint2 span = 0;");

    if (!t->target->is_traced)
        emit_range_test(t);
    emit_trace_start(t);
    if (has_exchange && (t->threads % 32 || t->has_partial_barriers))
        emit_line(t, "start_block(exchange);");

    const Scope *scope = has_region_functions(t) ? block_scope(t) : NULL;
    for (unsigned r = 0; r < t->regions.count; r++)
        emit_region(t, r, scope);

    if (has_scheduler)
        emit_scheduler(t);
}

void emit_loops(Translation *t) {
    emit_kernel_head(t);
    if (t->target->is_cpu) {
        Scope scope = kernel_scope(t);
        define_private_memory(t, &scope.declared);

        Outline kernel = start_outline(t);
        emit_block(t);
        finish_outline(t, kernel, "run_block", &scope);
    } else {
        emit_block(t);
    }
    emit_line(t, "}");
}

/* FORM_STEPS */

/* PoCL miscompiles the step if it is inlined among barriers, and inlines whatever asks for a work-item's place. */
void emit_steps(Translation *t) {
    static const char ids[] = "ctaid_x, ctaid_y, ctaid_z, nctaid_x, nctaid_y, nctaid_z, tid_x, tid_y, tid_z, thread";

    emit_line(t, "typedef struct {");
    emit_line(t, "uint region;");
    declare_slots(t, "");
    emit_line(t, "} Saved;\n");

    Strings names = split(t->arena, ids, ',');
    emit_line(t, "__attribute__((noinline)) void take_step(Saved *saved, EXCHANGE_SPACE Exchange *exchange, %s,",
              window_arguments(t, true));
    emit_line(t, "    PARAMETER_SPACE const Parameters *parameters, __local uchar *shared, uchar *frame,");
    emit_line(t, "    uint %s) {", strings_join(t->arena, names, ", uint"));

    emit_line(t, "__global uchar *memory = window0 - parameters->windows[0].base;");
    emit_line(t, "Machine machine;");

    emit_line(t, "switch (saved->region) {");
    for (unsigned r = 0; r < t->regions.count; r++) {
        emit_line(t, "case %u: {", r);
        emit_thread(t, &t->regions.items[r]);
        emit_line(t, "}");
    }
    emit_line(t, "}");
    emit_line(t, "}\n");

    emit_kernel_head(t);
    emit_line(t, "Saved saved;");
    emit_line(t, "start_thread(exchange, thread);");
    emit_line(t, "while ((saved.region = await_turn(exchange, thread)) != FINISHED)");
    emit_line(t, "    if (saved.region < AT_POLL)");
    emit_line(t, "        take_step(&saved, exchange, %s, parameters, shared, frame,", window_arguments(t, false));
    emit_line(t, "                  %s);", ids);
    emit_line(t, "}");
}
