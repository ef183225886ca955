//! The hub's place in the cloud.

use std::fs;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use grabli_hub::{Centre, EventId, Refusal, Setup, Ticket};
use grabli_scenario::HubSetup;

use crate::Error;
use crate::api::nginx_page;

pub struct CloudHub {
    pub centre: Centre,
    file: PathBuf,
    /// Carries the ticket of each request that is held, ahead of that request's reply.
    bell: UnixStream,
}

impl CloudHub {
    pub(crate) fn open(folder: &Path) -> Result<Self, Error> {
        let (bell, rope) = UnixStream::pair()?;
        // With nobody listening it fills up, which must not stop the hub.
        rope.set_nonblocking(true)?;
        let ring = move |ticket: Ticket| _ = (&rope).write(&ticket.0.to_le_bytes());
        let file = folder.join("hub.db");
        Ok(Self { centre: Centre::open(Setup::durable(file.clone()), ring)?, file, bell })
    }

    /// Held requests get nginx's 502, as they would from a process that died.
    pub fn restart(&self, how: HubSetup) -> Result<(), Error> {
        let setup = Setup {
            file: (how != HubSetup::InMemory).then(|| self.file.clone()),
            awaits_ok: how != HubSetup::ConfirmsOnSend,
            keeps_for_offline: how != HubSetup::SkipsOffline,
        };
        Ok(self.centre.restart(setup, || nginx_page(502))?)
    }

    /// Forgets the last run.
    pub(crate) fn clear(&self) -> Result<(), Error> {
        self.restart(HubSetup::InMemory)?;
        self.centre.take_news();
        match fs::remove_file(&self.file) {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(error.into()),
            _ => self.restart(HubSetup::Durable),
        }
    }

    /// Ends a held request with nginx's own page for 502 or 504.
    pub fn fail(&self, ticket: Ticket, status: u16) {
        self.centre.interrupt(ticket, nginx_page(status));
    }

    /// Becomes readable when the hub holds a request.
    pub fn bell(&self) -> BorrowedFd<'_> {
        self.bell.as_fd()
    }

    /// Call this once the bell has rung.
    pub fn held_ticket(&self) -> io::Result<Ticket> {
        let mut bytes = [0; 8];
        (&self.bell).read_exact(&mut bytes)?;
        Ok(Ticket(u64::from_le_bytes(bytes)))
    }
}

/// What a device listens to when it polls the path in the profile's `commands.poll`.
pub fn polled_event(device_id: &str) -> Result<EventId, Refusal> {
    format!("devices/{device_id}/commands").try_into()
}
