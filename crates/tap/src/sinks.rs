//! Kafka and S3, for a gateway to write to.

use grabli_gateway::{Kafka, S3, Secret, Server, Settings};
use grabli_lab::{Error, Relay, Service, Stack};

/// As in `testbed/servers/s3.json`. They open nothing but that container.
const ACCESS_KEY: &str = "grabli";
const SECRET_KEY: &str = "only-for-the-testbed";

pub struct Sinks {
    log: Relay,
    bucket: Relay,
    runs: u32,
}

impl Sinks {
    /// Starts no server yet.
    pub fn new(stack: &Stack) -> Result<Self, Error> {
        Ok(Self { log: stack.relay(Service::Kafka)?, bucket: stack.relay(Service::S3)?, runs: 0 })
    }

    /// Gives the settings for an empty log and a bucket of its own. Kafka keeps its records in
    /// memory, so it is started anew. S3 takes seconds to start, so it is left for [`Sinks::start`].
    pub fn renew(&mut self, stack: &mut Stack) -> Result<Settings, Error> {
        self.cut();
        self.thaw();
        self.runs += 1;
        stack.kill(Service::Kafka);
        self.start(stack, Server::Log)?;
        let kafka = Kafka { brokers: vec![self.log.address().to_string()], ..Kafka::default() };
        let s3 = S3 {
            endpoint: format!("http://{}", self.bucket.address()),
            bucket: format!("run-{}", self.runs),
            access_key: ACCESS_KEY.into(),
            secret_key: Secret(SECRET_KEY.into()),
            ..S3::default()
        };
        Ok(Settings::new(kafka, s3))
    }

    /// Unless it runs.
    pub fn start(&self, stack: &mut Stack, server: Server) -> Result<(), Error> {
        let service = if server == Server::Log { Service::Kafka } else { Service::S3 };
        if stack.is_running(service) {
            return Ok(());
        }
        stack.start(&[service], &[("KAFKA_PORT", &self.log.address().port().to_string())])?;
        stack.settle(service)
    }

    pub fn freeze(&self, server: Server) {
        self.relay(server).set_frozen(true);
    }

    pub fn frozen(&self) -> Vec<Server> {
        [Server::Log, Server::Bucket].into_iter().filter(|it| self.relay(*it).is_frozen()).collect()
    }

    pub fn thaw(&self) {
        self.log.set_frozen(false);
        self.bucket.set_frozen(false);
    }

    /// What was on its way to a frozen server is lost.
    pub fn cut(&self) {
        self.log.cut();
        self.bucket.cut();
    }

    fn relay(&self, server: Server) -> &Relay {
        if server == Server::Log { &self.log } else { &self.bucket }
    }
}
