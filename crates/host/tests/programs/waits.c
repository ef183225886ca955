// Waits in each way that glibc offers, for 100 s each, and names the way afterwards.
#define _GNU_SOURCE
#include <assert.h>
#include <errno.h>
#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define WAY(check) (assert(check), puts(#check))
#define FAILS(call, error) ((call) == -1 && errno == (error))

static const struct timespec span = {100, 0};
static sem_t semaphore;

static struct timespec *later(clockid_t clock) {
    static struct timespec moment;
    clock_gettime(clock, &moment);
    moment.tv_sec += span.tv_sec;
    return &moment;
}

static int condition_on(clockid_t clock) {
    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_condattr_t attributes;
    pthread_cond_t condition;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, clock);
    pthread_cond_init(&condition, &attributes);
    pthread_mutex_lock(&mutex);
    return pthread_cond_timedwait(&condition, &mutex, later(clock));
}

static int futex_times_out(const struct timespec *timeout) {
    int word = 0;
    return FAILS(syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, timeout), ETIMEDOUT);
}

static int socket_with(int timeout) {
    int ends[2];
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    while (send(ends[0], ends, sizeof ends, MSG_DONTWAIT) > 0) {}
    setsockopt(ends[0], SOL_SOCKET, timeout, &(struct timeval){100, 0}, sizeof(struct timeval));
    return dup(ends[0]);
}

static uint64_t unread_expiries(void) {
    int timer = timerfd_create(CLOCK_MONOTONIC, 0);
    uint64_t count = 0;
    timerfd_settime(timer, 0, &(struct itimerspec){{20, 0}, {20, 0}}, NULL);
    sleep(90);
    assert(read(timer, &count, sizeof count) == sizeof count && count == 4);
    assert(read(timer, &count, sizeof count) == sizeof count);
    close(timer);
    return count;
}

static void arm(struct sigevent event) {
    timer_t timer;
    timer_create(CLOCK_REALTIME, &event, &timer);
    timer_settime(timer, TIMER_ABSTIME, &(struct itimerspec){.it_value = *later(CLOCK_REALTIME)}, NULL);
}

static int signalled_value(void) {
    sigset_t set;
    siginfo_t info;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    sigprocmask(SIG_BLOCK, &set, NULL);
    arm((struct sigevent){.sigev_signo = SIGUSR1, .sigev_value.sival_int = 42});
    sigwaitinfo(&set, &info);
    return info.si_value.sival_int;
}

static void post(union sigval value) { sem_post(value.sival_ptr); }

static int called_back(void) {
    arm((struct sigevent){.sigev_notify = SIGEV_THREAD,
                          .sigev_notify_function = post,
                          .sigev_value.sival_ptr = &semaphore});
    return sem_wait(&semaphore) == 0;
}

static int orphan_ends(void) {
    int ends[2];
    char byte;
    assert(pipe(ends) == 0);
    if (fork() == 0) _exit(fork() == 0 ? sleep(100) : 0);
    close(ends[1]);
    wait(NULL);
    return read(ends[0], &byte, 1) == 0;
}

static void ignore(int signal) { (void)signal; }

int main(void) {
    struct epoll_event event;
    int word = 0;
    sem_init(&semaphore, 0, 0);
    signal(SIGALRM, ignore);

    WAY(nanosleep(&span, NULL) == 0);
    WAY(clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, later(CLOCK_REALTIME), NULL) == 0);
    WAY(poll(NULL, 0, 100000) == 0);
    WAY(select(0, NULL, NULL, NULL, &(struct timeval){100, 0}) == 0);
    WAY(epoll_wait(epoll_create1(0), &event, 1, 100000) == 0);
    WAY(condition_on(CLOCK_REALTIME) == ETIMEDOUT);
    WAY(condition_on(CLOCK_MONOTONIC) == ETIMEDOUT);
    WAY(FAILS(sem_timedwait(&semaphore, later(CLOCK_REALTIME)), ETIMEDOUT));
    WAY(futex_times_out(&span));
    // With no time left, the kernel still sleeps for its timer slack.
    prctl(PR_SET_TIMERSLACK, 5000000);
    WAY(futex_times_out(&(struct timespec){0, 0}) && futex_times_out(&span));
    WAY(FAILS(read(socket_with(SO_RCVTIMEO), &word, 1), EAGAIN));
    WAY(FAILS(write(socket_with(SO_SNDTIMEO), &word, 1), EAGAIN));
    WAY(alarm(100) == 0 && sleep(130) == 30);
    WAY(unread_expiries() == 1);
    WAY(signalled_value() == 42);
    WAY(called_back());
    WAY(orphan_ends());
}
