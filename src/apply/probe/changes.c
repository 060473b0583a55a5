#include "apply/probe/changes.h"

#include <math.h>
#include <string.h>

#include "capture/app.h"

static bool is_ordinary(float value) {
    return fabsf(value) > 0x1p-100f && fabsf(value) < 0x1p100f;
}

static uint32_t grown_float(uint32_t word) {
    float value;
    memcpy(&value, &word, sizeof value);
    if (!word)
        value = 3;
    else if (is_ordinary(value))
        value *= 1.25f;

    memcpy(&word, &value, sizeof word);
    return word;
}

static uint32_t changed_word(uint32_t word, Change change) {
    switch (change) {
    case CHANGE_FLOATS:
        return grown_float(word);
    case CHANGE_INTEGERS:
        if (!word)
            return 1;
        return word < 1U << 24 ? word - 1 : word;
    case CHANGE_LOW_BYTES:
        return word + 16;
    case CHANGE_TO_ZEROS:
        return 0;
    case CHANGE_TO_HUGE:
        return 0x7b7b7b7b;
    default:
        return 0xfbfbfbfb;
    }
}

/* Two counts side by side look like an address too, but not like one near the top of the range. */
static bool is_address_at(const char *bytes, size_t size_bytes, size_t at) {
    uint64_t word;
    at -= at % sizeof word;
    if (at + sizeof word > size_bytes)
        return false;

    memcpy(&word, bytes + at, sizeof word);
    return looks_like_address(word) && word >> 45;
}

bool word_looks_like_float(const char *bytes, size_t size_bytes, size_t at) {
    float value;
    memcpy(&value, bytes + at, sizeof value);
    return is_ordinary(value) && !is_address_at(bytes, size_bytes, at);
}

bool change_words(char *bytes, size_t size_bytes, Change change) {
    bool has_changed = false, is_address = false;
    for (size_t at = 0; at < size_bytes; at += sizeof(uint32_t)) {
        if (at % sizeof(uint64_t) == 0)
            is_address = change < MILD_CHANGE_COUNT && is_address_at(bytes, size_bytes, at);
        if (is_address)
            continue;

        uint32_t word = 0;
        size_t width = MIN(sizeof word, size_bytes - at);
        memcpy(&word, bytes + at, width);
        uint32_t changed = changed_word(word, change);
        has_changed |= memcmp(bytes + at, &changed, width) != 0;
        memcpy(bytes + at, &changed, width);
    }
    return has_changed;
}
