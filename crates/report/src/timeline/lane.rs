//! Events of one kind, counted into columns of time.

use std::ops::Range;
use std::time::Duration;

use grabli_history::DeviceTime;

pub(crate) const COLUMNS: usize = 380;
const EXAMPLE_LIMIT: usize = 160;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Tone {
    Good,
    Odd,
    Bad,
    Plain,
    Fault,
}

#[derive(Clone, Debug)]
pub(crate) struct Lane {
    pub(crate) name: String,
    pub(crate) tone: Tone,
    pub(crate) marks: Vec<Mark>,
}

/// Neighbouring columns that all have events.
#[derive(Clone, Debug)]
pub(crate) struct Mark {
    pub(crate) columns: Range<usize>,
    pub(crate) count: usize,
    pub(crate) from: DeviceTime,
    pub(crate) to: DeviceTime,
    /// Of the first event.
    pub(crate) example: Option<String>,
}

/// Keeps one event of each column, to be put into words only if it starts a mark.
pub(super) struct Draft<T> {
    length: Duration,
    cells: Vec<Option<Cell<T>>>,
}

#[derive(Clone, Copy)]
struct Cell<T> {
    count: usize,
    from: DeviceTime,
    to: DeviceTime,
    example: T,
}

impl Lane {
    pub(crate) fn count(&self) -> usize {
        self.marks.iter().map(|mark| mark.count).sum()
    }
}

impl<T: Copy> Draft<T> {
    pub(super) fn new(length: Duration) -> Self {
        Self { length, cells: vec![None; COLUMNS] }
    }

    pub(super) fn of(length: Duration, events: impl Iterator<Item = (DeviceTime, T)>) -> Self {
        let mut draft = Self::new(length);
        events.for_each(|(at, event)| draft.add(at, event));
        draft
    }

    pub(super) fn add(&mut self, at: DeviceTime, event: T) {
        self.add_span(at, at, event);
    }

    pub(super) fn add_span(&mut self, from: DeviceTime, to: DeviceTime, example: T) {
        let column = column(from, self.length);
        let cell = self.cells[column].get_or_insert(Cell { count: 0, from, to, example });
        cell.count += 1;
        (cell.from, cell.to) = (cell.from.min(from), cell.to.max(to));
    }

    /// None if nothing was added.
    pub(super) fn finish(
        self,
        name: &str,
        tone: Tone,
        describe: impl Fn(T) -> Option<String>,
    ) -> Option<Lane> {
        let mut marks: Vec<Mark> = Vec::new();
        for Cell { count, from, to, example } in self.cells.into_iter().flatten() {
            let columns = column(from, self.length)..column(to, self.length) + 1;
            match marks.last_mut().filter(|last| last.columns.end >= columns.start) {
                Some(last) => {
                    last.columns.end = last.columns.end.max(columns.end);
                    (last.count, last.to) = (last.count + count, last.to.max(to));
                }
                None => {
                    let example = describe(example).map(|it| format!("{it:.EXAMPLE_LIMIT$}"));
                    marks.push(Mark { columns, count, from, to, example });
                }
            }
        }
        (!marks.is_empty()).then(|| Lane { name: name.into(), tone, marks })
    }
}

pub(super) fn column(at: DeviceTime, length: Duration) -> usize {
    ((at.since_start().div_duration_f64(length) * COLUMNS as f64) as usize).min(COLUMNS - 1)
}
