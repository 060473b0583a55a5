// A type for scans whose operation is associative but not commutative, with a size that is no multiple of 4 and no
// default state that is neutral by accident: the map x -> scale * x + shift, modulo 2^16.
#ifndef AFFINE_CUH
#define AFFINE_CUH

#include "probe.cuh"

struct Affine {
    unsigned short scale = 1, shift = 0, count = 0;
};
inline BOTH Affine affine(u64 bits) {
    return {(unsigned short)(bits | 1), (unsigned short)(bits >> 16), 1};
}
inline BOTH u64 canonical(Affine f) {
    return f.scale | u64(f.shift) << 16 | u64(f.count) << 32;
}

struct Compose {
    BOTH void operator()(Affine &first, Affine second) const {
        first = {(unsigned short)(1u * first.scale * second.scale),
                 (unsigned short)(1u * first.shift * second.scale + second.shift),
                 (unsigned short)(first.count + second.count)};
    }
};

// Small whole numbers, whose sums are exact in any order.
inline BOTH int small(u64 bits) {
    return int(bits % 201) - 100;
}

#endif
