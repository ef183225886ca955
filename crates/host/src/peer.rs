//! The device's end of a connection, as the kernel shows it to any user: see sock_diag(7).

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::os::fd::OwnedFd;
use std::time::Duration;

use rustix::net::{self, AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, netlink};

const SOCK_DIAG_BY_FAMILY: u16 = 20;
const INET_DIAG_INFO: u16 = 2;
const HEADER_SIZE: usize = 16;
const REQUEST_SIZE: usize = HEADER_SIZE + 56;
const MESSAGE_SIZE: usize = 72;
const KEEP_ALIVE_TIMER: u8 = 2;
const TCP_SYN_SENT: u8 = 2;
const TCP_CLOSE: u8 = 7;
const TCP_LISTEN: u8 = 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Ends {
    pub(crate) testbed: SocketAddr,
    pub(crate) device: SocketAddr,
}

/// Counts are of bytes, with a FIN as one.
pub(crate) struct Peer {
    pub(crate) received: u64,
    pub(crate) unread: u32,
    pub(crate) acknowledged: u64,
    /// Written by the device, whether sent or not.
    pub(crate) unacknowledged: u32,
    /// Segments are on their way, and not for the second time.
    pub(crate) is_sending: bool,
    /// How long until the next keep-alive probe.
    pub(crate) keep_alive: Option<Duration>,
}

pub(crate) struct Peers(OwnedFd);

impl Peers {
    /// Fails if the kernel cannot show `listener`, and so would show no connection either.
    pub(crate) fn open(listener: Option<SocketAddr>) -> io::Result<Self> {
        let (family, protocol) = (AddressFamily::NETLINK, Some(netlink::SOCK_DIAG));
        let peers =
            Self(net::socket_with(family, SocketType::DGRAM, SocketFlags::CLOEXEC, protocol)?);
        if let Some(address) = listener {
            peers.ask(address, SocketAddr::new(address.ip(), 0), &mut [0; 1024])?;
        }
        Ok(peers)
    }

    /// `None` once the device's end is closed, or only lingers in the kernel.
    pub(crate) fn find(&self, ends: Ends) -> io::Result<Option<Peer>> {
        match self.ask(ends.device, ends.testbed, &mut [0; 1024]) {
            Ok(message) => Ok(parse(message)),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error),
        }
    }

    fn ask<'a>(
        &self,
        local: SocketAddr,
        remote: SocketAddr,
        buffer: &'a mut [u8],
    ) -> io::Result<&'a [u8]> {
        net::send(&self.0, &request(local, remote), SendFlags::empty())?;
        let (length, _) = net::recv(&self.0, &mut *buffer, RecvFlags::empty())?;
        let reply = &buffer[..length];
        match field(reply, 4).map(u16::from_ne_bytes) {
            Some(SOCK_DIAG_BY_FAMILY) => Ok(&reply[HEADER_SIZE..]),
            _ => {
                let code = field(reply, HEADER_SIZE).map_or(-libc::EPROTO, i32::from_ne_bytes);
                Err(io::Error::from_raw_os_error(-code))
            }
        }
    }
}

/// `nlmsghdr` and `inet_diag_req_v2`.
fn request(local: SocketAddr, remote: SocketAddr) -> Vec<u8> {
    let octets = |address: SocketAddr| match address.ip() {
        IpAddr::V4(ip) => (u128::from(ip.to_bits()) << 96).to_be_bytes(),
        IpAddr::V6(ip) => ip.octets(),
    };
    let family = if local.is_ipv4() { libc::AF_INET } else { libc::AF_INET6 };
    let (any_state, any_interface, any_cookie) = ([0xff; 4], [0; 4], [0xff; 8]);
    [
        &(REQUEST_SIZE as u32).to_ne_bytes()[..],
        &SOCK_DIAG_BY_FAMILY.to_ne_bytes(),
        &(libc::NLM_F_REQUEST as u16).to_ne_bytes(),
        &[0; 8],
        &[family as u8, libc::IPPROTO_TCP as u8, 1 << (INET_DIAG_INFO - 1), 0],
        &any_state,
        &local.port().to_be_bytes(),
        &remote.port().to_be_bytes(),
        &octets(local),
        &octets(remote),
        &any_interface,
        &any_cookie,
    ]
    .concat()
}

/// `inet_diag_msg`, and the `tcp_info` among its attributes, which a lingering socket lacks.
fn parse(message: &[u8]) -> Option<Peer> {
    let word = |bytes, offset| field(bytes, offset).map(u32::from_ne_bytes);
    let [_family, state, timer] = field(message, 0)?;
    if matches!(state, TCP_SYN_SENT | TCP_CLOSE | TCP_LISTEN) {
        return None;
    }
    let info = attribute(message.get(MESSAGE_SIZE..)?, INET_DIAG_INFO)?;
    let [retransmits] = field(info, 2)?;
    let expires = Duration::from_millis(word(message, 52)?.into());
    Some(Peer {
        received: u64::from_ne_bytes(field(info, 128)?),
        unread: word(message, 56)?,
        // The kernel counts the SYN.
        acknowledged: u64::from_ne_bytes(field(info, 120)?).saturating_sub(1),
        unacknowledged: word(message, 60)?,
        is_sending: word(info, 24)? > 0 && retransmits == 0,
        keep_alive: (timer == KEEP_ALIVE_TIMER).then_some(expires),
    })
}

fn attribute(mut attributes: &[u8], wanted: u16) -> Option<&[u8]> {
    loop {
        let length = usize::from(u16::from_ne_bytes(field(attributes, 0)?)).max(4);
        if u16::from_ne_bytes(field(attributes, 2)?) == wanted {
            return attributes.get(4..length);
        }
        attributes = attributes.get(length.next_multiple_of(4)..)?;
    }
}

fn field<const N: usize>(bytes: &[u8], offset: usize) -> Option<[u8; N]> {
    bytes.get(offset..)?.first_chunk().copied()
}
