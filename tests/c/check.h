/* The harness of the C tests. */
#ifndef TESTS_CHECK_H
#define TESTS_CHECK_H

#include <stddef.h>
#include <stdint.h>

#define CHECK(condition) check_equal(!!(condition), 1, #condition, __FILE__, __LINE__)
#define CHECK_EQUAL(actual, expected) check_equal(actual, expected, #actual, __FILE__, __LINE__)
#define CHECK_TEXT(actual, expected) check_text(actual, expected, #actual, __FILE__, __LINE__)

/* Runs a test in a process and a folder of its own. A stand-in's violation fails it. */
#define RUN(test) check_run(test, #test)

/* main's result: not 0 if any test has failed. */
int check_result(void);

/* Runs `body` on `count` threads at once, each with its number, and waits for them. */
void check_on_threads(unsigned count, void (*body)(unsigned number));

void check_equal(int64_t actual, int64_t expected, const char *code, const char *file, int line);
void check_text(const char *actual, const char *expected, const char *code, const char *file,
                int line);
void check_run(void (*test)(void), const char *name);

#endif
