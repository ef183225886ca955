//! Kafka, and the record that goes into it.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::try_join_all;
use rskafka::BackoffConfig;
use rskafka::client::error::{Error as KafkaError, ProtocolError};
use rskafka::client::partition::{PartitionClient, UnknownTopicHandling};
use rskafka::client::{Client, ClientBuilder};

use crate::{Error, Kafka, Time, Topic};

/// Enough to replace a stale connection or follow a new leader. Past that, the device is told.
const BACKOFF: BackoffConfig = BackoffConfig {
    init_backoff: Duration::from_millis(10),
    max_backoff: Duration::from_millis(100),
    base: 2.0,
    deadline: Some(Duration::from_millis(250)),
};
const CREATION_MILLIS: i32 = 5_000;

/// As in `message.proto`.
#[derive(Clone, PartialEq, Eq, prost::Message)]
pub struct Message {
    #[prost(string, tag = "1")]
    pub device_id: String,
    #[prost(string, optional, tag = "2")]
    pub reference: Option<String>,
    #[prost(bytes = "vec", optional, tag = "3")]
    pub body: Option<Vec<u8>>,
}

/// Connects when it is first used.
pub(crate) struct Log {
    settings: Kafka,
    client: Option<Client>,
    topics: HashMap<Topic, Arc<[PartitionClient]>>,
}

impl Log {
    pub(crate) fn new(settings: Kafka) -> Self {
        Self { settings, client: None, topics: HashMap::new() }
    }

    /// After a failure, nothing that it knew is trusted.
    pub(crate) fn forget(&mut self) {
        *self = Self::new(self.settings.clone());
    }

    /// With how many partitions each has.
    pub(crate) async fn topics(&mut self) -> Result<Vec<(Topic, usize)>, Error> {
        let topics = self.client().await?.list_topics().await?.into_iter();
        Ok(topics.filter_map(|it| Some((it.name.parse().ok()?, it.partitions.len()))).collect())
    }

    /// Creates the topic if there is none.
    pub(crate) async fn partitions(
        &mut self,
        topic: &Topic,
    ) -> Result<Arc<[PartitionClient]>, Error> {
        if let Some(known) = self.topics.get(topic) {
            return Ok(known.clone());
        }
        let count = match self.topics().await?.into_iter().find(|(name, _)| name == topic) {
            Some((_, count @ 1..)) => count as i32,
            _ => self.create(topic).await?,
        };
        let client = self.client().await?;
        let open = |at| client.partition_client(topic.as_str(), at, UnknownTopicHandling::Retry);
        let partitions: Arc<[_]> = try_join_all((0..count).map(open)).await?.into();
        self.topics.insert(topic.clone(), partitions.clone());
        Ok(partitions)
    }

    async fn create(&mut self, topic: &Topic) -> Result<i32, Error> {
        let count = self.settings.partitions.get().into();
        let replicas = self.settings.replicas.get().try_into().unwrap_or(i16::MAX);
        let controller = self.client().await?.controller_client()?;
        match controller.create_topic(topic.as_str(), count, replicas, CREATION_MILLIS).await {
            // The other class, or another gateway, was quicker.
            Ok(())
            | Err(KafkaError::ServerError {
                protocol_error: ProtocolError::TopicAlreadyExists,
                ..
            }) => Ok(count),
            Err(error) => Err(error.into()),
        }
    }

    async fn client(&mut self) -> Result<&Client, Error> {
        let client = match self.client.take() {
            Some(client) => client,
            None => {
                let builder = ClientBuilder::new(self.settings.brokers.clone());
                builder.client_id("grabli-gateway").backoff_config(BACKOFF).build().await?
            }
        };
        Ok(self.client.insert(client))
    }
}

/// Its remainder is the partition. The millisecond itself would not do: devices that report on
/// the second would all meet in one of 4, 8 or 10 partitions. This is SplitMix64's finaliser.
pub(crate) fn spread(arrival: Time) -> u64 {
    let mut mixed = arrival.as_millis() as u64;
    mixed = (mixed ^ (mixed >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    mixed ^ (mixed >> 31)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arrivals_on_any_beat_spread_evenly() {
        for (beat, partitions) in [(1, 4), (1000, 4), (1000, 10), (60_000, 12), (64, 16)] {
            let mut counts = vec![0; partitions];
            for number in 0..1000 * partitions as u64 {
                let arrival = Time::from_millis(1_893_456_000_000 + number * beat);
                counts[spread(arrival) as usize % partitions] += 1;
            }
            assert!(counts.iter().all(|it| (880..1120).contains(it)), "{beat} ms: {counts:?}");
        }
    }
}
