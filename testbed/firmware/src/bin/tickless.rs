//! Sleeps until the next deadline or frame.

#![no_std]
#![no_main]

#[cortex_m_rt::entry]
fn main() -> ! {
    grabli_firmware::run(grabli_firmware::Idle::Tickless)
}
