#include "translate/passes/warp_model.h"

#include <string.h>

#include "base/scramble.h"

enum { SPACE_SHIFT = 56, POINTER_SHIFT = 36, MEMORY_CELLS = 4096 };
enum { SMALL_GUESS = 5, LARGE_GUESS = 1024, DATA_VALUES = 24, GRID_BLOCKS = 4 };

typedef enum {
    OP_HASH,
    OP_MOVE,
    OP_CONVERT,
    OP_ADD,
    OP_SUBTRACT,
    OP_MULTIPLY_ADD,
    OP_MULTIPLY_HIGH,
    OP_DIVIDE,
    OP_REMAINDER,
    OP_NEGATE,
    OP_ABSOLUTE,
    OP_MINIMUM,
    OP_MAXIMUM,
    OP_AND,
    OP_OR,
    OP_XOR,
    OP_NOT,
    OP_SHIFT_LEFT,
    OP_SHIFT_RIGHT,
    OP_EXTRACT,
    OP_COUNT_BITS,
    OP_LEADING_ZEROS,
    OP_REVERSE,
    OP_SELECT,
    OP_COMPARE,
    /* The rest are not computed lane by lane. */
    OP_TO_GENERIC,
    OP_LOAD,
    OP_STORE,
    OP_ATOMIC,
    OP_SHUFFLE,
    OP_VOTE,
    OP_NOTHING,
} Operation;

static const struct {
    const char *name;
    Operation operation;
    bool takes_floats;
} operations[] = {
    {"mov", OP_MOVE, true},
    {"cvt", OP_CONVERT},
    {"add", OP_ADD},
    {"sub", OP_SUBTRACT},
    {"mul", OP_MULTIPLY_ADD},
    {"mad", OP_MULTIPLY_ADD},
    {"mul24", OP_MULTIPLY_ADD},
    {"mad24", OP_MULTIPLY_ADD},
    {"div", OP_DIVIDE},
    {"rem", OP_REMAINDER},
    {"neg", OP_NEGATE},
    {"abs", OP_ABSOLUTE},
    {"min", OP_MINIMUM},
    {"max", OP_MAXIMUM},
    {"and", OP_AND},
    {"or", OP_OR},
    {"xor", OP_XOR},
    {"not", OP_NOT},
    {"shl", OP_SHIFT_LEFT},
    {"shr", OP_SHIFT_RIGHT},
    {"bfe", OP_EXTRACT},
    {"popc", OP_COUNT_BITS},
    {"clz", OP_LEADING_ZEROS},
    {"brev", OP_REVERSE},
    {"selp", OP_SELECT, true},
    {"setp", OP_COMPARE},
    {"cvta", OP_TO_GENERIC},
    {"ld", OP_LOAD, true},
    {"ldu", OP_LOAD, true},
    {"st", OP_STORE, true},
    {"atom", OP_ATOMIC, true},
    {"shfl", OP_SHUFFLE},
    {"vote", OP_VOTE},
    {"activemask", OP_VOTE},
};

enum { IF_LESS = 1, IF_EQUAL = 2, IF_GREATER = 4 };

/* An instruction, decoded once for all trials. */
typedef struct {
    Operation operation;
    unsigned bits; /* of the sources */
    bool is_signed;
    unsigned outcomes; /* for which a comparison holds */
} Decoded;

/* What a trial has stored, so that indices and pointers survive a trip through memory. Cells may be overwritten. */
typedef struct {
    uint64_t key, value;
    unsigned trial, origins;
} MemoryCell;

struct WarpModel {
    const Translation *t;
    Decoded *decoded;  /* by instruction */
    bool *is_address;  /* by register: it may hold a pointer */
    WarpValue *values; /* by register */
    MemoryCell *cells;
    WarpTrial trial;
    unsigned trial_count;
    uint64_t ticket; /* what the next atomic returns */
};

/* Decoding */

static unsigned comparison_outcomes(const PtxInstruction *instruction) {
    static const char *const names[][2] = {
        [IF_LESS] = {"lt", "lo"},    [IF_LESS | IF_EQUAL] = {"le", "ls"},    [IF_EQUAL] = {"eq", "eq"},
        [IF_GREATER] = {"gt", "hi"}, [IF_GREATER | IF_EQUAL] = {"ge", "hs"}, [IF_LESS | IF_GREATER] = {"ne", "ne"}};
    for (unsigned outcomes = IF_LESS; outcomes < COUNT(names); outcomes++)
        if (ptx_has(instruction, names[outcomes][0]) || ptx_has(instruction, names[outcomes][1]))
            return outcomes;
    return 0;
}

static Decoded decode(const PtxInstruction *instruction) {
    const PtxType *types = instruction->opcode->types;
    PtxType type = ptx_is(instruction, "cvt") ? types[1] : types[0];
    Decoded decoded = {.bits = MAX(1, MIN(ptx_types[type].bits, 64)), .is_signed = ptx_types[type].kind == 's'};

    bool has_floats = ptx_is_real(types[0]) || ptx_is_real(types[1]);
    for (size_t i = 0; i < COUNT(operations); i++)
        if (ptx_is(instruction, operations[i].name) && (operations[i].takes_floats || !has_floats))
            decoded.operation = operations[i].operation;

    if (decoded.operation == OP_MULTIPLY_ADD && ptx_has(instruction, "hi"))
        decoded.operation = OP_MULTIPLY_HIGH;
    if (decoded.operation == OP_COMPARE)
        decoded.outcomes = comparison_outcomes(instruction);

    bool is_access = decoded.operation >= OP_LOAD && decoded.operation <= OP_ATOMIC;
    if (is_access && !ptx_address(instruction))
        decoded.operation = OP_HASH;
    if (decoded.operation != OP_STORE && !ptx_has_destination(instruction))
        decoded.operation = OP_NOTHING;
    return decoded;
}

bool warp_model_computes(const PtxInstruction *instruction) {
    Operation operation = decode(instruction).operation;
    return operation != OP_HASH && operation <= OP_TO_GENERIC;
}

/* Walks back from each address, and from each value that is stored, through copies and offsets. */
static void find_addresses(WarpModel *model) {
    const Translation *t = model->t;
    PtxIndices pending = {0};
    for (size_t i = 0; i < t->code.count; i++)
        if (ptx_address(&t->code.items[i]))
            LIST_EACH (read, t->effects[i].reads)
                LIST_PUSH(t->arena, pending, *read);

    while (pending.count) {
        unsigned reg = pending.items[--pending.count];
        if (model->is_address[reg] || ptx_types[t->registers.items[reg].type].bits != 64)
            continue;

        model->is_address[reg] = true;
        LIST_EACH (writer, t->registers.items[reg].writers) {
            Operation operation = model->decoded[*writer].operation;
            bool copies = operation == OP_MOVE || operation == OP_TO_GENERIC || operation == OP_SELECT;
            if (copies || operation == OP_ADD || operation == OP_OR)
                LIST_EACH (read, t->effects[*writer].reads)
                    LIST_PUSH(t->arena, pending, *read);
        }
    }
}

WarpModel *warp_model_new(const Translation *t) {
    WarpModel *model = NEW(t->arena, WarpModel);
    model->t = t;
    model->decoded = NEW_ARRAY(t->arena, Decoded, t->code.count);
    model->is_address = NEW_ARRAY(t->arena, bool, t->registers.count);
    model->values = NEW_ARRAY(t->arena, WarpValue, t->registers.count);
    model->cells = NEW_ARRAY(t->arena, MemoryCell, MEMORY_CELLS);

    for (size_t i = 0; i < t->code.count; i++)
        model->decoded[i] = decode(&t->code.items[i]);
    find_addresses(model);
    return model;
}

void warp_model_start(WarpModel *model, WarpTrial trial) {
    model->trial = trial;
    model->trial_count++;
}

uint32_t warp_model_lanes(const WarpModel *model) {
    unsigned count = model->t->threads - model->trial.warp * WARP_LANES;
    return count >= WARP_LANES ? UINT32_MAX : (1U << count) - 1;
}

/* Operands */

static void broadcast(WarpValue *value, uint64_t number, unsigned origins) {
    for (unsigned lane = 0; lane < WARP_LANES; lane++)
        value->lanes[lane] = number;
    value->origins = origins;
}

static uint64_t lane_register(const WarpModel *model, const char *name, unsigned lane) {
    const uint32_t *block = model->t->target->block;
    unsigned thread = model->trial.warp * WARP_LANES + lane;
    const struct {
        const char *name;
        uint64_t value;
    } registers[] = {
        {"%tid.x", thread % block[0]},
        {"%tid.y", thread / block[0] % block[1]},
        {"%tid.z", thread / block[0] / block[1]},
        {"%laneid", lane},
        {"%warpid", model->trial.warp},
        {"%lanemask_eq", 1U << lane},
        {"%lanemask_lt", ~(~0U << lane)},
        {"%lanemask_le", ~(~1U << lane)},
        {"%lanemask_gt", ~1U << lane},
        {"%lanemask_ge", ~0U << lane},
    };

    for (size_t i = 0; i < COUNT(registers); i++)
        if (equal(name, registers[i].name))
            return registers[i].value;
    return 0;
}

static void read_special(const WarpModel *model, const char *name, WarpValue *value) {
    if (starts_with(name, "%ntid.")) {
        broadcast(value, model->t->target->block[(unsigned)(name[strlen("%ntid.")] - 'x') % 3], 0);
    } else if (starts_with(name, "%ctaid.")) {
        broadcast(value, model->trial.explores, FROM_GUESS);
    } else if (starts_with(name, "%nctaid.")) {
        broadcast(value, GRID_BLOCKS, FROM_GUESS);
    } else if (starts_with(name, "%tid.") || starts_with(name, "%lane") || equal(name, "%warpid")) {
        for (unsigned lane = 0; lane < WARP_LANES; lane++)
            value->lanes[lane] = lane_register(model, name, lane);
        value->origins = FROM_LANE;
    } else {
        broadcast(value, LARGE_GUESS, FROM_GUESS);
    }
}

static uint64_t variable_address(const WarpModel *model, const PtxVariable *variable) {
    if (variable->space == PTX_GLOBAL || variable->space == PTX_CONST)
        return (variable->index + 1ULL) << POINTER_SHIFT;
    return shared_offset(model->t, variable);
}

void warp_model_read(const WarpModel *model, const PtxOperand *operand, WarpValue *value) {
    if (operand->kind == PTX_REGISTER) {
        *value = model->values[operand->index];
        for (unsigned lane = 0; lane < WARP_LANES && operand->negated; lane++)
            value->lanes[lane] = !value->lanes[lane];
    } else if (operand->kind == PTX_SPECIAL) {
        read_special(model, operand->name, value);
    } else if (operand->kind == PTX_VARIABLE) {
        broadcast(value, variable_address(model, operand->variable) + operand->value, 0);
    } else if (ptx_is_compound(operand) && operand->count) {
        warp_model_read(model, &operand->items[0], value);
    } else {
        broadcast(value, operand->value, 0);
    }
}

static uint64_t low_bits(uint64_t value, unsigned bits) {
    return bits >= 64 ? value : value & ((1ULL << bits) - 1);
}

static void write_result(WarpModel *model, const PtxOperand *operand, const WarpValue *result, uint32_t active) {
    for (unsigned i = 0; ptx_is_compound(operand) && i < operand->count; i++)
        write_result(model, &operand->items[i], result, active);
    if (operand->kind != PTX_REGISTER)
        return;

    const Register *reg = &model->t->registers.items[operand->index];
    WarpValue *value = &model->values[operand->index];
    uint64_t mask = low_bits(UINT64_MAX, ptx_types[reg->type].bits);
    LANES_EACH (lane, active)
        value->lanes[lane] = result->lanes[lane] & mask;

    bool keeps_other_lanes = reg->writers.count > 1 && active != warp_model_lanes(model);
    value->origins = result->origins | (keeps_other_lanes ? value->origins | FROM_LANE : 0);
}

/* Arithmetic */

static uint64_t extend(const Decoded *decoded, uint64_t value) {
    unsigned unused = 64 - decoded->bits;
    return decoded->is_signed ? (uint64_t)((int64_t)(value << unused) >> unused) : value << unused >> unused;
}

static bool is_less(const Decoded *decoded, uint64_t a, uint64_t b) {
    return decoded->is_signed ? (int64_t)a < (int64_t)b : a < b;
}

static uint64_t quotient(const Decoded *decoded, uint64_t a, uint64_t b) {
    if (b == 0 || b == UINT64_MAX)
        return -a;
    return decoded->is_signed ? (uint64_t)((int64_t)a / (int64_t)b) : a / b;
}

static uint64_t high_product(const Decoded *decoded, uint64_t a, uint64_t b) {
    if (decoded->is_signed)
        return (uint64_t)((__int128)(int64_t)a * (int64_t)b >> decoded->bits);
    return (uint64_t)((unsigned __int128)a * b >> decoded->bits);
}

static uint64_t reversed(uint64_t value, unsigned bits) {
    uint64_t result = 0;
    for (unsigned i = 0; i < bits; i++)
        result = result << 1 | (value >> i & 1);
    return result;
}

static bool compare(const Decoded *decoded, uint64_t a, uint64_t b) {
    if (a == b)
        return decoded->outcomes & IF_EQUAL;
    return decoded->outcomes & (is_less(decoded, a, b) ? IF_LESS : IF_GREATER);
}

static uint64_t compute(const Decoded *decoded, uint64_t a, uint64_t b, uint64_t c) {
    switch (decoded->operation) {
    case OP_MOVE:
    case OP_CONVERT:
        return a;
    case OP_ADD:
        return a + b;
    case OP_SUBTRACT:
        return a - b;
    case OP_MULTIPLY_ADD:
        return a * b + c;
    case OP_MULTIPLY_HIGH:
        return high_product(decoded, a, b) + c;
    case OP_DIVIDE:
        return quotient(decoded, a, b);
    case OP_REMAINDER:
        return a - quotient(decoded, a, b) * b;
    case OP_NEGATE:
        return -a;
    case OP_ABSOLUTE:
        return (int64_t)a < 0 ? -a : a;
    case OP_MINIMUM:
        return is_less(decoded, a, b) ? a : b;
    case OP_MAXIMUM:
        return is_less(decoded, a, b) ? b : a;
    case OP_AND:
        return a & b;
    case OP_OR:
        return a | b;
    case OP_XOR:
        return a ^ b;
    case OP_NOT:
        return ~a;
    case OP_SHIFT_LEFT:
        return a << MIN(b, 63);
    case OP_SHIFT_RIGHT:
        return decoded->is_signed ? (uint64_t)((int64_t)a >> MIN(b, 63)) : a >> MIN(b, 63);
    case OP_EXTRACT:
        return low_bits(a >> MIN(b, 63), c % 256);
    case OP_COUNT_BITS:
        return __builtin_popcountll(a);
    case OP_LEADING_ZEROS:
        return a ? __builtin_clzll(a) - (64 - decoded->bits) : decoded->bits;
    case OP_REVERSE:
        return reversed(a, decoded->bits);
    case OP_SELECT:
        return c ? a : b;
    case OP_COMPARE:
        return compare(decoded, a, b);
    default:
        return 0;
    }
}

static void execute_arithmetic(const WarpModel *model, unsigned index, uint32_t active, WarpValue *result) {
    const PtxInstruction *instruction = &model->t->code.items[index];
    const Decoded *decoded = &model->decoded[index];
    WarpValue a, b, c;
    warp_model_read(model, ptx_operand(instruction, 1), &a);
    warp_model_read(model, ptx_operand(instruction, 2), &b);
    warp_model_read(model, ptx_operand(instruction, 3), &c);
    result->origins = a.origins | b.origins | c.origins;

    if (decoded->operation != OP_HASH) {
        LANES_EACH (lane, active)
            result->lanes[lane] =
                compute(decoded, extend(decoded, a.lanes[lane]), extend(decoded, b.lanes[lane]), c.lanes[lane]);
        return;
    }

    /* An index that comes from a float is as good as data. */
    bool is_index = !ptx_is_real(instruction->opcode->types[0]);
    result->origins |= result->origins & FROM_LANE ? FROM_DATA : FROM_GUESS;
    LANES_EACH (lane, active) {
        uint64_t hash = scramble(a.lanes[lane] + 3 * b.lanes[lane] + 5 * c.lanes[lane] + index);
        result->lanes[lane] = is_index ? hash % DATA_VALUES : hash;
    }
}

/* Memory */

PtxSpace warp_model_space(uint64_t address) {
    uint64_t tag = address >> SPACE_SHIFT;
    return tag >= PTX_SHARED && tag <= PTX_PARAM ? (PtxSpace)tag : PTX_GLOBAL;
}

static uint64_t tag_of(PtxSpace space) {
    return space >= PTX_SHARED ? (uint64_t)space << SPACE_SHIFT : 0;
}

void warp_model_address(const WarpModel *model, const PtxInstruction *instruction, WarpValue *address) {
    const PtxOperand *operand = ptx_address(instruction), *base = &operand->items[0];
    PtxSpace space = base->kind == PTX_VARIABLE ? base->variable->space : instruction->opcode->space;

    /* A wild guess must not carry an address into another space. */
    uint64_t mask = space ? low_bits(UINT64_MAX, SPACE_SHIFT) : UINT64_MAX;
    warp_model_read(model, base, address);
    for (unsigned lane = 0; lane < WARP_LANES; lane++)
        address->lanes[lane] = ((address->lanes[lane] + operand->value) & mask) | tag_of(space);
}

static uint64_t cell_key(uint64_t address, unsigned lane) {
    return warp_model_space(address) == PTX_LOCAL ? address + ((uint64_t)lane << POINTER_SHIFT) : address;
}

static const PtxOperand *element_of(const PtxOperand *data, unsigned element) {
    return data->kind == PTX_VECTOR && element < data->count ? &data->items[element] : data;
}

static void execute_store(WarpModel *model, const PtxInstruction *store, uint32_t active) {
    WarpValue address, value;
    warp_model_address(model, store, &address);

    for (unsigned element = 0; element < store->opcode->vector; element++) {
        uint64_t offset = element * access_bytes(store) / store->opcode->vector;
        warp_model_read(model, element_of(ptx_operand(store, 1), element), &value);
        LANES_EACH (lane, active) {
            uint64_t key = cell_key(address.lanes[lane] + offset, lane);
            model->cells[scramble(key) % MEMORY_CELLS] =
                (MemoryCell){key, value.lanes[lane], model->trial_count, value.origins};
        }
    }
}

static uint64_t guess(const WarpModel *model, const PtxOperand *destination, uint64_t address, bool is_data) {
    uint64_t hash = scramble(address);
    if (destination->kind == PTX_REGISTER && model->is_address[destination->index])
        return low_bits(hash, SPACE_SHIFT - POINTER_SHIFT - 1) << POINTER_SHIFT;
    if (is_data)
        return hash % DATA_VALUES;

    /* Neighbouring parameters differ, so that offsets do not meet by chance. */
    return model->trial.has_small_guesses ? SMALL_GUESS : LARGE_GUESS * (1 + 2 * (address / 4 % 16));
}

static void execute_load(WarpModel *model, const PtxInstruction *load, uint32_t active) {
    WarpValue address, value;
    warp_model_address(model, load, &address);
    bool is_data = address.origins & (FROM_LANE | FROM_DATA);

    for (unsigned element = 0; element < load->opcode->vector; element++) {
        const PtxOperand *destination = element_of(ptx_operand(load, 0), element);
        uint64_t offset = element * access_bytes(load) / load->opcode->vector;
        value.origins = address.origins;
        LANES_EACH (lane, active) {
            uint64_t place = address.lanes[lane] + offset, key = cell_key(place, lane);
            const MemoryCell *cell = &model->cells[scramble(key) % MEMORY_CELLS];
            if (cell->key == key && cell->trial == model->trial_count) {
                value.lanes[lane] = cell->value;
                value.origins |= cell->origins;
            } else {
                value.lanes[lane] = guess(model, destination, place, is_data);
                value.origins |= is_data ? FROM_DATA : FROM_GUESS;
            }
        }
        write_result(model, destination, &value, active);
    }
}

/* Across lanes */

static void execute_shuffle(const WarpModel *model, const PtxInstruction *shuffle, WarpValue *result) {
    WarpValue value, operand, control;
    warp_model_read(model, ptx_operand(shuffle, 1), &value);
    warp_model_read(model, ptx_operand(shuffle, 2), &operand);
    warp_model_read(model, ptx_operand(shuffle, 3), &control);
    bool is_up = ptx_has(shuffle, "up"), is_down = ptx_has(shuffle, "down"), is_across = ptx_has(shuffle, "bfly");

    for (unsigned lane = 0; lane < WARP_LANES; lane++) {
        uint64_t segment = control.lanes[lane] >> 8 & 31, distance = operand.lanes[lane] % WARP_LANES;
        uint64_t other = (lane & segment) | (distance & ~segment);
        if (is_up || is_down)
            other = is_up ? lane - distance : lane + distance;
        else if (is_across)
            other = lane ^ distance;
        result->lanes[lane] = value.lanes[other < WARP_LANES ? other : lane];
    }
    result->origins = value.origins | operand.origins;
}

static void execute_vote(const WarpModel *model, const PtxInstruction *vote, uint32_t active, WarpValue *result) {
    WarpValue votes;
    warp_model_read(model, ptx_operand(vote, 1), &votes);
    uint32_t ayes = 0;
    LANES_EACH (lane, active)
        ayes |= (uint32_t)(votes.lanes[lane] != 0) << lane;

    uint32_t answer = ayes;
    if (ptx_is(vote, "activemask"))
        answer = active;
    else if (ptx_has(vote, "all"))
        answer = ayes == active;
    else if (!ptx_has(vote, "ballot"))
        answer = ayes != 0;
    broadcast(result, answer, votes.origins | FROM_LANE);
}

static void execute_conversion(const WarpModel *model, const PtxInstruction *conversion, WarpValue *result) {
    uint64_t tag = tag_of(conversion->opcode->space);
    if (ptx_has(conversion, "to"))
        tag = -tag;

    warp_model_read(model, ptx_operand(conversion, 1), result);
    for (unsigned lane = 0; lane < WARP_LANES; lane++)
        result->lanes[lane] += tag;
}

void warp_model_execute(WarpModel *model, unsigned index, uint32_t active) {
    const PtxInstruction *instruction = &model->t->code.items[index];
    WarpValue result;

    switch (model->decoded[index].operation) {
    case OP_NOTHING:
        return;
    case OP_LOAD:
        execute_load(model, instruction, active);
        return;
    case OP_STORE:
        execute_store(model, instruction, active);
        return;
    case OP_ATOMIC: /* as from a counter that hands out places */
        result.origins = FROM_LANE | FROM_DATA;
        LANES_EACH (lane, active)
            result.lanes[lane] = model->ticket++;
        break;
    case OP_TO_GENERIC:
        execute_conversion(model, instruction, &result);
        break;
    case OP_SHUFFLE:
        execute_shuffle(model, instruction, &result);
        break;
    case OP_VOTE:
        execute_vote(model, instruction, active, &result);
        break;
    default:
        execute_arithmetic(model, index, active, &result);
    }
    write_result(model, &instruction->operands[0], &result, active);
}
