//! The loop that runs the board: timers, then instructions or a skip, up to an exact time.

use crate::clock::{self, MILLISECOND};
use crate::cpu::Cpu;
use crate::nic::Nic;
use crate::spin::{Ram, SpinDetector};
use crate::wire::{Crash, Ending, PAYLOAD_LIMIT, Report, Request};
use crate::{console, fault, host, semihosting, sys};

/// How long the board is held in a reset that the firmware asked for.
const RESET_TIME: u64 = 50 * MILLISECOND;
/// The most instructions between two turns of the loop.
const LONGEST_SLICE: u64 = 1 << 16;
/// After this much wall time the shim stops anyway, so that the emulator can watch for a hang.
const LONGEST_RUN: u64 = 20 * MILLISECOND;
const TURNS_PER_LOOK_AT_THE_WALL: u32 = 64;

struct Machine {
    cpu: Cpu,
    nic: Nic,
    spin: SpinDetector,
    /// Until then, the CPU is in a busy wait that need not be executed.
    resting_until: u64,
    reset_until: u64,
    accepted: u32,
    refused: bool,
}

pub(crate) fn serve(cpu: Cpu) -> ! {
    clock::install();
    console::install();
    fault::install(cpu);
    let mut machine = Machine {
        cpu,
        nic: Nic::attach(),
        spin: SpinDetector::new(cpu, Ram::default()),
        resting_until: 0,
        reset_until: 0,
        accepted: 0,
        refused: false,
    };
    host::serve(|request| machine.handle(request))
}

/// Tells the emulator why the firmware will do nothing more, and exits.
pub(crate) fn halt(why: Report<'_>) -> ! {
    console::flush();
    host::report(why);
    report_stop(clock::NEVER, 0);
    host::flush();
    // The emulator may still want to look at memory.
    host::serve(|request| {
        if let Request::Read { address, length } = request {
            report_memory(Cpu::current(), address, length);
        }
    })
}

pub(crate) fn crash(crash: Crash) -> ! {
    halt(Report::Crashed { crash })
}

fn report_stop(quiet_until: u64, accepted: u32) {
    let (now, idled) = (clock::now(), clock::skipped());
    host::report(Report::Stopped { now, quiet_until, accepted, idled });
}

fn report_memory(cpu: Cpu, address: u32, length: u32) {
    let bytes = &mut [0; PAYLOAD_LIMIT][..length as usize];
    cpu.read(address, bytes);
    host::report(Report::Memory { bytes });
}

impl Machine {
    fn handle(&mut self, request: Request<'_>) {
        match request {
            Request::Write { address, bytes } => self.cpu.write(address, bytes),
            Request::Read { address, length } => report_memory(self.cpu, address, length),
            Request::PowerOn { unix_seconds, ram, ram_length } => {
                semihosting::set_calendar(unix_seconds);
                self.spin = SpinDetector::new(self.cpu, Ram { start: ram, length: ram_length });
                self.cpu.reset_board();
            }
            Request::Skip { to } => clock::skip_to(to),
            Request::Frame { bytes } => {
                self.refused = self.refused || !self.nic.offer(bytes);
                if !self.refused {
                    self.accepted += 1;
                    self.disturb();
                }
            }
            Request::Run { until } => {
                if !core::mem::take(&mut self.refused) {
                    self.run(until);
                }
                console::flush();
                let now = clock::now();
                let quiet_until = self.idle_until(now).map_or(now, |end| end.min(deadline(now)));
                report_stop(quiet_until, core::mem::take(&mut self.accepted));
            }
        }
    }

    fn disturb(&mut self) {
        self.resting_until = 0;
        self.spin.disturb();
    }

    /// If there is nothing to execute, until when that lasts, timers and frames aside.
    fn idle_until(&self, now: u64) -> Option<u64> {
        let held_until = self.resting_until.max(self.reset_until);
        if held_until > now {
            Some(held_until)
        } else {
            self.cpu.is_asleep().then_some(clock::NEVER)
        }
    }

    /// Returns at `until`, or as soon as the emulator has to hear of something.
    fn run(&mut self, until: u64) {
        let started = clock::wall();
        for turn in (1..=TURNS_PER_LOOK_AT_THE_WALL).cycle() {
            if clock::run_timers() {
                self.disturb();
            }
            let now = clock::now();
            if self.obey_reset(now) || self.nic.has_transmitted() {
                return self.disturb();
            }
            if now >= fault::deadline() {
                fault::crash_if_handling(Ending::NeverReturned);
            }
            let stop = until.min(console::due());
            // A stop hands over the console, and the time of a line must not depend on the host.
            let may_yield = turn == TURNS_PER_LOOK_AT_THE_WALL && console::due() == clock::NEVER;
            if now >= stop || (may_yield && clock::wall() > started + LONGEST_RUN) {
                return;
            }
            let end = stop.min(deadline(now));
            match self.idle_until(now) {
                Some(idle_until) => clock::skip_to(end.min(idle_until)),
                None => self.execute(clock::instructions_in(end - now)),
            }
        }
    }

    fn execute(&mut self, budget: u64) {
        let before = clock::instructions();
        let read_clock = self.cpu.execute(budget.min(self.spin.budget()).min(LONGEST_SLICE));
        let printed = console::was_written();
        if self.cpu.is_asleep() {
            self.spin.slept();
        } else if printed {
            self.spin.disturb();
        } else if let Some(rest) = self.spin.executed(clock::instructions() - before, read_clock) {
            self.resting_until = clock::now() + rest;
        }
    }

    /// Resets the board if the firmware or its watchdog has asked for that, and says so.
    fn obey_reset(&mut self, now: u64) -> bool {
        // With `-no-reboot`, QEMU turns the request into one to shut down.
        let shutdown = sys::qemu_shutdown_requested_get() != sys::CAUSE_NONE;
        if !shutdown && sys::qemu_reset_requested_get() == sys::CAUSE_NONE {
            return false;
        }
        fault::crash_if_handling(Ending::Reset);
        if shutdown {
            halt(Report::Exited { status: 0 });
        }
        self.cpu.reset_board();
        self.reset_until = now + RESET_TIME;
        host::report(Report::Rebooted {});
        true
    }
}

/// The next time at which something happens that is not the CPU's doing.
fn deadline(now: u64) -> u64 {
    clock::next_timer(now).min(fault::deadline())
}
