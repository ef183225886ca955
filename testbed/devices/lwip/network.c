#include "network.h"

#include <string.h>

#include "board.h"
#include "cortex_m3.h"
#include "lwip/etharp.h"
#include "lwip/init.h"
#include "lwip/sys.h"
#include "lwip/timeouts.h"
#include "netif/ethernet.h"

static struct netif ethernet;
static uint8_t frame[FRAME_CAPACITY];

u32_t sys_now(void)
{
    return milliseconds();
}

static err_t send_frame(struct netif *interface, struct pbuf *packet)
{
    (void)interface;
    board_send_frame(frame, pbuf_copy_partial(packet, frame, sizeof frame, 0));
    return ERR_OK;
}

static void receive_frames(void)
{
    size_t length;
    while ((length = board_receive_frame(frame)) > 0) {
        struct pbuf *packet = pbuf_alloc(PBUF_RAW, length, PBUF_POOL);
        if (packet != NULL) {
            pbuf_take(packet, frame, length);
            ethernet_input(packet, &ethernet);
        }
    }
}

static err_t init_interface(struct netif *interface)
{
    interface->hwaddr_len = ETH_HWADDR_LEN;
    interface->mtu = 1500;
    interface->flags = NETIF_FLAG_BROADCAST | NETIF_FLAG_ETHARP | NETIF_FLAG_LINK_UP;
    interface->output = etharp_output;
    interface->linkoutput = send_frame;
    return ERR_OK;
}

void network_init(const uint8_t mac[6])
{
    lwip_init();
    netif_add_noaddr(&ethernet, NULL, init_interface, ethernet_input);
    memcpy(ethernet.hwaddr, mac, ETH_HWADDR_LEN);
    netif_set_default(&ethernet);
    netif_set_up(&ethernet);
    board_configure(&ethernet);
}

void network_poll(void)
{
    if (ethernet_irq_fired()) {
        receive_frames();
        ethernet_irq_rearm();
    }
    sys_check_timeouts();
}

bool network_has_address(void)
{
    return !ip4_addr_isany(netif_ip4_addr(&ethernet));
}
