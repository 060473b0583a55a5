#include "translate/lockstep/study.h"

#include <string.h>

enum { MAX_BASE_SEARCH = 256 };

typedef struct {
    const Translation *t;
    LockstepStudy *study;
    ExpressionPool *expressions;
    bool *is_address;         /* by register: it comes from a `cvta` or a variable, and so is no mere offset */
    unsigned *register_marks; /* the last access whose bases were looked for there, counted from 1 */
    unsigned steps_left;
} Student;

/* The arrays that an address may lead into */

static bool is_address(const Student *student, const PtxOperand *operand) {
    return operand->kind == PTX_VARIABLE || (operand->kind == PTX_REGISTER && student->is_address[operand->index]);
}

/* The operands, as a set of bits, from which the result may have its array. */
static unsigned pointer_operands(const PtxInstruction *instruction) {
    enum { FIRST = 1 << 1, SECOND = 1 << 2, THIRD = 1 << 3 };
    if (ptx_is(instruction, "add") || ptx_is(instruction, "selp") || ptx_is(instruction, "or"))
        return FIRST | SECOND;
    if (ptx_is(instruction, "mad"))
        return THIRD;

    bool copies = ptx_is(instruction, "mov") || ptx_is(instruction, "cvta") || ptx_is(instruction, "cvt");
    return copies || ptx_is(instruction, "sub") || ptx_is(instruction, "and") ? FIRST : 0;
}

static bool update_is_address(void *context, unsigned index, unsigned reg) {
    Student *student = context;
    const PtxInstruction *instruction = &student->t->code.items[index];
    if (student->is_address[reg] || (ptx_is(instruction, "sub") && is_address(student, ptx_operand(instruction, 2))))
        return false;

    student->is_address[reg] = ptx_is(instruction, "cvta");
    for (unsigned i = 1; i < instruction->count && i <= 3; i++)
        student->is_address[reg] |=
            pointer_operands(instruction) >> i & 1 && is_address(student, &instruction->operands[i]);
    return student->is_address[reg];
}

static void add_variable(const Translation *t, Bases *bases, const PtxVariable *variable) {
    if (variable->space != PTX_SHARED) {
        bases->variables |= 1ULL << variable->index % 64;
        return;
    }

    /* All `extern __shared__` arrays have one place. */
    size_t place = 0;
    while (place < t->shared.count && t->shared.items[place].offset != shared_offset(t, variable))
        place++;
    bases->shared_arrays |= 1ULL << place % 64;
}

static void find_bases(Student *student, Access *access, const PtxOperand *operand);

static void follow_writer(Student *student, Access *access, unsigned writer, unsigned reg) {
    const Translation *t = student->t;
    const PtxInstruction *instruction = &t->code.items[writer];
    unsigned followed = pointer_operands(instruction);
    bool is_wide = ptx_types[t->registers.items[reg].type].bits == 64;

    if (!followed && is_wide && ptx_is(instruction, "ld")) {
        const Expression *value = expression_written(student->expressions, writer, reg);
        if (value->kind == EXPRESSION_PARAMETER)
            LIST_PUSH(student->study->arena, access->bases.parameters, value);
        else
            access->bases.is_unknown |= access_bytes(instruction) / instruction->opcode->vector == 8;
    } else if (!followed) {
        bool scales = ptx_is(instruction, "mul") || ptx_is(instruction, "shl") || ptx_is(instruction, "shr");
        access->bases.is_unknown |= is_wide && !scales && !ptx_is(instruction, "neg") && !ptx_is(instruction, "div") &&
                                    !ptx_is(instruction, "rem");
    }

    /* What is added to an address is an offset. */
    bool adds = ptx_is(instruction, "add") || ptx_is(instruction, "or");
    for (unsigned i = 1; i <= 3; i++) {
        const PtxOperand *operand = ptx_operand(instruction, i);
        bool is_offset = adds && !is_address(student, operand) && is_address(student, ptx_operand(instruction, 3 - i));
        if (followed >> i & 1 && !is_offset)
            find_bases(student, access, operand);
    }
}

static void find_bases(Student *student, Access *access, const PtxOperand *operand) {
    if (operand->kind == PTX_VARIABLE)
        add_variable(student->t, &access->bases, operand->variable);
    access->bases.is_unknown |= ptx_is_compound(operand);
    if (operand->kind != PTX_REGISTER || student->register_marks[operand->index] == access->instruction + 1)
        return;

    student->register_marks[operand->index] = access->instruction + 1;
    LIST_EACH (writer, student->t->registers.items[operand->index].writers) {
        if (!student->steps_left) {
            access->bases.is_unknown = true;
            return;
        }
        student->steps_left--;
        follow_writer(student, access, *writer, operand->index);
    }
}

/* Accesses */

/* Whether other lanes may see or change what the instruction touches. */
static bool is_visible_access(const Translation *t, const PtxInstruction *instruction) {
    if (!ptx_is(instruction, "ld") && !ptx_is(instruction, "st") && !is_atomic_access(instruction))
        return false;
    if (!ptx_address(instruction) || !access_bytes(instruction))
        return false;

    bool is_read_only = instruction->opcode->space == PTX_CONST || ptx_has(instruction, "nc");
    return !is_read_only && accessed_spaces(t, instruction) & (IN_SHARED | IN_GLOBAL);
}

static void describe_atomic(Student *student, Access *access) {
    static const char *const operations[] = {"add", "min", "max", "and", "or", "xor", "inc", "dec", "cas"};
    const Translation *t = student->t;
    const PtxInstruction *instruction = &t->code.items[access->instruction];

    access->kind = ACCESS_ATOMIC;
    for (size_t i = 0; i < COUNT(operations); i++)
        if (ptx_has(instruction, operations[i]))
            access->atomic_operation = operations[i];
    LIST_EACH (result, t->effects[access->instruction].writes)
        access->is_result_used |= t->registers.items[*result].readers.count > 0;

    unsigned loop = student->study->blocks.items[access->block].loop;
    if (ptx_has(instruction, "cas") && loop)
        access->is_retried =
            expression_of(student->expressions, access->instruction, ptx_operand(instruction, 2))->loop == loop;
}

static Access describe_access(Student *student, unsigned index) {
    const Translation *t = student->t;
    const PtxInstruction *instruction = &t->code.items[index];
    Access access = {.kind = ptx_is(instruction, "st") ? ACCESS_STORE : ACCESS_LOAD,
                     .instruction = index,
                     .block = t->effects[index].block,
                     .size_bytes = access_bytes(instruction),
                     .spaces = accessed_spaces(t, instruction) & (IN_SHARED | IN_GLOBAL),
                     .address = expression_of(student->expressions, index, ptx_address(instruction))};

    if (is_atomic_access(instruction))
        describe_atomic(student, &access);
    if (access.kind == ACCESS_STORE && instruction->opcode->vector == 1)
        access.stored = expression_of(student->expressions, index, ptx_operand(instruction, 1));

    student->steps_left = MAX_BASE_SEARCH;
    find_bases(student, &access, &ptx_address(instruction)->items[0]);
    access.bases.is_unknown |= !access.bases.shared_arrays && !access.bases.variables && !access.bases.parameters.count;
    return access;
}

/* Blocks */

/* What a thread has passed once it has gone from one block to the other. */
static const Guard *guards_of_edge(Student *student, unsigned from, unsigned to) {
    const BasicBlock *branch = &student->t->blocks.items[from];
    const PtxOperand *condition = block_condition(student->t, branch);
    const Guard *earlier = student->study->blocks.items[from].guards;
    if (!condition || branch->successors.items[0] == branch->successors.items[1])
        return earlier;

    Guard *guard = NEW(student->study->arena, Guard);
    *guard = (Guard){expression_of(student->expressions, branch->end - 1, condition), branch->successors.items[0] == to,
                     earlier};
    return guard;
}

static StudiedBlock describe_block(Student *student, unsigned index) {
    const Translation *t = student->t;
    const BasicBlock *block = &t->blocks.items[index];
    const StudiedBlock *described = student->study->blocks.items;
    StudiedBlock result = {.is_sync_point = block->sync, .loop = block->loop_end ? block->loop_first : 0};
    LIST_EACH (from, block->predecessors)
        LIST_PUSH(student->study->arena, result.predecessors, *from);
    if (!index)
        return result;

    /* The predecessors are in order, and a loop's own come last. */
    unsigned dominator = t->flow.blocks.items[index].dominator;
    bool has_one_way_in = block->predecessors.count == 1 || block->predecessors.items[1] >= index;
    if (has_simple_loops(student->expressions))
        result.guards = has_one_way_in ? guards_of_edge(student, dominator, index) : described[dominator].guards;

    if (result.loop == index) {
        result.loop_end = block->loop_end;
        result.outer_loop = described[dominator].loop;
        while (result.outer_loop && described[result.outer_loop].loop_end <= index)
            result.outer_loop = described[result.outer_loop].outer_loop;
    }
    return result;
}

static void describe_repeats(Student *student, unsigned header) {
    PtxIndices from = student->t->blocks.items[header].predecessors;
    bool has_one_way_around = from.count > 1 && from.items[from.count - 2] < header;
    if (has_one_way_around && has_simple_loops(student->expressions))
        student->study->blocks.items[header].repeats = guards_of_edge(student, from.items[from.count - 1], header);
}

static bool has_visible_write(const Translation *t) {
    LIST_EACH (instruction, t->code)
        if (!ptx_is(instruction, "ld") && is_visible_access(t, instruction))
            return true;
    return false;
}

LockstepStudy *study_accesses(Arena *arena, Translation *t) {
    if (!has_visible_write(t))
        return NULL;

    LockstepStudy *study = NEW(arena, LockstepStudy);
    Student student = {t, study, start_expressions(arena, t), NEW_ARRAY(t->arena, bool, t->registers.count),
                       NEW_ARRAY(t->arena, unsigned, t->registers.count)};
    ptx_propagate(t->arena, &t->flow, update_is_address, &student);

    study->arena = arena;
    study->has_lockstep = t->target->has_inline_ptx;
    study->expressions = student.expressions;
    memcpy(study->block, t->target->block, sizeof study->block);

    for (unsigned b = 0; b < exit_block(t); b++) {
        LIST_PUSH(arena, study->blocks, describe_block(&student, b));
        study->blocks.items[b].first_access = study->accesses.count;
        for (unsigned i = t->blocks.items[b].first; i < t->blocks.items[b].end; i++)
            if (is_visible_access(t, &t->code.items[i]))
                LIST_PUSH(arena, study->accesses, describe_access(&student, i));
        study->blocks.items[b].end_access = study->accesses.count;
    }

    for (unsigned b = 1; b < exit_block(t); b++)
        if (study->blocks.items[b].loop == b)
            describe_repeats(&student, b);
    finish_expressions(student.expressions);
    return study;
}
