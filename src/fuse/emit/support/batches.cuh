/* The host side of a time loop that runs many steps in one pass. The loop's launches are only recorded, until there is
 * a batch of steps, the loop ends, or the host needs the data. */
#include <time.h>

namespace lathe_fused {

/* Records a loop's launches, and cuts them into runs of steps that are alike. */
template <class Loop>
class LatheBatch {
    enum { FIELDS = Loop::FIELDS, PACE_STEPS = 24, SLOW_HOST_US = 20 };
    typedef typename Loop::Step Step;
    typedef typename Loop::Data Data;
    typedef LatheGrid<FIELDS, Loop::BOXES> Grid;

    LatheRunner<Loop> runner;
    Step *steps;
    Data *data;
    int count, launches; /* whole steps, and the launches of one more */
    bool is_step_passed_on, is_loop_passed_on;
    bool has_held, has_waited; /* since the host last caught up */
    double pace_start_us;

    static bool follow(const void *const *before, const void *const *after) {
        for (int number = 0; number < Loop::ARRAYS; number++)
            if (before[number] != after[number < FIELDS ? Loop::role(number).next : number])
                return false;
        return true;
    }

    /* How many steps from `first` on are alike; 0 if that one does not fit the proof. */
    int count_alike(int first, Grid &grid) {
        const void *before[Loop::ARRAYS], *arrays[Loop::ARRAYS];
        if (!Loop::read(steps[first], data[first], grid, before))
            return 0;

        int end = first + 1;
        for (Grid other; end < count && Loop::read(steps[end], data[end], other, arrays); end++) {
            if (memcmp(&grid, &other, sizeof grid) || !Loop::is_alike(data[first], data[end]) ||
                !follow(before, arrays)) {
                steps_unproved("each step is like the one before");
                break;
            }
            memcpy(before, arrays, sizeof arrays);
        }
        return end - first;
    }

    void run_whole_steps() {
        for (int first = 0; first < count;) {
            Grid grid;
            const int alike = is_loop_passed_on ? 0 : count_alike(first, grid);
            if (alike > 1)
                is_loop_passed_on = !runner.run(steps + first, data + first, alike, grid);
            else
                Loop::pass_on(steps[first], Loop::LAUNCHES);
            first += alike > 1 ? alike : 1;
        }
    }

    void flush() {
        run_whole_steps();
        if (launches) {
            Loop::pass_on(steps[count], launches);
            is_step_passed_on = true;
        }
        count = launches = 0;
    }

    /* Where the host has work of its own in each step, the device should not wait for a full batch. The first steps
     * after a batch may wait for it, and do not count. */
    bool is_host_slow() {
        if (count % PACE_STEPS)
            return false;

        timespec now;
        clock_gettime(CLOCK_MONOTONIC, &now);
        const double start_us = pace_start_us;
        pace_start_us = now.tv_sec * 1e6 + now.tv_nsec / 1e3;
        return count > PACE_STEPS && pace_start_us - start_us > PACE_STEPS * SLOW_HOST_US;
    }

    static bool allows_passes() { return wanted_plan() == LATHE_FASTEST || wanted_plan() == LATHE_PASSES; }

    bool has_room() {
        if (!steps)
            steps = (Step *)malloc(Loop::MOST_STEPS * sizeof *steps);
        if (!data)
            data = (Data *)malloc(Loop::MOST_STEPS * sizeof *data);
        return steps && data;
    }

  public:
    ~LatheBatch() {
        free(steps);
        free(data);
        steps = NULL;
        data = NULL;
    }

    /* Returns false if the call is not held, and must go on as it would without passes. */
    template <class Call>
    bool hold(int position, LatheRecord<Call> Step::*place, const Call &call, bool can_wait) {
        if (position == 0)
            is_step_passed_on = is_loop_passed_on || !allows_passes() || !has_room();
        if (is_step_passed_on)
            return false;
        if (!can_wait || position != launches) {
            flush();
            is_step_passed_on = true;
            return false;
        }

        has_held = true;
        Loop::note_progress(steps[count]);
        (steps[count].*place).set(call);
        if (++launches < Loop::LAUNCHES)
            return true;

        launches = 0;
        if (++count == Loop::MOST_STEPS || is_host_slow())
            flush();
        return true;
    }

    /* The first wait after the host has caught up may be for work of its own, such as a copy that it started. */
    bool skips_wait() {
        if (!has_held || is_step_passed_on)
            return false;

        const bool may_skip = has_waited;
        has_waited = true;
        return may_skip;
    }

    /* Returns whether any launch was held, so that a wait of the host's may have passed it by. */
    bool catch_up(bool has_loop_ended) {
        const bool was_behind = has_held;
        flush();
        if (was_behind)
            Loop::settle();

        has_held = has_waited = false;
        is_loop_passed_on &= !has_loop_ended;
        return was_behind;
    }
};

} // namespace lathe_fused
