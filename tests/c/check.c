#include "check.h"

#include "standins/ledger.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define TIMEOUT_SECONDS 60

static int failures;

void check_equal(int64_t actual, int64_t expected, const char *code, const char *file, int line)
{
    if (actual == expected)
        return;
    fprintf(stderr, "%s:%d: %s is %" PRId64 ", not %" PRId64 "\n", file, line, code, actual,
            expected);
    _exit(EXIT_FAILURE);
}

void check_text(const char *actual, const char *expected, const char *code, const char *file,
                int line)
{
    if (actual && expected ? strcmp(actual, expected) == 0 : actual == expected)
        return;
    fprintf(stderr, "%s:%d: %s is %s, not %s\n", file, line, code, actual ? actual : "NULL",
            expected ? expected : "NULL");
    _exit(EXIT_FAILURE);
}

void check_run(void (*test)(void), const char *name)
{
    FILE *output = tmpfile();
    pid_t child = fork();
    CHECK(output && child >= 0);
    if (child == 0) {
        alarm(TIMEOUT_SECONDS);
        /* Many tests provoke warnings. What they print is shown only if they fail. */
        CHECK(dup2(fileno(output), STDERR_FILENO) >= 0);
        CHECK(mkdir(name, 0700) == 0 && chdir(name) == 0);
        test();
        CHECK_EQUAL(ledger_count("violation"), 0);
        exit(EXIT_SUCCESS);
    }
    int status;
    CHECK_EQUAL(waitpid(child, &status, 0), child);
    rewind(output);
    for (int byte; status != 0 && (byte = getc(output)) != EOF;)
        putc(byte, stderr);
    fclose(output);
    if (status == 0)
        return;
    failures++;
    fprintf(stderr, "FAILED %s %s\n", name, WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "");
}

int check_result(void)
{
    return failures ? EXIT_FAILURE : EXIT_SUCCESS;
}

typedef struct worker {
    pthread_t thread;
    void (*body)(unsigned);
    unsigned number;
} worker;

static void *work(void *argument)
{
    worker *self = argument;
    self->body(self->number);
    return NULL;
}

void check_on_threads(unsigned count, void (*body)(unsigned number))
{
    worker workers[count];
    for (unsigned i = 0; i < count; i++) {
        workers[i] = (worker){.body = body, .number = i};
        CHECK_EQUAL(pthread_create(&workers[i].thread, NULL, work, &workers[i]), 0);
    }
    for (unsigned i = 0; i < count; i++)
        pthread_join(workers[i].thread, NULL);
}
