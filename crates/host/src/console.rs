//! A device's standard output and error: a terminal, since programs line-buffer only on one.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use grabli_link::{DeviceTime, Event};
use rustix::io::Errno;
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{self, OptionalActions};

const READ_SIZE: usize = 4096;
const READS_PER_TURN: usize = 8;
/// A console may print this much at once, and from then on as fast as a UART at 115,200 baud.
const BURST: usize = 1 << 20;
const BYTES_PER_SECOND: f64 = 11_520.0;
/// What a line costs beyond its text, so that empty ones are bounded too.
const LINE_COST: usize = 16;
const FLOOD_NOTICE: &str = "[grabli: the console is flooded, so lines are being dropped]";

pub(crate) struct Console {
    master: OwnedFd,
    /// Kept open, so that the master never reports a hang-up.
    terminal: OwnedFd,
    lines: Lines,
    refilled: DeviceTime,
}

impl Console {
    pub(crate) fn open() -> io::Result<Self> {
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let master = pty::openpt(flags)?;
        pty::unlockpt(&master)?;
        let terminal = pty::ioctl_tiocgptpeer(&master, flags)?;
        let mut settings = termios::tcgetattr(&terminal)?;
        settings.make_raw();
        termios::tcsetattr(&terminal, OptionalActions::Now, &settings)?;
        rustix::io::ioctl_fionbio(&master, true)?;
        Ok(Self { master, terminal, lines: Lines::default(), refilled: DeviceTime::START })
    }

    /// The end that programs write to.
    pub(crate) fn terminal(&self) -> io::Result<OwnedFd> {
        self.terminal.try_clone()
    }

    /// Lets it print more, for the device time that has passed.
    pub(crate) fn refill(&mut self, now: DeviceTime) {
        let earned = ((now - self.refilled).as_secs_f64() * BYTES_PER_SECOND) as usize;
        if earned > 0 {
            self.refilled = now;
            self.lines.spent = self.lines.spent.saturating_sub(earned);
            self.lines.flooded &= self.lines.spent > 0;
        }
    }

    /// Takes a bounded amount of output, and says whether there was any.
    ///
    /// A read, unlike a readiness event, waits for bytes that the kernel is still passing along.
    pub(crate) fn read(&mut self, events: &mut Vec<Event>) -> io::Result<bool> {
        let mut buffer = [0; READ_SIZE];
        for reads in 0..READS_PER_TURN {
            match rustix::io::read(&self.master, &mut buffer) {
                Ok(0) | Err(Errno::AGAIN) => return Ok(reads > 0),
                Ok(count) => self.lines.push(&buffer[..count], events),
                Err(error) => return Err(error.into()),
            }
        }
        Ok(true)
    }

    /// Takes the rest, once nothing writes any more.
    pub(crate) fn finish(&mut self, events: &mut Vec<Event>) -> io::Result<()> {
        // A terminal holds far less than this, and the bound covers a writer outside the device.
        for _ in 0..8 {
            self.read(events)?;
        }
        self.lines.finish(events);
        Ok(())
    }
}

impl AsFd for Console {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.master.as_fd()
    }
}

#[derive(Default)]
struct Lines {
    partial: Vec<u8>,
    spent: usize,
    flooded: bool,
}

impl Lines {
    fn push(&mut self, bytes: &[u8], events: &mut Vec<Event>) {
        for &byte in bytes {
            if byte == b'\n' {
                self.emit(events);
            } else if self.partial.len() < Event::CONSOLE_LINE_LIMIT {
                self.partial.push(byte);
            }
        }
    }

    fn finish(&mut self, events: &mut Vec<Event>) {
        if !self.partial.is_empty() {
            self.emit(events);
        }
    }

    fn emit(&mut self, events: &mut Vec<Event>) {
        if self.spent >= BURST {
            self.partial.clear();
            if !std::mem::replace(&mut self.flooded, true) {
                events.push(Event::Console { line: FLOOD_NOTICE.into() });
            }
            return;
        }
        self.spent += self.partial.len() + LINE_COST;
        let mut line = String::from_utf8_lossy(&self.partial).trim_end_matches('\r').to_owned();
        while line.len() > Event::CONSOLE_LINE_LIMIT {
            line.pop();
        }
        self.partial.clear();
        events.push(Event::Console { line });
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn split<'a>(chunks: impl IntoIterator<Item = &'a [u8]>) -> Vec<Event> {
        let (mut lines, mut events) = (Lines::default(), Vec::new());
        chunks.into_iter().for_each(|chunk| lines.push(chunk, &mut events));
        lines.finish(&mut events);
        events
    }

    #[test]
    fn line_endings_are_dropped_and_the_last_line_needs_none() {
        let expected = ["a", "", "b"].map(|line| Event::Console { line: line.into() });
        assert_eq!(split([&b"a\r\n\nb"[..]]), expected);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 64, ..Default::default() })]

        #[test]
        fn lines_are_bounded_and_do_not_depend_on_chunking(
            runs in prop::collection::vec((prop_oneof![Just(b'\n'), any::<u8>()], 1..3000usize), 0..6),
            chunk in 1..5000usize,
        ) {
            let bytes: Vec<u8> = runs.into_iter().flat_map(|(byte, count)| vec![byte; count]).collect();
            let events = split(bytes.chunks(chunk));
            prop_assert_eq!(&events, &split([&bytes[..]]));
            for event in events {
                let bounded = matches!(event, Event::Console { line } if line.len() <= Event::CONSOLE_LINE_LIMIT);
                prop_assert!(bounded);
            }
        }
    }
}
