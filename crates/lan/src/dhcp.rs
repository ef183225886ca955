//! A DHCP server (RFC 2131) with one address to give, and so nothing to remember.

use std::net::Ipv4Addr;

use smoltcp::wire::{DhcpMessageType, DhcpOpCode, DhcpOption, DhcpPacket, DhcpRepr};

use crate::{LEASED_ADDRESS, ROUTER_ADDRESS};

/// A day, as on most home routers. Far longer leases overflow small clients' tick counters.
const LEASE_SECONDS: u32 = 24 * 60 * 60;
/// RFC 1542 2.1: a shorter message may be discarded.
const SHORTEST_MESSAGE: usize = 300;
const MAGIC_COOKIE: u32 = 0x6382_5363;

// RFC 2132
const OPTION_DNS_SERVER: u8 = 6;
const OPTION_NTP_SERVER: u8 = 42;
const OPTION_REQUESTED_ADDRESS: u8 = 50;
const OPTION_MESSAGE_TYPE: u8 = 53;

/// The reply to a client's message, and the address to send it to.
pub(crate) fn answer(request: &[u8]) -> Option<(Ipv4Addr, Vec<u8>)> {
    // Not `DhcpRepr::parse`, which refuses some legal client identifiers.
    let request = DhcpPacket::new_checked(request).ok()?;
    if request.opcode() != DhcpOpCode::Request || request.magic_number() != MAGIC_COOKIE {
        return None;
    }
    let option = |kind| request.options().find(|option| option.kind == kind).map(|it| it.data);
    let current = request.client_ip();
    let wanted = option(OPTION_REQUESTED_ADDRESS)
        .and_then(|octets| <[u8; 4]>::try_from(octets).ok())
        .map_or(current, Ipv4Addr::from);

    let (message_type, leases) = match (*option(OPTION_MESSAGE_TYPE)?.first()?).into() {
        DhcpMessageType::Discover => (DhcpMessageType::Offer, true),
        DhcpMessageType::Request if wanted == LEASED_ADDRESS => (DhcpMessageType::Ack, true),
        DhcpMessageType::Request => (DhcpMessageType::Nak, false),
        DhcpMessageType::Inform => (DhcpMessageType::Ack, false),
        _ => return None,
    };
    let refuses = message_type == DhcpMessageType::Nak;

    let router = ROUTER_ADDRESS.octets();
    let servers =
        [OPTION_DNS_SERVER, OPTION_NTP_SERVER].map(|kind| DhcpOption { kind, data: &router });
    let reply = DhcpRepr {
        message_type,
        transaction_id: request.transaction_id(),
        secs: 0,
        client_hardware_address: request.client_hardware_address(),
        client_ip: if refuses { Ipv4Addr::UNSPECIFIED } else { current },
        your_ip: if leases { LEASED_ADDRESS } else { Ipv4Addr::UNSPECIFIED },
        server_ip: if refuses { Ipv4Addr::UNSPECIFIED } else { ROUTER_ADDRESS },
        router: (!refuses).then_some(ROUTER_ADDRESS),
        subnet_mask: (!refuses).then_some(Ipv4Addr::new(255, 255, 255, 0)),
        relay_agent_ip: Ipv4Addr::UNSPECIFIED,
        broadcast: !request.flags().is_empty(),
        requested_ip: None,
        client_identifier: None,
        server_identifier: Some(ROUTER_ADDRESS),
        parameter_request_list: None,
        dns_servers: None,
        max_size: None,
        lease_duration: leases.then_some(LEASE_SECONDS),
        renew_duration: None,
        rebind_duration: None,
        additional_options: if refuses { &[] } else { &servers },
    };
    let mut bytes = vec![0; reply.buffer_len().max(SHORTEST_MESSAGE)];
    reply.emit(&mut DhcpPacket::new_unchecked(&mut bytes)).ok()?;

    // RFC 2131 4.1. Every client hears a broadcast; not every one hears an address it lacks yet.
    let client = if refuses || current.is_unspecified() { Ipv4Addr::BROADCAST } else { current };
    Some((client, bytes))
}
