// <string.h> for a single thread, with C's arguments and meanings.
#ifndef KAT_ON_DEVICE_C_STANDARD_LIBRARY_STRING_CUH
#define KAT_ON_DEVICE_C_STANDARD_LIBRARY_STRING_CUH

#include <kat/on_device/miscellany.cuh>

namespace kat {
namespace c_std_lib {

using size_t = kat::size_t;

KAT_ID size_t strlen(const char *text) {
    size_t length = 0;
    while (text[length] != '\0')
        length++;
    return length;
}

KAT_ID int strncmp(const char *a, const char *b, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (a[i] != b[i] || a[i] == '\0')
            return static_cast<unsigned char>(a[i]) - static_cast<unsigned char>(b[i]);
    return 0;
}
KAT_ID int strcmp(const char *a, const char *b) {
    return c_std_lib::strncmp(a, b, ~size_t(0));
}

KAT_ID int memcmp(const void *a, const void *b, size_t count) {
    const auto *x = static_cast<const unsigned char *>(a), *y = static_cast<const unsigned char *>(b);
    for (size_t i = 0; i < count; i++)
        if (x[i] != y[i])
            return x[i] - y[i];
    return 0;
}

KAT_ID void *memcpy(void *destination, const void *source, size_t count) {
    return kat::copy(static_cast<char *>(destination), static_cast<const char *>(source), count);
}

KAT_ID void *memmove(void *destination, const void *source, size_t count) {
    auto *to = static_cast<char *>(destination);
    const auto *from = static_cast<const char *>(source);
    for (size_t i = 0; i < count; i++) {
        const size_t at = to < from ? i : count - 1 - i;
        to[at] = from[at];
    }
    return destination;
}

KAT_ID void *memset(void *destination, int byte, size_t count) {
    for (size_t i = 0; i < count; i++)
        static_cast<char *>(destination)[i] = char(byte);
    return destination;
}

KAT_ID char *strcpy(char *destination, const char *source) {
    for (size_t i = 0; (destination[i] = source[i]) != '\0'; i++) {
    }
    return destination;
}

KAT_ID char *strncpy(char *destination, const char *source, size_t count) {
    for (size_t i = 0; i < count; i++)
        destination[i] = *source != '\0' ? *source++ : '\0';
    return destination;
}

KAT_ID char *strncat(char *destination, const char *source, size_t count) {
    char *end = destination + c_std_lib::strlen(destination);
    for (size_t i = 0; i < count && source[i] != '\0'; i++)
        *end++ = source[i];
    *end = '\0';
    return destination;
}
KAT_ID char *strcat(char *destination, const char *source) {
    return c_std_lib::strncat(destination, source, ~size_t(0));
}

KAT_ID void *memchr(const void *bytes, int byte, size_t count) {
    char *candidates = static_cast<char *>(const_cast<void *>(bytes));
    for (size_t i = 0; i < count; i++)
        if (candidates[i] == char(byte))
            return candidates + i;
    return nullptr;
}

KAT_ID char *strchr(const char *text, int character) {
    for (; *text != char(character); text++)
        if (*text == '\0')
            return nullptr;
    return const_cast<char *>(text);
}

KAT_ID char *strrchr(const char *text, int character) {
    const char *last = nullptr;
    do {
        if (*text == char(character))
            last = text;
    } while (*text++ != '\0');
    return const_cast<char *>(last);
}

KAT_ID size_t strspn(const char *text, const char *accepted) {
    size_t length = 0;
    while (text[length] != '\0' && c_std_lib::strchr(accepted, text[length]))
        length++;
    return length;
}

KAT_ID size_t strcspn(const char *text, const char *rejected) {
    size_t length = 0;
    while (!c_std_lib::strchr(rejected, text[length]))
        length++; // the terminator is always found
    return length;
}

KAT_ID char *strpbrk(const char *text, const char *wanted) {
    text += c_std_lib::strcspn(text, wanted);
    return *text != '\0' ? const_cast<char *>(text) : nullptr;
}

KAT_ID char *strstr(const char *haystack, const char *needle) {
    const size_t length = c_std_lib::strlen(needle);
    for (; c_std_lib::strncmp(haystack, needle, length) != 0; haystack++)
        if (*haystack == '\0')
            return nullptr;
    return const_cast<char *>(haystack);
}

// The last occurrence. An empty needle is found at the terminator.
KAT_ID char *strrstr(const char *haystack, const char *needle) {
    const size_t length = c_std_lib::strlen(needle);
    for (size_t start = c_std_lib::strlen(haystack) + 1; start-- > 0;)
        if (c_std_lib::strncmp(haystack + start, needle, length) == 0)
            return const_cast<char *>(haystack + start);
    return nullptr;
}

} // namespace c_std_lib
} // namespace kat

#endif
