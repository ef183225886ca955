#include "uploader.h"

#include <inttypes.h>
#include <stdio.h>

#include "cortex_m3.h"
#include "http.h"
#include "network.h"
#include "queue.h"
#include "random.h"

#define FIRST_BACKOFF_MS 1000u
#define LONGEST_BACKOFF_MS 300000u

static enum { IDLE, SENDING, BACKING_OFF } state;
static uint32_t backoff_ms = FIRST_BACKOFF_MS;
static uint32_t retry_at;
/* Escaping makes at most six bytes of one, so no name is ever cut. */
static char body[6 * NAME_CAPACITY + 64];

/* Returns the end of what it wrote. */
static char *write_json_string(char *out, const char *text)
{
    *out++ = '"';
    for (; *text != '\0'; text++) {
        unsigned char byte = (unsigned char)*text;
        if (byte < ' ') {
            out += sprintf(out, "\\u%04x", byte);
            continue;
        }
        if (byte == '"' || byte == '\\') {
            *out++ = '\\';
        }
        *out++ = *text;
    }
    *out++ = '"';
    return out;
}

static void post(const struct identity *identity, const struct reading *reading)
{
    bool negative = reading->centidegrees < 0;
    uint32_t size = negative ? -(uint32_t)reading->centidegrees : (uint32_t)reading->centidegrees;
    char *end = write_json_string(body + sprintf(body, "{\"device\":"), identity->name);
    sprintf(end, ",\"seq\":%" PRIu32 ",\"temp\":%s%" PRIu32 ".%02" PRIu32 "}", reading->seq,
            negative ? "-" : "", size / 100, size % 100);

    char key[ID_CAPACITY + sizeof "-4294967295"];
    snprintf(key, sizeof key, "%s-%" PRIu32, identity->id, reading->seq);
    http_post(key, body);
}

/* Whether the server has stored the reading, or will never take it. */
static bool is_settled(int status)
{
    bool may_change = status == 401 || status == 408 || status == 429;
    return status / 100 == 2 || (status / 100 == 4 && !may_change);
}

static void finish(uint32_t seq, int status)
{
    if (is_settled(status)) {
        console_log("%s %" PRIu32 ": status %d", status < 300 ? "sent" : "gave up on", seq, status);
        queue_pop();
        backoff_ms = FIRST_BACKOFF_MS;
        state = IDLE;
        return;
    }
    /* Full jitter: any wait up to a limit that doubles. */
    uint32_t wait_ms = random_next() % backoff_ms;
    backoff_ms = backoff_ms < LONGEST_BACKOFF_MS / 2 ? backoff_ms * 2 : LONGEST_BACKOFF_MS;
    console_log("retrying %" PRIu32 " in %" PRIu32 " ms: status %d", seq, wait_ms, status);
    retry_at = milliseconds() + wait_ms;
    state = BACKING_OFF;
}

void uploader_poll(const struct identity *identity)
{
    const struct reading *reading = queue_oldest();
    if (state == BACKING_OFF && is_due(retry_at)) {
        state = IDLE;
    }
    if (state == IDLE && reading != NULL && network_has_address()) {
        post(identity, reading);
        state = SENDING;
    }
    if (state == SENDING) {
        int status = http_poll();
        if (status != HTTP_PENDING) {
            finish(reading->seq, status);
        }
    }
}
