/* Which bytes of the pattern's struct arguments must keep their captured values. All of them cannot be required to,
 * since padding and unused members hold whatever was on the application's stack. A byte is guarded if the original
 * depends on it and the replacement does not follow. */
#ifndef LATHE_APPLY_PROBE_MEMBERS_H
#define LATHE_APPLY_PROBE_MEMBERS_H

#include "apply/probe/code_reads.h"
#include "apply/probe/variation.h"

/* A word, a part of one, or a pointer. */
typedef struct {
    size_t at_bytes, size_bytes;
} MemberPart;

typedef struct {
    size_t launch, index;
    bool is_passed_on;
    bool *is_guarded;      /* for each byte */
    LIST(MemberPart) open; /* which no probe has shown to need a guard yet */
} StructArgument;

typedef LIST(StructArgument) StructArguments;

/* `reads` has an entry for each launch of the pattern, NULL where its code is not PTX. */
StructArguments members_find(Prober *prober, const CodeReads *const *reads);
/* On data that the two cases agree on. */
void members_probe(Prober *prober, StructArguments structs, const Variation *data);
void members_guard_all(StructArguments structs);
json_t *members_describe(const Prober *prober, StructArguments structs);
/* Takes an earlier description of the same structs in place of probing them. */
void members_adopt(StructArguments structs, const json_t *described);

#endif
