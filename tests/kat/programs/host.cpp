// What kat does in plain host C++: formatting against the C and C++ libraries on seeded random input, and the
// containers' dealings with std.
#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstring>
#include <memory>
#include <random>
#include <string>
#include <vector>

#include <kat/containers/span.hpp>
#include <kat/on_device/c_standard_library/printf.cuh>
#include <kat/on_device/constexpr_math.cuh>
#include <kat/tuple.hpp>

static int failures, checks;
static std::mt19937_64 bits(1);

#define CHECK(...) check(__VA_ARGS__, #__VA_ARGS__)
static void check(bool holds, const std::string &what) {
    checks++;
    if (!holds && ++failures <= 20)
        std::printf("FAIL %s\n", what.c_str());
}

static std::string pick(std::initializer_list<const char *> choices) {
    return choices.begin()[bits() % choices.size()];
}

template <typename F>
static F random_float() {
    const F special[] = {0,
                         INFINITY,
                         NAN,
                         0.5,
                         2.5,
                         999999.5,
                         100000,
                         0.0001,
                         0.001,
                         1e23,
                         9.5,
                         std::numeric_limits<F>::denorm_min(),
                         std::numeric_limits<F>::max()};
    const auto pattern = bits();
    F any;
    std::memcpy(&any, &pattern, sizeof any);
    const F choices[] = {special[bits() % std::size(special)], F(std::ldexp(1, int(bits() % 200) - 100)),
                         F(double(bits() % 100000) * std::pow(10, int(bits() % 20) - 12)), any};
    return choices[bits() % 4] * (bits() % 2 ? 1 : -1);
}

template <typename T>
static void compare_with_libc(const std::string &conversion, T value) {
    const std::string format = "<%" + pick({"", "-", "+", " ", "0", "#", "+0", "-0", "#0"}) +
                               pick({"", "", "1", "12", "30"}) + pick({"", "", ".", ".1", ".5", ".17", ".40"}) +
                               conversion + "%%";
    const size_t count = bits() % 4 ? 500 : bits() % 20;
    char ours[501], theirs[501];
    std::memset(ours, 0, sizeof ours);
    std::memset(theirs, 0, sizeof theirs);
    const int length = std::snprintf(theirs, count, format.c_str(), value);
    check(kat::snprintf(ours, count, format.c_str(), value) == length && std::memcmp(ours, theirs, sizeof ours) == 0,
          format + " gives " + ours + ", not " + theirs);
}

template <typename F>
static void compare_shortest(F value) {
    char ours[64] = {}, theirs[64] = {};
    kat::detail::text_sink sink{ours, sizeof ours, 0};
    kat::detail::write_field(sink, value, {});
    std::to_chars(theirs, theirs + sizeof theirs, value);
    // For a long whole number, to_chars gives the exact digits where kat gives zeros.
    const bool same = std::strpbrk(theirs, ".en")
                          ? std::strcmp(ours, theirs) == 0
                          : std::strlen(ours) == std::strlen(theirs) && F(std::strtold(ours, nullptr)) == value;
    check(same, std::string(ours) + ", not " + theirs);
}

static void formatting() {
    for (int i = 0; i < 10000; i++) {
        compare_with_libc(pick({"d", "i", "u", "x", "X", "o", "hd", "hhu", "hhd"}), int(bits()) >> bits() % 32);
        compare_with_libc(pick({"lld", "lu", "zx", "jo"}), static_cast<long long>(bits()) >> bits() % 64);
        compare_with_libc(pick({"f", "F", "e", "E", "g", "G", "a", "A", "lf"}), random_float<double>());
        compare_with_libc("s", pick({"", "text", "a longer piece of text"}).c_str());
        compare_shortest(random_float<double>());
        compare_shortest(random_float<float>());

        // Any format at all stays inside its buffer, and ends the text there.
        std::string noise;
        for (int part = 0; part < 6; part++)
            noise += pick({"%", "%", "*", ".", "9", "99999999999", "l", "h", "d", "s", "f", "n", "-", "c", "p"});
        char guarded[17];
        std::memset(guarded, 'G', sizeof guarded);
        kat::snprintf(guarded, 16, noise.c_str(), 3, "s", 1.5);
        check(guarded[16] == 'G' && std::memchr(guarded, 0, 16), noise);
    }
    CHECK(kat::snprintf(nullptr, 0, "%d", 123) == 3);
    for (const char *bad : {"%", "%n", "%q", "%s", "%f", "%d%d", "%99999999999d"})
        check(kat::snprintf(nullptr, 0, bad, 1) == -1, bad);
}

static void with_std() {
    kat::array<std::string, 3> words = {{"b", "c", "a"}};
    std::sort(words.rbegin(), words.rend());
    CHECK(words[0] + words[1] + words[2] == "cba");
    bool threw = false;
    try {
        words.at(3);
    } catch (const std::out_of_range &) {
        threw = true;
    }
    CHECK(threw);

    std::vector<int> numbers = {1, 2, 3};
    std::array<int, 2> two = {4, 5};
    kat::span<int> a = numbers, b = two;
    using std::begin, std::size, std::swap;
    swap(a, b);
    CHECK(*begin(a) == 4 && size(b) == 3 && std::get<1>(kat::make_span(two)) == 5);
    auto owner = std::make_unique<int[]>(4);
    std::shared_ptr<int> nobody;
    CHECK(kat::make_span(owner, 4).size() == 4 && kat::make_span(nobody).empty() &&
          kat::make_span(numbers).back() == 3);
    static_assert(!std::is_constructible_v<kat::span<int>, std::vector<int>> &&
                  !std::is_constructible_v<kat::span<int>, const std::vector<int> &>);
    static_assert(!std::is_constructible_v<kat::span<int, 3>, std::array<int, 2> &> &&
                  !std::is_default_constructible_v<kat::span<int, 3>>);

    kat::tuple<long, std::string> ours = std::make_pair(1, "one");
    const std::tuple<long, std::string> theirs = ours;
    CHECK(ours == theirs && !(theirs < ours));
    ours = std::make_tuple(2, "two");
    CHECK(theirs < ours && kat::get<std::string>(ours) == "two");
    CHECK(kat::div_rounding_up(numbers.size(), 2) == 2);
}

int main() {
    formatting();
    with_std();
    if (failures == 0)
        std::printf("passed %d checks\n", checks);
    return failures != 0;
}
