/* The points of a space that meet its restrictions: counting, listing and drawing them.
 *
 * Parameters that no chain of restrictions links are independent, so a space is a product of groups. A group that a
 * bounded search can list is kept as its list. A larger one is never listed: it is stepped through by backtracking,
 * sampled by rejection or by random descent, and its size is estimated from such descents (Knuth, 1975). */
#include <math.h>
#include <stdlib.h>

#include "tune/space/space.h"

/* A step evaluates one restriction, or lists one point: about 0.2 µs. */
enum { LISTING_STEPS = 400000, ESTIMATING_STEPS = 200000, FINDING_STEPS = 1500000, DRAWING_STEPS = 20000 };

typedef struct {
    const Parameter *parameter;
    LIST(const Restriction *) checks; /* those whose last parameter this is */
} Level;

/* A group's part of a point has only the group's digits, so a point is the sum of its parts. */
typedef struct Group {
    LIST(Level) levels;
    Points listed; /* in rising order; empty if there are too many */
    Point first;
    double count;
} Group;

/* A bounded look through a group, under the restrictions that come before `end`. */
typedef struct {
    const Space *space;
    const Group *group;
    const Restriction *end;
    int64_t steps_left;
} GroupWalk;

/* A restriction that has no value, as after a division by zero, does not hold. */
static bool level_holds(GroupWalk *walk, const Level *level, Point part) {
    LIST_EACH (check, level->checks) {
        Number value;
        Error ignored;
        walk->steps_left--;
        if (*check < walk->end &&
            !(space_evaluate(walk->space, (*check)->expr, part, NULL, &value, &ignored) && number_is_true(value)))
            return false;
    }
    return true;
}

/* The first level from `depth` on whose restrictions fail, or else the number of levels. */
static size_t failing_level(GroupWalk *walk, size_t depth, Point part) {
    while (depth < walk->group->levels.count && level_holds(walk, &walk->group->levels.items[depth], part))
        depth++;
    return depth;
}

/* Goes past every part that shares this one's digits down to `depth`, which becomes the level that changed. */
static bool skip_subtree(const Group *group, size_t *depth, Point *part) {
    for (size_t i = group->levels.count; i-- > 0;) {
        const Parameter *parameter = group->levels.items[i].parameter;
        if (i <= *depth && point_place(parameter, *part) + 1 < parameter->values.count) {
            *part += parameter->stride;
            *depth = i;
            return true;
        }
        *part = point_with(parameter, *part, 0);
    }
    return false;
}

/* Moves to the first legal part from this one on, or with `after` past it. It may also run out of steps. */
static bool seek(GroupWalk *walk, bool after, Point *part) {
    size_t level_count = walk->group->levels.count, depth = after ? level_count : 0;
    if (after && !skip_subtree(walk->group, &depth, part))
        return false;

    while (--walk->steps_left > 0) {
        depth = failing_level(walk, depth, *part);
        if (depth == level_count)
            return true;
        if (!skip_subtree(walk->group, &depth, part))
            return false;
    }
    return false;
}

/* Picks each digit at random among those that are legal so far. The product of the numbers of choices, which it
 * returns, is on average the size of the group; at a dead end it is 0. */
static double descend(GroupWalk *walk, Dice *dice, Point *part) {
    double weight = 1;
    *part = 0;
    LIST_EACH (level, walk->group->levels) {
        size_t value_count = level->parameter->values.count, choices = level->checks.count ? 0 : value_count;
        size_t chosen = dice_below(dice, value_count);
        for (size_t place = 0; level->checks.count && place < value_count; place++)
            if (level_holds(walk, level, *part + place * level->parameter->stride) && !dice_below(dice, ++choices))
                chosen = place;

        walk->steps_left--;
        if (!choices)
            return 0;
        *part += chosen * level->parameter->stride;
        weight *= (double)choices;
    }
    return weight;
}

static GroupWalk walk_through(const Space *space, const Group *group, int64_t steps) {
    return (GroupWalk){space, group, space->restrictions.items + space->restrictions.count, steps};
}

typedef enum { FOUND, NONE_EXISTS, NONE_FOUND } SeekResult;

static SeekResult find_first(const Space *space, const Group *group, const Restriction *end, int64_t steps,
                             Point *part) {
    GroupWalk walk = {space, group, end, steps / 2};
    *part = 0;
    if (seek(&walk, false, part))
        return FOUND;
    if (walk.steps_left > 0)
        return NONE_EXISTS;

    Dice dice = {0};
    for (walk.steps_left = steps / 2; walk.steps_left > 0;)
        if (descend(&walk, &dice, part) > 0)
            return FOUND;
    return NONE_FOUND;
}

/* Blames the first restriction after which nothing is left. */
static bool refuse_empty(const Space *space, const Group *group, SeekResult result, Error *err) {
    uint64_t members = 0;
    LIST_EACH (level, group->levels)
        members |= (uint64_t)1 << (level->parameter - space->parameters.items);

    const Restriction *blamed = space->restrictions.items;
    Text earlier = {.arena = space->arena};
    Point part;
    LIST_EACH (restriction, space->restrictions) {
        if (!(restriction->parameters & members))
            continue;
        blamed = restriction;
        if (find_first(space, group, restriction + 1, FINDING_STEPS / 4, &part) != FOUND)
            break;
        text_format(&earlier, "%s'%.200s'", earlier.length ? ", " : " that meets ", restriction->text);
    }

    if (result == NONE_EXISTS)
        fail_at(err, STATUS_BAD_INPUT, blamed->loc,
                "the space is empty: the restriction '%s' rules out every configuration%s", blamed->text,
                text_string(&earlier));
    else
        fail_at(err, STATUS_BAD_INPUT, blamed->loc,
                "the space seems empty: the restriction '%s' rules out every configuration of a large sample%s",
                blamed->text, text_string(&earlier));

    Number value;
    Error cause;
    if (!space_evaluate(space, blamed->expr, 0, NULL, &value, &cause))
        error_append(err, " (%s)", cause.message);
    return false;
}

static void count_group(const Space *space, Group *group) {
    GroupWalk walk = walk_through(space, group, LISTING_STEPS);
    Point part = group->first;
    do
        LIST_PUSH(space->arena, group->listed, part);
    while (seek(&walk, true, &part));
    group->count = (double)group->listed.count;

    if (walk.steps_left > 0)
        return;

    group->listed = (Points){0};
    double total = 0;
    size_t descents = 0;
    Dice dice = {0};
    for (walk.steps_left = ESTIMATING_STEPS; walk.steps_left > 0; descents++)
        total += descend(&walk, &dice, &part);
    group->count = MAX(group->count, round(total / (double)descents));
}

static Group *make_group(Space *space, uint64_t members) {
    Group *group = NEW(space->arena, Group);
    for (size_t i = 0; i < space->parameters.count; i++) {
        if (!(members >> i & 1))
            continue;
        Level level = {&space->parameters.items[i]};

        LIST_EACH (restriction, space->restrictions)
            if (restriction->parameters >> i == 1)
                LIST_PUSH(space->arena, level.checks, restriction);
        LIST_PUSH(space->arena, group->levels, level);
    }
    LIST_PUSH(space->arena, space->groups, group);
    return group;
}

static uint64_t linked_parameters(const Space *space, uint64_t members) {
    for (uint64_t before = 0; before != members;) {
        before = members;
        LIST_EACH (restriction, space->restrictions)
            if (restriction->parameters & members)
                members |= restriction->parameters;
    }
    return members;
}

bool space_close(Space *space, Error *err) {
    space->legal_count = 1;
    space->count_is_exact = true;
    uint64_t grouped = 0;

    for (size_t i = 0; i < space->parameters.count; i++) {
        if (grouped >> i & 1)
            continue;
        uint64_t members = linked_parameters(space, (uint64_t)1 << i);
        grouped |= members;
        Group *group = make_group(space, members);

        SeekResult result = find_first(space, group, walk_through(space, group, 0).end, FINDING_STEPS, &group->first);
        if (result != FOUND)
            return refuse_empty(space, group, result, err);

        count_group(space, group);
        space->first += group->first;
        space->legal_count *= group->count;
        space->count_is_exact &= group->listed.count > 0;
    }
    return true;
}

static int compare_points(const void *a, const void *b) {
    return (*(const Point *)a > *(const Point *)b) - (*(const Point *)a < *(const Point *)b);
}

void space_close_as(Space *space, Points legal) {
    Group *group = make_group(space, UINT64_MAX);
    qsort(legal.items, legal.count, sizeof(Point), compare_points);
    for (size_t i = 0; i < legal.count; i++)
        if (i == 0 || legal.items[i] != legal.items[i - 1])
            LIST_PUSH(space->arena, group->listed, legal.items[i]);

    space->first = group->first = legal.items[0];
    space->legal_count = group->count = (double)group->listed.count;
    space->count_is_exact = true;
}

static Point part_of(const Group *group, Point point) {
    Point part = 0;
    LIST_EACH (level, group->levels)
        part += point_place(level->parameter, point) * level->parameter->stride;
    return part;
}

static const Point *find_listed(const Group *group, Point part) {
    return bsearch(&part, group->listed.items, group->listed.count, sizeof part, compare_points);
}

bool space_allows(const Space *space, Point point) {
    LIST_EACH (entry, space->groups) {
        const Group *group = *entry;
        GroupWalk walk = walk_through(space, group, 0);
        Point part = part_of(group, point);
        bool is_legal = group->listed.count ? find_listed(group, part) != NULL
                                            : failing_level(&walk, 0, point) == group->levels.count;
        if (!is_legal)
            return false;
    }
    return true;
}

/* An unlisted group's first part may have come from a descent, so its order wraps around to that. */
static bool next_part(const Space *space, const Group *group, Point *part) {
    if (group->listed.count) {
        size_t next = (size_t)(find_listed(group, *part) - group->listed.items) + 1;
        *part = group->listed.items[next % group->listed.count];
    } else {
        GroupWalk walk = walk_through(space, group, INT64_MAX);
        if (!seek(&walk, true, part))
            seek(&walk, false, part);
    }
    return *part != group->first;
}

bool space_next(const Space *space, Point *point) {
    for (size_t i = space->groups.count; i-- > 0;) {
        Point before = part_of(space->groups.items[i], *point), part = before;
        bool moved_on = next_part(space, space->groups.items[i], &part);
        *point += part - before;
        if (moved_on)
            return true;
    }
    return false;
}

static Point draw_part(const Space *space, const Group *group, Dice *dice) {
    if (group->listed.count)
        return group->listed.items[dice_below(dice, group->listed.count)];

    GroupWalk walk = walk_through(space, group, DRAWING_STEPS);
    Point part;
    /* Rejection is uniform; descent is not, but finds points where few are legal. */
    for (int tries = 0; tries < 200; tries++) {
        part = 0;
        LIST_EACH (level, group->levels)
            part += dice_below(dice, level->parameter->values.count) * level->parameter->stride;
        if (failing_level(&walk, 0, part) == group->levels.count)
            return part;
    }

    while (walk.steps_left > 0)
        if (descend(&walk, dice, &part) > 0)
            return part;
    return group->first;
}

Point space_draw(const Space *space, Dice *dice) {
    Point point = 0;
    LIST_EACH (group, space->groups)
        point += draw_part(space, *group, dice);
    return point;
}
