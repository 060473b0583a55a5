#include "runner/compare.h"

void trials_compare(Trial *const *trials, size_t count, bool must_agree) {
    if (!trial_check(trials[0], NULL))
        return;

    size_t rival_count = 0;
    for (size_t i = 1; i < count; i++)
        rival_count += trial_check(trials[i], must_agree ? trials[0] : NULL);
    if (!rival_count)
        return;

    bool is_gpu = json_get_bool(json_object_get(trials[0]->result, "device"), "is_gpu");
    TimingPlan plan = {.least_samples = is_gpu ? 30 : 20,
                       .least_seconds = 0.05,
                       .most_seconds = 2,
                       .precision = is_gpu ? 0.002 : 0.005};
    trials_time(trials, count, &plan);
}
