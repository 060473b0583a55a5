/* Runs the steps of the analysis in order. */
#include "fuse/analysis/analysis.h"

#include "fuse/kernel/units.h"

void application_analyse(Application *application, size_t most_steps) {
    if (application->trace.incomplete) {
        LIST_PUSH(application->arena, application->refusals,
                  (Refusal){"too-large",
                            VERDICT_NOT_UNDERSTOOD,
                            {application->sources.files.items[0], .line = 1},
                            application->trace.incomplete,
                            "all kernels"});
        return;
    }

    find_regions(application, most_steps);
    LIST_EACH (region, application->regions) {
        if ((*region)->steps < most_steps)
            continue;
        bind_arguments(application, *region, true);
        make_units(application, *region);
        find_array_users(application, *region);
        separate_arrays(application, *region);
        find_lifetimes(application, *region);
    }
}
