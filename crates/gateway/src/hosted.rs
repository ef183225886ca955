//! A gateway with threads and listeners of its own, for callers that are not async.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use axum::serve::Listener;
use tokio::net::{TcpSocket, TcpStream};
use tokio::runtime::Runtime;
use tokio::sync::Semaphore;

use crate::{Clock, Error, Gateway, Settings, mqtt, rest};

/// On each port. More wait in the listener's backlog.
const CONNECTIONS_LIMIT: usize = 10_000;
/// They write, check and read large bodies.
const FILE_THREADS: usize = 4;
const HANG_GUARD: Duration = Duration::from_secs(120);

pub struct Hosted {
    pub gateway: Gateway,
    runtime: Option<Runtime>,
}

#[derive(Clone, Copy, Debug)]
pub struct Addresses {
    pub rest: SocketAddr,
    pub mqtt: SocketAddr,
    pub admin: SocketAddr,
}

impl Hosted {
    pub fn start(settings: Settings, clock: Clock) -> Result<Self, Error> {
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        builder.thread_name("gateway").max_blocking_threads(FILE_THREADS).enable_all();
        let runtime = builder.build()?;
        let gateway = runtime.block_on(async { Gateway::start(settings, clock) })?;
        Ok(Self { gateway, runtime: Some(runtime) })
    }

    pub fn listen(&self) -> Result<Addresses, Error> {
        let (gateway, at) = (self.gateway.clone(), self.gateway.0.settings.listen);
        let (devices, operator) =
            (rest::for_devices(gateway.clone()), rest::for_the_operator(gateway.clone()));
        let admin = (Ipv4Addr::LOCALHOST, at.admin).into();
        self.block_on(async {
            Ok(Addresses {
                rest: serve((at.address, at.rest).into(), move |it| {
                    rest::converse(devices.clone(), it)
                })?,
                mqtt: serve((at.address, at.mqtt).into(), move |it| {
                    mqtt::converse(gateway.clone(), it)
                })?,
                admin: serve(admin, move |it| rest::converse(operator.clone(), it))?,
            })
        })
    }

    /// It may be called from inside another runtime, which then stands still.
    pub fn block_on<T: Send>(
        &self,
        work: impl Future<Output = Result<T, Error>> + Send,
    ) -> Result<T, Error> {
        let runtime = self.runtime.as_ref().ok_or(Error::Hung)?;
        let guarded = async { tokio::time::timeout(HANG_GUARD, work).await };
        let done = std::thread::scope(|scope| scope.spawn(|| runtime.block_on(guarded)).join());
        done.unwrap_or_else(|panic| std::panic::resume_unwind(panic)).unwrap_or(Err(Error::Hung))
    }

    /// Every task is dropped where it stands, with nothing flushed. Returns once they are gone.
    pub fn kill(&mut self) {
        self.gateway.0.is_killed.store(true, Ordering::SeqCst);
        self.runtime = None;
    }
}

impl Drop for Hosted {
    fn drop(&mut self) {
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

fn serve<F: Future<Output: Send> + Send + 'static>(
    address: SocketAddr,
    converse: impl Fn(TcpStream) -> F + Send + 'static,
) -> io::Result<SocketAddr> {
    let bind = || {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.set_keepalive(true)?;
        socket.bind(address)?;
        socket.listen(4096)
    };
    let mut listener = bind().map_err(|error: io::Error| {
        io::Error::new(error.kind(), format!("cannot listen on {address}: {error}"))
    })?;
    let (address, places) = (listener.local_addr()?, Arc::new(Semaphore::new(CONNECTIONS_LIMIT)));
    tokio::spawn(async move {
        while let Ok(place) = places.clone().acquire_owned().await {
            // axum's `accept` waits out a lack of descriptors.
            let (socket, _) = Listener::accept(&mut listener).await;
            let _ = socket.set_nodelay(true);
            let conversation = converse(socket);
            tokio::spawn(async move { drop((conversation.await, place)) });
        }
    });
    Ok(address)
}
