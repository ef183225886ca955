//! The rules that hold in every scenario, and redaction.

use std::time::Duration;

use grabli_history::Ask;
use grabli_judge::Redactor;
use grabli_link::{Halt, Timekeeping};
use grabli_scenario::Check::{CredentialsHidden, NothingDuplicated, NothingLost};

use crate::story::{Story, assert_starts, at, seq};

fn loses_one() -> Story {
    let mut story = Story::of(seq);
    story.fault(250, 310).silent = true;
    story.answered(300, &seq(5), 503);
    story
}

#[test]
fn a_fault_that_bit_too_little_earns_no_pass() {
    let mut story = Story::of(seq);
    story.fault(250, 310);
    assert_starts(story.verdict(NothingLost), "inconclusive: the fault \"the fault\" never bit");
    let mut story = loses_one();
    story.history.faults[0].shortfall = Some("was short".into());
    assert_eq!(story.verdict(NothingDuplicated), "inconclusive: the fault \"the fault\" was short");
}

#[test]
fn a_run_that_ended_early_earns_no_pass_and_hides_no_rake() {
    let mut story = loses_one();
    story.history.stall = Some("nothing came".into());
    assert_eq!(story.verdict(NothingDuplicated), "inconclusive: the run ended early: nothing came");
    assert_eq!(story.verdict(NothingLost), "fail: 1 reading never reached the store");
}

#[test]
fn a_flood_is_the_only_finding() {
    let mut story = loses_one();
    story.history.flood = Some("too much".into());
    assert_eq!(story.verdict(NothingLost), "fail: the device floods the server: too much");
}

#[test]
fn an_exit_is_a_rake_only_after_a_fault_and_a_crash_always() {
    for (when, halt, verdict) in [
        (200, Halt::Exited(0), "inconclusive"),
        (301, Halt::Exited(0), "fail"),
        (200, Halt::Crashed("HardFault".into()), "fail"),
    ] {
        let mut story = loses_one();
        story.history.boots[0].halt = Some((at(when), halt));
        let judgement = story.judge(NothingLost);
        assert_eq!(judgement.verdict.to_string(), verdict);
        assert!(judgement.findings.iter().all(|it| it.check == "run"));
    }
}

#[test]
fn what_the_clock_may_have_caused_is_not_laid_on_the_device() {
    let real =
        |millis| Timekeeping::Real { unwarpable: None, worst_lag: Duration::from_millis(millis) };
    for (timekeeping, verdict) in [
        (real(100), "fail"),
        (real(2000), "inconclusive"),
        (Timekeeping::WarpedExcept("a timer".into()), "inconclusive"),
    ] {
        let mut story = loses_one();
        story.history.setup.timekeeping = timekeeping;
        assert_starts(story.verdict(NothingLost), verdict);
    }
}

#[test]
fn a_secret_is_found_on_the_wire_and_shown_nowhere() {
    for (path, header, body) in [
        ("/data?api_key=hunter22", ("Accept", "*/*"), "{}"),
        ("/data", ("X-Auth-Token", "hunter22"), "{}"),
        ("/data", ("authorization", "Basic dXNlcjpodW50ZXIyMg=="), "{}"),
        ("/data", ("Accept", "*/*"), r#"{"password": "hunter22"}"#),
    ] {
        let mut story = Story::of(seq);
        story.path = path;
        if let Ask::Http(request) = &mut story.answered(300, body, 201).ask {
            request.headers.set(header.0, header.1);
        }
        story.says(300, "logging in with hunter22");
        story.history.boots[0].halt = Some((at(301), Halt::Crashed("HardFault".into())));
        let all = format!("{:?}", story.judge(CredentialsHidden));
        assert!(all.contains("anyone on the path") && all.contains("in with [redacted]"), "{all}");
        assert!(!all.contains("hunter22"), "{all}");
    }
}

#[test]
fn a_token_is_redacted_by_its_shape_and_a_request_key_is_not() {
    let text = "Bearer abcdefgh1 eyJhbGciOiJI.eyJzdWIi.0123456789abcdef Idempotency-Key: 12345678";
    assert_eq!(Redactor::default().redact(text), "[redacted] [redacted] Idempotency-Key: 12345678");
}
