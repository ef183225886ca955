//! The way of one message, whichever protocol brought it.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use prost::Message as _;
use rskafka::record::Record;
use tokio::io::AsyncRead;
use tokio::sync::{Notify, oneshot};

use crate::body::Body;
use crate::bucket::Bucket;
use crate::state::{Entry, State, Waiter};
use crate::{
    Class, Clock, DeviceId, Error, Flaw, Format, Health, Message, Refusal, Rest, Route, Server,
    Settings, Stream, Time, log, writer,
};

/// With the wait for its turn.
const UPLOAD_PATIENCE: Duration = Duration::from_mins(2);
const FIRMWARE_LIMIT: usize = 64;

#[derive(Clone)]
pub struct Gateway(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub settings: Settings,
    pub clock: Clock,
    pub changed: Notify,
    pub is_killed: AtomicBool,
    state: Mutex<State>,
    bucket: Bucket,
}

/// What is known of a message before its body.
#[derive(Clone, Debug)]
pub struct Envelope {
    pub device: DeviceId,
    pub stream: Stream,
    pub firmware: Option<String>,
    /// They become headers of the record.
    pub labels: BTreeMap<String, Vec<u8>>,
    /// The body's, if it is declared.
    pub length: Option<u64>,
}

/// Changes the state when it is dropped, so that a request whose client has left is counted too.
struct Finally<'a, F: Fn(&mut State)>(&'a Gateway, F);

impl Gateway {
    /// It works for as long as the runtime that this is called in. It needs no server to be up.
    pub fn start(settings: Settings, clock: Clock) -> Result<Self, Error> {
        let (state, bucket) =
            (Mutex::new(State::new(&settings)), Bucket::new(settings.s3.clone())?);
        let (changed, is_killed) = Default::default();
        let gateway = Self(Arc::new(Shared { settings, clock, changed, is_killed, state, bucket }));
        for class in [Class::Critical, Class::Bulk] {
            tokio::spawn(writer::run(gateway.clone(), class));
        }
        Ok(gateway)
    }

    /// Ok means that the log has the message. What the envelope alone condemns is refused before
    /// any of the body is read.
    pub async fn take(
        &self,
        envelope: Envelope,
        body: impl AsyncRead + Unpin,
    ) -> Result<(), Refusal> {
        self.state().arrived += 1;
        let _counted = Finally(self, |state| state.answered += 1);
        let device = envelope.device.clone();
        let outcome = self.deliver(envelope, body).await;
        // A kill drops the tasks one by one, and those left must not report the loss of the others.
        if self.0.is_killed.load(Ordering::SeqCst) {
            return std::future::pending().await;
        }
        if outcome.as_ref().is_err_and(|refusal| refusal.retry_after().is_none()) {
            self.state().fleet.note_invalid(&device);
        }
        outcome
    }

    pub fn routes(&self) -> BTreeMap<Stream, Route> {
        self.state().routes.clone()
    }

    /// For messages that arrive from now on. Those before them still go to the old topic.
    pub fn set_route(&self, stream: Stream, route: Option<Route>) -> Option<Route> {
        self.change(|state| {
            let old = match route {
                Some(route) => state.routes.insert(stream, route),
                None => state.routes.remove(&stream),
            };
            if let Some(old) = old.as_ref().filter(|_| self.has(Flaw::DropsOnReroute)) {
                let dropped = state.queues.remove(old.class, |it| it.topic == old.topic);
                dropped.into_iter().for_each(|it| it.waiter.tell(Ok(())));
            }
            old
        })
    }

    pub fn health(&self) -> Vec<Health> {
        let mut all = self.state().fleet.health(self.0.clock.now());
        all.sort_by(|a, b| a.device.cmp(&b.device));
        all
    }

    /// Returns once it has had `sent` messages, and can do no more for them at this moment. That
    /// lets a caller step it in device time with no sleep.
    pub async fn rest(&self, sent: u64, frozen: &[Server]) -> Rest {
        loop {
            let changed = self.0.changed.notified();
            let rest = self.state().rest(self.0.clock.now(), sent, frozen);
            match rest {
                Some(rest) => return rest,
                None => changed.await,
            }
        }
    }

    async fn deliver(
        &self,
        envelope: Envelope,
        body: impl AsyncRead + Unpin,
    ) -> Result<(), Refusal> {
        let (arrival, limits) = (self.0.clock.now(), &self.0.settings.limits);
        let limit = if self.has(Flaw::NoOffload) { limits.inline_bytes } else { limits.body_bytes };
        let route = self.admit(&envelope, arrival, limit)?;
        let body =
            Body::receive(body, envelope.length, limit).await?.validated(route.format).await?;

        let mut message = Message { device_id: envelope.device.to_string(), ..Message::default() };
        if body.len() <= limits.inline_bytes {
            message.body = Some(body.into_bytes().await?);
            return self.append(envelope, route, arrival, message).await;
        }
        let reference = self.0.bucket.new_reference(&envelope.device);
        message.reference = Some(reference.clone());
        if self.has(Flaw::RecordFirst) {
            self.append(envelope, route, arrival, message).await?;
            return self.upload(&reference, body).await;
        }
        self.upload(&reference, body).await?;
        self.append(envelope, route, arrival, message).await
    }

    fn admit(&self, envelope: &Envelope, now: Time, limit: u64) -> Result<Route, Refusal> {
        let (Envelope { device, stream, .. }, mut state) = (envelope, self.state());
        let is_plain = |it: &&str| it.len() <= FIRMWARE_LIMIT && !it.contains(char::is_control);
        let firmware = envelope.firmware.as_deref().filter(is_plain);
        state.fleet.see(now, device, firmware);
        let routes =
            if self.has(Flaw::FixedTopics) { &self.0.settings.routes } else { &state.routes };
        let route = routes.get(stream).cloned();
        if !self.has(Flaw::NoRateLimit) {
            let class = route.as_ref().map_or(Class::Bulk, |it| it.class);
            let allowed = state.fleet.allow(now, device, class, &self.0.settings.limits);
            allowed.map_err(Refusal::TooFast)?;
        }
        let mut route = route.ok_or_else(|| Refusal::Unrouted(stream.clone()))?;
        match self.0.settings.flaw {
            Some(Flaw::OneQueue) => route.class = Class::Bulk,
            Some(Flaw::NoValidation) => route.format = Format::Any,
            _ => {}
        }
        if firmware != envelope.firmware.as_deref() {
            let rule = format!("a firmware version is up to {FIRMWARE_LIMIT} bytes of plain text");
            Err(Refusal::Invalid(rule))
        } else if envelope.length.is_some_and(|length| length > limit) {
            Err(Refusal::TooLarge(limit))
        } else {
            state.queues.sheds(route.class).map_or(Ok(route), |wait| Err(Refusal::Shed(wait)))
        }
    }

    async fn upload(&self, reference: &str, body: Body) -> Result<(), Refusal> {
        let deadline = self.0.clock.now() + UPLOAD_PATIENCE;
        self.change(|state| state.uploads.push(deadline));
        let _listed = Finally(self, |state| {
            let at = state.uploads.iter().position(|it| *it == deadline);
            at.map(|at| state.uploads.swap_remove(at));
        });
        let put = self.0.bucket.put(reference, body, !self.has(Flaw::NoExpiry));
        // On the heap, or every connection would have room for one.
        let put = self.0.clock.before(deadline, Box::pin(put)).await.unwrap_or(Err(Error::Hung));
        put.inspect_err(|error| tracing::warn!(%error)).map_err(|_| Refusal::Away(Server::Bucket))
    }

    async fn append(
        &self,
        envelope: Envelope,
        Route { topic, class, .. }: Route,
        arrival: Time,
        message: Message,
    ) -> Result<(), Refusal> {
        let spread = match self.has(Flaw::KeyedByDevice) {
            true => message.device_id.bytes().map(u64::from).sum(),
            false => log::spread(arrival),
        };
        let mut headers = envelope.labels;
        headers.insert("stream".into(), envelope.stream.as_str().into());
        headers.extend(envelope.firmware.map(|it| ("firmware-version".into(), it.into())));
        let timestamp =
            chrono::DateTime::from_timestamp_millis(arrival.as_millis() as i64).unwrap_or_default();
        let record = Record { key: None, value: Some(message.encode_to_vec()), headers, timestamp };
        // A body that is in the bucket has cost too much to be shed now.
        let (may_shed, bytes) = (message.reference.is_none(), record.approximate_size() as u64);
        drop(message);

        let (tell, told) = oneshot::channel();
        let waiter = Waiter(Some(tell).filter(|_| !self.has(Flaw::AcksEarly)));
        self.change(|state| match state.queues.sheds(class).filter(|_| may_shed) {
            Some(wait) => Err(Refusal::Shed(wait)),
            None => {
                state.queues.push(class, Entry { topic, spread, record, waiter }, bytes);
                Ok(())
            }
        })?;
        match told.await {
            Ok(outcome) => outcome,
            Err(_) if self.has(Flaw::AcksEarly) => Ok(()),
            Err(_) => Err(Refusal::Away(Server::Log)),
        }
    }

    fn has(&self, flaw: Flaw) -> bool {
        self.0.settings.flaw == Some(flaw)
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        self.0.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut self.state());
        self.0.changed.notify_waiters();
        result
    }
}

impl<F: Fn(&mut State)> Drop for Finally<'_, F> {
    fn drop(&mut self) {
        self.0.change(&self.1);
    }
}
