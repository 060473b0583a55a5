/// lanes_of
/* The lanes that exist in a thread's warp. */
uint lanes_of(uint thread) {
    return THREADS % 32 && thread >= THREADS / 32 * 32 ? (1u << THREADS % 32) - 1 : ~0u;
}

/// IN_RANGE BALLOT MATCH_ANY MATCH_ALL REDUCE_ADD REDUCE_AND REDUCE_OR REDUCE_XOR
/* What a lane asks of its warp. Below BALLOT it is a lane to read. */
enum { IN_RANGE = 32, BALLOT = 64, MATCH_ANY, MATCH_ALL, REDUCE_ADD, REDUCE_AND, REDUCE_OR, REDUCE_XOR };
enum { REDUCE_MIN = REDUCE_XOR + 1, REDUCE_MAX, REDUCE_SIGNED_MIN, REDUCE_SIGNED_MAX };

/// lane_above lane_below lane_across lane_named
/* `control` has the mask of the bits that name a segment, above the last lane that may be read. */
int lane_bound(int lane, uint control) {
    return (lane & control >> 8 & 31) | (control & ~(control >> 8) & 31);
}

uint lane_up_to_bound(int lane, int other, uint control) {
    return other <= lane_bound(lane, control) ? other | IN_RANGE : lane;
}

uint lane_above(int lane, uint distance, uint control) {
    int other = lane - (int)(distance % 32);
    return other >= lane_bound(lane, control) ? other | IN_RANGE : lane;
}

uint lane_below(int lane, uint distance, uint control) {
    return lane_up_to_bound(lane, lane + distance % 32, control);
}

uint lane_across(int lane, uint flipped, uint control) {
    return lane_up_to_bound(lane, lane ^ flipped % 32, control);
}

uint lane_named(int lane, uint index, uint control) {
    return lane_up_to_bound(lane, (lane & control >> 8 & 31) | (index & ~(control >> 8) & 31), control);
}

/// Exchange FINISHED AT_POLL AT_WARP AT_BARRIER AT_JOIN
/* A thread's state is the region that it runs next, with what it waits for first. The lowest state runs, so threads
 * that are behind catch up, as the lanes of a warp do. */
#define AT_POLL (1u << 28)
#define AT_WARP (2u << 28)
#define AT_BARRIER (3u << 28)
#define AT_JOIN (4u << 28)
#define FINISHED 0x7fffffffu
#define WARPS ((THREADS + 31) / 32)

/* With no scheduler, a thread keeps all but its value to itself. */
#define SCHEDULED (IS_DIRECT ? 1 : 32 * WARPS)

typedef struct {
    uint state[SCHEDULED], value[32 * WARPS], mask[SCHEDULED], request[SCHEDULED], result[SCHEDULED];
    uint high[COMBINES_LANES ? 32 * WARPS : 1];
#if FRAGMENT_WORDS
    uint fragments[2][32 * WARPS][FRAGMENT_WORDS];
#endif
    uint lowest[WARPS], active[WARPS], arrived[16], votes, verdict;
    uint releases, absent_lane_value; /* of a traced kernel; the former counts the barriers that were passed */
} Exchange;

/// ACTIVE_LANES
#define ACTIVE_LANES(exchange, thread) (exchange)->active[(thread) / 32]

/// start_block
void start_block(EXCHANGE_SPACE Exchange *x) {
    for (uint i = THREADS; i < 32 * WARPS; i++) {
        x->state[i] = FINISHED;
        x->value[i] = x->mask[i] = x->request[i] = 0;
    }
    for (uint name = 0; HAS_PARTIAL_BARRIERS && name < 16; name++)
        x->arrived[name] = 0;
}

/// count_votes
void count_votes(EXCHANGE_SPACE Exchange *x) {
    uint votes = 0;
    for (uint i = 0; i < THREADS; i++)
        votes += x->value[i];
    x->votes = votes;
}

/// SHUFFLE_BY_RULE
/* The rule is a constant for each lane, so the copies become a few vector permutations. */
#define SHUFFLE_BY_RULE(x, first, rule)                                                                                \
    uint values[32];                                                                                                   \
    _Pragma("unroll") for (uint lane = 0; lane < 32; lane++) values[lane] = (x)->value[(size_t)(first) + lane];        \
    _Pragma("unroll") for (uint lane = 0; lane < 32; lane++)(x)->result[(size_t)(first) + lane] = values[(rule) % 32]

/// move_all
/* Only if all the threads have the first state. */
__attribute__((noinline)) bool move_all(EXCHANGE_SPACE Exchange *x, uint2 span, uint from, uint to) {
    uint8 differences = 0;
#pragma nounroll
    for (uint i = span.x; i < span.y; i += 16)
        differences |= (vload8(0, x->state + i) ^ from) | (vload8(1, x->state + i) ^ from);

    ulong4 words = as_ulong4(differences);
    if (words.x | words.y | words.z | words.w)
        return false;
#pragma nounroll
    for (uint i = span.x; i < span.y; i += 16)
        vstore16(to, 0, x->state + i);
    return true;
}

/// LANES_WHERE
#define LANES_WHERE(lanes, condition)                                                                                  \
    uint lanes = 0;                                                                                                    \
    for (uint lane = 0; lane < 32; lane++)                                                                             \
    lanes |= (uint)(condition) << lane

/// lanes_in_state
uint lanes_in_state(EXCHANGE_SPACE const Exchange *x, size_t first, uint state) {
    const uint8 own_bits = (uint8)(1, 2, 4, 8, 16, 32, 64, 128);
    uint8 bits = 0;
    for (uint part = 0; part < 4; part++)
        bits |= as_uint8(vload8(part, x->state + first) == state) & own_bits << 8 * part;

    uint4 fewer = bits.lo | bits.hi;
    return fewer.x | fewer.y | fewer.z | fewer.w;
}

/// vote_whole_warp
void vote_whole_warp(EXCHANGE_SPACE Exchange *x, size_t first) {
    const uint8 lanes = (uint8)(0, 1, 2, 3, 4, 5, 6, 7);
    EXCHANGE_SPACE const uint *votes = x->value + first;
    uint8 bits = (vload8(0, votes) | vload8(1, votes) << 8 | vload8(2, votes) << 16 | vload8(3, votes) << 24) << lanes;
    uint4 fewer = bits.lo | bits.hi;
    for (uint lane = 0; lane < 32; lane++)
        x->result[first + lane] = fewer.x | fewer.y | fewer.z | fewer.w;
}

/// answer_lane
uint combine(uint request, uint a, uint b) {
    switch (request) {
    case REDUCE_ADD:
        return a + b;
    case REDUCE_AND:
        return a & b;
    case REDUCE_OR:
        return a | b;
    case REDUCE_XOR:
        return a ^ b;
    case REDUCE_MIN:
        return min(a, b);
    case REDUCE_MAX:
        return max(a, b);
    case REDUCE_SIGNED_MIN:
        return min((int)a, (int)b);
    default:
        return max((int)a, (int)b);
    }
}

/* CUDA leaves the value of a lane that takes no part undefined. Here it is 0. */
uint answer_lane(EXCHANGE_SPACE const Exchange *x, uint thread, uint request, uint members) {
    uint first = thread / 32 * 32, own = x->value[thread];
    if (request < BALLOT)
        return members >> request % 32 & 1 ? x->value[first + request % 32] : 0;

    if (!COMBINES_LANES || request == BALLOT) {
        LANES_WHERE(ayes, members >> lane & 1 && x->value[first + lane]);
        return ayes;
    }
    if (request <= MATCH_ALL) {
        LANES_WHERE(peers,
                    members >> lane & 1 && x->value[first + lane] == own && x->high[first + lane] == x->high[thread]);
        return request == MATCH_ANY || peers == members ? peers : 0;
    }

    for (uint lane = 0; lane < 32; lane++)
        if (members >> lane & 1 && first + lane != thread)
            own = combine(request, own, x->value[first + lane]);
    return own;
}

/// shuffle_warp
void shuffle_warp(EXCHANGE_SPACE Exchange *x, uint first, uint members) {
    if (members == ~0u) {
        for (uint lane = 0; lane < 32; lane++)
            x->result[first + lane] = x->value[first + x->request[first + lane] % 32];
        return;
    }

    uint absent_value = IS_TRACED ? x->absent_lane_value : 0;
#pragma nounroll
    for (uint lane = 0; lane < 32; lane++) {
        uint other = x->request[first + lane] % 32;
        if (members >> lane & 1)
            x->result[first + lane] = members >> other & 1 ? x->value[first + other] : absent_value;
    }
}

/// answer_groups
/* Answers each group of waiting lanes that names the same mask and misses none of `expected`. Returns those lanes. */
uint answer_groups(EXCHANGE_SPACE Exchange *x, uint first, uint waiting, uint expected) {
    uint answered = 0;
    while (waiting) {
        uint leader = first + 31 - clz(waiting), mask = x->mask[leader], request = max(x->request[leader], BALLOT - 1u);
        LANES_WHERE(members, (x->mask[first + lane] == mask) & (max(x->request[first + lane], BALLOT - 1u) == request));
        members &= waiting;
        waiting &= ~members;

        if (mask & expected & ~members)
            continue;

        answered |= members;
        if (request < BALLOT) {
            shuffle_warp(x, first, members);
            continue;
        }

        uint common = answer_lane(x, leader, request, members);
#pragma nounroll
        for (uint lane = 0; lane < 32; lane++)
            if (members >> lane & 1)
                x->result[first + lane] =
                    COMBINES_LANES && request == MATCH_ANY ? answer_lane(x, first + lane, request, members) : common;
    }
    return answered;
}

/// settle_warp
/* With `gives_up`, lanes no longer wait for those of their mask that will not come. */
__attribute__((noinline)) void settle_warp(EXCHANGE_SPACE Exchange *x, uint warp, bool gives_up) {
    EXCHANGE_SPACE uint *states = x->state + 32 * warp;
#if SCHEDULES_WARPS
    LANES_WHERE(waiting, states[lane] >> 28 == AT_WARP >> 28);
    if (waiting) {
        uint expected = gives_up ? 0 : ~0u;
        if (waiting != ~0u && !gives_up) {
            LANES_WHERE(present, states[lane] < AT_JOIN);
            expected = present;
        }

        uint answered = answer_groups(x, 32 * warp, waiting, expected);
        for (uint lane = 0; lane < 32; lane++)
            states[lane] -= (answered >> lane & 1) * AT_WARP;
    }
#endif
    uint lowest = FINISHED;
    for (uint lane = 0; lane < 32; lane++)
        lowest = states[lane] < lowest ? states[lane] : lowest;
    x->lowest[warp] = lowest;
#if READS_ACTIVE_LANES
    LANES_WHERE(active, states[lane] == lowest);
    x->active[warp] = active;
#endif
}

/// unblock
#if HAS_PARTIAL_BARRIERS
/* A waiting thread's request has the barrier's name, and above it the count of threads, or 0 for the whole block.
 * Returns the request of a barrier that is complete, or else of one for the whole block, or else any. */
uint choose_barrier(EXCHANGE_SPACE Exchange *x) {
    uint waiting[16] = {0}, fallback = ~0u;
    for (uint i = 0; i < THREADS; i++)
        waiting[x->request[i] % 16] += x->state[i] >> 28 == AT_BARRIER >> 28;

    for (uint i = 0; i < THREADS; i++) {
        uint request = x->request[i], name = request % 16, count = request / 16;
        if (x->state[i] >> 28 != AT_BARRIER >> 28)
            continue;

        if (count && waiting[name] + x->arrived[name] >= count) {
            x->arrived[name] -= count - min(count, waiting[name]);
            return request;
        }
        fallback = min(fallback, request);
    }
    return fallback;
}
#else
#define choose_barrier(x) 0
#endif

/* Returns the lowest state. Where every thread waits, it first lets those go on that wait for the least. */
__attribute__((noinline)) uint unblock(EXCHANGE_SPACE Exchange *x) {
    for (;;) {
        uint lowest = FINISHED;
        for (uint warp = 0; warp < WARPS; warp++)
            lowest = x->lowest[warp] < lowest ? x->lowest[warp] : lowest;

        uint reason = lowest >> 28 << 28;
        if (!reason || reason >= AT_JOIN)
            return lowest;

        bool is_named = HAS_PARTIAL_BARRIERS && reason == AT_BARRIER;
        uint votes = 0, barrier_request = is_named ? choose_barrier(x) : 0;
        for (uint i = 0; reason != AT_WARP && i < THREADS; i++) {
            bool is_released = x->state[i] >> 28 << 28 == reason && (!is_named || x->request[i] == barrier_request);
            votes += COUNTS_VOTES && is_released ? x->value[i] : 0;
            x->state[i] -= is_released ? reason : 0;
        }

        if (reason == AT_BARRIER)
            x->votes = votes;
        if (IS_TRACED && reason == AT_BARRIER)
            x->releases++;
#pragma nounroll
        for (uint warp = 0; warp < WARPS; warp++)
            settle_warp(x, warp, reason == AT_WARP);
    }
}

/// next_region
/* `span` has the threads that last ran, and gets those among which the next are. */
__attribute__((noinline)) uint next_region(EXCHANGE_SPACE Exchange *x, uint2 *span) {
    for (uint warp = (*span).x / 32; 32 * warp < (*span).y; warp++)
        settle_warp(x, warp, false);

    uint lowest = unblock(x), first = 0, end = WARPS;
    while (x->lowest[first] != lowest)
        first++;
    while (x->lowest[end - 1] != lowest)
        end--;

    *span = (uint2)(32 * first, min(32 * end, THREADS));
    return lowest & ~AT_JOIN;
}

/// start_thread await_turn
void start_thread(EXCHANGE_SPACE Exchange *x, uint thread) {
    x->state[thread] = x->value[thread] = x->mask[thread] = x->request[thread] = 0;
    if (thread == 0)
        start_block(x);
}

/* Returns the region that this thread is to run now, AT_POLL if none, or FINISHED once all threads have. */
uint await_turn(EXCHANGE_SPACE Exchange *x, uint thread) {
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);

    if (thread % 32 == 0)
        settle_warp(x, thread / 32, false);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (thread == 0)
        x->verdict = unblock(x);
    barrier(CLK_LOCAL_MEM_FENCE);

    uint state = x->state[thread];
    if (x->verdict == FINISHED)
        return FINISHED;
    return state < AT_POLL && state == x->lowest[thread / 32] ? state : AT_POLL;
}

/// shuffle_in_warp SYNC_WARP
/* With sub-groups that hold one warp or two. */
#if HAS_AMD_BUILTINS
#define SYNC_WARP mem_fence(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE), __builtin_amdgcn_wave_barrier()
#else
#define SYNC_WARP sub_group_barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#endif

uint shuffle_in_warp(uint thread, uint value, uint lane) {
#if HAS_AMD_BUILTINS
    return __builtin_amdgcn_ds_bpermute(4 * (thread & 32 | lane), value); /* a wavefront of 32 ignores the upper bit */
#else
    return intel_sub_group_shuffle(value, get_sub_group_local_id() & 32 | lane);
#endif
}

/// ballot_in_warp
uint ballot_in_warp(uint thread, bool vote) {
    uint ballot = (uint)vote << thread % 32;
    for (uint flipped = 1; flipped < 32; flipped *= 2)
        ballot |= shuffle_in_warp(thread, ballot, thread % 32 ^ flipped);
    return ballot;
}
