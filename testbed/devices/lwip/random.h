/* Random numbers for jitter and port numbers. Not for keys. */
#pragma once

#include <stdint.h>

/* Devices with one seed would all retry at the same moment, so it comes from the MAC address. */
void random_seed(const uint8_t mac[6]);

uint32_t random_next(void);
