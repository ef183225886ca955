/* One TCP connection at a time on lwIP's raw API. Nothing blocks. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* What sending and receiving return in place of a count of bytes. */
enum { SOCKET_WAIT = 0, SOCKET_ENDED = -1 };

/* Starts to resolve the name and connect. A failure shows on the next send. */
void socket_open(const char *host, uint16_t port);

int socket_send(const void *bytes, size_t length);

int socket_receive(void *bytes, size_t capacity);

void socket_close(void);
