// The operations that reductions and scans take.
//
// An operation accumulates in place: op(T &accumulator, T x). One that cannot, because it takes its first argument by
// value or const reference, is taken to return the result instead.
#ifndef KAT_ON_DEVICE_SEQUENCE_OPS_COMMON_CUH
#define KAT_ON_DEVICE_SEQUENCE_OPS_COMMON_CUH

#include <kat/on_device/builtins.cuh>
#include <kat/on_device/grid_info.cuh>

// A template parameter for an operation's neutral value. Before C++17, types that cannot be template parameters (float,
// a struct) take an int, which is converted; 0 always stands for T{}.
#if __cplusplus >= 201703L
#define KAT_NEUTRAL_TYPE(T) auto
#else
#define KAT_NEUTRAL_TYPE(T) ::kat::detail::conditional_t<::kat::detail::is_integral<T>::value, T, int>
#endif

namespace kat {

enum inclusivity_t : bool { Exclusive = false, Inclusive = true };

#define KAT_USE_INCLUSIVITY                                                                                            \
    using ::kat::inclusivity_t;                                                                                        \
    using ::kat::Exclusive;                                                                                            \
    using ::kat::Inclusive
namespace collaborative {
KAT_USE_INCLUSIVITY;
}
namespace linear_grid {
KAT_USE_INCLUSIVITY;
namespace collaborative {
KAT_USE_INCLUSIVITY;
}
} // namespace linear_grid
#undef KAT_USE_INCLUSIVITY

// On 32-bit integers, a warp reduces with any of these but `multiplies` in one instruction from sm_80 on.
namespace ops {
struct plus {
    template <typename T, typename U>
    KAT_FD void operator()(T &total, const U &x) const {
        total = T(total + x);
    }
};
struct multiplies {
    template <typename T, typename U>
    KAT_FD void operator()(T &total, const U &x) const {
        total = T(total * x);
    }
};
struct minimum {
    template <typename T, typename U>
    KAT_FD void operator()(T &total, const U &x) const {
        total = builtins::minimum<T>(total, x);
    }
};
struct maximum {
    template <typename T, typename U>
    KAT_FD void operator()(T &total, const U &x) const {
        total = builtins::maximum<T>(total, x);
    }
};
struct bit_and {
    template <typename T, typename U>
    KAT_FD void operator()(T &total, const U &x) const {
        total = T(total & x);
    }
};
struct bit_or {
    template <typename T, typename U>
    KAT_FD void operator()(T &total, const U &x) const {
        total = T(total | x);
    }
};
struct bit_xor {
    template <typename T, typename U>
    KAT_FD void operator()(T &total, const U &x) const {
        total = T(total ^ x);
    }
};
} // namespace ops

namespace detail {

// The type in which values of T are summed: a sum of conditions counts them.
template <typename T>
using sum_t = conditional_t<is_same<T, bool>::value, int, T>;

template <typename Op, typename T, typename U>
KAT_FD auto accumulate(Op &op, T &total, U &x, int)
    -> enable_if_t<is_convertible<decltype(op(detail::declval<T>(), x)), T>::value, void> {
    total = op(total, x);
}
template <typename Op, typename T, typename U>
KAT_FD void accumulate(Op &op, T &total, U &x, long) {
    op(total, x);
}
template <typename Op, typename T, typename U>
KAT_FD void accumulate(Op &op, T &total, U x) {
    detail::accumulate(op, total, x, 0);
}

template <typename T, typename N>
KAT_FD T converted(N number, true_type) {
    return T(number);
}
template <typename T, typename N>
KAT_FD T converted(N, false_type) {
    return T{};
}

// The T that a Neutral parameter stands for. Where none is Needed, `any` does, and T needs no default constructor.
template <bool Needed, typename T, typename N, enable_if_t<!Needed> = 0>
KAT_FD T neutral_value(const T &any, N) {
    return any;
}
template <bool Needed, typename T, typename N, enable_if_t<Needed> = 0>
KAT_FD T neutral_value(const T &, N neutral) {
    constexpr bool converts = !__is_class(T) || is_one_of<T, N, __half, __nv_bfloat16>::value;
    return detail::converted<T>(neutral, bool_constant<converts>{});
}

} // namespace detail
} // namespace kat

#endif
