//! JUnit XML, in which a test is red exactly when it keeps the exit code from being 0.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use grabli_judge::Verdict;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use crate::file::{self, Access};
use crate::words::{duration, plain};
use crate::{Results, ScenarioResult, render};

pub fn write_junit(results: &Results, path: &Path) -> io::Result<()> {
    let mut suites = BTreeMap::new();
    for result in &results.scenarios {
        let suite = suites.entry(result.suite).or_insert_with(|| {
            let mut suite = TestSuite::new(result.suite.to_string());
            suite.add_property(("device", &*plain(&results.device.description)));
            suite.add_property(("seed", &*results.seed.to_string()));
            suite
        });
        suite.add_test_case(test_case(result));
    }
    let mut report = Report::new("grabli");
    report.add_test_suites(suites.into_values());
    let xml = report.to_string().map_err(io::Error::other)?;
    file::write(path, Access::Usual, |out| out.write_all(xml.as_bytes()))
}

fn test_case(result: &ScenarioResult) -> TestCase {
    let mut status = if result.fails_gate() {
        TestCaseStatus::non_success(NonSuccessKind::Failure)
    } else if result.blocks() {
        TestCaseStatus::non_success(NonSuccessKind::Error)
    } else if result.verdict == Verdict::Pass {
        TestCaseStatus::success()
    } else {
        TestCaseStatus::skipped()
    };
    let remark = result.remark().map(|it| format!(" ({it})")).unwrap_or_default();
    status
        .set_type(result.label().to_string())
        .set_message(plain(&format!("{}{remark}", result.headline())))
        .set_description(render(result, ""));
    let mut case = TestCase::new(plain(&result.id.0), status);
    case.set_classname(format!("grabli.{}", result.suite)).set_time(duration(result.wall_seconds));
    if !result.facts.is_empty() {
        case.set_system_out(Vec::from_iter(result.facts.iter().map(|it| plain(it))).join("\n"));
    }
    case
}
