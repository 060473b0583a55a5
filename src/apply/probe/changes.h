/* Other values for bytes whose types are not known. */
#ifndef LATHE_APPLY_PROBE_CHANGES_H
#define LATHE_APPLY_PROBE_CHANGES_H

#include <stdbool.h>
#include <stddef.h>

/* The mild ones come first. They give values that an application might, and seldom make a kernel fault. */
typedef enum {
    CHANGE_FLOATS,   /* what looks like a float grows by a quarter, and a zero becomes 3.0f */
    CHANGE_INTEGERS, /* what looks like a count loses 1, and a zero becomes 1 */
    MILD_CHANGE_COUNT,
    CHANGE_LOW_BYTES = MILD_CHANGE_COUNT, /* each word gains 16, which keeps a stride aligned */
    CHANGE_TO_ZEROS,
    CHANGE_TO_HUGE,
    CHANGE_TO_NEGATIVE,
    CHANGE_COUNT
} Change;

/* Changes words of four bytes, and a shorter one at the end. A mild change leaves addresses. Returns whether anything
 * changed. */
bool change_words(char *bytes, size_t size_bytes, Change change);

/* For the word of four bytes at `at`. */
bool word_looks_like_float(const char *bytes, size_t size_bytes, size_t at);

#endif
