//! The requests that are held open. A restart ends them, so they are in memory alone.

use std::collections::{BTreeSet, HashMap};

use crate::{EventId, PublicationNo, Time};

/// Names one held request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Ticket(pub u64);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Awaited {
    Event(EventId),
    Outcome(PublicationNo),
}

#[derive(Default)]
pub(crate) struct Held {
    requests: HashMap<Ticket, (Awaited, Time)>,
    by_subject: HashMap<Awaited, Vec<Ticket>>,
    deadlines: BTreeSet<(Time, Ticket)>,
}

impl Held {
    pub(crate) fn add(&mut self, ticket: Ticket, awaited: Awaited, until: Time) {
        self.by_subject.entry(awaited.clone()).or_default().push(ticket);
        self.deadlines.insert((until, ticket));
        self.requests.insert(ticket, (awaited, until));
    }

    pub(crate) fn remove(&mut self, ticket: Ticket) -> Option<Awaited> {
        let (awaited, until) = self.requests.remove(&ticket)?;
        self.deadlines.remove(&(until, ticket));
        if let Some(tickets) = self.by_subject.get_mut(&awaited) {
            tickets.retain(|other| *other != ticket);
            if tickets.is_empty() {
                self.by_subject.remove(&awaited);
            }
        }
        Some(awaited)
    }

    pub(crate) fn awaits(&self, awaited: &Awaited) -> bool {
        self.by_subject.contains_key(awaited)
    }

    pub(crate) fn take_all(&mut self, awaited: &Awaited) -> Vec<Ticket> {
        let tickets = self.by_subject.remove(awaited).unwrap_or_default();
        tickets.iter().for_each(|ticket| _ = self.remove(*ticket));
        tickets
    }

    pub(crate) fn take_overdue(&mut self, now: Time) -> Option<(Ticket, Awaited)> {
        let &(_, ticket) = self.deadlines.first().filter(|(until, _)| *until <= now)?;
        Some((ticket, self.remove(ticket)?))
    }

    pub(crate) fn next_deadline(&self) -> Option<Time> {
        self.deadlines.first().map(|(until, _)| *until)
    }

    pub(crate) fn len(&self) -> usize {
        self.requests.len()
    }
}
