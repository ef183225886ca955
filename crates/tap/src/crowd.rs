//! A fleet's requests, which the servers work on side by side.
//!
//! No reply reaches its device in less than the latency, so the tap need not have it before then.
//! What happens in device time is the same as if each request had been awaited in its turn.

use std::collections::VecDeque;
use std::os::unix::net::UnixStream;

use grabli_cloud::Turn;
use grabli_history::DeviceTime;
use grabli_wire::http::Reply;

use crate::asked::Asked;
use crate::balancer::{Upstreams, read_reply};
use crate::outbox::LATENCY;
use crate::{Error, Servers};

/// As many as nginx keeps connections for.
const AT_ONCE: usize = 16;

#[derive(Default)]
pub(crate) struct Crowd {
    /// In the order in which they were sent.
    unanswered: VecDeque<(Asked, UnixStream)>,
    answered: Vec<(Asked, Reply)>,
    upstreams: Upstreams,
    first_sent: Option<DeviceTime>,
}

impl Crowd {
    pub(crate) fn send(
        &mut self,
        raw: &[u8],
        asked: Asked,
        turn: Turn,
        servers: &mut Servers,
    ) -> Result<(), Error> {
        if self.unanswered.len() == AT_ONCE {
            self.await_oldest()?;
        }
        self.first_sent.get_or_insert(turn.now);
        let header = servers.cloud.expect_among_others(turn);
        let line = raw.split_inclusive(|byte| *byte == b'\n').next().unwrap_or_default();
        let named = [line, header.as_bytes(), &raw[line.len()..]].concat();
        self.unanswered.push_back((asked, self.upstreams.send(&named, servers)?));
        Ok(())
    }

    /// When the first of the replies may have to go out.
    pub(crate) fn due(&self) -> DeviceTime {
        self.first_sent.map_or(DeviceTime::NEVER, |at| at + LATENCY)
    }

    pub(crate) fn await_all(&mut self) -> Result<Vec<(Asked, Reply)>, Error> {
        while !self.unanswered.is_empty() {
            self.await_oldest()?;
        }
        self.first_sent = None;
        Ok(std::mem::take(&mut self.answered))
    }

    fn await_oldest(&mut self) -> Result<(), Error> {
        let Some((asked, upstream)) = self.unanswered.pop_front() else { return Ok(()) };
        let reply = asked.unless_unprovoked(read_reply(&upstream, asked.to_head)?)?;
        self.upstreams.keep(upstream, &reply);
        self.answered.push((asked, reply));
        Ok(())
    }
}
