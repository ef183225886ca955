//! ARP for every address but the device's own, so that any subnet and any gateway will do.

use std::net::Ipv4Addr;

use smoltcp::wire::{ArpOperation, ArpPacket, ArpRepr, EthernetProtocol};

use crate::LAN_MAC;
use crate::packet::{ethernet_frame, is_host};

pub(crate) fn answer(request: &[u8], leased: Option<Ipv4Addr>) -> Option<Vec<u8>> {
    let ArpRepr::EthernetIpv4 {
        operation: ArpOperation::Request,
        source_hardware_addr: device_mac,
        source_protocol_addr: device,
        target_protocol_addr: wanted,
        ..
    } = ArpRepr::parse(&ArpPacket::new_checked(request).ok()?).ok()?
    else {
        return None;
    };

    // RFC 5227 2.1.1 and 2.3: an answer to a probe or an announcement means "your address is taken".
    let asks_for_itself = device.is_unspecified() || wanted == device || Some(wanted) == leased;
    if asks_for_itself || !is_host(wanted) {
        return None;
    }

    let reply = ArpRepr::EthernetIpv4 {
        operation: ArpOperation::Reply,
        source_hardware_addr: LAN_MAC,
        source_protocol_addr: wanted,
        target_hardware_addr: device_mac,
        target_protocol_addr: device,
    };
    let (frame, ()) =
        ethernet_frame(device_mac, EthernetProtocol::Arp, reply.buffer_len(), |buffer| {
            reply.emit(&mut ArpPacket::new_unchecked(buffer));
        });
    Some(frame)
}
