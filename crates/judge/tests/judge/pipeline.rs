//! The gateway's checks, where the suite's own runs do not take them.

use std::time::Duration;

use grabli_history::{Attempt, Conduct, Contents, DataStream, Heard, LogRecord, Sent};
use grabli_scenario::Check::{
    AcksAreDurable, AlarmsFirst, PartitionsEven, ReferencesHold, RoguesContained, RoutesFollowed,
};
use grabli_scenario::Span;

use crate::story::{Story, assert_starts, at};

/// One message was acknowledged, and the log has it.
fn story() -> Story {
    let (mut story, device, digest) = (Story::new(), String::from("car"), [1; 32]);
    let attempts = vec![Attempt { at: at(1), ended: Some((at(1), Heard::PubAck)) }];
    let sent = Sent { device: device.clone(), digest, attempts, ..Sent::default() };
    let record = LogRecord {
        topic: "readings".into(),
        device,
        digest: Some(digest),
        ..LogRecord::default()
    };
    let (topics, records) = ([("readings".into(), 4)].into(), vec![record]);
    story.history.pipeline.sent.push(sent);
    story.history.pipeline.read_back = Some(Contents { topics, records, ..Contents::default() });
    story
}

fn contents(story: &mut Story) -> &mut Contents {
    story.history.pipeline.read_back.as_mut().unwrap()
}

#[test]
fn a_record_with_other_bytes_or_another_device_is_not_the_message() {
    assert_eq!(story().verdict(AcksAreDurable), "pass");
    let changes: [fn(&mut LogRecord); 3] =
        [|it| it.digest = Some([2; 32]), |it| it.digest = None, |it| it.device = "bus".into()];
    for change in changes {
        let mut story = story();
        change(&mut contents(&mut story).records[0]);
        assert_starts(story.verdict(AcksAreDurable), "fail: the log lacks 1 of 1");
    }
}

#[test]
fn a_run_that_never_tried_a_promise_does_not_pass_it() {
    let alarms = AlarmsFirst(Span(Duration::from_secs(1)));
    let even = PartitionsEven("130".parse().unwrap());
    for check in [ReferencesHold, even, RoguesContained, alarms, RoutesFollowed] {
        let mut story = story();
        story.history.pipeline.sent[0].stream = DataStream::Alarms;
        contents(&mut story).records[0].topic = "alarms".into();
        assert_starts(story.verdict(check), "inconclusive");
    }
    let mut unread = story();
    unread.history.pipeline.read_back = None;
    assert_starts(unread.verdict(AcksAreDurable), "inconclusive");
}

#[test]
fn the_health_view_must_name_the_rogue_and_no_other() {
    let verdict = |named: &[&str]| {
        let mut story = story();
        story.history.pipeline.sent[0].conduct = Conduct::Floods;
        contents(&mut story)
            .suspects
            .extend(named.iter().map(|it| (it.to_string(), Conduct::Floods)));
        story.verdict(RoguesContained)
    };
    assert_eq!(verdict(&["car"]), "pass");
    assert_eq!(verdict(&[]), "fail: the health view misses that car floods");
    assert_eq!(verdict(&["car", "bus"]), "fail: the health view wrongly says that bus floods");
}
