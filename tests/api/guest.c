/* A program that uses the public library from threads, in its own locale. Its first word names what to try. */
#define _GNU_SOURCE
#include <lathe.h>
#include <locale.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#define REQUIRE(condition)                                                                                             \
    do {                                                                                                               \
        if (!(condition)) {                                                                                            \
            fprintf(stderr, "line %d: %s\n", __LINE__, #condition);                                                    \
            exit(1);                                                                                                   \
        }                                                                                                              \
    } while (0)

static lathe_case *new_case(const char *kernel) {
    lathe_case *subject = lathe_case_new();
    lathe_case_load(subject, "case.yaml");
    lathe_case_set(subject, "kernel", kernel);
    return subject;
}

static void require_scaled(const lathe_result *result) {
    if (lathe_result_message(result))
        fprintf(stderr, "%s\n", lathe_result_message(result));

    REQUIRE(lathe_result_status(result) == LATHE_OK);
    REQUIRE(strstr(lathe_result_json(result), "[0,2.5,5,7.5"));
}

static void *open_and_run(void *unused) {
    lathe_runner *runner = lathe_runner_open(NULL, 0);
    require_scaled(lathe_run(runner, new_case("scale")));
    return runner;
}

static void outlive_the_opening_thread(void) {
    pthread_t thread;
    void *runner;
    pthread_create(&thread, NULL, open_and_run, NULL);
    pthread_join(thread, &runner);

    usleep(100000);
    require_scaled(lathe_run(runner, new_case("scale")));
}

static atomic_bool is_done;

static void *print_lines(void *count) {
    for (; !is_done; ++*(long *)count) {
        puts("line");
        fflush(stdout);
        usleep(100);
    }
    return NULL;
}

static void print_beside_launches(void) {
    pthread_t thread;
    long count = 0;
    pthread_create(&thread, NULL, print_lines, &count);

    lathe_case *subject = new_case("scale");
    lathe_case_set(subject, "samples", "2000");
    require_scaled(lathe_run(lathe_runner_open(NULL, LATHE_IN_PROCESS), subject));

    is_done = 1;
    pthread_join(thread, NULL);
    fprintf(stderr, "%ld\n", count);
}

static void use_a_decimal_comma(void) {
    REQUIRE(setlocale(LC_ALL, ""));
    REQUIRE(*localeconv()->decimal_point == ',');

    require_scaled(lathe_run(lathe_runner_open(NULL, LATHE_IN_PROCESS), new_case("scale")));
    require_scaled(lathe_run(lathe_runner_open(NULL, 0), new_case("scale")));
    REQUIRE(*localeconv()->decimal_point == ',');
}

static void *interrupt_soon(void *runner) {
    sleep(1);
    lathe_runner_interrupt(runner);
    return NULL;
}

static void interrupt_an_endless_kernel(void) {
    lathe_runner *runner = lathe_runner_open(NULL, 0);
    pthread_t thread;
    pthread_create(&thread, NULL, interrupt_soon, runner);

    lathe_result *result = lathe_run(runner, new_case("endless"));
    pthread_join(thread, NULL);
    REQUIRE(!strcmp(lathe_result_string(result, "error_code"), "interrupted"));
    require_scaled(lathe_run(runner, new_case("scale")));
}

static void compare_and_sweep(void) {
    lathe_runner *runner = lathe_runner_open(NULL, 0);
    const lathe_case *cases[] = {new_case("scale"), new_case("scale_slowly"), new_case("scale_all_but_first")};

    lathe_result *result = lathe_compare(runner, cases, 3, 0);
    REQUIRE(lathe_result_status(result) == LATHE_CHECK_FAILED);
    REQUIRE(lathe_result_number(result, "against_first/1/ratio") > 0);
    REQUIRE(!strcmp(lathe_result_string(result, "results/2/status"), "check-failed"));
    REQUIRE(!lathe_result_string(result, "results/2/time/method"));

    result = lathe_sweep(runner, cases[0], "n");
    require_scaled(result);
    REQUIRE(lathe_result_count(result, "sweep/0/tried") > 5);

    result = lathe_sweep(runner, new_case("scale_unguarded"), "n");
    REQUIRE(lathe_result_number(result, "sweep/0/smallest_failing") == 1);
}

static void change_folder(void) {
    lathe_runner *runner = lathe_runner_open(NULL, 0);
    require_scaled(lathe_run(runner, new_case("scale")));

    REQUIRE(chdir("other") == 0);
    REQUIRE(strstr(lathe_result_json(lathe_run(runner, new_case("scale"))), "[2.5,3.5,4.5"));
}

static void run_out_of_memory(void) {
    setrlimit(RLIMIT_DATA, &(struct rlimit){64 << 20, 64 << 20});
    while (malloc(4096))
        continue;

    lathe_case *subject = new_case("scale");
    lathe_result *result = lathe_run(lathe_runner_open(NULL, 0), subject);
    REQUIRE(lathe_result_status(result) == LATHE_BAD_INPUT);
    REQUIRE(!strcmp(lathe_result_message(result), "out of memory"));
    lathe_result_free(result);
    lathe_case_free(subject);
}

int main(int count, char **words) {
    static const struct {
        const char *name;
        void (*run)(void);
    } tests[] = {{"thread", outlive_the_opening_thread},
                 {"output", print_beside_launches},
                 {"locale", use_a_decimal_comma},
                 {"interrupt", interrupt_an_endless_kernel},
                 {"compare", compare_and_sweep},
                 {"memory", run_out_of_memory},
                 {"folder", change_folder}};

    for (size_t i = 0; count == 2 && i < sizeof tests / sizeof *tests; i++)
        if (!strcmp(words[1], tests[i].name)) {
            tests[i].run();
            return 0;
        }
    return 2;
}
