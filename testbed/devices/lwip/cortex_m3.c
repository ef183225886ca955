#include "cortex_m3.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "board.h"

#define SYSTICK_CONTROL REGISTER(0xe000e010)
#define SYSTICK_RELOAD REGISTER(0xe000e014)
#define SYSTICK_CURRENT REGISTER(0xe000e018)
#define SYSTICK_INTERRUPT_ON_CPU_CLOCK 0x7u
#define NVIC_ENABLE 0xe000e100
#define NVIC_DISABLE 0xe000e180
#define NVIC_CLEAR_PENDING 0xe000e280
#define IRQ_COUNT 48

/* From sections.ld. */
extern uint8_t data_in_flash[], data_start[], data_end[], bss_start[], bss_end[], stack_top[];

int main(void);

static volatile uint32_t ticks;
static volatile bool ethernet_fired;
static unsigned ethernet_irq_number;

static void set_ethernet_bit(uintptr_t nvic_registers)
{
    REGISTER(nvic_registers + ethernet_irq_number / 32 * 4) = 1u << (ethernet_irq_number % 32);
}

void reset_handler(void)
{
    memcpy(data_start, data_in_flash, (uintptr_t)data_end - (uintptr_t)data_start);
    memset(bss_start, 0, (uintptr_t)bss_end - (uintptr_t)bss_start);
    main();
}

static void fault_handler(void)
{
    panic("fault");
}

static void tick_handler(void)
{
    ticks++;
}

static void ethernet_handler(void)
{
    set_ethernet_bit(NVIC_DISABLE);
    ethernet_fired = true;
}

/* Ethernet is the only interrupt that is enabled, so it can have every board's slot. */
__attribute__((section(".vectors"), used)) static const uintptr_t vectors[16 + IRQ_COUNT] = {
    [0] = (uintptr_t)stack_top,
    [1] = (uintptr_t)reset_handler,
    [2 ... 14] = (uintptr_t)fault_handler,
    [15] = (uintptr_t)tick_handler,
    [16 ... 15 + IRQ_COUNT] = (uintptr_t)ethernet_handler,
};

void cpu_start(uint32_t clock_hz, unsigned ethernet_irq)
{
    SYSTICK_RELOAD = clock_hz / 1000 - 1;
    SYSTICK_CURRENT = 0;
    SYSTICK_CONTROL = SYSTICK_INTERRUPT_ON_CPU_CLOCK;
    ethernet_irq_number = ethernet_irq;
    ethernet_irq_rearm();
}

void cpu_sleep(void)
{
    /* A frame that arrives just before this waits for the next tick, which is soon enough. */
    __asm__ volatile("wfi");
}

bool ethernet_irq_fired(void)
{
    return ethernet_fired;
}

void ethernet_irq_rearm(void)
{
    ethernet_fired = false;
    set_ethernet_bit(NVIC_CLEAR_PENDING);
    set_ethernet_bit(NVIC_ENABLE);
}

void fifo_write(volatile uint32_t *fifo, const uint8_t *bytes, size_t length)
{
    for (size_t offset = 0; offset < length; offset += 4) {
        uint32_t word;
        memcpy(&word, bytes + offset, sizeof word);
        *fifo = word;
    }
}

void fifo_read(const volatile uint32_t *fifo, uint8_t *bytes, size_t length)
{
    for (size_t offset = 0; offset < length; offset += 4) {
        uint32_t word = *fifo;
        memcpy(bytes + offset, &word, sizeof word);
    }
}

uint32_t milliseconds(void)
{
    return ticks;
}

void console_log(const char *format, ...)
{
    char line[96];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);

    for (const char *next = line; *next != '\0'; next++) {
        board_put_char(*next);
    }
    board_put_char('\r');
    board_put_char('\n');
}

void panic(const char *reason)
{
    console_log("panic: %s", reason);
    for (;;) {
        cpu_sleep();
    }
}
