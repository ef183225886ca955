use heapless::Deque;

use crate::backoff::Backoff;
use crate::command::CommandQueue;
use crate::sensor::Reading;
use crate::{Command, Config, Defect, Event, Failure, Instant, Note, Saved};

/// What both protocols work on: the readings that wait, and when the next attempt may start.
pub(crate) struct Outbox<'a, const QUEUE: usize> {
    pub(crate) config: Config<'a>,
    pub(crate) backoff: Backoff,
    pub(crate) next_reading: Instant,
    readings: Deque<Reading, QUEUE>,
    commands: CommandQueue,
    saved: Saved,
    must_save: bool,
    last_failure: Option<Failure>,
    notes: Deque<Note, 4>,
    troubles: Troubles,
    leaked_sockets: u8,
}

/// What the oldest reading has met. Only defects care.
#[derive(Default)]
struct Troubles {
    attempts: u8,
    throttled: bool,
    cut: bool,
}

impl<'a, const QUEUE: usize> Outbox<'a, QUEUE> {
    pub(crate) fn new(config: Config<'a>, saved: Saved) -> Self {
        Self {
            config,
            backoff: Backoff::new(&config),
            next_reading: Instant::ZERO,
            readings: Deque::new(),
            commands: CommandQueue::default(),
            saved,
            must_save: false,
            last_failure: None,
            notes: Deque::new(),
            troubles: Troubles::default(),
            leaked_sockets: 0,
        }
    }

    /// Has the shell carry it out, unless it is a repeat. `None` if there is no room.
    pub(crate) fn obey(&mut self, command: &Command) -> Option<()> {
        let repeats = [Defect::RepeatsCommands, Defect::MqttRepeatsCommands];
        if !self.saved.knows(command) || repeats.iter().any(|defect| self.config.has(*defect)) {
            self.commands.push(command)?;
            self.saved_mut().remember(command);
        }
        Some(())
    }

    /// The shell is told of the change before anything else.
    pub(crate) fn saved_mut(&mut self) -> &mut Saved {
        self.must_save = true;
        &mut self.saved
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
            self.troubles = Troubles::default();
        }
    }

    pub(crate) fn clear(&mut self) {
        self.readings.clear();
    }

    /// Backs off, counting from `from`.
    pub(crate) fn retry(&mut self, from: Instant, failure: Failure) {
        if self.last_failure.replace(failure) != Some(failure) || self.backoff.is_reset() {
            self.note(Note::Retrying(failure));
        }
        self.backoff.fail(from, self.config.options.defects);

        if self.config.has(Defect::LeaksOnFailure) {
            self.leaked_sockets = self.leaked_sockets.saturating_add(1);
        }
        let Some(oldest) = self.oldest() else { return };
        let Troubles { attempts, throttled, cut } = &mut self.troubles;
        *attempts = attempts.saturating_add(1);
        *throttled |= failure == Failure::Status(429);
        *cut |= matches!(failure, Failure::Closed | Failure::Broken);
        if (self.config.has(Defect::GivesUpAfterRetries) && *attempts == 10)
            || (self.config.has(Defect::TwoFaults) && *throttled && *cut)
        {
            self.remove(oldest);
        }
    }

    pub(crate) fn is_out_of_sockets(&self) -> bool {
        self.leaked_sockets >= 20
    }

    /// A burst of messages may lose notes. A reading never does: it is taken when none wait.
    pub(crate) fn note(&mut self, note: Note) {
        self.notes.push_back(note).ok();
    }

    pub(crate) fn has_events(&self) -> bool {
        self.must_save || !self.notes.is_empty() || !self.commands.is_empty()
    }

    pub(crate) fn next_event(&mut self) -> Option<Event> {
        if core::mem::take(&mut self.must_save) {
            return Some(Event::Save(self.saved));
        }
        self.notes.pop_front().map(Event::Note).or_else(|| self.commands.pop().map(Event::Command))
    }
}
