//! The IP stack: an address by DHCP, datagrams, and one TCP connection at a time.

use grabli_device::{Defect, Defects, Instant};
use smoltcp::iface::{Config, Interface, SocketHandle, SocketSet, SocketStorage};
use smoltcp::socket::{dhcpv4, tcp, udp};
use smoltcp::time::Duration;
use smoltcp::wire::IpAddress;

use crate::ethernet::Ethernet;

/// A whole window must fit into the controller's 10 KB of receive FIFO.
const TCP_RECEIVE: usize = 4096;
const TCP_SEND: usize = 4096;
/// RFC 1035, section 4.2.1.
const LONGEST_DATAGRAM: usize = 512;
/// RFC 6335, section 6.
const FIRST_DYNAMIC_PORT: u16 = 49_152;
/// How long a closed connection goes on repeating its FIN.
const LINGER: Duration = Duration::from_secs(30);

/// The server could not be reached, or the connection broke.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Broken;

pub(crate) struct Buffers<'a> {
    sockets: [SocketStorage<'a>; 4],
    udp: [([udp::PacketMetadata; 1], [u8; LONGEST_DATAGRAM]); 2],
    tcp: [([u8; TCP_RECEIVE], [u8; TCP_SEND]); 2],
}

impl Buffers<'_> {
    pub(crate) fn new() -> Self {
        Self {
            sockets: [SocketStorage::EMPTY; 4],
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
    /// Known while the lease lasts.
    name_server: Option<IpAddress>,
    udp: SocketHandle,
    /// The connection in use, and the one before it, which may still be closing.
    tcp: [SocketHandle; 2],
    last_port: u16,
    has_fixed_port: bool,
}

impl<'a> Network<'a> {
    pub(crate) fn start(
        buffers: &'a mut Buffers<'a>,
        seed: u64,
        defects: Defects,
        now: Instant,
    ) -> Self {
        let mut ethernet = Ethernet::start();
        let address = ethernet.address();
        let mut config = Config::new(address.into());
        // With the address in it, units differ even if nobody gave them entropy.
        let seed = address.0.iter().fold(seed, |seed, &byte| seed.rotate_left(8) ^ u64::from(byte));
        config.random_seed = seed;
        let interface = Interface::new(config, &mut ethernet, stack_time(now));
        let mut sockets = SocketSet::new(&mut buffers.sockets[..]);
        let dhcp = sockets.add(dhcpv4::Socket::new());
        let [receive, send] = buffers
            .udp
            .each_mut()
            .map(|(metadata, bytes)| udp::PacketBuffer::new(&mut metadata[..], &mut bytes[..]));
        let udp = sockets.add(udp::Socket::new(receive, send));
        let tcp = buffers.tcp.each_mut().map(|(receive, send)| {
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
            name_server: None,
            udp,
            tcp,
            last_port: seed as u16,
            has_fixed_port: defects.has(Defect::FixedLocalPort),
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
        self.name_server = lease.and_then(|(.., server)| server).map(Into::into);
    }

    pub(crate) fn poll_at(&mut self, now: Instant) -> Option<Instant> {
        let at = self.interface.poll_at(stack_time(now), &self.sockets)?;
        Some(Instant::from_millis((at.total_micros() as u64).div_ceil(1_000)))
    }

    pub(crate) fn name_server(&self) -> Option<IpAddress> {
        self.name_server
    }

    /// Takes a new port, which leaves behind any answer to an earlier datagram.
    pub(crate) fn rebind(&mut self) -> Result<(), Broken> {
        let local_port = self.next_port();
        let socket = self.sockets.get_mut::<udp::Socket>(self.udp);
        socket.close();
        socket.bind(local_port).or(Err(Broken))
    }

    /// It is dropped if the one before is still waiting to go out.
    pub(crate) fn send_datagram(&mut self, to: (IpAddress, u16), bytes: &[u8]) {
        self.sockets.get_mut::<udp::Socket>(self.udp).send_slice(bytes, to).ok();
    }

    pub(crate) fn receive_datagram(&mut self) -> Option<&[u8]> {
        let (bytes, _) = self.sockets.get_mut::<udp::Socket>(self.udp).recv().ok()?;
        Some(bytes)
    }

    pub(crate) fn connect(&mut self, address: IpAddress, port: u16) -> Result<(), Broken> {
        let local_port = if self.has_fixed_port {
            FIRST_DYNAMIC_PORT
        } else {
            self.tcp.reverse();
            self.next_port()
        };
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
