/* Instructions that work on each lane by itself. Floats are computed as doubles and then rounded to nearest, which can
 * differ from a GPU in the last bit; no count depends on that by more than a lane. */
#include <math.h>

#include "explain/count/machine.h"

__extension__ typedef unsigned __int128 UnsignedWide;

/* Integers */

static uint64_t high_product(PtxType type, uint64_t a, uint64_t b) {
    unsigned bits = ptx_types[type].bits;
    if (ptx_types[type].kind == 's')
        return (uint64_t)((WideInt)(int64_t)a * (int64_t)b >> bits);
    return (uint64_t)((UnsignedWide)a * b >> bits);
}

static uint64_t divide(Opcode opcode, bool is_signed, uint64_t a, uint64_t b) {
    if (!b)
        return UINT64_MAX;
    if (is_signed && b == UINT64_MAX)
        return opcode == OP_DIVIDE ? -a : 0;
    if (is_signed)
        return (uint64_t)(opcode == OP_DIVIDE ? (int64_t)a / (int64_t)b : (int64_t)a % (int64_t)b);
    return opcode == OP_DIVIDE ? a / b : a % b;
}

static uint64_t extract_bits(PtxType type, uint64_t value, unsigned first, unsigned count) {
    unsigned bits = ptx_types[type].bits;
    first = MIN(first, bits - 1);
    count = MIN(count, bits - first);

    uint64_t field = value >> first & low_bits(count);
    bool is_negative = ptx_types[type].kind == 's' && count && field >> (count - 1);
    return is_negative ? field | ~low_bits(count) : field;
}

static uint64_t permute_bytes(uint64_t bytes, uint64_t selectors) {
    uint64_t result = 0;
    for (unsigned i = 0; i < 4; i++, selectors >>= 4) {
        uint64_t byte = bytes >> (selectors & 7) * 8 & 0xFF;
        if (selectors & 8)
            byte = byte >> 7 ? 0xFF : 0;
        result |= byte << 8 * i;
    }
    return result;
}

static uint64_t look_up_logic(uint64_t a, uint64_t b, uint64_t c, uint64_t table) {
    uint64_t result = 0;
    for (unsigned term = 0; term < 8; term++)
        if (table >> term & 1)
            result |= (term & 4 ? a : ~a) & (term & 2 ? b : ~b) & (term & 1 ? c : ~c);
    return result;
}

static uint64_t funnel_shift(const PtxInstruction *instruction, uint64_t pair, uint64_t amount) {
    amount = ptx_has(instruction, "clamp") ? MIN(amount, 32) : amount % 32;
    return ptx_has(instruction, "l") ? pair << amount >> 32 : pair >> amount;
}

static uint64_t find_highest_bit(const Site *site, uint64_t value) {
    PtxType type = site->operation.type;
    if (ptx_types[type].kind == 's' && (int64_t)value < 0)
        value = ~value;
    if (!value)
        return UINT32_MAX;

    unsigned position = 63 - (unsigned)__builtin_clzll(value);
    return ptx_has(site->instruction, "shiftamt") ? ptx_types[type].bits - 1 - position : position;
}

static uint64_t reverse_bits(uint64_t value, unsigned bits) {
    uint64_t result = 0;
    for (unsigned i = 0; i < bits; i++)
        result = result << 1 | (value >> i & 1);
    return result;
}

static uint64_t rare_integer_result(const Site *site, uint64_t a, uint64_t b, uint64_t c, uint64_t d) {
    PtxType type = site->operation.type;
    unsigned bits = ptx_types[type].bits;

    switch (site->operation.opcode) {
    case OP_MULTIPLY:
        return high_product(type, a, b);
    case OP_MULTIPLY_ADD:
        return high_product(type, a, b) + c;
    case OP_DIVIDE:
    case OP_REMAINDER:
        return divide(site->operation.opcode, ptx_types[type].kind == 's', a, b);
    case OP_ABS:
        return (int64_t)a < 0 ? -a : a;
    case OP_NEGATE:
        return -a;
    case OP_NOT:
        return ~a;
    case OP_LOGIC:
        return look_up_logic(a, b, c, d);
    case OP_FUNNEL:
        return funnel_shift(site->instruction, b << 32 | a, c);
    case OP_EXTRACT:
        return extract_bits(type, a, b & 0xFF, c & 0xFF);
    case OP_INSERT:
        return (c & 0xFF) >= bits ? b : b ^ ((b ^ a << (c & 0xFF)) & low_bits(d & 0xFF) << (c & 0xFF));
    case OP_PERMUTE:
        return permute_bytes(b << 32 | a, c);
    case OP_POPULATION:
        return (uint64_t)__builtin_popcountll(a);
    case OP_LEADING_ZEROS:
        return a ? (uint64_t)__builtin_clzll(a) - (64 - bits) : bits;
    case OP_FIND_BIT:
        return find_highest_bit(site, a);
    case OP_REVERSE:
        return reverse_bits(a, bits);
    default:
        return combine_values(site->operation.opcode, type, a, b);
    }
}

/* Those that addresses are made of get loops of their own, which the compiler vectorizes. */
static void integer_results(const Site *site, uint32_t lanes, const Row *restrict sources, Row *restrict results) {
    const uint64_t *a = sources[0].of, *b = sources[1].of, *c = sources[2].of, *d = sources[3].of;
    bool is_signed = ptx_types[site->operation.type].kind == 's';

    switch (site->operation.is_high ? OP_UNKNOWN : site->operation.opcode) {
    case OP_ADD:
        EVERY_LANE (lane)
            results->of[lane] = a[lane] + b[lane];
        break;
    case OP_SUBTRACT:
        EVERY_LANE (lane)
            results->of[lane] = a[lane] - b[lane];
        break;
    case OP_MULTIPLY:
        EVERY_LANE (lane)
            results->of[lane] = a[lane] * b[lane];
        break;
    case OP_MULTIPLY_ADD:
        EVERY_LANE (lane)
            results->of[lane] = a[lane] * b[lane] + c[lane];
        break;
    case OP_AND:
        EVERY_LANE (lane)
            results->of[lane] = a[lane] & b[lane];
        break;
    case OP_SHIFT_LEFT:
        EVERY_LANE (lane)
            results->of[lane] = b[lane] < 64 ? a[lane] << b[lane] : 0;
        break;
    case OP_SHIFT_RIGHT:
        EVERY_LANE (lane)
            if (is_signed)
                results->of[lane] = (uint64_t)((int64_t)a[lane] >> MIN(b[lane], 63));
            else
                results->of[lane] = b[lane] < 64 ? a[lane] >> b[lane] : 0;
        break;
    default:
        LANES_EACH (lane, lanes)
            results->of[lane] = rare_integer_result(site, a[lane], b[lane], c[lane], d[lane]);
    }
}

/* Floats */

static double real_result(Opcode opcode, double a, double b, double c) {
    switch (opcode) {
    case OP_ADD:
        return a + b;
    case OP_SUBTRACT:
        return a - b;
    case OP_MULTIPLY:
        return a * b;
    case OP_MULTIPLY_ADD:
        return fma(a, b, c);
    case OP_DIVIDE:
        return a / b;
    case OP_MIN:
        return fmin(a, b);
    case OP_MAX:
        return fmax(a, b);
    case OP_ABS:
        return fabs(a);
    case OP_NEGATE:
        return -a;
    case OP_RECIPROCAL:
        return 1 / a;
    case OP_ROOT:
        return sqrt(a);
    case OP_RECIPROCAL_ROOT:
        return 1 / sqrt(a);
    case OP_EXP2:
        return exp2(a);
    case OP_LOG2:
        return log2(a);
    case OP_SINE:
        return sin(a);
    case OP_COSINE:
        return cos(a);
    case OP_TANH:
        return tanh(a);
    case OP_COPY_SIGN:
        return copysign(b, a);
    default:
        return b;
    }
}

static double saturated(double value) {
    return fmin(fmax(value, 0), 1);
}

static bool is_pair(PtxType type) {
    return type == PTX_F16X2 || type == PTX_BF16X2;
}

static void real_results(const Site *site, uint32_t lanes, const Row *sources, Row *results) {
    PtxType type = site->operation.type;
    bool saturates = ptx_has(site->instruction, "sat");

    for (unsigned shift = 0; shift <= (is_pair(type) ? 16U : 0U); shift += 16)
        LANES_EACH (lane, lanes) {
            double value = real_result(site->operation.opcode, real_of_bits(type, sources[0].of[lane] >> shift),
                                       real_of_bits(type, sources[1].of[lane] >> shift),
                                       real_of_bits(type, sources[2].of[lane] >> shift));
            results->of[lane] |= bits_of_real(type, saturates ? saturated(value) : value) << shift;
        }
}

uint64_t combine_values(Opcode opcode, PtxType type, uint64_t a, uint64_t b) {
    if (ptx_is_real(type))
        return bits_of_real(type, real_result(opcode, real_of_bits(type, a), real_of_bits(type, b), 0));

    bool is_less = ptx_types[type].kind == 's' ? (int64_t)a < (int64_t)b : a < b;
    switch (opcode) {
    case OP_ADD:
        return a + b;
    case OP_MIN:
        return is_less ? a : b;
    case OP_MAX:
        return is_less ? b : a;
    case OP_AND:
        return a & b;
    case OP_OR:
        return a | b;
    case OP_XOR:
        return a ^ b;
    default:
        return b;
    }
}

/* Conversions */

static uint64_t integer_of_real(PtxType type, double value) {
    bool is_signed = ptx_types[type].kind == 's';
    unsigned value_bits = ptx_types[type].bits - is_signed;
    double limit = ldexp(1, (int)value_bits);

    if (value >= limit)
        return low_bits(value_bits);
    if (is_signed)
        return isnan(value) ? 0 : (uint64_t)(int64_t)fmax(value, -limit);
    return (uint64_t)fmax(value, 0);
}

typedef double Rounding(double);

static Rounding *rounding_to_whole(const PtxInstruction *instruction) {
    if (ptx_has(instruction, "rzi"))
        return trunc;
    if (ptx_has(instruction, "rmi"))
        return floor;
    if (ptx_has(instruction, "rpi"))
        return ceil;
    return ptx_has(instruction, "rni") ? nearbyint : NULL;
}

static void convert(const Site *site, uint32_t lanes, const Row *sources, Row *results) {
    PtxType to = site->instruction->opcode->types[0], from = site->operation.type;
    if (!ptx_is_real(to) && !ptx_is_real(from)) {
        uint64_t mask = low_bits(ptx_types[to].bits), sign = ptx_types[to].kind == 's' ? mask / 2 + 1 : 0;
        EVERY_LANE (lane)
            results->of[lane] = ((sources[0].of[lane] & mask) ^ sign) - sign;
        return;
    }

    Rounding *round_whole = rounding_to_whole(site->instruction);
    bool saturates = ptx_has(site->instruction, "sat") && ptx_is_real(to);
    LANES_EACH (lane, lanes) {
        uint64_t bits = sources[0].of[lane];
        double value = ptx_types[from].kind == 's' ? (double)(int64_t)bits : (double)bits;
        if (ptx_is_real(from))
            value = real_of_bits(from, bits);
        if (round_whole)
            value = round_whole(value);
        if (saturates)
            value = saturated(value);

        results->of[lane] = ptx_is_real(to) ? bits_of_real(to, value) : integer_of_real(to, value);
        if (is_pair(to))
            results->of[lane] = results->of[lane] << 16 | bits_of_real(to, real_of_bits(from, sources[1].of[lane]));
    }
}

/* Instructions whose operands are not all alike */

static unsigned outcome_of_reals(double a, double b) {
    if (isnan(a) || isnan(b))
        return IS_UNORDERED;
    if (a == b)
        return IS_EQUAL;
    return a < b ? IS_LESS : IS_GREATER;
}

static void compare(Warp *warp, const Site *site, uint32_t lanes) {
    const PtxInstruction *instruction = site->instruction;
    const Operation *operation = &site->operation;
    Row a, b, holds, other;
    operand_values(warp, ptx_operand(instruction, 1), operation->type, &a);
    operand_values(warp, ptx_operand(instruction, 2), operation->type, &b);

    uint64_t bias = ptx_types[operation->type].kind == 's' ? 1ULL << 63 : 0;
    bool is_real = ptx_is_real(operation->type);
    EVERY_LANE (lane) {
        uint64_t x = a.of[lane] ^ bias, y = b.of[lane] ^ bias;
        unsigned outcome = IS_LESS << ((x >= y) + (x > y));
        if (is_real)
            outcome = outcome_of_reals(real_of_bits(operation->type, x), real_of_bits(operation->type, y));
        holds.of[lane] = (operation->outcomes & outcome) != 0;
    }

    const PtxOperand *destination = ptx_operand(instruction, 0);
    bool has_opposite = destination->kind == PTX_PAIR;
    if (instruction->count < 4 && !has_opposite && ptx_is(instruction, "setp")) {
        set_operand(warp, destination, lanes, &holds);
        return;
    }

    /* `set` writes a number for true, and a second destination gets the opposite comparison. */
    PtxType result_type = ptx_is(instruction, "set") ? instruction->opcode->types[0] : PTX_PRED;
    uint64_t truth = ptx_is_real(result_type) ? bits_of_real(result_type, 1) : low_bits(ptx_types[result_type].bits);
    operand_values(warp, ptx_operand(instruction, 3), PTX_PRED, &other);
    for (unsigned side = 0; side <= has_opposite; side++) {
        EVERY_LANE (lane) {
            uint64_t own = holds.of[lane] ^ side;
            a.of[lane] =
                truth * (operation->inner ? combine_values(operation->inner, PTX_PRED, own, other.of[lane]) : own);
        }
        set_operand(warp, has_opposite ? &destination->items[side] : destination, lanes, &a);
    }
}

/* A move also packs the items of a vector into one register, and unpacks them. */
static void move(Warp *warp, const Site *site, uint32_t lanes) {
    const PtxOperand *to = ptx_operand(site->instruction, 0), *from = ptx_operand(site->instruction, 1);
    unsigned bits = MIN(ptx_types[site->operation.type].bits, 64);
    Row whole = {0}, part;

    for (unsigned i = 0; from->kind == PTX_VECTOR && i < from->count; i++) {
        operand_values(warp, &from->items[i], PTX_B64, &part);
        EVERY_LANE (lane)
            whole.of[lane] |= (part.of[lane] & low_bits(bits / from->count)) << bits / from->count * i;
    }
    if (from->kind != PTX_VECTOR)
        operand_values(warp, from, site->operation.type, &whole);

    for (unsigned i = 0; to->kind == PTX_VECTOR && i < to->count; i++) {
        EVERY_LANE (lane)
            part.of[lane] = whole.of[lane] >> bits / to->count * i;
        set_operand(warp, &to->items[i], lanes, &part);
    }
    if (to->kind != PTX_VECTOR)
        set_operand(warp, to, lanes, &whole);
}

static void change_space(const Site *site, const Row *addresses, Row *results) {
    static const uint64_t windows[PTX_SPACE_COUNT] = {
        [PTX_SHARED] = SHARED_WINDOW, [PTX_LOCAL] = LOCAL_WINDOW, [PTX_PARAM] = LOCAL_WINDOW};
    uint64_t window = windows[site->instruction->opcode->space];

    EVERY_LANE (lane) {
        uint64_t address = addresses->of[lane];
        if (site->operation.opcode == OP_IS_IN_SPACE)
            results->of[lane] = (address & WINDOW_MASK) == window;
        else
            results->of[lane] = site->operation.opcode == OP_TO_GENERIC ? address + window : address - window;
    }
}

static PtxType source_type(const Site *site, unsigned index) {
    const Operation *operation = &site->operation;
    bool is_amount = operation->opcode == OP_SHIFT_LEFT || operation->opcode == OP_SHIFT_RIGHT;
    if (is_amount && index == 1)
        return PTX_U32;
    if (operation->opcode == OP_SELECT && index == 2)
        return PTX_PRED;
    if (operation->opcode == OP_IS_IN_SPACE || (operation->is_wide && index == 2))
        return PTX_B64;
    return operation->type;
}

void run_arithmetic(Warp *warp, const Site *site, uint32_t lanes) {
    const PtxInstruction *instruction = site->instruction;
    Opcode opcode = site->operation.opcode;
    if (opcode == OP_MOVE || opcode == OP_COMPARE) {
        (opcode == OP_MOVE ? move : compare)(warp, site, lanes);
        return;
    }

    Row sources[4], results = {0};
    bool is_plain = !ptx_is_real(site->operation.type) && (opcode == OP_ADD || opcode == OP_SHIFT_LEFT);
    for (unsigned i = 0; i < (is_plain ? 2 : COUNT(sources)); i++)
        operand_values(warp, ptx_operand(instruction, i + 1), source_type(site, i), &sources[i]);

    if (opcode == OP_SELECT) {
        EVERY_LANE (lane)
            results.of[lane] = sources[2].of[lane] ? sources[0].of[lane] : sources[1].of[lane];
    } else if (opcode == OP_CONVERT) {
        convert(site, lanes, sources, &results);
    } else if (opcode == OP_TO_GENERIC || opcode == OP_FROM_GENERIC || opcode == OP_IS_IN_SPACE) {
        change_space(site, sources, &results);
    } else if (ptx_is_real(site->operation.type)) {
        real_results(site, lanes, sources, &results);
    } else if (site->operation.type) {
        integer_results(site, lanes, sources, &results);
    }
    set_operand(warp, ptx_operand(instruction, 0), lanes, &results);
}
