//! Results and histories, written out.

use std::time::Duration;

use grabli_history::{
    Answer, Ask, Boot, BootNo, Connection, ConnectionNo, DeviceTime, Exchange, Fault, FaultNo,
    Habits, History, Identity, Instance, Purpose, Row,
};
use grabli_judge::{Case, Evidence, Finding, Severity, Terms, Verdict};
use grabli_report::{DeviceInfo, Results, ScenarioResult, Traffic};
use grabli_scenario::{ScenarioId, Suite};
use grabli_wire::http::{Headers, Request};

pub(crate) const HOSTILE: &str =
    "\"'></title></svg><script>document.title='x'</script><img src=x>]]>\x1b[2J\u{9b}\u{202e}\n\0";
pub(crate) const HOSTILE_AS_TEXT: &str = r#""'></title></svg><script>document.title='x'</script><img src=x>]]>\x1b[2J\u{9b}\u{202e}\n\x00"#;
pub(crate) const TOKEN: &str = "s3cr3t-of-this-unit";

pub(crate) fn at(seconds: f64) -> DeviceTime {
    DeviceTime::START + Duration::from_secs_f64(seconds)
}

pub(crate) fn result(id: &str, verdict: Verdict) -> ScenarioResult {
    ScenarioResult {
        id: ScenarioId(id.into()),
        verdict,
        device_seconds: 900.0,
        wall_seconds: 0.25,
        findings: Vec::new(),
        suite: Suite::Checklist,
        title: String::new(),
        fix: String::new(),
        reason: None,
        facts: Vec::new(),
        recovery_seconds: None,
        waiver: None,
        standing: None,
    }
}

pub(crate) fn passed(id: &str) -> ScenarioResult {
    let facts = ["fault: answer 503", "answers: 201; 503", "no reading was lost"];
    ScenarioResult { facts: facts.map(String::from).into(), ..result(id, Verdict::Pass) }
}

pub(crate) fn failed(id: &str, check: &str) -> ScenarioResult {
    let evidence = [(300.0, 11), (330.0, 12)].map(|(seconds, seq)| {
        Evidence::new(at(seconds), format!("POST /v1/readings  seq={seq}  -> 429, Retry-After: 20"))
    });
    let finding = Finding {
        severity: Severity::Rake,
        check: check.into(),
        summary: format!("2 readings never reached the store ({check})"),
        evidence: evidence.into(),
    };
    ScenarioResult {
        findings: vec![finding],
        title: "A reading that meets 429 is thrown away".into(),
        fix: "Keep the reading, and retry 408 and 429 with backoff.".into(),
        ..result(id, Verdict::Fail)
    }
}

pub(crate) fn doubted(id: &str, summary: &str) -> ScenarioResult {
    let finding = Finding {
        severity: Severity::Doubt,
        check: "run".into(),
        summary: summary.into(),
        evidence: vec![Evidence::new(at(1.5), "console: no route to host")],
    };
    let (findings, reason) = (vec![finding], Some(summary.into()));
    ScenarioResult { findings, reason, ..result(id, Verdict::Inconclusive) }
}

pub(crate) fn skipped(id: &str, reason: &str) -> ScenarioResult {
    let reason = Some(reason.into());
    ScenarioResult { reason, device_seconds: 0.0, ..result(id, Verdict::Skipped) }
}

pub(crate) fn waived(result: ScenarioResult) -> ScenarioResult {
    ScenarioResult { waiver: Some("the gateway keeps a copy".into()), ..result }
}

/// With hostile text wherever a device or a file can put text.
pub(crate) fn hostile() -> ScenarioResult {
    let mut result = failed("hostile", "well-formed");
    result.findings[0].summary = HOSTILE.into();
    result.findings[0].evidence[0].text = HOSTILE.into();
    let text = || HOSTILE.to_owned();
    ScenarioResult { title: text(), fix: text(), facts: vec![text()], ..result }
}

pub(crate) fn results(scenarios: impl Into<Vec<ScenarioResult>>) -> Results {
    Results {
        format: Results::FORMAT,
        seed: 7,
        device: DeviceInfo {
            description: "app.elf on mps2-an385".into(),
            flash_bytes: Some(48_200),
            ..DeviceInfo::default()
        },
        inferred: vec!["It posts JSON every 30 s.".into(), "Readings are told by `seq`.".into()],
        traffic: Some(Traffic { requests_per_day: 2880.0, bytes_per_day: 900_000.0 }),
        scenarios: scenarios.into(),
        ..Results::default()
    }
}

/// Devices that post numbered readings, each over one connection.
pub(crate) struct Run {
    pub(crate) history: History,
    pub(crate) path: String,
    habits: Habits,
    terms: Terms,
}

impl Run {
    pub(crate) fn new(instances: u32, seconds: f64) -> Self {
        let mut history = History { end: at(seconds), ..History::default() };
        for number in 0..instances {
            history.add_boot(Boot { instance: Instance(number), ..Boot::default() });
            history.add_connection(Connection {
                boot: BootNo(number),
                opened: DeviceTime::START,
                dialled: ([127, 0, 0, 1], 40_123).into(),
                tls: None,
                bitten_by: None,
                ended: None,
            });
        }
        let mut habits = Habits { interval: Duration::from_secs(30), ..Habits::default() };
        habits.telemetry.identity = Identity::Named(vec!["seq".into()]);
        Self { history, path: "/v1/readings".into(), habits, terms: Terms::default() }
    }

    pub(crate) fn fault(&mut self, description: &str, from: f64, to: f64) {
        let (description, armed, healed) = (description.into(), at(from), Some(at(to)));
        self.history.add_fault(Fault { description, armed, healed, ..Fault::default() });
    }

    /// 201 stores the reading. Any other status is the first fault's.
    pub(crate) fn post(&mut self, instance: u32, seconds: f64, seq: u32, status: u16) {
        let ask = Ask::Http(Request {
            method: "POST".into(),
            target: self.path.clone(),
            is_http_1_1: true,
            headers: Headers(vec![("X-Api-Key".into(), TOKEN.into())]),
            body: format!(r#"{{"seq":{seq}}}"#).into(),
        });
        let exchange = self.history.add_exchange(Exchange {
            answer: Some(Answer::Http { status, retry_after: None, backend: None }),
            bitten_by: (status != 201).then_some(FaultNo(0)),
            ..Exchange::new(at(seconds), ConnectionNo(instance), ask, Purpose::Telemetry)
        });
        if status == 201 {
            let message = self.history[exchange].telemetry().unwrap();
            let reading = self.habits.telemetry.readings(message).unwrap().remove(0);
            self.history.rows.push(Row { exchange, reading });
        }
    }

    pub(crate) fn case(&self) -> Case<'_> {
        Case::new(&self.history, &self.habits, &self.terms)
    }
}
