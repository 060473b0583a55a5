#include "capture/variants.h"

#include <string.h>
#include <unistd.h>

enum { MOST_VARIANTS = 256, MOST_GRIDS = 6, SLOW_RECORDING_SECONDS = 3 };

static struct {
    Arena arena;
    Variant **by_kernel;
    uint64_t process;
} seen;

static uint64_t family_of(const AppLaunch *launch) {
    Hash hash = {launch->kernel->family, seen.process};
    hash_add(&hash, launch->shape.block, sizeof launch->shape.block);
    return hash.low;
}

/* Beyond the limits, a launch counts for the newest variant of its family, and is not recorded. */
static Variant *find_or_add(const AppLaunch *launch, bool *is_exact) {
    if (!seen.by_kernel) {
        seen.by_kernel = NEW_ARRAY(&seen.arena, Variant *, MOST_KERNELS);
        seen.process = (uint64_t)getpid();
    }

    uint32_t kernel = (uint32_t)(launch->kernel->tally - ledger_shared()->kernels);
    uint64_t family = family_of(launch);
    Variant *relative = NULL;
    size_t count = 0, grid_count = 0;
    *is_exact = true;
    for (Variant *variant = seen.by_kernel[kernel]; variant; variant = variant->next, count++) {
        if (variant->candidate->family != family)
            continue;
        if (memcmp(variant->grid, launch->shape.grid, sizeof variant->grid) == 0)
            return variant;
        if (!grid_count++)
            relative = variant;
    }

    Candidate *candidate = NULL;
    if (count < MOST_VARIANTS && grid_count < MOST_GRIDS)
        candidate = ledger_candidate(CANDIDATE_VARIANT);
    if (!candidate) {
        *is_exact = false;
        return relative;
    }

    /* A further grid is worth recording only once it has come back. */
    Variant *variant = NEW(&seen.arena, Variant);
    *variant = (Variant){candidate, .next_recorded = relative ? 2 : 1, .next = seen.by_kernel[kernel]};
    memcpy(variant->grid, launch->shape.grid, sizeof variant->grid);
    candidate->kernel = kernel;
    candidate->family = family;
    seen.by_kernel[kernel] = variant;
    return variant;
}

Variant *variant_to_record(const AppLaunch *launch, uint64_t number) {
    bool is_exact;
    Variant *variant = find_or_add(launch, &is_exact);
    if (!variant)
        return NULL;

    Candidate *candidate = variant->candidate;
    candidate->last_launch = number;
    if (!is_exact || ++candidate->count < variant->next_recorded)
        return NULL;

    /* An obstacle is reported once, and the first launch without one is recorded. */
    if (launch->obstacle)
        return candidate->recording || candidate->failure_at ? NULL : variant;

    if (candidate->count < 3)
        variant->next_recorded = 3;
    else if (candidate->count < LAST_RECORDED_LAUNCH)
        variant->next_recorded = LAST_RECORDED_LAUNCH;
    else
        variant->next_recorded = UINT64_MAX;
    return variant;
}

void variant_note_cost(Variant *variant, double seconds) {
    if (seconds > SLOW_RECORDING_SECONDS)
        variant->next_recorded = UINT64_MAX;
}

void variants_forget(void) {
    arena_free(&seen.arena);
    seen.by_kernel = NULL;
}

static bool is_variant_of(const Ledger *ledger, const Candidate *candidate, uint32_t kernel) {
    return candidate->kind == CANDIDATE_VARIANT && candidate->kernel == kernel && candidate->epoch == ledger->epoch;
}

const Candidate *steady_variant(const Ledger *ledger, uint32_t kernel) {
    const Candidate *end = ledger->candidates + MIN(ledger->candidate_count, MOST_CANDIDATES);
    const Candidate *latest = NULL;
    for (const Candidate *each = ledger->candidates; each < end; each++)
        if (is_variant_of(ledger, each, kernel) && (!latest || each->last_launch > latest->last_launch))
            latest = each;

    const Candidate *commonest = NULL;
    for (const Candidate *each = ledger->candidates; latest && each < end; each++) {
        bool was_tried = each->recording || each->failure_at;
        if (!is_variant_of(ledger, each, kernel) || each->family != latest->family || !was_tried)
            continue;
        if (!commonest || each->count >= commonest->count)
            commonest = each;
    }
    return commonest;
}
