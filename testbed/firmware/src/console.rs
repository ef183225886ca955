//! UART0, a CMSDK APB UART.

use core::fmt::{self, Display, Write};

use crate::clock::CPU_HZ;
use crate::register::registers;

registers!(0x4000_4000: DATA = 0x00, STATE = 0x04, CONTROL = 0x08, BAUD_DIVIDER = 0x10);

const TX_FULL: u32 = 1;
const TX_ENABLE: u32 = 1;

pub(crate) fn init() {
    BAUD_DIVIDER.write(CPU_HZ / 115_200);
    CONTROL.write(TX_ENABLE);
}

pub(crate) fn print(line: impl Display) {
    writeln!(Uart, "{line}").ok();
}

/// Says why the firmware cannot go on, and stops.
pub(crate) fn halt(reason: impl Display) -> ! {
    print(format_args!("error: {reason}"));
    cortex_m::interrupt::disable();
    loop {
        cortex_m::asm::wfi();
    }
}

#[panic_handler]
fn panic(info: &core::panic::PanicInfo<'_>) -> ! {
    print(info);
    // A fault, so that a debugger or the testbed sees a crash, and not a quiet device.
    cortex_m::asm::udf()
}

struct Uart;

impl Write for Uart {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        for byte in text.bytes() {
            while STATE.read() & TX_FULL != 0 {}
            DATA.write(byte.into());
        }
        Ok(())
    }
}
