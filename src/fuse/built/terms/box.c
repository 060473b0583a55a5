/* Ranges of integers, and boxes of coordinates. */
#include "fuse/built/terms/term.h"

const IntRange any_integer = {INT64_MIN, INT64_MAX};

/* Bounded ranges stay below this, so that a difference of two cannot overflow. */
static const int64_t greatest_bound = INT64_C(1) << 61;

IntRange range_of_width(unsigned bits, bool is_signed) {
    if (bits >= 64)
        return any_integer;

    int64_t size = INT64_C(1) << bits;
    return is_signed ? (IntRange){-size / 2, size / 2 - 1} : (IntRange){0, size - 1};
}

IntRange range_add_scaled(IntRange sum, int64_t factor, IntRange range) {
    if (!range_is_bounded(sum) || !range_is_bounded(range))
        return any_integer;

    __int128 a = (__int128)factor * range.low, b = (__int128)factor * range.high;
    __int128 low = sum.low + MIN(a, b), high = sum.high + MAX(a, b);
    if (low < -greatest_bound || high > greatest_bound)
        return any_integer;
    return (IntRange){(int64_t)low, (int64_t)high};
}

int64_t floor_quotient(int64_t dividend, int64_t divisor) {
    return dividend / divisor - (dividend % divisor < 0);
}

int64_t floor_remainder(int64_t dividend, int64_t divisor) {
    int64_t remainder = dividend % divisor;
    return remainder < 0 ? remainder + divisor : remainder;
}

bool box_holds(const Box *outer, const Box *inner) {
    for (int axis = 0; axis < BOX_AXES; axis++)
        if (!range_holds(outer->axes[axis], inner->axes[axis]))
            return false;
    return true;
}

Box box_hull(const Box *a, const Box *b) {
    Box hull;
    for (int axis = 0; axis < BOX_AXES; axis++) {
        hull.axes[axis].low = MIN(a->axes[axis].low, b->axes[axis].low);
        hull.axes[axis].high = MAX(a->axes[axis].high, b->axes[axis].high);
    }
    return hull;
}

Box box_intersection(const Box *a, const Box *b) {
    Box common;
    for (int axis = 0; axis < BOX_AXES; axis++) {
        common.axes[axis].low = MAX(a->axes[axis].low, b->axes[axis].low);
        common.axes[axis].high = MIN(a->axes[axis].high, b->axes[axis].high);
    }
    return common;
}

double box_points(const Box *box) {
    double points = 1;
    for (int axis = 0; axis < BOX_AXES; axis++)
        points *= (double)MAX(range_size(box->axes[axis]), 0);
    return points;
}
