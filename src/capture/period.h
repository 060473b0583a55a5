/* Finds the period with which the end of a list repeats. */
#ifndef LATHE_CAPTURE_PERIOD_H
#define LATHE_CAPTURE_PERIOD_H

#include <stddef.h>
#include <stdint.h>

typedef struct {
    size_t period;  /* 0 if nothing repeats */
    size_t covered; /* how many items at the end follow it: at least two periods */
} Repetition;

/* The period that covers most, and of equals the shortest. Takes linear time. */
Repetition find_repetition(const uint32_t *items, size_t count);

#endif
