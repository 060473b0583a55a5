/* The searches against each other, the projection, polynomials, and the two small parsers. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>
#undef fail /* the name of a function of ours */

#include "fuse/compat/logga.h"
#include "fuse/graph/dot.h"
#include "fuse/region/poly.h"

/* The least cost over every way to put the units from `unit` on into the groups, or into new ones. */
static double enumerate(Problem *problem, Set *groups, size_t count, size_t unit) {
    if (unit == problem->count) {
        Set ordered[EXACT_LIMIT];
        memcpy(ordered, groups, count * sizeof *groups);
        Partition partition = {{ordered, count}};
        return partition_order(problem, &partition) ? partition.cost : INFINITY;
    }
    double best = INFINITY;
    groups[count] = (Set){{0}};
    for (size_t i = 0; i <= count; i++) {
        set_add(&groups[i], unit);
        best = fmin(best, enumerate(problem, groups, MAX(count, i + 1), unit + 1));
        groups[i] = set_without(groups[i], set_of(unit));
    }
    return best;
}

static void the_exact_search_matches_enumeration(void **state) {
    (void)state;
    for (uint64_t seed = 0; seed < 40; seed++) {
        Arena arena = {0};
        Set groups[EXACT_LIMIT + 1];
        Problem problem =
            generated_problem(&arena, 2 + seed % 7, seed, fitness_functions[seed % FITNESS_FUNCTION_COUNT]);
        assert_true(fabs(search_exactly(&problem).cost / enumerate(&problem, groups, 0, 0) - 1) < 1e-12);
        arena_free(&arena);
    }
}

static void the_genetic_search_finds_the_optimum(void **state) {
    (void)state;
    enum { PROBLEMS = 200 };
    int found = 0;
    for (uint64_t seed = 0; seed < PROBLEMS; seed++) {
        Arena arena = {0};
        Problem problem = generated_problem(&arena, 8 + seed % 5, seed, lathe_model);
        LoggaParameters parameters = fusion_parameters();
        Partition partition = search_genetically(&problem, &parameters.genetic, 0, NULL, NULL);
        assert_true(partition_order(&problem, &partition));
        found += partition.cost <= search_exactly(&problem).cost * (1 + 1e-12);
        arena_free(&arena);
    }
    print_message("optimal in %d of %d problems\n", found, PROBLEMS);
    assert_true(found >= 0.95 * PROBLEMS);
}

static void the_papers_example_is_reproduced(void **state) {
    (void)state;
    DeviceInfo kepler = {.multiprocessors = 14, .memory_bytes_per_second = 202e9};
    assert_true(fabs(sc14_gflops(&kepler, (Sc14Kernel){86, 128, 32, 32, 64, 2}) - 29.7) < 0.05);
}

static const Poly *random_poly(Algebra *algebra, const Poly *const *atoms, uint64_t *seed) {
    const Poly *sum = poly_number(algebra, 0);
    for (size_t terms = 1 + random_below(seed, 4); terms; terms--) {
        const Poly *term = poly_number(algebra, (int64_t)random_below(seed, 19) - 9);
        for (size_t factors = random_below(seed, 3); factors; factors--)
            term = poly_multiply(algebra, term, atoms[random_below(seed, 3)]);
        sum = poly_add(algebra, sum, term);
    }
    return sum;
}

static void division_is_an_identity(void **state) {
    (void)state;
    Arena arena = {0};
    Algebra algebra = {&arena};
    const Poly *atoms[3];
    for (int i = 0; i < 3; i++)
        atoms[i] = poly_new_atom(&algebra, (Atom){ATOM_SYMBOL, "n", .estimate = 7 + 4 * i});
    for (uint64_t seed = 1, round = 0; round < 2000; round++) {
        const Poly *a = random_poly(&algebra, atoms, &seed), *b = random_poly(&algebra, atoms, &seed), *remainder;
        const Poly *quotient = poly_divide(&algebra, a, b, &remainder), *product = poly_multiply(&algebra, a, b);
        assert_ptr_equal(poly_add(&algebra, poly_multiply(&algebra, quotient, b), remainder), a);
        assert_true(product->estimate == a->estimate * b->estimate);
        if (b->count)
            assert_ptr_equal(poly_divide(&algebra, product, b, &remainder), a);
    }
    arena_free(&arena);
}

static void damaged_files_parse_or_get_an_error(void **state) {
    (void)state;
    static const char *const samples[] = {"epsilon = .5 # half\noutputFile = \"/a b\"\nrandSeed=time\n",
                                          "digraph g { lathe=1; /* c */ \"1:a\" -> b -> c [fuse=never, x=\"\\\"\"]; }"};
    for (uint64_t seed = 1, round = 0; round < 4000; round++) {
        Arena arena = {0};
        char *text = arena_strdup(&arena, samples[round % 2]);
        for (size_t edits = round < 2 ? 0 : 1 + random_below(&seed, 3); edits; edits--)
            text[random_below(&seed, strlen(samples[round % 2]))] = "\"\\[]{}=#/*->\n 9"[random_below(&seed, 16)];
        Error err = {0};
        LoggaParameters parameters = default_parameters();
        DotGraph graph = {0};
        bool ok = round % 2 ? dot_parse(&arena, "f", text, &graph, &err)
                            : parameters_parse(&arena, "f", text, &parameters, &err);
        assert_true(ok || (err.status == STATUS_BAD_INPUT && starts_with(err.message, "f:")));
        if (round == 0)
            assert_true(ok && parameters.genetic.epsilon == 0.5 && equal(parameters.output_stem, "/a b"));
        if (round == 1)
            assert_true(ok && graph.edges.count == 2 &&
                        equal(map_get(&graph.edges.items[1].attributes, "fuse"), "never"));
        arena_free(&arena);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_exact_search_matches_enumeration), cmocka_unit_test(the_genetic_search_finds_the_optimum),
        cmocka_unit_test(the_papers_example_is_reproduced),     cmocka_unit_test(division_is_an_identity),
        cmocka_unit_test(damaged_files_parse_or_get_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
