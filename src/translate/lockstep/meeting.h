/* Whether one lane's access and another lane's later access may touch the same bytes. */
#ifndef LATHE_TRANSLATE_LOCKSTEP_MEETING_H
#define LATHE_TRANSLATE_LOCKSTEP_MEETING_H

#include "translate/lockstep/linear.h"
#include "translate/lockstep/study.h"

typedef struct {
    const Access *earlier, *later;
    unsigned around; /* the outermost loop that the way between them goes around, or 0 */
} AccessPair;

typedef struct Prover Prover;

/* It lives in the linearizer's arena. */
Prover *new_prover(LockstepStudy *study, Linearizer *linearizer);
/* False is certain, and true is not. It is also false for accesses whose order makes no difference. */
bool lanes_may_meet(Prover *prover, const AccessPair *pair);

#endif
