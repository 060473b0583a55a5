/* Which configuration to try next. Many may be out at once, and their costs may come back in any order, or unasked:
 * from a log, or from another job. No point is proposed twice, nor one whose cost is known. */
#ifndef LATHE_TUNE_STRATEGY_STRATEGY_H
#define LATHE_TUNE_STRATEGY_STRATEGY_H

#include "tune/space/space.h"

typedef struct Strategy Strategy;

typedef struct {
    const char *name;
    bool stops_when_stalled; /* without a budget; otherwise it goes through the whole space */
    /* Returns false when it has no idea, and then the next untried point in order is taken. */
    bool (*propose)(Strategy *strategy, Point *point);
} StrategyKind;

/* One of `count` jobs, which share the space out among themselves. Zeroed, it is the whole. */
typedef struct {
    unsigned index, count;
} Shard;

typedef struct {
    Point point;
    double cost; /* lower is better; infinite after a failure, and NaN while it is being measured */
} Attempt;

struct Strategy {
    Arena *arena;
    const StrategyKind *kind;
    const Space *space;
    Shard shard;
    Dice dice;
    LIST(Attempt) attempts;
    PointMap attempt_of; /* from a point to its place in `attempts`, plus 1 */
    size_t finished_count;
    Point cursor;
    bool cursor_ended;
    struct Guide *guide;
};

/* A name of NULL gives the default. */
const StrategyKind *strategy_named(const char *name, Error *err);
Strategy *strategy_new(Arena *arena, const StrategyKind *kind, const Space *space, uint64_t seed, Shard shard);
/* The default configuration comes first. Returns false once none is left. */
bool strategy_next(Strategy *strategy, Point *point);
void strategy_observe(Strategy *strategy, Point point, double cost);

bool shard_holds(Shard shard, Point point);
/* For the kinds of strategy: whether a legal point may still be proposed, and one such at random. */
bool strategy_may_try(const Strategy *strategy, Point point);
bool propose_random(Strategy *strategy, Point *point);
bool propose_guided(Strategy *strategy, Point *point);

#endif
