use std::time::Duration;

use grabli_wire::mqtt::{Qos, Version};

use crate::{Field, Telemetry};

/// What a clean run showed of a device.
#[derive(Clone, Debug, Default)]
pub struct Habits {
    /// The profile's description, with its gaps filled in.
    pub telemetry: Telemetry,
    /// The usual pause between messages, or between bursts of them.
    pub interval: Duration,
    pub readings_per_day: f64,
    /// Those that carry readings.
    pub messages_per_day: f64,
    /// HTTP requests and MQTT packets of every kind.
    pub requests_per_day: f64,
    pub bytes_per_day: f64,
    /// How soon a failed message came again.
    pub first_retry: Option<Duration>,
    pub largest_message: usize,
    /// The paths and topics of telemetry, one example of each.
    pub targets: Vec<String>,
    /// Whether a status is taken for the readings, for want of anything else.
    pub counts_statuses: bool,

    pub http: bool,
    pub mqtt: Option<Version>,
    pub tls: bool,
    /// The highest that it publishes at.
    pub qos: Qos,
    /// Whether one connection carries reading after reading.
    pub holds_connection: bool,
    pub persistent_session: bool,
    pub subscription: Option<(String, Qos)>,
    pub polling: Option<crate::Polling>,
    /// Whether it PUTs each reading to a path of its own.
    pub own_paths: bool,
    /// Whether it logs in and then shows the token that it got.
    pub uses_token: bool,
    pub shows_credential: bool,
    pub downloads: bool,
    pub looks_up_names: bool,
    /// Where the name that the device was given arrives.
    pub name_field: Option<Field>,
}

impl Habits {
    /// How long the device may take to do something, given that it is in no hurry.
    pub fn patience(&self, at_least: Duration) -> Duration {
        at_least.max(5 * self.interval)
    }
}
