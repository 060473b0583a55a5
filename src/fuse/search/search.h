/* The partitioning problem: put units into groups that can be ordered, at the least total cost. */
#ifndef LATHE_FUSE_SEARCH_SEARCH_H
#define LATHE_FUSE_SEARCH_SEARCH_H

#include "base/scramble.h"
#include "base/text.h"
#include "fuse/set.h"

enum { EXACT_LIMIT = 12 };

typedef struct {
    Arena *arena;
    size_t count;
    const char **names;
    Set *before;  /* for each unit, those that must not run after it; all have lower numbers */
    Set *related; /* those that share an array with it */
    Set *home;    /* the consecutive units of its launch, which as a group are always allowed */
    void *context;
    double (*cost)(void *context, Set group); /* infinite for a group that is not allowed */
    bool has_dear_costs;                      /* pricing a group takes milliseconds */
    struct CostCache *cache;
} Problem;

typedef struct {
    LIST(Set) groups; /* in an order in which they can run */
    double cost;
} Partition;

/* Allocates the tables. At first each unit is a launch of its own. */
Problem problem_new(Arena *arena, size_t count, void *context, double (*cost)(void *context, Set group));
double group_cost(Problem *problem, Set group);
Partition unfused_partition(Problem *problem);
/* Sorts the groups and sums their costs. Returns false if they depend on each other in a circle. */
bool partition_order(Problem *problem, Partition *partition);
/* For at most EXACT_LIMIT units. */
Partition search_exactly(Problem *problem);
/* The best groups of consecutive units, which are then merged in pairs while that pays. It asks for far fewer costs
 * than the genetic search. A group stops growing once it has twice in a row not been allowed. */
Partition search_in_order(Problem *problem);

/* A negative limit is none. */
typedef struct {
    int64_t population_size, tournament_size, generation_limit, evaluation_limit, seed;
    double offspring_percentage, epsilon, optimal_percentage_limit, guidance_threshold;
    double crossover_rate, first_mutation_rate, last_mutation_rate;
    int64_t stops_at_optimum;
} GeneticSettings;

/* A fixed seed, and a search that is over in seconds. */
extern const GeneticSettings usual_genetic_settings;

/* Fitness is the projected speedup over the unfused program. */
typedef struct {
    int64_t number, evaluations;
    double best_fitness, mean_fitness, worst_fitness;
    double optimal_percentage; /* negative where the optimum is not known */
    const char *bias; /* for pairs of related units: 1 if most individuals group them, 0 if few do, else a dot */
    Partition best;
    const char *stop_reason; /* in the last generation */
} Generation;

typedef void GenerationObserver(void *context, const Generation *generation);

/* `optimum` is the least cost where that is known, else 0; only the statistics and stop tests use it. */
Partition search_genetically(Problem *problem, const GeneticSettings *settings, double optimum,
                             GenerationObserver *observer, void *context);

/* Exactly where the problem is small enough and nobody is watching. Otherwise genetically, or in order if the costs are
 * dear. */
Partition search_best(Problem *problem, const GeneticSettings *settings, GenerationObserver *observer, void *context);

static inline size_t random_below(uint64_t *state, size_t end) {
    return end ? (size_t)(next_random(state) % end) : 0;
}
static inline bool random_chance(uint64_t *state, double probability) {
    return (double)(next_random(state) >> 11) * 0x1p-53 < probability;
}

#endif
