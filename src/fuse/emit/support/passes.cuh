/* Launches a time loop's passes, once it has tested what they assume. `Loop` is the description that lathe fuse writes.
 */
namespace lathe_fused {

enum { LATHE_MOST_LAYOUTS = 6 };

struct LatheForm {
    const void *kernel;
    int depth, warps;
    bool is_tuned;
    LathePassShape shape;
};

struct LatheRole {
    int element_bytes;
    int next; /* the role that its buffer has in the next step */
    bool changes;
};

template <int COUNT>
struct LatheFields {
    LatheField all[COUNT];
};

template <class Steps, int FIELDS>
struct LatheResidentCall {
    Steps steps;
    LatheFields<FIELDS> fields;
    void *homes[FIELDS]; /* by role, after the last step */
    LatheTiling tiling;
    LatheRounds rounds;
};

template <class Call>
struct LatheResidentForm {
    void (*kernel)(Call);
    int warps;
    int size[3], below[3], above[3]; /* a tile's, and what a step uses up of its halo */
    float step_ns, round_ns;         /* projected */

    float step_us(int round_steps) const { return 1e-3f * (step_ns + round_ns / round_steps); }
};

/* What must stay the same throughout a run of steps, apart from the arguments. */
template <int FIELDS, int BOXES>
struct LatheGrid {
    LatheBox box, stage_boxes[BOXES];
    long long rows[FIELDS], planes[FIELDS]; /* strides; in two dimensions, rows are 0 */
    cudaStream_t stream;
    int device;
};

struct LatheCorner {
    long long x, y, z;
};

/* Sets *has_missed if a load near a boundary reads an element that the passes would not give it. */
template <class Loop>
__global__ void probe(const typename Loop::Data data, const LatheFields<Loop::FIELDS> fields, const LatheTiling tiling,
                      int *has_missed) {
    const LatheBounds &domain = tiling.domain, &inside = tiling.inside;
    const int height = domain.end[1] - domain.first[1];
    const int y = domain.first[1] + blockIdx.x % height, z = domain.first[2] + blockIdx.x / height;
    const int skipped = is_within(inside, 1, y) && is_within(inside, 2, z) ? inside.end[0] - inside.first[0] : 0;

    for (int x = domain.first[0] + threadIdx.x; x < domain.end[0] - skipped; x += blockDim.x)
        if (Loop::misses(data, fields.all, tiling, x < inside.first[0] ? x : x + skipped, y, z))
            atomicAdd(has_missed, 1);
}

/* Launches the passes of one grid. */
template <class Loop>
class LathePasses {
    enum { FIELDS = Loop::FIELDS, FORMS = Loop::FORMS, WRAP_MARGIN = 8 };
    enum { LEAST_ROUND_STEPS = 2, MOST_ROUND_STEPS = 24 };
    typedef typename Loop::Data Data;
    typedef LatheGrid<FIELDS, Loop::BOXES> Grid;
    typedef LatheResidentForm<typename Loop::ResidentCall> ResidentForm;

    LatheTiling tilings[FORMS], bounds;
    enum { UNTRIED, READY, UNUSABLE } states[FORMS];
    LathePassShape shapes[FORMS]; /* of those that are ready, as their kernels were built */
    float projections_us[FORMS];  /* 0: not made yet */
    LatheFields<FIELDS> fields;
    cudaStream_t stream;
    LatheRecord<Data> probed;
    const ResidentForm *resident;
    int round_steps; /* 0: the grid does not fit on the chip; -1: that is not known yet */
    bool was_probed, has_passed_probe;

    static LatheBounds bounds_of(const int *first, const int *end) {
        LatheBounds box = {{first[0], first[1], first[2]}, {end[0], end[1], end[2]}};
        if (Loop::RANK == 2)
            box = LatheBounds{{first[0], 0, first[1]}, {end[0], 1, end[1]}};
        return box;
    }

    bool find_field(int number, const Grid &grid, const void *const *arrays) {
        const LatheRole role = Loop::role(number);
        const Allocation *allocation = allocation_of(arrays[number]);
        LATHE_STEPS_NEED(allocation && allocation->address == arrays[number]);

        const long long count = allocation->bytes / role.element_bytes, row = grid.rows[number],
                        plane = grid.planes[number];
        LATHE_STEPS_NEED(plane > 0 && row <= plane && (row > 0 || Loop::RANK == 2) && fits_int(count + 2.0 * plane));
        fields.all[number] =
            LatheField{allocation->data, NULL,      (int)(row ? row : plane), (int)(row ? plane / row : 1), (int)row,
                       (int)plane,       (int)count};
        if (!role.changes)
            return true;

        for (int other = 0; other < Loop::ARRAYS; other++)
            LATHE_STEPS_NEED(other == number || allocation_of(arrays[other]) != allocation);
        LATHE_STEPS_NEED(grid.rows[role.next] == row && grid.planes[role.next] == plane);
        return true;
    }

    void find_bounds(const Grid &grid) {
        const LatheBox &box = grid.box;
        lathe_bound(&bounds, bounds_of(box.first, box.end), bounds_of(box.inside_first, box.inside_end), Loop::reach(),
                    Loop::wraps(), fields.all, FIELDS);

        for (int number = 0; number < Loop::BOXES; number++) {
            bounds.boxes[number] = bounds_of(grid.stage_boxes[number].first, grid.stage_boxes[number].end);
            for (int axis = 0; axis < 3; axis++)
                lathe_clip(&bounds.boxes[number], axis, bounds.domain.first[axis], bounds.domain.end[axis]);
        }
    }

    bool holds_at_corners(const Data &data, int number) const {
        const LatheBounds &box = bounds.boxes[number];
        for (int corner = 0; corner < 8 && !lathe_is_empty(&box); corner++) {
            int at[3];
            for (int axis = 0; axis < 3; axis++)
                at[axis] = corner >> axis & 1 ? box.end[axis] - 1 : box.first[axis];

            const LatheCorner point = Loop::RANK == 2 ? LatheCorner{at[0], at[2], 0} : LatheCorner{at[0], at[1], at[2]};
            if (!Loop::holds_at_corner(data, number, point))
                return false;
        }
        return true;
    }

    bool passes_probe(const Data &data) {
        if (!Loop::HAS_PICKERS || (was_probed && Loop::is_alike(data, *probed)))
            return !Loop::HAS_PICKERS || has_passed_probe;

        int *flag = NULL, misses = 1;
        for (int number = 0; number < FIELDS; number++)
            if (fields.all[number].to && fields.all[number].count >= (int)sizeof *flag)
                flag = (int *)fields.all[number].to;
        LATHE_STEPS_NEED(flag != NULL);

        const LatheBounds &domain = bounds.domain;
        const unsigned rows = (domain.end[1] - domain.first[1]) * (domain.end[2] - domain.first[2]);
        cudaMemsetAsync(flag, 0, sizeof *flag, stream);
        probe<Loop><<<rows, 32, 0, stream>>>(data, fields, bounds, flag);
        /* The parentheses hide it from lathe fuse --verify, which logs the program's own copies. */
        (cudaMemcpyAsync)(&misses, flag, sizeof misses, cudaMemcpyDeviceToHost, stream);
        cudaStreamSynchronize(stream);

        probed.set(data);
        was_probed = true;
        has_passed_probe = !misses;
        return has_passed_probe;
    }

    void forget_layout() {
        for (int form = 0; form < FORMS; form++) {
            states[form] = UNTRIED;
            projections_us[form] = 0;
        }
        round_steps = -1;
        was_probed = false;
    }

    /* Coordinates go around an axis only once. */
    bool fits_periods(const LatheForm &form) const {
        for (int axis = 0; axis < 3; axis++) {
            const int least = axis == 2 ? form.shape.edge.extra_planes + WRAP_MARGIN : Loop::reach()[axis];
            if (Loop::wraps()[axis] && bounds.domain.end[axis] - bounds.domain.first[axis] < least)
                return false;
        }
        return true;
    }

    static int multiprocessors() {
        int device = 0, count = 0;
        cudaGetDevice(&device);
        cudaDeviceGetAttribute(&count, cudaDevAttrMultiProcessorCount, device);
        return count;
    }

    static int role_after(int role, int steps) {
        for (int step = 0; step < steps; step++)
            role = Loop::role(role).next;
        return role;
    }

    /* Returns false if the halo for so many steps fills a tile. */
    bool lay_out_rounds(const ResidentForm &form, int steps, LatheTiling &tiling, LatheRounds &rounds) const {
        const LatheBounds &whole = bounds.domain;
        int across[3];
        for (int axis = 0; axis < 3; axis++) {
            rounds.below[axis] = steps * form.below[axis];
            rounds.useful[axis] = form.size[axis] - rounds.below[axis] - steps * form.above[axis];
            if (rounds.useful[axis] < 1)
                return false;
            across[axis] = lathe_divide_up(whole.end[axis] - whole.first[axis], rounds.useful[axis]);
        }

        tiling = bounds;
        tiling.block_count = across[0] * across[1] * across[2];
        tiling.parts[0] = LathePart{whole, {across[0], across[1]}, rounds.useful[2], 0};
        return true;
    }

    /* The tile and the length of a round that are projected fastest, with at most one tile on a multiprocessor. */
    void choose_resident_form() {
        const int most_blocks = multiprocessors();
        round_steps = 0;
        for (const ResidentForm *form = Loop::resident_forms(); form->kernel; form++)
            for (int steps = LEAST_ROUND_STEPS; steps <= MOST_ROUND_STEPS; steps++) {
                LatheTiling tiling;
                LatheRounds rounds;
                if (!lay_out_rounds(*form, steps, tiling, rounds) || tiling.block_count > most_blocks)
                    break;

                if (!round_steps || form->step_us(steps) < resident_projected_us()) {
                    resident = form;
                    round_steps = steps;
                }
            }

        int blocks = 0;
        if (round_steps)
            cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, (const void *)resident->kernel, 32 * resident->warps,
                                                          0);
        if (blocks < 1)
            round_steps = 0;
    }

    /* Where blocks cannot wait for each other, as under MPS with a share of the GPU, each round is a launch. */
    void launch_rounds(typename Loop::ResidentCall &call) const {
        const int blocks = call.tiling.block_count, threads = 32 * resident->warps;
        void (*const kernel)(typename Loop::ResidentCall) = resident->kernel;
#ifdef __NVCC__
        void *arguments[] = {&call};
        call.rounds.first = 0;
        call.rounds.end = call.rounds.count;
        if (cudaLaunchCooperativeKernel((const void *)kernel, blocks, threads, arguments, 0, stream) == cudaSuccess)
            return;
        cudaGetLastError();
#endif
        for (int round = 0; round < call.rounds.count; round++) {
            call.rounds.first = round;
            call.rounds.end = round + 1;
            kernel<<<blocks, threads, 0, stream>>>(call);
        }
    }

  public:
    /* Returns false unless the arrays have the shapes that the passes assume. It costs next to nothing. */
    bool survey(const Data &data, const Grid &grid, const void *const *arrays, bool is_new_grid) {
        if (is_new_grid)
            forget_layout();
        for (int number = 0; number < FIELDS; number++)
            if (!find_field(number, grid, arrays))
                return false;
        for (int number = 0; number < FIELDS; number++)
            LATHE_STEPS_NEED(fields.all[number].count == fields.all[Loop::role(number).next].count);

        const LatheTiling before = bounds;
        stream = grid.stream;
        find_bounds(grid);
        if (memcmp(&before, &bounds, sizeof bounds))
            forget_layout();

        for (int number = 0; number < Loop::BOXES; number++)
            if (!holds_at_corners(data, number))
                return false;
        LATHE_STEPS_NEED(!lathe_is_empty(&bounds.domain) && fits_periods(Loop::form(FORMS - 1)));
        return true;
    }

    /* After a survey of the same arrays: gets their second buffers, and probes the boundaries. */
    bool begin(const Data &data, const void *const *arrays) {
        for (int number = 0; number < FIELDS; number++) {
            if (!Loop::role(number).changes)
                continue;
            LATHE_STEPS_NEED(prepare_spare(arrays[number], Loop::role(number).element_bytes));
            fields.all[number].to = allocation_of(arrays[number])->spare;
        }

        LATHE_STEPS_NEED(passes_probe(data));
        return true;
    }

    bool is_ready(int form) const {
        return states[form] == READY;
    }
    bool may_be_used(int form) const {
        return states[form] != UNUSABLE && fits_periods(Loop::form(form));
    }

    /* For a pass on this grid. It loads no kernel. */
    float projected_us(int number) {
        if (projections_us[number] == 0) {
            LatheTiling tiling = bounds;
            projections_us[number] = 1e-3f * lathe_tile(&tiling, &Loop::form(number).shape, multiprocessors());
        }
        return projections_us[number];
    }

    /* Loads the kernel, and lays out its tiles. */
    bool make_ready(int number) {
        if (states[number] != UNTRIED)
            return is_ready(number);

        const LatheForm &form = Loop::form(number);
        LathePassShape &shape = shapes[number] = form.shape;
        shape.resident_blocks = 0;
        cudaOccupancyMaxActiveBlocksPerMultiprocessor(&shape.resident_blocks, form.kernel, 32 * form.warps, 0);
        if (!may_be_used(number) || multiprocessors() < 1 || shape.resident_blocks < 1) {
            states[number] = UNUSABLE;
            return false;
        }

        tilings[number] = bounds;
        projections_us[number] = 1e-3f * lathe_tile(&tilings[number], &shape, multiprocessors());
        states[number] = READY;
        return true;
    }

    const LatheBounds &domain() const {
        return bounds.domain;
    }
    LatheTiling &tiling(int form) {
        return tilings[form];
    }

    /* The present layout of a form that is ready, and others that would be best if the projection erred in one way or
     * another. Returns how many there are. */
    int list_layouts(int form, LatheTiling (&layouts)[LATHE_MOST_LAYOUTS]) const {
        static const struct {
            float edge, interior, blocks;
        } errors[LATHE_MOST_LAYOUTS - 1] = {{1.4f, 1, 1}, {0.75f, 1, 1}, {1.4f, 1.4f, 1}, {1, 0.7f, 0.7f}, {2, 1, 1}};

        int count = 1;
        layouts[0] = tilings[form];
        for (int i = 0; i < LATHE_MOST_LAYOUTS - 1; i++) {
            LathePassShape shape = shapes[form];
            shape.edge.latency_ns *= errors[i].edge;
            shape.interior.latency_ns *= errors[i].interior;
            shape.resident_blocks = (int)ceilf(shape.resident_blocks * errors[i].blocks);
            layouts[count] = bounds;
            lathe_tile(&layouts[count], &shape, multiprocessors());

            bool is_new = true;
            for (int known = 0; known < count; known++)
                is_new &= !same_bits(layouts[known].parts, layouts[count].parts);
            count += is_new;
        }
        return count;
    }

    /* A pass that changes nothing, since the second buffers are not taken up. */
    void rehearse(int form, const Data *data) {
        const LatheFields<FIELDS> before = fields;
        launch(form, data, false);
        fields = before;
    }

    /* `data` has one entry for each step. Afterwards the fields are as the next step finds them. */
    void launch(int form, const Data *data, bool is_last) {
        LatheFields<FIELDS> given = fields, after = fields;
        for (int number = 0; number < FIELDS; number++) {
            const LatheField &buffers = fields.all[number];
            const int role = role_after(number, Loop::form(form).depth);
            given.all[role].to = buffers.to;
            after.all[role].from = buffers.to ? buffers.to : buffers.from;
            after.all[role].to = buffers.to ? (void *)buffers.from : NULL;
        }

        tilings[form].is_last = is_last;
        Loop::launch(form, data, given, tilings[form], stream);
        fields = after;
    }

    /* The steps of a round, if the grid fits on the chip; else 0. */
    int resident_round_steps() {
        if (round_steps < 0)
            choose_resident_form();
        return round_steps;
    }

    float resident_projected_us() const {
        return resident->step_us(round_steps);
    }

    /* Every array is in its own buffer before and after. */
    void launch_resident(const Data *data, int count) {
        LatheRecord<typename Loop::ResidentCall> call;
        call->steps.gather(data, count);
        call->fields = fields;
        for (int step = 0; step < count; step++)
            skip_step();
        for (int number = 0; number < FIELDS; number++)
            call->homes[number] = (void *)fields.all[number].from;

        lay_out_rounds(*resident, round_steps, call->tiling, call->rounds);
        call->rounds.steps = count;
        call->rounds.count = 2 * lathe_divide_up(count, 2 * round_steps);
        launch_rounds(*call);
    }

    /* A step has run in another way, with every array in its own buffer. */
    void skip_step() {
        const LatheFields<FIELDS> before = fields;
        for (int number = 0; number < FIELDS; number++)
            fields.all[Loop::role(number).next] = before.all[number];
    }
};

} // namespace lathe_fused
