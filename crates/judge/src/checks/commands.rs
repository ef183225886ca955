//! What the device does with commands from the hub. The first command of a run meets no fault: it
//! shows that the device understands them at all.

use std::time::Duration;

use grabli_history::{DeliveryStatus, DeviceTime, Handover, Listener, Publication, Purpose};
use grabli_scenario::profile::Sighting;

use crate::describe::excerpt;
use crate::verdict::{Notes, counted};
use crate::{Case, Evidence};

/// So many polls in so short a time is a loop with no pause in it.
const SPIN: (usize, Duration) = (20, Duration::from_secs(5));

/// One command to the device, from its publication to the next.
struct Story<'a> {
    publication: &'a Publication,
    handovers: Vec<&'a Handover>,
    /// When, and whether it reached the hub.
    oks: Vec<(DeviceTime, bool)>,
    /// None if nothing would show them.
    acts: Option<Vec<Evidence>>,
}

impl<'a> Story<'a> {
    fn of(case: &Case<'a>, publication: &'a Publication, until: DeviceTime) -> Self {
        let (history, log) = (case.history, &case.history.hub);
        let is_ours = |it: &&Handover| {
            it.publication == publication.number && it.listener == Listener::Device
        };
        let handovers = Vec::from_iter(log.handovers.iter().filter(is_ours));
        let has_id = |id: &str| handovers.iter().any(|it| it.id == id);
        let oks =
            log.confirmations.iter().filter(|it| has_id(&it.id)).map(|it| (it.at, !it.is_lost));
        let acts = case.terms.acted.as_ref().map(|sign| {
            let counts = |at, seen: Option<Sighting>| match seen {
                Some(Sighting { id: Some(id) }) => has_id(&id),
                Some(Sighting { id: None }) => publication.at < at && at <= until,
                None => false,
            };
            let lines = history.console.iter().filter(|it| counts(it.at, sign.in_line(&it.text)));
            // A report that got no answer is rightly sent again.
            let messages = history.exchanges.iter().filter(|it| {
                it.confirmed() && counts(it.at, it.ask.message().and_then(|it| sign.in_message(it)))
            });
            lines
                .map(|it| Evidence::new(it.at, format!("console: {}", excerpt(it.text.as_bytes()))))
                .chain(messages.map(|it| case.show(it)))
                .collect()
        });
        Self { publication, oks: oks.collect(), handovers, acts }
    }

    fn arrivals(&self) -> usize {
        self.handovers.iter().filter(|it| it.is_whole).count()
    }

    fn is_acknowledged(&self) -> bool {
        self.oks.iter().any(|(_, is_heard)| *is_heard)
    }

    fn times_done(&self) -> Option<usize> {
        self.acts.as_ref().map(Vec::len)
    }

    fn hub_invents_ok(&self) -> bool {
        let mut statuses = self.publication.read_backs.iter().flat_map(|it| &it.deliveries);
        !self.is_acknowledged()
            && statuses
                .any(|(to, _, it)| (*to, *it) == (Listener::Device, DeliveryStatus::Confirmed))
    }

    fn evidence(&self) -> Vec<Evidence> {
        let handovers = self.handovers.iter().take(3).map(|it| {
            let how = if it.is_whole { "" } else { ", and it is cut short" };
            Evidence::new(it.at, format!("the hub delivers {}{how}", it.id))
        });
        let oks = self.oks.iter().take(3).map(|(at, is_heard)| {
            Evidence::new(
                *at,
                if *is_heard { "the device's OK" } else { "the device's OK is lost" },
            )
        });
        let published = Evidence::new(self.publication.at, "the testbed publishes a command");
        let acts = self.acts.iter().flatten().cloned();
        [published].into_iter().chain(handovers).chain(acts).chain(oks).collect()
    }
}

/// The commands after the first. None, with a doubt, if the device did not take even that one.
fn stories<'a>(case: &Case<'a>, notes: &mut Notes) -> Option<Vec<Story<'a>>> {
    let publications = &case.history.hub.publications;
    let ends = publications.iter().skip(1).map(|it| it.at).chain([DeviceTime::NEVER]);
    let mut stories = publications.iter().zip(ends).map(|(it, end)| Story::of(case, it, end));
    let is_awaited = |it: &Publication| it.read_backs.iter().any(|it| it.is_final);
    let Some(first) =
        stories.next().filter(|_| publications.len() > 1 && publications.iter().all(is_awaited))
    else {
        if case.history.stall.is_none() {
            notes
                .doubt("this needs two `publish` steps, each with an `await-outcome` after it", []);
        }
        return None;
    };
    let problem = if first.arrivals() == 0 {
        "a command never reaches the device. See `commands.topic` and `commands.poll`"
    } else if first.times_done() == Some(0) {
        "the device is not seen to carry a command out. See `commands.body` and `commands.acted`"
    } else if !first.is_acknowledged() {
        "the device is not seen to acknowledge a command. See `commands.body` and `commands.ok`"
    } else {
        return Some(stories.collect());
    };
    notes.doubt(format!("with no fault at all, {problem} in the profile"), first.evidence());
    None
}

pub(super) fn carried_out(case: &Case<'_>, notes: &mut Notes) {
    for story in stories(case, notes).unwrap_or_default() {
        let problem = match (story.arrivals(), story.times_done(), story.is_acknowledged()) {
            _ if story.hub_invents_ok() => "the hub counts a command as confirmed, with no OK",
            (0, ..) => "a command expires undelivered: the device has stopped listening",
            (_, Some(0), true) => "a command is acknowledged, but never carried out",
            (_, Some(0), false) => "a command arrives, but is never carried out",
            (_, _, false) => "a command expires: the device does not acknowledge it when it comes",
            (_, done, true) => {
                let what = if done.is_some() { "carried out and confirmed" } else { "confirmed" };
                notes.fact(format!("each command was {what}"));
                continue;
            }
        };
        notes.rake(problem, story.evidence());
    }
}

pub(super) fn carried_out_once(case: &Case<'_>, notes: &mut Notes) {
    let Some(stories) = stories(case, notes) else { return };
    let history = case.history;
    let cannot_remember = history.boots.len() > history.instances() && !history.setup.has_storage;
    for story in &stories {
        match story.times_done() {
            None => return notes.doubt("nothing shows a command done; add `needs: [acts]`", []),
            Some(2..) if cannot_remember => notes.doubt(
                "a command is carried out again after a power cut, but the emulated board keeps no \
                 memory. See `device.retained`",
                story.evidence(),
            ),
            Some(times @ 2..) => notes.rake(
                format!("one command is carried out {}", counted(times, "time")),
                story.evidence(),
            ),
            Some(1) if story.arrivals() > 1 => {
                notes.fact("a command that came again was carried out once")
            }
            Some(_) => {}
        }
    }
    if stories.iter().all(|it| it.arrivals() < 2) {
        notes.doubt("no command reached the device twice", []);
    }
}

pub(super) fn polls_calmly(case: &Case<'_>, notes: &mut Notes) {
    let polls =
        Vec::from_iter(case.history.exchanges.iter().filter(|it| it.purpose == Purpose::Poll));
    let (count, span) = SPIN;
    let was_held = |at: DeviceTime, answered| answered - at > Duration::from_millis(500);
    let timed_out = polls.iter().any(|it| {
        it.status() == Some(504) && it.answered_at.is_some_and(|answered| was_held(it.at, answered))
    });
    if let Some(burst) = polls.windows(count).find(|it| it[count - 1].at - it[0].at < span) {
        let summary = format!("the device spins: {count} polls in under {} s", span.as_secs());
        notes.rake(summary, burst.iter().skip(count - 4).map(|it| case.show(it)));
    } else if timed_out {
        notes.fact("the device paused between polls that failed");
    } else {
        notes.doubt("no poll stayed idle until the proxy ended it; lower the threshold `idle`", []);
    }
}
