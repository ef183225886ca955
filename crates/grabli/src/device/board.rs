//! A real board, or an emulator that the user runs. The testbed only listens.

use std::net::{IpAddr, Ipv4Addr, SocketAddr, UdpSocket};
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use grabli_host::{Board, Ports};
use grabli_scenario::Profile;

use crate::Error;

/// Any user may listen on these.
const PORTS: [u16; 4] = [8080, 8443, 1883, 8883];

pub(super) struct Spec {
    pub commands: Board,
    address: IpAddr,
    ports: Vec<u16>,
    dns: Option<(Ipv4Addr, u16)>,
}

/// Answers every name with the testbed's address, until it is dropped.
pub(super) struct Dns {
    socket: Arc<UdpSocket>,
    thread: Option<JoinHandle<()>>,
}

impl Spec {
    pub(super) fn new(profile: &Profile, address: IpAddr) -> Result<Self, Error> {
        let device = &profile.device;
        let dns = match (device.dns_port, address) {
            (None, _) => None,
            (Some(port), IpAddr::V4(address)) if !address.is_unspecified() => Some((address, port)),
            _ => {
                return Err(profile
                    .source
                    .error_at(
                        &["dns_port"],
                        "DNS answers with `listen`, which must be one IPv4 address",
                    )
                    .into());
            }
        };
        let commands = Board {
            reset: device.reset.clone(),
            console: device.console.clone(),
            dir: Some(profile.folder.clone()),
        };
        let ports = if device.ports.is_empty() { PORTS.into() } else { device.ports.clone() };
        Ok(Self { commands, address, ports, dns })
    }

    pub(super) fn addresses(&self) -> String {
        format!(
            "{} on port {}",
            self.address,
            Vec::from_iter(self.ports.iter().map(u16::to_string)).join(", ")
        )
    }

    pub(super) fn listen(&self) -> Result<(Ports, Option<Dns>), Error> {
        let ports = Ports::bind(self.address, &self.ports)
            .map_err(|error| Error::input(error.to_string()))?;
        Ok((ports, self.dns.map(|(address, port)| Dns::serve(address, port)).transpose()?))
    }
}

impl Dns {
    fn serve(address: Ipv4Addr, port: u16) -> Result<Self, Error> {
        let socket = UdpSocket::bind((address, port));
        let socket = Arc::new(socket.map_err(|error| {
            Error::input(format!("cannot serve DNS on {address}:{port}: {error}"))
        })?);
        let served = socket.clone();
        let thread = thread::spawn(move || {
            let mut query = [0; 1500];
            let is_own = |from: SocketAddr| served.local_addr().is_ok_and(|own| own == from);
            while let Some((length, from)) =
                served.recv_from(&mut query).ok().filter(|(_, from)| !is_own(*from))
            {
                if let Some((_, answer)) = grabli_lan::answer_dns(&query[..length], address) {
                    let _ = served.send_to(&answer, from);
                }
            }
        });
        Ok(Self { socket, thread: Some(thread) })
    }
}

/// A datagram from the socket itself ends the thread, and so frees the port for the next run.
impl Drop for Dns {
    fn drop(&mut self) {
        if self.socket.local_addr().and_then(|own| self.socket.send_to(&[0], own)).is_ok() {
            let _ = self.thread.take().map(JoinHandle::join);
        }
    }
}
