/* Instructions that pass values between the lanes of a warp. */
#include "explain/count/machine.h"

/* As the PTX manual defines it. `bounds` has the last lane of a segment, and from bit 8 the mask of the segments. */
static bool shuffle_source(char mode, unsigned lane, uint64_t offset, uint64_t bounds, unsigned *source) {
    int own = (int)lane, step = (int)(offset % LANES), segments = (int)(bounds >> 8) % LANES;
    int last = (own & segments) | ((int)(bounds % LANES) & ~segments), other;

    if (mode == 'u')
        other = own - step;
    else if (mode == 'd')
        other = own + step;
    else if (mode == 'b')
        other = own ^ step;
    else
        other = (own & segments) | (step & ~segments);

    bool is_inside = mode == 'u' ? other >= last : other <= last;
    *source = is_inside ? (unsigned)other : lane;
    return is_inside;
}

static void shuffle(const Warp *warp, const PtxInstruction *instruction, Row *results, Row *flags) {
    static const char *const modes[] = {"up", "down", "bfly"};
    char mode = 'i';
    for (size_t i = 0; i < COUNT(modes); i++)
        if (ptx_has(instruction, modes[i]))
            mode = modes[i][0];

    Row sources[3];
    for (unsigned i = 0; i < COUNT(sources); i++)
        operand_values(warp, ptx_operand(instruction, i + 1), PTX_B32, &sources[i]);

    EVERY_LANE (lane) {
        unsigned source;
        flags->of[lane] = shuffle_source(mode, lane, sources[1].of[lane], sources[2].of[lane], &source);
        results->of[lane] = sources[0].of[source];
    }
}

static uint64_t vote(const PtxInstruction *instruction, uint32_t members, uint32_t in_favour) {
    if (ptx_has(instruction, "ballot"))
        return in_favour;
    if (ptx_has(instruction, "any"))
        return in_favour != 0;
    return in_favour == members || (!in_favour && ptx_has(instruction, "uni"));
}

static uint32_t matching_lanes(const Row *values, uint32_t members, unsigned own) {
    uint32_t matches = 0;
    LANES_EACH (lane, members)
        matches |= (uint32_t)(values->of[lane] == values->of[own]) << lane;
    return matches;
}

static uint64_t reduce(const Operation *operation, const Row *values, uint32_t members) {
    uint64_t result = values->of[__builtin_ctz(members)];
    LANES_EACH (lane, members & (members - 1))
        result = combine_values(operation->inner, operation->type, result, values->of[lane]);
    return result;
}

/* Those that give each lane something of all lanes in its mask. */
static void gather(const Warp *warp, const Site *site, uint32_t lanes, Row *results, Row *flags) {
    const PtxInstruction *instruction = site->instruction;
    Opcode opcode = site->operation.opcode;
    Row values, masks;
    operand_values(warp, ptx_operand(instruction, 1), site->operation.type, &values);
    operand_values(warp, ptx_operand(instruction, 2), PTX_B32, &masks);
    uint32_t in_favour = true_lanes(warp, ptx_operand(instruction, 1));

    LANES_EACH (lane, lanes) {
        uint32_t members = instruction->count > 2 ? (lanes & (uint32_t)masks.of[lane]) | 1U << lane : lanes;
        if (opcode == OP_VOTE) {
            results->of[lane] = vote(instruction, members, in_favour & members);
        } else if (opcode == OP_WARP_REDUCE) {
            results->of[lane] = reduce(&site->operation, &values, members);
        } else {
            uint32_t matches = matching_lanes(&values, members, lane);
            flags->of[lane] = matches == members;
            results->of[lane] = matches == members || ptx_has(instruction, "any") ? matches : 0;
        }
    }
}

void run_collective(Warp *warp, const Site *site, uint32_t lanes) {
    Row results = {0}, flags = {0};
    unsigned leader = (unsigned)__builtin_ctz(lanes);

    switch (site->operation.opcode) {
    case OP_SHUFFLE:
        shuffle(warp, site->instruction, &results, &flags);
        break;
    case OP_ACTIVE_MASK:
    case OP_WAIT:
        EVERY_LANE (lane)
            results.of[lane] = site->operation.opcode == OP_WAIT ? 1 : lanes;
        break;
    case OP_ELECT:
        EVERY_LANE (lane)
            results.of[lane] = leader;
        flags.of[leader] = 1;
        break;
    default:
        gather(warp, site, lanes, &results, &flags);
    }

    const PtxOperand *destination = ptx_operand(site->instruction, 0);
    set_operand(warp, destination, lanes, &results);
    if (destination->kind == PTX_PAIR)
        set_operand(warp, &destination->items[1], lanes, &flags);
}
