/// low_bits
ulong low_bits(uint count) {
    return count < 64 ? (1ul << count) - 1 : ~0ul;
}

/// extract_bits
ulong extract_bits(ulong x, uint position, uint count) {
    return position % 256 < 64 ? x >> position % 256 & low_bits(count % 256) : 0;
}

/// extract_signed_bits
long extract_signed_bits(long x, uint position, uint count) {
    long shifted = x >> min(position % 256, 63u);
    uint unused = 64 - min(count % 256, 64u);
    return unused < 64 ? (long)((ulong)shifted << unused) >> unused : 0;
}

/// insert_bits
ulong insert_bits(ulong field, ulong x, uint position, uint count) {
    ulong mask = position % 256 < 64 ? low_bits(count % 256) << position : 0;
    return (x & ~mask) | (field << position & mask);
}

/// reverse_bits
ulong reverse_bits(ulong x) {
    x = (x & 0x5555555555555555ul) << 1 | (x >> 1 & 0x5555555555555555ul);
    x = (x & 0x3333333333333333ul) << 2 | (x >> 2 & 0x3333333333333333ul);
    x = (x & 0x0f0f0f0f0f0f0f0ful) << 4 | (x >> 4 & 0x0f0f0f0f0f0f0f0ful);
    x = (x & 0x00ff00ff00ff00fful) << 8 | (x >> 8 & 0x00ff00ff00ff00fful);
    x = (x & 0x0000ffff0000fffful) << 16 | (x >> 16 & 0x0000ffff0000fffful);
    return x << 32 | x >> 32;
}

/// permute_bytes
uint pick_byte(ulong bytes, uint selector) {
    uint byte = bytes >> selector % 8 * 8 & 0xff;
    return selector & 8 ? (byte >> 7) * 0xff : byte;
}

uint permute_bytes(uint low, uint high, uint selectors) {
    ulong bytes = (ulong)high << 32 | low;
    return pick_byte(bytes, selectors) | pick_byte(bytes, selectors >> 4) << 8 |
           pick_byte(bytes, selectors >> 8) << 16 | pick_byte(bytes, selectors >> 12) << 24;
}

/// apply_truth_table
uint apply_truth_table(uint a, uint b, uint c, uint table) {
    uint result = 0;
    for (uint row = 0; row < 8; row++) {
        uint matches = row & 4 ? a : ~a;
        matches &= row & 2 ? b : ~b;
        matches &= row & 1 ? c : ~c;
        if (table >> row & 1)
            result |= matches;
    }
    return result;
}

/// flush_subnormal
float flush_subnormal(float x, float smallest_normal) {
    return fabs(x) < smallest_normal ? as_float(as_uint(x) & 0x80000000u) : x;
}

/// saturate_f32
float saturate_f32(float x) {
    if (x > 1)
        return 1;
    return x > 0 ? x : 0;
}

/// saturate_f64
double saturate_f64(double x) {
    if (x > 1)
        return 1;
    return x > 0 ? x : 0;
}

/// rectify
float rectify(float x) {
    return x <= 0 ? 0 : x;
}

/// minimum_f32 maximum_f32
/* Unlike fmin and fmax, these put -0 below +0. */
float minimum_f32(float a, float b) {
    if (a == b)
        return as_float(as_uint(a) | as_uint(b));
    return a < b || b != b ? a : b;
}

float maximum_f32(float a, float b) {
    if (a == b)
        return as_float(as_uint(a) & as_uint(b));
    return a > b || b != b ? a : b;
}

/// minimum_f64 maximum_f64
double minimum_f64(double a, double b) {
    if (a == b)
        return as_double(as_ulong(a) | as_ulong(b));
    return a < b || b != b ? a : b;
}

double maximum_f64(double a, double b) {
    if (a == b)
        return as_double(as_ulong(a) & as_ulong(b));
    return a > b || b != b ? a : b;
}

/// exponential_f64
/* PoCL's exp is one chain of 25 operations that wait for each other. This is e^r 2^n with |r| below ln(2) / 2, and the
 * Taylor series of e^r summed in pairs. It is within one unit in the last place. */
double exponential_f64(double x) {
    const double rounder = 0x1.8p52; /* adding it leaves a whole number in the low bits */
    double clamped = x < -750 ? -750 : x > 710 ? 710 : x;
    double shifted = fma(clamped, M_LOG2E, rounder), n = shifted - rounder;
    double r_head = fma(n, -M_LN2, clamped), r_tail = n * -0x1.abc9e3b39803fp-56, r = r_head + r_tail;

    double r2 = r * r, r4 = r2 * r2;
    double low = fma(r2, fma(r, 1.0 / 120, 1.0 / 24), fma(r, 1.0 / 6, 1.0 / 2));
    double middle = fma(r2, fma(r, 1.0 / 362880, 1.0 / 40320), fma(r, 1.0 / 5040, 1.0 / 720));
    double high = fma(r2, fma(r, 1.0 / 6227020800, 1.0 / 479001600), fma(r, 1.0 / 39916800, 1.0 / 3628800));

    /* What 1 + r loses in rounding goes back in with the small terms. */
    double head = 1 + r_head, tail = 1 - head + r_head + r_tail;
    double power = head + fma(r2, fma(r4, fma(r4, high, middle), low), tail);

    /* In two factors, so that subnormal results and infinity come out by themselves. */
    long exponent = (int)as_long(shifted), part = exponent >> 1;
    return power * as_double((part + 1023) << 52) * as_double((exponent - part + 1023) << 52);
}
