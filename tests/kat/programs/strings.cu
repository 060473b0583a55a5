// The C string functions against the host's, on short random strings that hold bytes above 0x7F.
#include "probe.cuh"

#include <kat/on_device/c_standard_library/string.cuh>

#ifdef __CUDA_ARCH__
namespace c = kat::c_std_lib;
#else
namespace c = std;
#endif

struct Text {
    alignas(4) char bytes[40];

    BOTH Text(u64 bits, unsigned length) {
        for (unsigned i = 0; i < sizeof bytes; i++, bits /= 3)
            bytes[i] = i == length ? '\0' : i > length ? '#' : bits % 3 == 0 ? '\x80' : char('a' + bits % 3);
    }
    BOTH u64 digest() const {
        u64 all = 0;
        for (char byte : bytes)
            all = all * 257 + (unsigned char)byte;
        return all;
    }
    BOTH i64 offset(const void *found) const { return found ? static_cast<const char *>(found) - bytes : -1; }
};

inline BOTH int sign(int x) {
    return (x > 0) - (x < 0);
}

struct Counted {
    char assignments;
    BOTH void operator=(const Counted &other) { assignments = char(other.assignments + 1); }
};

#define AS_IN_C(...) SAME((__VA_ARGS__), __VA_ARGS__)
#define EDITS_AS_IN_C(call)                                                                                            \
    {                                                                                                                  \
        Text edited = a;                                                                                               \
        char *to = edited.bytes;                                                                                       \
        AS_IN_C(edited.offset(call));                                                                                  \
        AS_IN_C(edited.digest());                                                                                      \
    }

BOTH void checks(Probe &t) {
    const Text a(t.bits(0), t.id % 13), b(t.bits(1), t.id % 4);
    const char *x = a.bytes, *y = b.bytes;
    const unsigned count = t.bits(2) % 15;
    const int character = t.id % 5 == 0 ? 0 : t.id % 5 == 1 ? 0x80 : 'b';
    AS_IN_C(c::strlen(x));
    AS_IN_C(sign(c::strcmp(x, y)));
    AS_IN_C(sign(c::strncmp(x, y, count)));
    AS_IN_C(sign(c::memcmp(x, y, count)));
    AS_IN_C(a.offset(c::memchr(x, character, count)));
    AS_IN_C(a.offset(c::strchr(x, character)));
    AS_IN_C(a.offset(c::strrchr(x, character)));
    AS_IN_C(a.offset(c::strpbrk(x, y)));
    AS_IN_C(a.offset(c::strstr(x, y)));
    AS_IN_C(c::strspn(x, y));
    AS_IN_C(c::strcspn(x, y));
    SAME(a.offset(c::strrstr(x, y)), std::string(x).rfind(y));
    EDITS_AS_IN_C(c::strcpy(to, y))
    EDITS_AS_IN_C(c::strncpy(to, y, count))
    EDITS_AS_IN_C(c::strcat(to, y))
    EDITS_AS_IN_C(c::strncat(to, y, count % 5))
    EDITS_AS_IN_C(c::memcpy(to + t.id % 3, x + t.id % 7, count))
    EDITS_AS_IN_C(c::memmove(to + t.id % 3, to + t.id % 7, count))
    EDITS_AS_IN_C(c::memset(to + 1, character, count))

    DEVICE(const short from[5] = {1, 2, 3, 4, short(t.id)}; short to[6] = {}; Counted original[1] = {{1}}, copy[1];)
    SAME(kat::copy(to + t.id % 2, from, 5)[4] + to[t.id % 2 ? 0 : 5], t.id);
    SAME(kat::copy(copy, original, 1)->assignments, 2);
}

LAUNCHES({{4, 1, 1}, {128, 1, 1}})
