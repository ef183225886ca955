use schemars::JsonSchema;
use serde::Deserialize;

/// What a device must have or do for a scenario to apply. It prints as the reason for a skip.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "kebab-case")]
pub enum Need {
    #[strum(to_string = "the device sends no readings over HTTP")]
    Http,
    #[strum(to_string = "the device does not speak MQTT")]
    Mqtt,
    #[strum(to_string = "the device does not use TLS")]
    Tls,
    #[strum(to_string = "the device gets no answers: it publishes at QoS 0")]
    Acknowledged,
    #[strum(to_string = "the device holds no connection open between readings")]
    HeldConnection,
    #[strum(to_string = "the device subscribes to nothing")]
    Subscription,
    #[strum(to_string = "the device has no persistent session with a subscription at QoS 1 or 2")]
    PersistentSession,
    #[strum(
        to_string = "the device does not log in for a token; `login` in the profile says how it would"
    )]
    Token,
    #[strum(to_string = "the device shows no token or password")]
    Credential,
    #[strum(to_string = "the name in GRABLI_DEVICE_NAME does not arrive in the device's readings")]
    Name,
    #[strum(to_string = "the profile has no `sensor`, which says how to feed the device a value")]
    Sensor,
    #[strum(
        to_string = "the profile has no `console.command`, which shows that a command was carried out"
    )]
    CommandConsole,
    #[strum(
        to_string = "the device is not seen to take and acknowledge commands; see `commands` in the profile"
    )]
    Commands,
    #[strum(
        to_string = "the profile has no `commands.acted`, which shows that a command was carried out"
    )]
    Acts,
    #[strum(to_string = "the device holds no long poll")]
    LongPoll,
    #[strum(
        to_string = "the device was not seen to accept a download; see `download` in the profile"
    )]
    Download,
    #[strum(to_string = "the device's messages are too small to fill its send buffer")]
    BigMessages,
    #[strum(to_string = "only an emulated board's frames pass through the testbed")]
    Firmware,
    #[strum(to_string = "the device looks up no name in the testbed's DNS")]
    Dns,
    #[strum(
        to_string = "there is no image to search; `device.ships` in the profile names its files"
    )]
    Image,
    #[strum(to_string = "there is only one real board, and this takes several devices")]
    Instances,
    #[strum(to_string = "the profile has no `device.reset`, so the board cannot be restarted")]
    Power,
}
