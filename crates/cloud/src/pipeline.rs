//! The second kind of store. A message goes through the gateway, and becomes rows only when it is
//! read back from Kafka and S3. The log keeps every repeat, so it is the reader that drops them.

use std::num::NonZeroU32;
use std::time::SystemTime;

use grabli_gateway::{Clock, Envelope, Format, Hosted, Reader, Route, Settings, Stream, Topic};

use crate::Error;
use crate::ingest::Origin;

const NAME: &str = "readings";
const ORIGIN: &str = "origin";

pub(crate) struct Pipeline {
    hosted: Hosted,
    reader: Reader,
    clock: Clock,
    stream: Stream,
    topic: Topic,
}

impl Pipeline {
    pub(crate) fn open(mut settings: Settings, now: SystemTime) -> Result<Self, Error> {
        let (stream, topic): (Stream, Topic) = (NAME.parse()?, NAME.parse()?);
        // The cloud has parsed the body, and only a scenario may turn a device away.
        let route = Route { topic: topic.clone(), class: Default::default(), format: Format::Any };
        settings.routes.insert(stream.clone(), route);
        settings.limits.device_burst = NonZeroU32::MAX;
        let (reader, clock) = (Reader::new(&settings)?, Clock::told(now));
        Ok(Self { hosted: Hosted::start(settings, clock.clone())?, reader, clock, stream, topic })
    }

    /// Writes one message, and gives all that is new in the log.
    pub(crate) fn pass(
        &mut self,
        now: SystemTime,
        origin: &Origin,
        body: &[u8],
    ) -> Result<Vec<(Origin, Vec<u8>)>, Error> {
        self.clock.set(now);
        let envelope = Envelope {
            device: format!("device-{}", origin.instance).parse()?,
            stream: self.stream.clone(),
            firmware: None,
            labels: [(ORIGIN.into(), serde_json::to_vec(origin)?)].into(),
            length: Some(body.len() as u64),
        };
        self.hosted.block_on(async { Ok(self.hosted.gateway.take(envelope, body).await) })??;
        let mut new = Vec::new();
        for stored in self.hosted.block_on(self.reader.read(&self.topic))? {
            let origin = serde_json::from_slice(stored.headers.get(ORIGIN).map_or(&[], |it| it))?;
            let body = self.hosted.block_on(self.reader.body(&stored.message))?;
            new.push((origin, body.ok_or(Error::Dangling)?));
        }
        Ok(new)
    }
}
