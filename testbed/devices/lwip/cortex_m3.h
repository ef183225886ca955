/* What every Cortex-M3 board shares: start-up, the tick, sleep and the console. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define REGISTER(address) (*(volatile uint32_t *)(address))

/* Starts the 1 kHz tick, and names the Ethernet controller's interrupt. */
void cpu_start(uint32_t clock_hz, unsigned ethernet_irq);

/* Sleeps until the next tick or frame. */
void cpu_sleep(void);

/* The Ethernet interrupt fires once, and stays off until the frames are read and it is rearmed. */
bool ethernet_irq_fired(void);
void ethernet_irq_rearm(void);

/* Move bytes through a 32-bit FIFO register, rounding the length up to whole words. */
void fifo_write(volatile uint32_t *fifo, const uint8_t *bytes, size_t length);
void fifo_read(const volatile uint32_t *fifo, uint8_t *bytes, size_t length);

/* Wraps after 49 days, so compare times only with `is_due`. */
uint32_t milliseconds(void);

static inline bool is_due(uint32_t time)
{
    return (int32_t)(milliseconds() - time) >= 0;
}

/* Prints one line. */
__attribute__((format(printf, 1, 2))) void console_log(const char *format, ...);

_Noreturn void panic(const char *reason);
