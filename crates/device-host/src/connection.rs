//! One connection that never blocks, so that readings stay on their grid. The only timed wait is
//! `poll`: the kernel keeps no timeout of its own, which a warped clock could not move.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream, ToSocketAddrs};
use std::os::fd::AsFd;
use std::time::Duration;

use grabli_device::{Instant, Origin};
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use rustls::ClientConnection;
use socket2::{Domain, Socket, Type};

use crate::StandardDevice;
use crate::settings::Server;
use crate::tls::{SmallBuffer, Tls};

pub(crate) struct Connection {
    socket: TcpStream,
    tls: Option<ClientConnection>,
    small_buffer: Option<SmallBuffer>,
    stage: Stage,
    /// Bytes for the wire that the socket has not taken yet.
    unsent: Vec<u8>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Dialling,
    Handshaking,
    Open,
}

impl Connection {
    pub(crate) fn open(server: &Server, redirect: Option<Origin<'_>>) -> io::Result<Self> {
        let (host, port) = redirect.map_or((&*server.host, server.port), |to| (to.host, to.port));
        // `localhost` may be ::1 as well, where the testbed does not listen.
        let address = (host, port).to_socket_addrs()?.min_by_key(SocketAddr::is_ipv6);
        let address = address.ok_or(ErrorKind::NotFound)?;
        let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
        socket.set_nonblocking(true)?;
        socket.set_tcp_nodelay(true)?;
        // As on a small device on Ethernet. Loopback would swallow megabytes with no short write.
        socket.set_send_buffer_size(16 * 1_024)?;
        socket.set_tcp_mss(1_460)?;
        match socket.connect(&address.into()) {
            Err(error) if error.raw_os_error() != Some(Errno::EINPROGRESS as i32) => Err(error),
            _ => Ok(Self {
                socket: socket.into(),
                tls: server.tls.as_ref().map(|tls| tls.connect(host)).transpose()?,
                small_buffer: server.tls.as_ref().and_then(Tls::small_buffer),
                stage: Stage::Dialling,
                unsent: Vec::new(),
            }),
        }
    }

    /// Carries what can be carried without waiting, with one read at most.
    pub(crate) fn relay(
        &mut self,
        device: &mut StandardDevice<'_>,
        now: Instant,
    ) -> io::Result<()> {
        if self.stage == Stage::Dialling {
            self.socket.take_error()?.map_or(Ok(()), Err)?;
            if self.socket.peer_addr().is_err() {
                return Ok(());
            }
            self.stage = Stage::Handshaking;
        }
        if self.stage == Stage::Open || self.is_handshaking() {
            // The alert that says why a handshake failed should still go out.
            self.receive(device, now).inspect_err(|_| _ = self.flush())?;
        }
        if self.stage == Stage::Handshaking && !self.is_handshaking() {
            self.stage = Stage::Open;
            device.handle_connected(now);
        }
        let mut buffer = [0; 2048];
        loop {
            self.flush()?;
            let length = if self.unsent.is_empty() { device.poll_transmit(&mut buffer) } else { 0 };
            match &mut self.tls {
                _ if length == 0 => return Ok(()),
                Some(tls) => tls.writer().write_all(&buffer[..length])?,
                None => self.unsent.extend_from_slice(&buffer[..length]),
            }
        }
    }

    /// Returns when there is something to relay, or at the timeout.
    pub(crate) fn wait(&self, timeout: Duration) -> io::Result<()> {
        let mut events = PollFlags::POLLIN;
        events.set(PollFlags::POLLOUT, self.stage == Stage::Dialling || !self.unsent.is_empty());
        let timeout = PollTimeout::try_from(timeout).unwrap_or(PollTimeout::MAX);
        match poll(&mut [PollFd::new(self.socket.as_fd(), events)], timeout) {
            Ok(_) | Err(Errno::EINTR) => Ok(()),
            Err(errno) => Err(errno.into()),
        }
    }

    pub(crate) fn close(mut self) {
        if let Some(tls) = &mut self.tls {
            tls.send_close_notify();
        }
        // The server may have gone first.
        self.flush().ok();
    }

    fn is_handshaking(&self) -> bool {
        self.tls.as_ref().is_some_and(|tls| tls.is_handshaking())
    }

    fn receive(&mut self, device: &mut StandardDevice<'_>, now: Instant) -> io::Result<()> {
        let mut buffer = [0; 4096];
        let Some(length) = unless_blocked(self.socket.read(&mut buffer))? else { return Ok(()) };
        let mut bytes = &buffer[..length];
        self.small_buffer.as_mut().map_or(Ok(()), |small| small.admit(bytes))?;
        match &mut self.tls {
            _ if bytes.is_empty() => device.handle_closed(now),
            None => device.handle_received(now, bytes),
            Some(tls) => {
                while !bytes.is_empty() && tls.read_tls(&mut bytes)? > 0 {
                    let state = tls.process_new_packets().map_err(io::Error::other)?;
                    let mut plain = vec![0; state.plaintext_bytes_to_read()];
                    tls.reader().read_exact(&mut plain)?;
                    device.handle_received(now, &plain);
                    if state.peer_has_closed() {
                        device.handle_closed(now);
                    }
                }
            }
        }
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        while let Some(tls) = self.tls.as_mut().filter(|tls| tls.wants_write()) {
            tls.write_tls(&mut self.unsent)?;
        }
        if !self.unsent.is_empty() {
            let length = unless_blocked(self.socket.write(&self.unsent))?;
            self.unsent.drain(..length.unwrap_or(0));
        }
        Ok(())
    }
}

fn unless_blocked(result: io::Result<usize>) -> io::Result<Option<usize>> {
    match result {
        Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(None),
        result => result.map(Some),
    }
}
