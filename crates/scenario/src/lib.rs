//! Turns YAML into checked types: the scenarios, and the profile that describes a user's device.

mod catalogue;
mod check;
mod error;
mod fault;
mod need;
mod pipeline;
pub mod profile;
mod scenario;
mod source;
mod step;
mod values;

pub use catalogue::{Catalogue, Entry, Suite};
pub use check::Check;
pub use error::{InputError, near};
pub use fault::{Effect, Framing, HeaderCase, Point, Server, Traffic, Window};
pub use need::Need;
pub use pipeline::{GatewaySetup, GatewayStep, RouteStep, SendStep, Sink, Store, Transport};
pub use profile::Profile;
pub use scenario::{
    Balancer, Defaults, DeviceKind, Expected, Params, Reproduce, Scenario, ScenarioId, Subject,
    Variant,
};
pub use source::Source;
pub use step::{
    BootStep, BroadcastStep, CommandStep, FleetStep, HubSetup, Jitter, PowerCut, PublishStep,
    ReportStep, ReportStyle, Step, Wait,
};
pub use values::{Chance, Pattern, Span, Status};
