//! Which of a device's paths and topics carry its readings, and whether enough of them has come.

use std::collections::BTreeMap;
use std::time::Duration;

use grabli_history::{DeviceTime, Exchange, History, Stream, Telemetry, channel_of};

use super::{names, rhythm};

/// Messages of one kind that it takes to see what changes between them.
pub(super) const ENOUGH: usize = 5;
/// Messages after which readings are no longer waited for.
const TOO_MANY: usize = 4000;
/// A channel that has been quiet for this long, and for twice its last pause, has ended.
const QUIET: Duration = Duration::from_mins(16);

/// The messages of one kind that the server took.
pub(super) struct Channel<'a> {
    pub name: String,
    pub messages: Vec<&'a Exchange>,
    promise: Promise,
}

/// How much a channel looks like the one with the readings.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Promise {
    Heartbeat,
    Status,
    /// Named like a status, but with a measurement in it.
    Measurement,
    Readings,
}

/// Whether the clean part of the run can end. While only heartbeats and statuses come, readings
/// are waited for with this `patience`.
pub fn seen_enough(history: &History, described: &Telemetry, patience: Duration) -> bool {
    let channels = of(&history.exchanges, described);
    let seen = channels.iter().filter(|it| it.is_seen()).map(|it| it.promise).max();
    let now = history.exchanges.last().map(|it| it.at).unwrap_or_default();
    seen.is_some_and(|best| {
        let is_awaited = |it: &Channel<'_>| {
            let may_be_better = it.promise > best || it.rivals(best) && it.messages.len() < ENOUGH;
            may_be_better && it.may_go_on(now, patience)
        };
        best == Promise::Readings
            || history.exchanges.len() >= TOO_MANY
            || now.since_start() >= patience && !channels.iter().any(is_awaited)
    })
}

pub(super) fn of<'a>(exchanges: &'a [Exchange], described: &Telemetry) -> Vec<Channel<'a>> {
    let mut by_name = BTreeMap::<_, Vec<_>>::new();
    for exchange in exchanges.iter().filter(|it| it.accepted()) {
        if let Some(message) = exchange.telemetry() {
            by_name.entry(channel_of(message.target)).or_default().push(exchange);
        }
    }
    let not_statuses = by_name.keys().filter(|name| !names::is_status(name)).count();
    let status_is_named =
        described.paths.iter().chain(&described.topics).any(|it| names::is_status(it));
    let channel = |(name, messages): (String, Vec<&'a Exchange>)| {
        let body = |at: usize| messages[at].telemetry().map(|it| it.body);
        let is_constant = messages.len() > 1 && body(0) == body(messages.len() - 1);
        let is_status = names::is_status(&name);
        let has_rival = not_statuses > usize::from(!is_status);
        let promise = if !(is_status && !status_is_named || has_rival && (is_status || is_constant))
        {
            Promise::Readings
        } else if is_constant || names::is_heartbeat(&name) {
            Promise::Heartbeat
        } else if measures(messages[0], described) {
            Promise::Measurement
        } else {
            Promise::Status
        };
        Channel { name, messages, promise }
    };
    by_name.into_iter().map(channel).collect()
}

/// Stops counting all but the most promising of the streams whose messages can be told apart.
/// Fails with a message of each of those that may as well carry the readings.
pub(super) fn choose<'a>(
    channels: &[Channel<'a>],
    streams: &mut [Stream],
) -> Result<(), Vec<&'a Exchange>> {
    let is_told = Vec::from_iter(streams.iter().map(|it| !it.told_by.is_empty()));
    let told = || channels.iter().zip(&is_told).filter(|it| *it.1).map(|it| it.0);
    let Some(best) = told().map(|it| it.promise).max() else { return Ok(()) };
    for (_, stream) in channels.iter().zip(streams).filter(|(it, _)| it.promise < best) {
        stream.told_by.clear();
    }

    let now = channels.iter().flat_map(|it| it.messages.last()).map(|it| it.at).max();
    let uncounted = channels.iter().zip(&is_told).filter(|it| !*it.1).map(|it| it.0);
    let rivals =
        uncounted.filter(|it| it.rivals(best) && it.may_go_on(now.unwrap_or_default(), QUIET));
    let chosen = Vec::from_iter(told().filter(|it| it.promise == best));
    let candidates = Vec::from_iter(chosen.iter().copied().chain(rivals).map(|it| it.messages[0]));
    let is_clear = match best {
        Promise::Readings => true,
        Promise::Measurement => candidates.len() == chosen.len(),
        Promise::Status | Promise::Heartbeat => candidates.len() == 1,
    };
    if is_clear { Ok(()) } else { Err(candidates) }
}

impl Channel<'_> {
    pub(super) fn looks_like_readings(&self) -> bool {
        self.promise == Promise::Readings
    }

    fn is_seen(&self) -> bool {
        self.messages.len() >= ENOUGH && rhythm::is_settled(&self.messages)
    }

    fn rivals(&self, other: Promise) -> bool {
        self.promise >= other.max(Promise::Status)
    }

    fn may_go_on(&self, now: DeviceTime, patience: Duration) -> bool {
        let mut times = self.messages.iter().rev().map(|it| it.at);
        let (last, before) = (times.next().unwrap_or_default(), times.next().unwrap_or_default());
        now - last < patience.max(2 * (last - before))
    }
}

fn measures(exchange: &Exchange, described: &Telemetry) -> bool {
    let readings = exchange.telemetry().and_then(|it| described.readings(it).ok());
    readings.iter().flatten().flat_map(|it| it.0.keys()).any(|it| names::is_measurement(&it.0))
}
