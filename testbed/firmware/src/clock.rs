//! Time, and the three ways to let it pass.

use core::cell::Cell;
use core::sync::atomic::Ordering::SeqCst;
use core::sync::atomic::{AtomicBool, AtomicU32};

use cortex_m::interrupt::{self, InterruptNumber};
use cortex_m::peripheral::syst::SystClkSource;
use cortex_m::peripheral::{NVIC, SYST};
use cortex_m_rt::exception;
use grabli_device::Instant;

use crate::register::registers;

pub(crate) const CPU_HZ: u32 = 25_000_000;
const CYCLES_PER_MILLI: u32 = CPU_HZ / 1_000;

// The FPGA's free counter.
registers!(0x4002_8000: COUNTER = 0x18, PRESCALE = 0x1c);
// The dual timer. Its prescaler makes a sleep of 12 hours possible; Timer0 would end at 171 s.
registers!(0x4000_2000: ALARM_LOAD = 0x00, ALARM_CONTROL = 0x08, ALARM_CLEAR = 0x0c);

const ALARM_DIVIDER: u64 = 256;
/// Enabled, with an interrupt, divided by 256, 32 bits wide, one shot.
const ALARM_START: u32 = 0x80 | 0x20 | 0x08 | 0x02 | 0x01;
/// Fits the alarm, and is far short of the 49.7 days in which a count of milliseconds wraps.
const LONGEST_SLEEP_MILLIS: u64 = 12 * 60 * 60 * 1_000;

static TICKS: AtomicU32 = AtomicU32::new(0);
static WAKE_AT_TICK: AtomicU32 = AtomicU32::new(0);
static WOKEN: AtomicBool = AtomicBool::new(false);

/// What the processor does when there is nothing to do.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Idle {
    Tickless,
    Ticking,
    Spinning,
}

#[derive(Clone, Copy)]
struct Irq(u16);

const ALARM_IRQ: Irq = Irq(10);
const ETHERNET_IRQ: Irq = Irq(13);

// SAFETY: the number is fixed at construction, and is that of an interrupt of this board.
unsafe impl InterruptNumber for Irq {
    fn number(self) -> u16 {
        self.0
    }
}

pub(crate) struct Clock {
    idle: Idle,
    /// The hardware's 32-bit count, widened.
    millis: Cell<u64>,
}

impl Clock {
    pub(crate) fn start(idle: Idle, mut tick: SYST) -> Self {
        if idle == Idle::Tickless {
            PRESCALE.write(CYCLES_PER_MILLI - 1);
            COUNTER.write(0);
        } else {
            tick.set_clock_source(SystClkSource::Core);
            tick.set_reload(CYCLES_PER_MILLI - 1);
            tick.clear_current();
            tick.enable_interrupt();
            tick.enable_counter();
        }
        Self { idle, millis: Cell::new(0) }
    }

    pub(crate) fn now(&self) -> Instant {
        let count = if self.idle == Idle::Tickless { COUNTER.read() } else { TICKS.load(SeqCst) };
        let passed = count.wrapping_sub(self.millis.get() as u32);
        self.millis.set(self.millis.get() + u64::from(passed));
        Instant::from_millis(self.millis.get())
    }

    /// Returns at the deadline, or sooner if the Ethernet controller wants attention.
    pub(crate) fn wait_until(&self, deadline: Instant) {
        // With interrupts off, no tick can slip in between reading the time and setting the alarm.
        let is_set = interrupt::free(|_| {
            let now = self.now().as_millis();
            let millis = deadline.as_millis().saturating_sub(now).min(LONGEST_SLEEP_MILLIS);
            if millis == 0 {
                return false;
            }
            WOKEN.store(false, SeqCst);
            if self.idle == Idle::Tickless {
                let cycles = millis * u64::from(CYCLES_PER_MILLI);
                ALARM_CONTROL.write(0);
                ALARM_CLEAR.write(1);
                // One more, so that it never rings just short of the deadline.
                ALARM_LOAD.write(cycles.div_ceil(ALARM_DIVIDER) as u32 + 1);
                ALARM_CONTROL.write(ALARM_START);
                listen(ALARM_IRQ);
            } else {
                WAKE_AT_TICK.store((now + millis) as u32, SeqCst);
            }
            listen(ETHERNET_IRQ);
            true
        });
        while is_set && !WOKEN.load(SeqCst) {
            if self.idle != Idle::Spinning {
                // A masked interrupt still ends WFI, so none is lost between the test and the sleep.
                interrupt::free(|_| {
                    if !WOKEN.load(SeqCst) {
                        cortex_m::asm::wfi();
                    }
                });
            }
        }
    }
}

/// Both interrupts are levels, so one whose cause still stands is pending again at once.
fn listen(irq: Irq) {
    NVIC::unpend(irq);
    // SAFETY: no critical section here relies on masking single interrupts.
    unsafe { NVIC::unmask(irq) };
}

#[exception]
fn SysTick() {
    let ticks = TICKS.load(SeqCst).wrapping_add(1);
    TICKS.store(ticks, SeqCst);
    if ticks == WAKE_AT_TICK.load(SeqCst) {
        WOKEN.store(true, SeqCst);
    }
}

/// An interrupt only wakes the main loop, which clears its cause before it listens again.
#[exception]
unsafe fn DefaultHandler(number: i16) {
    let Ok(number) = number.try_into() else { panic!("unexpected exception {number}") };
    NVIC::mask(Irq(number));
    WOKEN.store(true, SeqCst);
}
