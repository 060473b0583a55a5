/* A barrier is two words. The first holds 2^31 less the expected count, and the second starts as the same and counts
 * arrivals. So its top bit, which is the phase, flips with the last one, and that arrival adds the first word again.
 * A state is the second word as an arrival saw it. */
#include "compile/clang/mbarrier.h"

#include <string.h>

/* In the templates, $S is the space, $A the address without its brackets, $R the result and $X the operand after the
 * address, which is 1 if there is none. */
#define DECLARE "{ .reg .b32 mb_old, mb_new; .reg .b64 mb_state; .reg .pred mb_flipped; "
#define ARRIVE                                                                                                         \
    "atom.acq_rel.cta$S.add.u32 mb_old, [$A+4], $X; add.u32 mb_new, mb_old, $X; xor.b32 mb_new, mb_new, mb_old; "      \
    "setp.lt.s32 mb_flipped, mb_new, 0; @mb_flipped ld.relaxed.cta$S.u32 mb_new, [$A]; "                               \
    "@mb_flipped atom.relaxed.cta$S.add.u32 mb_new, [$A+4], mb_new; cvt.u64.u32 $R, mb_old; }"
#define WAIT_FOR_OTHER_PHASE                                                                                           \
    "ld.acquire.cta$S.u32 mb_new, [$A+4]; xor.b32 mb_new, mb_new, mb_old; setp.lt.s32 $R, mb_new, 0; }"

static const struct {
    const char *opcode, *replacement;
} forms[] = {
    {"mbarrier.init", DECLARE "sub.u32 mb_new, 0x80000000, $X; st$S.u32 [$A], mb_new; st$S.u32 [$A+4], mb_new; }"},
    {"mbarrier.inval", ""},
    {"mbarrier.arrive", DECLARE ARRIVE},
    {"mbarrier.arrive_drop", DECLARE "atom.relaxed.cta$S.add.u32 mb_old, [$A], $X; " ARRIVE},
    {"mbarrier.test_wait", DECLARE "cvt.u32.u64 mb_old, $X; " WAIT_FOR_OTHER_PHASE},
    {"mbarrier.test_wait.parity", DECLARE "shl.b32 mb_old, $X, 31; " WAIT_FOR_OTHER_PHASE},
    /* The thread itself waits for its asynchronous copies, so the barrier need not. */
    {"cp.async.mbarrier.arrive", "cp.async.wait_all;"},
    {"cp.async.mbarrier.arrive.noinc", "cp.async.wait_all; " DECLARE ARRIVE},
};

/* The template for an opcode, or NULL. */
static const char *find_form(Arena *arena, const char *opcode) {
    static const char *without_effect[] = {"shared",  "shared::cta", "b64",     "cta",
                                           "release", "acquire",     "relaxed", "noComplete"};
    Strings parts = split(arena, opcode, '.'), kept = {0};
    LIST_EACH (part, parts)
        if (!strings_contain((Strings){without_effect, COUNT(without_effect)}, *part))
            LIST_PUSH(arena, kept, equal(*part, "try_wait") ? "test_wait" : *part);

    const char *name = strings_join(arena, kept, ".");
    for (size_t i = 0; i < COUNT(forms); i++)
        if (equal(forms[i].opcode, name))
            return forms[i].replacement;
    return NULL;
}

/* `statement` lacks its semicolon. Returns NULL if it is to stay. */
static const char *lower_statement(Arena *arena, const char *statement) {
    const char *opcode = arena_copy(arena, statement, strcspn(statement, " \t\n["));
    const char *text = find_form(arena, opcode), *open = strchr(statement, '['), *close = strchr(statement, ']');
    if (!text || !open || close < open)
        return NULL;

    const char *before = statement + strlen(opcode), *after = strchr(close, ',');
    const char *result = trimmed(arena, before, strcspn(before, ",["));
    text = replace_all(arena, text, "$S", strstr(opcode, ".shared") ? ".shared" : "");
    text = replace_all(arena, text, "$X", after ? trimmed(arena, after + 1, strcspn(after + 1, ",")) : "1");
    text = replace_all(arena, text, "$R", *result && !equal(result, "_") ? result : "mb_state");
    return replace_all(arena, text, "$A", trimmed(arena, open + 1, close - open - 1));
}

/* Whether only blanks lie between this place and the end of the statement, label or line before it. */
static bool starts_statement(const char *ptx, const char *at) {
    while (at > ptx && (at[-1] == ' ' || at[-1] == '\t'))
        at--;
    return at == ptx || strchr(";{}:\n", at[-1]);
}

const char *lower_mbarriers(Arena *arena, const char *ptx) {
    static const char async_prefix[] = "cp.async.";
    Text lowered = {.arena = arena};
    const char *copied_to = ptx;
    for (const char *found = strstr(ptx, "mbarrier."); found; found = strstr(found + 1, "mbarrier.")) {
        const char *start = found, *end = strchr(found, ';');
        if (found - ptx >= (ptrdiff_t)strlen(async_prefix) && starts_with(found - strlen(async_prefix), async_prefix))
            start -= strlen(async_prefix);
        if (!end || start < copied_to || !starts_statement(ptx, start))
            continue;

        const char *replacement = lower_statement(arena, arena_copy(arena, start, end - start));
        if (replacement) {
            text_add_bytes(&lowered, copied_to, start - copied_to);
            text_add(&lowered, replacement);
            copied_to = end + 1;
        }
    }

    if (copied_to == ptx)
        return ptx;
    text_add(&lowered, copied_to);
    return lowered.data;
}
