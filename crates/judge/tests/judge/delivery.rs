//! What counts as lost, as duplicated, and as recovered.

use grabli_scenario::Check::{BacklogKept, NoSilentLoss, NothingDuplicated, NothingLost, Recovers};
use grabli_scenario::Pattern;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use regex::Regex;

use crate::story::{Story, assert_starts, seq};

/// Reading 5 meets this status.
fn bitten(body: impl Fn(u32) -> String, status: u16) -> Story {
    let mut story = Story::of(&body);
    story.fault(250, 310);
    story.answered(300, &body(5), status);
    story
}

fn stamped(n: u32) -> String {
    format!(r#"{{"ts":{}}}"#, 1_800_000_000 + 60 * n)
}

#[test]
fn a_reading_is_lost_unless_it_comes_again_alone_or_in_a_batch() {
    for (later, verdict) in [
        (seq(6), "fail: 1 reading never reached the store"),
        (seq(5), "pass"),
        (r#"{"seq":5,"queued":2}"#.into(), "pass"),
        (r#"{"all":[{"seq":5},{"seq":6}]}"#.into(), "pass"),
    ] {
        let mut story = bitten(seq, 503);
        story.stored(360, &later);
        assert_eq!(story.verdict(NothingLost), verdict, "{later}");
    }
}

#[test]
fn a_gap_is_a_loss_unless_a_heartbeat_took_the_number() {
    let mut story = Story::of(seq);
    story.stored(360, &seq(6));
    assert_eq!(story.judge(NothingLost).findings[0].evidence[0].text, "seq=5 was never sent");
    story.path = "/heartbeat";
    story.stored(361, &seq(5));
    assert_eq!(story.verdict(NothingLost), "pass");
}

#[test]
fn a_reading_that_only_the_console_announced_is_lost() {
    let mut story = Story::of(stamped);
    story.terms.console.reading = Some(Pattern(Regex::new(r"took (?<ts>\d+)").unwrap()));
    story.says(240, "took 1800000240");
    story.says(300, "took 1800000300");
    assert_eq!(story.verdict(BacklogKept), "fail: 1 reading never reached the store");
}

#[test]
fn a_loss_that_could_not_be_seen_is_no_pass() {
    let mut story = bitten(stamped, 503);
    story.stored(1200, &stamped(5));
    assert_starts(story.verdict(BacklogKept), "inconclusive: fewer readings arrived");
    assert_eq!(story.verdict(NothingLost), "pass");
    let mut constant = bitten(|_| "{}".into(), 503);
    assert_starts(constant.verdict(NothingLost), "inconclusive: readings cannot be told apart");
}

#[test]
fn a_binary_batch_that_was_put_together_anew_is_no_fail() {
    let record = |n| format!("\x01\0\0{n}");
    let mut story = bitten(record, 503);
    story.stored(360, &(record(5) + &record(6)));
    assert_starts(story.verdict(NothingLost), "inconclusive: a failed body never came again");
}

#[test]
fn nor_is_a_list_of_bare_values_that_was() {
    let batch =
        |last: u32, count| format!(r#"{{"ts":{last},"v":{:?}}}"#, vec![20 + last % 7; count]);
    for (count, verdict) in [(3, "fail"), (6, "inconclusive: a failed body never came again")] {
        let mut story = bitten(|n| batch(1000 + 60 * n, 3), 503);
        story.stored(360, &batch(1360, count));
        assert_starts(story.verdict(NothingLost), verdict);
    }
}

#[test]
fn a_stated_buffer_excuses_only_what_does_not_fit() {
    for (buffer, verdict) in [(10, "pass"), (20, "fail")] {
        let mut story = bitten(seq, 502);
        story.history.faults[0].healed = Some(crate::story::at(3900));
        story.terms.buffer = Some(buffer);
        (55..80).for_each(|n| story.stored(60 * n.max(65), &seq(n)));
        assert_starts(story.verdict(BacklogKept), verdict);
    }
}

#[test]
fn a_number_that_comes_again_after_a_restart_or_a_wrap_is_no_duplicate() {
    let mut story = Story::of(seq);
    story.boot(0);
    (0..600).for_each(|n| story.stored(300 + n, &seq(n % 256)));
    assert_eq!(story.verdict(NothingDuplicated), "pass");
    story.stored(900, &seq(599 % 256));
    assert_eq!(story.verdict(NothingDuplicated), "fail: 1 reading was stored more than once");
}

#[test]
fn only_a_fresh_reading_is_a_recovery() {
    let mut story = bitten(seq, 503);
    story.stored(320, &seq(5));
    assert_starts(story.verdict(Recovers), "fail: no fresh reading arrived in 15 min");
    story.stored(360, &seq(6));
    assert_eq!(story.judge(Recovers).recovery.unwrap().as_secs(), 50);
}

#[test]
fn a_reading_may_be_dropped_on_a_4xx_or_with_a_word() {
    for (status, word, verdict) in
        [(404, "sent 5", "pass"), (301, "sent 5", "fail"), (301, "gave up on 5", "pass")]
    {
        let mut story = bitten(seq, status);
        story.says(240, "sent 4");
        story.says(300, word);
        assert_starts(story.verdict(NoSilentLoss), verdict);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    /// Each reading fails a few times, which may be none, and is stored a few times, likewise.
    #[test]
    fn the_ledger_counts_what_happened(fates in prop::collection::vec((0..3_u32, 0..3_u32), 1..30)) {
        let mut story = bitten(seq, 503);
        story.stored(301, &seq(5));
        for (n, (failures, copies)) in (6..).zip(fates.iter().copied().chain([(0, 1)])) {
            (0..failures).for_each(|_| _ = story.answered(300 + n, &seq(n), 503));
            (0..copies).for_each(|_| story.stored(300 + n, &seq(n)));
        }
        for (check, copies) in [(NothingLost, 0), (NothingDuplicated, 2)] {
            match fates.iter().filter(|fate| fate.1 == copies).count() {
                0 => assert_eq!(story.verdict(check), "pass"),
                count => assert_starts(story.verdict(check), &format!("fail: {count} reading")),
            }
        }
    }
}
