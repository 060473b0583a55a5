#include "tune/strategy/strategy.h"

#include <math.h>

bool shard_holds(Shard shard, Point point) {
    return shard.count < 2 || scramble(point) % shard.count == shard.index;
}

bool strategy_may_try(const Strategy *strategy, Point point) {
    return shard_holds(strategy->shard, point) && !point_map_get(&strategy->attempt_of, point);
}

static bool propose_in_order(Strategy *strategy, Point *point) {
    while (!strategy->cursor_ended && !strategy_may_try(strategy, strategy->cursor))
        strategy->cursor_ended = !space_next(strategy->space, &strategy->cursor);
    *point = strategy->cursor;
    return !strategy->cursor_ended;
}

bool propose_random(Strategy *strategy, Point *point) {
    for (unsigned tries = 0; tries < 64 * MAX(strategy->shard.count, 1); tries++) {
        *point = space_draw(strategy->space, &strategy->dice);
        if (strategy_may_try(strategy, *point))
            return true;
    }
    return false;
}

static const StrategyKind kinds[] = {
    {"guided", true, propose_guided},
    {"random", true, propose_random},
    {"exhaustive", false, propose_in_order},
};

const StrategyKind *strategy_named(const char *name, Error *err) {
    for (size_t i = 0; i < COUNT(kinds); i++)
        if (!name || equal(name, kinds[i].name))
            return &kinds[i];

    Arena arena = {0};
    Strings names = {0};
    for (size_t i = 0; i < COUNT(kinds); i++)
        LIST_PUSH(&arena, names, kinds[i].name);
    fail(err, STATUS_BAD_INPUT, "unknown strategy '%s'%s", name, suggestion(&arena, name, names));
    arena_free(&arena);
    return NULL;
}

Strategy *strategy_new(Arena *arena, const StrategyKind *kind, const Space *space, uint64_t seed, Shard shard) {
    Strategy *strategy = NEW(arena, Strategy);
    *strategy = (Strategy){arena, kind, space, shard, {scramble(seed) + shard.index}, .cursor = space->first};
    return strategy;
}

static Attempt *attempt_at(Strategy *strategy, Point point) {
    if (!point_map_get(&strategy->attempt_of, point)) {
        LIST_PUSH(strategy->arena, strategy->attempts, (Attempt){point, NAN});
        point_map_put(strategy->arena, &strategy->attempt_of, point, strategy->attempts.count);
    }
    return &strategy->attempts.items[point_map_get(&strategy->attempt_of, point) - 1];
}

bool strategy_next(Strategy *strategy, Point *point) {
    /* Every shard tries the default first, since it checks the others against that. */
    *point = strategy->space->first;
    bool has_tried_default = point_map_get(&strategy->attempt_of, *point) != 0;
    if (has_tried_default && !strategy->kind->propose(strategy, point) && !propose_in_order(strategy, point))
        return false;

    attempt_at(strategy, *point);
    return true;
}

void strategy_observe(Strategy *strategy, Point point, double cost) {
    Attempt *attempt = attempt_at(strategy, point);
    strategy->finished_count += isnan(attempt->cost) != 0;
    attempt->cost = cost;
}
