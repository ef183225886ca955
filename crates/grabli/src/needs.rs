//! Whether a scenario applies to a device.

use grabli_history::{Certificate, Habits};
use grabli_scenario::profile::Kind;
use grabli_scenario::{Effect, Need, Scenario, Step};
use grabli_wire::mqtt::Qos;

use crate::Session;

/// A message that passes the receive window and a usual send buffer together.
const BIG_FOR_FIRMWARE: usize = 8 << 10;
const BIG_FOR_PROGRAM: usize = 128 << 10;

impl Session {
    /// The reason for a skip.
    pub fn misfit(&self, scenario: &Scenario, habits: &Habits) -> Option<String> {
        let unconditional = scenario
            .steps
            .iter()
            .filter(|step| step.fault().is_none_or(|(_, it)| it.only_if.is_none()));
        let implied = unconditional.filter_map(|step| match (step, step.fault()) {
            (Step::Boot(boot), _) if boot.instances.is_some_and(|count| count.0 > 1) => {
                Some(Need::Instances)
            }
            (Step::Publish(_) | Step::Broadcast(_), _) => Some(Need::Commands),
            (Step::PowerCut(_), _) => Some(Need::Power),
            (Step::MoveServer, _) | (_, Some((Effect::Network { .. }, _))) => Some(Need::Firmware),
            (Step::Command(_), _) if self.profile.commands.topic.is_none() => {
                Some(Need::Subscription)
            }
            _ => None,
        });
        if let Some(need) =
            scenario.needs.iter().copied().chain(implied).find(|need| !self.meets(*need, habits))
        {
            return Some(need.to_string());
        }
        let tls = &self.profile.tls;
        let must_be_signed = |step: &Step| matches!(step.fault(), Some((Effect::Present { certificate }, _)) if !matches!(certificate, Certificate::Good | Certificate::Untrusted));
        (tls.certificate.is_some() && tls.ca.is_none() && scenario.steps.iter().any(must_be_signed))
            .then(|| "the profile has a certificate but no CA, so no other can be made that the device would trust".into())
    }

    pub(crate) fn meets(&self, need: Need, habits: &Habits) -> bool {
        let (profile, kind) = (&self.profile, self.device.kind());
        match need {
            Need::Http => habits.http,
            Need::Mqtt => habits.mqtt.is_some(),
            Need::Tls => habits.tls,
            Need::Acknowledged => habits.http || habits.qos > Qos::AtMostOnce,
            Need::HeldConnection => habits.holds_connection,
            Need::Subscription => habits.subscription.is_some(),
            Need::PersistentSession => {
                habits.persistent_session
                    && habits.subscription.as_ref().is_some_and(|(_, qos)| *qos > Qos::AtMostOnce)
            }
            Need::Token => habits.uses_token,
            Need::Credential => habits.shows_credential,
            Need::Name => habits.name_field.is_some(),
            Need::Sensor => profile.sensor.is_some() && kind != Kind::Board,
            Need::CommandConsole => profile.console.command.is_some(),
            Need::Commands => {
                let has_ok = profile.commands.ok.is_some();
                let stays = habits.holds_connection || habits.persistent_session;
                match (&habits.polling, &habits.subscription) {
                    (Some(polling), _) => has_ok || polling.path.starts_with(grabli_hub::PREFIX),
                    (None, Some((_, qos))) => stays && (has_ok || *qos > Qos::AtMostOnce),
                    (None, None) => false,
                }
            }
            Need::Acts => profile.acted().is_some(),
            Need::LongPoll => habits.polling.as_ref().is_some_and(|it| it.is_held),
            Need::Download => habits.downloads,
            Need::BigMessages => {
                habits.largest_message
                    >= if kind == Kind::Firmware { BIG_FOR_FIRMWARE } else { BIG_FOR_PROGRAM }
            }
            Need::Firmware => kind == Kind::Firmware,
            Need::Dns => habits.looks_up_names,
            Need::Image => !self.device.image.is_empty(),
            Need::Instances => kind != Kind::Board,
            Need::Power => kind != Kind::Board || profile.device.reset.is_some(),
        }
    }
}
