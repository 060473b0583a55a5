/* Operands: registers, constants, addresses of variables and special registers. */
#include <string.h>

#include "base/float_bits.h"
#include "explain/count/machine.h"

static void fill(Row *row, uint64_t value) {
    EVERY_LANE (lane)
        row->of[lane] = value;
}

static uint64_t variable_address(const Warp *warp, const PtxVariable *variable) {
    const Frame *frame = warp->frame;
    if (!variable->owner)
        return warp->machine->variable_addresses[variable->index];
    if (variable->space == PTX_SHARED)
        return frame->routine->offsets[variable->index];

    const PtxFunction *owner = variable->owner;
    if (owner->is_kernel && variable->space == PTX_PARAM)
        LIST_EACH (parameter, owner->parameters)
            if (*parameter == variable)
                return KERNEL_PARAMETERS + variable->offset_bytes;
    return frame->base_bytes + frame->routine->offsets[variable->index];
}

static uint64_t uniform_special(const Warp *warp, const char *name, unsigned axis) {
    const Machine *machine = warp->machine;
    const LaunchShape *shape = machine->shape;
    uint32_t cluster = MAX(shape->cluster[axis], 1);

    if (starts_with(name, "%ctaid"))
        return machine->block[axis];
    if (starts_with(name, "%ntid"))
        return shape->block[axis];
    if (starts_with(name, "%nctaid"))
        return shape->grid[axis];
    if (starts_with(name, "%clusterid"))
        return machine->block[axis] / cluster;
    if (starts_with(name, "%nclusterid"))
        return shape->grid[axis] / cluster;
    if (starts_with(name, "%cluster_ctaid") || starts_with(name, "%cluster_ctarank"))
        return machine->block[axis] % cluster;
    if (starts_with(name, "%cluster_ncta"))
        return cluster;
    if (equal(name, "%warpid"))
        return warp->index;
    if (equal(name, "%dynamic_smem_size"))
        return shape->shared_bytes;
    if (starts_with(name, "%clock") || starts_with(name, "%globaltimer"))
        return (uint64_t)warp->clock_cycles;
    return equal(name, "%nsmid") ? 1 : 0;
}

static uint64_t lane_mask(const char *relation, unsigned lane) {
    uint32_t below = (uint32_t)low_bits(lane), own = 1U << lane;
    if (equal(relation, "eq"))
        return own;

    uint32_t others = relation[0] == 'l' ? below : ~(below | own);
    return relation[1] == 'e' ? others | own : others;
}

static void read_special(const Warp *warp, const char *name, Row *row) {
    const char *dot = strchr(name, '.');
    unsigned axis = dot && dot[1] > 'x' && dot[1] <= 'z' ? (unsigned)(dot[1] - 'x') : 0;
    const uint32_t *block = warp->machine->shape->block;

    if (starts_with(name, "%tid")) {
        uint32_t strides[3] = {1, block[0], block[0] * block[1]};
        EVERY_LANE (lane)
            row->of[lane] = (warp->index * LANES + lane) / strides[axis] % block[axis];
    } else if (equal(name, "%laneid")) {
        EVERY_LANE (lane)
            row->of[lane] = lane;
    } else if (starts_with(name, "%lanemask_") && strlen(name) == strlen("%lanemask_lt")) {
        EVERY_LANE (lane)
            row->of[lane] = lane_mask(name + strlen("%lanemask_"), lane);
    } else {
        fill(row, uniform_special(warp, name, axis));
    }
}

const Row *operand_bits(const Warp *warp, const PtxOperand *operand, Row *scratch) {
    switch (operand->kind) {
    case PTX_REGISTER:
        return &warp->frame->rows[warp->frame->routine->rows[operand->index]];
    case PTX_SPECIAL:
        read_special(warp, operand->name, scratch);
        break;
    case PTX_VARIABLE:
        fill(scratch, variable_address(warp, operand->variable) + operand->value);
        break;
    case PTX_FUNCTION:
        fill(scratch, operand->function->index + 1);
        break;
    default:
        fill(scratch, operand->value);
    }
    return scratch;
}

double real_of_bits(PtxType type, uint64_t bits) {
    if (type == PTX_F32)
        return (SingleBits){(unsigned)bits}.value;
    if (type == PTX_F64)
        return double_of_bits(bits);
    return float_decode(type == PTX_F16 || type == PTX_F16X2 ? SCALAR_F16 : SCALAR_BF16, bits & UINT16_MAX);
}

uint64_t bits_of_real(PtxType type, double value) {
    if (type == PTX_F32)
        return (SingleBits){.value = (float)value}.bits;
    if (type == PTX_F64)
        return bits_of_double(value);
    return float_encode(type == PTX_F16 || type == PTX_F16X2 ? SCALAR_F16 : SCALAR_BF16, value);
}

void operand_values(const Warp *warp, const PtxOperand *operand, PtxType type, Row *values) {
    bool is_literal = operand->kind == PTX_SINGLE || operand->kind == PTX_DOUBLE;
    if (is_literal && ptx_is_real(type)) {
        fill(values, bits_of_real(type, real_of_bits(operand->kind == PTX_SINGLE ? PTX_F32 : PTX_F64, operand->value)));
        return;
    }

    unsigned bits = type ? ptx_types[type].bits : 64;
    uint64_t mask = low_bits(bits), sign = ptx_types[type].kind == 's' ? 1ULL << (bits - 1) : 0;
    uint64_t flip = operand->negated ? 1 : sign;
    if (operand->kind == PTX_INTEGER) {
        fill(values, ((operand->value & mask) ^ sign) - sign);
        return;
    }

    Row scratch, own = *operand_bits(warp, operand, &scratch);
    EVERY_LANE (lane)
        values->of[lane] = ((own.of[lane] & mask) ^ flip) - sign;
}

void set_operand(Warp *warp, const PtxOperand *operand, uint32_t lanes, const Row *values) {
    for (unsigned i = 0; ptx_is_compound(operand) && i < operand->count; i++)
        set_operand(warp, &operand->items[i], lanes, values);
    if (operand->kind != PTX_REGISTER)
        return;

    Row *row = &warp->frame->rows[warp->frame->routine->rows[operand->index]];
    if (lanes == UINT32_MAX)
        *row = *values;
    else
        LANES_EACH (lane, lanes)
            row->of[lane] = values->of[lane];
}

uint32_t true_lanes(const Warp *warp, const PtxOperand *predicate) {
    Row scratch;
    const Row *row = operand_bits(warp, predicate, &scratch);

    uint32_t lanes = 0;
    EVERY_LANE (lane)
        lanes |= (uint32_t)(row->of[lane] & 1) << lane;
    return predicate->negated ? ~lanes : lanes;
}
