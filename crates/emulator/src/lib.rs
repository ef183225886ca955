//! Unmodified Cortex-M firmware in QEMU, as a [`Device`](grabli_link::Device) on the run's clock.
//!
//! `docs/time-firmware.md` has the method and its limits.

mod board;
mod console;
mod crash;
mod emulator;
mod firmware;
mod guard;
mod image;
mod inbound;
mod pace;
mod patch;
mod qemu;
mod stack;
#[allow(dead_code, reason = "each side uses its own half")]
#[path = "../shim/wire.rs"]
mod wire;

pub use board::Board;
pub use emulator::Emulator;
pub use firmware::Firmware;
pub use image::{Image, Symbol};
pub use patch::{Patch, Place};
