/* Loads, stores, atomics and copies: their addresses always, and their values where those are needed. */
#include <string.h>

#include "explain/count/traffic.h"

enum { FETCH_WORK = 200, MOST_ACCESS_BYTES = 32 };

void read_addresses(const Warp *warp, const PtxOperand *operand, Pattern *pattern) {
    const PtxOperand *base = operand->items;
    const PtxFunction *function = warp->frame->routine->function;
    bool is_short = base->kind == PTX_REGISTER && ptx_types[function->registers.items[base->index].type].bits == 32;
    uint64_t mask = is_short ? UINT32_MAX : UINT64_MAX, offset = operand->value;

    Row scratch, bits = *operand_bits(warp, base, &scratch);
    EVERY_LANE (lane)
        pattern->addresses[lane] = (bits.of[lane] + offset) & mask;
}

PtxSpace resolve_address(PtxSpace stated, uint64_t *address) {
    if (stated == PTX_PARAM || stated == PTX_CONST)
        return stated == PTX_PARAM ? PTX_LOCAL : PTX_GLOBAL;
    uint64_t window = *address & WINDOW_MASK;
    if (stated != PTX_GENERIC || (window != SHARED_WINDOW && window != LOCAL_WINDOW))
        return stated ? stated : PTX_GLOBAL;

    *address -= window;
    return window == SHARED_WINDOW ? PTX_SHARED : PTX_LOCAL;
}

static void count_in_spaces(Warp *warp, Site *site, PtxSpace stated, const Pattern *pattern) {
    if (stated == PTX_PARAM)
        return;
    if (stated != PTX_GENERIC) {
        count_access(warp, site, stated, pattern);
        return;
    }

    Pattern resolved = *pattern;
    uint32_t lanes[PTX_SPACE_COUNT] = {0};
    LANES_EACH (lane, pattern->lanes) {
        PtxSpace space = resolve_address(stated, &resolved.addresses[lane]);
        if (space != PTX_LOCAL || resolved.addresses[lane] < KERNEL_PARAMETERS)
            lanes[space] |= 1U << lane;
    }

    for (PtxSpace space = PTX_GLOBAL; space < PTX_SPACE_COUNT; space++) {
        resolved.lanes = lanes[space];
        count_access(warp, site, space, &resolved);
    }
}

/* Values */

static char *within(char *memory, size_t memory_bytes, uint64_t offset_bytes, unsigned size_bytes) {
    return offset_bytes < memory_bytes && size_bytes <= memory_bytes - offset_bytes ? memory + offset_bytes : NULL;
}

static char *locate_global(Machine *machine, const Site *site, uint64_t address) {
    Region *region = site->traffic[PTX_GLOBAL] ? site->traffic[PTX_GLOBAL]->region : NULL;
    if (!region_holds(region, address))
        region = find_region(machine->counts->regions, address);
    if (!region || machine->has_failed)
        return NULL;

    uint64_t offset_bytes = address - region->address;
    const Page *page = region_page(machine->arena, region, offset_bytes);
    if (!page->bytes) {
        machine->has_failed = !fetch_page(machine->arena, region, offset_bytes, machine->err);
        machine->work += FETCH_WORK;
    }

    region->is_followed |= site->operation.opcode != OP_STORE;
    return page->bytes + offset_bytes % PAGE_BYTES;
}

char *locate_bytes(Warp *warp, const Site *site, PtxSpace stated, unsigned lane, uint64_t address) {
    Machine *machine = warp->machine;
    PtxSpace space = resolve_address(stated, &address);
    if (space == PTX_GLOBAL)
        return locate_global(machine, site, address);
    if (space == PTX_SHARED)
        return within(machine->shared, machine->shared_bytes, address, site->size_bytes);
    if (address >= KERNEL_PARAMETERS)
        return within(machine->parameters, machine->parameter_bytes, address - KERNEL_PARAMETERS, site->size_bytes);
    return within(warp->locals + lane * machine->local_bytes, machine->local_bytes, address, site->size_bytes);
}

static uint64_t load_value(const char *bytes, PtxType type) {
    unsigned bits = MIN(ptx_types[type].bits, 64);
    uint64_t value = 0, sign = ptx_types[type].kind == 's' ? 1ULL << (bits - 1) : 0;
    if (bytes && bits == 32)
        memcpy(&value, bytes, sizeof(uint32_t));
    else if (bytes)
        memcpy(&value, bytes, bits / 8);
    return (value ^ sign) - sign;
}

static void store_value(char *bytes, PtxType type, uint64_t value) {
    if (bytes)
        memcpy(bytes, &value, MIN(ptx_types[type].bits / 8, sizeof value));
}

static void move_values(Warp *warp, const Site *site, char *const places[LANES], uint32_t lanes) {
    PtxType type = site->operation.type;
    bool is_store = site->operation.is_store;
    const PtxOperand *data = ptx_operand(site->instruction, is_store);
    unsigned item_bytes = ptx_types[type].bits / 8, count = data->kind == PTX_VECTOR ? data->count : 1;

    for (unsigned i = 0; i < count && (i + 1) * item_bytes <= site->size_bytes; i++) {
        const PtxOperand *item = data->kind == PTX_VECTOR ? &data->items[i] : data;
        Row values = {0};
        if (is_store)
            operand_values(warp, item, type, &values);

        LANES_EACH (lane, lanes) {
            char *bytes = places[lane] ? places[lane] + i * item_bytes : NULL;
            if (is_store)
                store_value(bytes, type, values.of[lane]);
            else
                values.of[lane] = load_value(bytes, type);
        }
        if (!is_store)
            set_operand(warp, item, lanes, &values);
    }
}

static uint64_t atomic_result(const Site *site, uint64_t old, uint64_t value, uint64_t replacement) {
    if (site->operation.inner)
        return combine_values(site->operation.inner, site->operation.type, old, value);
    if (ptx_has(site->instruction, "inc"))
        return old >= value ? 0 : old + 1;
    if (ptx_has(site->instruction, "dec"))
        return old == 0 || old > value ? value : old - 1;
    return old == value ? replacement : old;
}

static void run_atomics(Warp *warp, const Site *site, char *const places[LANES], uint32_t lanes) {
    const PtxInstruction *instruction = site->instruction;
    PtxType type = site->operation.type;
    unsigned first = ptx_has_destination(instruction) ? 2 : 1;
    Row values, replacements, old = {0};
    operand_values(warp, ptx_operand(instruction, first), type, &values);
    operand_values(warp, ptx_operand(instruction, first + 1), type, &replacements);

    LANES_EACH (lane, lanes) {
        old.of[lane] = load_value(places[lane], type);
        store_value(places[lane], type, atomic_result(site, old.of[lane], values.of[lane], replacements.of[lane]));
    }
    if (first == 2)
        set_operand(warp, ptx_operand(instruction, 0), lanes, &old);
}

/* A loop that keeps reading the same value from the same place waits for someone else. */
static void watch_for_waiting(Warp *warp, const Site *site, const Pattern *pattern, const char *bytes) {
    uint64_t address = pattern->addresses[__builtin_ctz(pattern->lanes)];
    uint64_t digest = address * 0x9E3779B97F4A7C15ULL + load_value(bytes, site->operation.type);
    uint64_t *last = &warp->polled[(size_t)(site - warp->frame->routine->sites) % COUNT(warp->polled)];

    warp->idle_polls = *last == digest ? warp->idle_polls + 1 : 0;
    *last = digest;
}

static void run_plain_access(Warp *warp, Site *site, Pattern *pattern) {
    PtxSpace space = site->instruction->opcode->space;
    if (site->counted_shift_bytes) {
        Pattern joined = *pattern;
        EVERY_LANE (lane)
            joined.addresses[lane] += (uint64_t)site->counted_shift_bytes;
        count_in_spaces(warp, site, space, &joined);
    } else if (!warp->machine->recorder) {
        count_in_spaces(warp, site, space, pattern);
    }
    if (!site->is_needed || !site->size_bytes)
        return;

    char *places[LANES];
    LANES_EACH (lane, pattern->lanes)
        places[lane] = locate_bytes(warp, site, space, lane, pattern->addresses[lane]);
    if (site->may_poll)
        watch_for_waiting(warp, site, pattern, places[__builtin_ctz(pattern->lanes)]);

    if (site->operation.opcode == OP_ATOMIC)
        run_atomics(warp, site, places, pattern->lanes);
    else
        move_values(warp, site, places, pattern->lanes);
}

/* Copies and matrices */

static void run_async_copy(Warp *warp, Site *site, const Pattern *to) {
    const PtxInstruction *instruction = site->instruction;
    Pattern from = *to;
    read_addresses(warp, ptx_operand(instruction, 1), &from);

    /* A lane that reads no bytes stores zeros. The operand is their count, or a predicate that says to ignore them. */
    const PtxOperand *size = ptx_operand(instruction, 3);
    bool is_register = size->kind == PTX_REGISTER;
    PtxType size_type = is_register ? warp->frame->routine->function->registers.items[size->index].type : PTX_B32;
    if (instruction->count > 3 && size_type != PTX_B64) {
        Row sizes;
        operand_values(warp, size, size_type, &sizes);
        EVERY_LANE (lane)
            if ((sizes.of[lane] != 0) == (size_type == PTX_PRED))
                from.lanes &= ~(1U << lane);
    }

    count_access(warp, site, PTX_GLOBAL, &from);
    count_access(warp, site, PTX_SHARED, to);

    LANES_EACH (lane, site->is_needed ? to->lanes : 0) {
        static const char zeros[MOST_ACCESS_BYTES];
        char *target = locate_bytes(warp, site, PTX_SHARED, lane, to->addresses[lane]);
        const char *source =
            from.lanes >> lane & 1 ? locate_bytes(warp, site, PTX_GLOBAL, lane, from.addresses[lane]) : NULL;
        if (target)
            memcpy(target, source ? source : zeros, site->size_bytes);
    }
}

/* Each eight lanes give the rows of one matrix. */
static void count_matrix_rows(Warp *warp, Site *site, Pattern *pattern) {
    if (!ptx_has(site->instruction, "x4"))
        pattern->lanes &= ptx_has(site->instruction, "x2") ? 0xFFFF : 0xFF;
    count_in_spaces(warp, site, site->instruction->opcode->space, pattern);
}

/* A fragment moves in pieces of 8 by 8 elements, with two elements for each lane. */
static void count_fragment(Warp *warp, Site *site, const Pattern *start) {
    const PtxInstruction *instruction = site->instruction;
    unsigned shape[3], lead = (unsigned)__builtin_ctz(start->lanes);
    if (!matrix_shape(instruction, shape))
        return;

    unsigned rows = ptx_has(instruction, "b") ? shape[2] : shape[0];
    unsigned columns = ptx_has(instruction, "a") ? shape[2] : shape[1];
    unsigned lines = ptx_has(instruction, "col") ? columns : rows, length = rows + columns - lines;
    unsigned element_bytes = site->operation.type ? MAX(ptx_types[site->operation.type].bits / 8, 1) : sizeof(float);

    Row strides;
    operand_values(warp, ptx_operand(instruction, 2), PTX_B32, &strides);
    uint64_t stride = instruction->count > 2 ? strides.of[lead] : length;

    for (unsigned line = 0; line < lines; line += 8)
        for (unsigned along = 0; along < length; along += 8) {
            Pattern piece = {.lanes = UINT32_MAX, .size_bytes = 2 * element_bytes};
            EVERY_LANE (lane) {
                uint64_t element = (line + lane / 4) * stride + (along + lane % 4 * 2) % length;
                piece.addresses[lane] = start->addresses[lead] + element * element_bytes;
            }
            count_in_spaces(warp, site, instruction->opcode->space, &piece);
        }
}

void run_access(Warp *warp, Site *site, uint32_t lanes) {
    Pattern pattern;
    pattern.lanes = lanes;
    pattern.size_bytes = site->counted_bytes;
    read_addresses(warp, ptx_address(site->instruction), &pattern);

    switch (site->operation.opcode) {
    case OP_ASYNC_COPY:
        run_async_copy(warp, site, &pattern);
        break;
    case OP_MATRIX_ROWS:
        count_matrix_rows(warp, site, &pattern);
        break;
    case OP_FRAGMENT:
        count_fragment(warp, site, &pattern);
        break;
    default:
        run_plain_access(warp, site, &pattern);
    }
}
