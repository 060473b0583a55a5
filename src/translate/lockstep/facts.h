/* What the branches before an access say about the threads that come to it. */
#ifndef LATHE_TRANSLATE_LOCKSTEP_FACTS_H
#define LATHE_TRANSLATE_LOCKSTEP_FACTS_H

#include "translate/lockstep/linear.h"
#include "translate/lockstep/study.h"

/* Each is at least 0. */
typedef LIST(Linear) Facts;

Facts facts_at(Linearizer *linearizer, const LockstepStudy *study, unsigned block);

#endif
