//! What the firmware prints. Printing always succeeds at once, whether or not the text is kept.

use core::cell::{Cell, RefCell};
use core::ffi::c_int;

use crate::clock::{self, MILLISECOND, NEVER, SECOND};
use crate::cpu::Cpu;
use crate::sys::{self, Opaque};
use crate::wire::Report;
use crate::{OneThread, die, host};

/// In each window of device time, about what a UART at 115,200 baud could carry is kept.
const WINDOW: u64 = 10 * SECOND;
const WINDOW_BYTES: usize = 128 * 1024;
const FLOOD_NOTE: &[u8] = b"\n[grabli: the console floods, so up to 10 s of it are left out]\n";
/// How long a finished line may wait for others, or for a stop that happens anyway.
const LINGER: u64 = 10 * MILLISECOND;
/// Where `ChardevClass` keeps `chr_write`, in words.
const CHR_WRITE: usize = 15;

static CONSOLE: OneThread<RefCell<Console>> = OneThread(RefCell::new(Console {
    pending: [0; _],
    length: 0,
    due: NEVER,
    window_end: 0,
    allowance: 0,
    written: false,
}));
static UART: OneThread<Cell<Opaque>> = OneThread(Cell::new(core::ptr::null_mut()));

struct Console {
    pending: [u8; 4096],
    length: usize,
    due: u64,
    window_end: u64,
    allowance: usize,
    written: bool,
}

impl Console {
    fn keep(&mut self, bytes: &[u8], now: u64) {
        for &byte in bytes {
            if self.length == self.pending.len() {
                self.report();
            }
            self.pending[self.length] = byte;
            self.length += 1;
        }
        if self.due == NEVER && bytes.contains(&b'\n') {
            self.due = now + LINGER;
            Cpu::current().interrupt_execution();
        }
    }

    fn report(&mut self) {
        if self.length > 0 {
            host::report(Report::Console { bytes: &self.pending[..self.length] });
            self.length = 0;
        }
    }
}

/// Takes what is written to the `null` character device named `console`.
pub(crate) fn install() {
    unsafe extern "C" fn on_write(device: Opaque, bytes: *const u8, length: c_int) -> c_int {
        if device == UART.get() {
            // SAFETY: QEMU passes a buffer of that length.
            write(unsafe { core::slice::from_raw_parts(bytes, length as usize) });
        }
        length
    }

    // SAFETY: an object starts with its class, which is on the heap.
    unsafe {
        UART.set(sys::qemu_chr_find(c"console".as_ptr()));
        let Some(class) = UART.get().cast::<*mut *const ()>().as_ref() else {
            die(format_args!("there is no console"));
        };
        *class.add(CHR_WRITE) = on_write as *const ();
    }
}

pub(crate) fn write(bytes: &[u8]) {
    let console = &mut *CONSOLE.borrow_mut();
    let now = clock::now();
    console.written = true;
    if now >= console.window_end {
        (console.window_end, console.allowance) = (now + WINDOW, WINDOW_BYTES);
    }
    if console.allowance > 0 {
        let kept = &bytes[..bytes.len().min(console.allowance)];
        console.allowance -= kept.len();
        console.keep(kept, now);
        if console.allowance == 0 {
            console.keep(FLOOD_NOTE, now);
        }
    }
}

/// Whether anything was printed since the last call.
pub(crate) fn was_written() -> bool {
    core::mem::take(&mut CONSOLE.borrow_mut().written)
}

/// When the emulator has to hear of a finished line.
pub(crate) fn due() -> u64 {
    CONSOLE.borrow().due
}

pub(crate) fn flush() {
    let console = &mut *CONSOLE.borrow_mut();
    console.report();
    console.due = NEVER;
}
