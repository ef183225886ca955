//! Whether anything is on its way between the device and the testbed, and which of TCP's own timers
//! the device has waited through.

use std::collections::BTreeMap;
use std::io;
use std::time::Duration;

use grabli_link::{ConnectionId, DeviceTime};

use crate::Ports;
use crate::peer::{Ends, Peers};
use crate::sockets::Sockets;

pub(crate) struct Flight {
    peers: Peers,
    /// Connections that the testbed has ended, until the device's end has heard of it.
    ending: Vec<Ends>,
    silences: BTreeMap<ConnectionId, Silence>,
}

#[derive(Default)]
struct Silence {
    written: u64,
    read: u64,
    since: DeviceTime,
    /// When the device first sent something that the testbed has sent nothing after.
    unanswered_since: Option<DeviceTime>,
    keep_alive: Option<Duration>,
}

impl Flight {
    pub(crate) fn open(ports: &Ports) -> io::Result<Self> {
        let peers = Peers::open(ports.addresses().first().copied())?;
        Ok(Self { peers, ending: Vec::new(), silences: BTreeMap::new() })
    }

    /// Called after each turn of the sockets.
    pub(crate) fn note_endings(&mut self, sockets: &Sockets) {
        self.ending.extend(&sockets.ended);
    }

    /// The answer holds only if the device sleeps from before the call until after it.
    pub(crate) fn is_over(&mut self, sockets: &Sockets, now: DeviceTime) -> io::Result<bool> {
        while let Some(&ends) = self.ending.last() {
            let reused = || sockets.open.values().any(|it| it.ends == ends);
            if self.peers.find(ends)?.is_some() && !reused() {
                return Ok(false);
            }
            self.ending.pop();
        }
        self.silences.retain(|id, _| sockets.open.contains_key(id));
        for (&id, connection) in &sockets.open {
            let peer = self.peers.find(connection.ends)?;
            if !connection.is_at_rest(peer.as_ref())? {
                return Ok(false);
            }
            let silence =
                self.silences.entry(id).or_insert(Silence { since: now, ..Default::default() });
            silence.update(connection.written, connection.read, now);
            match peer {
                Some(peer) => silence.keep_alive = peer.keep_alive.max(silence.keep_alive),
                None => drop(self.silences.remove(&id)),
            }
        }
        Ok(true)
    }

    /// A timer that would have run out by `now`, had the testbed's silence been a dead link.
    pub(crate) fn outlasted_timer(
        &self,
        now: DeviceTime,
        user_timeout: Option<Duration>,
    ) -> Option<&'static str> {
        self.silences.values().find_map(|silence| {
            let unanswered = silence.unanswered_since.zip(user_timeout);
            if unanswered.is_some_and(|(since, limit)| now - since > limit) {
                return Some("TCP_USER_TIMEOUT");
            }
            silence.keep_alive.filter(|&idle| now - silence.since > idle).map(|_| "TCP keep-alive")
        })
    }
}

impl Silence {
    fn update(&mut self, written: u64, read: u64, now: DeviceTime) {
        if written != self.written {
            (self.since, self.unanswered_since) = (now, None);
        }
        if read != self.read {
            self.unanswered_since.get_or_insert(now);
        }
        (self.written, self.read) = (written, read);
    }
}
