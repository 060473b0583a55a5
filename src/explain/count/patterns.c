#include "explain/count/patterns.h"

#include "explain/count/machine.h"

unsigned sorted_addresses(const Pattern *pattern, uint64_t sorted[LANES]) {
    unsigned count = 0;

    /* By insertion, since they are mostly in order already. */
    LANES_EACH (lane, pattern->lanes) {
        uint64_t address = pattern->addresses[lane];
        unsigned at = count++;
        for (; at > 0 && sorted[at - 1] > address; at--)
            sorted[at] = sorted[at - 1];
        sorted[at] = address;
    }
    return count;
}

unsigned most_repeats(const uint64_t *sorted, unsigned count) {
    unsigned most = 1;
    for (unsigned i = most; i < count; i++)
        most += sorted[i] == sorted[i - most];
    return most;
}

/* Whether each lane has the address of the one whose number differs in this bit, where both take part. */
static bool shares_in_pairs(const Pattern *pattern, unsigned bit) {
    LANES_EACH (lane, pattern->lanes)
        if (pattern->lanes >> (lane ^ bit) & 1 && pattern->addresses[lane] != pattern->addresses[lane ^ bit])
            return false;
    return true;
}

/* The lanes that are served together: as many as 128 bytes hold, or twice that for loads that come in pairs. */
static unsigned group_lanes(const Pattern *pattern, Opcode opcode) {
    if (pattern->size_bytes <= BANK_BYTES)
        return LANES;

    unsigned lanes = LINE_BYTES / pattern->size_bytes;
    bool is_doubled = opcode == OP_LOAD && (shares_in_pairs(pattern, 1) || shares_in_pairs(pattern, 2));
    return is_doubled ? 2 * lanes : lanes;
}

static unsigned group_cycles(const Pattern *pattern, uint32_t lanes, bool broadcasts) {
    unsigned unit_shift = (unsigned)__builtin_ctz(MAX(pattern->size_bytes, BANK_BYTES));
    unsigned bank_mask = (LINE_BYTES >> unit_shift) - 1, most = 1;
    uint32_t words[BANKS][LANES];
    unsigned char depths[BANKS] = {0};

    LANES_EACH (lane, lanes) {
        uint32_t word = (uint32_t)(pattern->addresses[lane] >> unit_shift);
        unsigned bank = word & bank_mask, at = broadcasts ? 0 : depths[bank];
        while (at < depths[bank] && words[bank][at] != word)
            at++;

        words[bank][at] = word;
        depths[bank] = (unsigned char)MAX(depths[bank], at + 1);
        most = MAX(most, at + 1);
    }
    return most;
}

BankCycles bank_cycles(const Pattern *pattern, Opcode opcode) {
    BankCycles total = {0};
    unsigned size = group_lanes(pattern, opcode);

    for (unsigned first = 0; first < LANES; first += size) {
        uint32_t lanes = pattern->lanes & (uint32_t)(low_bits(size) << first);
        if (lanes) {
            total.cycles += group_cycles(pattern, lanes, opcode != OP_ATOMIC);
            total.least_cycles++;
        }
    }
    return total;
}
