//! One typed record of a run, in device time. The tap and the runner write it; the judge and the
//! reports read nothing else.

mod connection;
mod exchange;
mod habits;
mod hub;
mod identity;
mod pipeline;
mod reading;
mod run;
mod telemetry;

pub use connection::{Certificate, Connection, ConnectionNo, Ending, Handshake, Segment, Tls};
pub use exchange::{Answer, Ask, Exchange, ExchangeNo, Purpose};
pub use grabli_link::DeviceTime;
pub use habits::Habits;
pub use hub::{
    Confirmation, DeliveryStatus, Handover, HubLog, Listener, Polling, Publication, ReadBack,
    Timing,
};
pub use identity::{Identity, Mark, ReadingKey, Stream, channel_of};
pub use pipeline::{
    Attempt, Conduct, Contents, DataStream, Digest, Heard, LogRecord, PipelineLog, Reroute, Sent,
};
pub use reading::{Field, Format, Malformed, Message, Reading};
pub use run::{
    Boot, BootNo, Command, Fault, FaultNo, History, Instance, Line, Probe, Push, Recovery, Row,
    Sensor, Setup, Shipped,
};
pub use telemetry::Telemetry;
