//! Which of a device's paths and topics carry its readings, and whether enough of them has come.

use std::collections::BTreeMap;
use std::time::Duration;

use grabli_history::{DeviceTime, Exchange, History, Telemetry, channel_of};
use grabli_link::Clock;

use super::names::{self, Role};
use super::rhythm;
use super::signs::Signs;

/// Messages of one kind that it takes to see what changes between them.
pub(super) const ENOUGH: usize = 5;
/// Messages after which no new channel is waited for, and after which no slow one is.
const PLENTY: usize = 1000;
const TOO_MANY: usize = 4000;
const SHORT_WAIT: Duration = Duration::from_mins(16);
const LONG_WAIT: Duration = Duration::from_mins(130);

/// The messages of one kind that the server took.
pub(super) struct Channel<'a> {
    pub name: String,
    pub messages: Vec<&'a Exchange>,
    pub signs: Signs,
}

/// Whether the clean part of the run can end.
pub fn seen_enough(history: &History, described: &Telemetry, clock: Clock) -> bool {
    let channels = of(&history.exchanges, described);
    let (seen, unseen): (Vec<_>, Vec<_>) = channels.iter().partition(|it| it.is_seen());
    let Some(best) = seen.iter().map(|it| it.signs.role).max() else { return false };
    let patience = match (best, clock) {
        _ if seen.iter().any(|it| it.signs.is_sure()) => return true,
        (Role::Unknown, Clock::Real) => Duration::ZERO,
        (Role::Unknown, Clock::Warp) | (_, Clock::Real) => SHORT_WAIT,
        (_, Clock::Warp) => LONG_WAIT,
    };
    let now = history.exchanges.last().map(|it| it.at).unwrap_or_default();
    let is_awaited = |channel: &&Channel<'_>| {
        (channel.messages.len() < ENOUGH || channel.signs.is_sure())
            && channel.may_go_on(now)
            && !seen.iter().any(|it| it.signs.beats(&channel.signs))
    };
    let has_waited = now.since_start() >= patience || history.exchanges.len() >= PLENTY;
    has_waited && !unseen.iter().any(is_awaited) || history.exchanges.len() >= TOO_MANY
}

pub(super) fn of<'a>(exchanges: &'a [Exchange], described: &Telemetry) -> Vec<Channel<'a>> {
    let mut by_name = BTreeMap::<_, Vec<_>>::new();
    for exchange in exchanges.iter().filter(|it| it.accepted()) {
        if let Some(message) = exchange.telemetry() {
            by_name.entry(channel_of(message.target)).or_default().push(exchange);
        }
    }
    let is_one_of_several = by_name.len() > 1;
    // A pattern such as `/*` does not say that a status is meant.
    let only_statuses_are_named = described.is_named()
        && described.paths.iter().chain(&described.topics).all(|it| names::role(it).is_status());
    let channel = |(name, messages): (String, Vec<&'a Exchange>)| {
        let body = |at: usize| messages[at].telemetry().map(|it| it.body);
        let is_constant = messages.len() > 1 && body(0) == body(messages.len() - 1);
        let role = match names::role(&name) {
            Role::Readings => Role::Readings,
            _ if is_constant && is_one_of_several => Role::Chore,
            role if only_statuses_are_named || described.is_named() && !role.is_status() => {
                Role::Readings
            }
            role => role,
        };
        Channel { signs: Signs::new(&name, role, messages[0], described), name, messages }
    };
    by_name.into_iter().map(channel).collect()
}

/// Those that carry readings. Fails with the candidates, if the signs leave that open.
pub(super) fn choose<'c, 'a>(
    channels: &'c [Channel<'a>],
) -> Result<Vec<&'c Channel<'a>>, Vec<&'c Channel<'a>>> {
    let now = channels.iter().flat_map(|it| it.messages.last()).map(|it| it.at).max();
    let is_known = |it: &&Channel<'_>| it.messages.len() >= ENOUGH;
    let is_live = |it: &&Channel<'_>| is_known(it) || it.may_go_on(now.unwrap_or_default());
    let live = Vec::from_iter(channels.iter().filter(is_live));
    let is_best = |channel: &&Channel<'_>| !live.iter().any(|it| it.signs.beats(&channel.signs));
    let best = Vec::from_iter(live.iter().copied().filter(is_best));
    // What has only just begun is no rival to sure readings: it may be a greeting.
    let known = Vec::from_iter(best.iter().copied().filter(is_known));
    let are_sure = known.iter().all(|it| it.signs.is_sure());
    if known.is_empty() {
        Err(live)
    } else if are_sure {
        Ok(Vec::from_iter(best.into_iter().filter(|it| it.signs.is_sure())))
    } else if best.iter().all(|it| it.signs == best[0].signs) {
        Ok(best)
    } else {
        Err(best)
    }
}

impl Channel<'_> {
    fn is_seen(&self) -> bool {
        self.messages.len() >= ENOUGH && rhythm::is_settled(&self.messages)
    }

    /// The time before its first message counts as a pause, so a greeting at boot is soon over.
    fn may_go_on(&self, now: DeviceTime) -> bool {
        let (mut last, mut longest) = (DeviceTime::START, Duration::ZERO);
        for message in &self.messages {
            (last, longest) = (message.at, longest.max(message.at - last));
        }
        now - last <= 2 * longest || self.signs.role == Role::Readings && now - last < LONG_WAIT
    }
}
