/* A made-up program: each kernel writes an array of its own from a few recent ones, some through a stencil. It is
 * priced as real ones are, with recomputation and dead intermediates, but has no source to prove things about. */
#include <math.h>

#include "fuse/compat/logga.h"

enum { POINTS = 1 << 24, INPUT_ARRAYS = 6, RECENT = 8, MOST_REACH = 3 };

typedef struct {
    Set inputs;            /* arrays that no kernel writes */
    Set sources, stencils; /* kernels whose results it reads; those of them that it reads at neighbours */
    Set readers;
    double flops;
    bool is_output;
} MadeKernel;

typedef struct {
    MadeKernel *kernels;
    CostModel *model;
    Gpu gpu;
} MadeProgram;

static Workload made_workload(const MadeProgram *program, Set group) {
    Workload workload = {.points = POINTS, .registers = 24, .block_threads = 256};
    Set inputs = {{0}}, sources = {{0}};
    int reach[SET_CAPACITY] = {0};

    for (Set rest = group; !set_is_empty(rest); rest = set_without(rest, set_of(set_last(rest)))) {
        size_t number = set_last(rest);
        const MadeKernel *kernel = &program->kernels[number];
        double copies = 1 + 2 * reach[number] * (reach[number] + 1);
        double loads =
            (double)(set_count(kernel->inputs) + set_count(kernel->sources) + 4 * set_count(kernel->stencils));

        SET_EACH (source, set_common(kernel->sources, group))
            reach[source] = MAX(reach[source], reach[number] + set_has(kernel->stencils, source));
        workload.shared_arrays += (double)(set_count(set_common(kernel->sources, set_union(group, sources))) +
                                           set_count(set_common(kernel->inputs, inputs)));
        inputs = set_union(inputs, kernel->inputs);
        sources = set_union(sources, kernel->sources);

        workload.flops += POINTS * copies * kernel->flops;
        workload.slots +=
            POINTS * (copies * kernel->flops + 3 * sqrt(copies) * loads) * (reach[number] > MOST_REACH ? INFINITY : 1);
        workload.registers += 3 * copies;
        workload.halo_points = fmax(workload.halo_points, 80 * reach[number]);
        workload.bytes += kernel->is_output || !set_within(kernel->readers, group) ? 4.0 * POINTS : 0;
    }

    workload.bytes += 4.0 * POINTS * (double)(set_count(inputs) + set_count(set_without(sources, group)));
    return workload;
}

static double made_cost(void *context, Set group) {
    const MadeProgram *program = context;
    Workload workload = made_workload(program, group);

    if (set_count(group) > 1)
        SET_EACH (number, group) {
            Workload alone = made_workload(program, set_of(number));
            workload.unfused_us += project_us(&program->gpu, program->model, &alone) - program->gpu.launch_us;
            workload.unfused_bytes += alone.bytes;
        }

    if (!isfinite(workload.slots) || workload.registers > 255)
        return INFINITY;
    return project_us(&program->gpu, program->model, &workload);
}

Problem generated_problem(Arena *arena, size_t count, uint64_t seed, CostModel *model) {
    MadeProgram *program = NEW(arena, MadeProgram);
    *program = (MadeProgram){NEW_ARRAY(arena, MadeKernel, count), model, gpu_of(&reference_gpu)};
    Problem problem = problem_new(arena, count, program, made_cost);

    for (size_t number = 0; number < count; number++) {
        MadeKernel *kernel = &program->kernels[number];
        kernel->flops = 4 + (double)random_below(&seed, 40);
        kernel->is_output = random_chance(&seed, 0.2);

        for (size_t reads = 1 + random_below(&seed, 3); reads; reads--) {
            size_t distance = 1 + random_below(&seed, RECENT);
            if (distance > number || random_chance(&seed, 0.2)) {
                set_add(&kernel->inputs, random_below(&seed, INPUT_ARRAYS));
                continue;
            }

            set_add(&kernel->sources, number - distance);
            set_add(&program->kernels[number - distance].readers, number);
            if (random_chance(&seed, 0.4))
                set_add(&kernel->stencils, number - distance);
        }

        problem.names[number] = arena_format(arena, "k%zu", number + 1);
        problem.before[number] = kernel->sources;
    }

    for (size_t a = 0; a < count; a++) {
        MadeKernel *kernel = &program->kernels[a];
        kernel->is_output |= set_is_empty(kernel->readers);
        problem.related[a] = set_union(kernel->sources, kernel->readers);
        for (size_t b = 0; b < count; b++)
            if (a != b && (set_meets(kernel->inputs, program->kernels[b].inputs) ||
                           set_meets(kernel->sources, program->kernels[b].sources)))
                set_add(&problem.related[a], b);
    }

    return problem;
}
