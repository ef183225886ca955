use std::mem;
use std::path::PathBuf;
use std::time::Duration;

use grabli_wire::mqtt::filter_matches;

use crate::held::{Awaited, Held};
use crate::store::{Store, Touched};
use crate::{
    Delivery, DeliveryId, Error, Event, EventId, Group, Outcome, PublicationNo, Refusal, Status,
    Ticket, Time, schedule,
};

/// How long the first OK is waited for. Each further attempt doubles it, up to 4 minutes.
const FIRST_PATIENCE: Duration = Duration::from_secs(15);
const MOST_DOUBLINGS: u32 = 4;

/// Each departure from [`Setup::durable`] is a rake.
#[derive(Clone, Debug)]
pub struct Setup {
    /// With none, a restart forgets everything.
    pub file: Option<PathBuf>,
    /// Otherwise a delivery counts as confirmed once it is sent.
    pub awaits_ok: bool,
    /// Otherwise an event expires at once for those who are not listening.
    pub keeps_for_offline: bool,
}

/// What ends a held request.
#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    Delivery(Delivery),
    Outcome(Outcome),
    /// The wait is over, and no event came.
    Nothing,
}

/// Each call is one transaction. What it has for held requests and for the broker is in
/// [`Hub::take_answers`] and [`Hub::take_pushes`] afterwards.
///
/// An id has one delivery on its way at a time. So commands keep their order, and a device needs
/// to remember only the last.
pub struct Hub {
    setup: Setup,
    store: Store,
    held: Held,
    /// MQTT filters. The broker is a subscriber that never leaves.
    bridged: Vec<String>,
    store_deadline: Option<Time>,
    answers: Vec<(Ticket, Answer)>,
    pushes: Vec<Delivery>,
}

impl Setup {
    pub fn durable(file: PathBuf) -> Self {
        Self { file: Some(file), awaits_ok: true, keeps_for_offline: true }
    }
}

impl Hub {
    /// Carries on from what the file holds.
    pub fn open(setup: Setup) -> Result<Self, Error> {
        let store = Store::open(setup.file.as_deref())?;
        let (held, bridged, answers, pushes) = Default::default();
        let store_deadline = store.next_deadline()?;
        Ok(Self { setup, store, held, bridged, store_deadline, answers, pushes })
    }

    /// Creates or replaces it.
    pub fn set_group(&mut self, now: Time, name: &str, group: &Group) -> Result<(), Error> {
        group.check(name)?;
        self.at(now, |hub| Ok(hub.store.set_group(name, group)?))
    }

    pub fn publish(&mut self, now: Time, event: &Event) -> Result<PublicationNo, Error> {
        event.check()?;
        let due = match &event.cron {
            Some(cron) => schedule::next(cron, now)?.ok_or_else(|| {
                Refusal::Invalid(format!("the cron expression `{cron}` names no time to come"))
            })?,
            None => now + Duration::from_secs(event.delay.unwrap_or(0).into()),
        };
        self.at(now, |hub| {
            if let Some(name) = &event.group
                && !hub.store.has_group(name)?
            {
                return Err(Refusal::Unknown(format!("group `{name:.64}`")).into());
            }
            let publication = hub.store.add(event, due)?;
            hub.fire(now).map(|()| publication)
        })
    }

    /// Ends a delayed or periodic event. Deliveries that it has already made go on.
    pub fn stop(&mut self, now: Time, publication: PublicationNo) -> Result<(), Error> {
        self.at(now, |hub| {
            hub.next_due(publication)?;
            hub.store.set_due(publication, None)?;
            hub.report(publication)
        })
    }

    pub fn subscribe(
        &mut self,
        now: Time,
        ticket: Ticket,
        event: &EventId,
        wait: Duration,
    ) -> Result<(), Error> {
        self.at(now, |hub| {
            hub.held.add(ticket, Awaited::Event(event.clone()), now + wait);
            hub.offer(now, event)
        })
    }

    /// Holds the publisher's request until the publication is settled.
    pub fn await_outcome(
        &mut self,
        now: Time,
        ticket: Ticket,
        publication: PublicationNo,
        wait: Duration,
    ) -> Result<(), Error> {
        self.at(now, |hub| {
            hub.next_due(publication)?;
            hub.held.add(ticket, Awaited::Outcome(publication), now + wait);
            hub.report(publication)
        })
    }

    /// From now on, deliveries whose id matches this MQTT filter go to the broker too.
    pub fn bridge(&mut self, now: Time, filter: &str) -> Result<(), Error> {
        if self.bridged.iter().any(|known| known == filter) {
            return Ok(());
        }
        self.at(now, |hub| {
            hub.bridged.push(filter.into());
            hub.store.open_events()?.iter().try_for_each(|event| hub.offer(now, event))
        })
    }

    /// The device's OK. A second one changes nothing.
    pub fn confirm(&mut self, now: Time, id: DeliveryId) -> Result<(), Error> {
        self.at(now, |hub| match hub.store.status(id)? {
            None => Err(Refusal::Unknown(format!("delivery {id}")).into()),
            Some(Status::Waiting) => Err(Refusal::Undelivered(id).into()),
            Some(Status::Expired) => Err(Refusal::Expired(id).into()),
            Some(Status::Confirmed) => Ok(()),
            Some(Status::Delivered) => hub.follow_up(now, hub.store.close(id, Status::Confirmed)?),
        })
    }

    /// The one who held this request is gone.
    pub fn release(&mut self, ticket: Ticket) {
        self.held.remove(ticket);
    }

    pub fn outcome(&self, publication: PublicationNo) -> Result<Outcome, Error> {
        let next_due = self.next_due(publication)?;
        let settled = self.store.is_settled(publication)?;
        Ok(Outcome {
            publication,
            settled,
            next_due,
            deliveries: self.store.standings(publication)?,
        })
    }

    /// Does what is due. After a time without a hub, that includes each event that was missed.
    pub fn advance(&mut self, now: Time) -> Result<(), Error> {
        if self.store_deadline.is_some_and(|deadline| deadline <= now) {
            self.transact(|hub| {
                let touched = [hub.store.expire(now)?, hub.store.reopen(now)?].concat();
                hub.follow_up(now, touched)?;
                hub.fire(now)
            })?;
        }
        while let Some((ticket, awaited)) = self.held.take_overdue(now) {
            let answer = match awaited {
                Awaited::Event(_) => Answer::Nothing,
                Awaited::Outcome(publication) => Answer::Outcome(self.outcome(publication)?),
            };
            self.answers.push((ticket, answer));
        }
        Ok(())
    }

    /// When [`Hub::advance`] next has work.
    pub fn next_deadline(&self) -> Option<Time> {
        self.store_deadline.into_iter().chain(self.held.next_deadline()).min()
    }

    /// How many requests are held.
    pub fn held(&self) -> usize {
        self.held.len()
    }

    pub fn take_answers(&mut self) -> Vec<(Ticket, Answer)> {
        mem::take(&mut self.answers)
    }

    pub fn take_pushes(&mut self) -> Vec<Delivery> {
        mem::take(&mut self.pushes)
    }

    fn at<T>(
        &mut self,
        now: Time,
        work: impl FnOnce(&mut Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.advance(now)?;
        let done = self.transact(work)?;
        self.advance(now).map(|()| done)
    }

    fn transact<T>(
        &mut self,
        work: impl FnOnce(&mut Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.store.begin()?;
        let done = work(self);
        self.store.end(done.is_ok())?;
        self.store_deadline = self.store.next_deadline()?;
        done
    }

    fn next_due(&self, publication: PublicationNo) -> Result<Option<Time>, Error> {
        let unknown = || Refusal::Unknown(format!("publication {}", publication.0));
        Ok(self.store.next_due(publication)?.ok_or_else(unknown)?)
    }

    fn fire(&mut self, now: Time) -> Result<(), Error> {
        while let Some(due) = self.store.first_due(now)? {
            let made = self.store.fan_out(due.publication)?;
            let next = due.cron.map(|cron| schedule::next(&cron, due.at)).transpose()?;
            self.store.set_due(due.publication, next.flatten())?;
            // One that was missed for longer than its lifetime must not go out.
            self.store.expire(now)?;
            for (id, event) in made {
                if !self.setup.keeps_for_offline && !self.is_heard(&event) {
                    self.store.close(id, Status::Expired)?;
                }
                self.offer(now, &event)?;
            }
            self.report(due.publication)?;
        }
        Ok(())
    }

    fn follow_up(&mut self, now: Time, touched: Vec<Touched>) -> Result<(), Error> {
        touched.into_iter().try_for_each(|(event, publication)| {
            self.offer(now, &event)?;
            self.report(publication)
        })
    }

    fn is_bridged(&self, event: &EventId) -> bool {
        self.bridged.iter().any(|filter| filter_matches(filter, event.as_str()))
    }

    fn is_heard(&self, event: &EventId) -> bool {
        self.held.awaits(&Awaited::Event(event.clone())) || self.is_bridged(event)
    }

    /// Every request for the id gets it, lest one whose device is long gone swallow it.
    fn offer(&mut self, now: Time, event: &EventId) -> Result<(), Error> {
        while self.is_heard(event)
            && let Some((delivery, attempts)) = self.store.next_for(event)?
        {
            let patience = FIRST_PATIENCE * (1 << attempts.min(MOST_DOUBLINGS));
            self.store.hand_out(delivery.id, now + patience)?;
            for ticket in self.held.take_all(&Awaited::Event(event.clone())) {
                self.answers.push((ticket, Answer::Delivery(delivery.clone())));
            }
            if !self.setup.awaits_ok {
                self.store.close(delivery.id, Status::Confirmed)?;
                self.report(delivery.publication)?;
            }
            if self.is_bridged(event) {
                self.pushes.push(delivery);
            }
        }
        Ok(())
    }

    fn report(&mut self, publication: PublicationNo) -> Result<(), Error> {
        let awaited = Awaited::Outcome(publication);
        if self.held.awaits(&awaited) && self.store.is_settled(publication)? {
            let outcome = self.outcome(publication)?;
            for ticket in self.held.take_all(&awaited) {
                self.answers.push((ticket, Answer::Outcome(outcome.clone())));
            }
        }
        Ok(())
    }
}
