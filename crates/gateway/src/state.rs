//! What requests and writers share, and how the testbed learns that all of them are at rest.

use std::collections::BTreeMap;

use rskafka::record::Record;
use tokio::sync::oneshot;

use crate::fleet::Fleet;
use crate::queues::Queues;
use crate::{Class, Refusal, Route, Server, Settings, Stream, Time, Topic};

pub(crate) struct State {
    pub routes: BTreeMap<Stream, Route>,
    pub fleet: Fleet,
    pub queues: Queues<Entry>,
    pub arrived: u64,
    pub answered: u64,
    /// For each class, the write that is on its way.
    pub writes: [Option<Write>; 2],
    /// The deadline of each upload.
    pub uploads: Vec<Time>,
}

pub(crate) struct Entry {
    pub topic: Topic,
    /// Its remainder is the partition.
    pub spread: u64,
    pub record: Record,
    pub waiter: Waiter,
}

/// The request that awaits a record, if one does.
pub(crate) struct Waiter(pub Option<oneshot::Sender<Result<(), Refusal>>>);

#[derive(Clone, Copy)]
pub(crate) struct Write {
    pub deadline: Time,
    pub waiters: usize,
}

/// The gateway has done all that it can until its clock moves or a server thaws.
#[derive(Clone, Copy, Debug)]
pub struct Rest {
    pub answered: u64,
    /// When it has something to do again.
    pub until: Option<Time>,
}

impl Waiter {
    pub(crate) fn tell(self, outcome: Result<(), Refusal>) {
        self.0.map(|it| it.send(outcome));
    }
}

impl State {
    pub(crate) fn new(settings: &Settings) -> Self {
        Self {
            routes: settings.routes.clone(),
            fleet: Fleet::default(),
            queues: Queues::new(settings.limits),
            arrived: 0,
            answered: 0,
            writes: [None; 2],
            uploads: Vec::new(),
        }
    }

    /// At rest, each of the `sent` messages is answered, queued, or with a server that is frozen.
    pub(crate) fn rest(&self, now: Time, sent: u64, frozen: &[Server]) -> Option<Rest> {
        let writes = || self.writes.iter().flatten();
        let is_served = writes().next().is_some() && !frozen.contains(&Server::Log)
            || !self.uploads.is_empty() && !frozen.contains(&Server::Bucket);
        let waiting = self.queues.iter().filter(|it| it.waiter.0.is_some()).count()
            + writes().map(|it| it.waiters).sum::<usize>()
            + self.uploads.len();
        let next = |class: Class| match self.writes[class as usize] {
            Some(write) => Some(write.deadline),
            None => self.queues.due(class),
        };
        let times = [Class::Critical, Class::Bulk].into_iter().filter_map(next);
        let until = times.chain(self.uploads.iter().copied()).min();
        let is_counted = self.arrived == sent && self.answered + waiting as u64 == sent;
        (is_counted && !is_served && until.is_none_or(|it| it > now))
            .then_some(Rest { answered: self.answered, until })
    }
}
