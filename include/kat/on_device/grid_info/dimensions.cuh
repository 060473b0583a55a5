// Positions and extents in up to three dimensions. D is the number of axes to consider, x first.
#ifndef KAT_ON_DEVICE_GRID_INFO_DIMENSIONS_CUH
#define KAT_ON_DEVICE_GRID_INFO_DIMENSIONS_CUH

#include <kat/on_device/common.cuh>

namespace kat {

using position_t = uint3;

struct dimensions_t {
    grid_dimension_t x, y, z;

    constexpr KAT_FHD dimensions_t(unsigned x_ = 1, unsigned y_ = 1, unsigned z_ = 1) : x(x_), y(y_), z(z_) {}
    constexpr KAT_FHD dimensions_t(const uint3 &v) : x(v.x), y(v.y), z(v.z) {}
    constexpr KAT_FHD dimensions_t(const dim3 &v) : x(v.x), y(v.y), z(v.z) {}
    constexpr KAT_FHD operator uint3() const { return {x, y, z}; }
    constexpr KAT_FHD operator dim3() const { return {x, y, z}; }

    constexpr KAT_FHD size_t volume() const { return size_t(x) * y * z; }
    constexpr KAT_FHD bool empty() const { return x == 0 || y == 0 || z == 0; }
    constexpr KAT_FHD unsigned dimensionality() const { return empty() ? 0 : (x > 1) + (y > 1) + (z > 1); }
};

template <unsigned D = 3>
constexpr KAT_FHD size_t size(const dimensions_t &dims) {
    return size_t(D > 0 ? dims.x : 1) * (D > 1 ? dims.y : 1) * (D > 2 ? dims.z : 1);
}

template <unsigned D = 3>
constexpr KAT_FHD bool equals(const uint3 &a, const uint3 &b) {
    return (D == 0 || a.x == b.x) && (D <= 1 || a.y == b.y) && (D <= 2 || a.z == b.z);
}

// Lexicographic, x first.
template <unsigned D = 3>
constexpr KAT_FHD bool less_than(const uint3 &a, const uint3 &b) {
    if (D > 0 && a.x != b.x)
        return a.x < b.x;
    if (D > 1 && a.y != b.y)
        return a.y < b.y;
    return D > 2 && a.z < b.z;
}

constexpr KAT_FHD bool operator==(const dimensions_t &a, const dimensions_t &b) {
    return kat::equals(a, b);
}
constexpr KAT_FHD bool operator!=(const dimensions_t &a, const dimensions_t &b) {
    return !kat::equals(a, b);
}

// No axis above 1 follows an axis of 1.
constexpr KAT_FHD bool dimensionality_is_canonical(const dimensions_t &dims) {
    return (dims.x > 1 || dims.y <= 1) && (dims.y > 1 || dims.z <= 1);
}

namespace detail {

template <unsigned D = 3, typename Size = unsigned>
constexpr KAT_FHD Size row_major_linearization(const position_t &position, const dimensions_t &dims) {
    const Size row = (D > 1 ? Size(position.y) : 0) + (D > 2 ? Size(position.z) * dims.y : 0);
    return D > 0 ? position.x + row * dims.x : 0;
}

// The first D axes of `v`, and `rest` for the others.
template <unsigned D>
constexpr KAT_FHD uint3 first_axes(const uint3 &v, unsigned rest) {
    return {D > 0 ? v.x : rest, D > 1 ? v.y : rest, D > 2 ? v.z : rest};
}

template <unsigned D>
constexpr KAT_FHD position_t last_position(const dimensions_t &dims) {
    return detail::first_axes<D>({dims.x - 1, dims.y - 1, dims.z - 1}, 0);
}

} // namespace detail
} // namespace kat

#endif
