// Prefixes that say who printed a line: "T 037 = (0,1,05) ", "W 1 = (0,1) ", "B 0 : " or "G ".
#ifndef KAT_ON_DEVICE_STREAMS_PREFIX_GENERATORS_CUH
#define KAT_ON_DEVICE_STREAMS_PREFIX_GENERATORS_CUH

#include <kat/on_device/streams/printfing_ostream.cuh>

namespace kat {
namespace detail {

// `id` with as many digits as the largest of `count` ids has.
KAT_FD format::field padded_id(size_t id, size_t count) {
    int width = 1;
    for (size_t largest = count - 1; largest >= 10; largest /= 10)
        width++;
    return format::right(id, width, '0');
}

} // namespace detail

namespace linear_grid {

namespace prefix_generators {
template <printfing_ostream::resolution Resolution>
KAT_ID void self_identify(stringstream &stream) {
    using resolution = printfing_ostream::resolution;
    const size_t blocks = grid::num_blocks(), block_id = block::id();
    if (Resolution == resolution::grid) {
        stream << "G ";
    } else if (Resolution == resolution::block) {
        stream << "B " << detail::padded_id(block_id, blocks) << " : ";
    } else {
        const bool by_thread = Resolution == resolution::thread;
        const unsigned per_block = by_thread ? block::size() : block::num_warps();
        stream << (by_thread ? "T " : "W ")
               << detail::padded_id(block_id * per_block + (by_thread ? thread::id() : warp::id()), blocks * per_block)
               << " = (" << detail::padded_id(block_id, blocks) << ','
               << detail::padded_id(warp::id(), block::num_warps());
        if (by_thread)
            stream << ',' << detail::padded_id(lane::id(), warp_size);
        stream << ") ";
    }
}
} // namespace prefix_generators

namespace manipulators {
// Installs self_identify for the stream's current resolution.
KAT_ID printfing_ostream &identify(printfing_ostream &stream) {
    using prefix_generators::self_identify;
    using resolution = printfing_ostream::resolution;
    switch (stream.printing_resolution()) {
    case resolution::warp:
        return stream.set_prefix_generator(self_identify<resolution::warp>);
    case resolution::block:
        return stream.set_prefix_generator(self_identify<resolution::block>);
    case resolution::grid:
        return stream.set_prefix_generator(self_identify<resolution::grid>);
    default:
        return stream.set_prefix_generator(self_identify<resolution::thread>);
    }
}
} // namespace manipulators

} // namespace linear_grid
} // namespace kat

#endif
