//! Takes one class's records from the queue to the log. Each class has connections of its own,
//! so critical data never waits behind a bulk write.

use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::future::join_all;
use rskafka::client::partition::Compression;
use rskafka::record::Record;

use crate::log::Log;
use crate::state::{Entry, Waiter, Write};
use crate::{Class, Error, Gateway, Refusal, Server, Time};

const PATIENCE: Duration = Duration::from_secs(10);
const AWAY: Result<(), Refusal> = Err(Refusal::Away(Server::Log));
/// Below Kafka's usual limit for a batch. A larger record goes alone.
const REQUEST_BYTES: usize = 900_000;
/// The lengths and offsets in a record, at most.
const RECORD_FRAMING: usize = 48;

/// Records for one partition, with their places in the batch.
#[derive(Default)]
struct Request {
    places: Vec<usize>,
    records: Vec<Record>,
    bytes: usize,
}

pub(crate) async fn run(gateway: Gateway, class: Class) {
    let mut log = Log::new(gateway.0.settings.kafka.clone());
    loop {
        let (mut batch, deadline) = next_batch(&gateway, class).await;
        let waiters = Vec::from_iter(batch.iter_mut().map(|it| Waiter(it.waiter.0.take())));
        let mut outcomes = vec![AWAY; batch.len()];
        let writing = write(&mut log, batch, &mut outcomes);
        let is_late = gateway.0.clock.before(deadline, writing).await.is_none();
        if outcomes.contains(&AWAY) {
            log.forget();
        }
        gateway.change(|state| {
            state.writes[class as usize] = None;
            waiters.into_iter().zip(outcomes).for_each(|(waiter, outcome)| waiter.tell(outcome));
            // Or the last in the queue would wait this long for each write ahead of it.
            if is_late {
                tracing::warn!("Kafka did not answer within {PATIENCE:?}");
                state
                    .queues
                    .remove(class, |_| true)
                    .into_iter()
                    .for_each(|it| it.waiter.tell(AWAY));
            }
        });
    }
}

async fn next_batch(gateway: &Gateway, class: Class) -> (Vec<Entry>, Time) {
    let clock = &gateway.0.clock;
    loop {
        let changed = gateway.0.changed.notified();
        let due = gateway.state().queues.due(class);
        match due {
            None => changed.await,
            Some(due) if due > clock.now() => _ = clock.before(due, changed).await,
            Some(_) => {
                let (now, deadline) = (clock.now(), clock.now() + PATIENCE);
                let batch = gateway.change(|state| {
                    let batch = state.queues.pop(class, now);
                    let waiters = batch.iter().filter(|it| it.waiter.0.is_some()).count();
                    let write = Some(Write { deadline, waiters }).filter(|_| !batch.is_empty());
                    state.writes[class as usize] = write;
                    batch
                });
                if !batch.is_empty() {
                    return (batch, deadline);
                }
            }
        }
    }
}

/// Marks what the log has acknowledged. The client always asks for `acks=all`.
async fn write(log: &mut Log, batch: Vec<Entry>, outcomes: &mut [Result<(), Refusal>]) {
    let warn = |error: Error| tracing::warn!(%error);
    let (mut topics, mut requests) = (BTreeMap::new(), BTreeMap::<_, Vec<Request>>::new());
    for (at, Entry { topic, spread, record, .. }) in batch.into_iter().enumerate() {
        if !topics.contains_key(&topic) {
            topics.insert(topic.clone(), log.partitions(&topic).await.map_err(warn).ok());
        }
        let Some(partitions) = &topics[&topic] else { continue };
        let partition = (spread % partitions.len() as u64) as usize;
        add(requests.entry((topic, partition)).or_default(), at, record);
    }
    let mut writes = Vec::new();
    for ((topic, partition), requests) in requests {
        let Some(partitions) = &topics[&topic] else { continue };
        writes.extend(requests.into_iter().map(|Request { places, records, .. }| async move {
            let written = partitions[partition].produce(records, Compression::NoCompression).await;
            written.map(|_| places).map_err(|error| warn(error.into()))
        }));
    }
    join_all(writes).await.into_iter().flatten().flatten().for_each(|at| outcomes[at] = Ok(()));
}

/// To the last request, unless that is full.
fn add(requests: &mut Vec<Request>, place: usize, record: Record) {
    let bytes = record.approximate_size() + RECORD_FRAMING;
    let mut request = requests.pop_if(|it| it.bytes + bytes <= REQUEST_BYTES).unwrap_or_default();
    request.bytes += bytes;
    request.places.push(place);
    request.records.push(record);
    requests.push(request);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_request_passes_the_limit_unless_it_is_one_record() {
        let (mut random, mut requests) = (fastrand::Rng::with_seed(1), Vec::new());
        for place in 0..100 {
            let value = Some(vec![0; random.usize(..1_000_000) >> random.u8(..4)]);
            let (headers, timestamp) = Default::default();
            add(&mut requests, place, Record { key: None, value, headers, timestamp });
        }
        for Request { records, .. } in &requests {
            let bytes: usize = records.iter().map(Record::approximate_size).sum();
            assert!(records.len() == 1 || bytes <= REQUEST_BYTES);
        }
        assert!((20..70).contains(&requests.len()), "{}", requests.len());
        assert!(requests.into_iter().flat_map(|it| it.places).eq(0..100));
    }
}
