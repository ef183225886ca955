//! The testbed with no scenario: on the real clock, for whoever connects.

use std::time::{Duration, SystemTime};

use grabli_history::{Boot as BootRecord, DeviceTime, Habits, Handshake, History};
use grabli_host::{Board, BoardDevice, Ports};
use grabli_judge::{Case, Redactor};
use grabli_link::{Boot, Clock, Device};
use grabli_tap::{Servers, Tap};

use crate::{Error, Session};

/// The record and the store are in memory, so they begin anew at these.
const MESSAGES_LIMIT: usize = 100_000;
const BYTES_LIMIT: u64 = 32 << 20;
/// A pause in which no client is in the middle of an exchange.
const QUIET: Duration = Duration::from_secs(1);
const HEALTH_INTERVAL: Duration = Duration::from_secs(10);

/// What has been told of a history.
#[derive(Default)]
struct Told {
    exchanges: usize,
    rows: usize,
    connections: usize,
    /// Connections whose TLS may yet fail.
    undecided: Vec<usize>,
}

impl Session {
    /// Serves until the testbed breaks, and gives `say` the welcome, and a line for each exchange.
    pub(crate) fn hold(
        &self,
        servers: &mut Servers,
        ports: &Ports,
        welcome: String,
        say: impl Fn(&str),
    ) -> Result<(), Error> {
        // With nothing watched, a PUT means what HTTP says: one path, one row.
        let habits = Habits {
            telemetry: self.profile.telemetry.described(),
            own_paths: true,
            ..Habits::default()
        };
        let (setup, mut greeting) = (self.setup(), welcome);
        loop {
            let settings = self.cloud_settings(&habits, setup.epoch, self.seed);
            let mut tap = Tap::new(servers, &self.authority, settings, setup.clone(), false)?;
            let limit = self.serve(&mut tap, ports, &habits, &greeting, &say)?;
            greeting = format!("{limit}, so the store is emptied and connections are closed");
        }
    }

    /// Returns the limit that was reached.
    fn serve(
        &self,
        tap: &mut Tap<'_>,
        ports: &Ports,
        habits: &Habits,
        greeting: &str,
        say: impl Fn(&str),
    ) -> Result<String, Error> {
        let epoch = tap.history().setup.epoch;
        let at = DeviceTime::START + SystemTime::now().duration_since(epoch).unwrap_or_default();
        let boot = Boot {
            clock: Clock::Real,
            at,
            epoch,
            instance: 0,
            seed: self.seed,
            wall_guard: Duration::ZERO,
        };
        let mut clients = BoardDevice::boot(&Board::default(), ports.clone(), &boot)?;
        // Only now, since a boot resets whoever was waiting to be accepted.
        greeting.lines().for_each(&say);
        let record = BootRecord { at, id: "grabli-0001".into(), ..BootRecord::default() };
        let number = tap.history_mut().add_boot(record);
        tap.set_time(at);
        let (mut told, mut events, mut next_look) = (Told::default(), Vec::new(), at);
        loop {
            let quiet_at = tap.now() + QUIET;
            let now = clients.run(tap.next_deadline().min(quiet_at), &mut events)?;
            let mut is_quiet = events.is_empty() && now >= quiet_at;
            tap.set_time(now);
            events.drain(..).try_for_each(|event| tap.handle(number, event))?;
            // After a slow server, the pause may be over with the answer still to be written.
            tap.advance(|_, connection, action| {
                is_quiet = false;
                clients.act(connection, action);
            })?;
            let history = tap.history();
            told.news(&Case::new(history, habits, &self.terms)).iter().for_each(|line| say(line));
            if let Some(limit) = limit_reached(history, is_quiet) {
                return Ok(limit);
            }
            if now >= next_look {
                tap.servers().check_health()?;
                next_look = now + HEALTH_INTERVAL;
            }
        }
    }
}

/// Clients that never pause are cut off at twice the limit.
fn limit_reached(history: &History, is_quiet: bool) -> Option<String> {
    let slack = if is_quiet { 1 } else { 2 };
    let messages = history.exchanges.len().max(history.connections.len()).max(history.rows.len());
    if let Some(flood) = &history.flood {
        Some(format!("a client floods the server: {flood}"))
    } else if messages >= slack * MESSAGES_LIMIT {
        Some(format!("over {MESSAGES_LIMIT} messages have passed"))
    } else {
        (history.bytes >= slack as u64 * BYTES_LIMIT)
            .then(|| format!("over {} MiB have passed", BYTES_LIMIT >> 20))
    }
}

impl Told {
    fn news(&mut self, case: &Case<'_>) -> Vec<String> {
        let history = case.history;
        let mut lines = Vec::new();
        self.undecided.extend(self.connections..history.connections.len());
        self.undecided.retain(|&at| {
            let connection = &history.connections[at];
            let Some(Handshake::Failed(why)) = connection.tls.as_ref().map(|it| &it.handshake)
            else {
                return connection.ended.is_none();
            };
            lines.push(format!("{}  TLS failed: {why}", connection.opened));
            false
        });
        for exchange in &history.exchanges[self.exchanges..] {
            lines.push(format!(
                "{}  {}",
                exchange.at,
                Redactor::default().redact(&case.describe(exchange))
            ));
        }
        if let Some(last) = lines.last_mut().filter(|_| history.rows.len() > self.rows) {
            *last += &format!("  (rows: {})", history.rows.len());
        }
        (self.exchanges, self.rows, self.connections) =
            (history.exchanges.len(), history.rows.len(), history.connections.len());
        lines
    }
}
