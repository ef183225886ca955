//! The IP stack: an address by DHCP, names by DNS, and one TCP connection at a time.

use core::task::Poll;

use grabli_device::Instant;
use smoltcp::iface::{Config, Interface, SocketHandle, SocketSet, SocketStorage};
use smoltcp::socket::{dhcpv4, dns, tcp, udp};
use smoltcp::time::Duration;
use smoltcp::wire::{DnsQueryType, IpAddress};

use crate::ethernet::Ethernet;

/// A whole window must fit into the controller's 10 KB of receive FIFO.
const TCP_RECEIVE: usize = 4096;
const TCP_SEND: usize = 1024;
const LONGEST_DATAGRAM: usize = 128;
/// RFC 6335, section 6.
const FIRST_DYNAMIC_PORT: u16 = 49_152;
/// How long a closed connection goes on repeating its FIN.
const LINGER: Duration = Duration::from_secs(30);

/// The server could not be reached, or the connection broke.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Broken;

pub(crate) struct Storage<'a> {
    sockets: [SocketStorage<'a>; 5],
    queries: [Option<dns::DnsQuery>; 1],
    udp: [([udp::PacketMetadata; 1], [u8; LONGEST_DATAGRAM]); 2],
    tcp: [([u8; TCP_RECEIVE], [u8; TCP_SEND]); 2],
}

impl Storage<'_> {
    pub(crate) fn new() -> Self {
        Self {
            sockets: [SocketStorage::EMPTY; 5],
            queries: [None],
            udp: [([udp::PacketMetadata::EMPTY], [0; LONGEST_DATAGRAM]); 2],
            tcp: [([0; TCP_RECEIVE], [0; TCP_SEND]); 2],
        }
    }
}

pub(crate) struct Network<'a> {
    ethernet: Ethernet,
    interface: Interface,
    sockets: SocketSet<'a>,
    dhcp: SocketHandle,
    dns: SocketHandle,
    query: Option<dns::QueryHandle>,
    udp: SocketHandle,
    /// The connection in use, and the one before it, which may still be closing.
    tcp: [SocketHandle; 2],
    last_port: u16,
}

impl<'a> Network<'a> {
    pub(crate) fn start(storage: &'a mut Storage<'a>, seed: u64, now: Instant) -> Self {
        let mut ethernet = Ethernet::start();
        let address = ethernet.address();
        let mut config = Config::new(address.into());
        // With the address in it, units differ even if nobody gave them entropy.
        let seed = address.0.iter().fold(seed, |seed, &byte| seed.rotate_left(8) ^ u64::from(byte));
        config.random_seed = seed;
        let interface = Interface::new(config, &mut ethernet, stack_time(now));
        let mut sockets = SocketSet::new(&mut storage.sockets[..]);
        let dhcp = sockets.add(dhcpv4::Socket::new());
        let dns = sockets.add(dns::Socket::new(&[], &mut storage.queries[..]));
        let [receive, send] = storage
            .udp
            .each_mut()
            .map(|(metadata, bytes)| udp::PacketBuffer::new(&mut metadata[..], &mut bytes[..]));
        let udp = sockets.add(udp::Socket::new(receive, send));
        let tcp = storage.tcp.each_mut().map(|(receive, send)| {
            let [receive, send] = [&mut receive[..], &mut send[..]].map(tcp::SocketBuffer::new);
            let mut socket = tcp::Socket::new(receive, send);
            // Messages are written whole, and each delay would cost a wake-up.
            socket.set_nagle_enabled(false);
            socket.set_ack_delay(None);
            sockets.add(socket)
        });
        Self {
            ethernet,
            interface,
            sockets,
            dhcp,
            dns,
            query: None,
            udp,
            tcp,
            last_port: seed as u16,
        }
    }

    /// Takes in the frames that came, and sends those that are due.
    pub(crate) fn poll(&mut self, now: Instant) {
        self.interface.poll(stack_time(now), &mut self.ethernet, &mut self.sockets);
        let lease = match self.sockets.get_mut::<dhcpv4::Socket>(self.dhcp).poll() {
            None => return,
            Some(dhcpv4::Event::Deconfigured) => None,
            Some(dhcpv4::Event::Configured(lease)) => {
                Some((lease.address, lease.router, lease.dns_servers.first().copied()))
            }
        };
        self.interface.update_ip_addrs(|addresses| {
            addresses.clear();
            addresses.extend(lease.map(|(address, ..)| address.into()));
        });
        let routes = self.interface.routes_mut();
        routes.remove_default_ipv4_route();
        if let Some((_, Some(router), _)) = lease {
            routes.add_default_ipv4_route(router).expect("the table is empty");
        }
        if let Some((.., Some(server))) = lease {
            self.sockets.get_mut::<dns::Socket>(self.dns).update_servers(&[server.into()]);
        }
    }

    pub(crate) fn poll_at(&mut self, now: Instant) -> Option<Instant> {
        let at = self.interface.poll_at(stack_time(now), &self.sockets)?;
        Some(Instant::from_millis((at.total_micros() as u64).div_ceil(1_000)))
    }

    /// Waits for an address of our own, and then for that of `name`.
    pub(crate) fn resolve(&mut self, name: &str) -> Poll<Result<IpAddress, Broken>> {
        if self.interface.ipv4_addr().is_none() {
            return Poll::Pending;
        }
        let socket = self.sockets.get_mut::<dns::Socket>(self.dns);
        let query = match self.query.take() {
            Some(query) => query,
            None => socket
                .start_query(self.interface.context(), name, DnsQueryType::A)
                .or(Err(Broken))?,
        };
        match socket.get_query_result(query) {
            Ok(addresses) => Poll::Ready(addresses.first().copied().ok_or(Broken)),
            Err(dns::GetQueryResultError::Failed) => Poll::Ready(Err(Broken)),
            Err(dns::GetQueryResultError::Pending) => {
                self.query = Some(query);
                Poll::Pending
            }
        }
    }

    /// Sends from a new port, which leaves behind any answer to an earlier datagram.
    pub(crate) fn send_datagram(
        &mut self,
        to: (IpAddress, u16),
        bytes: &[u8],
    ) -> Result<(), Broken> {
        let local_port = self.next_port();
        let socket = self.sockets.get_mut::<udp::Socket>(self.udp);
        socket.close();
        socket.bind(local_port).or(Err(Broken))?;
        socket.send_slice(bytes, to).or(Err(Broken))
    }

    pub(crate) fn receive_datagram(&mut self) -> Option<&[u8]> {
        let (bytes, _) = self.sockets.get_mut::<udp::Socket>(self.udp).recv().ok()?;
        Some(bytes)
    }

    pub(crate) fn connect(&mut self, address: IpAddress, port: u16) -> Result<(), Broken> {
        self.tcp.reverse();
        let local_port = self.next_port();
        let socket = self.sockets.get_mut::<tcp::Socket>(self.tcp[0]);
        socket.abort();
        socket.set_timeout(None);
        socket.connect(self.interface.context(), (address, port), local_port).or(Err(Broken))
    }

    pub(crate) fn connection(&mut self) -> &mut tcp::Socket<'a> {
        self.sockets.get_mut(self.tcp[0])
    }

    pub(crate) fn close(&mut self) {
        self.connection().close();
        self.connection().set_timeout(Some(LINGER));
    }

    /// Gives up the connection, or whatever step towards one is under way.
    pub(crate) fn abort(&mut self) {
        if let Some(query) = self.query.take() {
            self.sockets.get_mut::<dns::Socket>(self.dns).cancel_query(query);
        }
        self.sockets.get_mut::<udp::Socket>(self.udp).close();
        // An attempt that never got as far as TCP must leave the last connection to close in peace.
        if self.connection().timeout().is_none() {
            self.connection().abort();
        }
    }

    /// A server or a NAT may still hold the last connection, so the port is never the same.
    fn next_port(&mut self) -> u16 {
        self.last_port = self.last_port.wrapping_add(1) | FIRST_DYNAMIC_PORT;
        self.last_port
    }
}

fn stack_time(now: Instant) -> smoltcp::time::Instant {
    smoltcp::time::Instant::from_millis(now.as_millis() as i64)
}
