//! The testbed's ends of a device's TCP connections.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::os::fd::BorrowedFd;
use std::time::Duration;

use grabli_link::{Action, ConnectionId, Event};
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::io::Errno;

use crate::Ports;
use crate::connection::{Connection, Life};
use crate::peer::Ends;

/// Further connections are reset at once, so that one device cannot use up the descriptors.
const OPEN_LIMIT: usize = 256;
const ACCEPTS_PER_TURN: usize = 64;
pub(crate) const BYTES_PER_TURN: usize = 32 * 1024;
/// No event tells that a send queue has emptied, so a reset that waits for that looks this often.
const RESET_POLL: Duration = Duration::from_millis(2);

pub(crate) struct Sockets {
    ports: Ports,
    pub(crate) open: BTreeMap<ConnectionId, Connection>,
    /// The connections that the testbed ended in the last turn.
    pub(crate) ended: Vec<Ends>,
    pub(crate) accepted: u32,
}

impl Sockets {
    /// Discards whatever an earlier boot left in the backlog.
    pub(crate) fn new(ports: Ports) -> Self {
        for listener in ports.listeners() {
            listener.incoming().take(libc::SOMAXCONN as usize).map_while(Result::ok).for_each(drop);
        }
        Self { ports, open: BTreeMap::new(), ended: Vec::new(), accepted: 0 }
    }

    pub(crate) fn act(&mut self, id: ConnectionId, action: Action) {
        if let Some(connection) = self.open.get_mut(&id) {
            connection.act(action);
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
        self.ended.clear();
        self.tend_each(events, |_, connection, _| connection.flush());
        let ready =
            self.poll(if events.len() > before { Duration::ZERO } else { patience }, others)?;
        let (listeners, connections) = ready.split_at(self.ports.listeners().len());

        let mut budget = BYTES_PER_TURN;
        let mut readiness = connections.iter();
        self.tend_each(events, |id, connection, events| match readiness.next() {
            Some(&ready) if !ready.is_empty() => connection.receive(id, ready, &mut budget, events),
            _ => Ok(Life::GoesOn),
        });
        for (index, _) in listeners.iter().enumerate().filter(|(_, ready)| !ready.is_empty()) {
            self.accept(index, events)?;
        }
        Ok(())
    }

    fn tend_each(
        &mut self,
        events: &mut Vec<Event>,
        mut tend: impl FnMut(ConnectionId, &mut Connection, &mut Vec<Event>) -> io::Result<Life>,
    ) {
        self.open.retain(|&id, connection| {
            match tend(id, connection, events) {
                Ok(Life::GoesOn) => return true,
                Ok(Life::Over) => self.ended.push(connection.ends),
                Err(_) => events.push(Event::Reset { connection: id }),
            }
            false
        });
    }

    /// The readiness of each listener, then of each connection.
    fn poll(
        &self,
        mut patience: Duration,
        others: &[BorrowedFd<'_>],
    ) -> io::Result<Vec<PollFlags>> {
        if self.open.values().any(|connection| connection.awaits_reset()) {
            patience = patience.min(RESET_POLL);
        }
        let listeners = self.ports.listeners().iter().map(|it| PollFd::new(it, PollFlags::IN));
        let connections = self.open.values().map(|it| PollFd::new(it, it.interest()));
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
            events.push(Event::Connected { connection: id, dialled: connection.ends.testbed });
            if self.open.len() < OPEN_LIMIT {
                self.open.insert(id, connection);
            } else {
                connection.reset();
                self.ended.push(connection.ends);
                events.push(Event::Reset { connection: id });
            }
        }
        Ok(())
    }
}
