//! The steps that drive the ingest gateway.

mod client;
mod read_back;
mod sender;
mod stage;

use std::num::NonZeroU32;
use std::time::Duration;

pub use client::Client;
use grabli_gateway::{Class, DeviceId, Flaw, Format, Refusal, Route, Server};
use grabli_history::{DataStream, DeviceTime, Reroute, Sent};
use grabli_scenario::{GatewaySetup, GatewayStep, RouteStep, SendStep, Sink};
use grabli_tap::Tap;
use sender::Plan;
pub(super) use stage::Stage;

use super::Run;
use crate::Error;

impl<'a> Run<'a> {
    /// Each stream begins with a topic of its own name.
    pub(super) fn start_gateway(&mut self, step: &GatewayStep) -> Result<(), Error> {
        let mut settings = self.tap.servers().renew_sinks()?;
        for stream in [DataStream::Readings, DataStream::Alarms] {
            let name = stream.to_string();
            settings.routes.insert(name.parse().map_err(bad)?, route(stream, &name)?);
        }
        let limits = &mut settings.limits;
        limits.log_per_second = step.per_second.and_then(|it| NonZeroU32::new(it.0));
        limits.queue_messages =
            step.queue.and_then(|it| NonZeroU32::new(it.0)).unwrap_or(limits.queue_messages);
        settings.flaw = flaw(step.setup);
        self.stage = Some(Stage::open(settings, self.history().setup.calendar(self.now()))?);
        Ok(())
    }

    pub(super) fn start_senders(&mut self, step: &SendStep) -> Result<(), Error> {
        let mut random =
            fastrand::Rng::with_seed(self.seed ^ self.history().pipeline.sent.len() as u64);
        let (stage, tap) = self.staged()?;
        let [devices, messages, bytes] =
            [step.devices.map(|it| it.0), step.messages.map(|it| it.0), step.bytes.map(|it| it.0)]
                .map(|count| count.unwrap_or(1));
        // A body with no padding is small, so this is the one way to need the bucket.
        if u64::from(bytes) > stage.settings.limits.inline_bytes {
            tap.servers().start_bucket()?;
            stage.has_bucket = true;
        }
        let every = step.every.map_or(Duration::from_secs(1), |it| it.0);
        let tries = step.tries.map_or(5, |it| it.0 as usize);
        let plan = Plan { number: 0, bytes: bytes as usize, over: step.over, tries };
        for number in 1..=devices {
            let device = DeviceId::try_from(format!("{}-{number}", step.name)).map_err(bad)?;
            let (device, SendStep { stream, conduct, .. }) = (device.to_string(), step.clone());
            let sent = Sent { device, stream, conduct, ..Sent::default() };
            let first = tap.now() + every.mul_f64(random.f64());
            (0..messages).for_each(|at| stage.add(first + every * at, plan, sent.clone(), tap));
        }
        Ok(())
    }

    pub(super) fn freeze(&mut self, sink: Sink) -> Result<(), Error> {
        let (_, tap) = self.staged()?;
        tap.note_fault(&format!("stall the {sink}"));
        tap.servers().sinks()?.freeze(if sink == Sink::Log { Server::Log } else { Server::Bucket });
        Ok(())
    }

    pub(super) fn thaw(&mut self) -> Result<(), Error> {
        let (stage, tap) = self.staged()?;
        tap.servers().sinks()?.thaw();
        stage.settle(tap)
    }

    pub(super) fn kill_gateway(&mut self) -> Result<(), Error> {
        let (stage, tap) = self.staged()?;
        let is_idle = stage.gateway_is_idle();
        tap.note_fault("kill the gateway");
        if is_idle && let Some(fault) = tap.history_mut().faults.last_mut() {
            fault.shortfall = Some("came when no message was on its way".into());
        }
        stage.kill(tap)
    }

    /// As its operator would, over HTTP.
    pub(super) fn reroute(&mut self, RouteStep { stream, topic }: &RouteStep) -> Result<(), Error> {
        let (stage, tap) = self.staged()?;
        let route = route(*stream, topic)?;
        let body = serde_json::to_vec(&route).map_err(std::io::Error::from)?;
        let mut operator = Client::connect(stage.addresses.admin)?;
        let reply = operator.call(&format!("PUT /routes/{stream}"), "", &body)?;
        if reply.status != 204 {
            return Err(Error::Testbed(format!("the gateway answers {} to a route", reply.status)));
        }
        stage.settings.routes.insert(stream.to_string().parse().map_err(bad)?, route);
        let reroute = Reroute { at: tap.now(), stream: *stream, topic: topic.clone() };
        tap.history_mut().pipeline.reroutes.push(reroute);
        stage.settle(tap)
    }

    pub(super) fn read_pipeline_back(&mut self) -> Result<(), Error> {
        let (stage, tap) = self.staged()?;
        tap.servers().sinks()?.thaw();
        stage.settle(tap)?;
        while stage.next() != DeviceTime::NEVER {
            stage.step(DeviceTime::NEVER, tap)?;
        }
        let health = Client::connect(stage.addresses.admin)?.call("GET /health", "", &[])?;
        let health = serde_json::from_slice(&health.body).map_err(std::io::Error::from)?;
        let contents = read_back::contents(&stage.settings, stage.has_bucket, health);
        tap.history_mut().pipeline.read_back = Some(stage.hosted.block_on(contents)?);
        Ok(())
    }

    fn staged(&mut self) -> Result<(&mut Stage, &mut Tap<'a>), Error> {
        let missing = || Error::input("no gateway was started");
        Ok((self.stage.as_mut().ok_or_else(missing)?, &mut self.tap))
    }
}

fn route(stream: DataStream, topic: &str) -> Result<Route, Error> {
    let class = if stream == DataStream::Alarms { Class::Critical } else { Class::Bulk };
    Ok(Route { topic: topic.parse().map_err(bad)?, class, format: Format::Json })
}

fn flaw(setup: GatewaySetup) -> Option<Flaw> {
    Some(match setup {
        GatewaySetup::Sound => return None,
        GatewaySetup::AcksEarly => Flaw::AcksEarly,
        GatewaySetup::NoOffload => Flaw::NoOffload,
        GatewaySetup::RecordFirst => Flaw::RecordFirst,
        GatewaySetup::NoExpiry => Flaw::NoExpiry,
        GatewaySetup::KeyedByDevice => Flaw::KeyedByDevice,
        GatewaySetup::NoRateLimit => Flaw::NoRateLimit,
        GatewaySetup::NoValidation => Flaw::NoValidation,
        GatewaySetup::OneQueue => Flaw::OneQueue,
        GatewaySetup::FixedTopics => Flaw::FixedTopics,
        GatewaySetup::DropsOnReroute => Flaw::DropsOnReroute,
    })
}

fn bad(name: Refusal) -> Error {
    Error::input(name.to_string())
}
