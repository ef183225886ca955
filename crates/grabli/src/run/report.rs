//! The step `report`: a user asks the cloud for something that takes a chain of services.

use std::time::Duration;

use grabli_cloud::Report;
use grabli_history::{DeviceTime, Probe};
use grabli_scenario::{ReportStep, ReportStyle};
use grabli_wire::http::Reply;

use super::Run;
use crate::Error;

const POLL: Duration = Duration::from_secs(1);

impl Run<'_> {
    pub(super) fn ask_for_report(&mut self, step: &ReportStep) -> Result<(), Error> {
        let (asked, outage) = (self.now(), step.outage.map(|span| span.0));
        let back = asked + outage.unwrap_or_default();
        let prefer =
            if step.style == ReportStyle::Async { "Prefer: respond-async\r\n" } else { "" };
        let parse = |reply: &Reply| serde_json::from_slice::<Report>(&reply.body).ok();

        self.tap.cloud().set_service_stopped(self.now() < back);
        let first = self.tap.probe(&format!(
            "POST /.grabli/reports HTTP/1.0\r\n{prefer}Content-Length: 0\r\n\r\n"
        ))?;
        let mut report = parse(&first);
        self.pass_time(DeviceTime::from_micros(
            report.as_ref().map_or(0, |it| it.ready_at_micros),
        ))?;
        let answered_after = self.now() - asked;
        while let Some(job) =
            first.headers.get("location").filter(|_| report.is_none() && !self.is_over())
            && self.now() < back + self.patience()
        {
            self.pass_time(self.now() + POLL)?;
            self.tap.cloud().set_service_stopped(self.now() < back);
            report = parse(&self.tap.probe(&format!("GET {job} HTTP/1.0\r\n\r\n"))?);
        }
        self.tap.cloud().set_service_stopped(false);
        let result = report.map(|report| (self.now() - asked, report.parts));
        self.tap.history_mut().probes.push(Probe::Report {
            outage,
            status: first.status,
            answered_after,
            result,
        });
        Ok(())
    }
}
