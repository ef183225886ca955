use core::fmt;

use heapless::Deque;

use crate::field::JsonField;

/// That of a UUID.
const LONGEST_ID: usize = 36;

/// An order from the backend, such as `{"id":"c1","action":"unlock"}`. This device has one
/// action, so only the id is kept. It displays as the line that reports it done.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Command {
    /// Visible ASCII, then zeros.
    id: [u8; LONGEST_ID],
}

impl Command {
    pub(crate) fn parse(json: &[u8]) -> Option<Self> {
        let mut scanner = CommandScanner::default();
        json.iter().for_each(|&byte| scanner.scan(byte));
        scanner.command()
    }

    pub fn id(&self) -> &str {
        str::from_utf8(&self.id).unwrap_or_default().trim_end_matches('\0')
    }

    fn new(bytes: impl Iterator<Item = u8>) -> Self {
        let mut id = [0; LONGEST_ID];
        bytes.enumerate().for_each(|(at, byte)| id[at] = byte);
        Self { id }
    }
}

impl fmt::Display for Command {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "command {} done", self.id())
    }
}

/// Finds a command in a body that streams past.
#[derive(Default)]
pub(crate) struct CommandScanner(JsonField<LONGEST_ID>);

impl CommandScanner {
    pub(crate) fn scan(&mut self, byte: u8) {
        self.0.scan("id", byte);
    }

    pub(crate) fn command(&self) -> Option<Command> {
        self.0.get().map(|id| Command::new(id.iter().copied()))
    }
}

/// Commands that came in one read, and wait for the shell. Each is its id and a zero.
#[derive(Default)]
pub(crate) struct CommandQueue(Deque<u8, { 8 * (LONGEST_ID + 1) }>);

impl CommandQueue {
    /// `None` if there is no room.
    pub(crate) fn push(&mut self, command: &Command) -> Option<()> {
        let id = command.id();
        (self.0.len() + id.len() < self.0.capacity()).then(|| self.0.extend(id.bytes().chain([0])))
    }

    pub(crate) fn pop(&mut self) -> Option<Command> {
        self.0.front()?;
        Some(Command::new(core::iter::from_fn(|| self.0.pop_front().filter(|&byte| byte != 0))))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
