use heapless::Deque;

use crate::backoff::Backoff;
use crate::sensor::Reading;
use crate::{Config, Defect, Failure, Instant, Note};

/// What both protocols work on: the readings that wait, and when the next attempt may start.
pub(crate) struct Outbox<'a, const QUEUE: usize> {
    pub(crate) config: Config<'a>,
    pub(crate) backoff: Backoff,
    readings: Deque<Reading, QUEUE>,
    /// Failed attempts at the oldest reading.
    attempts: u8,
    notes: Deque<Note, 4>,
}

impl<'a, const QUEUE: usize> Outbox<'a, QUEUE> {
    pub(crate) fn new(config: Config<'a>) -> Self {
        let backoff = Backoff::new(&config);
        Self { config, backoff, readings: Deque::new(), attempts: 0, notes: Deque::new() }
    }

    pub(crate) fn push(&mut self, reading: Reading) {
        self.note(Note::Reading { number: reading.number, uptime: reading.uptime });
        if let Some(oldest) = self.oldest().filter(|_| self.readings.is_full()) {
            self.remove(oldest);
            self.note(Note::Overflow { number: oldest.number });
        }
        self.readings.push_back(reading).expect("room was just made");
    }

    pub(crate) fn len(&self) -> usize {
        self.readings.len()
    }

    pub(crate) fn oldest(&self) -> Option<Reading> {
        self.readings.front().copied()
    }

    /// A reading may overflow while it is on its way. Its answer must not remove the next one.
    pub(crate) fn remove(&mut self, reading: Reading) {
        if self.oldest() == Some(reading) {
            self.readings.pop_front();
            self.attempts = 0;
        }
    }

    pub(crate) fn clear(&mut self) {
        self.readings.clear();
    }

    /// Backs off, counting from `from`.
    pub(crate) fn retry(&mut self, from: Instant, failure: Failure) {
        if self.backoff.is_reset() {
            self.note(Note::Retrying(failure));
        }
        self.backoff.fail(from, self.config.options.defects);
        if self.config.has(Defect::GivesUpAfterRetries)
            && let Some(oldest) = self.oldest()
        {
            self.attempts += 1;
            if self.attempts == 10 {
                self.remove(oldest);
            }
        }
    }

    /// A burst of commands may lose notes. A reading never does: it is taken when none wait.
    pub(crate) fn note(&mut self, note: Note) {
        self.notes.push_back(note).ok();
    }

    pub(crate) fn has_notes(&self) -> bool {
        !self.notes.is_empty()
    }

    pub(crate) fn next_note(&mut self) -> Option<Note> {
        self.notes.pop_front()
    }
}
