/* The stream that HTTP runs on: plain TCP here, or TLS in ../mbedtls. It behaves as socket.h. */
#pragma once

#include "socket.h"

void transport_init(const uint8_t mac[6]);

void transport_open(const char *host);

/* After SOCKET_WAIT, call it again with the same bytes. */
int transport_send(const void *bytes, size_t length);

int transport_receive(void *bytes, size_t capacity);

void transport_close(void);
