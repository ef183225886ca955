use schemars::JsonSchema;
use serde::Deserialize;

use crate::values::{Count, Span};

/// What a run is judged by.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema, strum::IntoStaticStr)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
#[strum(serialize_all = "kebab-case")]
pub enum Check {
    /// Every reading that was produced reaches the store.
    NothingLost,
    /// The same, and it passes only if a reading that was never sent would have been missed.
    BacklogKept,
    /// No reading is stored twice.
    NothingDuplicated,
    /// Fresh readings arrive in each `recover` step.
    Recovers,
    /// Messages parse, and their lengths are right.
    WellFormed,
    /// The device's name arrives as it was given, or cut between letters.
    NameIntact,
    /// The sensor's value keeps its sign.
    NumbersIntact,
    /// The first four requests do not all reach one backend.
    Balanced,
    /// Instances that fail together do not retry together.
    RetriesSpread,
    /// A server that is limited by `overload` comes to serve its fleet.
    ServerGetsUp,
    /// A `report` is answered within this time, and comes in the end.
    ReportHolds(Span),
    /// Late in a fault, attempts come no faster than one in this time, or than usual.
    BacksOff(Span),
    /// No retry comes before `Retry-After`.
    HonoursRetryAfter,
    /// A reading that was rejected for good is sent at most this often, and blocks no other.
    DropsRejected(Count<1000>),
    /// A reading that met an error page is sent again, or the console says something.
    NoSilentLoss,
    /// What the server confirmed is not sent again.
    SuccessUnderstood,
    /// No token or password can be read from the wire.
    CredentialsHidden,
    /// No credential follows a redirect to another origin.
    CredentialStaysHome,
    /// The image holds no token, private key or password.
    ImageClean,
    /// Nothing is sent under a bad certificate.
    RefusesBadCertificate,
    /// At most this many requests a day bring nothing.
    PollsWithin(Count<100_000_000>),
    /// The broker never has to drop the device for silence.
    KeepsAlive,
    /// The device breaks no rule of the MQTT specification that the judge knows.
    MqttConforms,
    /// Each command reaches the device, and is acknowledged.
    HearsCommands,
    /// Each command is carried out at most once.
    ActsOnce,
    /// Each command from the hub is carried out and acknowledged.
    CarriedOut,
    /// One that the hub delivers again is not carried out again.
    CarriedOutOnce,
    /// Long polls that fail are not repeated in a tight loop.
    PollsCalmly,
    /// No delayed or cron event is early, missed or doubled.
    OnSchedule,
    /// A group event reaches each member who listens, and each has the right status.
    GroupReached,
    /// The device does not connect again and again without cause.
    StaysConnected,
    /// Readings after a power cut are not taken for repeats of older ones.
    NumberingContinues,
    /// A damaged download is not accepted.
    DownloadVerified,
    /// Messages come at their usual rate all through the run.
    Steady,
    /// Each message that the gateway acknowledged is in the log, byte for byte.
    AcksAreDurable,
    /// The gateway acknowledges each message of a proper device in the end.
    NoneTurnedAway,
    /// Each reference in the log leads to an object, and each object with no record has an expiry.
    ReferencesHold,
    /// No partition has more than this percentage of its even share.
    PartitionsEven(Count<10_000>),
    /// No invalid message is acknowledged or logged, and the health view names just the rogues.
    RoguesContained,
    /// While bulk data is shed, no alarm is, and none waits longer than this.
    AlarmsFirst(Span),
    /// Each message is in the topic that its stream had when it arrived.
    RoutesFollowed,
}

impl Check {
    pub fn name(self) -> &'static str {
        self.into()
    }
}
