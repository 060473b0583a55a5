/* What the three forms share: the names and declarations of registers, and the jumps between blocks. */
#include "translate/emit/emit.h"

#include <ctype.h>
#include <string.h>

void emit_branch(Translation *t, unsigned index, EdgeEmitter *edge) {
    const BasicBlock *block = &t->blocks.items[index];
    const PtxOperand *condition = block_condition(t, block);
    if (condition) {
        t->current = &t->code.items[block->end - 1];
        emit_line(t, "if (%s) {", read_operand(t, condition, PTX_PRED));
        edge(t, index, block->successors.items[0]);
        emit_line(t, "}");
    }
    edge(t, index, block->successors.items[block->successors.count - 1]);
}

static bool is_usual_name(const char *name) {
    size_t letters = strspn(name, "rdsfphq"), digits = strspn(name + letters, "0123456789");
    return letters && letters <= 2 && digits && !name[letters + digits];
}

/* %r5 stays r5. Another name, or one that an inlined function repeats, gets a number. */
void name_registers(Translation *t) {
    Map taken = {0};
    for (unsigned i = 0; i < t->registers.count; i++) {
        Register *reg = &t->registers.items[i];
        char *name = arena_strdup(t->arena, reg->name + (reg->name[0] == '%'));
        for (char *at = name; *at; at++)
            if (!isalnum((unsigned char)*at))
                *at = '_';

        if (is_usual_name(name) && !map_get(&taken, name)) {
            reg->name = name;
            map_put(t->arena, &taken, name, name);
        } else {
            reg->name = code_format(t, "%s%s_%u", isalpha((unsigned char)name[0]) ? "" : "r", name, i);
        }
    }
}

static const char *declarator(Translation *t, const Register *reg, bool is_first) {
    const char *star = reg->is_pointer && !is_first ? "*" : "";
    return code_format(t, reg->may_be_unset ? "%s%s = 0" : "%s%s", star, reg->name);
}

void declare_registers(Translation *t, PtxIndices registers) {
    enum { NAMES_IN_LINE = 12 };
    const char **types = NEW_ARRAY(t->arena, const char *, registers.count);
    for (size_t i = 0; i < registers.count; i++) {
        const Register *reg = &t->registers.items[registers.items[i]];
        t->current = &t->code.items[(reg->writers.count ? reg->writers : reg->readers).items[0]];
        types[i] = register_type(t, reg);
    }

    /* Each register that is still undeclared opens the lines for all of its type. */
    for (size_t first = 0; first < registers.count; first++) {
        const char *type = types[first];
        Strings names = {0};
        for (size_t i = first; type && i < registers.count; i++) {
            if (equal(types[i], type)) {
                LIST_PUSH(t->arena, names, declarator(t, &t->registers.items[registers.items[i]], !names.count));
                types[i] = NULL;
            }

            if (names.count == NAMES_IN_LINE || (names.count && i + 1 == registers.count)) {
                emit_line(t, "%s%s%s;", type, ends_with(type, "*") ? "" : " ", strings_join(t->arena, names, ", "));
                names.count = 0;
            }
        }
    }
}

static bool falls_through(const Translation *t, unsigned from, unsigned to) {
    PtxIndices successors = t->blocks.items[from].successors;
    return to == from + 1 && (successors.count == 1 || successors.items[0] != to);
}

bool needs_label(const Translation *t, unsigned block) {
    LIST_EACH (from, t->blocks.items[block].predecessors)
        if (!falls_through(t, *from, block))
            return true;
    return false;
}

void emit_goto(Translation *t, unsigned from, unsigned to) {
    if (!falls_through(t, from, to))
        emit_line(t, "goto block%u;", to);
}
