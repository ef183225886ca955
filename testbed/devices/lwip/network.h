/* lwIP on the board's Ethernet controller. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

void network_init(const uint8_t mac[6]);

/* Hands waiting frames to lwIP, and runs its timers. */
void network_poll(void);

bool network_has_address(void);
