#include "transport.h"

void transport_init(const uint8_t mac[6])
{
    (void)mac;
}

void transport_open(const char *host)
{
    socket_open(host, 80);
}

int transport_send(const void *bytes, size_t length)
{
    return socket_send(bytes, length);
}

int transport_receive(void *bytes, size_t capacity)
{
    return socket_receive(bytes, capacity);
}

void transport_close(void)
{
    socket_close();
}
