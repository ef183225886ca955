//! One connection, from the name to the close, as a future that the main loop polls after
//! every wake-up. Nothing here blocks, so readings stay on their grid.

use core::cell::{Cell, RefCell};
use core::future::poll_fn;
use core::pin::pin;
use core::task::Poll;

use embedded_io_async::{ErrorKind, ErrorType, Read, Write};
use grabli_device::{Device, STANDARD_QUEUE};
use smoltcp::socket::tcp;
use smoltcp::wire::IpAddress;

use crate::clock::Clock;
use crate::network::{Broken, Network};

/// What the main loop and the connection share. No borrow is held across an `await`.
pub(crate) struct Shell<'a> {
    pub(crate) clock: Clock,
    pub(crate) network: RefCell<Network<'a>>,
    pub(crate) device: RefCell<Device<'a, STANDARD_QUEUE>>,
    pub(crate) host: &'static str,
    pub(crate) port: u16,
    pub(crate) address: Cell<Option<IpAddress>>,
}

impl Shell<'_> {
    pub(crate) async fn connection(&self) {
        let result = self.converse().await;
        let (mut device, now) = (self.device.borrow_mut(), self.clock.now());
        match result {
            Ok(()) => device.handle_closed(now),
            Err(Broken) => device.handle_failed(now),
        }
    }

    async fn converse(&self) -> Result<(), Broken> {
        let address = match self.address.get() {
            Some(address) => address,
            None => poll_fn(|_| self.network.borrow_mut().resolve(self.host)).await?,
        };
        self.address.set(Some(address));
        self.network.borrow_mut().connect(address, self.port)?;
        poll_fn(|_| match self.network.borrow_mut().connection().state() {
            tcp::State::SynSent | tcp::State::SynReceived => Poll::Pending,
            tcp::State::Closed => Poll::Ready(Err(Broken)),
            _ => Poll::Ready(Ok(())),
        })
        .await?;
        self.relay(&mut Tcp(&self.network)).await
    }

    /// Carries bytes both ways, until the server ends its stream.
    async fn relay(&self, stream: &mut (impl Read + Write)) -> Result<(), Broken> {
        self.device.borrow_mut().handle_connected(self.clock.now());
        let mut buffer = [0; 768];
        loop {
            let length = self.device.borrow_mut().poll_transmit(&mut buffer);
            if length > 0 {
                stream.write_all(&buffer[..length]).await.or(Err(Broken))?;
                stream.flush().await.or(Err(Broken))?;
                continue;
            }
            match for_one_wake_up(stream.read(&mut buffer)).await.transpose().or(Err(Broken))? {
                None => {}
                Some(0) => return Ok(()),
                Some(length) => {
                    self.device.borrow_mut().handle_received(self.clock.now(), &buffer[..length]);
                }
            }
        }
    }
}

/// Gives up on `future` at the next wake-up, when the device may have something to send.
async fn for_one_wake_up<T>(future: impl Future<Output = T>) -> Option<T> {
    let (mut future, mut has_waited) = (pin!(future), false);
    poll_fn(|context| {
        if core::mem::replace(&mut has_waited, true) {
            Poll::Ready(None)
        } else {
            future.as_mut().poll(context).map(Some)
        }
    })
    .await
}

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
