//! What Kafka and S3 hold in the end, by a client of their own.

use grabli_gateway::{Error, Health, Reader, Settings, Suspicion};
use grabli_history::{Conduct, Contents, LogRecord};
use sha2::{Digest, Sha256};

pub(super) async fn contents(
    settings: &Settings,
    has_bucket: bool,
    health: Vec<Health>,
) -> Result<Contents, Error> {
    let (mut reader, mut contents) = (Reader::new(settings)?, Contents::default());
    for (topic, partitions) in reader.topics().await? {
        contents.topics.insert(topic.to_string(), partitions);
        for stored in reader.read(&topic).await? {
            let digest = reader.body(&stored.message).await?.map(|it| Sha256::digest(it).into());
            contents.records.push(LogRecord {
                topic: topic.to_string(),
                partition: stored.partition,
                device: stored.message.device_id,
                reference: stored.message.reference,
                digest,
            });
        }
    }
    if has_bucket {
        let objects = reader.objects().await?.into_iter();
        contents.objects.extend(objects.map(|it| (it.reference, it.expiry_days)));
    }
    for Health { device, suspicions, .. } in health {
        contents.suspects.extend(suspicions.into_iter().map(|it| match it {
            Suspicion::Floods => (device.to_string(), Conduct::Floods),
            Suspicion::SendsInvalid => (device.to_string(), Conduct::SendsInvalid),
        }));
    }
    Ok(contents)
}
