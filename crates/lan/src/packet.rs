//! Ethernet, IPv4, UDP and ICMP framing.

use std::net::{Ipv4Addr, SocketAddrV4};

use smoltcp::phy::ChecksumCapabilities;
use smoltcp::wire::{
    ETHERNET_HEADER_LEN, EthernetAddress, EthernetFrame, EthernetProtocol, EthernetRepr,
    IPV4_HEADER_LEN, Icmpv4Packet, Icmpv4Repr, IpProtocol, Ipv4Packet, Ipv4Repr, UDP_HEADER_LEN,
    UdpPacket, UdpRepr,
};

use crate::LAN_MAC;

pub(crate) const MTU: usize = 1500;
/// Network cards drop shorter frames as runts.
const SHORTEST_FRAME: usize = 60;

/// Whether one machine could have this address.
pub(crate) fn is_host(address: Ipv4Addr) -> bool {
    !(address.is_unspecified() || address.is_broadcast() || address.is_multicast())
}

/// A whole IPv4 packet from the device, with a sound header.
pub(crate) struct IpPacket<'a> {
    pub(crate) mac: EthernetAddress,
    pub(crate) header: Ipv4Repr,
    pub(crate) payload: &'a [u8],
    /// The header and the payload.
    pub(crate) bytes: &'a [u8],
}

pub(crate) struct Datagram<'a> {
    pub(crate) from: SocketAddrV4,
    pub(crate) to: SocketAddrV4,
    pub(crate) payload: &'a [u8],
}

impl<'a> IpPacket<'a> {
    pub(crate) fn parse(mac: EthernetAddress, bytes: &'a [u8]) -> Option<Self> {
        let packet = Ipv4Packet::new_checked(bytes).ok()?;
        let length = usize::from(packet.total_len());
        if length > MTU || packet.more_frags() || packet.frag_offset() != 0 {
            return None;
        }
        let header = Ipv4Repr::parse(&packet, &ChecksumCapabilities::default()).ok()?;
        Some(Self { mac, header, payload: packet.payload(), bytes: &bytes[..length] })
    }

    pub(crate) fn is_between_hosts(&self) -> bool {
        is_host(self.header.src_addr) && is_host(self.header.dst_addr)
    }

    pub(crate) fn datagram(&self) -> Option<Datagram<'a>> {
        let Ipv4Repr { src_addr, dst_addr, .. } = self.header;
        let packet = UdpPacket::new_checked(self.payload).ok()?;
        let checksums = ChecksumCapabilities::default();
        let ports = UdpRepr::parse(&packet, &src_addr.into(), &dst_addr.into(), &checksums).ok()?;
        Some(Datagram {
            from: SocketAddrV4::new(src_addr, ports.src_port),
            to: SocketAddrV4::new(dst_addr, ports.dst_port),
            payload: packet.payload(),
        })
    }

    /// The answer, if this is a ping.
    pub(crate) fn echo_reply(&self) -> Option<Vec<u8>> {
        let checksums = ChecksumCapabilities::default();
        let packet = Icmpv4Packet::new_checked(self.payload).ok()?;
        match Icmpv4Repr::parse(&packet, &checksums).ok()? {
            Icmpv4Repr::EchoRequest { ident, seq_no, data } if self.is_between_hosts() => {
                let reply = Icmpv4Repr::EchoReply { ident, seq_no, data };
                Some(self.reply(reply.buffer_len(), |buffer| {
                    reply.emit(&mut Icmpv4Packet::new_unchecked(buffer), &checksums);
                }))
            }
            _ => None,
        }
    }

    /// A frame back to the sender, in the same protocol.
    pub(crate) fn reply(&self, length: usize, fill: impl FnOnce(&mut [u8])) -> Vec<u8> {
        let Ipv4Repr { src_addr, dst_addr, next_header, .. } = self.header;
        ip_frame(self.mac, dst_addr, src_addr, next_header, length, fill)
    }
}

/// A frame to the device, whose `length` bytes of payload `fill` writes.
pub(crate) fn ethernet_frame<R>(
    mac: EthernetAddress,
    ethertype: EthernetProtocol,
    length: usize,
    fill: impl FnOnce(&mut [u8]) -> R,
) -> (Vec<u8>, R) {
    let mut bytes = vec![0; (ETHERNET_HEADER_LEN + length).max(SHORTEST_FRAME)];
    let mut frame = EthernetFrame::new_unchecked(&mut bytes);
    EthernetRepr { src_addr: LAN_MAC, dst_addr: mac, ethertype }.emit(&mut frame);
    let filled = fill(&mut frame.payload_mut()[..length]);
    (bytes, filled)
}

fn ip_frame(
    mac: EthernetAddress,
    src_addr: Ipv4Addr,
    dst_addr: Ipv4Addr,
    next_header: IpProtocol,
    payload_len: usize,
    fill: impl FnOnce(&mut [u8]),
) -> Vec<u8> {
    let header = Ipv4Repr { src_addr, dst_addr, next_header, payload_len, hop_limit: 64 };
    let length = IPV4_HEADER_LEN + payload_len;
    let (frame, ()) = ethernet_frame(mac, EthernetProtocol::Ipv4, length, |buffer| {
        let mut packet = Ipv4Packet::new_unchecked(buffer);
        header.emit(&mut packet, &ChecksumCapabilities::default());
        fill(packet.payload_mut());
    });
    frame
}

pub(crate) fn udp_frame(
    mac: EthernetAddress,
    from: SocketAddrV4,
    to: SocketAddrV4,
    payload: &[u8],
) -> Vec<u8> {
    let length = UDP_HEADER_LEN + payload.len();
    ip_frame(mac, *from.ip(), *to.ip(), IpProtocol::Udp, length, |buffer| {
        UdpRepr { src_port: from.port(), dst_port: to.port() }.emit(
            &mut UdpPacket::new_unchecked(buffer),
            &(*from.ip()).into(),
            &(*to.ip()).into(),
            payload.len(),
            |buffer| buffer.copy_from_slice(payload),
            &ChecksumCapabilities::default(),
        );
    })
}
