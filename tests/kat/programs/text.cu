// Streams and the printf family on the device. The test runner checks the lines that this prints.
#include "probe.cuh"

#include <cuda_fp16.h>

#include <kat/on_device/c_standard_library/printf.cuh>
#include <kat/on_device/streams/prefix_generators.cuh>

__attribute__((noinline)) BOTH u64 digest(const char *text) {
    u64 all = 0;
    for (; text && *text; text++)
        all = all * 257 + (unsigned char)*text;
    return all;
}

#ifndef __CUDA_ARCH__
template <typename... Args>
u64 formatted(const char *format, Args... args) {
    char text[200];
    snprintf(text, sizeof text, format, args...);
    return digest(text);
}
#endif

struct Point {
    int x, y;
};
__device__ kat::stringstream &operator<<(kat::stringstream &stream, const Point &p) {
    return stream << '(' << p.x << ", " << p.y << ')';
}

BOTH void string_streams(Probe &t) {
    DEVICE(namespace format = kat::format; kat::stringstream text(0); const int list[] = {1, 2, 3};)
    HOLDS(text.c_str() == nullptr && text.empty() && text.capacity() == 0);
    DEVICE(text << "easy as " << -int(t.id) << '!' << t.bits() << true << Point{1, 2} << 123.45 << ' ' << 1.0f / 3
                << ' ' << 1e100 << ' ' << __half(0.5f);)
    SAME(digest(text.c_str()),
         formatted("easy as %d!%llutrue(1, 2)123.45 0.33333334 1e+100 0.5", -int(t.id), t.bits()));
    DEVICE(kat::stringstream copy(text.seekp(4)), moved(static_cast<kat::stringstream &&>(text));
           copy.write<false>(format::fmt(copy.c_str())); moved.flush();)
    SAME(digest(copy.c_str()) + digest(moved.c_str()), digest("easyeasy") + digest("easy"));
    DEVICE(const size_t capacity = copy.capacity(); copy.recycle(); moved.reserve(500);)
    HOLDS(copy.tellp() == 8 && copy.capacity() > capacity && moved.capacity() == 500 && text.c_str() == nullptr);
    DEVICE(copy.clear(); copy << strf::hex(t.id) << format::oct(8) << format::bin(5) << format::dec(9)
                              << format::right(7, 3, '0') << format::left("a", 2) << format::center('c', 4, '*')
                              << ~+format::fmt(255).hex().fill('0') % 7 << format::fixed(2.5, 2)
                              << format::sci(1234.5f, 1) << format::range(list, list + 3, ",");)
    SAME(digest(copy.c_str()), formatted("%x101019007a *c**+0x00ff2.501.2e+031,2,3", t.id));
}

#if defined(__CUDA_ARCH__) && !defined(__clang__)
__device__ int through_va_list(int form, char *text, const char *format, ...) {
    va_list list;
    va_start(list, format);
    const int length = form == 0   ? kat::vsprintf(text, format, list)
                       : form == 1 ? kat::vsnprintf(text, 4, format, list)
                       : form == 2 ? kat::vnprintf_with_scratch(text, 99, format, list)
                                   : kat::vprintf(format, list);
    va_end(list);
    return length;
}
#endif

BOTH void printf_family(Probe &t) {
    const double number = double(i64(t.bits())) / double(1ull << t.id % 64);
    DEVICE(char text[200];
           kat::sprintf(text, "%+8d|%-5s|%#llx|%.3f|%g|%a", -int(t.id), "ab", t.bits(), number, number, number);)
    SAME(digest(text), formatted("%+8d|%-5s|%#llx|%.3f|%g|%a", -int(t.id), "ab", t.bits(), number, number, number));
    SAME(kat::snprintf(text, 4, "%*d", 6, 12345), 6);
    SAME(digest(text), digest(" 12"));
    if (t.global_id != 0)
        return;
    SAME(kat::printf("printf %d\n", 1), 9);
    SAME(kat::nprintf_with_scratch(text, 99, "scratch %s\n", "2"), 10);
#ifndef __clang__
    SAME(through_va_list(0, text, "%d %s %.1f %lld", 1, "two", 3.0, 4ll << 32), 21);
    SAME(digest(text), digest("1 two 3.0 17179869184"));
    SAME(through_va_list(1, text, "%c%5d", 'x', 1) + digest(text), 6 + digest("x  "));
    SAME(through_va_list(2, text, "va_list %d\n", 1) + through_va_list(3, text, "va_list %d\n", 2), 20);
#endif
}

__device__ void print_lines() {
    namespace manipulators = kat::manipulators;
    using resolution = kat::printfing_ostream::resolution;
    kat::printfing_ostream out(4);
    for (int level = 0; level < 4; level++) {
        out << "dropped" << manipulators::resolution(resolution(level)) << kat::linear_grid::manipulators::identify;
        if (level > 0 || threadIdx.x == 32)
            out << "level " << int(out.printing_resolution()) << kat::endl;
    }
    out << manipulators::prefix([](kat::stringstream &prefix) { prefix << "> "; }) << manipulators::newline_on_flush
        << Point{3, 4} << kat::flush;
    out << manipulators::no_prefix << manipulators::no_newline_on_flush << kat::flush << "copied\n";
    kat::printfing_ostream copy(out);
    copy.set_printing_resolution(resolution::grid)
            .set_prefix_generator(kat::linear_grid::prefix_generators::self_identify<resolution::grid>)
            .append_newline_on_flush()
        << "moved";
    kat::printfing_ostream moved(static_cast<kat::printfing_ostream &&>(copy));
}

BOTH void checks(Probe &t) {
    string_streams(t);
    printf_family(t);
    DEVICE(print_lines();)
}

LAUNCHES({{11, 1, 1}, {33, 1, 1}})
