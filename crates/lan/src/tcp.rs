//! TCP on every address and port: finds each segment's connection, or makes one.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{Ipv4Addr, SocketAddrV4};

use grabli_link::{Action, ConnectionId, DeviceTime, Network};
use smoltcp::phy::ChecksumCapabilities;
use smoltcp::wire::{Ipv4Repr, TcpControl, TcpPacket, TcpRepr, TcpSeqNumber};

use crate::Output;
use crate::connection::{Connection, Endpoints, Opening};
use crate::packet::IpPacket;

/// The most connections held at once. One more resets the one that has been quiet the longest.
pub const CONNECTION_LIMIT: usize = 256;

pub(crate) struct Listener {
    seed: u64,
    next_id: u32,
    connections: BTreeMap<Endpoints, Box<Connection>>,
}

impl Listener {
    pub(crate) fn new(seed: u64) -> Self {
        Self { seed, next_id: 0, connections: BTreeMap::new() }
    }

    /// `is_late` says that a newer frame has overtaken this one.
    pub(crate) fn handle(
        &mut self,
        now: DeviceTime,
        packet: &IpPacket,
        is_late: bool,
        network: &Network,
        output: &mut Output,
    ) {
        let Some(segment) = parse(packet) else { return };
        let endpoints = Endpoints {
            device: SocketAddrV4::new(packet.header.src_addr, segment.src_port),
            dialled: SocketAddrV4::new(packet.header.dst_addr, segment.dst_port),
        };
        // smoltcp would believe an outdated closed window (RFC 9293 3.10.7.4 has SND.WL1 against
        // that), and then stop its timer with data unacknowledged.
        if is_late && segment.window_len == 0 && segment.control != TcpControl::Rst {
            return;
        }
        if segment.control == TcpControl::Syn && segment.ack_number.is_none() {
            // A stale copy must not pass for the SYN of a device that has rebooted.
            let is_stale = is_late
                && self.connections.get(&endpoints).is_some_and(|it| it.half_open().is_none());
            if is_stale || network.ignores_syn || network.blocked_ports.contains(&segment.src_port)
            {
                return;
            }
            let Some(opening) = self.make_way(now, endpoints, segment.seq_number, output) else {
                return;
            };
            let connection = Connection::listen(now, packet.mac, endpoints, opening);
            self.connections.insert(endpoints, Box::new(connection));
        }
        match self.connections.get_mut(&endpoints) {
            Some(connection) => {
                connection.receive(now, packet.bytes, &segment, output);
                if connection.is_over() {
                    self.connections.remove(&endpoints);
                }
            }
            None => output.frames.extend(refuse(packet, &segment)),
        }
    }

    pub(crate) fn act(
        &mut self,
        now: DeviceTime,
        id: ConnectionId,
        action: Action,
        output: &mut Output,
    ) {
        let mut connections = self.connections.iter_mut();
        let Some((&endpoints, connection)) = connections.find(|(_, it)| it.id() == id) else {
            return;
        };
        connection.act(now, action, output);
        if connection.is_over() {
            self.connections.remove(&endpoints);
        }
    }

    pub(crate) fn advance(&mut self, now: DeviceTime, output: &mut Output) {
        self.connections.retain(|_, connection| {
            connection.advance(now, output);
            !connection.is_over()
        });
    }

    /// Drops the connections to dead addresses, with no word to the device.
    pub(crate) fn forget(&mut self, is_dead: impl Fn(Ipv4Addr) -> bool, output: &mut Output) {
        let dead = self.connections.extract_if(.., |endpoints, _| is_dead(*endpoints.dialled.ip()));
        dead.for_each(|(_, connection)| connection.report_reset(output));
    }

    pub(crate) fn held_ports(&self) -> Vec<u16> {
        let held = self.connections.iter().filter(|(_, connection)| connection.is_in_use());
        BTreeSet::from_iter(held.map(|(endpoints, _)| endpoints.device.port()))
            .into_iter()
            .collect()
    }

    pub(crate) fn next_deadline(&self) -> Option<DeviceTime> {
        self.connections.values().filter_map(|connection| connection.deadline()).min()
    }

    /// Frees a place for the connection that a SYN asks for. `None` once the ids have run out.
    fn make_way(
        &mut self,
        now: DeviceTime,
        endpoints: Endpoints,
        syn: TcpSeqNumber,
        output: &mut Output,
    ) -> Option<Opening> {
        if let Some(old) = self.connections.remove(&endpoints) {
            if let Some(opening) = old.half_open().filter(|opening| opening.syn == syn) {
                // A retransmission. The same opening gives the same SYN-ACK.
                return Some(opening);
            }
            // The device has rebooted, and often picks even the same sequence number again.
            old.report_reset(output);
        } else if self.connections.len() >= CONNECTION_LIMIT {
            let (&stalest, _) = self.connections.iter().min_by_key(|(_, it)| it.worth())?;
            self.connections.remove(&stalest)?.abort(now, output);
        }
        let id = ConnectionId(self.next_id);
        self.next_id = self.next_id.checked_add(1)?;
        // An odd multiplier spreads neighbouring ids over the whole sequence space.
        let seed = self.seed.wrapping_add(id.0.into()).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        Some(Opening { id, syn, seed })
    }
}

fn parse<'a>(packet: &IpPacket<'a>) -> Option<TcpRepr<'a>> {
    let Ipv4Repr { src_addr, dst_addr, .. } = packet.header;
    let segment = TcpPacket::new_checked(packet.payload).ok()?;
    TcpRepr::parse(&segment, &src_addr.into(), &dst_addr.into(), &ChecksumCapabilities::default())
        .ok()
        .filter(|_| packet.is_between_hosts())
}

/// RFC 9293 3.10.7.1: the RST for a segment that belongs to no connection.
fn refuse(packet: &IpPacket, segment: &TcpRepr) -> Option<Vec<u8>> {
    if segment.control == TcpControl::Rst {
        return None;
    }
    let reset = TcpRepr {
        src_port: segment.dst_port,
        dst_port: segment.src_port,
        control: TcpControl::Rst,
        seq_number: segment.ack_number.unwrap_or_default(),
        ack_number: Some(segment.seq_number + segment.segment_len()),
        window_len: 0,
        window_scale: None,
        max_seg_size: None,
        sack_permitted: false,
        sack_ranges: [None; 3],
        timestamp: None,
        payload: &[],
    };
    Some(packet.reply(reset.buffer_len(), |buffer| {
        reset.emit(
            &mut TcpPacket::new_unchecked(buffer),
            &packet.header.dst_addr.into(),
            &packet.header.src_addr.into(),
            &ChecksumCapabilities::default(),
        );
    }))
}
