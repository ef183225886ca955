#include "http.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cortex_m3.h"
#include "transport.h"

#define HOST "ingest.example.com"
#define PATH "/v1/readings"
/* For the whole request, from DNS to the status line. */
#define TIMEOUT_MS 20000
/* Once the status is known, how long the server has to finish and close. */
#define LINGER_MS 1000

static char head[256];
static const char *unsent_head;
static const char *unsent_body;
static uint32_t deadline;
static int status;
/* As much of the reply's current line as a status needs. */
static char line[sizeof "HTTP/1.1 200"];
static size_t line_length;

void http_post(const char *idempotency_key, const char *json)
{
    snprintf(head, sizeof head,
             "POST " PATH " HTTP/1.1\r\n"
             "Host: " HOST "\r\n"
             "Content-Type: application/json\r\n"
             "Content-Length: %u\r\n"
             "Idempotency-Key: %s\r\n"
             "Connection: close\r\n"
             "\r\n",
             (unsigned)strlen(json), idempotency_key);
    unsent_head = head;
    unsent_body = json;
    deadline = milliseconds() + TIMEOUT_MS;
    status = HTTP_NO_REPLY;
    line_length = 0;
    transport_open(HOST);
}

/*
 * Looks for the final status line, past any 1xx.
 *
 * THE FLAW: no header is read, so Retry-After is ignored. See README.md.
 */
static void parse(char character)
{
    if (character != '\n') {
        if (line_length < sizeof line - 1) {
            line[line_length++] = character;
        }
        return;
    }
    if (line_length == sizeof line - 1 && strncmp(line, "HTTP/1.", 7) == 0) {
        int code = atoi(line + strlen("HTTP/1.1 "));
        if (code >= 200) {
            status = code;
            deadline = milliseconds() + LINGER_MS;
        }
    }
    line_length = 0;
}

/* Sends or receives a little, and returns what the transport did. */
static int step(void)
{
    const char **unsent = *unsent_head != '\0' ? &unsent_head : &unsent_body;
    if (**unsent != '\0') {
        int sent = transport_send(*unsent, strlen(*unsent));
        *unsent += sent > 0 ? sent : 0;
        return sent;
    }
    char reply[128];
    int received = transport_receive(reply, sizeof reply);
    for (int i = 0; i < received && status == HTTP_NO_REPLY; i++) {
        parse(reply[i]);
    }
    return received;
}

int http_poll(void)
{
    int result;
    do {
        result = step();
    } while (result > 0);

    if (result == SOCKET_WAIT && !is_due(deadline)) {
        return HTTP_PENDING;
    }
    transport_close();
    return status;
}
