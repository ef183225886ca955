//! A loopback port for a server's unix socket, since Kafka and S3 clients speak TCP alone.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream, UnixStream};
use tokio::sync::watch;

/// The port closes when this is dropped.
pub struct Relay {
    address: SocketAddr,
    passage: watch::Sender<Passage>,
}

#[derive(Clone, Copy, Default)]
struct Passage {
    is_frozen: bool,
    /// A connection lasts until the next cut.
    cuts: u32,
}

impl Relay {
    pub(crate) async fn open(socket: PathBuf) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let (address, (passage, mut seen)) =
            (listener.local_addr()?, watch::channel(Passage::default()));
        tokio::spawn(async move {
            loop {
                let accepted = tokio::select! {
                    accepted = listener.accept() => accepted,
                    _dropped = seen.wait_for(|_| false) => return,
                };
                if let Ok((client, _)) = accepted {
                    let cuts = seen.borrow().cuts;
                    tokio::spawn(carry(client, socket.clone(), seen.clone(), cuts));
                }
            }
        });
        Ok(Self { address, passage })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn is_frozen(&self) -> bool {
        self.passage.borrow().is_frozen
    }

    /// While it is frozen, connections stay open and carry nothing.
    pub fn set_frozen(&self, is_frozen: bool) {
        self.passage.send_modify(|it| it.is_frozen = is_frozen);
    }

    /// Ends every connection. What a freeze held back is lost.
    pub fn cut(&self) {
        self.passage.send_modify(|it| it.cuts += 1);
    }
}

async fn carry(
    mut client: TcpStream,
    socket: PathBuf,
    mut passage: watch::Receiver<Passage>,
    cuts: u32,
) -> io::Result<()> {
    client.set_nodelay(true)?;
    let mut server = UnixStream::connect(socket).await?;
    let ((from_client, to_client), (from_server, to_server)) = (client.split(), server.split());
    // A client that writes a length and then a body would wait 40 ms for a delayed ACK.
    let hurry = |from: &tokio::net::tcp::ReadHalf<'_>| _ = from.as_ref().set_quickack(true);
    let up = pump(from_client, to_server, passage.clone(), cuts, hurry);
    let down = pump(from_server, to_client, passage.clone(), cuts, |_| ());
    tokio::select! {
        ended = up => ended,
        ended = down => ended,
        _ = passage.wait_for(|it| it.cuts != cuts) => Ok(()),
    }
}

async fn pump<R: AsyncRead + Unpin>(
    mut from: R,
    mut to: impl AsyncWrite + Unpin,
    mut passage: watch::Receiver<Passage>,
    cuts: u32,
    after_read: impl Fn(&R),
) -> io::Result<()> {
    let mut buffer = vec![0; 128 << 10];
    loop {
        let length = from.read(&mut buffer).await?;
        after_read(&from);
        let is_open = passage.wait_for(|it| !it.is_frozen).await.is_ok_and(|it| it.cuts == cuts);
        if length == 0 || !is_open {
            return Ok(());
        }
        to.write_all(&buffer[..length]).await?;
    }
}
