/* LOGGA: a grouped genetic algorithm. A gene is a group, and an individual a list of groups in an order in which they
 * can run. Every operator keeps that order valid and every group allowed, so no individual needs a penalty. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "fuse/search/search.h"

enum { LONGEST_RUN = 32, REBUILT_UNITS = 12, MOST_MISSES = 6, MOST_INHERITED_GENES = 3 };

typedef struct {
    Set units, before;
    double cost;
} Gene;

typedef struct {
    Gene *genes;
    size_t count;
    double cost;
} Individual;

typedef struct {
    Problem *problem;
    const GeneticSettings *settings;
    uint64_t random;
    Set *atoms; /* for each unit, the least group that may hold it */
    Gene *spare;
    Individual *population, *offspring;
    size_t size, offspring_count;
    int64_t evaluations;
} GeneticSearch;

const GeneticSettings usual_genetic_settings = {
    .population_size = 100,
    .tournament_size = 2,
    .generation_limit = 200,
    .evaluation_limit = -1,
    .seed = 1,
    .offspring_percentage = 50,
    .epsilon = -1,
    .optimal_percentage_limit = -1,
    .guidance_threshold = 0.3,
    .crossover_rate = 0.5,
    .first_mutation_rate = 0.3,
    .last_mutation_rate = 0.5,
};

static Gene make_gene(GeneticSearch *search, Set units) {
    Gene gene = {units, .cost = group_cost(search->problem, units)};
    SET_EACH (unit, units)
        gene.before = set_union(gene.before, search->problem->before[unit]);
    return gene;
}

static void copy_individual(Individual *to, const Individual *from) {
    memcpy(to->genes, from->genes, from->count * sizeof(Gene));
    to->count = from->count;
    to->cost = from->cost;
}

static void evaluate(GeneticSearch *search, Individual *individual) {
    individual->cost = 0;
    for (size_t i = 0; i < individual->count; i++)
        individual->cost += individual->genes[i].cost;
    search->evaluations++;
}

static size_t gene_of(const Individual *individual, size_t unit) {
    size_t index = 0;
    while (!set_has(individual->genes[index].units, unit))
        index++;
    return index;
}

static size_t random_member(GeneticSearch *search, Set set) {
    size_t member = set_next(set, 0);
    for (size_t skipped = random_below(&search->random, set_count(set)); skipped; skipped--)
        member = set_next(set, member + 1);
    return member;
}

/* Merges the groups that hold `wanted`, with all that lie on a path between them, unless that adds more than
 * `tolerance` to the cost. */
static bool merge(GeneticSearch *search, Individual *individual, Set wanted, double tolerance) {
    Gene *genes = individual->genes;
    Set later = {{0}}, earlier = {{0}}, merged = {{0}};
    for (size_t i = 0; i < individual->count; i++)
        if (set_meets(genes[i].units, wanted) || set_meets(genes[i].before, later))
            later = set_union(later, genes[i].units);

    double old_cost = 0;
    size_t parts = 0;
    for (size_t i = individual->count; i--;)
        if (set_meets(genes[i].units, later) &&
            (set_meets(genes[i].units, wanted) || set_meets(genes[i].units, earlier))) {
            earlier = set_union(earlier, genes[i].before);
            merged = set_union(merged, genes[i].units);
            old_cost += genes[i].cost;
            parts++;
        }

    double cost = parts > 1 ? group_cost(search->problem, merged) : INFINITY;
    if (!isfinite(cost) || cost - old_cost >= tolerance)
        return false;

    size_t count = 0, deferred = 0, last = 0;
    for (size_t i = 0; i < individual->count; i++)
        if (set_meets(genes[i].units, merged))
            last = i;
    for (size_t i = 0; i < individual->count; i++)
        if (i > last || (set_meets(genes[i].units, later) && !set_meets(genes[i].units, merged)))
            search->spare[deferred++] = genes[i];
        else if (!set_meets(genes[i].units, merged))
            genes[count++] = genes[i];

    genes[count++] = make_gene(search, merged);
    memcpy(genes + count, search->spare, deferred * sizeof(Gene));
    individual->count = count + deferred;
    return true;
}

/* Adds `units` as one group if that is allowed, and as its atoms otherwise. */
static size_t add_piece(GeneticSearch *search, Set units, bool keeps_whole, size_t count) {
    if (keeps_whole && !set_is_empty(units) && isfinite(group_cost(search->problem, units))) {
        search->spare[count++] = make_gene(search, units);
        return count;
    }

    for (; !set_is_empty(units); units = set_without(units, search->atoms[set_next(units, 0)]))
        search->spare[count++] = make_gene(search, search->atoms[set_next(units, 0)]);
    return count;
}

/* `first` must hold all of its predecessors within the group. If it is empty, the group splits into its atoms. */
static void split_gene(GeneticSearch *search, Individual *individual, size_t index, Set first) {
    Gene *gene = &individual->genes[index];
    size_t count = add_piece(search, first, true, 0);
    count = add_piece(search, set_without(gene->units, first), count > 0, count);

    memmove(gene + count, gene + 1, (individual->count - index - 1) * sizeof(Gene));
    memcpy(gene, search->spare, count * sizeof(Gene));
    individual->count += count - 1;
}

/* Cuts a unit's group just after it or just before it. Large groups have more units, and so are cut more often. */
static Set split_at_random(GeneticSearch *search, Individual *individual) {
    size_t unit = random_below(&search->random, search->problem->count), index = gene_of(individual, unit);
    Set group = individual->genes[index].units, side = search->atoms[unit];
    bool takes_earlier = random_chance(&search->random, 0.5);

    for (Set known = {{0}}; !set_equal(known, side);) {
        known = side;
        SET_EACH (member, group) {
            Set before = set_common(search->problem->before[member], group);
            if (takes_earlier && set_has(side, member))
                side = set_union(side, set_union(before, search->atoms[member]));
            else if (!takes_earlier && set_meets(before, side))
                side = set_union(side, search->atoms[member]);
        }
    }

    split_gene(search, individual, index, takes_earlier ? side : set_without(group, side));
    return side;
}

static bool merge_with_related(GeneticSearch *search, Individual *individual, size_t unit, double tolerance) {
    Set own = individual->genes[gene_of(individual, unit)].units,
        related = set_without(search->problem->related[unit], own);
    /* Units that share nothing still save a launch. */
    if (set_is_empty(related) || random_chance(&search->random, 0.1))
        related = set_without(set_below(search->problem->count), own);

    return !set_is_empty(related) &&
           merge(search, individual, set_union(own, set_of(random_member(search, related))), tolerance);
}

static void place_orphans(GeneticSearch *search, Individual *individual, Set orphans) {
    for (size_t tries = 2 * set_count(orphans); tries; tries--)
        merge_with_related(search, individual, random_member(search, orphans), 0);
}

static void cross(GeneticSearch *search, Individual *child, const Individual *donor) {
    size_t first = random_below(&search->random, donor->count),
           end = first + 1 + random_below(&search->random, MOST_INHERITED_GENES);
    Set orphans = {{0}};

    for (const Gene *gene = donor->genes + first; gene < donor->genes + MIN(end, donor->count); gene++) {
        for (size_t i = child->count; i--;)
            if (set_meets(child->genes[i].units, gene->units) && !set_within(child->genes[i].units, gene->units)) {
                orphans = set_union(orphans, child->genes[i].units);
                split_gene(search, child, i, (Set){{0}});
            }

        merge(search, child, gene->units, INFINITY);
        orphans = set_without(orphans, gene->units);
    }

    place_orphans(search, child, orphans);
}

/* Joins runs of consecutive groups in the best way. This finds large groups that no chain of good merges leads to. */
static void join_runs(GeneticSearch *search, Individual *individual) {
    double best[SET_CAPACITY + 1] = {0};
    size_t start[SET_CAPACITY + 1] = {0}, count = 0;
    for (size_t end = 1; end <= individual->count; end++) {
        Set run = {{0}};
        best[end] = INFINITY;
        for (size_t first = end, misses = 0; first-- && misses < MOST_MISSES;) {
            if (first + 1 < end && set_count(run) >= LONGEST_RUN)
                break;
            run = set_union(run, individual->genes[first].units);
            double cost = best[first] + group_cost(search->problem, run);
            /* Once runs are illegal, or far worse than their parts, longer ones seldom do better. */
            misses = cost - best[first] < 2 * (best[end] - best[first]) ? 0 : misses + 1;
            if (cost < best[end]) {
                best[end] = cost;
                start[end] = first;
            }
        }
    }

    for (size_t end = individual->count; end; end = start[end]) {
        Set run = {{0}};
        for (size_t i = start[end]; i < end; i++)
            run = set_union(run, individual->genes[i].units);
        search->spare[count++] = make_gene(search, run);
    }

    for (individual->count = 0; count;)
        individual->genes[individual->count++] = search->spare[--count];
}

/* Puts the groups in another valid order, which tends to have a group next to the groups that it feeds. */
static void shuffle(GeneticSearch *search, Individual *individual) {
    Set done = set_below(search->problem->count), recent = {{0}};
    Gene *genes = individual->genes;
    for (size_t i = 0; i < individual->count; i++)
        done = set_without(done, genes[i].units);

    for (size_t next = 0; next < individual->count; next++) {
        size_t chosen = next, weights = 0;
        for (size_t i = next; i < individual->count; i++) {
            if (!set_within(genes[i].before, set_union(done, genes[i].units)))
                continue;
            size_t weight = set_meets(genes[i].before, recent) ? 8 : 1;
            weights += weight;
            if (random_below(&search->random, weights) < weight)
                chosen = i;
        }

        Gene gene = genes[chosen];
        genes[chosen] = genes[next];
        genes[next] = gene;
        recent = gene.units;
        done = set_union(done, recent);
    }
}

/* Escapes from a local optimum: splits a few neighbouring groups, and joins their units again in another order. */
static void rebuild(GeneticSearch *search, Individual *individual) {
    size_t first = random_below(&search->random, individual->count), units = 0, end = first;
    while (end < individual->count && units < REBUILT_UNITS)
        units += set_count(individual->genes[end++].units);
    while (first && units < REBUILT_UNITS)
        units += set_count(individual->genes[--first].units);

    size_t after = individual->count - end;
    for (size_t i = end; i-- > first;)
        split_gene(search, individual, i, (Set){{0}});

    Individual window = {individual->genes + first, individual->count - after - first};
    shuffle(search, &window);
    join_runs(search, &window);

    memmove(window.genes + window.count, individual->genes + individual->count - after, after * sizeof(Gene));
    individual->count = first + window.count + after;
}

static void first_population(GeneticSearch *search) {
    Problem *problem = search->problem;
    for (size_t i = 0; i < search->size; i++) {
        Individual *individual = &search->population[i];
        for (size_t unit = 0; unit < problem->count; unit = set_last(individual->genes[individual->count++].units) + 1)
            individual->genes[individual->count] = make_gene(search, (i ? search->atoms : problem->home)[unit]);

        /* The first stays unfused, and a few follow the program's order. The rest fit units in at random. */
        if (i > 1 && i < 4)
            shuffle(search, individual);
        if (i && i < 4)
            join_runs(search, individual);
        for (size_t tries = i < 4 ? 0 : MIN(2 * problem->count, 60 + problem->count / 2); tries; tries--)
            merge_with_related(search, individual, random_below(&search->random, problem->count),
                               random_chance(&search->random, 0.1) ? INFINITY : 0);

        evaluate(search, individual);
    }
}

static int by_cost(const void *first, const void *second) {
    const Individual *a = first, *b = second;
    if (a->cost != b->cost)
        return (a->cost > b->cost) - (a->cost < b->cost);
    return (a->genes > b->genes) - (a->genes < b->genes);
}

/* The population is sorted, so the lowest index wins. */
static const Individual *tournament(GeneticSearch *search) {
    size_t winner = search->size - 1;
    for (int64_t i = 0; i < search->settings->tournament_size; i++) {
        size_t contestant = random_below(&search->random, search->size);
        winner = MIN(winner, contestant);
    }
    return &search->population[winner];
}

static bool is_out_of_evaluations(const GeneticSearch *search) {
    return search->settings->evaluation_limit >= 0 && search->evaluations >= search->settings->evaluation_limit;
}

static void breed(GeneticSearch *search, int64_t generation) {
    const GeneticSettings *settings = search->settings;
    double progress = settings->generation_limit > 0 ? (double)generation / (double)settings->generation_limit : 0;
    double rate =
        settings->first_mutation_rate + progress * (settings->last_mutation_rate - settings->first_mutation_rate);

    size_t born = 0;
    for (; born < search->offspring_count && !is_out_of_evaluations(search); born++) {
        Individual *child = &search->offspring[born];
        copy_individual(child, tournament(search));

        if (random_chance(&search->random, settings->crossover_rate))
            cross(search, child, tournament(search));
        if (random_chance(&search->random, rate))
            place_orphans(search, child, split_at_random(search, child));
        if (random_chance(&search->random, rate))
            merge_with_related(search, child, random_below(&search->random, search->problem->count), INFINITY);
        if (!born)
            rebuild(search, child);

        evaluate(search, child);
    }

    for (size_t i = 0; i < born; i++)
        copy_individual(&search->population[search->size - 1 - i], &search->offspring[i]);
}

/* Sets the bias line. Returns whether every pair is together, or apart, in nearly all individuals. */
static bool measure_bias(const GeneticSearch *search, char *bias) {
    bool has_converged = search->settings->epsilon >= 0;
    for (size_t unit = 1; unit < search->problem->count; unit++) {
        size_t partner = set_last(set_common(search->problem->related[unit], set_below(unit))), together = 0;
        if (partner == SET_CAPACITY)
            continue;

        for (const Individual *individual = search->population; individual < search->population + search->size;
             individual++)
            together += set_has(individual->genes[gene_of(individual, unit)].units, partner);

        double share = (double)together / (double)search->size, threshold = search->settings->guidance_threshold;
        *bias = '.';
        if (share < threshold)
            *bias = '0';
        else if (share > 1 - threshold)
            *bias = '1';
        bias++;
        has_converged &= fmin(share, 1 - share) <= search->settings->epsilon;
    }

    *bias = '\0';
    return has_converged;
}

static void describe(GeneticSearch *search, double baseline, double optimum, char *bias, Generation *generation) {
    const GeneticSettings *settings = search->settings;
    size_t optimal = 0;
    generation->mean_fitness = 0;
    for (size_t i = 0; i < search->size; i++) {
        generation->mean_fitness += baseline / search->population[i].cost / (double)search->size;
        optimal += search->population[i].cost <= optimum * (1 + 1e-9);
    }

    generation->evaluations = search->evaluations;
    generation->best_fitness = baseline / search->population[0].cost;
    generation->worst_fitness = baseline / search->population[search->size - 1].cost;
    generation->optimal_percentage = optimum > 0 ? 100.0 * (double)optimal / (double)search->size : -1;

    generation->best.groups.count = 0;
    for (size_t i = 0; i < search->population[0].count; i++)
        LIST_PUSH(search->problem->arena, generation->best.groups, search->population[0].genes[i].units);
    partition_order(search->problem, &generation->best);

    bool has_converged = measure_bias(search, bias);
    const struct {
        bool applies;
        const char *reason;
    } stops[] = {
        {settings->optimal_percentage_limit >= 0 &&
             generation->optimal_percentage >= settings->optimal_percentage_limit,
         "enough individuals are optimal"},
        {settings->stops_at_optimum && optimal, "the optimum was found"},
        {has_converged, "the population has converged to within epsilon"},
        {settings->generation_limit >= 0 && generation->number >= settings->generation_limit,
         "the limit of generations was reached"},
        {is_out_of_evaluations(search), "the limit of fitness evaluations was reached"},
    };

    for (size_t i = 0; i < COUNT(stops) && !generation->stop_reason; i++)
        if (stops[i].applies)
            generation->stop_reason = stops[i].reason;
}

Partition search_genetically(Problem *problem, const GeneticSettings *settings, double optimum,
                             GenerationObserver *observer, void *context) {
    Arena scratch = {0};
    GeneticSearch search = {problem, settings, (uint64_t)settings->seed, NEW_ARRAY(&scratch, Set, problem->count),
                            NEW_ARRAY(&scratch, Gene, problem->count + 1)};
    search.size = (size_t)settings->population_size;
    search.offspring_count =
        (size_t)fmax(1, fmin((double)search.size - 1, (double)search.size * settings->offspring_percentage / 100));

    size_t total = search.size + search.offspring_count;
    search.population = NEW_ARRAY(&scratch, Individual, total);
    search.offspring = search.population + search.size;
    Gene *genes = NEW_ARRAY(&scratch, Gene, total * problem->count);
    for (size_t i = 0; i < total; i++)
        search.population[i].genes = genes + i * problem->count;

    for (size_t unit = 0; unit < problem->count; unit++) {
        search.atoms[unit] = set_of(unit);
        SET_EACH (sibling, problem->home[unit])
            if (!isfinite(group_cost(problem, set_of(sibling))))
                search.atoms[unit] = problem->home[unit];
    }

    first_population(&search);
    double baseline = search.population[0].cost;
    char bias[SET_CAPACITY + 1];
    Generation generation = {.bias = bias};

    for (;; generation.number++) {
        qsort(search.population, search.size, sizeof(Individual), by_cost);
        describe(&search, baseline, optimum, bias, &generation);
        if (observer)
            observer(context, &generation);
        if (generation.stop_reason)
            break;
        breed(&search, generation.number);
    }

    arena_free(&scratch);
    return generation.best;
}
