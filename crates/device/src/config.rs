use core::time::Duration;

use crate::random::Random;
use crate::{Auth, Commands, Defect, Options, Qos, Transport};

/// What one device is, and how it behaves.
#[derive(Clone, Copy)]
pub struct Config<'a> {
    pub(crate) options: Options,
    pub(crate) id: &'a str,
    pub(crate) name: &'a str,
    pub(crate) host: &'a str,
    pub(crate) secret: [u8; 16],
    pub(crate) compiled_token: &'a str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ConfigError {
    #[error("the device id must be 1 to 64 of these: ASCII letters, digits, and - _ . :")]
    Id,
    #[error("the server's name must be visible ASCII")]
    Host,
    #[error("the compiled token must be visible ASCII")]
    Token,
    #[error("interval and poll-interval must be at least 1ms")]
    Interval,
    #[error("auth=login, commands=poll and download=yes need transport=http")]
    NeedsHttp,
    #[error("commands=subscribe needs transport=mqtt")]
    NeedsMqtt,
}

impl<'a> Config<'a> {
    /// `host` is the value of the `Host` header. The login secret is derived from the id until
    /// [`with_secret`](Self::with_secret) gives a real one.
    pub fn new(
        options: Options,
        id: &'a str,
        name: &'a str,
        host: &'a str,
    ) -> Result<Self, ConfigError> {
        // The id goes unescaped into paths, headers and topics.
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.:".contains(&byte);
        if !(1..=64).contains(&id.len()) || !id.bytes().all(is_plain) {
            return Err(ConfigError::Id);
        }
        if !fits_a_header(host.as_bytes()) {
            return Err(ConfigError::Host);
        }
        if options.interval.min(options.poll_interval).as_millis() == 0 {
            return Err(ConfigError::Interval);
        }
        match (options.transport, options.auth, options.commands) {
            (Transport::Http, _, Commands::Subscribe) => return Err(ConfigError::NeedsMqtt),
            (Transport::Mqtt, Auth::Login, _) | (Transport::Mqtt, _, Commands::Poll) => {
                return Err(ConfigError::NeedsHttp);
            }
            (Transport::Mqtt, ..) if options.download => return Err(ConfigError::NeedsHttp),
            _ => {}
        }
        let mut random = Random::seeded(id.as_bytes());
        let secret = core::array::from_fn(|_| random.next() as u8);
        Ok(Self { options, id, name, host, secret, compiled_token: "" })
    }

    /// What the device shows to log in.
    pub fn with_secret(self, secret: [u8; 16]) -> Self {
        Self { secret, ..self }
    }

    /// The token of [`Defect::CompiledToken`].
    pub fn with_compiled_token(self, compiled_token: &'a str) -> Result<Self, ConfigError> {
        if !fits_a_header(compiled_token.as_bytes()) {
            return Err(ConfigError::Token);
        }
        Ok(Self { compiled_token, ..self })
    }

    pub(crate) fn has(&self, defect: Defect) -> bool {
        self.options.defects.has(defect)
    }

    pub(crate) fn timeout(&self) -> Duration {
        if self.has(Defect::NoTimeout) { Duration::MAX } else { self.options.timeout }
    }

    pub(crate) fn qos(&self) -> Qos {
        if self.has(Defect::MqttFireAndForget) { Qos::AtMostOnce } else { self.options.qos }
    }
}

pub(crate) fn fits_a_header(text: &[u8]) -> bool {
    text.iter().all(u8::is_ascii_graphic)
}
