/* Hazards in words. */
#include <inttypes.h>
#include <string.h>

#include "translate/trace/hazards.h"

static const char *describe_line(Arena *arena, SourceLoc loc) {
    return arena_format(arena, "%s:%d", loc.file ? path_name(loc.file) : "the PTX", loc.line);
}

static const char *describe_index(Arena *arena, const uint32_t index[3]) {
    if (!index[1] && !index[2])
        return arena_format(arena, "%u", index[0]);
    return arena_format(arena, "(%u,%u,%u)", index[0], index[1], index[2]);
}

static const char *describe_thread(Arena *arena, const HazardParty *party) {
    return arena_format(arena, "thread %s of block %s", describe_index(arena, party->thread),
                        describe_index(arena, party->block));
}

static const char *describe_access(Arena *arena, const HazardParty *party) {
    static const char *const verbs[] = {[SITE_LOAD] = "reads", [SITE_STORE] = "writes", [SITE_ATOMIC] = "updates"};
    return arena_format(arena, "%s %s it%s at %s", describe_thread(arena, party), verbs[party->site.kind],
                        party->site.kind == SITE_ATOMIC ? " atomically" : "", describe_line(arena, party->site.loc));
}

static const char *describe_address(Arena *arena, const Hazard *hazard) {
    if (hazard->party.site.space == PTX_SHARED)
        return arena_format(arena, "byte %" PRId64 " of %s memory", (int64_t)hazard->address,
                            hazard->is_opencl ? "local" : "shared");
    return arena_format(arena, "global memory at 0x%" PRIx64, hazard->address);
}

static const char *advice_on_race(const Hazard *race) {
    const HazardParty *a = &race->party, *b = &race->other;
    if (memcmp(a->block, b->block, sizeof a->block) != 0)
        return "blocks run in any order, so this needs an atomic, a fence before the signal, or a second launch";
    if (a->site.loc.line == b->site.loc.line && a->site.space == PTX_GLOBAL)
        return "this needs an atomic, or a place for each thread";
    if (race->is_opencl)
        return "no barrier lies between them";
    if (a->warp == b->warp)
        return "no __syncthreads or __syncwarp lies between them, and a warp's lanes need not keep step";
    return "no __syncthreads lies between them";
}

const char *hazard_describe(Arena *arena, const Hazard *hazard, const char *place) {
    const char *thread = describe_thread(arena, &hazard->party), *line = describe_line(arena, hazard->party.site.loc);
    unsigned size_bytes = hazard->party.site.size_bytes;
    if (!place)
        place = describe_address(arena, hazard);

    switch (hazard->kind) {
    case HAZARD_RACE:
        return arena_format(arena, "a race on %s: %s, and %s; %s", place, describe_access(arena, &hazard->other),
                            describe_access(arena, &hazard->party), advice_on_race(hazard));
    case HAZARD_MISALIGNED:
        return arena_format(arena, "%s: %s accesses %u bytes at %s, which is not aligned to %u; a GPU faults there",
                            line, thread, size_bytes, place, size_bytes);
    case HAZARD_OUTSIDE_SHARED:
        return arena_format(arena, "%s: %s accesses %u bytes at %s, where the block has %zu%s", line, thread,
                            size_bytes, place, hazard->shared_bytes,
                            hazard->shared_bytes ? "" : "; `extern __shared__` needs a size at the launch");
    case HAZARD_OWN_LANE_NOT_IN_MASK:
        return arena_format(arena, "%s: %s is lane %u, which the mask 0x%" PRIx64 " of its warp operation leaves out",
                            line, thread, hazard->lane, hazard->address);
    case HAZARD_UNWRITTEN_SHARED:
        return arena_format(arena, "%s: %s reads %s, which nothing has written; the results depend on such a value",
                            line, thread, place);
    default:
        return arena_format(arena,
                            "%s: %s shuffles from lane %u, which takes no part; the results depend on such a value",
                            line, thread, hazard->lane);
    }
}
