#include "base/guest.h"

#include <setjmp.h>

static _Thread_local jmp_buf *innermost_call;

locale_t plain_locale(void) {
    /* The C library keeps one constant object for this locale, so nothing is allocated or needs freeing. */
    return newlocale(LC_ALL_MASK, "C", (locale_t)0);
}

static bool call_with_escape(bool (*work)(void *context, Error *err), void *context, jmp_buf *escape, Error *err) {
    if (setjmp(*escape))
        return fail_as(err, STATUS_BAD_INPUT, ERROR_MACHINE, "out of memory");

    innermost_call = escape;
    return work(context, err);
}

bool guest_call(bool (*work)(void *context, Error *err), void *context, Error *err) {
    locale_t callers_locale = uselocale(plain_locale());
    jmp_buf *outer_call = innermost_call;

    jmp_buf escape;
    bool ok = call_with_escape(work, context, &escape, err);

    innermost_call = outer_call;
    uselocale(callers_locale);
    return ok;
}

void guest_abandon_call(void) {
    if (innermost_call)
        longjmp(*innermost_call, 1);
}
