/* What follows from the description of a step alone. */
#include "fuse/deep/step.h"

#include <stdlib.h>
#include <string.h>

bool deep_offsets_equal(DeepOffset a, DeepOffset b) {
    return !memcmp(a.along, b.along, sizeof a.along);
}

void deep_offsets_add(Arena *arena, DeepOffsets *offsets, DeepOffset offset) {
    LIST_EACH (known, *offsets)
        if (deep_offsets_equal(*known, offset))
            return;
    LIST_PUSH(arena, *offsets, offset);
}

static bool is_written(const DeepStep *step, size_t field) {
    LIST_EACH (stage, step->stages)
        LIST_EACH (write, stage->writes)
            if (write->field == field)
                return true;
    return false;
}

bool deep_field_changes(const DeepStep *step, size_t field) {
    size_t role = field;
    do {
        if (is_written(step, role))
            return true;
        role = step->fields.items[role].next_role;
    } while (role != field);
    return false;
}

bool deep_field_is_overwritten(const DeepStep *step, size_t field) {
    LIST_EACH (stage, step->stages) {
        LIST_EACH (read, stage->reads)
            if (read->field == field)
                return false;
        LIST_EACH (write, stage->writes)
            if (write->field == field && write->always_happens_inside)
                return true;
    }
    return false;
}

bool deep_has_pickers(const DeepStep *step) {
    LIST_EACH (stage, step->stages)
        LIST_EACH (read, stage->reads)
            if (read->picker)
                return true;
    return false;
}

int deep_stage_picks(const DeepStage *stage) {
    int picks = 0;
    LIST_EACH (read, stage->reads)
        if (read->picker)
            picks += (int)read->at_edges.count - 1;
    return picks;
}

int deep_point_bytes(const DeepStep *step) {
    int bytes = 0;
    for (size_t field = 0; field < step->fields.count; field++)
        if (!deep_field_is_overwritten(step, field))
            bytes += step->fields.items[field].element_bytes * (deep_field_changes(step, field) ? 2 : 1);
    return bytes;
}

int deep_reach(const DeepStep *step, int axis) {
    int reach = 0;
    LIST_EACH (stage, step->stages)
        LIST_EACH (read, stage->reads) {
            if (read->happens_inside)
                reach = MAX(reach, abs(read->inside.along[axis]));
            LIST_EACH (offset, read->at_edges)
                reach = MAX(reach, abs(offset->along[axis]));
        }
    return reach;
}
