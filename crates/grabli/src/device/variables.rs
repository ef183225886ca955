//! What a device is told: as its environment, and as `${NAME}` in a profile's templates.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use grabli_scenario::profile::SensorValues;
use grabli_scenario::{InputError, Source};
use regex::{Captures, Regex};

use super::Unit;
use crate::Session;

static REFERENCE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\$\{(\w+)\}").expect("the pattern is a constant"));

pub(super) const DEVICE_ID: &str = "GRABLI_DEVICE_ID";
pub(super) const DEVICE_NAME: &str = "GRABLI_DEVICE_NAME";
pub(super) const ENTROPY: &str = "GRABLI_ENTROPY";
pub(super) const CA_PEM: &str = "GRABLI_CA_PEM";
pub(super) const CA_FILE: &str = "GRABLI_CA_FILE";
pub(super) const STATE_DIR: &str = "GRABLI_STATE_DIR";
const NAMES: [&str; 15] = [
    "GRABLI_HTTP_URL",
    "GRABLI_HTTPS_URL",
    "GRABLI_HTTP_HOST",
    "GRABLI_HTTP_PORT",
    "GRABLI_HTTPS_PORT",
    "GRABLI_MQTT_HOST",
    "GRABLI_MQTT_PORT",
    "GRABLI_MQTTS_PORT",
    CA_FILE,
    CA_PEM,
    DEVICE_ID,
    DEVICE_NAME,
    "GRABLI_SENSOR",
    ENTROPY,
    STATE_DIR,
];

#[derive(Clone, Default)]
pub(crate) struct Variables(pub BTreeMap<String, String>);

impl Variables {
    pub(super) fn of(session: &Session, unit: &Unit, entropy: &[u8]) -> Self {
        // A certificate for an address is rare in the field, so TLS gets a name.
        let ([http, https, mqtt], ports) = match unit.addresses()[..] {
            [a, b, c, d] => {
                (["127.0.0.1", "localhost", "127.0.0.1"], [a, b, c, d].map(|it| it.port()))
            }
            _ => {
                (["api.grabli.test", "api.grabli.test", "mqtt.grabli.test"], [80, 443, 1883, 8883])
            }
        };
        let [http_port, https_port, mqtt_port, mqtts_port] = ports.map(|port| port.to_string());
        let path = |name: &str| unit.file(name).display().to_string();
        let values: [String; NAMES.len()] = [
            format!("http://{http}:{http_port}"),
            format!("https://{https}:{https_port}"),
            http.into(),
            http_port,
            https_port,
            mqtt.into(),
            mqtt_port,
            mqtts_port,
            path("ca.pem"),
            session.authority.ca_pem().into(),
            unit.id.clone(),
            unit.name.clone(),
            SensorValues::value(session.profile.sensor.as_ref(), unit.sensor).into(),
            hex::encode(entropy),
            path("state"),
        ];
        Self(NAMES.map(String::from).into_iter().zip(values).collect())
    }

    /// A name that is not one of these stays as it is, for whoever reads the text next.
    pub(crate) fn fill(&self, template: &str) -> String {
        let value = |found: &Captures<'_>| {
            self.0.get(&found[1]).cloned().unwrap_or_else(|| found[0].into())
        };
        REFERENCE.replace_all(template, value).into_owned()
    }

    /// Refuses a `${GRABLI_...}` that there is none of.
    pub(super) fn check(template: &str, source: &Source) -> Result<(), InputError> {
        let mut names = REFERENCE.captures_iter(template).map(|found| found.extract::<1>().1[0]);
        match names.find(|name| name.to_uppercase().starts_with("GRABLI_") && !NAMES.contains(name))
        {
            None => Ok(()),
            Some(name) => {
                let known = NAMES.map(str::to_lowercase);
                let near = grabli_scenario::near(name, known.iter().map(String::as_str));
                let error = source
                    .error_at(&[&format!("{{{name}}}")], format!("there is no variable `{name}`"));
                Err(error.help(format!(
                    "did you mean `{}`?",
                    near.first().unwrap_or(&NAMES[0]).to_uppercase()
                )))
            }
        }
    }
}

pub(super) fn mentions(template: &str, name: &str) -> bool {
    template.contains(&format!("${{{name}}}"))
}
