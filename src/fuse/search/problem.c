/* The cache of group costs, the ordering of groups, the exact search, and a quick one. */
#include <math.h>
#include <stdlib.h>

#include "fuse/search/search.h"

enum { MOST_REFUSALS = 2, MERGE_DISTANCE = 4 };

typedef struct {
    Set group; /* empty in a free slot */
    double cost;
} CostEntry;

struct CostCache {
    CostEntry *entries;
    size_t count, capacity;
};

Problem problem_new(Arena *arena, size_t count, void *context, double (*cost)(void *context, Set group)) {
    Problem problem = {arena,
                       count,
                       NEW_ARRAY(arena, const char *, count + 1),
                       NEW_ARRAY(arena, Set, count + 1),
                       NEW_ARRAY(arena, Set, count + 1),
                       NEW_ARRAY(arena, Set, count + 1),
                       context,
                       cost,
                       .cache = NEW(arena, struct CostCache)};

    for (size_t i = 0; i < count; i++)
        problem.home[i] = set_of(i);
    return problem;
}

static CostEntry *find_entry(const struct CostCache *cache, Set group) {
    uint64_t hash = 0;
    for (int i = 0; i < SET_WORDS; i++) {
        hash ^= group.words[i];
        hash = next_random(&hash);
    }

    for (;; hash++) {
        CostEntry *entry = &cache->entries[hash & (cache->capacity - 1)];
        if (set_is_empty(entry->group) || set_equal(entry->group, group))
            return entry;
    }
}

double group_cost(Problem *problem, Set group) {
    struct CostCache *cache = problem->cache;
    if (2 * cache->count >= cache->capacity) {
        struct CostCache old = *cache;
        cache->capacity = MAX(1024, 4 * old.capacity);
        cache->entries = NEW_ARRAY(problem->arena, CostEntry, cache->capacity);
        for (size_t i = 0; i < old.capacity; i++)
            if (!set_is_empty(old.entries[i].group))
                *find_entry(cache, old.entries[i].group) = old.entries[i];
    }

    CostEntry *entry = find_entry(cache, group);
    if (set_is_empty(entry->group)) {
        *entry = (CostEntry){group, problem->cost(problem->context, group)};
        cache->count++;
    }
    return entry->cost;
}

Partition unfused_partition(Problem *problem) {
    Partition partition = {0};
    for (size_t i = 0; i < problem->count; i = set_last(problem->home[i]) + 1) {
        LIST_PUSH(problem->arena, partition.groups, problem->home[i]);
        partition.cost += group_cost(problem, problem->home[i]);
    }
    return partition;
}

bool partition_order(Problem *problem, Partition *partition) {
    Set done = {{0}}, *groups = partition->groups.items;
    partition->cost = 0;
    for (size_t next = 0; next < partition->groups.count; next++) {
        size_t chosen = SIZE_MAX;
        for (size_t i = next; i < partition->groups.count; i++) {
            bool is_ready = true;
            SET_EACH (unit, groups[i])
                is_ready &= set_within(problem->before[unit], set_union(done, groups[i]));
            if (is_ready && (chosen == SIZE_MAX || set_next(groups[i], 0) < set_next(groups[chosen], 0)))
                chosen = i;
        }

        if (chosen == SIZE_MAX)
            return false;

        Set group = groups[chosen];
        groups[chosen] = groups[next];
        groups[next] = group;
        done = set_union(done, group);
        partition->cost += group_cost(problem, group);
    }
    return true;
}

/* Builds the best way to run each set that holds all of its own predecessors, from the smaller such sets. Groups that
 * are added in this way can always be ordered. */
Partition search_exactly(Problem *problem) {
    size_t sets = (size_t)1 << problem->count;
    double *best = NEW_ARRAY(problem->arena, double, sets);
    size_t *last = NEW_ARRAY(problem->arena, size_t, sets);

    for (size_t set = 1; set < sets; set++) {
        bool is_closed = true;
        for (size_t unit = 0; unit < problem->count; unit++)
            is_closed &= !(set >> unit & 1) || !(problem->before[unit].words[0] & ~set);

        best[set] = INFINITY;
        for (size_t group = set; is_closed && group; group = (group - 1) & set) {
            if (!isfinite(best[set ^ group]))
                continue;
            double cost = best[set ^ group] + group_cost(problem, (Set){{group}});
            if (cost < best[set]) {
                best[set] = cost;
                last[set] = group;
            }
        }
    }

    Partition partition = {0};
    for (size_t set = sets - 1; set; set ^= last[set])
        LIST_PUSH(problem->arena, partition.groups, (Set){{last[set]}});
    partition_order(problem, &partition);
    return partition;
}

/* Returns whether some two groups were cheaper as one. */
static bool merge_one_pair(Problem *problem, Partition *partition) {
    size_t count = partition->groups.count;
    for (size_t second = 1; second < count; second++)
        for (size_t first = second; first-- && second - first <= MERGE_DISTANCE;) {
            Partition merged = {0};
            const Set *groups = partition->groups.items;
            for (size_t i = 0; i < count; i++)
                if (i != second)
                    LIST_PUSH(problem->arena, merged.groups,
                              i == first ? set_union(groups[first], groups[second]) : groups[i]);

            if (partition_order(problem, &merged) && merged.cost < partition->cost * (1 - 1e-9)) {
                *partition = merged;
                return true;
            }
        }
    return false;
}

Partition search_in_order(Problem *problem) {
    double *best = NEW_ARRAY(problem->arena, double, problem->count + 1);
    size_t *starts = NEW_ARRAY(problem->arena, size_t, problem->count + 1);
    for (size_t end = 1; end <= problem->count; end++) {
        best[end] = INFINITY;
        for (size_t start = end, refusals = 0; start-- && refusals < MOST_REFUSALS;) {
            double cost = group_cost(problem, set_without(set_below(end), set_below(start)));
            refusals = isfinite(cost) ? 0 : refusals + 1;
            if (best[start] + cost < best[end]) {
                best[end] = best[start] + cost;
                starts[end] = start;
            }
        }
    }

    Partition partition = {0};
    for (size_t end = problem->count; end; end = starts[end])
        LIST_PUSH(problem->arena, partition.groups, set_without(set_below(end), set_below(starts[end])));
    partition_order(problem, &partition);

    while (merge_one_pair(problem, &partition))
        continue;
    return partition;
}
