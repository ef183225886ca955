/* What differs between boards. To port the firmware, write these functions and a memory map. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "lwip/netif.h"

/* The longest Ethernet frame, rounded up to whole words. */
#define FRAME_CAPACITY 1524

/* Starts the clocks, the UART and the Ethernet controller, and reads the MAC address. */
void board_init(uint8_t mac[6]);

/* Gives the interface its address, router and DNS server, or starts DHCP. */
void board_configure(struct netif *interface);

void board_put_char(char character);

void board_send_frame(const uint8_t frame[FRAME_CAPACITY], size_t length);

/* Returns the length of the next frame, or 0 if there is none. Clears the receive interrupt. */
size_t board_receive_frame(uint8_t frame[FRAME_CAPACITY]);
