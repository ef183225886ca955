//! A smoltcp device, wired to a [`Lan`].

use std::collections::VecDeque;
use std::net::{Ipv4Addr, SocketAddrV4};
use std::time::{Duration, SystemTime};

use grabli_lan::{Config, Lan};
use grabli_link::{Action, ConnectionId, DeviceTime, Event};
use smoltcp::iface::{self, Interface, SocketHandle, SocketSet};
use smoltcp::phy::{self, DeviceCapabilities};
use smoltcp::socket::{dns, tcp};
use smoltcp::time::Instant;
use smoltcp::wire::{DnsQueryType, EthernetAddress, IpAddress, IpCidr};

pub(crate) const MAC: EthernetAddress = EthernetAddress([2, 0, 0, 0, 0, 1]);
pub(crate) const ADDRESS: Ipv4Addr = Ipv4Addr::new(192, 168, 77, 5);
pub(crate) const SERVER: SocketAddrV4 = SocketAddrV4::new(Ipv4Addr::new(198, 51, 100, 7), 8080);
pub(crate) const EPOCH_SECONDS: u64 = 1_800_000_000;
pub(crate) const MINUTE: Duration = Duration::from_secs(60);

pub(crate) fn pattern(length: usize) -> Vec<u8> {
    (0..length).map(|index| (index % 251) as u8).collect()
}

pub(crate) struct Card {
    incoming: VecDeque<Vec<u8>>,
    outgoing: VecDeque<Vec<u8>>,
    mtu: usize,
}

pub(crate) struct Rx(Vec<u8>);
pub(crate) struct Tx<'a>(&'a mut VecDeque<Vec<u8>>);

impl phy::Device for Card {
    type RxToken<'a> = Rx;
    type TxToken<'a> = Tx<'a>;

    fn receive(&mut self, _: Instant) -> Option<(Rx, Tx<'_>)> {
        Some((Rx(self.incoming.pop_front()?), Tx(&mut self.outgoing)))
    }

    fn transmit(&mut self, _: Instant) -> Option<Tx<'_>> {
        Some(Tx(&mut self.outgoing))
    }

    fn capabilities(&self) -> DeviceCapabilities {
        let mut capabilities = DeviceCapabilities::default();
        capabilities.max_transmission_unit = self.mtu;
        capabilities
    }
}

impl phy::RxToken for Rx {
    fn consume<R, F: FnOnce(&[u8]) -> R>(self, read: F) -> R {
        read(&self.0)
    }
}

impl phy::TxToken for Tx<'_> {
    fn consume<R, F: FnOnce(&mut [u8]) -> R>(self, length: usize, fill: F) -> R {
        self.0.push_back(vec![0; length]);
        fill(self.0.back_mut().unwrap())
    }
}

pub(crate) fn new_lan(seed: u64) -> Lan {
    Lan::new(Config { epoch: SystemTime::UNIX_EPOCH + Duration::from_secs(EPOCH_SECONDS), seed })
}

/// Sees each frame, in either direction, and says whether it arrives.
type Wire = Box<dyn FnMut(&mut Vec<u8>) -> bool>;

pub(crate) struct Client {
    pub(crate) lan: Lan,
    pub(crate) now: DeviceTime,
    pub(crate) interface: Interface,
    pub(crate) sockets: SocketSet<'static>,
    pub(crate) wire: Wire,
    card: Card,
}

impl Client {
    pub(crate) fn unconfigured(lan: Lan, mtu: usize) -> Self {
        let mut card = Card { incoming: VecDeque::new(), outgoing: VecDeque::new(), mtu };
        let interface = Interface::new(iface::Config::new(MAC.into()), &mut card, Instant::ZERO);
        let (sockets, wire) = (SocketSet::new(Vec::new()), Box::new(|_: &mut Vec<u8>| true));
        Self { lan, now: DeviceTime::START, interface, sockets, wire, card }
    }

    pub(crate) fn with_static_address(lan: Lan, mtu: usize) -> Self {
        let mut client = Self::unconfigured(lan, mtu);
        client.configure(IpCidr::new(ADDRESS.into(), 24), Ipv4Addr::new(192, 168, 77, 254));
        client
    }

    pub(crate) fn new() -> Self {
        Self::with_static_address(new_lan(7), 1514)
    }

    pub(crate) fn configure(&mut self, address: IpCidr, gateway: Ipv4Addr) {
        self.interface.update_ip_addrs(|all| *all = [address].into_iter().collect());
        self.interface.routes_mut().add_default_ipv4_route(gateway).unwrap();
    }

    fn instant(&self) -> Instant {
        Instant::from_micros(self.now.as_micros() as i64)
    }

    /// Exchanges frames, in no time, until both sides fall silent.
    pub(crate) fn settle(&mut self) {
        loop {
            self.interface.poll(self.instant(), &mut self.card, &mut self.sockets);
            let mut silent = self.card.outgoing.is_empty();
            for mut frame in self.card.outgoing.drain(..) {
                if (self.wire)(&mut frame) {
                    self.lan.handle_frame(self.now, &frame);
                }
            }
            while let Some(mut frame) = self.lan.poll_frame() {
                assert!((60..=1514).contains(&frame.len()), "a frame of {} bytes", frame.len());
                silent = false;
                if (self.wire)(&mut frame) && frame.len() <= self.card.mtu {
                    self.card.incoming.push_back(frame);
                }
            }
            if silent {
                return;
            }
        }
    }

    /// Jumps from deadline to deadline.
    pub(crate) fn run_for(&mut self, span: Duration) {
        let end = self.now + span;
        self.settle();
        while self.now < end {
            let delay = self.interface.poll_delay(self.instant(), &self.sockets);
            let own = delay.map(|it| self.now + Duration::from_micros(it.total_micros().max(1000)));
            self.now = own.into_iter().chain(self.lan.next_deadline()).fold(end, Ord::min);
            self.lan.advance(self.now);
            assert!(self.lan.next_deadline().is_none_or(|next| next > self.now), "a busy loop");
            self.settle();
        }
    }

    pub(crate) fn events(&mut self) -> Vec<Event> {
        self.settle();
        std::iter::from_fn(|| self.lan.poll_event()).collect()
    }

    pub(crate) fn act(&mut self, connection: ConnectionId, action: Action) {
        self.lan.act(self.now, connection, action);
        self.settle();
    }

    pub(crate) fn resolve(&mut self, name: &str) -> Ipv4Addr {
        let mut socket = dns::Socket::new(&[(*SERVER.ip()).into()], vec![]);
        let query = socket.start_query(self.interface.context(), name, DnsQueryType::A).unwrap();
        let handle = self.sockets.add(socket);
        self.settle();
        let addresses = self.sockets.get_mut::<dns::Socket>(handle).get_query_result(query);
        self.sockets.remove(handle);
        let [IpAddress::Ipv4(address)] = addresses.unwrap()[..] else { panic!("not one address") };
        address
    }

    pub(crate) fn dial(&mut self, server: SocketAddrV4, port: u16, window: usize) -> SocketHandle {
        let buffer = |size| tcp::SocketBuffer::new(vec![0; size]);
        let mut socket = tcp::Socket::new(buffer(window), buffer(4096));
        socket.set_ack_delay(None);
        socket.connect(self.interface.context(), server, port).unwrap();
        self.sockets.add(socket)
    }

    pub(crate) fn connect(&mut self, port: u16, window: usize) -> (SocketHandle, ConnectionId) {
        let handle = self.dial(SERVER, port, window);
        match self.events()[..] {
            [Event::Connected { connection, .. }] => (handle, connection),
            ref other => panic!("expected a connection, got {other:?}"),
        }
    }

    pub(crate) fn tcp(&mut self, handle: SocketHandle) -> &mut tcp::Socket<'static> {
        self.sockets.get_mut(handle)
    }

    /// All that can be read without time passing.
    pub(crate) fn read(&mut self, handle: SocketHandle) -> Vec<u8> {
        let (mut all, mut buffer) = (Vec::new(), [0; 2048]);
        while let Ok(length @ 1..) = self.tcp(handle).recv_slice(&mut buffer) {
            all.extend(&buffer[..length]);
            self.settle();
        }
        all
    }

    /// One request and its reply, on a connection that the server closes first.
    pub(crate) fn exchange(&mut self, port: u16) {
        let (handle, connection) = self.connect(port, 2048);
        self.tcp(handle).send_slice(b"request").unwrap();
        assert_eq!(self.events(), [Event::Received { connection, bytes: b"request".into() }]);
        self.act(connection, Action::Send(b"reply".into()));
        self.act(connection, Action::Close);
        assert_eq!(self.read(handle), b"reply");
        self.tcp(handle).close();
        assert_eq!(self.events(), [Event::Closed { connection }]);
        assert_eq!(self.tcp(handle).state(), tcp::State::Closed);
        self.sockets.remove(handle);
    }
}
