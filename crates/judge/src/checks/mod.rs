mod balance;
mod bodies;
mod chain;
mod commands;
mod delivery;
mod fleet;
mod hub;
mod mqtt;
mod pace;
mod pipeline;
mod replies;
mod restarts;
mod secrets;

pub(crate) use delivery::recovery_time;
use grabli_scenario::Check;

use crate::Case;
use crate::verdict::Notes;

pub(crate) fn run(check: Check, case: &Case<'_>, notes: &mut Notes) {
    match check {
        Check::NothingLost => delivery::nothing_lost(case, notes, delivery::Proof::Sent),
        Check::BacklogKept => delivery::nothing_lost(case, notes, delivery::Proof::Produced),
        Check::NothingDuplicated => delivery::nothing_duplicated(case, notes),
        Check::Recovers => delivery::recovers(case, notes),
        Check::WellFormed => bodies::well_formed(case, notes),
        Check::NameIntact => bodies::name_intact(case, notes),
        Check::NumbersIntact => bodies::numbers_intact(case, notes),
        Check::Balanced => balance::balanced(case, notes),
        Check::RetriesSpread => {
            pace::retries_spread(case, notes);
            fleet::project(case, notes);
        }
        Check::ServerGetsUp => fleet::server_gets_up(case, notes),
        Check::ReportHolds(budget) => chain::report_holds(case, notes, budget),
        Check::BacksOff(gap) => pace::backs_off(case, notes, gap),
        Check::PollsWithin(budget) => pace::polls_within(case, notes, budget.0),
        Check::Steady => pace::steady(case, notes),
        Check::HonoursRetryAfter => replies::honours_retry_after(case, notes),
        Check::DropsRejected(tries) => replies::drops_rejected(case, notes, tries.0),
        Check::NoSilentLoss => replies::no_silent_loss(case, notes),
        Check::SuccessUnderstood => replies::success_understood(case, notes),
        Check::DownloadVerified => replies::download_verified(case, notes),
        Check::CredentialsHidden => secrets::credentials_hidden(case, notes),
        Check::CredentialStaysHome => secrets::credential_stays_home(case, notes),
        Check::ImageClean => secrets::image_clean(case, notes),
        Check::RefusesBadCertificate => secrets::refuses_bad_certificate(case, notes),
        Check::KeepsAlive => mqtt::keeps_alive(case, notes),
        Check::MqttConforms => mqtt::conforms(case, notes),
        Check::HearsCommands => mqtt::hears_commands(case, notes),
        Check::ActsOnce => mqtt::acts_once(case, notes),
        Check::CarriedOut => commands::carried_out(case, notes),
        Check::CarriedOutOnce => commands::carried_out_once(case, notes),
        Check::PollsCalmly => commands::polls_calmly(case, notes),
        Check::OnSchedule => hub::on_schedule(case, notes),
        Check::GroupReached => hub::group_reached(case, notes),
        Check::AcksAreDurable => pipeline::open(case, notes, pipeline::acks_are_durable),
        Check::NoneTurnedAway => pipeline::open(case, notes, pipeline::none_turned_away),
        Check::ReferencesHold => pipeline::open(case, notes, pipeline::references_hold),
        Check::RoguesContained => pipeline::open(case, notes, pipeline::rogues_contained),
        Check::RoutesFollowed => pipeline::open(case, notes, pipeline::routes_followed),
        Check::PartitionsEven(percent) => {
            pipeline::open(case, notes, |it, notes| pipeline::partitions_even(it, notes, percent.0))
        }
        Check::AlarmsFirst(budget) => {
            pipeline::open(case, notes, |it, notes| pipeline::alarms_first(it, notes, budget))
        }
        Check::StaysConnected => mqtt::stays_connected(case, notes),
        Check::NumberingContinues => restarts::numbering_continues(case, notes),
    }
}
