use crate::Command;
use crate::random::Random;

/// How many commands are recognised if they come again.
const REMEMBERED: usize = 8;
/// Three counters, the commands, and a checksum.
const WORDS: usize = 3 + REMEMBERED + 1;

/// What must survive a power cut. The default is that of a new device.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Saved {
    pub(crate) boots: u32,
    /// The number of the last reading. To use one twice is to have it taken for a repeat.
    pub(crate) readings: u32,
    /// How often the lock has turned, once each of `commands` is carried out.
    turns: u32,
    /// Digests of their ids, the latest first.
    commands: [u32; REMEMBERED],
}

impl Saved {
    pub const SIZE: usize = 4 * WORDS;

    /// `None` for blank, damaged or half-written storage.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let bytes: &[u8; Self::SIZE] = bytes.try_into().ok()?;
        let words: [u32; WORDS] =
            core::array::from_fn(|at| u32::from_le_bytes(bytes.as_chunks().0[at]));
        let [boots, readings, turns, commands @ .., _] = words;
        Some(Self { boots, readings, turns, commands }).filter(|saved| saved.to_bytes() == *bytes)
    }

    pub fn to_bytes(&self) -> [u8; Self::SIZE] {
        let mut bytes = [0; Self::SIZE];
        let (content, checksum) = bytes.split_at_mut(Self::SIZE - 4);
        let words = [self.boots, self.readings, self.turns].into_iter().chain(self.commands);
        for (slot, word) in content.as_chunks_mut().0.iter_mut().zip(words) {
            *slot = word.to_le_bytes();
        }
        checksum.copy_from_slice(&digest(content).to_le_bytes());
        bytes
    }

    /// How often the device has booted before.
    pub fn boots(&self) -> u32 {
        self.boots
    }

    /// Call this at boot, with the count of turns that the lock itself shows. A command is saved
    /// before it is carried out. If the power failed between the two, the lock is behind, and the
    /// command is forgotten, so that its next delivery counts.
    pub fn checked_against_lock(mut self, turns: u32) -> Self {
        let undone = (self.turns.saturating_sub(turns) as usize).min(REMEMBERED);
        self.commands[..undone].fill(0);
        self.commands.rotate_left(undone);
        Self { turns, ..self }
    }

    pub(crate) fn forget_commands(&mut self) {
        self.commands.fill(0);
    }

    pub(crate) fn next_number(&mut self) -> u32 {
        self.readings = self.readings.wrapping_add(1);
        self.readings
    }

    pub(crate) fn knows(&self, command: &Command) -> bool {
        self.commands.contains(&digest(command.id().as_bytes()))
    }

    pub(crate) fn remember(&mut self, command: &Command) {
        self.turns = self.turns.saturating_add(1);
        self.commands.rotate_right(1);
        self.commands[0] = digest(command.id().as_bytes());
    }
}

fn digest(bytes: &[u8]) -> u32 {
    Random::seeded(bytes).next() as u32
}
