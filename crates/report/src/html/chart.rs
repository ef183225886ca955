//! Lays a timeline out in pixels. The templates only fill in the numbers.

use std::time::Duration;

use grabli_judge::coincide;
use grabli_scenario::Span;

use super::axis::{Axis, Tick, Unit};
use crate::Timeline;
use crate::timeline::{Arrivals, COLUMNS, Lane, Retries, Tone};
use crate::words::{counted, grouped};

/// All charts have the same sides, so that their times line up.
pub(super) const LEFT: f64 = 220.0;
pub(super) const RIGHT: f64 = LEFT + COLUMN * COLUMNS as f64;
pub(super) const PLOT_TOP: f64 = 10.0;
pub(super) const PLOT_BOTTOM: f64 = 150.0;
const COLUMN: f64 = 2.0;
const ROW: f64 = 20.0;
const GROUP_GAP: f64 = 10.0;
/// Waits that differ by less are drawn on top of each other.
const UNSEEN: Duration = Duration::from_millis(10);
/// A generous width of one letter.
const LETTER: f64 = 7.0;
const CAPTION_LIMIT: usize = 100;

pub(super) struct Charts {
    pub(super) time: Vec<Tick>,
    pub(super) rows: Vec<Row>,
    pub(super) height: f64,
    /// Where a fault is on, behind everything else.
    pub(super) shades: Vec<Block>,
    pub(super) retries: Vec<RetryPlot>,
    pub(super) arrivals: Option<ArrivalPlot>,
}

pub(super) struct Row {
    /// On the first row of each group.
    pub(super) group: Option<&'static str>,
    pub(super) name: String,
    pub(super) caption: Option<Tick>,
    pub(super) tone: Tone,
    pub(super) y: f64,
    pub(super) count: String,
    pub(super) blocks: Vec<Block>,
}

#[derive(Clone)]
pub(super) struct Block {
    pub(super) x: f64,
    pub(super) width: f64,
    pub(super) tip: String,
}

pub(super) struct RetryPlot {
    pub(super) caption: String,
    pub(super) across: Vec<Tick>,
    pub(super) up: Vec<Tick>,
    /// One for each instance.
    pub(super) series: Vec<Vec<Point>>,
    pub(super) usual: Option<Tick>,
}

pub(super) struct Point {
    pub(super) x: f64,
    pub(super) y: f64,
    /// Each instance has its own, so that those in step show as rings around one point.
    pub(super) radius: f64,
    pub(super) tip: String,
}

pub(super) struct ArrivalPlot {
    pub(super) caption: String,
    pub(super) up: Vec<Tick>,
    pub(super) bars: Vec<Bar>,
}

pub(super) struct Bar {
    pub(super) block: Block,
    pub(super) top: f64,
    /// Failed arrivals are drawn above this, and served ones below.
    pub(super) split: f64,
}

impl Charts {
    pub(super) fn of(timeline: &Timeline) -> Self {
        let time = Axis::new(Unit::Clock, timeline.length.as_secs_f64(), 10, LEFT..RIGHT);
        let groups = [
            ("events", &timeline.testbed),
            ("requests", &timeline.requests),
            ("readings", &timeline.readings),
        ];
        let (mut rows, mut y) = (Vec::new(), 0.0);
        for (group, lanes) in groups.into_iter().filter(|(_, lanes)| !lanes.is_empty()) {
            y += GROUP_GAP;
            for (number, lane) in lanes.iter().enumerate() {
                rows.push(Row::of(lane, (number == 0).then_some(group), y));
                y += ROW;
            }
        }
        let faults = rows.iter().filter(|row| row.tone == Tone::Fault);
        Self {
            time: time.ticks(),
            height: y + GROUP_GAP / 2.0,
            shades: faults.flat_map(|row| row.blocks.clone()).collect(),
            rows,
            retries: timeline.retries.iter().map(RetryPlot::of).collect(),
            arrivals: timeline.arrivals.as_ref().map(|it| ArrivalPlot::of(it, &time)),
        }
    }
}

impl Row {
    fn of(lane: &Lane, group: Option<&'static str>, y: f64) -> Self {
        let blocks = lane.marks.iter().map(|mark| {
            let what = mark.example.as_ref().unwrap_or(&lane.name);
            let more = (mark.count > 1).then(|| format!(", and {} more", mark.count - 1));
            let until = (mark.to > mark.from).then(|| format!(", until {}", mark.to));
            let tail = more.unwrap_or_default() + &until.unwrap_or_default();
            Block {
                x: LEFT + COLUMN * mark.columns.start as f64,
                width: COLUMN * mark.columns.len() as f64 + 1.0,
                tip: format!("{}  {what}{tail}", mark.from),
            }
        });
        let blocks: Vec<_> = blocks.collect();
        // A fault's description is too long for the margin, so it is written along its bar.
        let (name, caption) = match (lane.tone, blocks.first()) {
            (Tone::Fault, Some(first)) => {
                let label = format!("{:.CAPTION_LIMIT$}", lane.name);
                let at = first.x.min(RIGHT - LETTER * label.chars().count() as f64);
                ("fault".into(), Some(Tick { at: at + 5.0, label }))
            }
            _ => (lane.name.clone(), None),
        };
        let count = grouped(lane.count() as u64);
        Self { group, name, caption, tone: lane.tone, y, count, blocks }
    }
}

impl RetryPlot {
    fn of(retries: &Retries) -> Self {
        let shown = retries.gaps.iter().map(Vec::len).max().unwrap_or(0);
        let longest = retries.gaps.iter().flatten().max().copied().unwrap_or_default();
        let across = Axis::new(Unit::Count, shown as f64, 12, LEFT..RIGHT);
        let up = Axis::new(Unit::Seconds, longest.as_secs_f64(), 4, PLOT_BOTTOM..PLOT_TOP)
            .ending_on_a_tick();
        let series = retries.gaps.iter().enumerate().map(|(instance, gaps)| {
            let point = |(number, gap): (u32, &Duration)| Point {
                x: across.place(number.into()),
                y: up.place(gap.as_secs_f64()),
                radius: 2.0 + 2.0 * instance as f64,
                tip: format!("#{} waited {} after attempt {number}", instance + 1, Span(*gap)),
            };
            (1..).zip(gaps).map(point).collect()
        });
        let mut caption = format!("The wait after each attempt, during “{}”", retries.fault);
        if retries.gaps.len() > 1 && coincide(&retries.gaps, UNSEEN) {
            caption += &format!(", is the same for all {} devices", retries.gaps.len());
        }
        if retries.most > shown {
            caption += &format!(" (the first {shown} of {})", grouped(retries.most as u64));
        }
        let usual = (!retries.usual.is_zero() && retries.usual <= longest).then(|| Tick {
            at: up.place(retries.usual.as_secs_f64()),
            label: format!("usual interval, {}", Span(retries.usual)),
        });
        Self { caption, across: across.ticks(), up: up.ticks(), series: series.collect(), usual }
    }
}

impl ArrivalPlot {
    fn of(arrivals: &Arrivals, time: &Axis) -> Self {
        let peak = arrivals.peaks.iter().rev().max_by_key(|it| it.all).copied().unwrap_or_default();
        let up =
            Axis::new(Unit::Count, peak.all as f64, 4, PLOT_BOTTOM..PLOT_TOP).ending_on_a_tick();
        let bars = arrivals.peaks.iter().map(|second| {
            let tip = format!(
                "{}  {} in a second, of which {} failed",
                second.start,
                counted(second.all, "arrival"),
                grouped(second.failed as u64)
            );
            let x = time.place(second.start.since_start().as_secs_f64());
            Bar {
                block: Block { x, width: (time.place(1.0) - LEFT).max(COLUMN).ceil(), tip },
                top: up.place(second.all as f64),
                split: up.place((second.all - second.failed) as f64),
            }
        });
        let caption = format!(
            "Arrivals per second from {}: the peak is {}, at {}",
            counted(arrivals.instances, "device"),
            grouped(peak.all as u64),
            peak.start
        );
        Self { caption, up: up.ticks(), bars: bars.collect() }
    }
}
