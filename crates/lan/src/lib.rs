//! The whole network as emulated firmware sees it. Whatever the firmware dials, it reaches the
//! testbed: every address but its own answers ARP, ping, DNS, SNTP and TCP on any port.
//!
//! There is no I/O and no clock here. Frames and actions go in with the time, frames and events
//! come out, and the same input gives the same bytes. Each wake-up costs wall time, so nothing is
//! delayed, and there is a deadline only while the device owes an acknowledgement.

mod arp;
mod connection;
mod dhcp;
mod dns;
mod packet;
mod port;
mod sntp;
mod tcp;

use std::collections::VecDeque;
use std::net::{Ipv4Addr, SocketAddrV4};
use std::time::SystemTime;

use grabli_link::{Action, ConnectionId, DeviceTime, Event};
use smoltcp::wire::{
    DHCP_CLIENT_PORT, DHCP_SERVER_PORT, EthernetAddress, EthernetFrame, EthernetProtocol,
    IpProtocol,
};

pub use dns::answer_dns;
use packet::{Datagram, IpPacket};
pub use tcp::CONNECTION_LIMIT;

/// The address that DHCP leases, in a /24.
pub const LEASED_ADDRESS: Ipv4Addr = Ipv4Addr::new(10, 0, 2, 15);
/// The DHCP server, and the router, DNS server and time server that it names.
pub const ROUTER_ADDRESS: Ipv4Addr = Ipv4Addr::new(10, 0, 2, 2);
/// What every name resolves to. It is reserved for examples (RFC 5737), so it is no device's own.
pub const SERVER_ADDRESS: Ipv4Addr = Ipv4Addr::new(203, 0, 113, 10);

/// The hardware address of everyone but the device.
const LAN_MAC: EthernetAddress = EthernetAddress([0x02, b'g', b'r', b'a', b'b', b'l']);

#[derive(Clone, Copy, Debug)]
pub struct Config {
    /// The calendar at [`DeviceTime::START`].
    pub epoch: SystemTime,
    /// Chooses TCP's initial sequence numbers.
    pub seed: u64,
}

/// The network of one device.
///
/// After each call that takes the time, drain [`Lan::poll_frame`] and [`Lan::poll_event`].
///
/// [`Event::Reset`] is not reported for an ending that the caller already knows of: its own
/// [`Action::Reset`], or [`Action::Close`] together with [`Event::Closed`].
pub struct Lan {
    epoch: SystemTime,
    /// Known once the device has used DHCP. Until then, the leased address may be its gateway's.
    leased: Option<Ipv4Addr>,
    tcp: tcp::Listener,
    output: Output,
}

#[derive(Default)]
struct Output {
    frames: VecDeque<Vec<u8>>,
    events: VecDeque<Event>,
}

impl Lan {
    pub fn new(config: Config) -> Self {
        Self {
            epoch: config.epoch,
            leased: None,
            tcp: tcp::Listener::new(config.seed),
            output: Output::default(),
        }
    }

    /// Takes an Ethernet frame from the device. What makes no sense is dropped, as on a real wire.
    pub fn handle_frame(&mut self, now: DeviceTime, frame: &[u8]) {
        let Ok(frame) = EthernetFrame::new_checked(frame) else { return };
        let device = frame.src_addr();
        match frame.ethertype() {
            EthernetProtocol::Arp => {
                self.output.frames.extend(arp::answer(frame.payload(), self.leased));
            }
            EthernetProtocol::Ipv4 => {
                let Some(packet) = IpPacket::parse(device, frame.payload()) else { return };
                let reply = match packet.header.next_header {
                    IpProtocol::Tcp => return self.tcp.handle(now, &packet, &mut self.output),
                    IpProtocol::Udp => self.answer_udp(now, &packet),
                    IpProtocol::Icmp => packet.echo_reply(),
                    _ => None,
                };
                self.output.frames.extend(reply);
            }
            _ => {}
        }
    }

    /// Does something to a connection. It is ignored if the connection is gone.
    ///
    /// [`Action::Reset`] waits until the device has acknowledged what was sent before it.
    pub fn act(&mut self, now: DeviceTime, connection: ConnectionId, action: Action) {
        self.tcp.act(now, connection, action, &mut self.output);
    }

    /// Does what is due by `now`: retransmissions, and giving up on a device that has vanished.
    pub fn advance(&mut self, now: DeviceTime) {
        self.tcp.advance(now, &mut self.output);
    }

    /// The next frame for the device, padded to Ethernet's minimum, with no check sequence.
    pub fn poll_frame(&mut self) -> Option<Vec<u8>> {
        self.output.frames.pop_front()
    }

    pub fn poll_event(&mut self) -> Option<Event> {
        self.output.events.pop_front()
    }

    /// When [`Lan::advance`] next has work. It is `None` while idle, open connections or not.
    pub fn next_deadline(&self) -> Option<DeviceTime> {
        self.tcp.next_deadline()
    }

    fn answer_udp(&mut self, now: DeviceTime, packet: &IpPacket) -> Option<Vec<u8>> {
        let Datagram { from, to, payload } = packet.datagram()?;
        let server = if packet::is_host(*to.ip()) { *to.ip() } else { ROUTER_ADDRESS };
        let (server, client, answer) = match to.port() {
            DHCP_SERVER_PORT => {
                let (client, answer) = dhcp::answer(payload)?;
                self.leased = Some(LEASED_ADDRESS);
                (ROUTER_ADDRESS, SocketAddrV4::new(client, DHCP_CLIENT_PORT), answer)
            }
            dns::PORT => {
                let (name, answer) = answer_dns(payload, SERVER_ADDRESS)?;
                self.output.events.push_back(Event::LookedUp { name });
                (server, from, answer)
            }
            sntp::PORT => {
                (server, from, sntp::answer(payload, self.epoch.checked_add(now.since_start())?)?)
            }
            _ => return None,
        };
        let mac = if client.ip().is_broadcast() { EthernetAddress::BROADCAST } else { packet.mac };
        Some(packet::udp_frame(mac, SocketAddrV4::new(server, to.port()), client, &answer))
    }
}
