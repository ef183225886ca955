/* Readings that the server has not accepted yet, oldest first. */
#pragma once

#include <stdint.h>

struct reading {
    uint32_t seq;
    int32_t centidegrees;
};

/* Keeps what the queue held before a reset, if its memory survived. */
void queue_init(void);

/* Numbers a new reading and keeps it, unless the queue is full. */
void queue_push(int32_t centidegrees);

/* NULL if the queue is empty. */
const struct reading *queue_oldest(void);

void queue_pop(void);
