/* One HTTP POST at a time, each on a connection of its own. */
#pragma once

/* What `http_poll` returns in place of a status. */
enum { HTTP_PENDING = -1, HTTP_NO_REPLY = 0 };

/* `json` must stay as it is until the request is over. */
void http_post(const char *idempotency_key, const char *json);

/* Moves the request along. Once it returns anything but HTTP_PENDING, the request is over. */
int http_poll(void);
