#pragma once

#define NO_SYS 1
#define SYS_LIGHTWEIGHT_PROT 0 /* Interrupt handlers never call lwIP. */
#define LWIP_NETCONN 0
#define LWIP_SOCKET 0
#define LWIP_STATS 0

#define LWIP_DHCP 1
#define LWIP_DNS 1
#define DNS_TABLE_SIZE 1
#define IP_FRAG 0
#define IP_REASSEMBLY 0

#define MEM_ALIGNMENT 4
#define MEM_SIZE 4096
#define PBUF_POOL_SIZE 8
#define TCP_MSS 536
#define TCP_WND (4 * TCP_MSS)
#define TCP_SND_BUF (4 * TCP_MSS)
