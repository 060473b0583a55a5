#include "cli/terminal.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"

const char *program_name = "lathe";

bool use_colour(int descriptor) {
    const char *no_colour = getenv("NO_COLOR");
    return isatty(descriptor) && !(no_colour && *no_colour) && !equal(getenv("TERM"), "dumb");
}

bool shows_progress(void) {
    return isatty(STDERR_FILENO) && !equal(getenv("TERM"), "dumb");
}

void show_progress(const char *format, ...) {
    if (!shows_progress())
        return;

    va_list args;
    va_start(args, format);
    fputs("\r\033[K", stderr);
    vfprintf(stderr, format, args);
    va_end(args);
}

void note(const char *message) {
    show_progress("%s", "");
    fprintf(stderr, "%s: %s\n", program_name, message);
}

static void print_label(const char *label, int colour) {
    fflush(stdout);
    show_progress("%s", "");
    if (use_colour(STDERR_FILENO))
        fprintf(stderr, "%s: \033[1;%dm%s:\033[0m ", program_name, colour, label);
    else
        fprintf(stderr, "%s: %s: ", program_name, label);
}

void warn(const char *format, ...) {
    print_label("warning", 33);
    va_list args;
    va_start(args, format);
    vfprintf(stderr, format, args);
    va_end(args);
    fputc('\n', stderr);
}

void print_error(const Error *err) {
    print_label("error", 31);
    fprintf(stderr, "%s%s", err->message, ends_with(err->message, "\n") ? "" : "\n");
}
