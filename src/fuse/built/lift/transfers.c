/* A copy or a fill, as a launch with a thread for each element. */
#include <string.h>

#include "fuse/built/lift/lifter.h"

typedef struct {
    size_t array;
    uint64_t offset_bytes;
} TransferEnd;

static uint64_t argument_word(Lifter *lifter, size_t argument) {
    uint64_t word;
    memcpy(&word, lifter->recorded->arguments + argument * sizeof word, sizeof word);
    if (memchr(lifter->lifted->sequence->changes[lifter->launch] + argument * sizeof word, true, sizeof word))
        lifter_refuse(lifter, "its place or its value changes from step to step");
    return word;
}

static TransferEnd find_end(Lifter *lifter, size_t argument) {
    const RecordedAllocation *allocation = recorded_pointer_at(lifter->recorded->pointers, argument * sizeof(uint64_t));
    TransferEnd end = {lifter_array(lifter, allocation), argument_word(lifter, argument) - allocation->start};
    lifter_add_guard(lifter, (PatternGuard){GUARD_ARGUMENT, .source = argument, .size_bytes = sizeof(uint64_t),
                                            .array = (int)end.array, .value = end.offset_bytes});
    return end;
}

static const Term *fill_value(Lifter *lifter, const LiftedArray *array) {
    uint64_t pattern = argument_word(lifter, 1);
    lifter_add_guard(lifter, (PatternGuard){GUARD_ARGUMENT, .source = 1, .size_bytes = sizeof pattern,
                                            .array = NO_ARRAY, .value = pattern});

    unsigned width = transfer_width(&lifter->recorded->shape);
    for (unsigned bytes = width; bytes < sizeof pattern; bytes *= 2)
        pattern |= pattern << 8 * bytes;

    /* A driver may widen a pattern of bytes, so it is the bits that must repeat with each element. */
    unsigned bits = 8 * array->element_bytes;
    if (bits < 64 && (pattern >> bits | pattern << (64 - bits)) != pattern)
        lifter_refuse(lifter, "its pattern is wider than the array's elements");

    const Term *element = term_wrap(lifter->pool, term_integer(lifter->pool, (int64_t)pattern), bits, true);
    return term_as(lifter->pool, element, array->sort);
}

/* The kernels have said by now what the elements are, where they use the arrays at all. */
static void agree_on_elements(Lifter *lifter, LiftedArray *to, LiftedArray *from) {
    const LiftedArray *known = to->element_bytes ? to : from;
    unsigned element_bytes = known->element_bytes ? known->element_bytes : sizeof(uint32_t);
    if (from->element_bytes && from->element_bytes != element_bytes)
        lifter_refuse(lifter, "its arrays have elements of different sizes");

    LiftedArray *arrays[] = {to, from};
    for (size_t i = 0; i < COUNT(arrays); i++)
        if (!arrays[i]->element_bytes) {
            arrays[i]->element_bytes = element_bytes;
            arrays[i]->sort = known->sort;
        }
}

void lift_transfer(LiftedSequence *lifted, size_t number) {
    const RecordedLaunch *recorded = &lifted->sequence->launches[number];
    LiftedLaunch *launch = &lifted->launches[number];
    TermPool *pool = lifted->pool;
    Lifter lifter = {.lifted = lifted, .pool = pool, .launch = number, .recorded = recorded, .result = launch};

    bool is_fill = transfer_width(&recorded->shape);
    TransferEnd to = find_end(&lifter, 0), from = is_fill ? to : find_end(&lifter, 1);
    LiftedArray *target = &lifted->arrays.items[to.array], *source = &lifted->arrays.items[from.array];
    agree_on_elements(&lifter, target, source);

    uint64_t size_bytes = transfer_bytes(&recorded->shape), element_bytes = target->element_bytes;
    if ((size_bytes | to.offset_bytes | from.offset_bytes) % element_bytes)
        lifter_refuse(&lifter, "it starts or ends in the middle of an element");
    if (launch->obstacle)
        return;

    launch->box.axes[0].high = (int64_t)(size_bytes / element_bytes) - 1;
    term_pool_set_box(pool, launch->box);
    const Term *thread = term_coordinate(pool, 0);
    Term load = {TERM_LOAD, source->sort, 8 * source->element_bytes, (int64_t)from.array};
    const Term *value =
        is_fill ? fill_value(&lifter, target)
                : term_load_like(pool, &load, term_plus(pool, thread, (int64_t)(from.offset_bytes / element_bytes)));

    const Term *index = term_plus(pool, thread, (int64_t)(to.offset_bytes / element_bytes));
    LIST_PUSH(lifted->arena, launch->stores, (LiftedStore){to.array, index, term_truth(pool, true), value});
}
