/* Arm MPS2 with the AN385 image: a CMSDK UART and a LAN9118. It takes its address from DHCP. */

#include "board.h"

#include <string.h>

#include "cortex_m3.h"
#include "lwip/dhcp.h"

#define CLOCK_HZ 25000000
#define ETHERNET_IRQ 13

#define UART_DATA REGISTER(0x40004000)
#define UART_STATE REGISTER(0x40004004)
#define UART_STATE_TX_FULL 0x1u
#define UART_CTRL REGISTER(0x40004008)
#define UART_CTRL_TX_ENABLE 0x1u
#define UART_BAUDDIV REGISTER(0x40004010)

#define RX_DATA REGISTER(0x40200000)
#define TX_DATA REGISTER(0x40200020)
#define TX_FIRST_AND_LAST_SEGMENT 0x3000u
#define RX_STATUS REGISTER(0x40200040)
#define RX_STATUS_ERROR 0x8000u
#define IRQ_CFG REGISTER(0x40200054)
#define IRQ_CFG_ENABLE_ACTIVE_HIGH 0x111u
#define INT_STS REGISTER(0x40200058)
#define INT_EN REGISTER(0x4020005c)
#define INT_RX_STATUS_LEVEL 0x8u
#define TX_CFG REGISTER(0x40200070)
#define TX_CFG_ON_IGNORING_STATUS 0x6u
#define RX_FRAMES_WAITING ((REGISTER(0x4020007c) >> 16) & 0xff)
#define TX_BYTES_FREE (REGISTER(0x40200080) & 0xffff)
#define MAC_CSR_CMD REGISTER(0x402000a4)
#define MAC_CSR_BUSY 0x80000000u
#define MAC_CSR_READ 0x40000000u
#define MAC_CSR_DATA REGISTER(0x402000a8)

#define MAC_CR 1u
#define MAC_CR_TX_AND_RX_ENABLE 0xcu
#define MAC_ADDRH 2u
#define MAC_ADDRL 3u

#define CRC_LENGTH 4

static uint32_t mac_command(uint32_t command)
{
    MAC_CSR_CMD = MAC_CSR_BUSY | command;
    while (MAC_CSR_CMD & MAC_CSR_BUSY) {
    }
    return MAC_CSR_DATA;
}

void board_init(uint8_t mac[6])
{
    UART_BAUDDIV = CLOCK_HZ / 115200;
    UART_CTRL = UART_CTRL_TX_ENABLE;

    uint32_t address[2];
    address[0] = mac_command(MAC_CSR_READ | MAC_ADDRL);
    address[1] = mac_command(MAC_CSR_READ | MAC_ADDRH);
    memcpy(mac, address, 6);

    MAC_CSR_DATA = MAC_CR_TX_AND_RX_ENABLE;
    mac_command(MAC_CR);
    TX_CFG = TX_CFG_ON_IGNORING_STATUS;
    INT_EN = INT_RX_STATUS_LEVEL;
    IRQ_CFG = IRQ_CFG_ENABLE_ACTIVE_HIGH;

    cpu_start(CLOCK_HZ, ETHERNET_IRQ);
}

void board_configure(struct netif *interface)
{
    dhcp_start(interface);
}

void board_put_char(char character)
{
    while (UART_STATE & UART_STATE_TX_FULL) {
    }
    UART_DATA = (uint8_t)character;
}

void board_send_frame(const uint8_t frame[FRAME_CAPACITY], size_t length)
{
    const uint32_t commands[2] = {TX_FIRST_AND_LAST_SEGMENT | length, length};
    while (TX_BYTES_FREE < sizeof commands + FRAME_CAPACITY) {
    }
    fifo_write(&TX_DATA, (const uint8_t *)commands, sizeof commands);
    fifo_write(&TX_DATA, frame, length);
}

size_t board_receive_frame(uint8_t frame[FRAME_CAPACITY])
{
    INT_STS = INT_RX_STATUS_LEVEL;
    while (RX_FRAMES_WAITING > 0) {
        uint32_t status = RX_STATUS;
        size_t length = (status >> 16) & 0x3fff;
        if (!(status & RX_STATUS_ERROR) && length > CRC_LENGTH && length <= FRAME_CAPACITY) {
            fifo_read(&RX_DATA, frame, length);
            return length - CRC_LENGTH;
        }
        for (size_t skipped = 0; skipped < length; skipped += 4) {
            (void)RX_DATA;
        }
    }
    return 0;
}
