// Atomic operations on naturally aligned plain data of 1, 2, 4 or 8 bytes. Each returns the old value.
//
// An operation is one instruction where the GPU has it, and otherwise a compare-and-swap loop on the value's bits (so
// a NaN cannot make it spin). A value of 1 or 2 bytes is updated through the 4-byte word around it.
#ifndef KAT_ON_DEVICE_ATOMICS_CUH
#define KAT_ON_DEVICE_ATOMICS_CUH

#include <kat/on_device/builtins.cuh>

namespace kat {
namespace detail {

template <typename T>
using atomic_word = conditional_t<sizeof(T) == 8, unsigned long long, unsigned>;

template <typename F, typename T>
KAT_FD T atomic_loop(F &&f, T *address, true_type /* a possible size */) {
    static_assert(is_plain_data<T>::value, "kat: an atomic operation needs plain data (a trivially copyable type)");
    using Word = atomic_word<T>;
    using Bits = unsigned_of_size<sizeof(T)>;
    const unsigned offset = sizeof(T) < sizeof(Word) ? unsigned(reinterpret_cast<size_t>(address) % sizeof(Word)) : 0;
    const unsigned shift = offset * 8;
    Word *word = reinterpret_cast<Word *>(reinterpret_cast<char *>(address) - offset);
    Word seen = *static_cast<volatile Word *>(word), expected;
    do {
        expected = seen;
        const T updated = static_cast<T>(f(detail::bit_cast<T>(Bits(expected >> shift))));
        const Word desired = (expected & ~(Word(Bits(~0ull)) << shift)) | Word(detail::bit_cast<Bits>(updated))
                                                                              << shift;
        // A volatile read is itself atomic, so a write that changes nothing can be left out.
        if (desired != expected)
            seen = ::atomicCAS(word, expected, desired);
    } while (seen != expected);
    return detail::bit_cast<T>(Bits(seen >> shift));
}
template <typename F, typename T>
KAT_FD T atomic_loop(F &&, T *address, false_type) {
    static_assert(sizeof(T) == 0, "kat: an atomic operation needs a type of 1, 2, 4 or 8 bytes");
    return *address;
}
template <typename F, typename T>
KAT_FD T atomic_loop(F &&f, T *address) {
    return detail::atomic_loop(
        f, address, bool_constant < sizeof(T) == 1 || sizeof(T) == 2 || sizeof(T) == 4 || sizeof(T) == 8 > {});
}

template <typename T>
using native_bits = conditional_t<(sizeof(T) == 4 || sizeof(T) == 8) && is_plain_data<T>::value, atomic_word<T>, void>;
template <typename T>
using native_integer = conditional_t<is_wide_integer<T>::value, atomic_word<T>, void>;
template <typename T>
using native_ordered = conditional_t<is_wide_integer<T>::value && is_signed<T>::value,
                                     conditional_t<sizeof(T) == 8, long long, int>, native_integer<T>>;

// `lathe cc` would turn a half-precision atomicAdd into the same loop as ours.
#if defined(__CUDA_ARCH__) && !defined(__LATHE_CC__)
template <typename T>
using has_half_add =
    bool_constant<is_half_precision<T>::value && (__CUDA_ARCH__ >= 800 || is_one_of<T, __half, __half2>::value)>;
#else
template <typename T>
using has_half_add = false_type;
#endif
template <typename T>
using native_addend = conditional_t<is_floating_point<T>::value || has_half_add<T>::value, T, native_integer<T>>;

// Integers wrap around, as they do in the instructions.
template <typename T>
using wrapping = conditional_t<is_integral<T>::value, make_unsigned_t<T>, T>;

template <typename T>
using native_counter = conditional_t<sizeof(T) == 4, native_integer<T>, void>;

// An operation is an instruction, the type that it sees a T as (void: it has no form for T), and a formula for the
// loop.
#define KAT_ATOMIC_OPERATION(name, intrinsic, native_type, ...)                                                        \
    struct name {                                                                                                      \
        template <typename T>                                                                                          \
        using native = native_type<T>;                                                                                 \
        template <typename T>                                                                                          \
        static KAT_FD T instruction(T *address, T x) {                                                                 \
            return intrinsic(address, x);                                                                              \
        }                                                                                                              \
        template <typename T>                                                                                          \
        static KAT_FD T formula(T old, T x) {                                                                          \
            return T(__VA_ARGS__);                                                                                     \
        }                                                                                                              \
    }
KAT_ATOMIC_OPERATION(atomic_add, atomicAdd, native_addend, wrapping<T>(old) + wrapping<T>(x));
KAT_ATOMIC_OPERATION(atomic_exchange, atomicExch, native_bits, (void(old), x));
KAT_ATOMIC_OPERATION(atomic_min, atomicMin, native_ordered, detail::minimum(old, x));
KAT_ATOMIC_OPERATION(atomic_max, atomicMax, native_ordered, detail::maximum(old, x));
KAT_ATOMIC_OPERATION(atomic_and, atomicAnd, native_integer, old bitand x);
KAT_ATOMIC_OPERATION(atomic_or, atomicOr, native_integer, old bitor x);
KAT_ATOMIC_OPERATION(atomic_xor, atomicXor, native_integer, old xor x);
KAT_ATOMIC_OPERATION(atomic_increment, atomicInc, native_counter, old < x ? T(old + T(1)) : T(0));
KAT_ATOMIC_OPERATION(atomic_decrement, atomicDec, native_counter, old == T(0) || x < old ? x : T(old - T(1)));
#undef KAT_ATOMIC_OPERATION

template <typename Operation, typename T, typename Native>
KAT_FD T atomic_update(T *address, T operand, identity<Native>) {
    return detail::bit_cast<T>(
        Operation::instruction(reinterpret_cast<Native *>(address), detail::bit_cast<Native>(operand)));
}
template <typename Operation, typename T>
KAT_FD T atomic_update(T *address, T operand, identity<void>) {
    return detail::atomic_loop([&](T old) { return Operation::formula(old, operand); }, address);
}
template <typename Operation, typename T>
KAT_FD T atomic_update(T *address, T operand) {
    return detail::atomic_update<Operation>(address, operand, identity<typename Operation::template native<T>>{});
}

template <typename T>
KAT_FD T largest_count(false_type /* half precision */) {
    return detail::largest(identity<T>{});
}
template <typename T>
KAT_FD T largest_count(true_type) {
    return detail::bit_cast<T>(static_cast<unsigned short>(is_same<T, __half>::value ? 0x7BFF : 0x7F7F));
}

template <typename T>
KAT_FD T atomic_compare_and_swap(T *address, T compare, T value, identity<void>) {
    using Bits = unsigned_of_size<sizeof(T)>;
    return detail::atomic_loop(
        [&](T old) { return detail::bit_cast<Bits>(old) == detail::bit_cast<Bits>(compare) ? value : old; }, address);
}
template <typename T, typename Word>
KAT_FD T atomic_compare_and_swap(T *address, T compare, T value, identity<Word>) {
    return detail::bit_cast<T>(
        ::atomicCAS(reinterpret_cast<Word *>(address), detail::bit_cast<Word>(compare), detail::bit_cast<Word>(value)));
}

} // namespace detail

namespace atomic {

// Stores f(old, xs...) and returns the old value. `f` may run several times.
template <typename F, typename T, typename... Ts>
KAT_FD T apply(F f, T *address, Ts... xs) {
    return detail::atomic_loop([&](T old) { return f(old, xs...); }, address);
}

// The same, but returns the new value.
template <typename F, typename T, typename... Ts>
KAT_FD T apply_atomically(F f, T *address, Ts... xs) {
    detail::uninitialized<T> stored;
    detail::atomic_loop([&](T old) { return stored.value = static_cast<T>(f(old, xs...)); }, address);
    return stored.value;
}
template <typename T, typename F, typename = decltype(detail::declval<F &>()(detail::declval<T &>()))>
KAT_FD T apply_atomically(T *address, F f) {
    return atomic::apply_atomically<F, T>(f, address);
}

template <typename T>
KAT_FD T add(T *address, detail::identity_t<T> value) {
    return detail::atomic_update<detail::atomic_add>(address, value);
}
template <typename T>
KAT_FD T subtract(T *address, detail::identity_t<T> value) {
    return atomic::add(address, T(-detail::wrapping<T>(value)));
}
template <typename T>
KAT_FD T exchange(T *address, detail::identity_t<T> value) {
    return detail::atomic_update<detail::atomic_exchange>(address, value);
}

// Compares bits: a NaN matches the same NaN, and 0.0 does not match -0.0.
template <typename T>
KAT_FD T compare_and_swap(T *address, detail::identity_t<T> compare, detail::identity_t<T> value) {
    return detail::atomic_compare_and_swap(address, compare, value, detail::identity<detail::native_bits<T>>{});
}

template <typename T>
KAT_FD T min(T *address, detail::identity_t<T> value) {
    return detail::atomic_update<detail::atomic_min>(address, value);
}
template <typename T>
KAT_FD T max(T *address, detail::identity_t<T> value) {
    return detail::atomic_update<detail::atomic_max>(address, value);
}

template <typename T>
KAT_FD T bitwise_and(T *address, detail::identity_t<T> value) {
    return detail::atomic_update<detail::atomic_and>(address, value);
}
template <typename T>
KAT_FD T bitwise_or(T *address, detail::identity_t<T> value) {
    return detail::atomic_update<detail::atomic_or>(address, value);
}
template <typename T>
KAT_FD T bitwise_xor(T *address, detail::identity_t<T> value) {
    return detail::atomic_update<detail::atomic_xor>(address, value);
}
template <typename T>
KAT_FD T bitwise_not(T *address) {
    return atomic::bitwise_xor(address, T(~0ull));
}
template <typename T>
KAT_FD T set_bit(T *address, unsigned bit_index) {
    return atomic::bitwise_or(address, T(detail::atomic_word<T>(1) << bit_index));
}
template <typename T>
KAT_FD T unset_bit(T *address, unsigned bit_index) {
    return atomic::bitwise_and(address, T(~(detail::atomic_word<T>(1) << bit_index)));
}

// These store 1 or 0.
template <typename T>
KAT_FD T logical_and(T *address, detail::identity_t<T> value) {
    return atomic::apply([=](T old) { return bool(old) && bool(value); }, address);
}
template <typename T>
KAT_FD T logical_or(T *address, detail::identity_t<T> value) {
    return atomic::apply([=](T old) { return bool(old) || bool(value); }, address);
}
template <typename T>
KAT_FD T logical_xor(T *address, detail::identity_t<T> value) {
    return atomic::apply([=](T old) { return bool(old) != bool(value); }, address);
}
template <typename T>
KAT_FD T logical_not(T *address) {
    return atomic::apply([](T old) { return !bool(old); }, address);
}

// These cycle through 0..last. For 32-bit integers they are atomicInc and atomicDec, which take a negative value for a
// large one.
template <typename T>
KAT_FD T increment(T *address, detail::identity_t<T> last = detail::largest_count<T>(detail::is_half_precision<T>{})) {
    if (detail::is_same<detail::make_unsigned_t<T>, T>::value && sizeof(T) == 8 && last == T(~0ull))
        return atomic::add(address, T(1));
    return detail::atomic_update<detail::atomic_increment>(address, last);
}
template <typename T>
KAT_FD T decrement(T *address, detail::identity_t<T> last = detail::largest_count<T>(detail::is_half_precision<T>{})) {
    if (detail::is_same<detail::make_unsigned_t<T>, T>::value && sizeof(T) == 8 && last == T(~0ull))
        return atomic::subtract(address, T(1));
    return detail::atomic_update<detail::atomic_decrement>(address, last);
}

} // namespace atomic
} // namespace kat

// The 64-bit integers that CUDA's atomicAdd lacks. As a template, this yields to any overload of the program's own.
template <typename I, kat::detail::enable_if_t<kat::is_any_of<I, long, unsigned long, long long>::value> = 0>
KAT_FD I atomicAdd(I *address, kat::detail::identity_t<I> value) {
    return kat::atomic::add(address, value);
}

#endif
