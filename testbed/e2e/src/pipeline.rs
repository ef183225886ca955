//! `grabli-gateway` as its operator runs it: a process of its own, in front of Kafka and S3.

use std::io::{self, BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};

use grabli::Error;
use grabli_gateway::{Addresses, Reader, S3, Server, Settings, Stored, Topic};
use grabli_lab::{Lab, Stack};
use grabli_tap::Sinks;

use crate::built;

const ROUTES: &str = "
routes:
  readings: { topic: readings }
  batches: { topic: batches, format: json-lines }
  alarms: { topic: alarms, class: critical }
";

pub struct Pipeline {
    pub sinks: Sinks,
    pub stack: Stack,
    pub settings: Settings,
}

/// It gets SIGKILL when this is dropped.
pub struct GatewayProcess {
    pub at: Addresses,
    child: Child,
}

impl Pipeline {
    /// Kafka is up and empty. S3 waits for [`Pipeline::start`].
    pub fn new(lab: &Lab) -> Result<Self, Error> {
        let mut stack = lab.stack()?;
        let mut sinks = Sinks::new(&stack)?;
        let settings = sinks.renew(&mut stack)?;
        Ok(Self { sinks, stack, settings })
    }

    pub fn start(&mut self, server: Server) -> Result<(), Error> {
        Ok(self.sinks.start(&mut self.stack, server)?)
    }

    /// It has the streams `readings`, `batches` and `alarms`. `limits` is `key: value, ...`.
    pub fn gateway(&self, limits: &str) -> Result<GatewayProcess, Error> {
        let S3 { endpoint, bucket, access_key, secret_key, .. } = &self.settings.s3;
        let (brokers, secret_key) = (&self.settings.kafka.brokers, &secret_key.0);
        let mut file = tempfile::NamedTempFile::new()?;
        write!(
            file,
            "kafka: {{ brokers: {brokers:?} }}\nlimits: {{ {limits} }}\ns3: {{ endpoint: '{endpoint}', \
             bucket: {bucket}, access_key: {access_key}, secret_key: {secret_key} }}{ROUTES}"
        )?;
        let mut command = Command::new(built("grabli-gateway"));
        let mut child = command.arg(file.path()).stdout(Stdio::piped()).spawn()?;
        let mut line = String::new();
        BufReader::new(child.stdout.take().expect("it is piped")).read_line(&mut line)?;
        let address = |word: &str| word.split_once('=')?.1.parse().ok();
        let [rest, mqtt, admin] = Vec::from_iter(line.split_whitespace().filter_map(address))[..]
        else {
            return Err(Error::Testbed(format!("the gateway ended with {}", child.wait()?)));
        };
        Ok(GatewayProcess { at: Addresses { rest, mqtt, admin }, child })
    }

    /// Each record, with its body from wherever that is.
    pub fn read(&self, topic: &str) -> Result<Vec<(Stored, Vec<u8>)>, Error> {
        let topic = topic.parse::<Topic>().map_err(io::Error::other)?;
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
            let (mut reader, mut all) = (Reader::new(&self.settings)?, Vec::new());
            for stored in reader.read(&topic).await? {
                let body = reader.body(&stored.message).await?;
                all.push((stored, body.ok_or_else(|| io::Error::other("a reference dangles"))?));
            }
            Ok(all)
        })
    }
}

impl GatewayProcess {
    pub fn id(&self) -> u32 {
        self.child.id()
    }
}

impl Drop for GatewayProcess {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
