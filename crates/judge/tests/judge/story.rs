//! Writes a history line by line, in seconds.

use std::time::Duration;

use grabli_history::{
    Answer, Ask, Boot, BootNo, Connection, ConnectionNo, DeviceTime, Exchange, Fault, FaultNo,
    Habits, History, Instance, Line, Purpose, Recovery, Row, Telemetry,
};
use grabli_judge::{Case, Judgement, Terms, judge, learn, seen_enough};
use grabli_scenario::Check;
use grabli_wire::http::Request;

#[derive(Default)]
pub(crate) struct Story {
    pub(crate) history: History,
    pub(crate) habits: Habits,
    pub(crate) terms: Terms,
    /// Where messages go.
    pub(crate) path: &'static str,
}

pub(crate) fn at(seconds: impl Into<f64>) -> DeviceTime {
    DeviceTime::from_micros((seconds.into() * 1e6) as u64)
}

pub(crate) fn seq(number: u32) -> String {
    format!(r#"{{"seq":{number}}}"#)
}

impl Story {
    pub(crate) fn new() -> Self {
        let mut story = Self { path: "/data", ..Self::default() };
        story.boot(0);
        story
    }

    /// Five readings have been stored, a minute apart and from the start, and the habits learnt.
    pub(crate) fn of(body: impl Fn(u32) -> String) -> Self {
        let mut story = Self::new();
        (0..5).for_each(|n| story.stored(60 * n, &body(n)));
        story.learn();
        story
    }

    pub(crate) fn is_seen_enough(&self) -> bool {
        seen_enough(&self.history, &self.habits.telemetry, grabli_link::Clock::Warp)
    }

    pub(crate) fn learn(&mut self) -> &Telemetry {
        self.habits = learn(&self.history, &Telemetry::default(), &self.terms).unwrap();
        &self.habits.telemetry
    }

    /// What follows is this instance's.
    pub(crate) fn boot(&mut self, instance: u32) {
        let (at, instance, name) = (self.history.end, Instance(instance), "unit".into());
        let boot = self.history.add_boot(Boot { at, instance, name, ..Boot::default() });
        let dialled = ([127, 0, 0, 1], 80).into();
        let connection =
            Connection { boot, opened: at, dialled, tls: None, bitten_by: None, ended: None };
        self.history.add_connection(connection);
    }

    pub(crate) fn fault(&mut self, from: u32, to: u32) -> &mut Fault {
        let (description, armed, healed) = ("the fault".into(), at(from), Some(at(to)));
        let number =
            self.history.add_fault(Fault { description, armed, healed, ..Fault::default() });
        &mut self.history[number]
    }

    /// The last fault bites it, unless it gets a 2xx.
    pub(crate) fn answered(
        &mut self,
        when: impl Into<f64>,
        body: &str,
        status: u16,
    ) -> &mut Exchange {
        let (method, target, body) = ("POST".into(), self.path.into(), body.into());
        let ask = Ask::Http(Request { method, target, body, ..Request::default() });
        let connection = ConnectionNo(self.history.connections.len() as u32 - 1);
        let mut exchange = Exchange::new(at(when), connection, ask, Purpose::Telemetry);
        exchange.answer = Some(Answer::Http { status, retry_after: None, backend: None });
        if let Some(fault) = self.history.faults.last_mut().filter(|_| status >= 300) {
            fault.bites += 1;
            fault.first_bite.get_or_insert(exchange.at);
            exchange.bitten_by = Some(FaultNo(self.history.faults.len() as u32 - 1));
        }
        self.history.end = self.history.end.max(exchange.at);
        let number = self.history.add_exchange(exchange);
        &mut self.history[number]
    }

    pub(crate) fn stored(&mut self, when: impl Into<f64>, body: &str) {
        self.answered(when, body, 201);
        let (exchange, last) = self.history.exchanges().next_back().unwrap();
        let readings = self.habits.telemetry.readings(last.telemetry().unwrap()).unwrap();
        self.history.rows.extend(readings.into_iter().map(|reading| Row { exchange, reading }));
    }

    pub(crate) fn says(&mut self, when: u32, text: &str) {
        let boot = BootNo(self.history.boots.len() as u32 - 1);
        self.history.console.push(Line { at: at(when), boot, text: text.into() });
    }

    /// The device is left in peace for 15 min after the last fault.
    pub(crate) fn judge(&mut self, check: Check) -> Judgement {
        let (began, allowed) = (self.history.healed(), Duration::from_mins(15));
        self.history.end = self.history.end.max(began + allowed);
        self.history.recoveries = vec![Recovery { began, allowed, ended: self.history.end }];
        judge(&Case::new(&self.history, &self.habits, &self.terms), &[check])
    }

    /// `fail: what was found`.
    pub(crate) fn verdict(&mut self, check: Check) -> String {
        let Judgement { verdict, findings, .. } = self.judge(check);
        findings.iter().fold(verdict.to_string(), |all, it| format!("{all}: {}", it.summary))
    }
}

#[track_caller]
pub(crate) fn assert_starts(text: String, start: &str) {
    assert!(text.starts_with(start), "{text:?} does not start with {start:?}");
}
