/* What lets Lathe's code run inside another program, whose locale may write "2,5" and which must not be aborted. */
#ifndef LATHE_BASE_GUEST_H
#define LATHE_BASE_GUEST_H

#include <locale.h>

#include "base/error.h"

/* The "C" locale, for uselocale and strtod_l. A thread that Lathe starts begins with uselocale(plain_locale()). */
locale_t plain_locale(void);

/* Calls work(context, err) in the plain locale, and returns what that does. If a small allocation fails on this thread,
 * the call is abandoned and fails with ERROR_MACHINE; objects that it was changing may then only be freed. Every entry
 * point of the public library goes through this. */
bool guest_call(bool (*work)(void *context, Error *err), void *context, Error *err);
/* Abandons this thread's innermost guest_call. Returns only if there is none. */
void guest_abandon_call(void);

#endif
