//! One connection, from the name to the close, as a future that the main loop polls after
//! every wake-up. Nothing here blocks, so readings stay on their grid.

use core::cell::{Cell, RefCell};
use core::future::poll_fn;
use core::pin::pin;
use core::task::Poll;
use core::time::Duration;

use embedded_io_async::{Error, ErrorKind, ErrorType, Read, Write};
use grabli_device::{Device, Instant, STANDARD_QUEUE};
use heapless::String;
use smoltcp::socket::tcp;
use smoltcp::wire::IpAddress;

use crate::clock::Clock;
use crate::dns::{self, Answer};
use crate::network::{Broken, Network};
use crate::sntp::{self, Calendar};
use crate::tls::Tls;

/// How long a question to DNS or SNTP waits before it is repeated.
const ASK_AGAIN: Duration = Duration::from_secs(2);

/// What the main loop and the connection share. No borrow is held across an `await`.
pub(crate) struct Shell<'a> {
    pub(crate) clock: Clock,
    pub(crate) network: RefCell<Network<'a>>,
    pub(crate) device: RefCell<Device<'a, STANDARD_QUEUE>>,
    pub(crate) host: &'static str,
    pub(crate) port: u16,
    pub(crate) address: Cell<Option<Answer>>,
    /// The defect `caches-dns`.
    pub(crate) keeps_address: bool,
    /// Set by each poll that waits for a time.
    pub(crate) wake_at: Cell<Option<Instant>>,
    pub(crate) calendar: Cell<Option<Calendar>>,
    /// The device has finished with the connection, which gets one poll to say goodbye.
    pub(crate) is_closing: Cell<bool>,
}

impl<'a> Shell<'a> {
    /// Runs one connection, and tells the device how it ended.
    #[expect(clippy::await_holding_refcell_ref, reason = "there is one connection at a time")]
    pub(crate) async fn connection(&self, tls: Option<&RefCell<Tls>>) {
        let result = match tls {
            None => self.plain().await,
            Some(tls) => self.secure(&mut tls.borrow_mut()).await,
        };
        let (mut device, now) = (self.device.borrow_mut(), self.clock.now());
        match result {
            Ok(()) => device.handle_closed(now),
            Err(Broken) => device.handle_failed(now),
        }
    }

    async fn plain(&self) -> Result<(), Broken> {
        let (host, port) = self.destination()?;
        let stream = self.dial(&host, port).await?;
        self.relay(stream, stream).await
    }

    async fn secure(&self, tls: &mut Tls) -> Result<(), Broken> {
        let (host, port) = self.destination()?;
        let calendar = self.calendar().await?;
        let stream = self.dial(&host, port).await?;
        let mut stream = tls.open(stream, &host, calendar.date(self.clock.now())).await?;
        let (reader, writer) = stream.split();
        self.relay(reader, writer).await?;
        stream.close().await.map(drop).or(Err(Broken))
    }

    fn destination(&self) -> Result<(String<128>, u16), Broken> {
        let device = self.device.borrow();
        let (host, port) =
            device.redirected_to().map_or((self.host, self.port), |to| (to.host, to.port));
        Ok((host.try_into().or(Err(Broken))?, port))
    }

    async fn calendar(&self) -> Result<Calendar, Broken> {
        if let Some(calendar) = self.calendar.get() {
            return Ok(calendar);
        }
        let server = self.resolve(sntp::SERVER).await?.address;
        let request = sntp::request(self.clock.now());
        let read = |reply: &[u8], now| Calendar::from_reply(&request, reply, now);
        let calendar = self.ask((server, sntp::PORT), &request, read).await?;
        self.calendar.set(Some(calendar));
        Ok(calendar)
    }

    /// Waits for an address of our own, and then for that of `name`.
    async fn resolve(&self, name: &str) -> Result<Answer, Broken> {
        let server =
            poll_fn(|_| self.network.borrow().name_server().map_or(Poll::Pending, Poll::Ready))
                .await;
        let id = self.clock.now().as_millis() as u16;
        let read = |reply: &[u8], now| dns::answer(id, reply, now);
        self.ask((server, dns::PORT), &dns::question(id, name)?, read).await?
    }

    /// Repeats a datagram until `read` accepts a reply. The device keeps the timeout.
    async fn ask<T>(
        &self,
        to: (IpAddress, u16),
        request: &[u8],
        read: impl Fn(&[u8], Instant) -> Option<T>,
    ) -> Result<T, Broken> {
        self.network.borrow_mut().rebind()?;
        let mut due = Instant::ZERO;
        poll_fn(|_| {
            let (mut network, now) = (self.network.borrow_mut(), self.clock.now());
            if let Some(answer) = network.receive_datagram().and_then(|reply| read(reply, now)) {
                return Poll::Ready(Ok(answer));
            }
            if due <= now {
                network.send_datagram(to, request);
                due = now + ASK_AGAIN;
            }
            self.wake_at.set(Some(due));
            Poll::Pending
        })
        .await
    }

    async fn dial(
        &self,
        host: &str,
        port: u16,
    ) -> Result<impl Read + Write + Copy + use<'_, 'a>, Broken> {
        let is_usual = host == self.host;
        let holds = |answer: &Answer| self.keeps_address || self.clock.now() < answer.expires;
        let answer = match self.address.get().filter(|answer| is_usual && holds(answer)) {
            Some(answer) => answer,
            None => self.resolve(host).await?,
        };
        if is_usual {
            self.address.set(Some(answer));
        }
        self.network.borrow_mut().connect(answer.address, port)?;
        poll_fn(|_| match self.network.borrow_mut().connection().state() {
            tcp::State::SynSent | tcp::State::SynReceived => Poll::Pending,
            tcp::State::Closed => Poll::Ready(Err(Broken)),
            _ => Poll::Ready(Ok(Tcp(&self.network))),
        })
        .await
    }

    /// Carries bytes both ways until one side has finished. The two directions run side by side,
    /// since a TLS read that is dropped half-way loses its place in the stream.
    async fn relay(&self, reader: impl Read, writer: impl Write) -> Result<(), Broken> {
        self.device.borrow_mut().handle_connected(self.clock.now());
        let (mut sending, mut receiving) = (pin!(self.send(writer)), pin!(self.receive(reader)));
        poll_fn(|context| {
            if self.is_closing.get() {
                return Poll::Ready(Ok(()));
            }
            // Receiving comes first, so that nothing is sent into a connection known to be dead.
            match receiving.as_mut().poll(context) {
                Poll::Pending => sending.as_mut().poll(context),
                ended => ended,
            }
        })
        .await
    }

    async fn send(&self, mut writer: impl Write) -> Result<(), Broken> {
        let mut buffer = [0; 768];
        loop {
            let length = poll_fn(|_| match self.device.borrow_mut().poll_transmit(&mut buffer) {
                0 => Poll::Pending,
                length => Poll::Ready(length),
            })
            .await;
            writer.write_all(&buffer[..length]).await.or(Err(Broken))?;
            writer.flush().await.or(Err(Broken))?;
        }
    }

    async fn receive(&self, mut reader: impl Read) -> Result<(), Broken> {
        let mut buffer = [0; 1_536];
        loop {
            let length = match reader.read(&mut buffer).await {
                Ok(0) => return Ok(()),
                Ok(length) => length,
                // embedded-tls reports a close, even an orderly one, as an error of no clear kind.
                Err(error) if error.kind() == ErrorKind::Other => return Ok(()),
                Err(_) => return Err(Broken),
            };
            self.device.borrow_mut().handle_received(self.clock.now(), &buffer[..length]);
        }
    }
}

#[derive(Clone, Copy)]
struct Tcp<'s, 'a>(&'s RefCell<Network<'a>>);

impl ErrorType for Tcp<'_, '_> {
    type Error = ErrorKind;
}

impl Read for Tcp<'_, '_> {
    async fn read(&mut self, buffer: &mut [u8]) -> Result<usize, ErrorKind> {
        poll_fn(|_| match self.0.borrow_mut().connection().recv_slice(buffer) {
            Ok(0) if !buffer.is_empty() => Poll::Pending,
            Ok(length) => Poll::Ready(Ok(length)),
            Err(tcp::RecvError::Finished) => Poll::Ready(Ok(0)),
            Err(tcp::RecvError::InvalidState) => Poll::Ready(Err(ErrorKind::ConnectionReset)),
        })
        .await
    }
}

impl Write for Tcp<'_, '_> {
    async fn write(&mut self, bytes: &[u8]) -> Result<usize, ErrorKind> {
        poll_fn(|_| match self.0.borrow_mut().connection().send_slice(bytes) {
            Ok(0) if !bytes.is_empty() => Poll::Pending,
            result => Poll::Ready(result.or(Err(ErrorKind::ConnectionReset))),
        })
        .await
    }

    async fn flush(&mut self) -> Result<(), ErrorKind> {
        Ok(())
    }
}
