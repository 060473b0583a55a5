/* Host code as real programs have it. Each "report:" comment is a line that the report must have. */
#include <utility>

#include "common.cuh"

static void double_it(float *out, const float *in, int n) {
    twice<<<LINE(n)>>>(out, in, n);
    CHECK(cudaGetLastError());
    CHECK(cudaDeviceSynchronize());
}

namespace wrapped {

/* A wrapper that is also called from outside the loop, and a result that only the last step must leave.
 * report: stored in the last step only: last */
static void wrappers(int n, int steps) {
    float *state = new_field(n, 1, 0, 1), *last = new_field(n, 2, 0, 1), *seed = new_field(n, 3, 0, 1);
    double_it(state, seed, n);
    for (int step = 0; step < steps; step++) {
        smooth<<<LINE(n)>>>(last, state, n);
        double_it(state, last, n);
    }
    print_digest("wrappers", last, n);
    print_digest("wrappers", state, n);
}

} // namespace wrapped

/* A read every few steps, between two launches. report: never stored: watched */
static void interrupted(int n, int steps) {
    float *state = new_field(n, 1, 0, 1), *watched = new_field(n, 2, 0, 1);
    for (int step = 0; step < steps; step++) {
        twice<<<LINE(n)>>>(watched, state, n);
        if (step % 3 == 1)
            print_digest("interrupted", watched, n);
        smooth<<<LINE(n)>>>(state, watched, n);
    }
    print_digest("interrupted", state, n);
}

/* The area that is written shrinks, so that later steps read what earlier ones left. report: recomputed at neighbours:
 * stale */
static void shrinking(int n, int steps) {
    float *in = new_field(n, 1, 0, 1), *stale = new_field(n, 2, 0, 1), *out = new_field(n, 3, 0, 1);
    for (int step = 0; step < steps; step++) {
        twice<<<LINE(n)>>>(stale, in, n - 9 * step);
        smooth<<<LINE(n)>>>(out, stale, n);
    }
    print_digest("shrinking", out, n);
}

/* Members of an object, a copy on the device, and one buffer as both arguments. report: never stored: m_next */
class Solver {
  public:
    explicit Solver(int size) : m_size(size) {
        m_now = new_field(size, 1, 0, 1);
        m_next = new_field(size, 1, 0, 1);
    }
    ~Solver() {
        cudaFree(m_now);
        cudaFree(m_next);
    }
    void step() {
        smooth<<<LINE(m_size)>>>(m_next, m_now, m_size);
        CHECK(cudaMemcpy(m_now, m_next, m_size * sizeof(float), cudaMemcpyDeviceToDevice));
        twice<<<LINE(m_size)>>>(m_now, m_now, m_size);
    }
    void show() const { print_digest("object", m_now, m_size); }

  private:
    int m_size;
    float *m_now, *m_next;
};

/* Slices of one allocation, told apart by the ranges that are used. */
static void slices(int n) {
    float *all = new_field(3 * n, 1, 0, 1), *first = all, *second = all + n, *third = all + 2 * n;
    twice<<<LINE(n)>>>(second, first, n);
    smooth<<<LINE(n)>>>(third, second, n);
    print_digest("slices", all, 3 * n);
}

/* report: two steps of the loop */
static void swapped(int n, int steps) {
    float *now = new_field(n, 1, 0, 1), *next = new_field(n, 2, 0, 1);
    for (int step = 0; step < steps; step++) {
        smooth<<<LINE(n)>>>(next, now, n);
        std::swap(now, next);
    }
    print_digest("swapped", now, n);
    print_digest("swapped", next, n);
}

int main(int argc, char **argv) {
    int n = 1 << 24, steps = 100;
    if (argc == 3)
        n = atoi(argv[1]), steps = atoi(argv[2]);
    wrapped::wrappers(n, steps);
    interrupted(n, steps);
    shrinking(n, steps);
    Solver solver(n);
    for (int step = 0; step < steps; step++)
        solver.step();
    solver.show();
    slices(n);
    swapped(n, steps);
}
