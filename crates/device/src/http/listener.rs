//! Commands by long poll. There is one connection, so a poll lasts until the next reading is due.

use core::time::Duration;

use super::request::Request;
use crate::backoff::Backoff;
use crate::command::CommandScanner;
use crate::outbox::Outbox;
use crate::{Command, Config, Defect, Instant, Note};

/// NATs forget an idle connection after some minutes.
const LONGEST_WAIT: Duration = Duration::from_secs(240);
/// A server that answers polls at once, with nothing, must not set the device spinning.
const SHORTEST_ROUND: Duration = Duration::from_secs(1);

pub(super) struct Listener {
    /// Its own, so that its troubles do not hold readings up.
    pub(super) backoff: Backoff,
    pub(super) scanner: CommandScanner,
    /// The command whose OK has yet to go out.
    unconfirmed: Option<Command>,
    next_poll: Instant,
}

impl Listener {
    pub(super) fn new(config: &Config<'_>) -> Self {
        let (backoff, scanner) = (Backoff::new(config), CommandScanner::default());
        Self { backoff, scanner, unconfirmed: None, next_poll: Instant::ZERO }
    }

    pub(super) fn due(&self) -> Instant {
        self.backoff.until().max(self.next_poll)
    }

    pub(super) fn request(&mut self, now: Instant, next_reading: Instant) -> Request {
        if let Some(command) = self.unconfirmed {
            return Request::Ok(command);
        }
        (self.scanner, self.next_poll) = (CommandScanner::default(), now + SHORTEST_ROUND);
        let millis = next_reading.since(now).min(LONGEST_WAIT).as_millis();
        Request::Listen { seconds: millis.div_ceil(1_000) as u16 }
    }

    /// A poll was answered, and all of the answer is here.
    pub(super) fn heard<const N: usize>(&mut self, status: u16, outbox: &mut Outbox<'_, N>) {
        self.backoff.reset();
        match self.scanner.command() {
            Some(command) => {
                self.unconfirmed = outbox.obey(&command).map(|()| command);
                self.next_poll = Instant::ZERO;
            }
            None if status == 204 => {}
            None => outbox.note(Note::CommandIgnored),
        }
    }

    /// The OK has arrived, or never will.
    pub(super) fn confirmed(&mut self) {
        self.unconfirmed = None;
        self.backoff.reset();
    }

    pub(super) fn fail<const N: usize>(&mut self, from: Instant, outbox: &mut Outbox<'_, N>) {
        let config = outbox.config;
        let cut_short = core::mem::take(&mut self.scanner).command();
        if let Some(command) = cut_short.filter(|_| config.has(Defect::TicksOffEarly))
            && self.unconfirmed.is_none()
        {
            outbox.saved_mut().remember(&command);
        }
        if config.has(Defect::StopsListening) {
            self.next_poll = Instant::NEVER;
        } else if config.has(Defect::PollsAtOnce) {
            self.next_poll = Instant::ZERO;
        } else {
            self.backoff.fail(from, config.options.defects);
        }
    }
}
