/* A barrier is one 64-bit word: the expected arrivals in bits 0 to 19, those still pending in 20 to 39, the phase in
 * bit 40, and the pending bytes above it. The phase flips when nothing is pending. A state is the word as an arrival
 * saw it. Bulk copies are done at once, by the thread that asks for them. */
#include "compile/clang/mbarrier.h"

#include <string.h>

/* In the templates, $S is the space, $R the result, and $1 to $4 are the operands from the first address on, without
 * brackets. A count that is left out is 1. */
#define DECLARE "{ .reg .b64 mb_change, mb_old, mb_new, mb_part, mb_seen; .reg .pred mb_test; mov.b64 mb_change, 0; "
#define COUNT_AT(operation, count, bit)                                                                                \
    "cvt.u64.u32 mb_part, " count "; shl.b64 mb_part, mb_part, " #bit "; " operation                                   \
    ".u64 mb_change, mb_change, mb_part; "
#define DROP(count) COUNT_AT("sub", count, 0)
#define ARRIVE(count) COUNT_AT("sub", count, 20)
#define EXPECT(bytes) COUNT_AT("add", bytes, 41)
#define COMPLETE(bytes) COUNT_AT("sub", bytes, 41)

#define UPDATE(address)                                                                                                \
    "ld.relaxed.cta$S.u64 mb_seen, [" address "]; "                                                                    \
    "mb_retry: mov.b64 mb_old, mb_seen; add.u64 mb_new, mb_old, mb_change; "                                           \
    "and.b64 mb_part, mb_new, 0xfffffefffff00000; setp.eq.u64 mb_test, mb_part, 0; "                                   \
    "and.b64 mb_part, mb_new, 0xfffff; shl.b64 mb_part, mb_part, 20; or.b64 mb_part, mb_part, 0x10000000000; "         \
    "selp.b64 mb_part, mb_part, 0, mb_test; xor.b64 mb_new, mb_new, mb_part; "                                         \
    "atom.acq_rel.cta$S.cas.b64 mb_seen, [" address "], mb_old, mb_new; "                                              \
    "setp.ne.u64 mb_test, mb_seen, mb_old; @mb_test bra mb_retry; mov.b64 $R, mb_old; }"

#define WAIT_FOR_OTHER_PHASE                                                                                           \
    "ld.acquire.cta$S.u64 mb_new, [$1]; xor.b64 mb_new, mb_new, mb_old; and.b64 mb_new, mb_new, 0x10000000000; "       \
    "setp.ne.u64 $R, mb_new, 0; }"

/* An address of shared memory may come in a register of either width. */
#define COPY(shared, global, from, to)                                                                                 \
    "{ .reg .b64 mb_shared, mb_global; .reg .b32 mb_left, mb_data<4>; .reg .pred mb_done; "                            \
    "cvt.u64.u32 mb_shared, " shared "; mov.b64 mb_global, " global "; mov.b32 mb_left, $3; "                          \
    "mb_copy: setp.lt.u32 mb_done, mb_left, 16; @mb_done bra mb_copied; "                                              \
    "ld." #from ".v4.b32 {mb_data0, mb_data1, mb_data2, mb_data3}, [mb_" #from "]; "                                   \
    "st." #to ".v4.b32 [mb_" #to "], {mb_data0, mb_data1, mb_data2, mb_data3}; "                                       \
    "add.u64 mb_shared, mb_shared, 16; add.u64 mb_global, mb_global, 16; sub.u32 mb_left, mb_left, 16; "               \
    "bra mb_copy; mb_copied: } "

static const struct {
    const char *opcode, *replacement;
} forms[] = {
    {"mbarrier.init", DECLARE COUNT_AT("add", "$2", 0) COUNT_AT("add", "$2", 20) "st$S.u64 [$1], mb_change; }"},
    {"mbarrier.inval", ""},
    {"mbarrier.arrive", DECLARE ARRIVE("$2") UPDATE("$1")},
    {"mbarrier.arrive_drop", DECLARE DROP("$2") ARRIVE("$2") UPDATE("$1")},
    {"mbarrier.expect_tx", DECLARE EXPECT("$2") UPDATE("$1")},
    {"mbarrier.complete_tx", DECLARE COMPLETE("$2") UPDATE("$1")},
    {"mbarrier.arrive.expect_tx", DECLARE EXPECT("$2") ARRIVE("1") UPDATE("$1")},
    {"mbarrier.arrive_drop.expect_tx", DECLARE EXPECT("$2") DROP("1") ARRIVE("1") UPDATE("$1")},
    {"mbarrier.test_wait", DECLARE "mov.b64 mb_old, $2; " WAIT_FOR_OTHER_PHASE},
    {"mbarrier.test_wait.parity", DECLARE "cvt.u64.u32 mb_old, $2; shl.b64 mb_old, mb_old, 40; " WAIT_FOR_OTHER_PHASE},

    /* The thread itself waits for its asynchronous copies, so the barrier need not. */
    {"cp.async.mbarrier.arrive", "cp.async.wait_all;"},
    {"cp.async.mbarrier.arrive.noinc", "cp.async.wait_all; " DECLARE ARRIVE("1") UPDATE("$1")},

    {"cp.async.bulk.global.mbarrier::complete_tx::bytes",
     COPY("$1", "$2", global, shared) DECLARE COMPLETE("$3") UPDATE("$4")},
    {"cp.async.bulk.global.bulk_group", COPY("$2", "$1", shared, global)},
    {"cp.async.bulk.commit_group", ""},
    {"cp.async.bulk.wait_group", ""},
    {"cp.async.bulk.wait_group.read", ""},
    {"fence.proxy.async", ""},
    {"fence.proxy.async.global", ""},
    {"fence.mbarrier_init", ""},
};

/* The template for an opcode, or NULL. */
static const char *find_form(Arena *arena, const char *opcode) {
    /* With no clusters, each block is a cluster of its own. */
    static const char *without_effect[] = {"shared",  "shared::cta", "shared::cluster", "b64",
                                           "cta",     "cluster",     "release",         "acquire",
                                           "relaxed", "noComplete",  "L2::cache_hint"};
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
    const char *text = find_form(arena, opcode), *before = statement + strlen(opcode), *address = strchr(before, '[');
    if (!text || !strchr(text, '$'))
        return text;
    if (!address)
        return NULL;

    const char *result = trimmed(arena, before, strcspn(before, ",["));
    text = replace_all(arena, text, "$S", strstr(opcode, ".shared") ? ".shared" : "");
    text = replace_all(arena, text, "$R", *result && !equal(result, "_") ? result : "mb_seen");

    Strings operands = split(arena, replace_all(arena, replace_all(arena, address, "[", ""), "]", ""), ',');
    for (size_t i = 0; i < 4; i++) {
        const char *operand = i < operands.count ? operands.items[i] : "1";
        if (i < 2 && starts_with(opcode, "cp.async.bulk") && strchr(operand, '+'))
            return NULL;
        text = replace_all(arena, text, arena_format(arena, "$%zu", i + 1), trimmed(arena, operand, strlen(operand)));
    }
    return text;
}

/* Whether only blanks lie between this place and the end of the statement, label or line before it. */
static bool starts_statement(const char *ptx, const char *at) {
    while (at > ptx && (at[-1] == ' ' || at[-1] == '\t'))
        at--;
    return at == ptx || strchr(";{}:\n", at[-1]);
}

/* Lowers the statements whose opcodes begin so. */
static const char *lower_all(Arena *arena, const char *ptx, const char *prefix) {
    Text lowered = {.arena = arena};
    const char *copied_to = ptx;
    for (const char *start = strstr(ptx, prefix); start; start = strstr(start + 1, prefix)) {
        const char *end = strchr(start, ';');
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

const char *lower_mbarriers(Arena *arena, const char *ptx) {
    static const char *const prefixes[] = {"mbarrier.", "cp.async.", "fence."};
    for (size_t i = 0; i < COUNT(prefixes); i++)
        ptx = lower_all(arena, ptx, prefixes[i]);
    return ptx;
}
