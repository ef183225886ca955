//! Wakes for a 1 kHz tick, as an RTOS does.

#![no_std]
#![no_main]

#[cortex_m_rt::entry]
fn main() -> ! {
    grabli_firmware::run(grabli_firmware::Idle::Ticking)
}
