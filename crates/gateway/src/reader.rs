//! Reads the log back. A caller gets the body alike, whether it was in the record or the bucket.

use std::collections::{BTreeMap, HashMap};

use futures_util::future::try_join_all;
use prost::Message as _;
use rskafka::client::partition::{OffsetAt, PartitionClient};
use rskafka::record::RecordAndOffset;

use crate::bucket::Bucket;
use crate::log::Log;
use crate::{Error, Message, Object, Settings, Topic};

const FETCH_BYTES: i32 = 4 << 20;

pub struct Reader {
    log: Log,
    bucket: Bucket,
    offsets: HashMap<(Topic, i32), i64>,
}

#[derive(Clone, Debug)]
pub struct Stored {
    pub partition: u32,
    pub headers: BTreeMap<String, Vec<u8>>,
    pub message: Message,
}

impl Reader {
    pub fn new(settings: &Settings) -> Result<Self, Error> {
        let (log, bucket) = (Log::new(settings.kafka.clone()), Bucket::new(settings.s3.clone())?);
        Ok(Self { log, bucket, offsets: HashMap::new() })
    }

    /// With how many partitions each has.
    pub async fn topics(&mut self) -> Result<Vec<(Topic, usize)>, Error> {
        self.log.topics().await
    }

    /// The records that are new since the last call, partition by partition.
    pub async fn read(&mut self, topic: &Topic) -> Result<Vec<Stored>, Error> {
        let partitions = self.log.partitions(topic).await?;
        let place = |it: &PartitionClient| (topic.clone(), it.partition());
        let reads = partitions.iter().map(|it| fetch(it, self.offsets.get(&place(it)).copied()));
        let (mut stored, mut ends) = (Vec::new(), Vec::new());
        for (partition, (records, end)) in partitions.iter().zip(try_join_all(reads).await?) {
            for RecordAndOffset { record, .. } in records {
                let message = Message::decode(record.value.as_deref().unwrap_or_default())?;
                let partition = partition.partition() as u32;
                stored.push(Stored { partition, headers: record.headers, message });
            }
            ends.push((place(partition), end));
        }
        // Only now, so that a call that fails has skipped nothing.
        self.offsets.extend(ends);
        Ok(stored)
    }

    /// None if its reference leads nowhere.
    pub async fn body(&self, message: &Message) -> Result<Option<Vec<u8>>, Error> {
        match &message.reference {
            Some(reference) => Ok(self.bucket.get(reference).await?.map(Into::into)),
            None => Ok(message.body.clone()),
        }
    }

    /// All the bodies in the bucket, whether or not a record refers to them.
    pub async fn objects(&self) -> Result<Vec<Object>, Error> {
        self.bucket.objects().await
    }
}

/// Also gives the offset after the last.
async fn fetch(
    partition: &PartitionClient,
    from: Option<i64>,
) -> Result<(Vec<RecordAndOffset>, i64), Error> {
    let mut offset = match from {
        Some(offset) => offset,
        None => partition.get_offset(OffsetAt::Earliest).await?,
    };
    let mut all = Vec::new();
    loop {
        let (records, end) = partition.fetch_records(offset, 1..FETCH_BYTES, 0).await?;
        let Some(last) = records.last() else { return Ok((all, offset)) };
        offset = last.offset + 1;
        all.extend(records);
        if offset >= end {
            return Ok((all, offset));
        }
    }
}
