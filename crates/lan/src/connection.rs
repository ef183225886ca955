//! One TCP connection. It has a smoltcp interface to itself, which owns the dialled address.

use std::collections::VecDeque;
use std::net::SocketAddrV4;
use std::time::Duration;

use grabli_link::{Action, ConnectionId, DeviceTime, Event};
use smoltcp::iface::{self, Interface, SocketHandle, SocketSet};
use smoltcp::socket::tcp::{Socket, SocketBuffer, State};
use smoltcp::time::Instant;
use smoltcp::wire::{EthernetAddress, HardwareAddress, IpCidr, TcpControl, TcpRepr, TcpSeqNumber};

use crate::Output;
use crate::port::Port;

/// How much more a device can send after [`Action::StopReading`]. Two full segments are enough,
/// since what arrives is otherwise handed on at once.
pub const RECEIVE_WINDOW: usize = 2 * 1460;
const SEND_BUFFER: usize = 16 * 1024;
/// How long retransmissions may go unanswered. Linux gives up after about as long.
const PATIENCE: Duration = Duration::from_secs(15 * 60);
/// smoltcp's clock runs this much faster than the device's, to retransmit after 0.5 s to 30 s. At
/// its own fixed limit of 60 s, every retransmission would find a smoltcp device's ARP entry just
/// expired, and the device would drop its acknowledgement each time.
const CLOCK_RATE: u64 = 2;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Endpoints {
    pub(crate) device: SocketAddrV4,
    pub(crate) dialled: SocketAddrV4,
}

/// All that decides how a SYN is answered.
#[derive(Clone, Copy)]
pub(crate) struct Opening {
    pub(crate) id: ConnectionId,
    pub(crate) syn: TcpSeqNumber,
    pub(crate) seed: u64,
}

/// What the testbed has been told of the device's side.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reported {
    Nothing,
    Connected,
    Closed,
}

/// What the testbed wants done once the backlog has gone out.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Ending {
    Close,
    Reset,
}

pub(crate) struct Connection {
    opening: Opening,
    dialled: SocketAddrV4,
    device_mac: EthernetAddress,
    interface: Interface,
    sockets: SocketSet<'static>,
    handle: SocketHandle,
    /// What the socket's buffer has no room for yet.
    backlog: VecDeque<u8>,
    ending: Option<Ending>,
    reported: Reported,
    is_reading: bool,
    /// The sequence number, acknowledgement and window of the device's last segment.
    last_header: Option<(TcpSeqNumber, Option<TcpSeqNumber>, u16)>,
    /// When the device last spoke, or was given something new to acknowledge.
    quiet_since: DeviceTime,
    deadline: Option<DeviceTime>,
}

impl Connection {
    pub(crate) fn listen(
        now: DeviceTime,
        device_mac: EthernetAddress,
        Endpoints { dialled, .. }: Endpoints,
        opening: Opening,
    ) -> Self {
        let mut config = iface::Config::new(HardwareAddress::Ip);
        config.random_seed = opening.seed;
        let mut port = Port { device_mac, incoming: None, outgoing: &mut VecDeque::new() };
        let mut interface = Interface::new(config, &mut port, instant(now));
        interface.update_ip_addrs(|all| all.extend([IpCidr::new((*dialled.ip()).into(), 32)]));

        let buffer = |size| SocketBuffer::new(vec![0; size]);
        let mut socket = Socket::new(buffer(RECEIVE_WINDOW), buffer(SEND_BUFFER));
        socket.set_ack_delay(None);
        socket.set_nagle_enabled(false);
        socket.listen(dialled.port()).expect("a segment for port 0 does not parse");
        let mut sockets = SocketSet::new(Vec::new());
        let handle = sockets.add(socket);

        Self {
            opening,
            dialled,
            device_mac,
            interface,
            sockets,
            handle,
            backlog: VecDeque::new(),
            ending: None,
            reported: Reported::Nothing,
            is_reading: true,
            last_header: None,
            quiet_since: now,
            deadline: None,
        }
    }

    pub(crate) fn id(&self) -> ConnectionId {
        self.opening.id
    }

    /// How it was opened, while the handshake is incomplete.
    pub(crate) fn half_open(&self) -> Option<Opening> {
        (self.reported == Reported::Nothing).then_some(self.opening)
    }

    pub(crate) fn is_in_use(&self) -> bool {
        self.reported != Reported::Nothing && self.ending.is_none()
    }

    /// Orders connections by how much they would be missed.
    pub(crate) fn worth(&self) -> impl Ord + use<> {
        (self.is_in_use(), self.quiet_since, self.id())
    }

    pub(crate) fn deadline(&self) -> Option<DeviceTime> {
        self.deadline
    }

    /// TIME-WAIT counts as over. What comes later is reset, by when the device has all of its data.
    pub(crate) fn is_over(&self) -> bool {
        matches!(self.state(), State::Closed | State::TimeWait | State::Listen)
    }

    pub(crate) fn receive(
        &mut self,
        now: DeviceTime,
        ip_packet: &[u8],
        segment: &TcpRepr,
        output: &mut Output,
    ) {
        self.quiet_since = now;
        // Duplicate acknowledgements would start smoltcp's fast retransmit. That overruns a small
        // window and leaves out a lone FIN, and either can stall the connection for good.
        let header = Some((segment.seq_number, segment.ack_number, segment.window_len));
        let is_repeat = std::mem::replace(&mut self.last_header, header) == header;
        let is_bare = segment.payload.is_empty() && segment.control == TcpControl::None;
        if is_repeat && is_bare && self.deadline.is_some() {
            return;
        }
        let (device_mac, outgoing) = (self.device_mac, &mut output.frames);
        let mut port = Port { device_mac, incoming: Some(ip_packet), outgoing };
        self.interface.poll_ingress_single(instant(now), &mut port, &mut self.sockets);
        self.report(output);
        self.transmit(now, output);
    }

    pub(crate) fn act(&mut self, now: DeviceTime, action: Action, output: &mut Output) {
        if self.reported == Reported::Nothing {
            return;
        }
        if self.deadline.is_none() {
            self.quiet_since = now;
        }
        match (action, self.ending) {
            (Action::Send(bytes), None) => self.backlog.extend(bytes),
            (Action::Close, None) => self.ending = Some(Ending::Close),
            (Action::Reset, _) => self.ending = Some(Ending::Reset),
            (Action::Send(_) | Action::Close, Some(_)) => {}
            (Action::StopReading, _) => self.is_reading = false,
            (Action::ResumeReading, _) => self.is_reading = true,
        }
        self.report(output);
        self.transmit(now, output);
    }

    pub(crate) fn advance(&mut self, now: DeviceTime, output: &mut Output) {
        match self.deadline {
            Some(deadline) if deadline <= now && deadline - self.quiet_since >= PATIENCE => {
                self.abort(now, output);
            }
            Some(deadline) if deadline <= now => self.transmit(now, output),
            _ => {}
        }
    }

    /// Gives up at once, and tells both sides.
    pub(crate) fn abort(&mut self, now: DeviceTime, output: &mut Output) {
        self.report_reset(output);
        self.sockets.get_mut::<Socket>(self.handle).abort();
        self.transmit(now, output);
    }

    /// Says that the connection is gone, unless the testbed never knew it or is done with it.
    pub(crate) fn report_reset(&self, output: &mut Output) {
        match (self.reported, self.ending) {
            (Reported::Nothing, _) | (_, Some(Ending::Reset)) => {}
            (Reported::Closed, Some(Ending::Close)) => {}
            _ => output.events.push_back(Event::Reset { connection: self.id() }),
        }
    }

    fn state(&self) -> State {
        self.sockets.get::<Socket>(self.handle).state()
    }

    /// Turns what the last segment changed into events.
    fn report(&mut self, output: &mut Output) {
        let (connection, state) = (self.id(), self.state());
        match state {
            State::Listen | State::SynReceived => return,
            State::Closed => return self.report_reset(output),
            _ => {}
        }
        if self.reported == Reported::Nothing {
            self.reported = Reported::Connected;
            output.events.push_back(Event::Connected { connection, dialled: self.dialled.into() });
        }

        if !self.is_reading && self.ending.is_none() {
            return;
        }
        let socket = self.sockets.get_mut::<Socket>(self.handle);
        let mut bytes = vec![0; socket.recv_queue()];
        let received = socket.recv_slice(&mut bytes).is_ok_and(|length| length > 0);
        if self.ending == Some(Ending::Reset) {
            return;
        }
        if received {
            output.events.push_back(Event::Received { connection, bytes });
        }
        if self.reported == Reported::Connected && !socket.may_recv() {
            self.reported = Reported::Closed;
            output.events.push_back(Event::Closed { connection });
        }
    }

    /// Sends all that the device's window allows.
    fn transmit(&mut self, now: DeviceTime, output: &mut Output) {
        let socket = self.sockets.get_mut::<Socket>(self.handle);
        while let Ok(taken @ 1..) = socket.send_slice(self.backlog.as_slices().0) {
            self.backlog.drain(..taken);
        }
        if self.backlog.is_empty() {
            self.backlog.shrink_to(SEND_BUFFER);
            match self.ending {
                Some(Ending::Close) => socket.close(),
                // An earlier RST could overtake data that has to be sent again.
                Some(Ending::Reset) if socket.send_queue() == 0 => socket.abort(),
                _ => {}
            }
        }

        let (device_mac, outgoing) = (self.device_mac, &mut output.frames);
        let mut port = Port { device_mac, incoming: None, outgoing };
        self.interface.poll(instant(now), &mut port, &mut self.sockets);
        self.deadline = self
            .interface
            .poll_delay(instant(now), &self.sockets)
            .map(|delay| now + Duration::from_micros(delay.total_micros().div_ceil(CLOCK_RATE)));
    }
}

/// smoltcp adds to its instants unchecked, so leave it room.
fn instant(time: DeviceTime) -> Instant {
    Instant::from_micros((time.as_micros().min(1 << 60) * CLOCK_RATE) as i64)
}
