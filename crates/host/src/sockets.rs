//! The testbed's ends of a device's TCP connections.

use std::collections::{BTreeMap, VecDeque};
use std::io::{self, ErrorKind, Read};
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::os::fd::{AsRawFd, BorrowedFd};
use std::time::Duration;

use grabli_link::{Action, ConnectionId, Event};
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::io::Errno;
use rustix::net::{SendFlags, sockopt};

use crate::Ports;

/// Further connections are reset at once, so that one device cannot use up the descriptors.
const OPEN_LIMIT: usize = 256;
const ACCEPTS_PER_TURN: usize = 64;
const BYTES_PER_TURN: usize = 256 * 1024;
const READ_SIZE: usize = 16 * 1024;
/// No event tells that a send queue has emptied, so a reset that waits for that looks this often.
const RESET_POLL: Duration = Duration::from_millis(2);

pub(crate) struct Sockets {
    ports: Ports,
    open: BTreeMap<ConnectionId, Connection>,
    accepted: u32,
}

struct Connection {
    stream: TcpStream,
    local: SocketAddr,
    remote: SocketAddr,
    unsent: VecDeque<u8>,
    fin: Fin,
    reset_due: bool,
    device_closed: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Fin {
    NotAsked,
    Due,
    Sent,
}

impl Sockets {
    /// Discards whatever an earlier boot left in the backlog.
    pub(crate) fn new(ports: Ports) -> Self {
        for listener in ports.listeners() {
            listener.incoming().take(libc::SOMAXCONN as usize).map_while(Result::ok).for_each(drop);
        }
        Self { ports, open: BTreeMap::new(), accepted: 0 }
    }

    pub(crate) fn act(&mut self, id: ConnectionId, action: Action) {
        let Some(connection) = self.open.get_mut(&id).filter(|it| !it.reset_due) else { return };
        match action {
            Action::Send(bytes) if connection.fin == Fin::NotAsked => {
                connection.unsent.extend(bytes);
            }
            Action::Close if connection.fin == Fin::NotAsked => connection.fin = Fin::Due,
            Action::Reset => connection.reset_due = true,
            Action::Send(_) | Action::Close | Action::StopReading | Action::ResumeReading => {}
        }
    }

    /// Sends what is due, waits up to `patience` for the device or for one of `others`, and takes
    /// a bounded amount of what the device sent.
    pub(crate) fn turn(
        &mut self,
        patience: Duration,
        others: &[BorrowedFd<'_>],
        events: &mut Vec<Event>,
    ) -> io::Result<()> {
        let before = events.len();
        self.open.retain(|&id, connection| stays(id, connection.flush(), events));
        let ready =
            self.poll(if events.len() > before { Duration::ZERO } else { patience }, others)?;
        let (listeners, connections) = ready.split_at(self.ports.listeners().len());

        let mut budget = BYTES_PER_TURN;
        let mut readiness = connections.iter();
        self.open.retain(|&id, connection| {
            let idle = readiness.next().is_none_or(|ready| ready.is_empty());
            idle || stays(id, connection.receive(id, &mut budget, events), events)
        });
        for (index, _) in listeners.iter().enumerate().filter(|(_, ready)| !ready.is_empty()) {
            self.accept(index, events)?;
        }
        Ok(())
    }

    /// The readiness of each listener, then of each connection.
    fn poll(
        &self,
        mut patience: Duration,
        others: &[BorrowedFd<'_>],
    ) -> io::Result<Vec<PollFlags>> {
        if self.open.values().any(|connection| connection.reset_due) {
            patience = patience.min(RESET_POLL);
        }
        let listeners = self.ports.listeners().iter().map(|it| PollFd::new(it, PollFlags::IN));
        let connections = self.open.values().map(|it| PollFd::new(&it.stream, it.interest()));
        let others = others.iter().map(|fd| PollFd::new(fd, PollFlags::IN));
        let mut fds: Vec<_> = listeners.chain(connections).chain(others).collect();
        match rustix::event::poll(&mut fds, Timespec::try_from(patience).ok().as_ref()) {
            Ok(_) | Err(Errno::INTR) => Ok(fds.iter().map(PollFd::revents).collect()),
            Err(error) => Err(error.into()),
        }
    }

    fn accept(&mut self, listener: usize, events: &mut Vec<Event>) -> io::Result<()> {
        for _ in 0..ACCEPTS_PER_TURN {
            let (stream, remote) = match self.ports.listeners()[listener].accept() {
                Ok(accepted) => accepted,
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                Err(error) if error.kind() == ErrorKind::ConnectionAborted => continue,
                Err(error) => return Err(error),
            };
            let id = ConnectionId(self.accepted);
            self.accepted += 1;
            let connection = Connection::new(stream, remote)?;
            events.push(Event::Connected { connection: id, dialled: connection.local });
            if self.open.len() < OPEN_LIMIT {
                self.open.insert(id, connection);
            } else {
                connection.reset_on_drop()?;
                events.push(Event::Reset { connection: id });
            }
        }
        Ok(())
    }
}

enum Life {
    GoesOn,
    Over,
}

fn stays(id: ConnectionId, outcome: io::Result<Life>, events: &mut Vec<Event>) -> bool {
    if outcome.is_err() {
        events.push(Event::Reset { connection: id });
    }
    matches!(outcome, Ok(Life::GoesOn))
}

impl Connection {
    fn new(stream: TcpStream, remote: SocketAddr) -> io::Result<Self> {
        stream.set_nonblocking(true)?;
        stream.set_nodelay(true)?;
        Ok(Self {
            local: stream.local_addr()?,
            stream,
            remote,
            unsent: VecDeque::new(),
            fin: Fin::NotAsked,
            reset_due: false,
            device_closed: false,
        })
    }

    fn interest(&self) -> PollFlags {
        let mut interest = PollFlags::empty();
        interest.set(PollFlags::IN, !self.device_closed);
        interest.set(PollFlags::OUT, !self.unsent.is_empty());
        interest
    }

    fn flush(&mut self) -> io::Result<Life> {
        while !self.unsent.is_empty() {
            match rustix::net::send(&self.stream, self.unsent.as_slices().0, SendFlags::NOSIGNAL) {
                Ok(sent) => drop(self.unsent.drain(..sent)),
                Err(Errno::AGAIN) => return Ok(Life::GoesOn),
                Err(error) if self.device_closed => return Err(error.into()),
                // The device's last bytes may still be unread, and come before the reset.
                Err(_) => self.unsent.clear(),
            }
        }
        if self.fin == Fin::Due {
            // This fails only after a reset, which reading reports.
            let _ = self.stream.shutdown(Shutdown::Write);
            self.fin = Fin::Sent;
        }
        if self.reset_due && self.at_risk_from_reset()? == 0 {
            self.reset_on_drop()?;
            return Ok(Life::Over);
        }
        let closed_by_both = self.fin == Fin::Sent && self.device_closed;
        Ok(if closed_by_both { Life::Over } else { Life::GoesOn })
    }

    /// Bytes that a reset would discard. On loopback a byte that has left has arrived; elsewhere
    /// it may have to be sent again.
    fn at_risk_from_reset(&self) -> io::Result<libc::c_int> {
        let queue = if self.remote.ip().is_loopback() { libc::SIOCOUTQNSD } else { libc::TIOCOUTQ };
        let mut bytes: libc::c_int = 0;
        // SAFETY: both requests write one int, and the descriptor is open.
        let status = unsafe { libc::ioctl(self.stream.as_raw_fd(), queue, &raw mut bytes) };
        if status == 0 { Ok(bytes) } else { Err(io::Error::last_os_error()) }
    }

    fn reset_on_drop(&self) -> io::Result<()> {
        Ok(sockopt::set_socket_linger(&self.stream, Some(Duration::ZERO))?)
    }

    fn receive(
        &mut self,
        connection: ConnectionId,
        budget: &mut usize,
        events: &mut Vec<Event>,
    ) -> io::Result<Life> {
        if self.device_closed {
            return self.stream.take_error()?.map_or(Ok(Life::GoesOn), Err);
        }
        let mut buffer = [0; READ_SIZE];
        // Each connection gets one read whatever the budget, so that a flood starves no other.
        loop {
            match self.stream.read(&mut buffer) {
                Ok(0) => {
                    self.device_closed = true;
                    events.push(Event::Closed { connection });
                    return self.flush();
                }
                Ok(count) => {
                    events.push(Event::Received { connection, bytes: buffer[..count].to_vec() });
                    // A delayed ACK would hold up what Nagle's algorithm keeps back.
                    sockopt::set_tcp_quickack(&self.stream, true)?;
                    *budget = budget.saturating_sub(count);
                    if *budget == 0 {
                        return Ok(Life::GoesOn);
                    }
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(Life::GoesOn),
                Err(error) => return Err(error),
            }
        }
    }
}
