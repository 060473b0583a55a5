/* Chooses the search that suits a problem. */
#include "fuse/search/search.h"

enum { DEAR_EXACT_LIMIT = 8 };

Partition search_best(Problem *problem, const GeneticSettings *settings, GenerationObserver *observer, void *context) {
    bool is_small = problem->count <= (problem->has_dear_costs ? DEAR_EXACT_LIMIT : EXACT_LIMIT);
    Partition exact = is_small ? search_exactly(problem) : (Partition){0};
    if (exact.groups.count && !observer)
        return exact;

    if (problem->has_dear_costs)
        return search_in_order(problem);
    return search_genetically(problem, settings, exact.cost, observer, context);
}
