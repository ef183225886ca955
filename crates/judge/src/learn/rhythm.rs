//! When a device sends. Messages that follow each other closely count as one burst.

use std::time::Duration;

use grabli_history::Exchange;

/// One burst is not taken for a quick device until it has lasted this long, or has this many.
const LONGEST_BURST: (Duration, usize) = (Duration::from_secs(2), 100);

/// The index of each message that starts a burst. The first is left out, with all that a start brings.
pub(super) fn bursts(messages: &[&Exchange]) -> Vec<usize> {
    let pause = |at: usize| messages[at].at - messages[at - 1].at;
    let mut pauses: Vec<_> = (1..messages.len()).map(pause).collect();
    pauses.sort();
    // The very longest may be the wait for a first reading.
    let long = pauses.iter().nth_back(1).map_or(Duration::ZERO, |pause| *pause / 4);
    (1..messages.len()).filter(|at| pause(*at) >= long).collect()
}

/// The median pause before a burst.
pub(super) fn interval(messages: &[&Exchange]) -> Duration {
    let pause = |at: usize| messages[at].at - messages[at - 1].at;
    let mut pauses: Vec<_> = bursts(messages).into_iter().map(pause).collect();
    pauses.sort();
    pauses.get(pauses.len().saturating_sub(1) / 2).copied().unwrap_or_default()
}

/// Whether the longest pause has come again and again, or has proved to be an accident.
pub(super) fn is_settled(messages: &[&Exchange]) -> bool {
    let [_, second, .., last] = messages else { return false };
    let pauses = || messages[1..].windows(2).map(|pair| (pair[1].at - pair[0].at, pair[1].at));
    let Some((longest, ended)) = pauses().max() else { return false };
    let is_one_burst = last.at - second.at < LONGEST_BURST.0 && messages.len() < LONGEST_BURST.1;
    !is_one_burst
        && (pauses().filter(|(pause, _)| *pause >= longest / 4).count() >= 3
            || last.at - ended > 2 * longest)
}
