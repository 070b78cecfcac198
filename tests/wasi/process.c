/* Arguments, environment, random numbers, clocks, sleeping, polling and the exit status. */
#define _GNU_SOURCE
#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

extern char **environ;

static long long nanoseconds(clockid_t clock) {
    struct timespec now;
    if (clock_gettime(clock, &now) != 0) abort();
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

int main(int argc, char **argv) {
    for (int i = 1; i < argc; i++) printf("argument %s\n", argv[i]);
    for (char **variable = environ; *variable; variable++) printf("variable %s\n", *variable);

    char first[32] = "", second[32] = "";
    int failed = getentropy(first, sizeof first) | getentropy(second, sizeof second);
    printf("random: %d\n", !failed && memcmp(first, second, sizeof first) != 0);
    printf("yield: %d\n", sched_yield());

    long long start = nanoseconds(CLOCK_MONOTONIC);
    printf("sleep: %d\n", usleep(30000));
    printf("slept: %d\n", nanoseconds(CLOCK_MONOTONIC) - start >= 30000000);
    long long end = nanoseconds(CLOCK_REALTIME) + 20000000;
    struct timespec deadline = {end / 1000000000, end % 1000000000};
    printf("sleep until: %d\n", clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &deadline, NULL));
    printf("reached: %d\n", nanoseconds(CLOCK_REALTIME) >= end);

    struct pollfd input = {STDIN_FILENO, POLLIN}, output = {STDOUT_FILENO, POLLOUT};
    printf("writable: %d\n", poll(&output, 1, 60000) == 1 && output.revents & POLLOUT);
    char line[64];
    for (ssize_t len; poll(&input, 1, 60000) == 1 && (len = read(STDIN_FILENO, line, sizeof line)) > 0;)
        fwrite(line, 1, len, stdout);
    return 42;
}
