/* Whether a region's new kernels are faster depends on the sizes and the GPU, so the program times them itself. */
namespace lathe_fused {

enum LathePlan { LATHE_FASTEST, LATHE_ORIGINALS, LATHE_KERNELS, LATHE_PASSES };

/* $LATHE_FUSE_PLAN, or lathe fuse --verify, may settle the choice. */
inline LathePlan wanted_plan() {
#ifdef LATHE_COMPARES
    static const char *const name = getenv("LATHE_PROBE_TIMES") ? "kernels" : "passes";
#else
    static const char *const name = getenv("LATHE_FUSE_PLAN");
#endif
    static const char *const names[] = {"fastest", "originals", "kernels", "passes"};
    for (int plan = LATHE_FASTEST; name && plan <= LATHE_PASSES; plan++)
        if (!strcmp(name, names[plan]))
            return (LathePlan)plan;
    return LATHE_FASTEST;
}

/* A caller that lathe fuse was not shown may capture the launches in a graph, and nothing can wait for those. */
inline bool is_being_captured(cudaStream_t stream) {
    cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
    return stream && cudaStreamIsCapturing(stream, &status) == cudaSuccess && status != cudaStreamCaptureStatusNone;
}

/* Times `count` pieces of work, work(0) first, which follow each other in the stream without a wait. The times are in
 * microseconds, and 0 if the device has failed. */
template <int MOST, class Work>
inline void time_each_us(cudaStream_t stream, int count, float (&times)[MOST], Work work) {
    cudaEvent_t marks[MOST + 1] = {};
    bool has_events = true;
    for (int i = 0; i <= count; i++)
        has_events = has_events && cudaEventCreate(&marks[i]) == cudaSuccess;

    for (int i = 0; i <= count; i++) {
        if (has_events)
            cudaEventRecord(marks[i], stream);
        if (i < count)
            work(i);
    }
    if (has_events)
        cudaEventSynchronize(marks[count]);

    for (int i = 0; i < count; i++) {
        times[i] = 0;
        if (has_events)
            cudaEventElapsedTime(&times[i], marks[i], marks[i + 1]);
        times[i] *= 1e3f;
    }
    for (int i = 0; i <= count && marks[i]; i++)
        cudaEventDestroy(marks[i]);
}

/* The time on the device of what `work` puts in the stream, in microseconds; 0 if the device has failed. */
template <class Work>
inline float time_us(cudaStream_t stream, Work work) {
    float time[1];
    time_each_us(stream, 1, time, [&](int) { work(); });
    return time[0];
}

/* The first runs of a region take turns between its new kernels and the original launches. Both do the program's work,
 * so nothing is run twice. Sizes that differ by a factor of two are judged apart. */
class LatheChoice {
    struct Verdict {
        int runs;
        float new_us, original_us; /* the least for one step */
        bool is_settled, prefers_originals;
    } verdicts[64];

    static void keep_least(float &least, float time) {
        if (least == 0 || time < least)
            least = time;
    }

    static void judge(Verdict &verdict) {
        const int most_runs = 7;
        const bool is_clear =
            verdict.new_us < 0.8f * verdict.original_us || verdict.original_us < 0.8f * verdict.new_us;
        verdict.is_settled = is_clear || verdict.runs == most_runs;
        verdict.prefers_originals = verdict.original_us < 1.02f * verdict.new_us;
        if (verdict.is_settled && getenv("LATHE_FUSE_TRACE"))
            fprintf(stderr, "[CHOICE] a step takes %.1f us fused and %.1f us unfused\n", verdict.new_us,
                    verdict.original_us);
    }

  public:
    /* `run` launches the new kernels for `steps` steps, or returns false; `originals` launches one step as it was.
     * Returns whether the new kernels ran. */
    template <class Originals>
    bool run_faster(const LatheShape &shape, int steps, bool (*run)(), Originals originals) {
        const unsigned long long blocks = (unsigned long long)shape.grid.x * shape.grid.y * shape.grid.z;
        Verdict &verdict = verdicts[63 - __builtin_clzll(blocks | 1)];
        const bool is_open = !verdict.is_settled && wanted_plan() == LATHE_FASTEST && !is_being_captured(shape.stream);
        const bool is_timed = is_open && verdict.runs++;
        if (!is_timed) { /* the first run also loads and allocates */
            const bool is_declined =
                wanted_plan() == LATHE_ORIGINALS || (verdict.is_settled && verdict.prefers_originals);
            const bool has_run = !is_declined && run();
            if (!has_run)
                originals();
            return has_run;
        }

        if (verdict.runs % 2) {
            keep_least(verdict.original_us, time_us(shape.stream, originals));
            judge(verdict);
            return false;
        }

        bool has_run = false;
        keep_least(verdict.new_us, time_us(shape.stream, [&] { has_run = run(); }) / steps);
        if (!has_run) { /* there is nothing to compare, and a later run may pass the tests */
            verdict.is_settled = true;
            verdict.prefers_originals = false;
            originals();
        }
        return has_run;
    }
};

} // namespace lathe_fused
