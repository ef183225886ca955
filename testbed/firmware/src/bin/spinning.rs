//! Has a 1 kHz tick and never sleeps, like FreeRTOS with no idle hook.

#![no_std]
#![no_main]

#[cortex_m_rt::entry]
fn main() -> ! {
    grabli_firmware::run(grabli_firmware::Idle::Spinning)
}
