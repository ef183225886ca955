use std::{env, fs};

use anyhow::{Context, Result, anyhow};
use grabli_device::{Config, Options, Transport};

use crate::tls::Tls;

pub(crate) struct Settings {
    options: Options,
    id: String,
    name: String,
    token: String,
    pub(crate) server: Server,
}

pub(crate) struct Server {
    /// `host:port`
    authority: String,
    pub(crate) host: String,
    pub(crate) port: u16,
    pub(crate) tls: Option<Tls>,
}

impl Settings {
    pub(crate) fn read() -> Result<Self> {
        let arguments: Vec<_> =
            env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()).collect();
        let (mut words, mut token) = (Vec::new(), String::new());
        for word in &arguments {
            match word.strip_prefix("token-file=") {
                Some(path) => {
                    token = fs::read_to_string(path).context(format!("cannot read {path:?}"))?;
                }
                None => words.push(word.as_str()),
            }
        }
        let options = Options::parse(words).map_err(|error| anyhow!("{error}"))?;
        let id = variable("GRABLI_DEVICE_ID")?;
        let name = variable("GRABLI_DEVICE_NAME")?;
        Ok(Self { options, id, name, token, server: Server::read(&options)? })
    }

    pub(crate) fn config(&self) -> Result<Config<'_>> {
        let config = Config::new(self.options, &self.id, &self.name, &self.server.authority)?;
        Ok(config.with_compiled_token(self.token.trim())?)
    }
}

impl Server {
    fn read(options: &Options) -> Result<Self> {
        let broker = |port| anyhow::Ok(variable("GRABLI_MQTT_HOST")? + ":" + &variable(port)?);
        let authority = match (options.transport, options.tls) {
            (Transport::Http, false) => authority("GRABLI_HTTP_URL", "http://")?,
            (Transport::Http, true) => authority("GRABLI_HTTPS_URL", "https://")?,
            (Transport::Mqtt, false) => broker("GRABLI_MQTT_PORT")?,
            (Transport::Mqtt, true) => broker("GRABLI_MQTTS_PORT")?,
        };
        let (host, port) = authority
            .rsplit_once(':')
            .and_then(|(host, port)| {
                Some((host.trim_matches(['[', ']']).to_owned(), port.parse().ok()?))
            })
            .with_context(|| format!("the server {authority:?} is not HOST:PORT"))?;
        let tls = || Tls::new(&variable("GRABLI_CA_FILE")?, options.defects);
        Ok(Self { tls: options.tls.then(tls).transpose()?, authority, host, port })
    }
}

fn authority(name: &str, scheme: &str) -> Result<String> {
    let url = variable(name)?;
    let rest = url.strip_prefix(scheme).context(format!("{name} must start with {scheme}"))?;
    Ok(rest.to_owned())
}

fn variable(name: &str) -> Result<String> {
    env::var(name).with_context(|| format!("cannot read {name}"))
}
