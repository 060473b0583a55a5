/* Barriers, shuffles, votes, matches and reductions.
 *
 * Without help from the device, a thread publishes its operands in the Exchange of library/exchange.cl on its way to
 * the instruction's block, and finds the result there once the others have come too. */
#include "translate/emit/instructions.h"

static const char barrier_statement[] = "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);";

static bool is_reduction_barrier(const PtxInstruction *instruction) {
    return collective_kind(instruction) == SYNC_BARRIER && ptx_has(instruction, "red");
}

static const char *member_mask(Translation *t) {
    return read_source(t, t->current->count - 1, PTX_U32);
}

static const char *shuffle_request(Translation *t, const char *thread) {
    static const char *const modes[][2] = {
        {"up", "lane_above"}, {"down", "lane_below"}, {"bfly", "lane_across"}, {"idx", "lane_named"}};

    for (size_t i = 0; i < COUNT(modes); i++)
        if (ptx_has(t->current, modes[i][0]))
            return code_format(t, "%s(%s %% 32, %s, %s)", modes[i][1], thread, read_source(t, 2, PTX_U32),
                               read_source(t, 3, PTX_U32));
    reject_instruction(t);
    return "";
}

static const char *warp_request(Translation *t) {
    static const char *const requests[][3] = {
        {"add", "REDUCE_ADD", "REDUCE_ADD"},        {"min", "REDUCE_MIN", "REDUCE_SIGNED_MIN"},
        {"max", "REDUCE_MAX", "REDUCE_SIGNED_MAX"}, {"and", "REDUCE_AND", "REDUCE_AND"},
        {"or", "REDUCE_OR", "REDUCE_OR"},           {"xor", "REDUCE_XOR", "REDUCE_XOR"}};

    const PtxInstruction *instruction = t->current;
    if (ptx_is(instruction, "shfl"))
        return shuffle_request(t, "thread");
    if (ptx_is(instruction, "match"))
        return ptx_has(instruction, "all") ? "MATCH_ALL" : "MATCH_ANY";
    if (!ptx_is(instruction, "redux"))
        return ptx_has(instruction, "uni") ? "MATCH_ALL" : "BALLOT";

    PtxType type = instruction->opcode->types[0];
    for (size_t i = 0; i < COUNT(requests); i++)
        if (ptx_has(instruction, requests[i][0]) && type != PTX_F32)
            return requests[i][1 + (type == PTX_S32)];
    reject_instruction(t);
    return "";
}

static bool check_collective(Translation *t) {
    const PtxInstruction *instruction = t->current;
    if (ptx_is(instruction, "shfl"))
        return check_operands(t, 5, 5, "sync up down bfly idx");
    if (ptx_is(instruction, "vote") || ptx_is(instruction, "match"))
        return check_operands(t, 3, 3, "sync all any uni ballot");
    if (ptx_is(instruction, "redux"))
        return check_operands(t, 3, 3, "sync add min max and or xor");
    if (!is_reduction_barrier(instruction))
        return check_operands(t, 1, 2, "warp cta sync aligned");

    if (instruction->count > 3 || t->has_partial_barriers)
        reject_kernel(t, "'%s' among barriers for part of a block has no translation to OpenCL",
                      instruction->opcode->text);
    return check_operands(t, 3, 3, "cta aligned red popc and or");
}

/* "All" is asked as "none that is false", so that threads which take no part need not be counted. */
static const char *published_value(Translation *t) {
    const PtxInstruction *instruction = t->current;
    if (is_reduction_barrier(instruction))
        return code_format(t, ptx_has(instruction, "and") ? "!%s" : "%s", read_source(t, 2, PTX_PRED));
    if (ptx_is(instruction, "vote"))
        return code_format(t, ptx_has(instruction, "all") ? "!%s" : "%s", read_source(t, 1, PTX_PRED));
    return ptx_is(instruction, "bar") ? "0" : read_source(t, 1, PTX_U32);
}

/* A traced kernel gives a chosen value to a shuffle from a lane that takes no part, so it must know who does. */
static bool watches_lanes(const Translation *t, const BasicBlock *block) {
    return t->target->is_traced && (t->threads % 32 || !names_whole_warp(first_instruction(t, block)));
}

/* A shuffle that all threads reach together needs no mask, and with constant operands no request either. */
static bool is_plain_shuffle(const Translation *t, const BasicBlock *block) {
    return !block->diverges && ptx_is(first_instruction(t, block), "shfl") && !watches_lanes(t, block);
}

static bool has_constant_lanes(const PtxInstruction *shuffle) {
    return ptx_operand(shuffle, 2)->kind == PTX_INTEGER && ptx_operand(shuffle, 3)->kind == PTX_INTEGER &&
           ptx_operand(shuffle, 0)->kind != PTX_PAIR;
}

static bool exchanges_values(const PtxInstruction *instruction, const BasicBlock *block) {
    return is_reduction_barrier(instruction) ||
           (collective_kind(instruction) == SYNC_WARP && (block->diverges || !ptx_is(instruction, "bar")));
}

/* A shuffle or a vote whose answer takes only a few vector operations when every lane of a warp is there. */
bool has_whole_warp_answer(const Translation *t, const BasicBlock *block) {
    if (block->sync != SYNC_WARP)
        return false;

    const PtxInstruction *instruction = first_instruction(t, block);
    if (ptx_is(instruction, "shfl"))
        return !watches_lanes(t, block);
    if (ptx_is(instruction, "vote"))
        return !combines_lanes(instruction) && names_whole_warp(instruction);
    return ptx_is(instruction, "bar");
}

void emit_whole_warp_answer(Translation *t, const BasicBlock *block, const char *first, const char *end) {
    const PtxInstruction *instruction = t->current = &t->code.items[block->first];
    if (ptx_is(instruction, "bar"))
        return;

    emit_line(t, "for (uint first = %s; first < %s; first += 32) {", first, end);
    if (ptx_is(instruction, "vote"))
        emit_line(t, "vote_whole_warp(exchange, first);");
    else if (has_constant_lanes(instruction))
        emit_line(t, "SHUFFLE_BY_RULE(exchange, first, %s);", shuffle_request(t, "lane"));
    else
        emit_line(t, "shuffle_warp(exchange, first, ~0u);");
    emit_line(t, "}");
}

/* What a lane asks of its warp, beside its value. */
static void publish_request(Translation *t, const BasicBlock *block) {
    const PtxInstruction *instruction = t->current;
    bool is_loops = t->result->form == FORM_LOOPS, is_direct = t->result->form == FORM_DIRECT;
    if (is_loops && ptx_is(instruction, "vote") && !block->diverges && has_whole_warp_answer(t, block))
        return;

    bool follows_rule = is_loops && is_plain_shuffle(t, block) && has_constant_lanes(instruction);
    if (!is_direct && !is_plain_shuffle(t, block))
        emit_line(t, "exchange->mask[thread] = %s;", member_mask(t));
    if (!is_direct && !follows_rule)
        emit_line(t, "exchange->request[thread] = %s;", warp_request(t));

    if (instruction->opcode->types[0] == PTX_B64)
        emit_line(t, "exchange->high[thread] = %s >> 32;", read_source(t, 1, PTX_U64));
    else if (ptx_is(instruction, "match") || ptx_has(instruction, "uni"))
        emit_line(t, "exchange->high[thread] = 0;");
}

void emit_arrival(Translation *t, const BasicBlock *block) {
    if (block->sync < SYNC_WARP)
        return;
    const PtxInstruction *instruction = t->current = first_instruction(t, block);
    if (!check_collective(t))
        return;

    if (t->target->is_traced && block->sync == SYNC_WARP)
        emit_trace_arrival(t, block, member_mask(t), ptx_is(instruction, "shfl") ? warp_request(t) : "0");
    if (block->sync == SYNC_BARRIER && t->has_partial_barriers)
        emit_line(t, "exchange->request[thread] = %s %% 16 + 16 * %s;", read_source(t, 0, PTX_U32),
                  instruction->count == 2 ? read_source(t, 1, PTX_U32) : "0");
    if (!exchanges_values(instruction, block))
        return;

    emit_line(t, "exchange->value[thread] = %s;", published_value(t));
    if (block->sync == SYNC_WARP)
        publish_request(t, block);
}

void emit_exchange(Translation *t, const BasicBlock *block) {
    const PtxInstruction *instruction = t->current = &t->code.items[block->first];
    if (block->sync < SYNC_WARP || block->diverges || !exchanges_values(instruction, block))
        return;

    if (is_reduction_barrier(instruction)) {
        emit_line(t, "count_votes(exchange);");
    } else if (has_whole_warp_answer(t, block)) { /* lanes that do not exist hold 0 */
        emit_whole_warp_answer(t, block, "0", "THREADS");
    } else {
        emit_line(t, "for (uint first = 0; first < THREADS; first += 32)");
        emit_line(t, "    answer_groups(exchange, first, lanes_of(first), 0);");
    }
}

static void take_result(Translation *t, const char *result, const char *request) {
    const PtxInstruction *instruction = t->current;
    const PtxOperand *destination = ptx_operand(instruction, 0);
    const PtxOperand *first = destination->kind == PTX_PAIR ? &destination->items[0] : destination;

    bool counts_noes = ptx_has(instruction, "all") || ptx_has(instruction, "and");
    if (instruction->opcode->types[0] == PTX_PRED)
        emit_assignment(t, first, PTX_PRED, code_format(t, counts_noes ? "%s == 0" : "%s != 0", result));
    else if (ptx_has_destination(instruction))
        emit_assignment(t, first, PTX_U32, result);

    if (destination->kind != PTX_PAIR)
        return;
    if (ptx_is(instruction, "shfl"))
        emit_assignment(t, &destination->items[1], PTX_PRED, code_format(t, "%s & IN_RANGE", request));
    else
        emit_assignment(t, &destination->items[1], PTX_PRED, code_format(t, "%s != 0", result));
}

/* All work-items of the group are here together, or the kernel would have another form. */
static void emit_through_local_memory(Translation *t, const BasicBlock *block) {
    bool exchanges = exchanges_values(t->current, block);
    emit_arrival(t, block);
    emit_line(t, "%s", barrier_statement);
    if (!exchanges)
        return;
    if (block->sync == SYNC_BARRIER) {
        emit_line(t, "if (thread == 0)");
        emit_line(t, "    count_votes(exchange);");
        emit_line(t, "%s", barrier_statement);
        take_result(t, "exchange->votes", NULL);
        return;
    }

    const char *mask = is_plain_shuffle(t, block) ? "~0u" : member_mask(t);
    emit_line(t, "{");
    emit_line(t, "uint request = %s;", warp_request(t));
    emit_line(t, "uint answer = answer_lane(exchange, thread, request, lanes_of(thread) & %s);", mask);
    take_result(t, "answer", "request");
    emit_line(t, "}");
    emit_line(t, "%s", barrier_statement);
}

static void emit_with_sub_groups(Translation *t) {
    t->uses_sub_groups = true;
    if (ptx_is(t->current, "bar")) {
        emit_line(t, "SYNC_WARP;");
        return;
    }

    emit_line(t, "{");
    if (ptx_is(t->current, "shfl")) {
        emit_line(t, "uint request = %s;", shuffle_request(t, "thread"));
        emit_line(t, "uint answer = shuffle_in_warp(thread, %s, request %% 32);", published_value(t));
    } else {
        emit_line(t, "uint answer = ballot_in_warp(thread, %s) & %s;", published_value(t), member_mask(t));
    }
    take_result(t, "answer", "request");
    emit_line(t, "}");
}

static void emit_natively(Translation *t, const BasicBlock *block) {
    const PtxOperand *name = ptx_operand(t->current, 0);
    bool is_syncthreads = t->current->count == 1 && name->kind == PTX_INTEGER && name->value == 0;
    if (block->sync == SYNC_BARRIER && is_syncthreads)
        emit_line(t, "%s", barrier_statement);
    else
        emit_inline_ptx(t, t->current->opcode->text, NULL);
}

void emit_collective(Translation *t) {
    const BasicBlock *block = block_holding(t, t->current);
    if (t->target->has_inline_ptx) {
        emit_natively(t, block);
        return;
    }
    if (!check_collective(t))
        return;

    const char *result = block->sync == SYNC_BARRIER ? "exchange->votes" : "exchange->result[thread]";
    if (t->result->form != FORM_DIRECT)
        take_result(t, result, "exchange->request[thread]");
    else if (is_served_by_sub_groups(t, block))
        emit_with_sub_groups(t);
    else
        emit_through_local_memory(t, block);
}

void emit_barrier_arrival(Translation *t) {
    if (t->target->has_inline_ptx) {
        emit_inline_ptx(t, t->current->opcode->text, NULL);
        return;
    }
    if (!check_operands(t, 2, 2, "cta arrive aligned"))
        return;

    const char *count = code_format(t, "exchange->arrived[%s %% 16]", read_source(t, 0, PTX_U32));
    emit_line(t, t->result->form == FORM_LOOPS ? "%s++;" : "atomic_inc(&%s);", count);
}

void emit_active_mask(Translation *t) {
    const BasicBlock *block = block_holding(t, t->current);
    bool is_scheduled = block->diverges && t->result->form != FORM_DIRECT;
    if (t->target->has_inline_ptx)
        emit_inline_ptx(t, t->current->opcode->text, NULL);
    else if (check_operands(t, 1, 1, ""))
        emit_assignment(t, ptx_operand(t->current, 0), PTX_U32,
                        is_scheduled ? "ACTIVE_LANES(exchange, thread)" : "lanes_of(thread)");
}

void emit_lockstep(Translation *t, const BasicBlock *block) {
    if (block->sync != SYNC_LOCKSTEP || ptx_is(first_instruction(t, block), "activemask"))
        return;

    if (is_served_by_sub_groups(t, block)) {
        t->uses_sub_groups = true;
        emit_line(t, "SYNC_WARP;");
        return;
    }

    /* NVIDIA's lanes keep step by themselves, but its compilers must not move plain accesses across this point. */
    if (!t->target->has_inline_ptx)
        emit_line(t, "%s", barrier_statement);
    else if (t->needs_lockstep[block->first])
        emit_line(t,
                  "asm volatile(\"{ .reg .b32 lanes; activemask.b32 lanes; bar.warp.sync lanes; }\" ::: \"memory\");");
}
