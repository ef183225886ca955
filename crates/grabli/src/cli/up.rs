//! `grabli up`: the testbed, held open.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::Path;

use clap::Args;
use grabli_host::Ports;
use grabli_link::Clock;
use grabli_report::plain;
use grabli_scenario::InputError;
use grabli_scenario::profile::Device;
use grabli_tap::Servers;

use super::target::ProfileFile;
use crate::{Error, Session, authority};

#[derive(Args)]
pub(super) struct Arguments {
    /// The address to listen on. Whoever can reach it can use the testbed, with no password
    #[arg(long, value_name = "ADDRESS", default_value_t = Ipv4Addr::LOCALHOST.into())]
    listen: IpAddr,
    /// The four ports, with 0 for any free one
    #[arg(long, value_name = "HTTP,HTTPS,MQTT,MQTTS", default_value = "8080,8443,1883,8883", value_parser = four_ports)]
    ports: [u16; 4],
    #[command(flatten)]
    file: ProfileFile,
}

pub(super) fn run(arguments: &Arguments) -> Result<u8, Error> {
    let mut profile = arguments.file.read()?;
    profile.device = Device { listen: Some(arguments.listen), ..Device::default() };
    let session = Session::new(profile, Clock::Real, fastrand::u64(..))?;
    let ports = Ports::bind(arguments.listen, &arguments.ports).map_err(|error| {
        InputError::new(error.to_string())
            .help("--listen chooses another address, and `--ports 0,0,0,0` any free ports")
    })?;

    let (lab, terminal) = super::open_lab_with_progress()?;
    let mut servers = Servers::new(&lab.0)?;
    let started = servers.start_all();
    terminal.clear();
    started?;
    let passing = lab.0.folder().join("ca.pem");
    std::fs::write(&passing, session.authority.ca_pem())?;
    let ca = authority::certificate_file(&session.profile).unwrap_or(passing);
    let welcome = welcome(&ports.addresses(), &ca);
    session.hold(&mut servers, &ports, welcome, |line| _ = super::print(&(plain(line) + "\n")))?;
    Ok(0)
}

fn four_ports(text: &str) -> Result<[u16; 4], String> {
    let ports: Option<Vec<_>> = text.split(',').map(|port| port.trim().parse().ok()).collect();
    ports
        .and_then(|it| it.try_into().ok())
        .ok_or_else(|| "write four ports, such as 8080,8443,1883,8883".into())
}

fn welcome(listening: &[SocketAddr], ca: &Path) -> String {
    let everywhere = listening[0].ip().is_unspecified();
    let [http, https, mqtt, mqtts] = [0, 1, 2, 3].map(|at| match listening[at] {
        own if everywhere && own.is_ipv4() => (Ipv4Addr::LOCALHOST, own.port()).into(),
        own if everywhere => (std::net::Ipv6Addr::LOCALHOST, own.port()).into(),
        own => own,
    });
    let reach = if everywhere { ", on every address of this host" } else { "" };
    let (host, port) = (mqtt.ip(), mqtt.port());
    let ca = plain(&ca.to_string_lossy());
    let quoted = shell_words::quote(&ca);
    format!(
        r#"The testbed is up{reach}.

  HTTP     http://{http}
  HTTPS    https://{https}
  MQTT     {mqtt}
  MQTTS    {mqtts}
  CA       {ca}
  OpenAPI  http://{http}/openapi.json

  curl -i http://{http}/v1/readings -H 'Content-Type: application/json' -H 'Idempotency-Key: 1' -d '{{"temp":21.5}}'
  curl -i --cacert {quoted} -X PUT https://{https}/v1/devices/a/readings/2 -H 'Content-Type: application/json' -d '{{"temp":21.6}}'
  mosquitto_pub -h {host} -p {port} -q 1 -t devices/a/readings -m '{{"temp":21.7}}'
  curl http://{http}/.grabli/readings

Ctrl-C ends it.
"#
    )
}
