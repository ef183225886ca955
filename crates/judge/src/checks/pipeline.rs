//! The gateway's promises: what its senders were told, against what Kafka and S3 hold.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::time::Duration;

use grabli_history::{Conduct, Contents, DataStream, Digest, Heard, LogRecord, PipelineLog, Sent};
use grabli_scenario::Span;

use crate::verdict::{Notes, counted, grouped};
use crate::{Case, Evidence};

/// With fewer records for each partition, chance alone would make them uneven.
const RECORDS_FOR_EVENNESS: usize = 100;

/// A run that was read back.
pub(super) struct Books<'a> {
    log: &'a PipelineLog,
    contents: &'a Contents,
    records: HashMap<(&'a str, Digest), Vec<&'a LogRecord>>,
}

pub(super) fn open(case: &Case<'_>, notes: &mut Notes, check: impl FnOnce(&Books<'_>, &mut Notes)) {
    let log = &case.history.pipeline;
    let Some(contents) = log.read_back.as_ref().filter(|_| !log.sent.is_empty()) else {
        return notes.doubt("the gateway's checks need a `send`, and then a `read-back`", []);
    };
    let mut records = HashMap::<_, Vec<_>>::new();
    for record in &contents.records {
        record.digest.inspect(|it| records.entry((&*record.device, *it)).or_default().push(record));
    }
    let heard = log.sent.iter().flat_map(|it| &it.attempts).filter_map(|it| it.ended);
    let heard = BTreeSet::from_iter(heard.map(|(_, heard)| heard));
    notes.fact(format!("answers: {}", listed(heard, "; ")));
    check(&Books { log, contents, records }, notes);
}

impl<'a> Books<'a> {
    fn sent(&self, which: impl Fn(&Sent) -> bool) -> Vec<&'a Sent> {
        self.log.sent.iter().filter(|it| which(it)).collect()
    }

    fn records_of<'b>(&'b self, sent: &'b Sent) -> &'b [&'b LogRecord] {
        self.records.get(&(&*sent.device, sent.digest)).map_or(&[], |it| it)
    }

    fn has(&self, sent: &Sent) -> bool {
        !self.records_of(sent).is_empty()
    }
}

pub(super) fn acks_are_durable(books: &Books<'_>, notes: &mut Notes) {
    let acknowledged = books.sent(|it| it.acknowledged().is_some()).len();
    let lost = books.sent(|it| it.acknowledged().is_some() && !books.has(it));
    if !lost.is_empty() {
        let all = counted(acknowledged, "acknowledged message");
        notes.rake(format!("the log lacks {} of {all}", lost.len()), evidence(&lost));
    } else if acknowledged == 0 {
        notes.doubt("the gateway acknowledged nothing", []);
    } else {
        notes.fact(format!(
            "the log has {}, byte for byte",
            all(acknowledged, "acknowledged message")
        ));
    }
}

pub(super) fn none_turned_away(books: &Books<'_>, notes: &mut Notes) {
    let proper = books.sent(|it| it.conduct == Conduct::Proper).len();
    let refused = books.sent(|it| it.conduct == Conduct::Proper && it.acknowledged().is_none());
    if !refused.is_empty() {
        let last = refused.iter().filter_map(|it| Some(it.attempts.last()?.ended?.1));
        let (all, last) =
            (counted(proper, "proper message"), listed(BTreeSet::from_iter(last), " or "));
        notes.rake(
            format!("it turned away {} of {all}, with {last}", refused.len()),
            evidence(&refused),
        );
    } else if proper == 0 {
        notes.doubt("no proper device sent anything", []);
    } else {
        notes.fact(format!("it took {}", all(proper, "proper message")));
    }
}

pub(super) fn references_hold(books: &Books<'_>, notes: &mut Notes) {
    let Contents { records, objects, .. } = books.contents;
    let referring = Vec::from_iter(records.iter().filter(|it| it.reference.is_some()));
    let referred = HashSet::<_>::from_iter(referring.iter().flat_map(|it| &it.reference));
    let orphans = Vec::from_iter(objects.iter().filter(|(it, _)| !referred.contains(it)));
    let dangling = referring.iter().filter(|it| it.digest.is_none()).count();
    let lasting = orphans.iter().filter(|(_, days)| days.is_none()).count();
    if dangling > 0 {
        notes.rake(format!("the log has {} to no object", counted(dangling, "reference")), []);
    }
    if lasting > 0 {
        let lasting = counted(lasting, "object");
        notes.rake(format!("the bucket has {lasting} with no record and no expiry"), []);
    }
    if referring.is_empty() {
        return notes.doubt("no record refers to the bucket; send more `bytes`", []);
    }
    notes.fact(format!("the log has {} to the bucket", counted(referring.len(), "reference")));
    if let Some(days) = orphans.iter().filter_map(|(_, days)| **days).max() {
        let (orphans, days) =
            (counted(orphans.len() - lasting, "object"), counted(days as _, "day"));
        notes.fact(format!("the bucket has {orphans} with no record, to expire in {days}"));
    }
}

pub(super) fn partitions_even(books: &Books<'_>, notes: &mut Notes, percent: u32) {
    let mut judged = 0;
    for (topic, &partitions) in &books.contents.topics {
        let mut counts = BTreeMap::<_, usize>::new();
        let records = books.contents.records.iter().filter(|it| it.topic == *topic);
        records.for_each(|it| *counts.entry(it.partition).or_default() += 1);
        let (total, most): (usize, _) = (counts.values().sum(), counts.values().max());
        let Some(most) =
            most.filter(|_| partitions > 1 && total >= RECORDS_FOR_EVENNESS * partitions)
        else {
            continue;
        };
        judged += 1;
        let (share, total) = (most * 100 / total, counted(total, "record"));
        let tally =
            format!("the busiest of {partitions} partitions of `{topic}` has {share}% of {total}");
        match most * partitions * 100 > counts.values().sum::<usize>() * percent as usize {
            true => notes.rake(tally, []),
            false => notes.fact(tally),
        }
    }
    if judged == 0 {
        notes.doubt(format!("no topic has {RECORDS_FOR_EVENNESS} records for each partition"), []);
    }
}

pub(super) fn rogues_contained(books: &Books<'_>, notes: &mut Notes) {
    let rogues = books.sent(|it| it.conduct != Conduct::Proper);
    let rogues = BTreeSet::from_iter(rogues.iter().map(|it| (it.device.clone(), it.conduct)));
    if rogues.is_empty() {
        return notes.doubt("`rogues-contained` needs a `send` with a `conduct`", []);
    }
    let let_in = books.sent(|it| {
        it.conduct == Conduct::SendsInvalid && (it.acknowledged().is_some() || books.has(it))
    });
    if !let_in.is_empty() {
        let count = counted(let_in.len(), "invalid message");
        notes.rake(format!("it acknowledged or logged {count}"), evidence(&let_in));
    }
    let named = BTreeSet::from_iter(books.contents.suspects.iter().cloned());
    for suspect @ (device, conduct) in rogues.union(&named) {
        let does = if *conduct == Conduct::Floods { "floods" } else { "sends invalid data" };
        match (rogues.contains(suspect), named.contains(suspect)) {
            (true, true) => notes.fact(format!("the health view says that {device} {does}")),
            (true, false) => notes.rake(format!("the health view misses that {device} {does}"), []),
            _ => notes.rake(format!("the health view wrongly says that {device} {does}"), []),
        }
    }
}

pub(super) fn alarms_first(books: &Books<'_>, notes: &mut Notes, budget: Span) {
    let is_shed =
        |it: &Sent| it.attempts.iter().any(|it| matches!(it.ended, Some((_, Heard::Status(429)))));
    let is_alarm = |it: &Sent| it.stream == DataStream::Alarms && it.conduct == Conduct::Proper;
    let wait = |it: &Sent| it.acknowledged().map(|(attempt, at)| at - attempt.at);
    let (alarms, shed) = (books.sent(is_alarm), books.sent(|it| is_alarm(it) && is_shed(it)));
    let late = books.sent(|it| is_alarm(it) && wait(it) > Some(budget.0));
    let longest = |sent: &[&Sent]| {
        Span(sent.iter().filter_map(|it| wait(it)).max().unwrap_or(Duration::ZERO))
    };
    let count = counted(alarms.len(), "alarm");
    if !shed.is_empty() {
        notes.rake(format!("it shed {} of {count}", shed.len()), evidence(&shed));
    }
    if !late.is_empty() {
        notes.rake(format!("an alarm waited {} behind bulk data", longest(&late)), evidence(&late));
    }
    let bulk = books.sent(|it| it.stream == DataStream::Readings);
    let refused = Vec::from_iter(bulk.iter().filter(|it| is_shed(it)).map(|it| it.first_at()));
    let (from, to) = (refused.iter().min(), refused.iter().max());
    if !alarms
        .iter()
        .any(|it| from.is_some_and(|at| *at <= it.first_at()) && to >= Some(&it.first_at()))
    {
        return notes.doubt("no alarm was sent while bulk data was shed", []);
    }
    let (refused, bulk_wait) = (grouped(refused.len() as u64), longest(&bulk));
    let bulk = counted(bulk.len(), "bulk message");
    notes.fact(format!("it shed {refused} of {bulk}, and the others waited up to {bulk_wait}"));
    if shed.is_empty() {
        notes.fact(format!("{count} waited up to {}", longest(&alarms)));
    }
}

pub(super) fn routes_followed(books: &Books<'_>, notes: &mut Notes) {
    let (mut tally, mut astray) = (BTreeMap::<_, usize>::new(), Vec::new());
    let mut has_moved = false;
    for sent in &books.log.sent {
        let Some((attempt, _)) = sent.acknowledged() else { continue };
        let mut reroutes = books.log.reroutes.iter();
        let reroute = reroutes.rfind(|it| it.stream == sent.stream && it.at < attempt.at);
        let topic = reroute.map_or(sent.stream.to_string(), |it| it.topic.clone());
        has_moved |= reroute.is_some();
        match books.records_of(sent) {
            [] => {}
            records if records.iter().any(|it| it.topic == topic) => {
                *tally.entry(topic).or_default() += 1
            }
            _ => astray.push(sent),
        }
    }
    if !astray.is_empty() {
        let count = counted(astray.len(), "message");
        notes.rake(
            format!("{count} did not follow the route, so devices need a change"),
            evidence(&astray),
        );
    } else if has_moved {
        let tally = tally.iter().map(|(topic, count)| format!("{count} in `{topic}`"));
        notes.fact(format!("each followed the route of its moment: {}", listed(tally, ", ")));
    } else {
        notes.doubt("nothing was acknowledged after a `route`", []);
    }
}

fn evidence<'a>(sent: &'a [&Sent]) -> impl Iterator<Item = Evidence> + 'a {
    sent.iter().map(|it| {
        let heard = it.attempts.iter().filter_map(|it| Some(it.ended?.1));
        let text =
            format!("{} sends to `{}`  -> {}", it.device, it.stream, listed(heard, ", then "));
        Evidence::new(it.first_at(), text)
    })
}

fn all(count: usize, noun: &str) -> String {
    format!("{} {}", if count == 1 { "the" } else { "all" }, counted(count, noun))
}

fn listed(items: impl IntoIterator<Item: ToString>, separator: &str) -> String {
    Vec::from_iter(items.into_iter().map(|it| it.to_string())).join(separator)
}
