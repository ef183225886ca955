//! A gateway and its senders, stepped in device time. One message goes at a time, and the clock
//! moves only when the gateway says that it is at rest, so the host's speed decides nothing.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::{Duration, SystemTime};

use grabli_gateway::{Addresses, Clock, Hosted, Settings};
use grabli_history::{Attempt, DeviceTime, Sent};
use grabli_tap::Tap;
use sha2::{Digest, Sha256};

use super::sender::{Answer, Plan};
use crate::Error;

const ANSWER_GUARD: Duration = Duration::from_secs(60);
/// Each is a thread and two descriptors.
const OPEN_LIMIT: u64 = 400;

/// With the number of its message.
type Answered = (usize, Answer);

pub(in crate::run) struct Stage {
    pub(super) settings: Settings,
    pub(super) hosted: Hosted,
    pub(super) addresses: Addresses,
    pub(super) has_bucket: bool,
    clock: Clock,
    /// One for each row of the history's `sent`.
    plans: Vec<Plan>,
    due: BinaryHeap<Reverse<(DeviceTime, usize)>>,
    answers: (Sender<Answered>, Receiver<Answered>),
    /// Attempts since this gateway started.
    made: u64,
    ended: u64,
    gateway_due: DeviceTime,
}

impl Stage {
    pub(super) fn open(settings: Settings, now: SystemTime) -> Result<Self, Error> {
        let clock = Clock::told(now);
        let hosted = Hosted::start(settings.clone(), clock.clone())?;
        Ok(Self {
            settings,
            addresses: hosted.listen()?,
            hosted,
            has_bucket: false,
            clock,
            plans: Vec::new(),
            due: BinaryHeap::new(),
            answers: mpsc::channel(),
            made: 0,
            ended: 0,
            gateway_due: DeviceTime::NEVER,
        })
    }

    pub(super) fn add(&mut self, at: DeviceTime, plan: Plan, sent: Sent, tap: &mut Tap<'_>) {
        let number = self.plans.len();
        self.plans.push(Plan { number, ..plan });
        self.due.push(Reverse((at, number)));
        tap.history_mut().pipeline.sent.push(sent);
    }

    pub(super) fn gateway_is_idle(&self) -> bool {
        self.gateway_due == DeviceTime::NEVER
    }

    /// NEVER once every message has had its last answer, and the gateway has nothing left.
    pub(super) fn next(&self) -> DeviceTime {
        self.due.peek().map_or(self.gateway_due, |Reverse((at, _))| self.gateway_due.min(*at))
    }

    /// Runs until a sender or the gateway does something, or until `limit`.
    pub(in crate::run) fn step(
        &mut self,
        limit: DeviceTime,
        tap: &mut Tap<'_>,
    ) -> Result<(), Error> {
        tap.set_time(limit.min(self.next()));
        self.clock.set(tap.history().setup.calendar(tap.now()));
        self.settle(tap)?;
        while let Some(&Reverse((at, number))) = self.due.peek()
            && at <= tap.now()
        {
            self.due.pop();
            self.attempt(number, tap)?;
            self.settle(tap)?;
        }
        Ok(())
    }

    /// Another gateway takes its place at once.
    pub(super) fn kill(&mut self, tap: &mut Tap<'_>) -> Result<(), Error> {
        self.hosted.kill();
        tap.servers().sinks()?.cut();
        self.hear(self.made, tap)?;
        self.hosted = Hosted::start(self.settings.clone(), self.clock.clone())?;
        (self.addresses, self.made, self.ended) = (self.hosted.listen()?, 0, 0);
        self.settle(tap)
    }

    pub(super) fn settle(&mut self, tap: &mut Tap<'_>) -> Result<(), Error> {
        let (frozen, gateway, made) =
            (tap.servers().sinks()?.frozen(), &self.hosted.gateway, self.made);
        let rest = self.hosted.block_on(async { Ok(gateway.rest(made, &frozen).await) })?;
        self.gateway_due = rest.until.map_or(DeviceTime::NEVER, |time| {
            let span = (SystemTime::UNIX_EPOCH + time).duration_since(tap.history().setup.epoch);
            DeviceTime::from_micros(span.unwrap_or_default().as_nanos().div_ceil(1_000) as u64)
        });
        self.hear(rest.answered, tap)
    }

    fn attempt(&mut self, number: usize, tap: &mut Tap<'_>) -> Result<(), Error> {
        if self.made - self.ended >= OPEN_LIMIT {
            return Err(Error::input(format!("over {OPEN_LIMIT} messages wait for the gateway")));
        }
        let (at, plan, to) = (tap.now(), self.plans[number], self.addresses);
        let sent = &mut tap.history_mut().pipeline.sent[number];
        let body = plan.body(sent.conduct);
        sent.digest = Sha256::digest(&body).into();
        sent.attempts.push(Attempt { at, ended: None });
        let (sent, answers) = (sent.clone(), self.answers.0.clone());
        thread::Builder::new()
            .spawn(move || answers.send((number, plan.send(&sent, &body, to))))?;
        self.made += 1;
        Ok(())
    }

    /// Takes the answers that are known to be on their way.
    fn hear(&mut self, answered: u64, tap: &mut Tap<'_>) -> Result<(), Error> {
        while self.ended < answered {
            let answer = self.answers.1.recv_timeout(ANSWER_GUARD);
            let (number, answer) = answer.map_err(|_| grabli_gateway::Error::Hung)?;
            let now = tap.now();
            let attempts = &mut tap.history_mut().pipeline.sent[number].attempts;
            attempts.last_mut().into_iter().for_each(|it| it.ended = Some((now, answer.heard)));
            let again = answer.again_in.filter(|_| attempts.len() < self.plans[number].tries);
            self.due.extend(again.map(|wait| Reverse((now + wait, number))));
            self.ended += 1;
        }
        Ok(())
    }
}
