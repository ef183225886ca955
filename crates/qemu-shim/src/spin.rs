//! Recognises a busy wait, so that it can be skipped like a sleep.
//!
//! If the registers and RAM come back to the same values, the CPU will go round that loop until
//! something outside it changes. The loop's length is learnt once, by single steps. After that,
//! checking costs one more turn. Every decision hangs on the count of instructions alone, so where
//! the emulator happens to stop has no effect.

use core::cell::RefCell;

use crate::OneThread;
use crate::clock::{MICROSECOND, MILLISECOND};
use crate::cpu::{Cpu, SP};

/// The longest loop that is recognised, in instructions.
const LONGEST_LOOP: u64 = 4096;
/// How many instructions without rest it takes before a loop is looked for. Each failure doubles it.
const PATIENCE: core::ops::Range<u64> = 1 << 17..1 << 25;
/// The least that runs between an interrupt and the next check.
const SETTLE: u64 = 128;
/// The longest skip, in case a peripheral changes by being read.
const REST: u64 = 10 * MILLISECOND;
/// The longest skip of a loop that reads a counter, and so may end at any time.
const REST_WHEN_TIMING: u64 = 250 * MICROSECOND;
/// After RAM was seen to stand still, this many checks look only at registers and the stack's top.
const QUICK_CHECKS: u32 = 1024;
const STACK_TOP: usize = 256;

static RAM_BEFORE: OneThread<RefCell<[u8; 512 * 1024]>> = OneThread(RefCell::new([0; _]));

#[derive(Clone, Copy, PartialEq, Eq)]
struct Snapshot {
    registers: [u32; 16],
    xpsr: u32,
    stack: [u8; STACK_TOP],
}

impl Snapshot {
    fn of(cpu: Cpu, ram: &Ram) -> Self {
        let registers = cpu.registers();
        let mut stack = [0; _];
        // Past the end of RAM there may be a peripheral.
        let room = (ram.start + ram.length).saturating_sub(registers[SP]) as usize;
        cpu.read(registers[SP], &mut stack[..room.min(STACK_TOP)]);
        Self { registers, xpsr: cpu.xpsr(), stack }
    }
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Ram {
    pub(crate) start: u32,
    pub(crate) length: u32,
}

impl Ram {
    fn remember(&self, cpu: Cpu) {
        let before = &mut *RAM_BEFORE.borrow_mut();
        let length = before.len().min(self.length as usize);
        cpu.read(self.start, &mut before[..length]);
    }

    fn is_as_remembered(&self, cpu: Cpu) -> bool {
        let mut page = [0; 4096];
        let before = RAM_BEFORE.borrow();
        let addresses = (self.start..self.start + self.length).step_by(page.len());
        addresses.zip(before.chunks(page.len())).all(|(address, before)| {
            cpu.read(address, &mut page);
            page == before
        })
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    /// Letting the firmware work.
    Waiting,
    /// Stepping, and counting the steps, until the snapshot recurs.
    Measuring(u64),
    /// Going once round the known loop.
    Checking,
}

pub(crate) struct SpinDetector {
    cpu: Cpu,
    ram: Ram,
    phase: Phase,
    /// Instructions until the phase ends.
    left: u64,
    snapshot: Snapshot,
    read_clock: bool,
    period: Option<u64>,
    quick_checks: u32,
    /// Instructions to wait after a check that failed.
    pause: u64,
    /// Instructions since the last rest or measurement.
    busy: u64,
    patience: u64,
}

impl SpinDetector {
    pub(crate) fn new(cpu: Cpu, ram: Ram) -> Self {
        Self {
            cpu,
            ram,
            phase: Phase::Waiting,
            left: PATIENCE.start,
            snapshot: Snapshot { registers: [0; _], xpsr: 0, stack: [0; _] },
            read_clock: false,
            period: None,
            quick_checks: 0,
            pause: SETTLE,
            busy: 0,
            patience: PATIENCE.start,
        }
    }

    /// How many instructions may run before [`SpinDetector::executed`] has to be called.
    pub(crate) fn budget(&self) -> u64 {
        self.left
    }

    /// The CPU went to sleep by itself.
    pub(crate) fn slept(&mut self) {
        self.busy = 0;
        self.disturb();
    }

    /// Something happened that may end a wait, or that a skip would leave out.
    pub(crate) fn disturb(&mut self) {
        if let Phase::Measuring(_) = self.phase {
            self.give_up_measuring();
        }
        self.pause = SETTLE + self.period.unwrap_or(0);
        self.wait();
    }

    /// If the CPU is now known to wait, returns how long it may rest unless it is disturbed.
    pub(crate) fn executed(&mut self, instructions: u64, read_clock: bool) -> Option<u64> {
        self.busy += instructions;
        self.read_clock |= read_clock;
        self.left = self.left.saturating_sub(instructions);
        if self.left > 0 {
            return None;
        }
        match (self.phase, self.period) {
            (Phase::Waiting, _) if self.busy >= self.patience => self.begin(Phase::Measuring(1), 1),
            (Phase::Waiting, Some(period)) => self.begin(Phase::Checking, period),
            (Phase::Waiting, None) => self.wait(),
            (Phase::Measuring(steps), _) => self.measure(steps),
            (Phase::Checking, _) => return self.check(),
        }
        None
    }

    fn wait(&mut self) {
        self.phase = Phase::Waiting;
        self.left = match self.period {
            Some(_) => self.pause,
            None => self.patience.saturating_sub(self.busy).max(SETTLE),
        };
    }

    fn begin(&mut self, phase: Phase, instructions: u64) {
        (self.phase, self.left, self.read_clock) = (phase, instructions, false);
        self.snapshot = Snapshot::of(self.cpu, &self.ram);
        if phase == Phase::Checking && self.quick_checks == 0 {
            self.ram.remember(self.cpu);
        }
    }

    fn has_recurred(&self) -> bool {
        self.cpu.registers() == self.snapshot.registers
            && Snapshot::of(self.cpu, &self.ram) == self.snapshot
    }

    fn measure(&mut self, steps: u64) {
        if self.has_recurred() {
            (self.period, self.quick_checks, self.busy) = (Some(steps), 0, 0);
            self.begin(Phase::Checking, steps);
        } else if steps < LONGEST_LOOP {
            (self.phase, self.left) = (Phase::Measuring(steps + 1), 1);
        } else {
            self.give_up_measuring();
            self.wait();
        }
    }

    fn give_up_measuring(&mut self) {
        self.busy = 0;
        self.patience = (2 * self.patience).min(PATIENCE.end);
    }

    fn check(&mut self) -> Option<u64> {
        let recurred = self.has_recurred();
        if self.quick_checks == 0 {
            if recurred && self.ram.is_as_remembered(self.cpu) {
                self.quick_checks = QUICK_CHECKS;
            } else {
                // Copying RAM costs too much to try again at once.
                self.period = None;
                self.give_up_measuring();
            }
        }
        let rests = recurred && self.period.is_some();
        if rests {
            self.quick_checks -= 1;
            (self.busy, self.patience) = (0, PATIENCE.start);
        } else {
            self.pause = (2 * self.pause).min(PATIENCE.start);
        }
        self.wait();
        rests.then_some(if self.read_clock { REST_WHEN_TIMING } else { REST })
    }
}
