//! What each step of a scenario does.

use std::time::Duration;

use grabli_history::{Command, DeviceTime, Probe};
use grabli_judge::credentials;
use grabli_scenario::{BootStep, CommandStep, Effect, Span, Step, Window};
use grabli_tap::Limits;

use super::Run;
use super::fleet::Fleet;
use crate::Error;

const MOST_BITES: u32 = 50_000;

impl Run<'_> {
    pub(crate) fn perform(&mut self, steps: &[Step]) -> Result<(), Error> {
        if !matches!(steps.first(), Some(Step::Boot(_) | Step::Fleet(_) | Step::Gateway(_))) {
            self.boot(&BootStep::default())?;
        }
        for (at, step) in steps.iter().enumerate() {
            if self.is_over() {
                break;
            }
            tracing::debug!(at = %self.now(), ?step);
            match step {
                Step::Boot(boot) => self.boot(boot)?,
                Step::PowerCut(cut) => self.power_cut(cut.hold_ports)?,
                Step::Wait(wait) => self.wait(wait)?,
                Step::Recover(recover) => {
                    let within = recover.within.map_or(self.defaults.recovery, |span| span.0);
                    if !self.recover(within)? && at + 1 < steps.len() {
                        self.stall("the device did not come back after a fault".into());
                    }
                }
                Step::Disconnect => {
                    self.tap.note_fault("reset the open connections");
                    self.tap.disconnect()?;
                    self.act()?;
                }
                Step::MoveServer => {
                    self.tap.note_fault("move the server to another address");
                    self.network.server_moves = self.network.server_moves.saturating_add(1);
                }
                Step::Command(command) => self.command(command)?,
                Step::Hub(setup) => self.tap.restart_hub(Some(*setup))?,
                Step::RestartHub => {
                    self.tap.note_fault("restart the hub");
                    self.tap.restart_hub(None)?;
                }
                Step::Publish(step) => self.publish(step)?,
                Step::Broadcast(step) => self.broadcast(step)?,
                Step::AwaitOutcome => self.await_outcomes()?,
                Step::TokenLifetime(lifetime) => {
                    self.tap.cloud().set_token_lifetime(self.habits.patience(lifetime.0))
                }
                Step::RevokeTokens => {
                    self.tap.note_fault("revoke the token");
                    self.tap.cloud().revoke_tokens();
                }
                Step::Fleet(step) => {
                    self.power_off()?;
                    self.fleet = Some(Fleet::boot(step, self.fleet_ids, &mut self.tap)?);
                }
                Step::Report(step) => self.ask_for_report(step)?,
                Step::Gateway(step) => self.start_gateway(step)?,
                Step::Send(step) => self.start_senders(step)?,
                Step::Freeze(sink) => self.freeze(*sink)?,
                Step::Thaw => self.thaw()?,
                Step::KillGateway => self.kill_gateway()?,
                Step::Route(step) => self.reroute(step)?,
                Step::ReadBack => self.read_pipeline_back()?,
                Step::Eavesdrop => self.eavesdrop()?,
                fault => {
                    fault.fault().map_or(Ok(()), |(effect, window)| self.inflict(effect, window))?
                }
            }
            self.tap.hear_crowd()?;
        }
        Ok(())
    }

    /// New units take the place of those that ran.
    pub(super) fn boot(&mut self, step: &BootStep) -> Result<(), Error> {
        self.power_off()?;
        for instance in 0..step.instances.map_or(1, |count| count.0) {
            self.power_on(self.session.new_unit(instance, step.name.as_deref(), step.sensor)?)?;
        }
        Ok(())
    }

    pub(super) fn inflict(&mut self, mut effect: Effect, window: Window) -> Result<(), Error> {
        if window.only_if.is_some_and(|need| !self.session.meets(need, self.habits)) {
            return Ok(());
        }
        if let Effect::Reply { retry_after: Some(Span(wait)), outlast, .. } = &mut effect {
            let own = self.habits.interval.max(self.habits.first_retry.unwrap_or_default());
            let wanted = if *outlast { (*wait).max(2 * own) } else { *wait };
            *wait = Duration::from_secs(wanted.as_secs_f64().round() as u64);
        }
        let waits = !window.background;
        let limits = Limits {
            lasting: self.defaults.fault,
            attempts: self.defaults.attempts,
            patience: self.patience(),
            most_bites: MOST_BITES.max(20 * self.fleet_ids.len() as u32),
        };
        let fault = self.tap.arm(effect, window.fitted(self.habits.interval), limits)?;
        while waits && self.history()[fault].healed.is_none() && !self.is_over() {
            self.step(DeviceTime::NEVER)?;
        }
        Ok(())
    }

    fn power_cut(&mut self, hold_ports: bool) -> Result<(), Error> {
        self.tap.note_fault(if hold_ports {
            "cut the power, and hold the connection"
        } else {
            "cut the power"
        });
        if hold_ports {
            self.network
                .blocked_ports
                .extend(self.devices.iter().flat_map(|it| it.device.held_ports()));
        }
        self.power_off()?.into_iter().try_for_each(|unit| self.power_on(unit))
    }

    fn command(&mut self, step: &CommandStep) -> Result<(), Error> {
        let (id, topic) = (format!("c{}", self.history().commands.len() + 1), self.command_topic());
        let commands = &self.session.profile.commands;
        let mut payload =
            commands.render(&id, "unlock", &Default::default(), self.device_id()).into_bytes();
        payload.resize(payload.len().max(step.bytes.map_or(0, |size| size.0 as usize)), b' ');
        Ok(self.tap.publish(Command { at: self.now(), id, topic, payload }, step.retain)?)
    }

    fn eavesdrop(&mut self) -> Result<(), Error> {
        // Only the cloud's own tokens mean anything to it.
        if !self.habits.uses_token {
            return Ok(());
        }
        let login = self.session.profile.login.as_ref();
        let header = login.and_then(|it| it.header.as_deref()).unwrap_or("Authorization");
        let request = |token: &str| {
            format!("GET /.grabli/session HTTP/1.0\r\n{header}: Bearer {token}\r\n\r\n")
        };
        let readable = credentials(self.history())
            .into_iter()
            .rfind(|it| it.in_clear && it.secret.starts_with("eyJ"));
        let replayed = readable.map(|token| self.tap.probe(&request(&token.secret))).transpose()?;
        let forged = self.tap.probe(&request(&grabli_cloud::forge("grabli-0001")))?;
        let probes = &mut self.tap.history_mut().probes;
        probes.extend(replayed.map(|reply| Probe::ReplayedToken { status: reply.status }));
        probes.push(Probe::ForgedToken { status: forged.status });
        Ok(())
    }
}
