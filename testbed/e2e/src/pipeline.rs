//! `grabli-gateway` as its operator runs it: a process of its own, in front of Kafka and S3.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use grabli::Error;
use grabli_gateway::{Addresses, Reader, S3, Server, Settings, Stored, Topic};
use grabli_lab::{Lab, Stack};
use grabli_tap::Sinks;
use grabli_wire::http::{self, Reply};

use crate::built;

const GUARD: Duration = Duration::from_secs(180);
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

/// One HTTP connection, kept open.
pub struct Client(TcpStream, http::Reader<Reply>);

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

impl Client {
    pub fn connect(to: SocketAddr) -> io::Result<Self> {
        let socket = TcpStream::connect(to)?;
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(GUARD))?;
        Ok(Self(socket, http::Reader::default()))
    }

    pub fn post(&mut self, device: &str, stream: &str, body: &[u8]) -> io::Result<Reply> {
        self.call(&format!("POST /v1/devices/{device}/streams/{stream}"), "", body)
    }

    pub fn call(&mut self, line: &str, headers: &str, body: &[u8]) -> io::Result<Reply> {
        self.send(&Self::request(line, headers, body))?;
        self.reply()
    }

    /// `line` is `METHOD PATH`, and each of `headers` ends in CRLF.
    pub fn request(line: &str, headers: &str, body: &[u8]) -> Vec<u8> {
        let length = body.len();
        let head = format!(
            "{line} HTTP/1.1\r\nHost: gateway\r\n{headers}Content-Length: {length}\r\n\r\n"
        );
        [head.as_bytes(), body].concat()
    }

    pub fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.0.write_all(bytes)
    }

    pub fn reply(&mut self) -> io::Result<Reply> {
        let mut buffer = [0; 4096];
        loop {
            if let Some(reply) = self.1.next_reply(false, false).map_err(io::Error::other)? {
                return Ok(reply);
            }
            match self.0.read(&mut buffer)? {
                0 => return Err(io::ErrorKind::UnexpectedEof.into()),
                length => self.1.push(&buffer[..length]),
            }
        }
    }
}
