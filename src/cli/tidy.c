/* `lathe tidy SIGNAL`: what a command becomes when a signal ends it. A handler may not walk folders, and other threads
 * would go on working meanwhile; exec stops them all at once, and drops the locks on the scratch folders. */
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/process.h"
#include "base/scratch.h"
#include "cli/command.h"

static void end_by(int signal_number) {
    sigset_t none;
    sigemptyset(&none);
    signal(signal_number, SIG_DFL);
    raise(signal_number);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

static void become_tidier(int signal_number) {
    char number[] = {(char)('0' + signal_number / 10), (char)('0' + signal_number % 10), '\0'};
    execve("/proc/self/exe", (char *[]){"lathe", "tidy", number, NULL}, environ);
    end_by(signal_number);
}

void tidy_on_signals(void) {
    static const int endings[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};
    struct sigaction action = {.sa_handler = become_tidier}, earlier;
    sigfillset(&action.sa_mask);

    for (size_t i = 0; i < COUNT(endings); i++)
        if (!sigaction(endings[i], NULL, &earlier) && earlier.sa_handler != SIG_IGN)
            sigaction(endings[i], &action, NULL);
}

static int tidy(Arena *arena, const CommandLine *line, Error *err) {
    (void)arena, (void)err;
    process_end_children();
    remove_abandoned_directories();
    if (line->words.count)
        end_by((int)strtol(line->words.items[0], NULL, 10));
    return STATUS_OK;
}

const CliCommand tidy_command = {.name = "tidy", .parses_itself = true, .run = tidy};
