/* Each term becomes a constant, in the order of the ids. Costly work that only one arm of a selection needs goes inside
 * an `if`. A load whose index may lie outside its array, where its value is not used, is kept inside. */
#include "fuse/built/code/statements.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LEAST_BRANCH_SLOTS = 25 };

const char *const axis_names[BOX_AXES] = {"x", "y", "z", "w"};

/* An arm of a selection, or the whole code. */
typedef struct TermScope {
    struct TermScope *parent;
    int depth;
    double slots;
    bool is_branch;
} TermScope;

struct StatementWriter {
    Arena *arena;
    KernelText *kernel;
    const PartCode *code;
    TermScope **scopes;    /* by term */
    TermScope *(*arms)[2]; /* by selection: for a true condition, and for a false one */
    const char **texts;    /* by term, once it is written */
    unsigned name_count;
};

void write_line(KernelText *kernel, int depth, const char *format, ...) {
    char *line;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&line, format, arguments) < 0)
        on_exhaustion();
    va_end(arguments);

    text_format(&kernel->body, "%*s%s\n", *line ? 4 * depth : 0, "", line);
    free(line);
}

const char *c_type_name(Sort sort, unsigned bits) {
    static const char *const names[] = {[SORT_TRUTH] = "bool", [SORT_F32] = "float", [SORT_F64] = "double"};
    static const char *const integers[] = {[1] = "signed char", [2] = "short", [4] = "int", [8] = "long long"};
    return sort == SORT_INTEGER ? integers[bits / 8] : names[sort];
}

/* Integers */

static bool fits_int(IntRange range) {
    return range_holds((IntRange){-INT32_MAX, INT32_MAX}, range);
}

static bool is_narrow(StatementWriter *writer, const Term *term) {
    return range_holds(range_of_width(32, true), term_range(writer->code->pool, term));
}

const char *type_of(StatementWriter *writer, const Term *term) {
    return c_type_name(term->sort, term->sort == SORT_INTEGER && is_narrow(writer, term) ? 32 : 64);
}

static const char *text_of(const StatementWriter *writer, const Term *term) {
    return writer->texts[term->id];
}

/* As the operand of any operator. */
static const char *tight_text(const StatementWriter *writer, const Term *term) {
    const char *text = text_of(writer, term);
    return strpbrk(text, " -") ? arena_format(writer->arena, "(%s)", text) : text;
}

/* In `int` where no partial sum can overflow that, and otherwise in unsigned arithmetic, which wraps around. */
static const char *sum_text(StatementWriter *writer, const Term *sum) {
    IntRange reach = range_add_scaled((IntRange){0, 0}, sum->value, (IntRange){-1, 1});
    for (unsigned i = 0; i < sum->count; i++) {
        IntRange range = term_range(writer->code->pool, sum->operands[i]);
        reach = range_add_scaled(reach, sum->factors[i], (IntRange){MIN(range.low, -1), MAX(range.high, 1)});
    }

    const char *suffix = fits_int(reach) ? "" : "ULL";
    Text text = {.arena = writer->arena};
    for (unsigned i = 0; i <= sum->count; i++) {
        int64_t factor = i < sum->count ? sum->factors[i] : sum->value;
        uint64_t size = factor < 0 ? -(uint64_t)factor : (uint64_t)factor;
        if (!factor)
            continue;

        if (i || factor < 0)
            text_format(&text, i ? " %c " : "%c", factor < 0 ? '-' : '+');
        if (i == sum->count || size != 1 || *suffix)
            text_format(&text, "%" PRIu64 "%s%s", size, suffix, i < sum->count ? " * " : "");
        if (i < sum->count)
            text_add(&text, tight_text(writer, sum->operands[i]));
    }
    return *suffix ? arena_format(writer->arena, "(%s)(%s)", type_of(writer, sum), text.data) : text.data;
}

static const char *quotient_text(StatementWriter *writer, const Term *quotient) {
    const Term *dividend = quotient->operands[0];
    const char *text = tight_text(writer, dividend);
    int64_t divisor = quotient->value;
    if (!(divisor & (divisor - 1)))
        return arena_format(writer->arena, "%s%s >> %d", divisor >> 31 ? "(long long)" : "", text,
                            __builtin_ctzll((uint64_t)divisor));
    if (term_range(writer->code->pool, dividend).low >= 0)
        return arena_format(writer->arena, "%s / %" PRId64, text, divisor);
    return arena_format(writer->arena, "%s / %" PRId64 " - (%s %% %" PRId64 " < 0)", text, divisor, text, divisor);
}

static const char *wrap_text(StatementWriter *writer, const Term *wrap) {
    const char *text = tight_text(writer, wrap->operands[0]);
    if (wrap->bits == 8 || wrap->bits == 16 || wrap->bits == 32) {
        const char *type = wrap->bits == 8 ? "char" : c_type_name(SORT_INTEGER, wrap->bits);
        return arena_format(writer->arena, "(%s %s)%s", wrap->value ? "signed" : "unsigned", type, text);
    }

    int64_t half = wrap->value ? INT64_C(1) << (wrap->bits - 1) : 0;
    return arena_format(writer->arena, "((%s & %" PRId64 ") ^ %" PRId64 ") - %" PRId64, text,
                        (INT64_C(1) << wrap->bits) - 1, half, half);
}

/* Floats */

const char *bits_as(Arena *arena, const char *text, Sort from, Sort to) {
    static const char *const to_bits[] = {[SORT_F32] = "__float_as_int", [SORT_F64] = "__double_as_longlong"};
    static const char *const from_bits[] = {[SORT_F32] = "__int_as_float", [SORT_F64] = "__longlong_as_double"};
    if (from == to)
        return text;
    return arena_format(arena, "%s(%s)", to == SORT_INTEGER ? to_bits[from] : from_bits[to], text);
}

static double float_value(const Term *constant) {
    union {
        int64_t bits;
        float single;
        double real;
    } value = {constant->value};
    return constant->sort == SORT_F32 ? value.single : value.real;
}

/* The shortest that reads back as the same number. */
static const char *float_text(Arena *arena, double value, Sort sort) {
    const char *text = "";
    for (int digits = 6; digits <= 17; digits++) {
        text = arena_format(arena, "%.*g", digits, value);
        if (sort == SORT_F32 ? strtof(text, NULL) == value : strtod(text, NULL) == value)
            break;
    }
    return arena_format(arena, "%s%s%s", text, strpbrk(text, ".e") ? "" : ".0", sort == SORT_F32 ? "f" : "");
}

static const char *constant_text(Arena *arena, const Term *constant) {
    if (constant->sort == SORT_TRUTH)
        return constant->value ? "true" : "false";
    if (constant->sort != SORT_INTEGER && isfinite(float_value(constant)))
        return float_text(arena, float_value(constant), constant->sort);

    bool is_small = fits_int((IntRange){constant->value, constant->value});
    const char *text = arena_format(arena, is_small ? "%" PRId64 : "(long long)0x%" PRIx64 "ULL", constant->value);
    return bits_as(arena, text, SORT_INTEGER, constant->sort);
}

/* Instructions */

/* By the opcode without its type. These are exact in C too, as long as the compiler fuses nothing. */
static const struct {
    const char *opcode, *text;
} c_spellings[] = {
    {"add.rn", "$0 + $1"},
    {"sub.rn", "$0 - $1"},
    {"mul.rn", "$0 * $1"},
    {"div.rn", "$0 / $1"},
    {"neg", "-$0"},
    {"setp.lt", "$0 < $1"},
    {"setp.le", "$0 <= $1"},
    {"setp.gt", "$0 > $1"},
    {"setp.ge", "$0 >= $1"},
    {"setp.eq", "$0 == $1"},
    {"setp.neu", "$0 != $1"},
    {"setp.ltu", "!($0 >= $1)"},
    {"setp.leu", "!($0 > $1)"},
    {"setp.gtu", "!($0 <= $1)"},
    {"setp.geu", "!($0 < $1)"},
};

static const char divide_helper[] =
    "// a / b. The GPU takes a slow path for a dividend of zero, which fields at rest are full of.\n"
    "static __device__ __forceinline__ double divide(double a, double b) {\n"
    "    const bool is_zero = a == 0.0 && (unsigned)((__double2hiint(b) & 0x7fffffff) - 1) < 0x7fefffffu;\n"
    "    const double quotient = (is_zero ? 1.0 : a) / b;\n"
    "    return is_zero ? a * b : quotient;\n"
    "}\n";

static const char divide_by_constant_helper[] =
    "// a / b, given r = 1 / b. One correction makes a * r faithful, and the next rounds it correctly (Markstein, "
    "1990).\n"
    "static __device__ __forceinline__ double divide_by_constant(double a, double b, double r) {\n"
    "    if ((unsigned)((__double2hiint(a) & 0x7fffffff) - 0x20000000) >= 0x40000000u && a != 0.0)\n"
    "        return a / b;\n"
    "    const double first = a * r;\n"
    "    const double second = __fma_rn(__fma_rn(-first, b, a), r, first);\n"
    "    return a == 0.0 ? first : __fma_rn(__fma_rn(-second, b, a), r, second);\n"
    "}\n";

static const char *short_division_text(StatementWriter *writer, const Term *division) {
    const char *a = text_of(writer, division->operands[0]), *b = text_of(writer, division->operands[1]);
    double divisor = division->operands[1]->kind == TERM_CONSTANT ? float_value(division->operands[1]) : 0;
    int exponent;
    if (fabs(frexp(divisor, &exponent)) == 0.5 || division->operands[0]->kind == TERM_CONSTANT)
        return NULL;

    if (fabs(divisor) > 0x1p-200 && fabs(divisor) < 0x1p200) {
        need_helper(writer->kernel, "divide_by_constant", divide_by_constant_helper);
        return arena_format(writer->arena, "divide_by_constant(%s, %s, %s)", a, b,
                            float_text(writer->arena, 1 / divisor, SORT_F64));
    }

    if (!division->operands[0]->has_load)
        return NULL;
    need_helper(writer->kernel, "divide", divide_helper);
    return arena_format(writer->arena, "divide(%s, %s)", a, b);
}

/* NULL if C has no exact way to say it. */
static const char *c_instruction_text(StatementWriter *writer, const Term *term) {
    const char *opcode = term->operation->opcode;
    if (writer->kernel->spells_out_rounding || !(ends_with(opcode, ".f32") || ends_with(opcode, ".f64")))
        return NULL;

    const char *shorter = writer->kernel->style.shortens_divisions && equal(opcode, "div.rn.f64")
                              ? short_division_text(writer, term)
                              : NULL;
    if (shorter)
        return shorter;

    const char *stem = arena_copy(writer->arena, opcode, strlen(opcode) - strlen(".f32")), *text = NULL;
    if (equal(stem, "fma.rn"))
        text = term->sort == SORT_F32 ? "__fmaf_rn($0, $1, $2)" : "__fma_rn($0, $1, $2)";
    for (size_t i = 0; i < COUNT(c_spellings); i++)
        if (equal(stem, c_spellings[i].opcode))
            text = c_spellings[i].text;

    for (unsigned i = 0; text && i < term->count; i++)
        text = replace_all(writer->arena, text, arena_format(writer->arena, "$%u", i),
                           tight_text(writer, term->operands[i]));
    return text;
}

static const char *instruction_text(StatementWriter *writer, const Term *term) {
    const char *text = c_instruction_text(writer, term);
    if (text)
        return text;

    Strings operands = {0};
    for (unsigned i = 0; i < term->count; i++)
        STRINGS_ADD(writer->arena, &operands, text_of(writer, term->operands[i]));
    return arena_format(writer->arena, "%s(%s)", operation_function(writer->arena, writer->kernel, term->operation),
                        strings_join(writer->arena, operands, ", "));
}

/* Terms */

static const LiftedArray *use_array(StatementWriter *writer, size_t number) {
    writer->kernel->uses_array[number] = true;
    return &writer->kernel->group->stretch->lifted->arrays.items[number];
}

static const char *load_text(StatementWriter *writer, const Term *load) {
    const LiftedArray *array = use_array(writer, (size_t)load->value);
    const char *index = text_of(writer, load->operands[0]);
    if (!range_holds((IntRange){0, array_elements(array) - 1}, term_range(writer->code->pool, load->operands[0]))) {
        need_helper(
            writer->kernel, "within",
            "// An index outside the array is one whose element is not used.\n"
            "template <class Index> static __device__ __forceinline__ Index within(Index index, long long count) {\n"
            "    return index >= 0 && index < count ? index : 0;\n}\n");
        index = arena_format(writer->arena, "within(%s, %" PRId64 ")", index, array_elements(array));
    }
    return bits_as(writer->arena, arena_format(writer->arena, "%s[%s]", array->name, index), array->sort, load->sort);
}

static const char *expression_text(StatementWriter *writer, const Term *term) {
    Arena *arena = writer->arena;
    const char *first = term->count ? tight_text(writer, term->operands[0]) : NULL;
    switch (term->kind) {
    case TERM_CONSTANT:
        return constant_text(arena, term);
    case TERM_COORDINATE:
        return axis_names[term->value];
    case TERM_SCALAR:
        writer->kernel->uses_scalar[term->value] = true;
        return arena_format(arena, "s%" PRId64, term->value);
    case TERM_RESULT: /* the others have names already */
        return arena_format(arena, "handed%" PRId64, -1 - term->value);
    case TERM_LOAD:
        return load_text(writer, term);
    case TERM_SUM:
        return sum_text(writer, term);
    case TERM_QUOTIENT:
        return quotient_text(writer, term);
    case TERM_WRAP:
        return wrap_text(writer, term);
    case TERM_BIT_OR:
        return arena_format(arena, "%s | %s", first, tight_text(writer, term->operands[1]));
    case TERM_IS_NEGATIVE:
        return arena_format(arena, "%s < 0", text_of(writer, term->operands[0]));
    case TERM_IS_ZERO:
        return arena_format(arena, "%s == 0", text_of(writer, term->operands[0]));
    case TERM_AND:
        return arena_format(arena, "%s && %s", first, tight_text(writer, term->operands[1]));
    case TERM_NOT:
        return arena_format(arena, "!%s", first);
    case TERM_SELECT:
        return arena_format(arena, "%s ? %s : %s", first, tight_text(writer, term->operands[1]),
                            tight_text(writer, term->operands[2]));
    case TERM_BIT_CAST:
        return bits_as(arena, text_of(writer, term->operands[0]), term->operands[0]->sort, term->sort);
    default:
        return instruction_text(writer, term);
    }
}

static bool is_written_in_place(const Term *term) {
    return !term->count || term->kind == TERM_NOT || (term->kind == TERM_SUM && term->is_geometric);
}

static void write_scope(StatementWriter *writer, const TermScope *scope, int depth);

static void write_branches(StatementWriter *writer, const Term *select, const char *name, int depth) {
    write_line(writer->kernel, depth, "%s %s;", type_of(writer, select), name);
    for (int arm = 0; arm < 2; arm++) {
        if (arm)
            write_line(writer->kernel, depth, "} else {");
        else
            write_line(writer->kernel, depth, "if (%s) {", text_of(writer, select->operands[0]));

        if (writer->arms[select->id][arm]->is_branch)
            write_scope(writer, writer->arms[select->id][arm], depth + 1);
        write_line(writer->kernel, depth + 1, "%s = %s;", name, text_of(writer, select->operands[1 + arm]));
    }
    write_line(writer->kernel, depth, "}");
}

static void write_term(StatementWriter *writer, const Term *term, int depth) {
    if (is_written_in_place(term)) {
        writer->texts[term->id] = expression_text(writer, term);
        return;
    }

    const char *name = arena_format(writer->arena, "t%u", writer->name_count++);
    TermScope *const *arms = writer->arms[term->id];
    if (arms[0] && (arms[0]->is_branch || arms[1]->is_branch))
        write_branches(writer, term, name, depth);
    else
        write_line(writer->kernel, depth, "const %s %s = %s;", type_of(writer, term), name,
                   expression_text(writer, term));
    writer->texts[term->id] = name;
}

static bool is_ready(const StatementWriter *writer, const Term *term) {
    for (unsigned i = 0; i < term->count; i++)
        if (!writer->texts[term->operands[i]->id])
            return false;
    return true;
}

static void write_scope(StatementWriter *writer, const TermScope *scope, int depth) {
    for (int pass = writer->kernel->style.loads_first ? 0 : 1; pass < 2; pass++)
        LIST_EACH (each, writer->code->pool->terms) {
            const Term *term = *each;
            bool is_early = (term->kind == TERM_LOAD || !term->has_load) && term->kind != TERM_INSTRUCTION;
            if (writer->scopes[term->id] != scope || writer->texts[term->id])
                continue;
            if (pass || (is_early && is_ready(writer, term)))
                write_term(writer, term, depth);
        }
}

/* Scopes */

static void use_in(StatementWriter *writer, const Term *term, TermScope *scope) {
    TermScope *other = writer->scopes[term->id];
    while (other && other != scope) {
        if (other->depth > scope->depth)
            other = other->parent;
        else
            scope = scope->parent;
    }
    writer->scopes[term->id] = scope;
}

/* A term belongs to the innermost arm that holds all of its uses, unless that arm is too cheap for a branch. */
static TermScope *assign_scopes(StatementWriter *writer) {
    const TermPool *pool = writer->code->pool;
    TermScope *root = NEW(writer->arena, TermScope);
    LIST_EACH (store, writer->code->stores) {
        use_in(writer, store->index, root);
        use_in(writer, store->condition, root);
        use_in(writer, store->value, root);
    }

    for (size_t id = pool->terms.count; id--;) {
        const Term *term = pool->terms.items[id];
        TermScope *scope = writer->scopes[id];
        for (TermScope *outer = scope; outer; outer = outer->parent)
            outer->slots += term_slots(term);

        for (unsigned i = 0; scope && i < term->count; i++) {
            TermScope *inner = scope;
            if (term->kind == TERM_SELECT && i) {
                inner = writer->arms[id][i - 1] = NEW(writer->arena, TermScope);
                *inner = (TermScope){scope, scope->depth + 1};
            }
            use_in(writer, term->operands[i], inner);
        }
    }

    for (size_t id = 0; id < pool->terms.count; id++) {
        TermScope **scope = &writer->scopes[id];
        while (*scope && (*scope)->parent && (*scope)->slots < LEAST_BRANCH_SLOTS)
            *scope = (*scope)->parent;
        for (TermScope *outer = *scope; outer; outer = outer->parent)
            outer->is_branch = true;
    }
    return root;
}

StatementWriter *statement_writer_new(Arena *arena, KernelText *kernel, TermPool *pool) {
    size_t count = pool->terms.count + 1;
    PartCode *code = NEW(arena, PartCode);
    code->pool = pool;

    StatementWriter *writer = NEW(arena, StatementWriter);
    *writer = (StatementWriter){arena,
                                kernel,
                                code,
                                NEW_ARRAY(arena, TermScope *, count),
                                arena_alloc(arena, count * sizeof *writer->arms),
                                NEW_ARRAY(arena, const char *, count)};
    return writer;
}

void name_term(StatementWriter *writer, const Term *term, const char *name) {
    writer->texts[term->id] = name;
}

const char *write_value(StatementWriter *writer, const Term *term, int depth) {
    if (text_of(writer, term))
        return text_of(writer, term);

    for (unsigned i = 0; i < term->count; i++)
        write_value(writer, term->operands[i], depth);
    write_term(writer, term, depth);
    return text_of(writer, term);
}

static void write_store(StatementWriter *writer, const PointStore *store, int depth) {
    KernelText *kernel = writer->kernel;
    bool is_guarded = !term_is(store->condition, true);
    if (is_guarded)
        write_line(kernel, depth++, "if (%s)", text_of(writer, store->condition));

    const LiftedArray *array = &kernel->group->stretch->lifted->arrays.items[store->array];
    const char *value = text_of(writer, store->value);
    if (array->is_in_registers) {
        write_line(kernel, depth, "%s = %s;", array->name, value);
        return;
    }

    use_array(writer, store->array);
    write_line(kernel, depth, "%s%s[%s] = %s;", array->name, kernel->group->has_spare[store->array] ? "_next" : "",
               text_of(writer, store->index), bits_as(writer->arena, value, store->value->sort, array->sort));
}

void write_statements(KernelText *kernel, const PartCode *code, int depth) {
    Arena arena = {0};
    StatementWriter *writer = statement_writer_new(&arena, kernel, code->pool);
    writer->code = code;

    write_scope(writer, assign_scopes(writer), depth);
    LIST_EACH (store, code->stores)
        write_store(writer, store, depth);
    arena_free(&arena);
}
