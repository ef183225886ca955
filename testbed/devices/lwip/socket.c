#include "socket.h"

#include <stdbool.h>

#include "lwip/dns.h"
#include "lwip/tcp.h"

static enum { ENDED, RESOLVING, CONNECTING, CONNECTED } state;
static uint16_t server_port;
static struct tcp_pcb *connection;
/* Received and not yet read. The window opens only as it is read, which bounds it. */
static struct pbuf *unread;

/* lwIP has already freed the connection. */
static void on_error(void *context, err_t error)
{
    (void)context, (void)error;
    connection = NULL;
    state = ENDED;
}

static err_t on_received(void *context, struct tcp_pcb *pcb, struct pbuf *data, err_t error)
{
    (void)context, (void)pcb, (void)error;
    if (data == NULL) {
        state = ENDED;
        return ERR_OK;
    }
    /* A small segment takes a whole pool buffer. Give it back, or a few would use up the pool. */
    struct pbuf *copy = pbuf_clone(PBUF_RAW, PBUF_RAM, data);
    if (copy == NULL) {
        return ERR_MEM;
    }
    pbuf_free(data);
    if (unread == NULL) {
        unread = copy;
    } else {
        pbuf_cat(unread, copy);
    }
    return ERR_OK;
}

static err_t on_connected(void *context, struct tcp_pcb *pcb, err_t error)
{
    (void)context, (void)pcb, (void)error;
    state = CONNECTED;
    return ERR_OK;
}

static void on_resolved(const char *host, const ip_addr_t *address, void *context)
{
    (void)host, (void)context;
    if (state != RESOLVING) {
        return;
    }
    state = ENDED;
    if (address == NULL || (connection = tcp_new()) == NULL) {
        return;
    }
    tcp_err(connection, on_error);
    tcp_recv(connection, on_received);
    tcp_nagle_disable(connection);
    if (tcp_connect(connection, address, server_port, on_connected) == ERR_OK) {
        state = CONNECTING;
    }
}

void socket_open(const char *host, uint16_t port)
{
    server_port = port;
    state = RESOLVING;
    ip_addr_t cached;
    err_t result = dns_gethostbyname(host, &cached, on_resolved, NULL);
    if (result != ERR_INPROGRESS) {
        on_resolved(host, result == ERR_OK ? &cached : NULL, NULL);
    }
}

int socket_send(const void *bytes, size_t length)
{
    if (state != CONNECTED) {
        return state == ENDED ? SOCKET_ENDED : SOCKET_WAIT;
    }
    u16_t taken = LWIP_MIN(length, tcp_sndbuf(connection));
    if (tcp_write(connection, bytes, taken, TCP_WRITE_FLAG_COPY) != ERR_OK) {
        return SOCKET_WAIT;
    }
    tcp_output(connection);
    return taken;
}

int socket_receive(void *bytes, size_t capacity)
{
    if (unread == NULL) {
        return state == ENDED ? SOCKET_ENDED : SOCKET_WAIT;
    }
    u16_t length = pbuf_copy_partial(unread, bytes, LWIP_MIN(capacity, unread->tot_len), 0);
    unread = pbuf_free_header(unread, length);
    if (connection != NULL) {
        tcp_recved(connection, length);
    }
    return length;
}

void socket_close(void)
{
    if (connection != NULL) {
        tcp_err(connection, NULL);
        tcp_recv(connection, NULL);
        /* To a silent server, a polite close would hold the unsent bytes' memory for minutes. */
        bool stalled = connection->nrtx > 0 || connection->unsent != NULL;
        if (stalled || tcp_close(connection) != ERR_OK) {
            tcp_abort(connection);
        }
        connection = NULL;
    }
    if (unread != NULL) {
        pbuf_free(unread);
        unread = NULL;
    }
    state = ENDED;
}
