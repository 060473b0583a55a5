/* Chooses how to run a batch of steps that are alike.
 *
 * Passes go from each array to its second buffer and back, an even number of times. The first steps of a grid are
 * timed, as original launches and in the promising forms; all do the program's own work. */
namespace lathe_fused {

template <class Loop>
class LatheRunner {
    enum {
        FIELDS = Loop::FIELDS,
        FORMS = Loop::FORMS,
        ORIGINALS = FORMS,
        START_US = 2000, /* the work that pays for second buffers and a first kernel */
        LOAD_US = 180,   /* to load another kernel */
        TRIAL_STEPS = 8, /* of the region's other kernels, or of launches that are too short to time singly */
        SHORT_STEP_US = 40,
    };
    typedef typename Loop::Step Step;
    typedef typename Loop::Data Data;
    typedef LatheGrid<FIELDS, Loop::BOXES> Grid;

    LathePasses<Loop> passes;
    Grid grid;
    bool is_new_grid;
    double steps_seen;
    int most_timed_steps;                                       /* in a batch whose forms were all timed */
    float original_us, kernels_us, resident_us, pass_us[FORMS]; /* 0 until measured */
    bool has_tried_layouts[FORMS];
    const void *arrays[Loop::ARRAYS];
    Step *steps;
    const Data *data;
    int left;

    void advance(int count) {
        steps += count;
        data += count;
        left -= count;
    }

    void run_originals(int count) {
        for (int i = 0; i < count; i++) {
            Loop::launch_originals(steps[i]);
            passes.skip_step();
        }
        advance(count);
    }

    /* By the region's other kernels, where it has any. */
    void pass_on(int count) {
        for (int i = 0; i < count; i++)
            Loop::pass_on(steps[i], Loop::LAUNCHES);
        Loop::settle();
        advance(count);
    }

    void run_pass(int form) {
        const int depth = Loop::form(form).depth;
        passes.launch(form, data, left == depth);
        advance(depth);
    }

    /* Launches and memory traffic on a large GPU; a smaller one takes longer, and gains more. */
    double least_step_us() const { return 2.5 * Loop::LAUNCHES + grid.box.volume() * Loop::POINT_BYTES / 3e6; }

    float step_us(int form) const { return pass_us[form] / Loop::form(form).depth; }

    /* Of those that were measured; -1 if none was. */
    int fastest_form() const {
        int best = -1;
        for (int form = 0; form < FORMS; form++)
            if (pass_us[form] > 0 && (best < 0 || step_us(form) < step_us(best)))
                best = form;
        return best;
    }

    void time_originals() {
        if (Loop::SHARES_WITH_HOST) /* the first step fetches the pages from the host */
            run_originals(1);

        const int count = least_step_us() < SHORT_STEP_US && left >= 4 * TRIAL_STEPS ? TRIAL_STEPS : 1;
        original_us = time_us(grid.stream, [&] { run_originals(count); }) / count;
    }

    /* The projection, corrected by what the best form took. */
    float expected_pass_us(int form) {
        const int best = fastest_form();
        if (pass_us[form] > 0 || best < 0)
            return pass_us[form] > 0 ? pass_us[form] : passes.projected_us(form);
        return passes.projected_us(form) * pass_us[best] / passes.projected_us(best);
    }

    float expected_step_us(int form) { return expected_pass_us(form) / Loop::form(form).depth; }

    /* The projection flatters deep passes, which may spill. */
    float promise_us(int form) { return expected_step_us(form) * (1 + 0.01f * Loop::form(form).depth); }

    /* Of those that have not been timed and fit twice into the steps that are left; -1 if there is none. */
    int most_promising_form() {
        int found = -1;
        for (int form = 0; form < FORMS; form++) {
            if (pass_us[form] > 0 || left < 2 * Loop::form(form).depth || !passes.may_be_used(form))
                continue;
            if (Loop::form(form).is_tuned)
                return form;
            if (found < 0 || promise_us(form) < promise_us(found))
                found = form;
        }
        return found;
    }

    /* A trial must be small beside the work so far, which stands for the work to come. */
    bool is_worth_trying(int form) {
        const int best = fastest_form();
        if (best < 0 || wanted_plan() == LATHE_PASSES)
            return true;
        return expected_step_us(form) < 1.2f * step_us(best) &&
               0.05 * steps_seen * step_us(best) > LOAD_US + 0.5 * pass_us[best];
    }

    void trace_form(int form) {
        const int depth = Loop::form(form).depth;
        if (getenv("LATHE_FUSE_TRACE"))
            fprintf(stderr, "[CHOICE] a step takes %.2f us in passes of %d, projected %.2f, and %.2f us unfused\n",
                    step_us(form), depth, passes.projected_us(form) / depth, original_us);
    }

    void try_forms() {
        for (int form = most_promising_form(); form >= 0 && is_worth_trying(form); form = most_promising_form()) {
            if (!passes.make_ready(form))
                continue;

            run_pass(form);
            pass_us[form] = 1e-3f + time_us(grid.stream, [&] { run_pass(form); }); /* which is never 0 */
            trace_form(form);
        }

        if (fastest_form() >= 0)
            try_layouts(fastest_form());
    }

    /* The lengths of the tiles need no other kernel, so each takes just one pass to try. An even number of passes
     * brings the arrays home. */
    void try_layouts(int form) {
        const int depth = Loop::form(form).depth;
        const bool is_due = steps_seen >= 8 * LATHE_MOST_LAYOUTS * depth || wanted_plan() == LATHE_PASSES;
        if (has_tried_layouts[form] || !is_due || left < (LATHE_MOST_LAYOUTS + 2) * depth)
            return;

        LatheTiling layouts[LATHE_MOST_LAYOUTS];
        float times[LATHE_MOST_LAYOUTS];
        const int count = passes.list_layouts(form, layouts);
        for (int i = 0; i < 2 - count % 2; i++) /* so that the device is busy while the host goes on */
            run_pass(form);
        time_each_us(grid.stream, count, times, [&](int i) {
            passes.tiling(form) = layouts[i];
            run_pass(form);
        });

        int best = 0;
        for (int i = 1; i < count; i++)
            best = times[i] < times[best] ? i : best;
        passes.tiling(form) = layouts[best];
        pass_us[form] = 1e-3f + times[best];
        has_tried_layouts[form] = true;
        trace_form(form);
    }

#ifdef LATHE_TIMES_FORMS
    /* For lathe fuse --measure, which reads this line: the loop, its grid, and a step's time in each form. */
    void time_all_forms() {
        const LatheBounds &domain = passes.domain();
        fprintf(stderr, "\n[FORMS] %d", (int)Loop::REGION);
        for (int axis = 0; axis < 3; axis++)
            fprintf(stderr, " %d", domain.end[axis] - domain.first[axis]);

        for (int form = 0; form < FORMS; form++) {
            const int depth = Loop::form(form).depth;
            fprintf(stderr, " %g",
                    2 * depth <= left && passes.make_ready(form) ? least_pass_us(form) / depth : INFINITY);
        }
        fprintf(stderr, "\n");
    }

    float least_pass_us(int form) {
        const int repeats = 4;
        LatheTiling layouts[LATHE_MOST_LAYOUTS];
        float least = INFINITY;
        for (int i = passes.list_layouts(form, layouts); i--;) {
            passes.tiling(form) = layouts[i];
            passes.rehearse(form, data);
            const float time = time_us(grid.stream, [&] {
                for (int repeat = 0; repeat < repeats; repeat++)
                    passes.rehearse(form, data);
            });
            least = fminf(least, time / repeats);
        }
        return least;
    }
#endif

    /* Short launches look slower in a trial than they are in the loop, so a plan must beat them clearly. */
    float time_to_beat_us() const {
        const float other_us = kernels_us > 0 && kernels_us < original_us ? kernels_us : original_us;
        return other_us * (original_us < SHORT_STEP_US / 4 * Loop::LAUNCHES ? 0.75f : 0.98f);
    }

    /* Setting up is not free, so a grid on which no pass can win does without. */
    bool may_gain() {
        if (wanted_plan() == LATHE_PASSES || passes.resident_round_steps())
            return true;

        for (int form = 0; form < FORMS; form++)
            if (passes.may_be_used(form) && expected_step_us(form) < time_to_beat_us())
                return true;
        return false;
    }

    bool should_try_kernels() const {
        const int best = fastest_form();
        if (kernels_us > 0 || best < 0 || left < 8 * TRIAL_STEPS || wanted_plan() == LATHE_PASSES)
            return false;
        return Loop::kernels_time() < 1 && original_us * Loop::kernels_time() < 1.3f * step_us(best);
    }

    float planned_pass_us(int form) {
        if (wanted_plan() == LATHE_PASSES)
            return 1;
        return expected_pass_us(form) + (passes.is_ready(form) ? 0 : LOAD_US);
    }

    /* counts[form] passes of each form, an even number in all, and counts[ORIGINALS] single steps. */
    void plan_passes(int *counts) {
        float costs[FORMS];
        for (int form = 0; form < FORMS; form++)
            costs[form] = passes.may_be_used(form) ? planned_pass_us(form) : 1e30f;

        float times[Loop::MOST_STEPS + 1][2] = {{0, 1e30f}};
        unsigned char choices[Loop::MOST_STEPS + 1][2];
        for (int count = 1; count <= left; count++)
            for (int is_odd = 0; is_odd < 2; is_odd++) {
                times[count][is_odd] = times[count - 1][is_odd] + (wanted_plan() == LATHE_PASSES ? 1000 : original_us);
                choices[count][is_odd] = ORIGINALS;
                for (int form = 0; form < FORMS; form++) {
                    const int rest = count - Loop::form(form).depth;
                    if (rest < 0)
                        continue;

                    const float time = times[rest][!is_odd] + costs[form];
                    if (time < times[count][is_odd]) {
                        times[count][is_odd] = time;
                        choices[count][is_odd] = form;
                    }
                }
            }

        memset(counts, 0, (FORMS + 1) * sizeof *counts);
        for (int count = left, is_odd = 0; count;) {
            const int choice = choices[count][is_odd];
            counts[choice]++;
            count -= choice == ORIGINALS ? 1 : Loop::form(choice).depth;
            is_odd ^= choice != ORIGINALS;
        }
    }

    bool make_all_ready(const int *counts) {
        for (int form = 0; form < FORMS; form++)
            if (counts[form] && !passes.make_ready(form))
                return false;
        return true;
    }

    void run_planned() {
        int counts[FORMS + 1];
        do
            plan_passes(counts);
        while (!make_all_ready(counts));

        run_originals(counts[ORIGINALS]);
        for (int form = 0; form < FORMS; form++)
            for (int i = 0; i < counts[form]; i++)
                run_pass(form);
    }

    /* For the step that comes next. */
    bool survey() {
        LatheRecord<Data> unused;
        Grid same;
        Loop::read(*steps, *unused, same, arrays);

        const bool was_new = is_new_grid;
        is_new_grid = false;
        return passes.survey(*data, grid, arrays, was_new);
    }

    bool begin() {
        return survey() && passes.begin(*data, arrays);
    }

    void run_resident(int count) {
        count = count < Loop::MOST_LAUNCH_STEPS ? count : (int)Loop::MOST_LAUNCH_STEPS;
        passes.launch_resident(data, count);
        advance(count);
    }

    /* Near the size that just fits, rounds are short and streaming may be faster. */
    bool is_chip_fastest() {
        for (int form = 0; form < FORMS; form++)
            if (passes.may_be_used(form) && 1.2f * expected_step_us(form) < resident_us)
                return false;
        return resident_us < time_to_beat_us();
    }

    /* Returns whether that took all the steps. */
    bool run_on_chip() {
        if (wanted_plan() == LATHE_PASSES) {
            if (getenv("LATHE_FUSE_TRACE"))
                fprintf(stderr, "[CHOICE] %d steps run on the chip\n", left / 3 + 1);
            run_resident(left / 3 + 1);
            return !left;
        }

        if (resident_us == 0 && left > 1) {
            run_resident(1); /* the first cooperative launch takes long */
            const int before = left, trial_steps = 4 * passes.resident_round_steps();
            resident_us = time_us(grid.stream, [&] { run_resident(left < trial_steps ? left : trial_steps); });
            resident_us /= before - left;
            if (getenv("LATHE_FUSE_TRACE"))
                fprintf(
                    stderr,
                    "[CHOICE] a step takes %.2f us on the chip, in rounds of %d, projected %.2f, and %.2f us unfused\n",
                    resident_us, passes.resident_round_steps(), passes.resident_projected_us(), original_us);
        }

        while (left && is_chip_fastest())
            run_resident(left);
        return !left;
    }

    bool run_fastest() {
        if (passes.resident_round_steps() && run_on_chip())
            return true;
        try_forms();

        if (should_try_kernels()) {
            pass_on(TRIAL_STEPS);
            kernels_us = time_us(grid.stream, [&] { pass_on(TRIAL_STEPS); }) / TRIAL_STEPS;
            if (!begin()) /* those kernels may have moved an array to its second buffer */
                return false;
        }

        const int best = fastest_form();
        if (wanted_plan() != LATHE_PASSES && (best < 0 || step_us(best) > time_to_beat_us()))
            return false;

        run_planned();
        return true;
    }

  public:
    /* Returns false if passes did not pay, or could not be used. */
    bool run(Step *first, const Data *first_data, int count, const Grid &their_grid) {
        if (memcmp(&grid, &their_grid, sizeof grid)) {
            memcpy(&grid, &their_grid, sizeof grid);
            memset(pass_us, 0, sizeof pass_us);
            memset(has_tried_layouts, 0, sizeof has_tried_layouts);
            steps_seen = original_us = kernels_us = resident_us = 0;
            most_timed_steps = 0;
            is_new_grid = true;
        }

        steps = first;
        data = first_data;
        left = count;
        steps_seen += count;
        const bool is_worthwhile =
            wanted_plan() == LATHE_PASSES || (count >= 4 && steps_seen * least_step_us() > START_US);
        if (!is_worthwhile || count < 2 || cudaPeekAtLastError() != cudaSuccess || is_being_captured(grid.stream)) {
            pass_on(left);
            return true;
        }

        Loop::settle();
        if (Loop::SHARES_WITH_STREAMS)
            cudaDeviceSynchronize();
        if (original_us == 0 && wanted_plan() != LATHE_PASSES)
            time_originals();
        if (!survey() || !may_gain() || !begin()) {
            pass_on(left);
            return false;
        }

#ifdef LATHE_TIMES_FORMS
        if (count > most_timed_steps) {
            most_timed_steps = count;
            time_all_forms();
        }
#endif
#ifdef LATHE_COMPARES
        static thread_local lathe_probe::Schedule schedule;
        lathe_probe::Comparison comparison(Loop::number(), schedule.is_due(grid.stream, false));
        Loop::watch(comparison, *first);
        comparison.expect([&] {
            for (int i = 0; i < count; i++)
                Loop::launch_originals(first[i]);
        });
        comparison.rehearse([&] { /* the other kernels have a comparison of their own */
                                  for (int i = 0; i < count; i++)
                                      Loop::pass_on(first[i], Loop::LAUNCHES);
                                  Loop::settle();
        });
        begin();
#endif
        const bool has_paid = run_fastest();
        if (Loop::SHARES_WITH_HOST)
            cudaStreamSynchronize(grid.stream);
        if (!has_paid)
            pass_on(left);
        return has_paid;
    }
};

} // namespace lathe_fused
