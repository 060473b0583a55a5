#include "fuse/graph/dataflow.h"

bool dataflow_has_hazard(const Dataflow *flow, size_t array, size_t earlier, size_t later, Hazard hazard) {
    const FlowArray *used = &flow->arrays.items[array];
    Set first = hazard == WRITE_AFTER_READ ? used->readers : used->writers;
    Set second = hazard == READ_AFTER_WRITE ? used->readers : used->writers;
    if (!set_has(first, earlier) || !set_has(second, later))
        return false;
    return !flow->may_meet || flow->may_meet(flow->context, array, earlier, later, hazard);
}

static bool must_precede(const Dataflow *flow, size_t earlier, size_t later) {
    for (size_t array = 0; array < flow->arrays.count; array++)
        for (Hazard hazard = 0; hazard < HAZARD_KINDS; hazard++)
            if (dataflow_has_hazard(flow, array, earlier, later, hazard))
                return true;
    return false;
}

Set dataflow_before(const Dataflow *flow, size_t unit) {
    Set before = flow->also_before[unit];
    SET_EACH (earlier, set_common(flow->units, set_below(unit)))
        if (must_precede(flow, earlier, unit))
            set_add(&before, earlier);
    return before;
}

static Set sharing_an_array(const Dataflow *flow, Set units) {
    Set sharing = {{0}};
    LIST_EACH (array, flow->arrays) {
        Set users = set_union(array->readers, array->writers);
        if (set_meets(users, units))
            sharing = set_union(sharing, users);
    }
    return sharing;
}

Problem dataflow_problem(const Dataflow *flow, UnitSets wholes, void *context,
                         double (*cost)(void *context, Set group)) {
    Problem problem = problem_new(flow->arena, wholes.count, context, cost);
    for (size_t i = 0; i < wholes.count; i++) {
        Set before = {{0}}, sharing = sharing_an_array(flow, wholes.items[i]);
        SET_EACH (unit, wholes.items[i])
            before = set_union(before, dataflow_before(flow, unit));

        problem.names[i] = flow->names[set_next(wholes.items[i], 0)];
        for (size_t other = 0; other < wholes.count; other++) {
            if (other < i && set_meets(before, wholes.items[other]))
                set_add(&problem.before[i], other);
            if (other != i && set_meets(sharing, wholes.items[other]))
                set_add(&problem.related[i], other);
        }
    }
    return problem;
}
