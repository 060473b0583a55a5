// array, span, tuple, pair, reference_wrapper, ranges and utility in device code. host.cpp covers their dealings with
// std.
#include "probe.cuh"

#define KAT_DEFINE_MOVE_AND_FORWARD
#include <kat/containers/span.hpp>
#include <kat/ranges.hpp>
#include <kat/tuple.hpp>

template <typename A, typename B>
constexpr bool same = kat::is_any_of<A, B>::value;

template <typename Range>
BOTH int digits(const Range &range) {
    int number = 0;
    for (auto x : range)
        number = number * 10 + int(x);
    return number;
}

BOTH void arrays(Probe &t, int x) {
    kat::array<int, 3> a = {{1, 2, x}}, b{};
    const kat::array<int, 3> &view = a;
    SAME(digits(a), 120 + x);
    SAME((kat::array_traits<int, 3>::pointer(a.elements)[2]), x);
    SAME(*++kat::ranges::simple<int>::iterator_type(x), x + 1);
    SAME(a.front() + view.back() + a.at(1) + view.at(t.id % 2) + *a.data() + kat::get<2>(view), 5 + 2 * x + t.id % 2);
    SAME(*a.rbegin() + view.crbegin()[1] + *(a.rend() - 1) + (view.crend() - view.rbegin()) + (a.cend() - a.cbegin()),
         x + 9);
    SAME(*kat::rbegin(a) + *--kat::rend(a) + *kat::cbegin(a) + kat::cend(a)[-1] + kat::end(a.elements)[-2] +
             *kat::begin(a),
         2 * x + 5);
    HOLDS(kat::size(a) == 3 && a.max_size() == 3 && !kat::empty(a) && kat::data(a) == a.elements &&
          kat::array<int, 0>{}.empty());
    b.fill(2);
    HOLDS(a < b && a <= b && b > a && b >= a && a != b && a == view);
    swap(a, b);
    SAME(digits(a) + digits(b), 342 + x);

    const kat::span<int> all = b;
    const kat::span<const int, 3> fixed = b;
    all[0] = 4;
    SAME(digits(fixed), 420 + x);
    SAME(digits(all.first(2)) + digits(all.last(1)) + digits(all.subspan(1)) + digits(all.subspan(1, 1)), 64 + 2 * x);
    SAME(digits(fixed.first<2>()) + digits(fixed.last<1>()) + digits(fixed.subspan<1>()) + digits(all.subspan<1, 1>()),
         64 + 2 * x);
    SAME(all.front() + all.back() + *all.rbegin() + all.crend()[-1] + kat::get<1>(fixed) + all.size_bytes(),
         22 + 2 * x);
    SAME(digits(kat::make_span(b.data(), 2)) + digits(kat::make_span(b.begin(), b.end())) +
             digits(kat::make_span(b.elements)),
         882 + 2 * x);
    HOLDS(kat::span<int>().empty() && kat::span<int>(b.data(), 0).empty() && kat::span<const int>(fixed).size() == 3);
    static_assert(sizeof(fixed) == sizeof(int *) && decltype(fixed.subspan<1>())::extent == 2 &&
                      decltype(kat::make_span(b))::extent == 3,
                  "");
#if __cplusplus >= 201703L
    kat::as_writable_bytes(all)[0] = kat::byte{7};
    const auto [first, second, third] = kat::array{b[0], 2, 3};
    HOLDS(first + second + third == 12 && kat::as_bytes(kat::span(b)).extent == 12);
#endif
}

struct MoveOnly {
    int value;
    BOTH MoveOnly(int x) : value(x) {}
    BOTH MoveOnly(MoveOnly &&other) : value(kat::exchange(other.value, 0)) {}
};
struct Empty {};
struct Adder {
    int sum;
    BOTH int operator()(int a, double b) { return sum += a + int(b); }
};

BOTH void tuples(Probe &t, int x) {
    kat::tuple<int, double> a(x, 2.5), b;
    int whole = 0;
    float part = 0;
    kat::tie(whole, kat::ignore, part) = kat::tuple_cat(kat::make_tuple(x), kat::make_pair('c', 1.5));
    SAME(whole + part + kat::get<double>(a) + kat::get<0>(b), x + 4.0);
    HOLDS(b < a && a > b && a != b && a >= a && a <= a && a == kat::make_tuple(long(x), 2.5f));
    swap(a, b);
    Adder adder{100};
    SAME(kat::apply(kat::ref(adder), b) + adder.sum, 2 * (102 + x));
    kat::get<0>(kat::make_tuple(kat::ref(whole))) = 8;
    kat::reference_wrapper<const int> seen = kat::cref(x);
    seen = whole;
    HOLDS(seen.get() == 8 && kat::addressof(seen.get()) == &whole);
    MoveOnly source(x + 1);
    kat::tuple<MoveOnly> taken(kat::forward_as_tuple(kat::move(source)));
    SAME(kat::get<0>(taken).value - source.value, x + 1);

    kat::pair<int, double> p = kat::make_pair(x, 1.0f), q;
    HOLDS(q < p && q <= p && p > q && p >= q && p != q && p == kat::make_pair(x, 1.0));
    swap(p, q);
    kat::swap(whole, p.first);
    SAME(kat::get<0>(q) + p.first + whole + kat::forward<int>(x), 2 * x + 8);
#if __cplusplus >= 201703L
    const auto &[number, fraction] = b;
    auto [key, value] = kat::pair(x, 2);
    SAME(number + fraction + key + value, 2 * x + 4.5);
#endif
}

static_assert(sizeof(kat::tuple<Empty, int>) == sizeof(int) && __is_trivially_copyable(kat::tuple<int, float>), "");
static_assert(kat::tuple_size<const kat::tuple<int, char>>::value == 2 &&
                  kat::tuple_size<kat::array<int, 5>>::value == 5,
              "");
static_assert(same<kat::const_tuple_element_t<1, kat::tuple<int, char>>, const char> &&
                  kat::tuple_index<char, kat::tuple_types<int, char>>::index == 1,
              "");
static_assert(kat::disjunction<kat::false_type, kat::true_type>::value && !kat::disjunction<>::value &&
                  kat::negation<kat::conjunction<kat::true_type, kat::false_type>>::value,
              "");
static_assert(same<kat::make_reversed_index_sequence<3>, kat::index_sequence<2, 1, 0>> &&
                  same<kat::make_index_sequence<0>, kat::index_sequence<>>,
              "");
static_assert(same<kat::integer_sequence_push_back<
                       int, 9, kat::integer_sequence_push_front<int, 7, kat::make_integer_sequence<int, 2>>>,
                   kat::integer_sequence<int, 7, 0, 1, 9>>,
              "");
static_assert(kat::is_reference_wrapper<kat::reference_wrapper<int>>::value &&
                  same<kat::remove_reference_wrapper<kat::reference_wrapper<int>>::type, int &>,
              "");
static_assert(kat::is_nothrow_swappable<int>::value && !kat::is_nothrow_swappable<MoveOnly>::value, "");

BOTH void checks(Probe &t) {
    const int x = int(t.bits() % 10);
    arrays(t, x);
    tuples(t, x);
    SAME(digits(kat::irange(x % 5)), atoi(std::string("0123", x % 5).c_str()));
    SAME(digits(kat::irange(2, 5)) + digits(kat::irange(5, x % 5)), 234);
    SAME(digits(kat::irange(1, 8).at_stride(3)) + digits(kat::strided_irange(7, 3)) +
             digits(kat::strided_irange(9, 2, -3)),
         147 + 36 + 963);
    SAME(digits(kat::strided_irange(9, size_t(2), -3)), 963);
    SAME(digits(kat::strided_irange<unsigned char>(250, 255, 4)) + kat::strided_irange(9, x + 1).stride(), 2755 + x);
}

LAUNCHES({{1, 1, 1}, {32, 1, 1}})
