//! The tap as a client of `lb`.

use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;

use grabli_cloud::CloudHub;
use grabli_hub::Ticket;
use grabli_wire::http::{Reader, Reply};
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use crate::servers::{ANSWER_GUARD, receive, send};
use crate::{Error, Servers};

/// Connections that earlier requests left open. The next one takes any, whoever sends it.
#[derive(Default)]
pub(crate) struct Upstreams(Vec<UnixStream>);

pub(crate) enum Heard {
    /// None if the server closes instead.
    Reply(Option<Reply>),
    Held(Ticket),
}

impl Upstreams {
    pub(crate) fn send(&mut self, raw: &[u8], servers: &mut Servers) -> Result<UnixStream, Error> {
        let upstream = self.0.pop().map_or_else(|| servers.dial_balancer(), Ok)?;
        send(&upstream, raw)?;
        Ok(upstream)
    }

    pub(crate) fn keep(&mut self, upstream: UnixStream, after: &Reply) {
        self.0.extend(Some(upstream).filter(|_| !after.closes()));
    }
}

/// None if the server closes instead.
pub(crate) fn read_reply(upstream: &UnixStream, to_head: bool) -> io::Result<Option<Reply>> {
    match read_unless(upstream, to_head, || Ok(None))? {
        Heard::Reply(reply) => Ok(reply),
        Heard::Held(_) => Ok(None),
    }
}

/// For a request that the hub may hold.
pub(crate) fn await_reply(
    upstream: &UnixStream,
    to_head: bool,
    hub: &CloudHub,
) -> io::Result<Heard> {
    let guard = PollTimeout::try_from(ANSWER_GUARD).unwrap_or(PollTimeout::MAX);
    read_unless(upstream, to_head, || {
        // The bell rings before the reply is sent, so it is looked at after the socket.
        let mut both = [upstream.as_fd(), hub.bell()].map(|fd| PollFd::new(fd, PollFlags::POLLIN));
        loop {
            match poll(&mut both, guard) {
                Err(Errno::EINTR) => {}
                Err(errno) => return Err(errno.into()),
                Ok(0) => return Err(io::ErrorKind::TimedOut.into()),
                Ok(_) => {
                    return (both[1].any() == Some(true)).then(|| hub.held_ticket()).transpose();
                }
            }
        }
    })
}

/// `held` is asked before each read.
fn read_unless(
    upstream: &UnixStream,
    to_head: bool,
    held: impl Fn() -> io::Result<Option<Ticket>>,
) -> io::Result<Heard> {
    let (mut reader, mut is_open) = (Reader::<Reply>::default(), true);
    loop {
        match reader.next_reply(to_head, !is_open).map_err(io::Error::other)? {
            Some(reply) if reply.status == 100 => {}
            None if is_open => match held()? {
                Some(ticket) => return Ok(Heard::Held(ticket)),
                None => is_open = receive(upstream, |bytes| reader.push(bytes))?,
            },
            reply => return Ok(Heard::Reply(reply)),
        }
    }
}
