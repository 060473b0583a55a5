/* A kernel and all that it calls, as one list of instructions over one set of registers.
 *
 * OpenCL C has neither recursion nor function pointers, and a barrier cannot be resumed inside a call. So calls are
 * inlined, and where that cannot end, or the code has grown large, the callee becomes a subroutine within the list: the
 * caller notes a number and branches, and the callee branches back by that number. Subroutines keep their frames on a
 * stack in the thread's local memory. A call through a pointer tries each function that it could mean.
 *
 * Scalar parameters become registers, and others local memory. The carry flag becomes a register: a second destination
 * or a last source. Two instructions are added: `builtin result, function, arguments...` and `fault kind`. */
#include "translate/control.h"
#include "translate/passes/passes.h"

#include <string.h>

enum { MAX_INLINE_DEPTH = 24, MAX_REPEATED_INSTRUCTIONS = 8000 };

/* One copy of a function. */
typedef struct Instance {
    const PtxFunction *function;
    const struct Instance *inlined_into;
    unsigned depth, first_register, first_label;
    PtxOperand *variables; /* a register, or a place in the frame */
    uint64_t frame_end;    /* in a subroutine, counted from the stack pointer */
    PtxOperand entry, leave;

    bool is_subroutine;
    PtxOperand return_number;
    LIST(PtxOperand) return_labels;
    PtxIndices kept;      /* registers that must outlast a recursive call */
    uint64_t kept_offset; /* where they do */
    bool *reaches;        /* by function */
} Instance;

typedef struct {
    Translation *t;
    Map opcodes;
    Instance **subroutine_of; /* by function */
    bool *was_inlined;        /* by function */
    size_t repeated_instructions;
    LIST(Instance *) subroutines;
    PtxOperand stack_pointer, carry;
    uint64_t frame_bytes;
    bool recurses;
} Flattener;

static const PtxVariable frame = {.name = "frame", .space = PTX_LOCAL};

static PtxOperand integer(uint64_t value) {
    return (PtxOperand){PTX_INTEGER, .value = value};
}

static PtxOperand new_register(Flattener *f, const char *name, PtxType type) {
    Translation *t = f->t;
    LIST_PUSH(t->arena, t->registers, (Register){.name = name, .type = type});
    return (PtxOperand){PTX_REGISTER, .index = t->registers.count - 1};
}

static PtxOperand new_label(Flattener *f) {
    return (PtxOperand){PTX_LABEL, .index = f->t->label_count++};
}

static PtxOperand compound(Flattener *f, PtxOperandKind kind, const PtxOperand *items, unsigned count) {
    return (PtxOperand){kind, .count = count, .items = arena_copy(f->t->arena, items, count * sizeof *items)};
}

static void add_array(Flattener *f, const char *text, const PtxOperand *operands, unsigned count) {
    Translation *t = f->t;
    const PtxOpcode *opcode = map_get(&f->opcodes, text);
    if (!opcode) {
        opcode = ptx_decode_opcode(t->arena, text);
        map_put(t->arena, &f->opcodes, text, (void *)opcode);
    }

    LIST_PUSH(t->arena, t->code,
              (PtxInstruction){opcode, NULL, arena_copy(t->arena, operands, count * sizeof *operands), count,
                               t->current->ptx_line, .source = t->current->source});
}

#define ADD(f, text, ...) add_array(f, text, (PtxOperand[]){__VA_ARGS__}, COUNT(((PtxOperand[]){__VA_ARGS__})))

static void add_exit(Flattener *f) {
    add_array(f, "exit", &f->carry, 0);
}

static void branch_if(Flattener *f, PtxOperand condition, PtxOperand label) {
    ADD(f, "bra", label);
    f->t->code.items[f->t->code.count - 1].guard = arena_copy(f->t->arena, &condition, sizeof condition);
}

static void branch_on(Flattener *f, const char *comparison, PtxOperand a, PtxOperand b, PtxOperand label) {
    PtxOperand condition = new_register(f, "test", PTX_PRED);
    ADD(f, comparison, condition, a, b);
    branch_if(f, condition, label);
}

static void add_fault(Flattener *f, FaultKind kind) {
    ADD(f, "fault", integer(kind));
    add_exit(f);
}

/* Instances */

static Instance *instantiate(Flattener *f, const PtxFunction *function, const Instance *inlined_into) {
    Translation *t = f->t;
    Instance *instance = NEW(t->arena, Instance);
    *instance = (Instance){function, inlined_into, .first_register = t->registers.count, .first_label = t->label_count};
    if (inlined_into) {
        instance->depth = inlined_into->depth + 1;
        instance->frame_end = inlined_into->frame_end;
    }

    t->label_count += function->label_count;
    instance->entry = new_label(f);
    instance->leave = new_label(f);
    LIST_EACH (reg, function->registers)
        new_register(f, reg->name, reg->type);

    instance->variables = NEW_ARRAY(t->arena, PtxOperand, function->variables.count);
    for (size_t i = 0; i < function->variables.count; i++) {
        const PtxVariable *variable = function->variables.items[i];
        PtxOperand *place = &instance->variables[i];
        if (function->is_kernel && i < function->parameters.count) {
            *place = (PtxOperand){PTX_VARIABLE, .value = variable->offset_bytes, .variable = variable};
        } else if (variable->space == PTX_PARAM && !variable->is_array) {
            *place = new_register(f, "argument", variable->type);
        } else if (variable->space == PTX_PARAM || variable->space == PTX_LOCAL) {
            uint64_t offset = ROUND_UP(instance->frame_end, variable->alignment);
            *place = (PtxOperand){PTX_VARIABLE, .value = offset, .variable = &frame};
            instance->frame_end = ROUND_UP(offset + variable->size_bytes, 16);
        } else {
            *place = (PtxOperand){PTX_VARIABLE, .variable = variable};
        }
    }
    return instance;
}

/* Each register gets the number of the one stretch that names it, or UINT32_MAX if several do. */
static void note_stretches(const PtxOperand *operands, unsigned count, unsigned stretch, unsigned *stretches) {
    for (const PtxOperand *operand = operands; operand < operands + count; operand++) {
        if (ptx_is_compound(operand))
            note_stretches(operand->items, operand->count, stretch, stretches);
        if (operand->kind != PTX_REGISTER)
            continue;

        unsigned *known = &stretches[operand->index];
        *known = !*known || *known == stretch ? stretch : UINT32_MAX;
    }
}

/* A register that is named only within one stretch without labels and calls holds nothing across a call. */
static void find_kept_registers(Flattener *f, Instance *instance) {
    Arena *arena = f->t->arena;
    const PtxFunction *function = instance->function;
    unsigned *stretches = NEW_ARRAY(arena, unsigned, function->registers.count), stretch = 1;
    LIST_EACH (instruction, function->instructions) {
        note_stretches(instruction->operands, instruction->count, stretch, stretches);
        note_stretches(instruction->guard, instruction->guard != NULL, stretch, stretches);
        stretch += ptx_is(instruction, "label") || ptx_is(instruction, "call");
    }

    for (unsigned i = 0; i < function->registers.count; i++)
        if (stretches[i] == UINT32_MAX)
            LIST_PUSH(arena, instance->kept, instance->first_register + i);

    for (size_t i = 0; i < function->results.count + function->parameters.count; i++)
        if (instance->variables[i].kind == PTX_REGISTER)
            LIST_PUSH(arena, instance->kept, instance->variables[i].index);
    LIST_PUSH(arena, instance->kept, instance->return_number.index);
}

static const PtxOperand *callee_operand(const PtxInstruction *call) {
    return ptx_operand(call, ptx_has_destination(call));
}

static bool *find_reachable(Flattener *f, const PtxFunction *start) {
    const PtxModule *module = f->t->module;
    bool *reached = NEW_ARRAY(f->t->arena, bool, module->functions.count), tried_pointers = false;
    PtxIndices pending = {0};

    for (const PtxFunction *function = start; function;) {
        LIST_EACH (instruction, function->instructions) {
            const PtxOperand *callee = ptx_is(instruction, "call") ? callee_operand(instruction) : NULL;
            if (callee && callee->kind == PTX_FUNCTION) {
                LIST_PUSH(f->t->arena, pending, callee->function->index);
            } else if (callee && !tried_pointers) {
                tried_pointers = true;
                LIST_EACH (other, module->functions)
                    if ((*other)->is_address_taken)
                        LIST_PUSH(f->t->arena, pending, (*other)->index);
            }
        }

        while (pending.count && reached[pending.items[pending.count - 1]])
            pending.count--;
        function = pending.count ? module->functions.items[pending.items[--pending.count]] : NULL;
        if (function)
            reached[function->index] = true;
    }
    return reached;
}

static Instance *subroutine_for(Flattener *f, const PtxFunction *function) {
    if (f->subroutine_of[function->index])
        return f->subroutine_of[function->index];

    Instance *instance = f->subroutine_of[function->index] = instantiate(f, function, NULL);
    instance->is_subroutine = true;
    instance->return_number = new_register(f, "return_number", PTX_U32);
    instance->reaches = find_reachable(f, function);
    if (instance->reaches[function->index])
        find_kept_registers(f, instance);

    instance->kept_offset = instance->frame_end;
    instance->frame_end += ROUND_UP(8 * instance->kept.count, 16);
    LIST_PUSH(f->t->arena, f->subroutines, instance);
    return instance;
}

/* Operands */

static bool is_kernel_parameter(const PtxFunction *function, const PtxVariable *variable) {
    return function->is_kernel && variable->index < function->parameters.count;
}

static PtxOperand map_variable(Flattener *f, const Instance *instance, const PtxOperand *operand) {
    const PtxVariable *variable = operand->variable;
    PtxOperand place = *operand;
    bool is_defined = variable_has_storage(variable);
    if (variable->owner) {
        place = instance->variables[variable->index];
        place.value += operand->value;
        is_defined = variable->space != PTX_GLOBAL && variable->space != PTX_CONST;
    }

    if (!is_defined && variable->space != PTX_SHARED)
        reject_kernel(f->t, "the variable '%s' is not defined at the top level of this file", variable->name);
    if (place.kind != PTX_VARIABLE || place.variable != &frame || !instance->is_subroutine)
        return place;

    PtxOperand address = new_register(f, "local", PTX_U64);
    ADD(f, "add.u64", address, f->stack_pointer, integer(place.value));
    return address;
}

static PtxOperand map_operand(Flattener *f, const Instance *instance, const PtxOperand *operand) {
    PtxOperand mapped = *operand;
    if (operand->kind == PTX_REGISTER) {
        mapped.index += instance->first_register;
    } else if (operand->kind == PTX_LABEL) {
        mapped.index += instance->first_label;
    } else if (operand->kind == PTX_VARIABLE) {
        mapped = map_variable(f, instance, operand);
    } else if (operand->kind == PTX_FUNCTION) {
        mapped = integer(function_address(operand->function));
    } else if (ptx_is_compound(operand)) {
        mapped.items = NEW_ARRAY(f->t->arena, PtxOperand, operand->count);
        for (unsigned i = 0; i < operand->count; i++)
            mapped.items[i] = map_operand(f, instance, &operand->items[i]);
    }
    return mapped;
}

static PtxOperand address_at(Flattener *f, PtxOperand base, uint64_t offset) {
    PtxOperand address = compound(f, PTX_ADDRESS, &base, 1);
    address.value = offset;
    return address;
}

/* Calls */

/* An argument or a result: a value, or for an aggregate its address in local memory. */
typedef struct {
    PtxOperand place;
    bool is_aggregate;
} Passed;

static Passed passed(Flattener *f, const Instance *instance, const PtxOperand *operand) {
    return (Passed){map_operand(f, instance, operand), operand->kind == PTX_VARIABLE && operand->variable->is_array};
}

static Passed formal(Flattener *f, const Instance *instance, const PtxVariable *variable) {
    return passed(f, instance, &(PtxOperand){PTX_VARIABLE, .variable = variable});
}

static void copy_passed(Flattener *f, const PtxVariable *shape, Passed to, Passed from) {
    Translation *t = f->t;
    if (to.is_aggregate != from.is_aggregate || shape->size_bytes > 1 << 16) {
        reject_kernel(t, "the call does not match the parameter '%s', or that is larger than 64 KiB", shape->name);
    } else if (!to.is_aggregate) {
        ADD(f, arena_format(t->arena, "mov.%s", ptx_types[shape->type].name), to.place, from.place);
    } else {
        unsigned step = MIN(shape->alignment, 8);
        while (shape->size_bytes % step)
            step /= 2;

        const char *load = arena_format(t->arena, "ld.local.b%u", 8 * step),
                   *store = arena_format(t->arena, "st.local.b%u", 8 * step);
        PtxOperand word = new_register(f, "word", step == 8 ? PTX_B64 : PTX_B32);
        for (uint64_t offset = 0; offset < shape->size_bytes; offset += step) {
            ADD(f, load, word, address_at(f, from.place, offset));
            ADD(f, store, address_at(f, to.place, offset), word);
        }
    }
}

typedef struct {
    Instance *caller;
    PtxOperand results, arguments; /* lists, in the caller's terms */
} Call;

static void add_body(Flattener *f, Instance *instance);

static void move_kept_registers(Flattener *f, const Instance *instance, bool save) {
    for (unsigned i = 0; i < instance->kept.count; i++) {
        PtxOperand reg = {PTX_REGISTER, .index = instance->kept.items[i]};
        PtxOperand address = address_at(f, f->stack_pointer, instance->kept_offset + 8 * i);
        unsigned bits = MAX(8, ptx_types[f->t->registers.items[reg.index].type].bits);
        if (save)
            ADD(f, arena_format(f->t->arena, "st.local.b%u", bits), address, reg);
        else
            ADD(f, arena_format(f->t->arena, "ld.local.b%u", bits), reg, address);
    }
}

static void enter_frame(Flattener *f, const Instance *caller, bool is_recursive) {
    if (is_recursive) {
        f->recurses = true;
        move_kept_registers(f, caller, true);
        PtxOperand fits = new_label(f);
        branch_on(f, "setp.lt.u64", f->stack_pointer, (PtxOperand){PTX_SPECIAL, .name = "%stack_limit"}, fits);
        add_fault(f, FAULT_STACK);
        ADD(f, "label", fits);
    }

    ADD(f, "add.u64", f->stack_pointer, caller->is_subroutine ? f->stack_pointer : integer(0),
        integer(caller->frame_end));
}

static bool should_inline(const Flattener *f, const Instance *caller, const PtxFunction *callee) {
    for (const Instance *outer = caller; outer; outer = outer->inlined_into)
        if (outer->function == callee)
            return false;
    return !caller->is_subroutine && caller->depth < MAX_INLINE_DEPTH &&
           (!f->was_inlined[callee->index] ||
            f->repeated_instructions + callee->instructions.count < MAX_REPEATED_INSTRUCTIONS);
}

static void call_defined(Flattener *f, const Call *call, const PtxFunction *function) {
    Instance *caller = call->caller;
    bool is_inlined = should_inline(f, caller, function);
    Instance *callee = is_inlined ? instantiate(f, function, caller) : subroutine_for(f, function);
    bool is_recursive = caller->is_subroutine && callee->reaches[caller->function->index];

    Passed *arguments = NEW_ARRAY(f->t->arena, Passed, call->arguments.count), result = {0};
    for (unsigned i = 0; i < call->arguments.count; i++)
        arguments[i] = passed(f, caller, &call->arguments.items[i]);

    if (callee->is_subroutine)
        enter_frame(f, caller, is_recursive);
    for (unsigned i = 0; i < call->arguments.count; i++)
        copy_passed(f, function->parameters.items[i], formal(f, callee, function->parameters.items[i]), arguments[i]);

    if (callee->is_subroutine) {
        ADD(f, "mov.u32", callee->return_number, integer(callee->return_labels.count));
        ADD(f, "bra", callee->entry);
        LIST_PUSH(f->t->arena, callee->return_labels, new_label(f));
        ADD(f, "label", callee->return_labels.items[callee->return_labels.count - 1]);
    } else {
        if (f->was_inlined[function->index])
            f->repeated_instructions += function->instructions.count;
        f->was_inlined[function->index] = true;
        add_body(f, callee);
    }

    if (call->results.count)
        result = formal(f, callee, function->results.items[0]);
    if (caller->is_subroutine)
        ADD(f, "sub.u64", f->stack_pointer, f->stack_pointer, integer(caller->frame_end));
    if (call->results.count)
        copy_passed(f, function->results.items[0], passed(f, caller, &call->results.items[0]), result);
    if (is_recursive)
        move_kept_registers(f, caller, false);
}

static void call_builtin(Flattener *f, const Call *call, const PtxFunction *function) {
    PtxOperand *operands = NEW_ARRAY(f->t->arena, PtxOperand, call->arguments.count + 2);
    if (call->results.count)
        operands[0] = map_operand(f, call->caller, &call->results.items[0]);
    operands[1] = (PtxOperand){PTX_FUNCTION, .function = function};

    for (unsigned i = 0; i < call->arguments.count; i++)
        operands[i + 2] = map_operand(f, call->caller, &call->arguments.items[i]);

    add_array(f, "builtin", operands, call->arguments.count + 2);
    if (equal(function->name, "__assertfail"))
        add_exit(f);
}

static bool list_matches(PtxOperand list, PtxVariables formals) {
    if (list.count != formals.count)
        return false;

    for (unsigned i = 0; i < list.count; i++) {
        if (list.items[i].kind != PTX_VARIABLE)
            continue;
        const PtxVariable *given = list.items[i].variable, *wanted = formals.items[i];
        if (given->size_bytes != wanted->size_bytes || given->is_array != wanted->is_array)
            return false;
    }
    return true;
}

static bool call_matches(const Call *call, const PtxFunction *function) {
    return !function->is_kernel && call->results.count <= 1 && list_matches(call->results, function->results) &&
           list_matches(call->arguments, function->parameters);
}

static void call_through_pointer(Flattener *f, const Call *call, PtxOperand pointer) {
    PtxOperand done = new_label(f);

    LIST_EACH (each, f->t->module->functions) {
        if (!(*each)->is_address_taken || !(*each)->is_defined || !call_matches(call, *each))
            continue;

        PtxOperand next = new_label(f);
        branch_on(f, "setp.ne.u64", pointer, integer(function_address(*each)), next);
        call_defined(f, call, *each);
        ADD(f, "bra", done);
        ADD(f, "label", next);
    }

    add_fault(f, FAULT_CALL);
    ADD(f, "label", done);
}

static void add_call(Flattener *f, Instance *caller, const PtxInstruction *instruction) {
    bool has_result = ptx_has_destination(instruction);
    const PtxOperand *callee = callee_operand(instruction), *arguments = ptx_operand(instruction, has_result + 1);
    Call call = {caller, has_result ? instruction->operands[0] : (PtxOperand){0},
                 arguments->kind == PTX_LIST ? *arguments : (PtxOperand){0}};

    if (callee->kind == PTX_REGISTER)
        call_through_pointer(f, &call, map_operand(f, caller, callee));
    else if (callee->kind != PTX_FUNCTION || !call_matches(&call, callee->function))
        reject_kernel(f->t, "a call does not match the function that it names");
    else if (callee->function->is_defined)
        call_defined(f, &call, callee->function);
    else
        call_builtin(f, &call, callee->function);
}

/* Other instructions */

/* Returns false for an access to the kernel's own parameters, which stays as it is. */
static bool add_parameter_access(Flattener *f, const Instance *instance, const PtxInstruction *original,
                                 PtxOperand *operands) {
    Translation *t = f->t;
    const PtxOperand *address = ptx_address(original);
    const PtxVariable *variable = address->items[0].kind == PTX_VARIABLE ? address->items[0].variable : NULL;
    if (instance->function->is_kernel && (!variable || variable->index < instance->function->parameters.count))
        return false;

    const PtxOpcode *opcode = original->opcode;
    const char *type = ptx_types[opcode->types[0]].name;

    if (!variable || variable->is_array) {
        const char *vector = opcode->vector > 1 ? arena_format(t->arena, ".v%u", opcode->vector) : "";
        add_array(f, arena_format(t->arena, "%s.local%s.%s", opcode->name, vector, type), operands, original->count);
    } else if (address->value || opcode->vector > 1 || original->count != 2) {
        reject_kernel(t, "an access to a part of the parameter '%s' is not supported", variable->name);
    } else {
        operands[address - original->operands] = operands[address - original->operands].items[0];
        add_array(f, arena_format(t->arena, "mov.%s", type), operands, 2);
    }
    return true;
}

/* The old shuffles and votes take the lanes that happen to be active. */
static void add_with_active_mask(Flattener *f, PtxInstruction *copy) {
    PtxOperand active = new_register(f, "active", PTX_B32);
    ADD(f, "activemask.b32", active);
    copy->operands[copy->count++] = active;

    const char *name = copy->opcode->name, *rest = copy->opcode->text + strlen(name);
    add_array(f, arena_format(f->t->arena, "%s.sync%s", name, rest), copy->operands, copy->count);
}

static void add_mapped(Flattener *f, const Instance *instance, const PtxInstruction *original) {
    Translation *t = f->t;
    PtxInstruction copy = *original;
    copy.guard = NULL;
    copy.operands = NEW_ARRAY(t->arena, PtxOperand, copy.count + 1);
    for (unsigned i = 0; i < copy.count; i++) {
        const PtxOperand *operand = &original->operands[i];
        copy.operands[i] = map_operand(f, instance, operand);

        bool is_parameter = operand->kind == PTX_VARIABLE && operand->variable->space == PTX_PARAM;
        if (is_parameter && !operand->variable->is_array && !is_kernel_parameter(instance->function, operand->variable))
            reject_kernel(t, "taking the address of the parameter '%s' is not supported", operand->variable->name);
    }

    bool accesses_parameter = copy.opcode->space == PTX_PARAM && ptx_address(&copy);
    if (accesses_parameter && add_parameter_access(f, instance, original, copy.operands))
        return;

    if (ptx_is(&copy, "addc") || ptx_is(&copy, "subc") || ptx_is(&copy, "madc"))
        copy.operands[copy.count++] = f->carry;
    if (ptx_has(&copy, "cc"))
        copy.operands[0] = compound(f, PTX_PAIR, (PtxOperand[]){copy.operands[0], f->carry}, 2);

    if ((ptx_is(&copy, "shfl") || ptx_is(&copy, "vote")) && !ptx_has(&copy, "sync"))
        add_with_active_mask(f, &copy);
    else
        LIST_PUSH(t->arena, t->code, copy);
}

static void add_unguarded(Flattener *f, Instance *instance, const PtxInstruction *instruction) {
    if (ptx_is(instruction, "call"))
        add_call(f, instance, instruction);
    else if (ptx_is(instruction, "ret"))
        ADD(f, "bra", instance->leave);
    else if (ptx_is(instruction, "trap") || ptx_is(instruction, "brkpt"))
        add_fault(f, FAULT_TRAP);
    else if (ptx_is(instruction, "builtin") || ptx_is(instruction, "fault") ||
             (ptx_is(instruction, "bra") && ptx_operand(instruction, 0)->kind != PTX_LABEL))
        reject_instruction(f->t);
    else
        add_mapped(f, instance, instruction);
}

static void add_body(Flattener *f, Instance *instance) {
    Translation *t = f->t;
    const PtxInstruction *call = t->current;
    if (!instance->is_subroutine)
        f->frame_bytes = MAX(f->frame_bytes, instance->frame_end);

    if (instance->function->problem) {
        t->current = &instance->function->problem_place;
        reject_kernel(t, "its PTX cannot be read: %s", instance->function->problem);
    }

    ADD(f, "label", instance->entry);
    LIST_EACH (instruction, instance->function->instructions) {
        if (t->failed)
            return;

        t->current = instruction;
        if (!instruction->guard) {
            add_unguarded(f, instance, instruction);
            continue;
        }

        PtxOperand guard = map_operand(f, instance, instruction->guard);
        if (ptx_is(instruction, "bra") && ptx_operand(instruction, 0)->kind == PTX_LABEL) {
            branch_if(f, guard, map_operand(f, instance, &instruction->operands[0]));
            continue;
        }

        PtxOperand skip = new_label(f);
        guard.negated = !guard.negated;
        branch_if(f, guard, skip);
        add_unguarded(f, instance, instruction);
        ADD(f, "label", skip);
    }

    t->current = call;
    if (instance->is_subroutine)
        ADD(f, "bra", instance->leave);
    else
        ADD(f, "label", instance->leave);
}

static void add_returns(Flattener *f, const Instance *subroutine) {
    ADD(f, "label", subroutine->leave);
    unsigned last = subroutine->return_labels.count - 1;
    for (unsigned i = 0; i < last; i++)
        branch_on(f, "setp.eq.u32", subroutine->return_number, integer(i), subroutine->return_labels.items[i]);
    ADD(f, "bra", subroutine->return_labels.items[last]);
}

void flatten_calls(Translation *t) {
    Flattener f = {t, .subroutine_of = NEW_ARRAY(t->arena, Instance *, t->module->functions.count)};
    f.was_inlined = NEW_ARRAY(t->arena, bool, t->module->functions.count);
    f.stack_pointer = new_register(&f, "stack_pointer", PTX_U64);
    f.carry = new_register(&f, "carry", PTX_PRED);

    add_body(&f, instantiate(&f, t->kernel, NULL));
    add_exit(&f);

    uint64_t subroutine_bytes = 0;
    for (size_t i = 0; i < f.subroutines.count; i++) {
        add_body(&f, f.subroutines.items[i]);
        subroutine_bytes += f.subroutines.items[i]->frame_end;
    }
    if (t->failed)
        return;

    LIST_EACH (subroutine, f.subroutines)
        add_returns(&f, *subroutine);

    t->stack_limit = f.frame_bytes + (f.recurses ? ROUND_UP(t->target->stack_bytes, 16) : 0);
    t->result->frame_bytes = t->stack_limit + (f.recurses ? 2 : 1) * subroutine_bytes;
    t->has_subroutines = f.subroutines.count;
}
