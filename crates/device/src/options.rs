use core::time::Duration;

use crate::{Defect, Defects};

/// How the device behaves. Every shell reads these from words of the form `key=value`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Options {
    pub transport: Transport,
    pub method: Method,
    /// Between readings. Must not be zero.
    pub interval: Duration,
    /// For a connection to open, and for the next part of an answer.
    pub timeout: Duration,
    /// Whether an HTTP connection is used again.
    pub keep_alive: bool,
    pub temp: Temp,
    /// Bytes of filler in each reading's body.
    pub padding: u32,
    /// Seconds of uptime at boot.
    pub uptime: u32,
    pub mqtt_version: MqttVersion,
    pub qos: Qos,
    /// Whether the broker keeps the session between connections.
    pub persistent_session: bool,
    /// Whether the broker announces a connection that it has lost.
    pub will: bool,
    /// In seconds. Zero turns pings off.
    pub mqtt_keep_alive: u16,
    pub auth: Auth,
    /// The shell's business: the core sees only the bytes inside.
    pub tls: bool,
    pub commands: Commands,
    /// Between polls for commands. Must not be zero.
    pub poll_interval: Duration,
    /// Whether an update is fetched once after boot.
    pub download: bool,
    pub follows_redirects: bool,
    pub defects: Defects,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transport {
    Http,
    Mqtt,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// To the collection, with a request key.
    Post,
    /// To the reading's own number.
    Put,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Temp {
    Wandering,
    /// In hundredths of a degree.
    Fixed(i32),
    /// Every read of the sensor fails.
    Failed,
}

/// Numbered as the protocol level in CONNECT.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MqttVersion {
    V3 = 4,
    V5 = 5,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Qos {
    AtMostOnce = 0,
    AtLeastOnce = 1,
    ExactlyOnce = 2,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Auth {
    None,
    Login,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Commands {
    None,
    Poll,
    Subscribe,
    /// A long poll or a subscription, and an OK for each command.
    Hub,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum OptionError<'a> {
    #[error("unknown option {0:?}")]
    Unknown(&'a str),
    #[error("bad option {word:?}: expected {expected}")]
    BadValue { word: &'a str, expected: &'static str },
}

impl Default for Options {
    fn default() -> Self {
        Self {
            transport: Transport::Http,
            method: Method::Post,
            interval: Duration::from_secs(60),
            timeout: Duration::from_secs(10),
            keep_alive: false,
            temp: Temp::Wandering,
            padding: 0,
            uptime: 0,
            mqtt_version: MqttVersion::V3,
            qos: Qos::AtLeastOnce,
            persistent_session: false,
            will: false,
            mqtt_keep_alive: 60,
            auth: Auth::None,
            tls: false,
            commands: Commands::None,
            poll_interval: Duration::from_secs(10),
            download: false,
            follows_redirects: false,
            defects: Defects::default(),
        }
    }
}

impl Options {
    /// A later word overrides an earlier one, except that defects add up.
    pub fn parse<'a>(words: impl IntoIterator<Item = &'a str>) -> Result<Self, OptionError<'a>> {
        let mut options = Self::default();
        words.into_iter().try_for_each(|word| options.set(word))?;
        Ok(options)
    }

    fn set<'a>(&mut self, word: &'a str) -> Result<(), OptionError<'a>> {
        let (key, value) = word.split_once('=').unwrap_or((word, ""));
        let expected = |expected| OptionError::BadValue { word, expected };
        let period = || {
            duration(value)
                .filter(|period| !period.is_zero())
                .ok_or(expected("a whole number above zero, then ms, s, m or h"))
        };
        let switch = || choose(value, [("yes", true), ("no", false)]).ok_or(expected("yes or no"));
        match key {
            "transport" => {
                let choices = [("http", Transport::Http), ("mqtt", Transport::Mqtt)];
                self.transport = choose(value, choices).ok_or(expected("http or mqtt"))?;
            }
            "method" => {
                let choices = [("post", Method::Post), ("put", Method::Put)];
                self.method = choose(value, choices).ok_or(expected("post or put"))?;
            }
            "interval" => self.interval = period()?,
            "timeout" => self.timeout = period()?,
            "keep-alive" => self.keep_alive = switch()?,
            "temp" if value == "failed" => self.temp = Temp::Failed,
            "temp" => {
                self.temp =
                    Temp::Fixed(value.parse().or(Err(expected("whole hundredths, or failed")))?);
            }
            "padding" => {
                let bytes = value.parse().ok().filter(|&bytes| bytes <= 256 * 1_024);
                self.padding = bytes.ok_or(expected("bytes, up to 262144"))?;
            }
            "uptime" => self.uptime = value.parse().or(Err(expected("whole seconds")))?,
            "qos" => {
                let choices =
                    [("0", Qos::AtMostOnce), ("1", Qos::AtLeastOnce), ("2", Qos::ExactlyOnce)];
                self.qos = choose(value, choices).ok_or(expected("0, 1 or 2"))?;
            }
            "mqtt-version" => {
                let choices = [("3", MqttVersion::V3), ("5", MqttVersion::V5)];
                self.mqtt_version = choose(value, choices).ok_or(expected("3 or 5"))?;
            }
            "session" => {
                let choices = [("clean", false), ("persistent", true)];
                self.persistent_session =
                    choose(value, choices).ok_or(expected("clean or persistent"))?;
            }
            "will" => self.will = switch()?,
            "mqtt-keep-alive" => {
                self.mqtt_keep_alive = duration(value)
                    .filter(|period| period.subsec_millis() == 0)
                    .and_then(|period| period.as_secs().try_into().ok())
                    .ok_or(expected("whole seconds from 0s to 65535s"))?;
            }
            "auth" => {
                let choices = [("none", Auth::None), ("login", Auth::Login)];
                self.auth = choose(value, choices).ok_or(expected("none or login"))?;
            }
            "tls" => self.tls = switch()?,
            "commands" => {
                let choices = [
                    ("none", Commands::None),
                    ("poll", Commands::Poll),
                    ("subscribe", Commands::Subscribe),
                    ("hub", Commands::Hub),
                ];
                self.commands =
                    choose(value, choices).ok_or(expected("none, poll, subscribe or hub"))?;
            }
            "poll-interval" => self.poll_interval = period()?,
            "download" => self.download = switch()?,
            "redirects" => {
                let choices = [("refuse", false), ("follow", true)];
                self.follows_redirects =
                    choose(value, choices).ok_or(expected("refuse or follow"))?;
            }
            "defect" => {
                let choices = Defect::ALL.iter().map(|&defect| (defect.name(), defect));
                self.defects.insert(choose(value, choices).ok_or(expected("a defect's name"))?);
            }
            _ => return Err(OptionError::Unknown(word)),
        }
        Ok(())
    }
}

fn choose<T>(value: &str, choices: impl IntoIterator<Item = (&'static str, T)>) -> Option<T> {
    choices.into_iter().find_map(|(name, choice)| (name == value).then_some(choice))
}

fn duration(text: &str) -> Option<Duration> {
    let (count, unit) = text.split_at(text.find(|letter: char| !letter.is_ascii_digit())?);
    let unit = choose(unit, [("ms", 1), ("s", 1_000), ("m", 60_000), ("h", 3_600_000)])?;
    Some(Duration::from_millis(count.parse::<u64>().ok()?.checked_mul(unit)?))
}
