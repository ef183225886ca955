//! The vocabulary of faults. Each verb has its own keys, and those of a [`Window`].

use std::fmt;
use std::time::Duration;

use grabli_history::Certificate;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::Need;
use crate::values::{Chance, Count, Span, Status};

/// When a fault bites, and on what.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Window {
    pub on: Option<Traffic>,
    pub lasting: Option<Span>,
    pub intervals: Option<Count<1000>>,
    pub attempts: Option<u32>,
    pub after: u32,
    pub chance: Option<Chance>,
    pub matching: Option<String>,
    pub background: bool,
    pub only_if: Option<Need>,
}

impl Window {
    /// For a device with this interval between readings.
    pub fn fitted(self, interval: Duration) -> Self {
        let least = self.intervals.map(|count| interval.saturating_mul(count.0));
        Self { lasting: self.lasting.map(|span| span.0).max(least).map(Span), ..self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Traffic {
    /// Every request and packet.
    Any,
    /// Messages that carry readings.
    Readings,
    /// The first reading met, whenever it comes again.
    OneReading,
    Login,
    Download,
    /// MQTT's CONNECT.
    Connect,
    Subscribe,
    Ping,
    /// A request for commands.
    Poll,
    /// A command from the hub, on its way to the device.
    Command,
    /// The acknowledgement of a command.
    Ok,
}

/// A place in an exchange.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "kebab-case")]
pub enum Point {
    /// As soon as the connection is open.
    #[strum(to_string = "at connect")]
    Connect,
    /// The server never gets the request.
    #[strum(to_string = "before the server")]
    Request,
    /// The server has acted, and none of its reply arrives.
    #[default]
    #[strum(to_string = "before the reply")]
    Reply,
    /// Half of the reply's body arrives.
    #[strum(to_string = "in the middle of the reply")]
    MidReply,
    /// All of the reply arrives.
    #[strum(to_string = "after the reply")]
    AfterReply,
    /// This many bytes of the reply arrive.
    #[strum(to_string = "at byte {0} of the reply")]
    Byte(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "kebab-case")]
pub enum Framing {
    #[strum(to_string = "in chunks")]
    Chunked,
    #[strum(to_string = "with no length, ended by a close")]
    UntilClose,
    #[strum(to_string = "as 204 with no body")]
    NoBody,
    #[strum(to_string = "and hold the connection open")]
    HeldOpen,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum HeaderCase {
    Lower,
    Upper,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "kebab-case")]
pub enum Server {
    #[strum(to_string = "one backend")]
    Backend,
    #[strum(to_string = "the broker")]
    Broker,
}

/// Makes [`Effect`], and for each verb the struct that YAML is read into. serde's `flatten` would
/// do the same, but loses unknown keys and line numbers.
macro_rules! faults {
    ($($(#[doc = $doc:literal])* $verb:ident { $($(#[doc = $about:literal])* $(@$default:ident)? $key:ident: $kind:ty,)* })*) => {
        #[derive(Clone, Debug, PartialEq)]
        pub enum Effect {
            $($(#[doc = $doc])* $verb { $($key: $kind,)* },)*
        }

        pub(crate) mod verbs {
            use super::*;
            $(
                $(#[doc = $doc])*
                #[derive(Clone, Debug, Deserialize, JsonSchema)]
                #[serde(deny_unknown_fields)]
                pub struct $verb {
                    $($(#[doc = $about])* $(#[serde($default)])? $key: $kind,)*
                    /// What it bites. The default depends on the verb.
                    on: Option<Traffic>,
                    /// How long it lasts from its first bite.
                    #[serde(rename = "for")]
                    lasting: Option<Span>,
                    /// `for` is at least this many of the device's intervals between readings.
                    intervals: Option<Count<1000>>,
                    /// It lasts until it has bitten this often.
                    attempts: Option<Count<100_000>>,
                    /// How many messages it lets pass first.
                    after: Option<Count<100_000>>,
                    /// The seeded chance that it bites a message.
                    chance: Option<Chance>,
                    /// It bites only where the path or topic has this text.
                    matching: Option<String>,
                    /// The next steps do not wait for it. It ends at the next `recover`.
                    #[serde(default)]
                    background: bool,
                    /// The step is left out for a device that lacks this.
                    #[serde(rename = "if")]
                    only_if: Option<Need>,
                }

                impl $verb {
                    pub(crate) fn parts(&self) -> (Effect, Window) {
                        let Self { $($key,)* on, lasting, intervals, attempts, after, chance, matching, background, only_if } = self.clone();
                        let (attempts, after) = (attempts.map(|it| it.0), after.map_or(0, |it| it.0));
                        (Effect::$verb { $($key,)* }, Window { on, lasting, intervals, attempts, after, chance, matching, background, only_if })
                    }
                }
            )*
        }
    };
}

faults! {
    /// The server answers with this status, and stores nothing.
    Reply {
        status: Status,
        /// Sent as `Retry-After`.
        retry_after: Option<Span>,
        /// `Retry-After` is a date.
        @default as_date: bool,
        /// `Retry-After` is raised to twice what the device would wait by itself.
        @default outlast: bool,
        /// A redirect leads to another origin.
        @default elsewhere: bool,
    }
    /// HTTP gets nginx's own 502. MQTT connections are reset.
    Down {}
    /// The broker answers CONNECT with "server unavailable".
    Refuse {}
    /// The connection is reset.
    Cut {
        @default at: Point,
        /// It ends with FIN instead.
        @default gently: bool,
    }
    /// The connection carries nothing more, with no FIN or RST.
    Silence { @default at: Point, }
    /// One answer is lost, and the connection goes on.
    Withhold {}
    /// The OK for a command is taken, and never reaches the hub.
    Lose {}
    /// The proxy ends with 504 a poll that has been idle for this long.
    TimeOut { idle: Span, }
    /// The answer comes late.
    Delay { by: Span, }
    /// The server takes nothing until the fault ends, and then all that waited.
    Pause {}
    /// One byte of the reply's body is flipped.
    Corrupt {}
    /// An HTTP reply says the same in another form.
    Reshape {
        framing: Option<Framing>,
        header_case: Option<HeaderCase>,
        /// The body is padded with this many spaces.
        padding: Option<Count<1_000_000>>,
    }
    /// Answers arrive in pieces, 1 ms apart.
    Split { bytes: Count<1_000_000>, }
    /// MQTT packets wait for each other, and arrive together.
    Merge { within: Span, }
    /// Answers arrive at this rate.
    Throttle { bytes_per_second: Count<1_000_000_000>, }
    /// The server stops reading for a while, so that the device's send buffer fills.
    Stall { by: Span, }
    /// The server can do only so much. When its queue overflows it falls, and all that waits gets 502.
    Overload { per_second: Count<1_000_000>, queue: Count<1_000_000>, restart: Span, }
    /// TLS presents this certificate.
    Present { certificate: Certificate, }
    /// An emulated board's frames are lost, late or out of order.
    Network {
        @default loss: Chance,
        @default delay: Span,
        @default jitter: Span,
        bytes_per_second: Option<Count<1_000_000_000>>,
    }
    /// A server gets SIGKILL, and starts again when the fault ends.
    Kill { server: Server, }
}

impl Effect {
    /// Whether a correct device carries on as if nothing had happened.
    pub fn is_benign(&self) -> bool {
        match self {
            Self::Present { certificate } => certificate.is_valid(),
            Self::Reshape { .. }
            | Self::Split { .. }
            | Self::Merge { .. }
            | Self::Throttle { .. } => true,
            _ => false,
        }
    }

    pub fn default_traffic(&self) -> Traffic {
        match self {
            Self::Refuse {} | Self::Kill { server: Server::Broker } => Traffic::Connect,
            Self::Corrupt {} => Traffic::Download,
            Self::Lose {} => Traffic::Ok,
            Self::TimeOut { .. } => Traffic::Poll,
            Self::Reply { .. } | Self::Cut { .. } | Self::Silence { .. } | Self::Withhold {} => {
                Traffic::Readings
            }
            Self::Delay { .. } | Self::Reshape { .. } => Traffic::Readings,
            _ => Traffic::Any,
        }
    }
}

impl fmt::Display for Effect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Reply { status, retry_after, as_date, elsewhere, .. } => {
                write!(f, "answer {}", status.0)?;
                match retry_after {
                    Some(_) if *as_date => f.write_str(" with Retry-After as a date"),
                    Some(_) => f.write_str(" with Retry-After"),
                    None if *elsewhere => f.write_str(" to another origin"),
                    None => Ok(()),
                }
            }
            Self::Down {} => f.write_str("take the server down"),
            Self::Refuse {} => f.write_str("refuse CONNECT"),
            Self::Cut { at, gently: true } => write!(f, "close the connection {at}"),
            Self::Cut { at, gently: false } => write!(f, "reset the connection {at}"),
            Self::Silence { at } => write!(f, "go silent {at}"),
            Self::Withhold {} => f.write_str("withhold the answer"),
            Self::Lose {} => f.write_str("lose the OK"),
            Self::TimeOut { idle } => write!(f, "end a poll with 504 after {idle}"),
            Self::Delay { by } => write!(f, "delay the answer by {by}"),
            Self::Pause {} => f.write_str("pause the server"),
            Self::Corrupt {} => f.write_str("flip a byte of the reply"),
            Self::Reshape { framing, header_case, padding } => {
                f.write_str("reply")?;
                framing.iter().try_for_each(|framing| write!(f, " {framing}"))?;
                header_case
                    .iter()
                    .try_for_each(|case| write!(f, " with {case}-case header names"))?;
                padding.iter().try_for_each(|bytes| write!(f, " with {} bytes of padding", bytes.0))
            }
            Self::Split { bytes } => write!(f, "split answers into {}-byte pieces", bytes.0),
            Self::Merge { .. } => f.write_str("merge packets"),
            Self::Throttle { bytes_per_second } => {
                write!(f, "answer at {} B/s", bytes_per_second.0)
            }
            Self::Stall { by } => write!(f, "stop reading for {by}"),
            Self::Overload { per_second, queue, .. } => {
                write!(f, "serve {} a second, and fall when {} wait", per_second.0, queue.0)
            }
            Self::Present { certificate } => write!(f, "present {certificate}"),
            Self::Network { loss, .. } => {
                write!(f, "delay frames and lose {}%", (loss.0 * 100.0).round())
            }
            Self::Kill { server } => write!(f, "kill {server}"),
        }
    }
}
