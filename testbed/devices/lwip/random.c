#include "random.h"

static uint32_t state;

void random_seed(const uint8_t mac[6])
{
    for (int i = 0; i < 6; i++) {
        state = random_next() ^ mac[i];
    }
}

/* A counter through MurmurHash3's finalizer, so that near seeds give unrelated numbers. */
uint32_t random_next(void)
{
    state += 0x9e3779b9u;
    uint32_t mixed = state;
    mixed = (mixed ^ mixed >> 16) * 0x85ebca6bu;
    mixed = (mixed ^ mixed >> 13) * 0xc2b2ae35u;
    return mixed ^ mixed >> 16;
}
