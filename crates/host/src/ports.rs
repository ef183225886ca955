use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener};
use std::os::fd::AsRawFd;
use std::sync::Arc;

use rustix::net::sockopt;
use rustix::process::{self, Resource, Rlimit};

const RECEIVE_WINDOW: usize = 8 * 1024;
const ETHERNET_SEGMENT: libc::c_int = 1460;
/// A device costs a descriptor for each connection and four for each thread.
const DESCRIPTORS: u64 = 16 * 1024;

/// The listening sockets of one device. Clones share them, so that it can boot again on the same
/// addresses; only one booted device may use them at a time.
#[derive(Clone, Debug)]
pub struct Ports {
    listeners: Arc<[TcpListener]>,
    addresses: Vec<SocketAddr>,
}

impl Ports {
    /// Listens on each of `ports`, where 0 stands for any free one.
    ///
    /// 127.0.0.1 brings ::1 with it where the host has IPv6, since `localhost` names both, and a
    /// client that tries ::1 first must not meet some other program there.
    pub fn bind(address: IpAddr, ports: &[u16]) -> io::Result<Self> {
        raise_descriptor_limit()?;
        let mut listeners = Vec::new();
        let mut addresses = Vec::new();
        for &port in ports {
            let (listener, twin) = listen_with_twin(SocketAddr::new(address, port))?;
            addresses.push(listener.local_addr()?);
            listeners.push(listener);
            listeners.extend(twin);
        }
        Ok(Self { listeners: listeners.into(), addresses })
    }

    /// One address for each port that was asked for, in the same order.
    pub fn addresses(&self) -> Vec<SocketAddr> {
        self.addresses.clone()
    }

    pub(crate) fn listeners(&self) -> &[TcpListener] {
        &self.listeners
    }
}

fn listen_with_twin(address: SocketAddr) -> io::Result<(TcpListener, Option<TcpListener>)> {
    // Held until the end, so that the kernel offers another port each time.
    let mut taken_on_ipv6 = Vec::new();
    loop {
        let listener = listen(address)?;
        if address.ip() != Ipv4Addr::LOCALHOST {
            return Ok((listener, None));
        }
        match listen((Ipv6Addr::LOCALHOST, listener.local_addr()?.port()).into()) {
            Ok(twin) => return Ok((listener, Some(twin))),
            Err(error) if error.kind() != io::ErrorKind::AddrInUse => return Ok((listener, None)),
            Err(_) if address.port() == 0 => taken_on_ipv6.push(listener),
            Err(error) => return Err(error),
        }
    }
}

fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let listener = TcpListener::bind(address).map_err(|error| {
        io::Error::new(error.kind(), format!("cannot listen on {address}: {error}"))
    })?;
    // The standard backlog of 128 would drop SYNs from a burst, and their timer is the kernel's.
    rustix::net::listen(&listener, libc::SOMAXCONN)?;
    // Connections inherit both, and a window cannot shrink later. Loopback's own 64 KB segments
    // would also earn the device a send buffer of megabytes, which nothing could fill.
    sockopt::set_socket_recv_buffer_size(&listener, RECEIVE_WINDOW)?;
    limit_segments(&listener)?;
    listener.set_nonblocking(true)?;
    Ok(listener)
}

fn limit_segments(listener: &TcpListener) -> io::Result<()> {
    let (size, length) = (ETHERNET_SEGMENT, size_of::<libc::c_int>() as libc::socklen_t);
    let (fd, value) = (listener.as_raw_fd(), (&raw const size).cast());
    // SAFETY: the option is one int, and the descriptor is open.
    let status =
        unsafe { libc::setsockopt(fd, libc::IPPROTO_TCP, libc::TCP_MAXSEG, value, length) };
    if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

fn raise_descriptor_limit() -> io::Result<()> {
    let Rlimit { current, maximum } = process::getrlimit(Resource::Nofile);
    let wanted = DESCRIPTORS.min(maximum.unwrap_or(u64::MAX));
    let current = current.map(|current| current.max(wanted));
    Ok(process::setrlimit(Resource::Nofile, Rlimit { current, maximum })?)
}
