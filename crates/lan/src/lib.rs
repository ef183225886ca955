//! The whole network as emulated firmware sees it. Whatever the firmware dials, it reaches the
//! testbed: every address but its own answers ARP, ping, DNS, SNTP and TCP on any port.
//!
//! There is no I/O and no clock here. Frames and actions go in with the time, frames and events
//! come out, and the same input gives the same bytes. Each wake-up costs wall time, so on a perfect
//! [`Network`] nothing is delayed, and there is a deadline only while the device owes an
//! acknowledgement.

mod arp;
mod connection;
mod dhcp;
mod dns;
mod packet;
mod port;
mod server;
mod sntp;
mod tcp;
mod wire;

use std::collections::VecDeque;
use std::net::{Ipv4Addr, SocketAddrV4};
use std::time::SystemTime;

use grabli_link::{Action, ConnectionId, DeviceTime, Event, Network};
use smoltcp::wire::{
    DHCP_CLIENT_PORT, DHCP_SERVER_PORT, EthernetAddress, EthernetFrame, EthernetProtocol,
    IpProtocol,
};

pub use connection::RECEIVE_WINDOW;
pub use dns::answer_dns;
use packet::{Datagram, IpPacket};
pub use server::SERVER_ADDRESS;
use server::Whereabouts;
pub use tcp::CONNECTION_LIMIT;
use wire::{Arrival, Wire};

/// The address that DHCP leases, in a /24.
pub const LEASED_ADDRESS: Ipv4Addr = Ipv4Addr::new(10, 0, 2, 15);
/// The DHCP server, and the router, DNS server and time server that it names.
pub const ROUTER_ADDRESS: Ipv4Addr = Ipv4Addr::new(10, 0, 2, 2);

/// The hardware address of everyone but the device.
const LAN_MAC: EthernetAddress = EthernetAddress([0x02, b'g', b'r', b'a', b'b', b'l']);

#[derive(Clone, Copy, Debug)]
pub struct Config {
    /// The calendar at [`DeviceTime::START`].
    pub epoch: SystemTime,
    /// Chooses TCP's initial sequence numbers, and which frames are lost or late.
    pub seed: u64,
}

/// The network of one device.
///
/// After each call that takes the time, drain [`Lan::poll_frame`] and [`Lan::poll_event`].
///
/// [`Event::Reset`] is not reported for an ending that the caller already knows of: its own
/// [`Action::Reset`], or [`Action::Close`] together with [`Event::Closed`]. [`Action::Close`] also
/// ends [`Action::StopReading`].
pub struct Lan {
    epoch: SystemTime,
    /// Known once the device has used DHCP. Until then, the leased address may be its gateway's.
    leased: Option<Ipv4Addr>,
    network: Network,
    server: Whereabouts,
    tcp: tcp::Listener,
    output: Output,
    from_device: Wire,
    to_device: Wire,
    arrived: VecDeque<Vec<u8>>,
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
            network: Network::default(),
            server: Whereabouts::default(),
            tcp: tcp::Listener::new(config.seed),
            output: Output::default(),
            from_device: Wire::new(config.seed),
            to_device: Wire::new(!config.seed),
            arrived: VecDeque::new(),
        }
    }

    /// Frames already on their way keep their fate. Connections to an address that the server has
    /// left end with [`Event::Reset`], and the device is told nothing.
    pub fn set_network(&mut self, network: &Network) {
        self.network = network.clone();
        let is_dead = |address| self.server.has_left(address, network.server_moves);
        self.tcp.forget(is_dead, &mut self.output);
    }

    /// The device's ports in the connections that the servers' side holds open, in order.
    pub fn held_ports(&self) -> Vec<u16> {
        self.tcp.held_ports()
    }

    /// Takes an Ethernet frame from the device. What makes no sense is dropped, as on a real wire.
    pub fn handle_frame(&mut self, now: DeviceTime, frame: &[u8]) {
        self.from_device.send(now, &self.network, frame.to_vec());
        self.carry_frames(now);
    }

    /// Does something to a connection. It is ignored if the connection is gone.
    ///
    /// [`Action::Reset`] waits until the device has acknowledged what was sent before it.
    pub fn act(&mut self, now: DeviceTime, connection: ConnectionId, action: Action) {
        self.tcp.act(now, connection, action, &mut self.output);
        self.carry_frames(now);
    }

    /// Does what is due by `now`: late frames, retransmissions, and giving up on a device that has
    /// vanished.
    pub fn advance(&mut self, now: DeviceTime) {
        // An acknowledgement that arrives now makes a retransmission needless.
        self.carry_frames(now);
        self.tcp.advance(now, &mut self.output);
        self.carry_frames(now);
    }

    /// The next frame for the device, padded to Ethernet's minimum, with no check sequence.
    pub fn poll_frame(&mut self) -> Option<Vec<u8>> {
        self.arrived.pop_front()
    }

    pub fn poll_event(&mut self) -> Option<Event> {
        self.output.events.pop_front()
    }

    /// When [`Lan::advance`] next has work. It is `None` while idle, open connections or not.
    pub fn next_deadline(&self) -> Option<DeviceTime> {
        let arrivals = [&self.from_device, &self.to_device].map(Wire::next_arrival);
        arrivals.into_iter().flatten().chain(self.tcp.next_deadline()).min()
    }

    fn carry_frames(&mut self, now: DeviceTime) {
        while let Some(arrival) = self.from_device.receive(now) {
            self.answer(now, &arrival);
        }
        for frame in self.output.frames.drain(..) {
            self.to_device.send(now, &self.network, frame);
        }
        while let Some(arrival) = self.to_device.receive(now) {
            self.arrived.push_back(arrival.frame);
        }
    }

    fn answer(&mut self, now: DeviceTime, arrival: &Arrival) {
        let Ok(frame) = EthernetFrame::new_checked(&arrival.frame) else { return };
        let reply = match frame.ethertype() {
            EthernetProtocol::Arp => arp::answer(frame.payload(), self.leased),
            EthernetProtocol::Ipv4 => IpPacket::parse(frame.src_addr(), frame.payload())
                .and_then(|packet| self.answer_ip(now, &packet, arrival.was_overtaken)),
            _ => None,
        };
        self.output.frames.extend(reply);
    }

    fn answer_ip(&mut self, now: DeviceTime, packet: &IpPacket, is_late: bool) -> Option<Vec<u8>> {
        let Self { network, server, tcp, output, .. } = self;
        match packet.header.next_header {
            // A time server with the same address stays where it is.
            IpProtocol::Tcp if server.has_left(packet.header.dst_addr, network.server_moves) => {
                None
            }
            IpProtocol::Tcp => {
                tcp.handle(now, packet, is_late, network, output);
                None
            }
            IpProtocol::Udp => self.answer_udp(now, packet),
            IpProtocol::Icmp => packet.echo_reply(),
            _ => None,
        }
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
                let moves = self.network.server_moves;
                let (name, answer) = answer_dns(payload, Whereabouts::address_after(moves))?;
                self.server.note_lookup(moves);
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
