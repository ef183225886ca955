//! The hub as requests share it. Whoever owns the clock moves it, and hears what happened.

use std::collections::HashMap;
use std::mem;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use axum::response::Response;
use tokio::sync::oneshot;

use crate::{Answer, Delivery, Error, Hub, Setup, Ticket, Time};

#[derive(Clone)]
pub struct Centre(Arc<Mutex<Inner>>);

/// What has happened since the owner last asked.
#[derive(Default)]
pub struct News {
    /// Held requests whose replies are on their way, each with the delivery that it carries.
    pub answered: Vec<(Ticket, Option<Delivery>)>,
    /// For the broker.
    pub pushes: Vec<Delivery>,
}

/// `Err` takes the place of the hub's answer.
type Ending = Result<Answer, Box<Response>>;

struct Inner {
    hub: Hub,
    now: Time,
    last_ticket: Ticket,
    waiters: HashMap<Ticket, oneshot::Sender<Ending>>,
    on_hold: Box<dyn Fn(Ticket) + Send>,
    news: News,
}

/// Frees its place when the request's connection goes, which drops the request's future.
struct Place<'a>(&'a Centre, Ticket);

impl Centre {
    /// `on_hold` hears of each request that may be held, before any of its reply is sent.
    pub fn open(setup: Setup, on_hold: impl Fn(Ticket) + Send + 'static) -> Result<Self, Error> {
        let (now, waiters, news) = Default::default();
        let (hub, on_hold) = (Hub::open(setup)?, Box::new(on_hold));
        let inner = Inner { hub, now, last_ticket: Ticket(0), waiters, on_hold, news };
        Ok(Self(Arc::new(Mutex::new(inner))))
    }

    /// Ends the hub, and each held request with `farewell`. The next hub has only the file.
    pub fn restart(&self, setup: Setup, farewell: impl Fn() -> Response) -> Result<(), Error> {
        let mut inner = self.lock();
        let mut tickets = Vec::from_iter(inner.waiters.keys().copied());
        tickets.sort();
        tickets.into_iter().for_each(|ticket| inner.end(ticket, Err(farewell().into())));
        // The old one must let go of the file first.
        inner.hub = Hub::open(Setup { file: None, ..setup.clone() })?;
        inner.hub = Hub::open(setup)?;
        Ok(())
    }

    /// Sets the time that requests see.
    pub fn advance(&self, now: Time) -> Result<(), Error> {
        let mut inner = self.lock();
        inner.now = now;
        inner.with(Hub::advance)
    }

    /// Calls the hub at the current time, and answers the requests that this ends.
    pub fn with<T>(&self, work: impl FnOnce(&mut Hub, Time) -> T) -> T {
        self.lock().with(work)
    }

    /// Calls the hub with a ticket, and waits for the answer to that.
    pub async fn hold(
        &self,
        begin: impl FnOnce(&mut Hub, Time, Ticket) -> Result<(), Error>,
        reply: impl FnOnce(Answer) -> Response,
    ) -> Result<Response, Error> {
        let (sender, receiver) = oneshot::channel();
        let place = Place(self, self.lock().enrol(sender));
        self.lock().begin(place.1, begin)?;
        Ok(match receiver.await {
            Ok(Ok(answer)) => reply(answer),
            Ok(Err(response)) => *response,
            Err(_released) => reply(Answer::Nothing),
        })
    }

    pub fn holds(&self, ticket: Ticket) -> bool {
        self.lock().waiters.contains_key(&ticket)
    }

    /// Ends a held request with another reply than the hub's.
    pub fn interrupt(&self, ticket: Ticket, response: Response) {
        let mut inner = self.lock();
        inner.hub.release(ticket);
        inner.end(ticket, Err(response.into()));
    }

    /// Nobody waits for this request any more.
    pub fn release(&self, ticket: Ticket) {
        let mut inner = self.lock();
        inner.hub.release(ticket);
        inner.waiters.remove(&ticket);
    }

    pub fn take_news(&self) -> News {
        mem::take(&mut self.lock().news)
    }

    fn lock(&self) -> MutexGuard<'_, Inner> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Inner {
    fn enrol(&mut self, waiter: oneshot::Sender<Ending>) -> Ticket {
        self.last_ticket.0 += 1;
        self.waiters.insert(self.last_ticket, waiter);
        self.last_ticket
    }

    fn begin(
        &mut self,
        ticket: Ticket,
        work: impl FnOnce(&mut Hub, Time, Ticket) -> Result<(), Error>,
    ) -> Result<(), Error> {
        self.with(|hub, now| work(hub, now, ticket)).inspect(|()| (self.on_hold)(ticket))
    }

    fn with<T>(&mut self, work: impl FnOnce(&mut Hub, Time) -> T) -> T {
        let done = work(&mut self.hub, self.now);
        for (ticket, answer) in self.hub.take_answers() {
            self.end(ticket, Ok(answer));
        }
        self.news.pushes.extend(self.hub.take_pushes());
        done
    }

    fn end(&mut self, ticket: Ticket, ending: Ending) {
        let Some(waiter) = self.waiters.remove(&ticket) else { return };
        let delivery = match &ending {
            Ok(Answer::Delivery(delivery)) => Some(delivery.clone()),
            _ => None,
        };
        self.news.answered.push((ticket, delivery));
        // If it has just gone, the delivery is repeated like any other that was lost.
        let _ = waiter.send(ending);
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        self.0.release(self.1);
    }
}
