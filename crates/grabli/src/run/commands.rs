//! The steps in which the testbed is the hub's user, and a crowd of its subscribers.

use std::time::Duration;

use grabli_history::{
    Confirmation, DeliveryStatus, DeviceTime, Handover, Listener, Publication, ReadBack, Timing,
};
use grabli_hub::{Delivery, Event, EventId, Group, Outcome, PREFIX, Status};
use grabli_scenario::{BroadcastStep, PublishStep};
use grabli_tap::Call;
use grabli_wire::mqtt::Packet;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::Run;
use crate::Error;
use crate::device::Variables;

const CROWD: &str = "crowd";
/// The hub's longest wait is a year.
const LONG_ENOUGH: u32 = 365 * 86_400;
/// For a device that acknowledges first, and acts afterwards.
const AFTERMATH: Duration = Duration::from_secs(10);
const LATENESS: Duration = Duration::from_mins(1);

impl Run<'_> {
    pub(super) fn publish(&mut self, step: &PublishStep) -> Result<(), Error> {
        let limit = self.now() + self.patience();
        while step.between_polls && self.tap.holds_a_poll() && self.now() < limit && !self.is_over()
        {
            self.step(limit)?;
        }
        let timing = match (step.every_minutes, step.delay) {
            (Some(minutes), _) => Timing::EveryMinutes(minutes.0),
            (None, Some(delay)) => Timing::After(Duration::from_secs(delay.0.as_secs())),
            (None, None) => Timing::AtOnce,
        };
        let event = Event {
            id: Some(self.device_event()?),
            cron: step.every_minutes.map(|minutes| format!("*/{} * * * *", minutes.0)),
            delay: step.delay.map(|delay| seconds(delay.0)),
            ..Event::default()
        };
        self.send_event(event, Publication { timing, ..Publication::default() }).map(drop)
    }

    /// Waits as a publisher does, with a request that the hub holds.
    pub(super) fn await_outcomes(&mut self) -> Result<(), Error> {
        let is_open = |it: &Publication| !it.read_backs.iter().any(|it| it.is_final);
        let publications = self.history().hub.publications.iter().enumerate();
        let open = Vec::from_iter(publications.filter(|(_, it)| is_open(it)).map(|(at, _)| at));
        for &at in &open {
            let now = self.now();
            let publication = &mut self.tap.history_mut().hub.publications[at];
            if let Timing::EveryMinutes(_) = publication.timing {
                publication.stopped = Some(now);
                let path = format!("publications/{}", publication.number);
                self.tap.call_hub("DELETE", &path, "")?;
            }
        }
        open.into_iter().try_for_each(|at| self.read_back(at, LONG_ENOUGH))?;
        self.pass_time(self.now() + AFTERMATH)
    }

    /// The crowd is, in this order: those who never confirm, the prompt, the late and the gone.
    pub(super) fn broadcast(&mut self, step: &BroadcastStep) -> Result<(), Error> {
        let count =
            |it: Option<_>| it.map_or(0, |it: grabli_scenario::profile::Count<_>| it.0 as usize);
        let (size, mute) = (step.members.0 as usize - 1, count(step.mute));
        let reachable = size.saturating_sub(count(step.gone));
        let online = reachable.saturating_sub(count(step.late));
        grabli_tap::allow_many_connections()?;

        let ids = (0..size).map(|member| event_id(format!("{CROWD}/{member}")));
        let members = ids.chain([self.device_event()]).collect::<Result<_, _>>()?;
        let group = json!(Group { members }).to_string();
        self.tap.call_hub("PUT", &format!("groups/{CROWD}"), &group)?;
        let polls: Vec<_> = (0..online).map(|it| self.poll(it)).collect::<Result<_, _>>()?;

        let crowd = (0..size).map(|member| member < reachable).collect();
        let event = Event { group: Some(CROWD.into()), ..Event::default() };
        let at = self.send_event(event, Publication { crowd, ..Publication::default() })?;
        for (member, poll) in polls.into_iter().enumerate() {
            self.take_delivery(member, poll, member >= mute)?;
        }
        self.read_back(at, 0)?;
        self.pass_time(self.now() + LATENESS.min(self.patience() / 2))?;
        (online..reachable).try_for_each(|member| {
            let poll = self.poll(member)?;
            self.take_delivery(member, poll, true)
        })
    }

    /// Where MQTT commands go.
    pub(super) fn command_topic(&self) -> String {
        // This run's own, since a topic may have something random in it.
        let subscribed = self.history().exchanges.iter().find_map(|it| match it.packet()? {
            Packet::Subscribe { filters, .. } => {
                filters.iter().find(|(filter, _)| !filter.starts_with("$SYS"))
            }
            _ => None,
        });
        let filter = subscribed
            .or(self.habits.subscription.as_ref())
            .map(|(filter, _)| filter.replace(['+', '#'], "grabli"));
        let variables = Variables([("GRABLI_DEVICE_ID".into(), self.device_id().into())].into());
        let topic = self.session.profile.commands.topic.as_ref();
        topic.map(|topic| variables.fill(topic)).or(filter).unwrap_or_default()
    }

    pub(super) fn device_id(&self) -> &str {
        self.devices.first().map_or("", |it| &it.unit.id)
    }

    fn device_event(&self) -> Result<EventId, Error> {
        let Some(polling) = self.history().polling().or_else(|| self.habits.polling.clone()) else {
            return event_id(self.command_topic());
        };
        match polling.path.strip_prefix(&format!("{PREFIX}/events/")) {
            Some(id) => event_id(id.into()),
            None => grabli_cloud::polled_event(self.device_id()).map_err(unfit),
        }
    }

    /// Gives its place in the history.
    fn send_event(&mut self, event: Event, record: Publication) -> Result<usize, Error> {
        let expires_in = Some(seconds(self.patience()).max(1));
        let body = json!(Event { kind: "unlock".into(), expires_in, ..event }).to_string();
        let outcome: Option<Outcome> = parse(self.tap.call_hub("POST", "events", &body)?)?;
        let outcome = outcome.ok_or_else(|| Error::Testbed("the hub took no event".into()))?;
        let record = Publication { at: self.now(), number: outcome.publication.0, ..record };
        let publications = &mut self.tap.history_mut().hub.publications;
        publications.push(record);
        Ok(publications.len() - 1)
    }

    fn read_back(&mut self, at: usize, wait: u32) -> Result<(), Error> {
        let number = self.history().hub.publications[at].number;
        let call = self.tap.call_hub("GET", &format!("publications/{number}?wait={wait}"), "")?;
        while call.is_held() {
            if self.is_over() {
                return Ok(());
            }
            self.step(DeviceTime::NEVER)?;
        }
        let outcome: Option<Outcome> = parse(call)?;
        let is_final = outcome.as_ref().is_none_or(|it| it.settled);
        let deliveries = outcome.into_iter().flat_map(|it| it.deliveries).map(|it| {
            let member =
                it.event.as_str().strip_prefix(CROWD).and_then(|it| it.get(1..)?.parse().ok());
            (
                member.map_or(Listener::Device, Listener::Member),
                it.id.to_string(),
                recorded(it.status),
            )
        });
        let read_back = ReadBack { at: self.now(), is_final, deliveries: deliveries.collect() };
        self.tap.history_mut().hub.publications[at].read_backs.push(read_back);
        Ok(())
    }

    fn poll(&mut self, member: usize) -> Result<Call, Error> {
        Ok(self.tap.call_hub("GET", &format!("events/{CROWD}/{member}"), "")?)
    }

    fn take_delivery(&mut self, member: usize, poll: Call, confirms: bool) -> Result<(), Error> {
        let Some(delivery) = parse::<Delivery>(poll)? else { return Ok(()) };
        let (at, id) = (self.now(), delivery.id.to_string());
        if confirms {
            self.tap.call_hub("POST", &format!("deliveries/{id}/ok"), "")?;
        }
        let log = &mut self.tap.history_mut().hub;
        log.confirmations.extend(confirms.then(|| Confirmation {
            at,
            id: id.clone(),
            is_lost: false,
        }));
        let (publication, listener) = (delivery.publication.0, Listener::Member(member));
        log.handovers.push(Handover {
            at,
            id,
            publication,
            listener,
            is_whole: true,
            packet: None,
        });
        Ok(())
    }
}

/// None if the hub has nothing to say.
fn parse<T: DeserializeOwned>(call: Call) -> Result<Option<T>, Error> {
    let Some(reply) = call.reply()?.filter(|it| !matches!(it.status, 204 | 404)) else {
        return Ok(None);
    };
    serde_json::from_slice(&reply.body).map_err(|_| {
        let body = String::from_utf8_lossy(&reply.body);
        Error::Testbed(format!("the hub answered {}: {body:.200}", reply.status))
    })
}

fn recorded(status: Status) -> DeliveryStatus {
    match status {
        Status::Waiting => DeliveryStatus::Waiting,
        Status::Delivered => DeliveryStatus::Delivered,
        Status::Confirmed => DeliveryStatus::Confirmed,
        Status::Expired => DeliveryStatus::Expired,
    }
}

fn event_id(text: String) -> Result<EventId, Error> {
    text.try_into().map_err(unfit)
}

fn unfit(refusal: grabli_hub::Refusal) -> Error {
    Error::input(format!("cannot send the device a command: {refusal}"))
}

fn seconds(span: Duration) -> u32 {
    span.as_secs().min(LONG_ENOUGH.into()) as u32
}
