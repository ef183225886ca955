use std::collections::HashMap;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixListener;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, SystemTime};

use grabli_history::{DeviceTime, ExchangeNo, Instance, Message, Row};
use tokio::sync::oneshot;

use crate::chain::Chain;
use crate::pipeline::Pipeline;
use crate::store::Store;
use crate::tokens::Tokens;
use crate::{CloudHub, Error, Settings, api, ingest};

/// Serves one run after another on one socket, so that nginx keeps its connections.
pub struct Cloud {
    state: Shared,
    chain: Chain,
    hub: CloudHub,
    _running: oneshot::Sender<()>,
}

/// What the tap knows of the next message.
#[derive(Clone, Debug, Default)]
pub struct Turn {
    pub now: DeviceTime,
    pub instance: Instance,
    pub device_id: String,
    pub exchange: ExchangeNo,
    pub order: Option<Order>,
    /// It acknowledges a command, and holds no reading.
    pub is_ok: bool,
}

/// An answer that a fault asks for, in place of the application's.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Order {
    pub status: u16,
    pub retry_after: Option<Duration>,
    pub as_date: bool,
    pub location: Option<String>,
}

pub(crate) struct State {
    pub settings: Arc<Settings>,
    pub turn: Turn,
    /// Those of requests that come side by side, each of which names its own.
    pub turns: HashMap<ExchangeNo, Turn>,
    pub store: Store,
    /// If there is one, the store has only what was read back from it.
    pub pipeline: Option<Pipeline>,
    pub has_read_the_log: bool,
    pub tokens: Tokens,
    /// A failure while serving a request, kept for the tap, which must not blame the device.
    pub failure: Option<Error>,
}

#[derive(Clone)]
pub(crate) struct Shared(Arc<Mutex<State>>);

impl Cloud {
    pub fn start(socket: &Path) -> Result<Self, Error> {
        let listener = UnixListener::bind(socket)?;
        // nginx runs as another user. The folder above keeps everyone else out.
        fs::set_permissions(socket, Permissions::from_mode(0o666))?;
        listener.set_nonblocking(true)?;
        let state = Shared(Arc::new(Mutex::new(State::new(Arc::default())?)));
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let listener = runtime.block_on(async { tokio::net::UnixListener::from_std(listener) })?;
        let chain = Chain::new(socket.parent().unwrap_or(socket));
        let hub = CloudHub::open(socket.parent().unwrap_or(socket))?;
        let router = api::router(state.clone(), hub.centre.clone())
            .merge(chain.clone().routes(state.clone()));
        // A bare router copies its routes for each connection, and the hub may hold thousands.
        runtime.spawn(axum::serve(listener, router.into_make_service()).into_future());
        let (running, dropped) = oneshot::channel();
        thread::Builder::new().name("cloud".into()).spawn(move || runtime.block_on(dropped))?;
        Ok(Self { state, chain, hub, _running: running })
    }

    /// Forgets the last run.
    pub fn begin(&self, settings: Arc<Settings>) -> Result<(), Error> {
        *self.state.lock() = State::new(settings)?;
        self.hub.clear()
    }

    /// For the rest of this run, readings go through a gateway with these settings.
    pub fn store_in_pipeline(&self, settings: grabli_gateway::Settings) -> Result<(), Error> {
        let mut state = self.state.lock();
        state.pipeline = Some(Pipeline::open(settings, state.calendar())?);
        Ok(())
    }

    pub fn has_read_the_log(&self) -> bool {
        self.state.lock().has_read_the_log
    }

    pub fn hub(&self) -> &CloudHub {
        &self.hub
    }

    pub fn expect(&self, turn: Turn) {
        let mut state = self.state.lock();
        state.turn = turn;
        if let Err(error) = self.hub.centre.advance(state.calendar().into()) {
            state.failure = Some(error.into());
        }
    }

    /// Gives the header line that the request must have.
    pub fn expect_among_others(&self, turn: Turn) -> String {
        let header = format!("{}: {}\r\n", api::TURN, turn.exchange.0);
        self.state.lock().turns.insert(turn.exchange, turn);
        header
    }

    /// Stores what the subscriber got. The broker has acknowledged it, so a bad one is just dropped.
    pub fn take_published(&self, turn: Turn, message: Message<'_>) -> Result<(), Error> {
        let mut state = self.state.lock();
        state.turn = turn;
        ingest::take(&mut state, message, ingest::Via::Mqtt).map(drop)
    }

    /// Reads the store back, past the rows that the caller already has.
    pub fn rows_after(&self, known: usize) -> Result<Vec<Row>, Error> {
        let mut state = self.state.lock();
        state.failure.take().map_or_else(|| state.store.rows_after(known), Err)
    }

    pub fn set_token_lifetime(&self, lifetime: Duration) {
        self.state.lock().tokens.lifetime = lifetime;
    }

    /// Stops or starts the middle one of the services that build a report.
    pub fn set_service_stopped(&self, stopped: bool) {
        self.chain.set_middle_stopped(stopped);
    }

    pub fn revoke_tokens(&self) {
        self.state.lock().tokens.revoke_all();
    }
}

impl State {
    fn new(settings: Arc<Settings>) -> Result<Self, Error> {
        let lifetime = settings.login.lifetime.map_or(Duration::from_hours(24), |span| span.0);
        let tokens = Tokens::new(settings.seed, lifetime);
        Ok(Self {
            settings,
            turn: Turn::default(),
            turns: HashMap::new(),
            store: Store::open()?,
            pipeline: None,
            has_read_the_log: false,
            tokens,
            failure: None,
        })
    }

    pub(crate) fn calendar(&self) -> SystemTime {
        self.settings.epoch + self.turn.now.since_start()
    }
}

impl Shared {
    pub(crate) fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
