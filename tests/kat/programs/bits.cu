// PTX instructions, builtins, integer arithmetic and unaligned reads, on random and extreme values.
#include "probe.cuh"

#include <kat/on_device/math.cuh>
#include <kat/on_device/miscellany.cuh>
#include <kat/on_device/non-builtins.cuh>
#include <kat/on_device/time.cuh>
#include <kat/on_device/unaligned.cuh>

namespace ptx = kat::ptx;
namespace builtins = kat::builtins;
namespace non_builtins = kat::non_builtins;

// The first threads get 0, -1, 1 and the largest and smallest signed number; the others, numbers of every magnitude.
template <typename I>
BOTH I operand(const Probe &t, unsigned which) {
    const unsigned choice = which == 0 ? t.id % 8 : t.id / 8;
    const u64 sign = 1ull << (8 * sizeof(I) - 1);
    if (t.id < 40 && choice < 5)
        return I(choice < 3 ? choice - 1ull : sign - (choice - 3));
    return I(I(t.bits(which)) >> t.bits(which + 9) % (8 * sizeof(I)));
}

#ifndef __CUDA_ARCH__
template <typename I>
bool bit(I x, unsigned i) {
    return u64(x) >> std::min<unsigned>(i, 8 * sizeof(I) - 1) & 1;
}
template <typename F>
u64 from_bits(unsigned width, F f) {
    u64 result = 0;
    for (unsigned i = 0; i < width; i++)
        result |= u64(bool(f(i))) << i;
    return result;
}
template <typename F>
int count_while(int width, F f) {
    int count = 0;
    while (count < width && f(count))
        count++;
    return count;
}
template <typename I>
I field(I x, unsigned start, unsigned length) {
    const bool fill = I(-1) < I(1) && length != 0 && bit(x, start + length - 1);
    return I(
        from_bits(64, [&](unsigned i) { return i < length && start + i < 8 * sizeof(I) ? bit(x, start + i) : fill; }));
}
// `source` picks a byte of second:first for each byte of the result; 8 more asks for its sign.
template <typename F>
unsigned permuted(unsigned first, unsigned second, F source) {
    return unsigned(from_bits(32, [&](unsigned i) {
        const unsigned choice = source(i / 8);
        return bit(u64(second) << 32 | first, 8 * (choice % 8) + (choice & 8 ? 7 : i % 8));
    }));
}
inline __int128 floor_div(__int128 a, __int128 b) {
    return a / b - (a % b != 0 && (a < 0) != (b < 0));
}
inline u64 euclid(__int128 a, __int128 b) {
    return b == 0 ? u64(a < 0 ? -a : a) : euclid(b, a % b);
}
#endif

template <typename I, typename U>
BOTH void any_integer(Probe &t) {
    const I x = operand<I>(t, 0), y = operand<I>(t, 1);
    const int amount = int(t.bits(2) % 200) - 100;
    HOST(constexpr int width = 8 * sizeof(I); const __int128 wide_x = x, wide_y = y;
         const int trailing = count_while(width, [&](int i) { return !bit(x, i); }),
         leading = count_while(width, [&](int i) { return !bit(x, width - 1 - i); });)
    SAME(builtins::population_count(x), __builtin_popcountll(U(x)));
    SAME(builtins::count_leading_zeros(x) + non_builtins::count_leading_zeros<I>(x), 2 * leading);
    SAME(non_builtins::find_first_set(x), x == 0 ? 0 : trailing + 1);
    SAME(non_builtins::count_trailing_zeros(x), trailing);
    SAME((non_builtins::count_trailing_zeros<I, false>(x)), x == 0 ? -1 : trailing);
    SAME(non_builtins::rotate_left(U(x), amount),
         from_bits(width, [&](unsigned i) { return bit(x, (i - amount) % width); }));
    SAME(non_builtins::rotate_right(U(x), amount),
         from_bits(width, [&](unsigned i) { return bit(x, (i + amount) % width); }));
    SAME(kat::minimum(x, y), std::min(x, y));
    SAME(builtins::maximum<I>(x, y), std::max(x, y));
    SAME(kat::absolute_value(I(x | 1)), I((wide_x | 1) < 0 ? -(wide_x | 1) : wide_x | 1));
    SAME(builtins::average(x, y), I(floor_div(wide_x + wide_y, 2)));
    SAME(builtins::average_rounded_up(x, y), I(floor_div(wide_x + wide_y + 1, 2)));
    SAME(kat::lowest_k_bits(x, t.id % 70), I(field(U(x), 0, t.id % 70)));
    SAME(kat::bit_subsequence(x, t.id % 9, t.id % 70), I(field(U(x), t.id % 9, t.id % 70)));

    const I half = I(x / 2), natural = I(U(x) >> 2), divisor = I(U(y) >> 2 | 1),
            power = I(I(1) << t.id % (8 * sizeof(I) - 2));
    SAME(kat::div_rounding_up(x, divisor), I(-floor_div(-wide_x, divisor)));
    SAME(kat::round_down(half, divisor), I(floor_div(half, divisor) * divisor));
    SAME(kat::round_up(half, divisor), I(-floor_div(-__int128(half), divisor) * divisor));
    SAME(kat::unsafe::div_rounding_up(natural, divisor), (natural + divisor - 1) / divisor);
    SAME(kat::unsafe::round_up(natural, divisor), (natural + divisor - 1) / divisor * divisor);
    SAME(kat::round_down_to_power_of_2(natural, power), natural / power * power);
    SAME(kat::round_up_to_power_of_2(natural, power), (natural + power - 1) / power * power);
    SAME(kat::round_down_to_full_warps(natural), natural / 32 * 32);
    SAME(kat::round_up_to_full_warps(natural), (natural + 31) / 32 * 32);
    SAME(kat::num_warp_sizes_to_cover(natural), (natural + 31) / 32);
    SAME(kat::div_by_power_of_2(natural, power), natural / power);
    SAME(kat::div_by_power_of_2_rounding_up(natural, power), (natural + power - 1) / power);
    SAME(kat::log2(divisor), count_while(63, [&](int i) { return u64(divisor) >> (i + 1) != 0; }));
    SAME(kat::log2_of_power_of_2(power), t.id % (width - 2));
    SAME(kat::is_power_of_2(x), x > 0 && __builtin_popcountll(U(x)) == 1);
    SAME(kat::is_even(x) + 2 * kat::is_odd(y), (x % 2 == 0) + 2 * (y % 2 != 0));
    SAME(kat::modular_increment(natural, divisor) + kat::unsafe::modular_increment(natural, divisor),
         (natural + 1) % divisor * 2);
    SAME(kat::modular_decrement(natural, divisor) + kat::unsafe::modular_decrement(natural, divisor),
         (natural + divisor - 1) % divisor * 2);
    SAME(kat::gcd(half, divisor), euclid(half, divisor));
}

template <typename I, typename U>
BOTH void wide_integer(Probe &t) {
    const I x = operand<I>(t, 0), y = operand<I>(t, 1);
    const U addend = U(t.bits(2));
    const unsigned start = t.bits(3) % 70, length = t.bits(4) % 70;
    HOST(constexpr int width = 8 * sizeof(I); const __int128 wide_x = x, wide_y = y;
         const unsigned highest =
             width - 1 - count_while(width, [&](int i) { return bit(x, width - 1 - i) == (wide_x < 0); });
         const U inserted = U(from_bits(
             width, [&](unsigned i) { return i >= start && i < start + length ? bit(x, i - start) : bit(y, i); }));
         const U distance = U(addend + (x < y ? wide_y - wide_x : wide_x - wide_y));)
    SAME(builtins::multiplication_high_bits(x, y), I((unsigned __int128)wide_x * (unsigned __int128)wide_y >> width));
    SAME(builtins::bit_reverse(U(x)), from_bits(width, [&](unsigned i) { return bit(x, width - 1 - i); }));
    SAME(ptx::bfind(x), highest);
    SAME(builtins::find_leading_non_sign_bit(x), highest);
    SAME(ptx::bfe(x, start, length), field(x, start, length));
    SAME(builtins::bit_field::extract_bits(x, start, length), field(x, start, length));
    SAME(ptx::bfi(U(x), U(y), start, length), inserted);
    SAME(builtins::bit_field::replace_bits(U(x), U(y), start, length), inserted);
    SAME(ptx::sad(x, y, addend), distance);
    SAME(builtins::sum_with_absolute_difference(x, y, addend), distance);
}

BOTH void words(Probe &t) {
    const unsigned a = unsigned(t.bits(0)), b = unsigned(t.bits(1)), c = unsigned(t.bits(2)), shift = t.id % 40;
    HOST(const unsigned mode = c % 4, clamped = std::min(shift, 32u); const u64 both = u64(b) << 32 | a;)
    SAME(ptx::prmt(a, b, c), permuted(a, b, [&](unsigned i) { return c >> 4 * i & 15; }));
    SAME(builtins::permute_bytes(a, b, c), permuted(a, b, [&](unsigned i) { return c >> 4 * i & 15; }));
    SAME(ptx::prmt_forward_4_extract(a, b, c), permuted(a, b, [&](unsigned i) { return mode + i; }));
    SAME(ptx::prmt_backward_4_extract(a, b, c), permuted(a, b, [&](unsigned i) { return (mode - i) % 8; }));
    SAME(ptx::prmt_replicate_8(a, b, c), permuted(a, b, [&](unsigned) { return mode; }));
    SAME(ptx::prmt_replicate_16(a, b, c), permuted(a, b, [&](unsigned i) { return mode % 2 * 2 + i % 2; }));
    SAME(ptx::prmt_edge_clam_left(a, b, c) | ptx::prmt_edge_clamp_left(a, b, c),
         permuted(a, b, [&](unsigned i) { return std::max(i, mode); }));
    SAME(ptx::prmt_edge_clam_right(a, b, c) | ptx::prmt_edge_clamp_right(a, b, c),
         permuted(a, b, [&](unsigned i) { return std::min(i, mode); }));
    SAME(ptx::sad(short(a), short(b), (unsigned short)c), (unsigned short)(c + std::abs(short(a) - short(b))));
    SAME(ptx::vshl_add(a, shift, c), unsigned((u64(a) << clamped) + c));
    SAME(ptx::vshl_min(a >> 20, shift % 20, c), std::min(a >> 20 << shift % 20, c));
    SAME(ptx::vshl_max(a >> 20, shift % 20, c), std::max(a >> 20 << shift % 20, c));
    SAME(ptx::vshr_add(a, shift, c), unsigned((u64(a) >> clamped) + c));
    SAME(ptx::vshr_min(a, shift, c >> 8), std::min<u64>(u64(a) >> clamped, c >> 8));
    SAME(ptx::vshr_max(a, shift, c >> 8), std::max<u64>(u64(a) >> clamped, c >> 8));
    DEVICE(constexpr auto wrap = builtins::funnel_shift_amount_resolution_mode_t::take_lower_bits_of_amount;)
    SAME(builtins::funnel_shift_right(a, b, shift), unsigned(both >> clamped));
    SAME(builtins::funnel_shift_left(a, b, shift), both << clamped >> 32);
    SAME(builtins::funnel_shift_right<wrap>(a, b, shift), unsigned(both >> shift % 32));
    SAME(builtins::funnel_shift_left<wrap>(a, b, shift), both << shift % 32 >> 32);

    const int m = int(a % 60), n = int(b % 12) + 1;
    SAME(kat::lcm<int>(m, -n), m * n / euclid(m, n));
    SAME(kat::ipow(n, c % 8), i64(std::pow(n, c % 8) + 0.5));
    SAME(kat::divides(n, m) + kat::is_divisible_by(m, n), 2 * (m % n == 0));
    SAME(kat::power_of_2_divides(4, m) + kat::is_divisible_by_power_of_2(m, 4), 2 * (m % 4 == 0));
    SAME(kat::modulo_power_of_2(m, 1 << n), m % (1 << n));
    SAME(kat::between_or_equal(m % 16, 3, n) + 2 * kat::strictly_between(m % 16, 3, n),
         (m % 16 >= 3 && m % 16 <= n) + 2 * (m % 16 > 3 && m % 16 < n));
    SAME(kat::constexpr_::sqrt(a), unsigned(std::sqrt(double(a))));
}

template <typename F>
BOTH void floating(Probe &t) {
    const F x = F(int(t.bits(0) % 4001) - 2000) / 1024, y = F(t.bits(1) % 1000 + 1),
            nan = kat::detail::bit_cast<float>(0x7FC00000 + t.seed);
    SAME(builtins::divide(x, y), x / y);
    SAME(builtins::clamp_to_unit_segment(x), std::min<F>(std::max<F>(x, 0), 1));
    SAME(builtins::minimum(x, y / 512) + kat::minimum(nan, y), std::min(x, y / 512) + y);
    SAME(kat::maximum(x, y / 512) + builtins::maximum(y, nan), std::max(x, y / 512) + y);
    SAME(builtins::absolute_value(x), std::fabs(x));
    SAME(int(kat::log2(y) * 64 + builtins::log2(y) * 64 + F(0.5)), int(std::log2(double(y)) * 128 + 0.5));
    SAME(int(builtins::log(y) * 16 + F(0.5)), int(std::log(double(y)) * 16 + 0.5));
}

struct Odd {
    short parts[3];
};

BOTH void memory(Probe &t) {
    DEVICE(unsigned char *own = t.workspace + 32 * t.id; const u64 first = t.bits(0), second = t.bits(1);
           for (unsigned i = 0; i < 16; i++) own[i] = (i < 8 ? first : second) >> 8 * (i % 8);
           const void *odd = own + t.id % 8;)
    HOST(const u64 shifted = u64(((unsigned __int128)t.bits(1) << 64 | t.bits(0)) >> 8 * (t.id % 8));)
    SAME(kat::read_unaligned(static_cast<const u64 *>(odd)), shifted);
    SAME(kat::read_unaligned(static_cast<const unsigned short *>(odd)), shifted & 0xFFFF);
    SAME(kat::read_unaligned_unsafe(static_cast<const u64 *>(odd)), shifted);
    SAME(kat::read_unaligned_unsafe(static_cast<const unsigned *>(odd)), unsigned(shifted));
    SAME(kat::read_unaligned_unsafe(static_cast<const Odd *>(odd)).parts[2], short(shifted >> 32));
    SAME(kat::reinterpret<double>(first), [&] {
        double x;
        const u64 b = t.bits(0);
        memcpy(&x, &b, 8);
        return x;
    }());
    DEVICE(float number = 1; kat::reinterpret<float &>(number) = 2;)
    SAME(number, 2.0f);
}

__device__ Odd odd_table[2] = {{{1, 2, 3}}, {{4, 5, 6}}};
__device__ float4 vector_table[2] = {{1, 2, 3, 4}, {5, 6, 7, 8}};
__constant__ int constant_table[2];

BOTH void registers(Probe &t) {
    DEVICE(namespace sr = ptx::special_registers; namespace masks = builtins::warp::mask_of_lanes;
           __shared__ int shared; int local[2] = {};)
    HOST(const unsigned own = 1u << t.lane;)
    SAME(builtins::load_global_with_non_coherent_cache(odd_table + t.id % 2).parts[2], 3 + t.id % 2 * 3);
    SAME(builtins::load_global_with_non_coherent_cache(vector_table + t.id % 2).w, 4.0f + t.id % 2 * 4);
    SAME(sr::laneid() + builtins::special_registers::lane_index(), 2 * t.lane);
    SAME(sr::lanemask_lt() | masks::preceding(), own - 1);
    SAME(sr::lanemask_le() | masks::preceding_and_self(), 2 * own - 1);
    SAME(sr::lanemask_eq() | masks::self(), own);
    SAME(sr::lanemask_ge() | masks::succeeding_and_self(), 0 - own);
    SAME(sr::lanemask_gt() | masks::succeeding(), 0 - 2 * own);
    SAME(sr::dynamic_smem_size() + builtins::special_registers::dynamic_shared_memory_size(), 2 * dynamic_shared_bytes);
    HOLDS(sr::total_smem_size() >= dynamic_shared_bytes &&
          builtins::special_registers::total_shared_memory_size() == sr::total_smem_size());
    SAME(ptx::is_in_global_memory(t.workspace) + 2 * ptx::is_in_global_memory(&shared), 1);
    SAME(ptx::is_in_shared_memory(&shared) + 2 * ptx::is_in_shared_memory(t.workspace), 1);
    SAME(ptx::is_in_local_memory(local + t.id % 2) + 2 * ptx::is_in_local_memory(t.workspace), 1);
#ifndef __LATHE_CC__ // only NVIDIA's hardware has these
    SAME(ptx::is_in_const_memory(constant_table + t.id % 2) + 2 * ptx::is_in_const_memory(t.workspace), 1);
    HOLDS(sr::smid() < sr::nsmid() && builtins::special_registers::symmetric_multiprocessor_index() < sr::nsmid());
    HOLDS(sr::gridid() == builtins::special_registers::grid_index());
    DEVICE(const u64 cycles = sr::clock64(), time = sr::globaltimer(); const unsigned low_cycles = sr::clock();
           kat::sleep(20000); kat::sleep<kat::sleep_resolution::nanoseconds>(100);)
    HOLDS(sr::clock64() - cycles >= 20000 && sr::clock() - low_cycles >= 20000 &&
          sr::clock_hi() - unsigned(cycles >> 32) <= 1);
    HOLDS(sr::globaltimer() > time && sr::globaltimer_lo() - unsigned(time) < 1u << 30 &&
          sr::globaltimer_hi() - unsigned(time >> 32) <= 1);
#endif
}

namespace ce = kat::constexpr_;
static_assert(ce::log2(0) == -1 && ce::log2(1) == 0 && ce::log2(~0ull) == 63 && ce::log2_of_power_of_2(64) == 6, "");
static_assert(ce::sqrt(~0ull) == 0xFFFFFFFF && ce::sqrt(15) == 3 && ce::div_by_power_of_2(100, 8) == 12, "");
static_assert(ce::ipow(2, 16) == 65536 && !ce::is_power_of_2(0) && ce::div_rounding_up(-5, 4) == -1, "");
static_assert(kat::div_rounding_up(-5, 4u) == -1 && kat::div_rounding_up(-5, -4) == 2 &&
                  kat::div_rounding_up(~0u, 2) == 1u << 31,
              "");
static_assert(kat::round_down_to_full_warps((1ull << 32) + 33) == (1ull << 32) + 32, "");
static_assert(ce::unsafe::round_up_to_full_warps((1ull << 32) + 33) == (1ull << 32) + 64, "");
static_assert(kat::modular_increment(0x7FFFFFFF, 10) == 8 && kat::modular_decrement(0u, ~0u) == ~0u - 1, "");
static_assert(kat::size_in_bits<short>() == 16 && kat::size_in_bits(1.0) == 64, "");

BOTH void checks(Probe &t) {
    any_integer<signed char, unsigned char>(t);
    any_integer<unsigned short, unsigned short>(t);
    any_integer<int, unsigned>(t);
    any_integer<unsigned, unsigned>(t);
    any_integer<long long, u64>(t);
    any_integer<unsigned long, unsigned long>(t);
    wide_integer<int, unsigned>(t);
    wide_integer<unsigned, unsigned>(t);
    wide_integer<long, unsigned long>(t);
    wide_integer<unsigned long, unsigned long>(t);
    words(t);
    floating<float>(t);
    floating<double>(t);
    memory(t);
    registers(t);
    DEVICE(t.finish(); ptx::exit(); t.record(0);) // which would upset the count
}

LAUNCHES({{8, 1, 1}, {128, 1, 1}})
