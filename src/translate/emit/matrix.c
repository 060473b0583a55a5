/* The steps that passes/matrices.c makes of tensor-core instructions, with the helpers of library/matrix.cl. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "translate/emit/instructions.h"

/* mma.publish side, side, {first}, {second} */
static void emit_publishing(Translation *t) {
    const PtxInstruction *instruction = t->current;
    bool is_wide = instruction->opcode->types[0] == PTX_B64;
    if ((instruction->operands[2].count + instruction->operands[3].count) * (1 + is_wide) > FRAGMENT_WORDS) {
        reject_kernel(t, "an 'mma' of this shape has no translation to OpenCL");
        return;
    }

    emit_assignment(t, ptx_operand(instruction, 0), PTX_U32, code_format(t, "%s ^ 1", read_source(t, 1, PTX_U32)));
    const char *own = code_format(t, "exchange->fragments[%s][thread]", read_source(t, 0, PTX_U32));
    unsigned word = 0;
    for (const PtxOperand *vector = &instruction->operands[2]; vector <= &instruction->operands[3]; vector++)
        for (unsigned i = 0; i < vector->count; i++) {
            const char *bits = read_operand(t, &vector->items[i], is_wide ? PTX_U64 : PTX_U32);
            emit_line(t, "%s[%u] = %s;", own, word++, bits);
            if (is_wide)
                emit_line(t, "%s[%u] = %s >> 32;", own, word++, bits);
        }
}

/* Products: mma.sync... {D}, the number of A's registers, that of B's, {C}, side */

typedef struct {
    Strings types;   /* of D, A, B and C */
    Strings layouts; /* of A and B */
    unsigned rows, depth;
    uint64_t a_count, b_count;
    const char *lanes;
} Product;

/* The parser knows only some of the types, so these are taken from the opcode's text. */
static bool describe_product(Translation *t, Product *product) {
    static const char *ignored[] = {"mma", "sync", "aligned", "satfinite", "rn"};
    static const char *types[] = {"f16", "bf16", "tf32", "e4m3", "e5m2", "s8", "u8", "s4", "u4", "s32", "f32", "f64"};
    *product = (Product){.a_count = t->current->operands[1].value, .b_count = t->current->operands[2].value};
    product->lanes = code_format(t, "FRAGMENTS(%s)", read_source(t, 4, PTX_U32));

    Strings words = split(t->arena, t->current->opcode->text, '.');
    LIST_EACH (word, words) {
        if (strings_contain((Strings){types, COUNT(types)}, *word)) {
            LIST_PUSH(t->arena, product->types, *word);
        } else if (equal(*word, "row") || equal(*word, "col")) {
            LIST_PUSH(t->arena, product->layouts, *word);
        } else if (starts_with(*word, "m8n8k") || starts_with(*word, "m16n8k")) {
            product->rows = starts_with(*word, "m8") ? 8 : 16;
            product->depth = strtoul(strchr(*word, 'k') + 1, NULL, 10);
        } else if (!strings_contain((Strings){ignored, COUNT(ignored)}, *word)) {
            return false;
        }
    }
    return product->rows && product->types.count == 4 && product->layouts.count == 2 && product->b_count;
}

static bool is_for_quad_pairs(const Product *product) {
    return product->depth == 4 && equal(product->types.items[1], "f16");
}

static const char *type_constant(Translation *t, const char *type) {
    char *name = arena_format(t->arena, "OF_%s", type);
    for (char *at = name; *at; at++)
        *at = (char)toupper(*at);
    return name;
}

static const char *quad_pair_sum(Translation *t, const Product *product, unsigned index, const char *addend) {
    const char *row = "thread % 4", *column = code_format(t, "%u", index);
    if (equal(product->types.items[0], "f32")) {
        row = code_format(t, "(thread & 1) + %u", index & 2);
        column = code_format(t, "(thread & 2) + %u", index & 5);
    }
    return code_format(t, "quad_pair_dot(%s, thread %% 32, %s, %s, %d, %d, %s)", product->lanes, row, column,
                       equal(product->layouts.items[0], "row"), equal(product->layouts.items[1], "col"), addend);
}

/* The lane's element of D with this index. */
static const char *element_sum(Translation *t, const Product *product, unsigned index, const char *addend) {
    if (is_for_quad_pairs(product))
        return quad_pair_sum(t, product, index, addend);

    const char *const *types = product->types.items;
    const char *place = code_format(t, "%s, thread %% 32 / 4 + %u, thread %% 4 * 2 + %u, %u", product->lanes,
                                    index / 2 * 8, index % 2, (unsigned)product->a_count);
    if (equal(types[0], "f64"))
        return code_format(t, "double_dot(%s, %s)", place, addend);

    const char *arguments = code_format(t, "%s, %u, %s, %s, %s", place, (unsigned)product->b_count,
                                        type_constant(t, types[1]), type_constant(t, types[2]), addend);
    if (!equal(types[0], "s32"))
        return code_format(t, "float_dot(%s)", arguments);
    return code_format(t, "convert_int%s(integer_dot(%s))", ptx_has(t->current, "satfinite") ? "_sat" : "", arguments);
}

static const char *addend_of(Translation *t, PtxType type, unsigned index) {
    const PtxOperand *c = ptx_operand(t->current, 3);
    if (type != PTX_F16)
        return read_operand(t, &c->items[index], type);
    return half_to_float(t, type, read_operand(t, &c->items[index / 2], PTX_U32), index % 2);
}

static bool has_usual_operands(const Translation *t, const Product *product, unsigned elements) {
    const PtxOperand *d = ptx_operand(t->current, 0), *c = ptx_operand(t->current, 3);
    const char *const *types = product->types.items;
    unsigned registers = equal(types[0], "f16") ? elements / 2 : elements;
    if (!equal(types[0], types[3]) || !ptx_type_named(types[0]))
        return false;
    if (d->kind != PTX_VECTOR || c->kind != PTX_VECTOR || d->count != registers || c->count != registers)
        return false;

    if (is_for_quad_pairs(product))
        return product->a_count == 2 && product->b_count == 2;
    bool is_row_by_column = equal(product->layouts.items[0], "row") && equal(product->layouts.items[1], "col");
    return is_row_by_column && product->a_count == product->b_count * product->rows / 8;
}

static void emit_product(Translation *t) {
    Product product;
    bool is_known = describe_product(t, &product);
    unsigned elements = is_known && is_for_quad_pairs(&product) ? 8 : product.rows / 4;
    if (!is_known || !has_usual_operands(t, &product, elements)) {
        reject_instruction(t);
        return;
    }

    /* D may have C's registers in another order. */
    PtxType type = ptx_type_named(product.types.items[0]), sum_type = type == PTX_F16 ? PTX_F32 : type;
    emit_line(t, "{");
    for (unsigned i = 0; i < elements; i++)
        emit_line(t, "%s sum%u = %s;", opencl_type(t, sum_type), i, element_sum(t, &product, i, addend_of(t, type, i)));

    const PtxOperand *d = ptx_operand(t->current, 0);
    for (unsigned i = 0; i < d->count; i++) {
        if (type != PTX_F16) {
            emit_assignment(t, &d->items[i], type, code_format(t, "sum%u", i));
            continue;
        }

        const char *low = float_to_half(t, type, code_format(t, "sum%u", 2 * i), NULL);
        const char *high = float_to_half(t, type, code_format(t, "sum%u", 2 * i + 1), NULL);
        emit_assignment(t, &d->items[i], PTX_U32, pack_halves(t, low, high));
    }
    emit_line(t, "}");
}

void emit_matrix_product(Translation *t) {
    if (t->target->has_inline_ptx)
        emit_inline_ptx(t, t->current->opcode->text, NULL);
    else if (t->publishes_fragments && ptx_has(t->current, "publish") && t->current->count == 4)
        emit_publishing(t);
    else if (t->publishes_fragments && t->current->count == 5)
        emit_product(t);
    else
        reject_instruction(t);
}

/* movmatrix.from_rows, .to_rows or .from_fragments {results}, side */
void emit_matrix_move(Translation *t) {
    const PtxInstruction *instruction = t->current;
    if (t->target->has_inline_ptx) {
        emit_inline_ptx(t, instruction->opcode->text, NULL);
        return;
    }
    if (!check_operands(t, 2, 2, "from_rows to_rows from_fragments trans"))
        return;

    const PtxOperand *results = ptx_operand(instruction, 0);
    for (unsigned i = 0; i < results->count; i++) {
        const char *place = ptx_has(instruction, "to_rows") ? code_format(t, "thread %% 32 / 8, thread %% 8, %u", i)
                                                            : code_format(t, "%u, thread %% 32 / 4, thread %% 4", i);
        emit_assignment(t, &results->items[i], PTX_U32,
                        code_format(t, "matrix_pair(FRAGMENTS(%s), %d, %d, %s)", read_source(t, 1, PTX_U32),
                                    ptx_has(instruction, "from_rows"), ptx_has(instruction, "trans"), place));
    }
}
