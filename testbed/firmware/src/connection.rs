//! One connection, from the name to the close, as a future that the main loop polls after
//! every wake-up. Nothing here blocks, so readings stay on their grid.

use core::cell::{Cell, RefCell};
use core::future::poll_fn;
use core::pin::pin;
use core::task::Poll;

use embedded_io_async::{Error, ErrorKind, ErrorType, Read, Write};
use grabli_device::{Device, STANDARD_QUEUE};
use smoltcp::socket::tcp;
use smoltcp::wire::IpAddress;

use crate::clock::Clock;
use crate::network::{Broken, Network};
use crate::sntp::{self, Calendar};
use crate::tls::Tls;

/// What the main loop and the connection share. No borrow is held across an `await`.
pub(crate) struct Shell<'a> {
    pub(crate) clock: Clock,
    pub(crate) network: RefCell<Network<'a>>,
    pub(crate) device: RefCell<Device<'a, STANDARD_QUEUE>>,
    pub(crate) host: &'static str,
    pub(crate) port: u16,
    pub(crate) address: Cell<Option<IpAddress>>,
    pub(crate) calendar: Cell<Option<Calendar>>,
    /// The device has finished with the connection, which gets one poll to say goodbye.
    pub(crate) is_closing: Cell<bool>,
}

impl Shell<'_> {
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
        let stream = self.dial().await?;
        self.relay(stream, stream).await
    }

    async fn secure(&self, tls: &mut Tls) -> Result<(), Broken> {
        let calendar = self.calendar().await?;
        let stream = self.dial().await?;
        let mut stream = tls.open(stream, self.host, calendar.date(self.clock.now())).await?;
        let (reader, writer) = stream.split();
        self.relay(reader, writer).await?;
        stream.close().await.map(drop).or(Err(Broken))
    }

    async fn calendar(&self) -> Result<Calendar, Broken> {
        if let Some(calendar) = self.calendar.get() {
            return Ok(calendar);
        }
        let server = self.resolve(sntp::SERVER).await?;
        let request = sntp::request(self.clock.now());
        self.network.borrow_mut().send_datagram((server, sntp::PORT), &request)?;
        let calendar = poll_fn(|_| {
            let mut network = self.network.borrow_mut();
            let read = |reply| Calendar::from_reply(&request, reply, self.clock.now());
            network.receive_datagram().and_then(read).map_or(Poll::Pending, Poll::Ready)
        })
        .await;
        self.calendar.set(Some(calendar));
        Ok(calendar)
    }

    async fn resolve(&self, name: &str) -> Result<IpAddress, Broken> {
        poll_fn(|_| self.network.borrow_mut().resolve(name)).await
    }

    async fn dial(&self) -> Result<impl Read + Write + Copy, Broken> {
        let address = match self.address.get() {
            Some(address) => address,
            None => self.resolve(self.host).await?,
        };
        self.address.set(Some(address));
        self.network.borrow_mut().connect(address, self.port)?;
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
        let mut buffer = [0; 512];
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
