//! The retry classifier. Jitter is random, so each claim is tried on a thousand seeds.

use std::time::Duration;

use fastrand::Rng;
use grabli_history::Answer;
use grabli_judge::Shape;
use grabli_scenario::{Check, Span};

use crate::story::{Story, assert_starts, seq};

const SEEDS: std::ops::Range<u64> = 0..1000;
const BACKS_OFF: Check = Check::BacksOff(Span(Duration::from_secs(30)));
const CAPS: [f64; 3] = [30.0, 60.0, 300.0];

/// From a random number below 1, the doubled delay and the last one, to the next before its cap.
type Policy = fn(f64, f64, f64) -> f64;

const FULL: Policy = |random, doubled, _| random * doubled;
const EQUAL: Policy = |random, doubled, _| (1.0 + random) * doubled / 2.0;
const DECORRELATED: Policy = |random, _, last| 1.0 + random * (3.0 * last - 1.0);
const JITTERS: [Policy; 3] = [FULL, EQUAL, DECORRELATED];

/// An instance for each seed meets an outage of this many seconds.
fn outage(seconds: u32, policy: Policy, cap: f64, seeds: &[u64]) -> Story {
    let mut story = Story::of(seq);
    story.fault(299, 300 + seconds);
    for (instance, seed) in (0..).zip(seeds) {
        story.boot(instance);
        let (mut random, mut time, mut doubled, mut last) = (Rng::with_seed(*seed), 0.0, 1.0, 1.0);
        while time < f64::from(seconds) {
            story.answered(300.0 + time, &seq(5), 502);
            last = policy(random.f64(), doubled, last).min(cap);
            (time, doubled) = (time + last + 0.02, cap.min(2.0 * doubled));
        }
    }
    story.history.exchanges[5..].sort_by_key(|it| it.at);
    story
}

fn for_each_jitter(test: impl Fn(Policy, f64, u64)) {
    SEEDS.for_each(|seed| {
        JITTERS.iter().for_each(|it| CAPS.iter().for_each(|cap| test(*it, *cap, seed)))
    });
}

#[test]
fn full_equal_and_decorrelated_jitter_always_back_off() {
    for_each_jitter(|policy, cap, seed| {
        assert_eq!(outage(1800, policy, cap, &[seed]).verdict(BACKS_OFF), "pass", "{cap} {seed}");
    });
}

#[test]
fn jitter_with_a_seed_for_each_unit_always_spreads() {
    for_each_jitter(|policy, cap, seed| {
        let mut story = outage(600, policy, cap, &[0, 1, 2, 3].map(|unit| 4 * seed + unit));
        assert_eq!(story.verdict(Check::RetriesSpread), "pass", "{cap} {seed}");
    });
}

#[test]
fn a_shared_seed_never_spreads() {
    for_each_jitter(|policy, cap, seed| {
        let verdict = outage(600, policy, cap, &[seed; 4]).verdict(Check::RetriesSpread);
        assert_starts(verdict, "fail: 4 instances retry at the same moments");
    });
}

#[test]
fn a_retry_every_two_seconds_never_backs_off_however_the_clock_shakes() {
    for seed in SEEDS {
        let shaken: Policy = |random, _, _| 2.0 + random / 100.0;
        let verdict = outage(1800, shaken, 300.0, &[seed]).verdict(BACKS_OFF);
        assert!(verdict.starts_with("fail") && verdict.ends_with("are constant"), "{verdict}");
    }
}

#[test]
fn jitter_excuses_neither_a_low_cap_nor_a_backoff_that_starts_again() {
    let restarts: Policy = |random, _, last| match last {
        ..4.0 => last + 1.0 + random,
        ..10.0 => 50.0,
        _ => random,
    };
    assert_starts(outage(1800, restarts, 300.0, &[1]).verdict(BACKS_OFF), "fail");
    assert_starts(outage(1800, FULL, 20.0, &[1]).verdict(BACKS_OFF), "fail");
}

#[test]
fn a_device_that_only_keeps_to_its_schedule_is_no_herd() {
    let mut story = outage(600, |_, _, _| 60.0, 300.0, &[0; 4]);
    assert_eq!([story.verdict(Check::RetriesSpread), story.verdict(BACKS_OFF)], ["pass"; 2]);
    assert_starts(
        outage(600, |_, _, _| 45.0, 300.0, &[0; 4]).verdict(Check::RetriesSpread),
        "fail",
    );
}

#[test]
fn boards_with_no_chip_id_cannot_be_blamed_for_one_seed() {
    let mut story = outage(600, FULL, 300.0, &[7; 4]);
    story.history.setup.units_differ = false;
    assert_starts(story.verdict(Check::RetriesSpread), "inconclusive");
}

#[test]
fn shapes_are_named() {
    for (delays, shape) in [
        (&[1.0, 2.0][..], Shape::TooFew),
        (&[5.0, 5.01, 5.0, 5.02], Shape::Constant),
        (&[5.0, 10.0, 15.0, 20.0, 22.0, 22.0], Shape::Linear),
        (&[1.0, 2.0, 4.0, 8.0, 16.0, 30.0, 30.0], Shape::Exponential),
        (&[11.0, 13.0, 19.0, 37.0], Shape::Exponential),
        (&[0.0, 2.0, 4.0, 8.0, 16.0, 32.0], Shape::Exponential),
        (&[1.0, 1.0, 58.0, 1.0, 1.0, 58.0, 1.0, 1.0, 58.0], Shape::Repeating),
        (&[2.0, 2.0, 302.0, 2.0, 2.0], Shape::Repeating),
        (&[0.7, 0.4, 3.1, 2.2, 15.0, 9.3], Shape::Jittered),
    ] {
        let gaps = Vec::from_iter(delays.iter().copied().map(Duration::from_secs_f64));
        assert_eq!(Shape::of(&gaps, Duration::from_millis(10)), shape, "{delays:?}");
    }
}

#[test]
fn retry_after_is_passed_only_by_waiting() {
    for (when, next, verdict) in [(390, 5, "pass"), (380, 5, "fail"), (360, 6, "inconclusive")] {
        let mut story = Story::of(seq);
        story.fault(250, 301);
        let retry_after = Some(Duration::from_secs(90));
        story.answered(300, &seq(5), 429).answer =
            Some(Answer::Http { status: 429, retry_after, backend: None });
        story.stored(when, &seq(next));
        assert_starts(story.verdict(Check::HonoursRetryAfter), verdict);
    }
}
