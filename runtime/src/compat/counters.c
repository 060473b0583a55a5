/* The functions of hostside_opencl_funcs_ext.h, which count for each context of the driver API, or else each thread. */
#include "compat/coriander.h"
#include "core/driver_context.h"

EXPORT int count_different_kernels(void) __asm__("_ZN4cocl19getNumCachedKernelsEv");
EXPORT int count_launches(void) __asm__("_ZN4cocl17getNumKernelCallsEv");
EXPORT int count_sources(void) __asm__("_ZN4cocl15getNumClSourcesEv");

static LaunchCounts *current_counts(void) {
    static _Thread_local LaunchCounts thread_counts;
    DriverContext *context = driver_context_current();
    return context ? &context->counts : &thread_counts;
}

void coriander_count_launch(ImageSymbol *symbol) {
    static unsigned serials;
    LaunchCounts *counts = current_counts();
    counts->launches++;
    if (!counts->serial)
        counts->serial = ++serials;

    for (size_t i = symbol->counted_by.count; i--;)
        if (symbol->counted_by.items[i] == counts->serial)
            return;
    LIST_PUSH(&symbol->image->arena, symbol->counted_by, counts->serial);
    counts->different_kernels++;
}

int count_different_kernels(void) {
    return current_counts()->different_kernels;
}

int count_launches(void) {
    return current_counts()->launches;
}

int count_sources(void) {
    int count = 0;
    for (const CodeImage *image = images_first(); image; image = image->next)
        count++;
    return count;
}
