/* Times a case at several block sizes: block_sizes CASE.yaml [PLACE VALUE]...
 * Build it with: cc block_sizes.c $(pkg-config --cflags --libs lathe) */
#include <lathe.h>
#include <stdio.h>

int main(int argc, char **argv) {
    static const char *const blocks[] = {"64", "256"};
    if (argc < 2 || argc % 2) {
        fprintf(stderr, "usage: %s CASE.yaml [PLACE VALUE]...\n", argv[0]);
        return LATHE_BAD_INPUT;
    }
    lathe_case *subject = lathe_case_new();
    lathe_case_load(subject, argv[1]);
    for (int i = 2; i < argc; i += 2)
        lathe_case_set(subject, argv[i], argv[i + 1]);

    lathe_runner *runner = lathe_runner_open(NULL, 0);
    lathe_status status = LATHE_OK;
    for (size_t i = 0; status == LATHE_OK && i < sizeof blocks / sizeof *blocks; i++) {
        lathe_case_set(subject, "block", blocks[i]);
        lathe_result *result = lathe_run(runner, subject);
        status = lathe_result_status(result);
        if (status == LATHE_OK)
            printf("block %3s: %.1f us on %s\n", blocks[i], lathe_result_number(result, "time/median_ns") / 1000,
                   lathe_result_string(result, "device/name"));
        else
            fprintf(stderr, "%s\n", lathe_result_message(result));
        lathe_result_free(result);
    }
    lathe_runner_close(runner);
    lathe_case_free(subject);
    return (int)status;
}
