/* PTX is not machine code, so these are estimates. The assembler drops most moves and folds address arithmetic into the
 * accesses, and it expands divisions and 64-bit integers into sequences, whose lengths are those of sm_90. */
#include "explain/code/cost.h"

#include <stdio.h>
#include <string.h>

enum { PLAIN_CYCLES = 5, DOUBLE_CYCLES = 9, SPECIAL_CYCLES = 20, ACCESS_CYCLES = 30, MATRIX_CYCLES = 30 };

void demand_add(Demand *sum, const Demand *part, double times) {
    for (Resource resource = 0; resource < RESOURCE_COUNT; resource++)
        sum->of[resource] += part->of[resource] * times;
}

static bool is_one_of(const PtxInstruction *instruction, const char *names) {
    return find_word(names, instruction->opcode->name) != NULL;
}

/* Adds machine instructions that depend on each other. */
static void use(Cost *cost, Resource unit, double count) {
    static const double cycles[RESOURCE_COUNT] = {
        [RESOURCE_ISSUE] = 1,           [RESOURCE_INTEGER] = PLAIN_CYCLES, [RESOURCE_FP32] = PLAIN_CYCLES,
        [RESOURCE_FP16] = PLAIN_CYCLES, [RESOURCE_FP64] = DOUBLE_CYCLES,   [RESOURCE_SPECIAL] = SPECIAL_CYCLES,
        [RESOURCE_L1] = ACCESS_CYCLES};

    cost->demand.of[RESOURCE_ISSUE] += count;
    if (unit != RESOURCE_ISSUE)
        cost->demand.of[unit] += count;
    cost->latency_cycles += cycles[unit] * count;
}

bool matrix_shape(const PtxInstruction *instruction, unsigned shape[3]) {
    LIST_EACH (modifier, instruction->opcode->modifiers)
        if (sscanf(*modifier, "m%3un%3uk%3u", &shape[0], &shape[1], &shape[2]) == 3) /* NOLINT(cert-err34-c) */
            return true;
    return false;
}

/* How long a product of this input type takes, beside one in FP16. */
static double tensor_slowdown(const char *opcode) {
    static const struct {
        const char *type;
        double slowdown;
    } inputs[] = {{".f64", 16}, {".tf32", 2}, {".e4m3", 0.5}, {".e5m2", 0.5}, {".s8", 0.5}, {".u8", 0.5}};
    for (size_t i = 0; i < COUNT(inputs); i++)
        if (strstr(opcode, inputs[i].type))
            return inputs[i].slowdown;
    return 1;
}

static Cost matrix_cost(const PtxInstruction *instruction, const unsigned shape[3]) {
    unsigned warps = ptx_is(instruction, "wgmma") ? 4 : 1;
    double warp_flops = 2.0 * shape[0] * shape[1] * shape[2] / warps;

    Cost cost = {.latency_cycles = MATRIX_CYCLES, .flops = warp_flops / 32, .arithmetic = RESOURCE_TENSOR};
    cost.demand.of[RESOURCE_ISSUE] = 1;
    cost.demand.of[RESOURCE_TENSOR] = warp_flops * tensor_slowdown(instruction->opcode->text);
    return cost;
}

static Resource real_unit(PtxType type) {
    if (type == PTX_F64)
        return RESOURCE_FP64;
    return type == PTX_F32 ? RESOURCE_FP32 : RESOURCE_FP16;
}

static Cost real_cost(const PtxInstruction *instruction, PtxType type) {
    Cost cost = {.arithmetic = real_unit(type)};
    bool is_pair = type == PTX_F16X2 || type == PTX_BF16X2;
    bool is_approximate = ptx_has(instruction, "approx") || ptx_has(instruction, "full");

    if (is_one_of(instruction, "div rcp sqrt rsqrt ex2 lg2 sin cos tanh")) {
        use(&cost, RESOURCE_SPECIAL, 1);
        use(&cost, cost.arithmetic, is_approximate ? 1 : 7);
        use(&cost, RESOURCE_ISSUE, is_approximate ? 0 : 4);
        cost.is_division = !is_approximate;
        cost.flops = 1;
    } else if (is_one_of(instruction, "add sub mul fma mad")) {
        use(&cost, cost.arithmetic, 1);
        cost.flops = (is_one_of(instruction, "fma mad") ? 2 : 1) * (is_pair ? 2 : 1);
    } else if (!is_one_of(instruction, "neg abs")) { /* those two become a mark on an operand */
        use(&cost, type == PTX_F64 ? RESOURCE_FP64 : RESOURCE_INTEGER, 1);
    }
    return cost;
}

static Cost integer_division_cost(const PtxInstruction *instruction, bool is_wide) {
    Cost cost = {0};
    if (ptx_operand(instruction, 2)->kind == PTX_INTEGER) {
        use(&cost, RESOURCE_INTEGER, is_wide ? 12 : 4);
        return cost;
    }

    use(&cost, RESOURCE_SPECIAL, is_wide ? 3 : 2);
    use(&cost, RESOURCE_INTEGER, is_wide ? 70 : 17);
    cost.latency_cycles /= 2;
    cost.is_division = true;
    return cost;
}

static Cost integer_cost(const PtxInstruction *instruction, PtxType type) {
    bool is_wide = ptx_types[type].bits == 64;
    if (is_one_of(instruction, "div rem"))
        return integer_division_cost(instruction, is_wide);

    bool scales = ptx_operand(instruction, 2)->kind == PTX_INTEGER && is_one_of(instruction, "mul shl");
    double count = is_wide ? 1.5 : 1;
    if (scales || type == PTX_PRED) /* mostly part of the instruction that follows */
        count = 0.25;
    else if (is_wide && is_one_of(instruction, "mul mad"))
        count = 3;

    Cost cost = {0};
    use(&cost, is_one_of(instruction, "popc clz brev bfind") ? RESOURCE_SPECIAL : RESOURCE_INTEGER, count);
    return cost;
}

static Cost conversion_cost(const PtxInstruction *instruction) {
    PtxType to = instruction->opcode->types[0], from = instruction->opcode->types[1];
    Cost cost = {0};

    if (to == PTX_F64 || from == PTX_F64) {
        use(&cost, RESOURCE_SPECIAL, 1);
        cost.demand.of[RESOURCE_FP64] = 1;
    } else if (ptx_types[to].kind == 'h' || ptx_types[from].kind == 'h' || (to == PTX_F32 && !ptx_is_real(from))) {
        use(&cost, RESOURCE_INTEGER, 1);
    } else if (ptx_is_real(from)) {
        use(&cost, ptx_has(instruction, "sat") && to == from ? RESOURCE_FP32 : RESOURCE_SPECIAL, 1);
    } else {
        use(&cost, RESOURCE_INTEGER, 0.25);
    }
    return cost;
}

Cost cost_of(const PtxInstruction *instruction) {
    Cost cost = {0};
    PtxType type = instruction->opcode->types[0];
    PtxSpace space = instruction->opcode->space;
    if (is_one_of(instruction, "label mov cvta") || space == PTX_PARAM)
        return cost;

    unsigned shape[3];
    bool multiplies = ptx_is(instruction, "mma") || ptx_has(instruction, "mma") || ptx_has(instruction, "mma_async");
    if (multiplies && matrix_shape(instruction, shape))
        return matrix_cost(instruction, shape);

    if (is_one_of(instruction, "shfl tex tld4 suld sust match")) {
        use(&cost, RESOURCE_L1, 1);
    } else if (ptx_address(instruction)) {
        use(&cost, RESOURCE_ISSUE, space == PTX_CONST ? 0.5 : 1);
        cost.latency_cycles = space == PTX_CONST ? PLAIN_CYCLES : ACCESS_CYCLES;
    } else if (ptx_is(instruction, "cvt")) {
        return conversion_cost(instruction);
    } else if (!type) {
        use(&cost, RESOURCE_ISSUE, 1);
    } else if (ptx_is_real(type) && !ptx_is(instruction, "selp")) {
        return real_cost(instruction, type);
    } else {
        return integer_cost(instruction, type);
    }
    return cost;
}
