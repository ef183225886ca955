#include "queue.h"

#include <inttypes.h>
#include <stddef.h>

#include "cortex_m3.h"

/* Eight and a half hours of readings. A power of two, so that the counters may wrap. */
#define CAPACITY 512
#define MAGIC 0x51554555u

/* On a product this is battery-backed RAM, so that numbers do not start again after a power cut. */
__attribute__((section(".backup"))) struct {
    uint32_t magic;
    uint32_t last_seq;
    uint32_t pushed;
    uint32_t popped;
    struct reading readings[CAPACITY];
} backup_ram;

void queue_init(void)
{
    if (backup_ram.magic != MAGIC) {
        backup_ram.last_seq = backup_ram.pushed = backup_ram.popped = 0;
        backup_ram.magic = MAGIC;
    }
}

void queue_push(int32_t centidegrees)
{
    uint32_t seq = ++backup_ram.last_seq;
    if (backup_ram.pushed - backup_ram.popped < CAPACITY) {
        backup_ram.readings[backup_ram.pushed % CAPACITY] = (struct reading){seq, centidegrees};
        /* The power may fail at any moment, so count the reading only once it is whole. */
        __sync_synchronize();
        backup_ram.pushed++;
        console_log("reading %" PRIu32, seq);
    } else {
        console_log("reading %" PRIu32 " dropped: the queue is full", seq);
    }
}

const struct reading *queue_oldest(void)
{
    if (backup_ram.pushed == backup_ram.popped) {
        return NULL;
    }
    return &backup_ram.readings[backup_ram.popped % CAPACITY];
}

void queue_pop(void)
{
    backup_ram.popped++;
}
