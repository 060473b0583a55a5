#include "compile/clang/chevrons.h"

#include <string.h>

#include "base/text.h"

/* The length of three `bracket`s with any blanks between them, or 0. */
static size_t triple_length(const char *at, char bracket) {
    size_t length = 0;
    for (int i = 0; i < 3; i++) {
        length += i ? strspn(at + length, " \t") : 0;
        if (at[length++] != bracket)
            return 0;
    }
    return length;
}

/* The end of the comment, string or character that starts here, or else of this one character. */
static char *skip(char *at) {
    if (starts_with(at, "//"))
        return strchrnul(at, '\n');
    if (starts_with(at, "/*"))
        return strstr(at + 2, "*/") ? strstr(at + 2, "*/") + 2 : strchr(at, '\0');
    char *end = at + 1;
    if (*at != '"' && *at != '\'')
        return end;
    while (*end && *end != *at && *end != '\n')
        end += *end == '\\' && end[1] ? 2 : 1;
    return *end == *at ? end + 1 : at + 1;
}

bool chevrons_join(char *source) {
    bool changed = false, in_launch = false;
    for (char *at = source; *at;) {
        if (starts_with(at, "operator")) { /* operator<< <T> is no launch */
            at += strlen("operator");
            at += strspn(at, " <");
            continue;
        }
        char bracket = in_launch ? '>' : '<';
        size_t length = triple_length(at, bracket);
        if (!length || (in_launch && at[length + strspn(at + length, " \t\r\n\\")] != '(')) {
            at = skip(at);
            continue;
        }
        memset(at, ' ', length);
        memset(at, bracket, 3);
        changed |= length > 3;
        in_launch = !in_launch;
        at += length;
    }
    return changed;
}
