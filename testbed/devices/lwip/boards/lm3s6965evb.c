/* The Stellaris LM3S6965 evaluation board, with its on-chip Ethernet. It has a static address. */

#include "board.h"

#include <string.h>

#include "cortex_m3.h"
#include "lwip/dns.h"

#define CLOCK_HZ 50000000
#define ETHERNET_IRQ 42

#define SYSCTL_RIS REGISTER(0x400fe050)
#define SYSCTL_RIS_PLL_LOCKED 0x40u
#define SYSCTL_RCC REGISTER(0x400fe060)
#define RCC_PLL_50_MHZ_FROM_8_MHZ 0x01ce0380u
#define RCC_BYPASS_PLL 0x800u
#define SYSCTL_RCGC1 REGISTER(0x400fe104)
#define RCGC1_UART0 0x1u
#define SYSCTL_RCGC2 REGISTER(0x400fe108)
#define RCGC2_ETHERNET_AND_GPIOA 0x50000001u
#define SYSCTL_USER0 REGISTER(0x400fe1e0)
#define SYSCTL_USER1 REGISTER(0x400fe1e4)

#define GPIOA_AFSEL REGISTER(0x40004420)
#define GPIOA_DEN REGISTER(0x4000451c)
#define GPIOA_UART_PINS 0x3u

#define UART_DR REGISTER(0x4000c000)
#define UART_FR REGISTER(0x4000c018)
#define UART_FR_TX_FULL 0x20u
#define UART_IBRD REGISTER(0x4000c024)
#define UART_LCRH REGISTER(0x4000c02c)
#define UART_LCRH_8N1_WITH_FIFO 0x70u
#define UART_CTL REGISTER(0x4000c030)
#define UART_CTL_TX_ENABLE 0x101u

#define MAC_IACK REGISTER(0x40048000)
#define MAC_IM REGISTER(0x40048004)
#define MAC_INT_RX 0x1u
#define MAC_RCTL REGISTER(0x40048008)
#define MAC_RCTL_ENABLE_CHECKING_CRC 0x9u
#define MAC_TCTL REGISTER(0x4004800c)
#define MAC_TCTL_ENABLE_PAD_CRC_DUPLEX 0x17u
#define MAC_DATA REGISTER(0x40048010)
#define MAC_IA0 REGISTER(0x40048014)
#define MAC_IA1 REGISTER(0x40048018)
#define MAC_FRAMES_WAITING (REGISTER(0x40048034) & 0x3f)
#define MAC_TR REGISTER(0x40048038)
#define MAC_TR_SEND 0x1u

#define HEADER_LENGTH 14
#define CRC_LENGTH 4

void board_init(uint8_t mac[6])
{
    SYSCTL_RCC = RCC_PLL_50_MHZ_FROM_8_MHZ | RCC_BYPASS_PLL;
    while (!(SYSCTL_RIS & SYSCTL_RIS_PLL_LOCKED)) {
    }
    SYSCTL_RCC = RCC_PLL_50_MHZ_FROM_8_MHZ;
    SYSCTL_RCGC1 |= RCGC1_UART0;
    SYSCTL_RCGC2 |= RCGC2_ETHERNET_AND_GPIOA;

    /* The factory leaves half of the MAC address in each user register. */
    const uint32_t halves[2] = {SYSCTL_USER0, SYSCTL_USER1};
    memcpy(mac, &halves[0], 3);
    memcpy(mac + 3, &halves[1], 3);

    GPIOA_AFSEL |= GPIOA_UART_PINS;
    GPIOA_DEN |= GPIOA_UART_PINS;
    UART_IBRD = CLOCK_HZ / 16 / 115200;
    UART_LCRH = UART_LCRH_8N1_WITH_FIFO;
    UART_CTL = UART_CTL_TX_ENABLE;

    MAC_IA0 = (halves[0] & 0xffffff) | halves[1] << 24;
    MAC_IA1 = (halves[1] >> 8) & 0xffff;
    MAC_TCTL = MAC_TCTL_ENABLE_PAD_CRC_DUPLEX;
    MAC_RCTL = MAC_RCTL_ENABLE_CHECKING_CRC;
    MAC_IM = MAC_INT_RX;

    cpu_start(CLOCK_HZ, ETHERNET_IRQ);
}

void board_configure(struct netif *interface)
{
    const ip_addr_t address = IPADDR4_INIT_BYTES(192, 168, 1, 50);
    const ip_addr_t mask = IPADDR4_INIT_BYTES(255, 255, 255, 0);
    const ip_addr_t router = IPADDR4_INIT_BYTES(192, 168, 1, 1);
    netif_set_addr(interface, &address, &mask, &router);
    dns_setserver(0, &router);
}

void board_put_char(char character)
{
    while (UART_FR & UART_FR_TX_FULL) {
    }
    UART_DR = (uint8_t)character;
}

/* In both FIFOs, a frame's first word holds a length and the frame's first two bytes. */

void board_send_frame(const uint8_t frame[FRAME_CAPACITY], size_t length)
{
    while (MAC_TR & MAC_TR_SEND) {
    }
    MAC_DATA = (length - HEADER_LENGTH) | (uint32_t)frame[0] << 16 | (uint32_t)frame[1] << 24;
    fifo_write(&MAC_DATA, frame + 2, length - 2);
    MAC_TR = MAC_TR_SEND;
}

size_t board_receive_frame(uint8_t frame[FRAME_CAPACITY])
{
    MAC_IACK = MAC_INT_RX;
    while (MAC_FRAMES_WAITING > 0) {
        uint32_t first = MAC_DATA;
        size_t rest = (first & 0xffff) - sizeof first;
        if (rest > CRC_LENGTH && rest <= FRAME_CAPACITY - sizeof first) {
            frame[0] = (uint8_t)(first >> 16);
            frame[1] = (uint8_t)(first >> 24);
            fifo_read(&MAC_DATA, frame + 2, rest);
            return 2 + rest - CRC_LENGTH;
        }
        for (size_t skipped = 0; skipped < rest; skipped += 4) {
            (void)MAC_DATA;
        }
    }
    return 0;
}
