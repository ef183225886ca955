use std::io::{self, ErrorKind};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use grabli_cloud::{Cloud, Subscriber};
use grabli_lab::Service::{B1, B2, Lb, Mosquitto};
use grabli_lab::{Emulators, Lab, Service, Stack};
use grabli_scenario::{Balancer, Server};

use crate::{Error, Sinks};

/// Wall time after which a server that owes an answer counts as hung.
pub(crate) const ANSWER_GUARD: Duration = Duration::from_secs(60);

/// The real servers, for one run at a time. Each starts when it is first needed.
///
/// Runs share nginx, which keeps nothing but its round-robin position. Each gets a new store and
/// a new broker.
pub struct Servers {
    pub(crate) cloud: Cloud,
    subscriber: Option<Subscriber>,
    sinks: Option<Sinks>,
    /// What fits into a record, while the store is the pipeline.
    inline_bytes: Option<u64>,
    stack: Stack,
    /// If the scenario names one.
    balancer: Option<Balancer>,
    killed: Vec<Server>,
    broker_is_used: bool,
    /// Wall time that each HTTP exchange is held up, to show that device time stands still.
    pub slowness: Duration,
    /// Wall time that has gone into starting containers and servers.
    pub starting: Duration,
}

impl Servers {
    pub fn new(lab: &Lab) -> Result<Self, Error> {
        let stack = lab.stack()?;
        let cloud = Cloud::start(&stack.dir().join("cloud.sock"))?;
        let (balancer, slowness) = (None, Duration::ZERO);
        Ok(Self {
            cloud,
            subscriber: None,
            sinks: None,
            inline_bytes: None,
            stack,
            balancer,
            killed: Vec::new(),
            broker_is_used: false,
            slowness,
            starting: Duration::ZERO,
        })
    }

    /// Undoes what the last run did. With `fresh`, `lb` has never seen a request.
    pub fn prepare(&mut self, fresh: Option<Balancer>) -> Result<(), Error> {
        self.killed.clear();
        self.inline_bytes = None;
        if std::mem::take(&mut self.broker_is_used) {
            self.stop_broker();
        }
        if fresh.is_some() || self.balancer == Some(Balancer::NoZone) {
            self.stack.kill(Lb);
        }
        self.balancer = fresh;
        if fresh.is_some() {
            self.start_nginx()?;
            self.stack.settle(Lb)?;
        }
        Ok(())
    }

    /// On the real clock, a device would feel a server start.
    pub fn start_all(&mut self) -> Result<(), Error> {
        self.start_nginx()?;
        self.subscriber().map(drop)
    }

    pub fn emulators(&mut self) -> Result<Emulators, Error> {
        self.timed(Stack::emulators)
    }

    pub fn sinks(&mut self) -> Result<&Sinks, Error> {
        Ok(self.sinks_and_stack()?.0)
    }

    /// Gives a gateway's settings for an empty log.
    pub fn renew_sinks(&mut self) -> Result<grabli_gateway::Settings, Error> {
        let (sinks, stack) = self.sinks_and_stack()?;
        Ok(sinks.renew(stack)?)
    }

    pub fn start_bucket(&mut self) -> Result<(), Error> {
        let (sinks, stack) = self.sinks_and_stack()?;
        Ok(sinks.start(stack, grabli_gateway::Server::Bucket)?)
    }

    /// For the rest of this run. Call it once the tap has begun.
    pub fn store_in_pipeline(&mut self) -> Result<(), Error> {
        let settings = self.renew_sinks()?;
        self.inline_bytes = Some(settings.limits.inline_bytes);
        Ok(self.cloud.store_in_pipeline(settings)?)
    }

    /// Starts S3 if the store needs it for a message of this size.
    pub(crate) fn make_room(&mut self, bytes: usize) -> Result<(), Error> {
        match self.inline_bytes {
            Some(limit) if bytes as u64 > limit => self.start_bucket(),
            _ => Ok(()),
        }
    }

    pub fn check_health(&self) -> Result<(), Error> {
        Ok(self.stack.check_health()?)
    }

    pub fn check_health_after_failure(&self) -> Result<(), Error> {
        Ok(self.stack.check_health_after_failure()?)
    }

    pub fn versions(&self) -> Result<Vec<String>, Error> {
        Ok(self.stack.versions()?)
    }

    pub(crate) fn is_killed(&self, server: Server) -> bool {
        self.killed.contains(&server)
    }

    /// Whether it matters which backend a request meets. Requests that overlap race for them.
    pub(crate) fn minds_order(&self) -> bool {
        self.balancer.is_some() || self.is_killed(Server::Backend)
    }

    pub(crate) fn kill(&mut self, server: Server) {
        self.killed.push(server);
        match server {
            Server::Backend => self.stack.kill(B1),
            Server::Broker => self.stop_broker(),
        }
    }

    /// The subscriber is back before any device is.
    pub(crate) fn revive(&mut self, server: Server) -> Result<(), Error> {
        self.killed.retain(|killed| *killed != server);
        match server {
            Server::Backend => self.start_nginx(),
            Server::Broker => self.subscriber().map(drop),
        }
    }

    pub(crate) fn dial_balancer(&mut self) -> Result<UnixStream, Error> {
        self.start_nginx()?;
        self.dial(Lb)
    }

    pub(crate) fn dial_broker(&mut self) -> Result<UnixStream, Error> {
        self.subscriber()?;
        self.broker_is_used = true;
        self.dial(Mosquitto)
    }

    pub(crate) fn subscriber(&mut self) -> Result<&mut Subscriber, Error> {
        let subscriber = match self.subscriber.take() {
            Some(subscriber) => subscriber,
            None => {
                self.timed(|stack| stack.start(&[Mosquitto], &[]))?;
                Subscriber::connect(self.dial(Mosquitto)?)?
            }
        };
        Ok(self.subscriber.insert(subscriber))
    }

    fn sinks_and_stack(&mut self) -> Result<(&mut Sinks, &mut Stack), Error> {
        let sinks = self.sinks.take().map_or_else(|| Sinks::new(&self.stack), Ok)?;
        Ok((self.sinks.insert(sinks), &mut self.stack))
    }

    fn start_nginx(&mut self) -> Result<(), Error> {
        let wanted: &[_] = if self.is_killed(Server::Backend) { &[Lb, B2] } else { &[Lb, B1, B2] };
        if wanted.iter().all(|service| self.stack.is_running(*service)) {
            return Ok(());
        }
        let no_zone = [("LB_CONFIG", "lb-no-zone.conf")];
        let variables: &[_] = if self.balancer == Some(Balancer::NoZone) { &no_zone } else { &[] };
        self.timed(|stack| stack.start(wanted, variables))
    }

    fn timed<T>(
        &mut self,
        start: impl FnOnce(&mut Stack) -> Result<T, grabli_lab::Error>,
    ) -> Result<T, Error> {
        let began = Instant::now();
        let started = start(&mut self.stack);
        self.starting += began.elapsed();
        Ok(started?)
    }

    fn stop_broker(&mut self) {
        self.subscriber = None;
        self.stack.kill(Mosquitto);
    }

    fn dial(&self, service: Service) -> Result<UnixStream, Error> {
        let socket = UnixStream::connect(self.stack.socket(service)?)?;
        socket.set_read_timeout(Some(ANSWER_GUARD))?;
        socket.set_write_timeout(Some(ANSWER_GUARD))?;
        Ok(socket)
    }
}

/// Reads what has come into `push`. False once the server has closed.
pub(crate) fn receive(mut socket: &UnixStream, push: impl FnOnce(&[u8])) -> io::Result<bool> {
    let mut buffer = [0; 16 << 10];
    match io::Read::read(&mut socket, &mut buffer) {
        Ok(length) => {
            push(&buffer[..length]);
            Ok(length > 0)
        }
        Err(error) if error.kind() == ErrorKind::ConnectionReset => Ok(false),
        Err(error) if error.kind() == ErrorKind::Interrupted => Ok(true),
        Err(error) => Err(error),
    }
}

/// A server may refuse and close before it has read all. What it said is still there to be read.
pub(crate) fn send(mut socket: &UnixStream, bytes: &[u8]) -> io::Result<()> {
    match io::Write::write_all(&mut socket, bytes) {
        Err(error)
            if matches!(error.kind(), ErrorKind::BrokenPipe | ErrorKind::ConnectionReset) =>
        {
            Ok(())
        }
        result => result,
    }
}
