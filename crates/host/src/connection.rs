//! The testbed's end of one TCP connection.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read};
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};

use grabli_link::{Action, ConnectionId, Event};
use rustix::event::PollFlags;
use rustix::io::Errno;
use rustix::net::{SendFlags, sockopt};

use crate::peer::{Ends, Peer};

const READ_SIZE: usize = 16 * 1024;
/// Nothing hastens the ACK of unread bytes, and a device with this few outstanding cannot miss it.
const ROOM_TO_SPARE: u32 = 2048;

pub(crate) struct Connection {
    stream: TcpStream,
    pub(crate) ends: Ends,
    unsent: VecDeque<u8>,
    /// Bytes that the kernel has taken and given. A FIN counts as one, as it does in TCP.
    pub(crate) written: u64,
    pub(crate) read: u64,
    fin: Fin,
    reset_due: bool,
    reading: bool,
    device_closed: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Fin {
    NotAsked,
    Due,
    Sent,
}

pub(crate) enum Life {
    GoesOn,
    Over,
}

impl Connection {
    pub(crate) fn new(stream: TcpStream, device: SocketAddr) -> io::Result<Self> {
        stream.set_nonblocking(true)?;
        stream.set_nodelay(true)?;
        Ok(Self {
            ends: Ends { testbed: stream.local_addr()?, device },
            stream,
            unsent: VecDeque::new(),
            written: 0,
            read: 0,
            fin: Fin::NotAsked,
            reset_due: false,
            reading: true,
            device_closed: false,
        })
    }

    pub(crate) fn act(&mut self, action: Action) {
        let writable = self.fin == Fin::NotAsked && !self.reset_due;
        match action {
            Action::Send(bytes) if writable => self.unsent.extend(bytes),
            Action::Close if writable => self.fin = Fin::Due,
            Action::Send(_) | Action::Close => {}
            Action::Reset => self.reset_due = true,
            Action::StopReading => self.reading = false,
            Action::ResumeReading => self.reading = true,
        }
    }

    pub(crate) fn awaits_reset(&self) -> bool {
        self.reset_due
    }

    pub(crate) fn interest(&self) -> PollFlags {
        let mut interest = PollFlags::empty();
        interest.set(PollFlags::IN, self.reading && !self.device_closed);
        interest.set(PollFlags::OUT, !self.unsent.is_empty());
        interest
    }

    pub(crate) fn flush(&mut self) -> io::Result<Life> {
        while !self.unsent.is_empty() {
            match rustix::net::send(&self.stream, self.unsent.as_slices().0, SendFlags::NOSIGNAL) {
                Ok(sent) => {
                    self.unsent.drain(..sent);
                    self.written += sent as u64;
                }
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
            self.written += 1;
        }
        if self.reset_due && self.at_risk_from_reset()? == 0 {
            self.reset();
            return Ok(Life::Over);
        }
        let closed_by_both = self.fin == Fin::Sent && self.device_closed;
        Ok(if closed_by_both { Life::Over } else { Life::GoesOn })
    }

    /// Bytes that a reset would discard. On loopback a byte that has left has arrived; elsewhere
    /// it may have to be sent again.
    fn at_risk_from_reset(&self) -> io::Result<libc::c_int> {
        let on_loopback = self.ends.device.ip().is_loopback();
        let queue = if on_loopback { libc::SIOCOUTQNSD } else { libc::TIOCOUTQ };
        let mut bytes: libc::c_int = 0;
        // SAFETY: both requests write one int, and the descriptor is open.
        let status = unsafe { libc::ioctl(self.stream.as_raw_fd(), queue, &raw mut bytes) };
        if status == 0 { Ok(bytes) } else { Err(io::Error::last_os_error()) }
    }

    /// Sends RST now. Closing would not while another thread's `fork` holds the descriptor.
    pub(crate) fn reset(&self) {
        // A connection that this fails on is already gone.
        let _ = rustix::net::connect_unspec(&self.stream);
    }

    /// Called when the socket is ready. One that is not being read is ready only to be written to,
    /// or because the device has left.
    pub(crate) fn receive(
        &mut self,
        connection: ConnectionId,
        ready: PollFlags,
        budget: &mut usize,
        events: &mut Vec<Event>,
    ) -> io::Result<Life> {
        if self.device_closed {
            return self.stream.take_error()?.map_or(Ok(Life::GoesOn), Err);
        } else if ready == PollFlags::OUT {
            return Ok(Life::GoesOn);
        } else if !self.reading {
            self.stream.take_error()?.map_or(Ok(()), Err)?;
        }
        let mut buffer = [0; READ_SIZE];
        // Each connection gets one read whatever the budget, so that a flood starves no other.
        loop {
            match self.stream.read(&mut buffer) {
                Ok(0) => {
                    self.device_closed = true;
                    self.read += 1;
                    events.push(Event::Closed { connection });
                    self.acknowledge()?;
                    return self.flush();
                }
                Ok(count) => {
                    self.read += count as u64;
                    events.push(Event::Received { connection, bytes: buffer[..count].to_vec() });
                    self.acknowledge()?;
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

    /// A delayed ACK would hold up what Nagle's algorithm keeps back.
    fn acknowledge(&self) -> io::Result<()> {
        Ok(sockopt::set_tcp_quickack(&self.stream, true)?)
    }

    /// Whether nothing more will arrive at either end unless the device or the testbed acts.
    /// `peer` is the device's end, if it is still open, as seen while the device was asleep.
    pub(crate) fn is_at_rest(&self, peer: Option<&Peer>) -> io::Result<bool> {
        let Some(peer) = peer else { return Ok(self.device_closed || !self.reading) };
        let all_delivered =
            peer.received >= self.written && self.unsent.is_empty() && !self.reset_due;
        let held_back = peer.unread > 0 && self.at_risk_from_reset()? > 0;
        let all_taken = match self.reading {
            true => peer.unacknowledged == 0 && peer.acknowledged <= self.read,
            false => !peer.is_sending || peer.unacknowledged < ROOM_TO_SPARE,
        };
        if !all_taken {
            self.acknowledge()?;
        }
        Ok((all_delivered || held_back) && all_taken)
    }
}

impl AsFd for Connection {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.stream.as_fd()
    }
}
