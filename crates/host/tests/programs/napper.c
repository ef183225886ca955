// Sleeps for 50 ms, in a way that the flags choose, and says so.
#include <stdint.h>
#include <stdio.h>
#include <sys/timerfd.h>
#include <time.h>
#include <unistd.h>

#ifdef LIKE_GO
__attribute__((section(".go.buildinfo"), used)) static const char mark[] = "go";
#endif

#ifdef BYPASS
#include <dlfcn.h>
#define CALL(name) ((__typeof__(&name))dlsym(dlopen("libc.so.6", RTLD_NOW), #name))
#else
#define CALL(name) name
#endif

int main(void) {
    const struct timespec span = {0, 50000000};
#ifdef TIMERFD
    uint64_t count;
    int timer = CALL(timerfd_create)(CLOCK_MONOTONIC, 0);
    CALL(timerfd_settime)(timer, 0, &(struct itimerspec){.it_value = span}, NULL);
    if (read(timer, &count, sizeof count) < 0) return 1;
#else
    CALL(nanosleep)(&span, NULL);
#endif
    puts("awake");
    fflush(stdout);
#ifdef FOR_EVER
    for (;;) CALL(nanosleep)(&span, NULL);
#endif
}
