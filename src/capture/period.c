#include "capture/period.h"

#include <stdlib.h>

#include "base/arena.h"

/* The Z algorithm on the reversed list: matched[p] is how many items at the end equal those p places earlier. */
Repetition find_repetition(const uint32_t *items, size_t count) {
    Repetition best = {0};
    uint32_t *matched = malloc((count / 2 + 1) * sizeof *matched);
    if (!matched)
        return best;

    size_t window_start = 0, window_end = 0;
    for (size_t period = 1; period <= count / 2; period++) {
        size_t length = period < window_end ? MIN(window_end - period, matched[period - window_start]) : 0;
        while (period + length < count && items[count - 1 - length] == items[count - 1 - length - period])
            length++;

        matched[period] = (uint32_t)length;
        if (period + length > window_end) {
            window_start = period;
            window_end = period + length;
        }
        if (length >= period && period + length > best.covered)
            best = (Repetition){period, period + length};
    }

    free(matched);
    return best;
}
