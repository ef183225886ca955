//! The steps that drive the ingest gateway.

use grabli_history::{Conduct, DataStream};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::Step;
use crate::values::{Count, Span};

/// Where the cloud puts the device's readings.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Store {
    #[default]
    Sqlite,
    /// Through the gateway, into Kafka and S3.
    Pipeline,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct GatewayStep {
    pub setup: GatewaySetup,
    /// How many records a second the log takes.
    pub per_second: Option<Count<1_000>>,
    /// How many bulk messages may wait for it.
    pub queue: Option<Count<200>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum GatewaySetup {
    #[default]
    Sound,
    /// It acknowledges a message once it is in its own queue.
    AcksEarly,
    /// It refuses what does not fit into a record.
    NoOffload,
    /// It writes the record, and then the object.
    RecordFirst,
    /// Its bucket keeps objects for ever.
    NoExpiry,
    KeyedByDevice,
    NoRateLimit,
    NoValidation,
    /// It has no classes of service.
    OneQueue,
    /// A stream keeps the topic that it began with.
    FixedTopics,
    /// A change of route throws away what waits for the old topic.
    DropsOnReroute,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SendStep {
    /// The devices are NAME-1, NAME-2 and so on.
    pub name: String,
    pub devices: Option<Count<200>>,
    /// From each device.
    pub messages: Option<Count<2_000>>,
    /// By default 1 s. The devices have their own phases within it.
    pub every: Option<Span>,
    /// The body is padded to this size.
    pub bytes: Option<Count<16_000_000>>,
    /// How often a message is sent at most, if it is to be sent again. By default 5.
    pub tries: Option<Count<20>>,
    #[serde(default)]
    pub stream: DataStream,
    #[serde(default)]
    pub over: Transport,
    #[serde(default)]
    pub conduct: Conduct,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Transport {
    #[default]
    Rest,
    Mqtt,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Sink {
    Log,
    Bucket,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RouteStep {
    pub stream: DataStream,
    pub topic: String,
}

/// A scenario drives either the gateway or a device.
pub(crate) fn misplaced(steps: &[Step]) -> Option<&'static str> {
    use Step::{Freeze, Gateway, KillGateway, ReadBack, Route, Send, Thaw, Wait};
    let needs_gateway =
        |it: &Step| matches!(it, Send(_) | Freeze(_) | Thaw | KillGateway | Route(_) | ReadBack);
    let passes_time = |it: &Step| matches!(it, Wait(it) if it.stored.or(it.sent).is_none());
    match steps {
        [Gateway(_), rest @ ..] => (!rest.iter().all(|it| needs_gateway(it) || passes_time(it)))
            .then_some("after `gateway` there is no device, so only its own steps and `wait: { time }` may follow"),
        _ => (steps.iter().any(|it| needs_gateway(it) || matches!(it, Gateway(_))))
            .then_some("the gateway's steps need `gateway` as the first step"),
    }
}
