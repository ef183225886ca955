//! A run's capture as a pcap file (draft-ietf-opsawg-pcap). Frames are written as they were. Stream
//! bytes get made-up TCP/IP around them, so that Wireshark can follow and decode them.

use std::collections::HashMap;
use std::io::{self, Write};
use std::time::UNIX_EPOCH;

use etherparse::{PacketBuilder, TcpHeader};
use grabli_history::{ConnectionNo, DeviceTime, Ending, History};
use grabli_link::Direction::{self, FromDevice, ToDevice};

const MAGIC_MICROSECONDS: u32 = 0xa1b2_c3d4;
const VERSION_2_4: u32 = 2 | 4 << 16;
const SNAP_LENGTH: u32 = 262_144;
const LINK_ETHERNET: u32 = 1;

const SERVER: [u8; 4] = [192, 0, 2, 1];
const FIRST_DEVICE: u32 = u32::from_be_bytes([10, 0, 0, 1]);
/// Under both the window and the largest IP packet.
const PAYLOAD_LIMIT: usize = 16 << 10;

/// What happens on a connection.
#[derive(Clone, Copy)]
enum Step<'a> {
    Open,
    Data(Direction, &'a [u8]),
    End(Ending),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Flag {
    Syn,
    Ack,
    Fin,
    Reset,
}

#[derive(Clone, Copy)]
struct Endpoint {
    address: [u8; 4],
    port: u16,
    next_sequence: u32,
}

struct Stream {
    device: Endpoint,
    server: Endpoint,
}

pub(crate) fn write(history: &History, out: &mut dyn Write) -> io::Result<()> {
    let header = [MAGIC_MICROSECONDS, VERSION_2_4, 0, 0, SNAP_LENGTH, LINK_ETHERNET];
    out.write_all(header.map(u32::to_le_bytes).as_flattened())?;
    let mut record = |at: DeviceTime, frame: &[u8]| {
        let time = history.setup.calendar(at).duration_since(UNIX_EPOCH).unwrap_or_default();
        let length = frame.len() as u32;
        let header = [time.as_secs() as u32, time.subsec_micros(), length, length];
        out.write_all(header.map(u32::to_le_bytes).as_flattened())?;
        out.write_all(frame)
    };
    if history.capture.iter().any(|segment| segment.connection.is_none()) {
        return history.capture.iter().try_for_each(|segment| record(segment.at, &segment.bytes));
    }

    let exchanges = history.exchanges.iter().rev();
    let speaks_mqtt: HashMap<_, _> =
        exchanges.map(|it| (it.connection, it.packet().is_some())).collect();
    let mut streams = HashMap::new();
    for (at, number, step) in steps(history) {
        let stream = streams.entry(number).or_insert_with(|| {
            Stream::new(history, number, speaks_mqtt.get(&number) == Some(&true))
        });
        for (direction, flag, payload) in step.packets() {
            record(at, &stream.frame(direction, flag, payload)?)?;
        }
    }
    Ok(())
}

/// In the order of time. While the clock stands still, each handshake stays before its
/// connection's first bytes, and each ending after the last.
fn steps(history: &History) -> Vec<(DeviceTime, ConnectionNo, Step<'_>)> {
    let mut steps = Vec::new();
    let mut extents = HashMap::new();
    for (place, segment) in history.capture.iter().enumerate() {
        let Some(number) = segment.connection else { continue };
        extents.entry(number).or_insert((place, place)).1 = place;
        steps.push(((segment.at, place, 1), number, Step::Data(segment.direction, &segment.bytes)));
    }
    // Past the end of a capture that was cut, a connection would seem to carry nothing.
    let captured: usize = history.capture.iter().map(|segment| segment.bytes.len()).sum();
    let is_cut = (captured as u64) < history.bytes;
    let is_captured = |at| !is_cut || history.capture.last().is_some_and(|last| at <= last.at);
    for (number, connection) in history.connections().filter(|(_, it)| is_captured(it.opened)) {
        let (first, last) = extents.get(&number).copied().unzip();
        steps.push(((connection.opened, first.unwrap_or(0), 0), number, Step::Open));
        if let Some((at, ending)) = connection.ended.filter(|(at, _)| is_captured(*at)) {
            let at = last.map_or(at, |last| at.max(history.capture[last].at));
            steps.push(((at, last.unwrap_or(0), 2), number, Step::End(ending)));
        }
    }
    steps.sort_by_key(|(order, ..)| *order);
    steps.into_iter().map(|((at, ..), number, step)| (at, number, step)).collect()
}

impl<'a> Step<'a> {
    fn packets(self) -> Vec<(Direction, Flag, &'a [u8])> {
        let back = |direction| if direction == FromDevice { ToDevice } else { FromDevice };
        let there_and_back = |first, flag| {
            vec![(first, flag, &[][..]), (back(first), flag, &[]), (first, Flag::Ack, &[])]
        };
        match self {
            Self::Open => there_and_back(FromDevice, Flag::Syn),
            Self::Data(way, bytes) => bytes
                .chunks(PAYLOAD_LIMIT)
                .flat_map(|chunk| [(way, Flag::Ack, chunk), (back(way), Flag::Ack, &[])])
                .collect(),
            Self::End(Ending::Device) => there_and_back(FromDevice, Flag::Fin),
            Self::End(Ending::Server | Ending::KeepAlive) => there_and_back(ToDevice, Flag::Fin),
            Self::End(Ending::Fault) => vec![(ToDevice, Flag::Reset, &[])],
            Self::End(Ending::PowerCut) => Vec::new(),
        }
    }
}

impl Stream {
    /// The server has its protocol's well-known port, by which Wireshark picks a decoder.
    fn new(history: &History, number: ConnectionNo, speaks_mqtt: bool) -> Self {
        let connection = &history[number];
        let port = match (speaks_mqtt, connection.tls.is_some()) {
            (false, false) => 80,
            (false, true) => 443,
            (true, false) => 1883,
            (true, true) => 8883,
        };
        let device = Endpoint {
            address: (FIRST_DEVICE + history[connection.boot].instance.0).to_be_bytes(),
            port: 49_152 + (number.0 % 16_384) as u16,
            next_sequence: number.0,
        };
        Self { device, server: Endpoint { address: SERVER, port, next_sequence: number.0 } }
    }

    fn frame(&mut self, direction: Direction, flag: Flag, payload: &[u8]) -> io::Result<Vec<u8>> {
        let (from, to) = match direction {
            FromDevice => (&mut self.device, self.server),
            ToDevice => (&mut self.server, self.device),
        };
        let mut tcp = TcpHeader::new(from.port, to.port, from.next_sequence, u16::MAX);
        (tcp.syn, tcp.fin, tcp.rst) = (flag == Flag::Syn, flag == Flag::Fin, flag == Flag::Reset);
        tcp.psh = !payload.is_empty();
        if !(tcp.syn && direction == FromDevice) {
            (tcp.ack, tcp.acknowledgment_number) = (true, to.next_sequence);
        }
        let length = payload.len() as u32 + u32::from(tcp.syn || tcp.fin);
        from.next_sequence = from.next_sequence.wrapping_add(length);

        let mac = |[a, b, c, d]: [u8; 4]| [2, 0, a, b, c, d];
        let mut frame = Vec::new();
        PacketBuilder::ethernet2(mac(from.address), mac(to.address))
            .ipv4(from.address, to.address, 64)
            .tcp_header(tcp)
            .write(&mut frame, payload)
            .map_err(io::Error::other)?;
        Ok(frame)
    }
}
