use grabli_history::Sensor;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::fault::verbs;
use crate::values::{Count, Span};
use crate::{Effect, GatewayStep, RouteStep, SendStep, Sink, Window};

macro_rules! steps {
    ({ $($plain:tt)* } faults: $($verb:ident)*) => {
        #[derive(Clone, Debug, Deserialize, JsonSchema)]
        #[serde(rename_all = "kebab-case", deny_unknown_fields)]
        pub enum Step {
            $($plain)*
            $($verb(verbs::$verb),)*
        }

        impl Step {
            pub fn fault(&self) -> Option<(Effect, Window)> {
                match self {
                    $(Self::$verb(verb) => Some(verb.parts()),)*
                    _ => None,
                }
            }
        }
    };
}

steps! {
    {
        /// Powers the devices on, or off and on. A scenario that starts otherwise boots one.
        Boot(BootStep),
        /// Cuts the power, and brings it back at once.
        PowerCut(PowerCut),
        Wait(Wait),
        /// Ends every fault, and gives the device time to catch up.
        Recover(Recover),
        /// Resets the device's connections once.
        Disconnect,
        /// Gives the server a new address in DNS. The old one goes dead.
        MoveServer,
        /// Publishes to a topic that the device subscribed to.
        Command(CommandStep),
        /// Starts the hub anew, set up like this.
        Hub(HubSetup),
        /// Ends the hub and all that it holds, and starts it again at once.
        RestartHub,
        /// Gives the hub a command for the device.
        Publish(PublishStep),
        /// Gives the hub one event for a group: the device, and a crowd of the testbed's own.
        Broadcast(BroadcastStep),
        /// Stops cron events, and waits until all that was published is confirmed or has expired.
        AwaitOutcome,
        /// How long the tokens that are issued from now on last.
        TokenLifetime(Span),
        RevokeTokens,
        /// Replays the first token that could be read from the wire, and tries a forged one.
        Eavesdrop,
        /// Boots many instances of the reference device's core, in place of the device.
        Fleet(FleetStep),
        /// Asks the cloud for a report, which takes a chain of three services of 2 s each.
        Report(ReportStep),
        /// Starts the ingest gateway on an empty log, in place of the device. It comes first.
        Gateway(GatewayStep),
        /// Devices of the testbed's own begin to send to the gateway. The next step does not wait.
        Send(SendStep),
        /// The gateway's connections to this server stay open, and carry nothing.
        Freeze(Sink),
        Thaw,
        /// Ends the gateway and all that it holds, and starts another at once.
        KillGateway,
        /// Sends a stream to another topic.
        Route(RouteStep),
        /// Thaws the servers, lets the senders finish, and reads Kafka and S3.
        ReadBack,
    }
    faults: Reply Down Refuse Cut Silence Withhold Lose TimeOut Delay Pause Corrupt Reshape Split Merge Throttle
        Stall Overload Present Network Kill
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct BootStep {
    /// How many devices boot at the same moment.
    pub instances: Option<Count<16>>,
    /// Cut between letters, where the firmware has less room.
    pub name: Option<String>,
    pub sensor: Sensor,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct PowerCut {
    /// A firewall goes on tracking the open connections, and drops SYNs from their ports.
    pub hold_ports: bool,
}

/// Waits for all that is named.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Wait {
    /// This many more messages of each device reach the store.
    pub stored: Option<Count<1_000_000>>,
    /// This many more are sent, whatever comes of them.
    pub sent: Option<Count<1_000_000>>,
    pub time: Option<Span>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Recover {
    /// By default `$recovery`. A device gets five of its intervals if that is longer.
    pub within: Option<Span>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct CommandStep {
    pub retain: bool,
    /// The body is padded to this size.
    pub bytes: Option<Count<4_000_000>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum HubSetup {
    #[default]
    Durable,
    /// A restart forgets everything.
    InMemory,
    /// A command counts as confirmed once it is sent.
    ConfirmsOnSend,
    /// An event is only for those who are listening at the time.
    SkipsOffline,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct PublishStep {
    pub delay: Option<Span>,
    /// As the cron expression `*/N * * * *`.
    pub every_minutes: Option<Count<59>>,
    /// It waits until the hub holds no poll of the device's.
    pub between_polls: bool,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct BroadcastStep {
    /// With the device.
    pub members: Count<5_000>,
    /// How many of them come online a minute late.
    pub late: Option<Count<5_000>>,
    /// How many never come online.
    pub gone: Option<Count<5_000>>,
    /// How many get the event, and never confirm it.
    pub mute: Option<Count<5_000>>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FleetStep {
    pub devices: Count<200_000>,
    pub jitter: Jitter,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Jitter {
    Full,
    None,
    SharedSeed,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReportStep {
    pub style: ReportStyle,
    /// The middle service is stopped for this long.
    pub outage: Option<Span>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ReportStyle {
    Sync,
    Async,
}
