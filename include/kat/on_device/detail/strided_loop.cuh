// The one loop behind every at_*_stride and sequence operation.
#ifndef KAT_ON_DEVICE_DETAIL_STRIDED_LOOP_CUH
#define KAT_ON_DEVICE_DETAIL_STRIDED_LOOP_CUH

#include <kat/on_device/common.cuh>

namespace kat {
namespace detail {

// Calls f(first), f(first + stride), ... below `length`. A negative length is empty.
template <typename Size, typename Index, typename F>
KAT_FD void strided_loop(Index first, Index stride, Size length, F &&f) {
    using Position = promoted_size_t<Size>;
    using Wide = make_unsigned_t<common_type_t<Position, Index>>;
    if (detail::is_negative(length))
        return;
    if (sizeof(Position) == 8) {
        for (Wide position = first; position < Wide(length); position += stride)
            f(Position(position));
        return;
    }
    if (Wide(first) >= Wide(length))
        return;
    // Near 2^32 the step past the end would wrap around, so the test comes before the step.
    const Position last_step = Wide(stride) < Wide(length) ? Position(length - stride) : 0;
    for (Position position = Position(first);; position += Position(stride)) {
        f(Position(position));
        if (position >= last_step)
            break;
    }
}

} // namespace detail
} // namespace kat

#endif
