//! What survives a power cut. The board has no flash to write, so this is RAM that the start-up
//! code leaves alone, and that the testbed carries from one boot to the next.

use grabli_device::Saved;

#[repr(C)]
struct Retained {
    /// Two, written one after the other, so that a cut can spoil only one.
    copies: [[u8; Saved::SIZE]; 2],
    /// The board has no lock either. This stands for the counter in its mechanism.
    lock_turns: u32,
}

#[unsafe(no_mangle)]
#[unsafe(link_section = ".noinit")]
static mut DEVICE_STORAGE: Retained = Retained { copies: [[0; Saved::SIZE]; 2], lock_turns: 0 };

pub(crate) fn load() -> Saved {
    // SAFETY: only this file uses the static, never from an interrupt, and any bytes will do.
    let Retained { copies, lock_turns } = unsafe { (&raw const DEVICE_STORAGE).read_volatile() };
    let saved = copies.iter().find_map(|copy| Saved::from_bytes(copy)).unwrap_or_default();
    saved.checked_against_lock(lock_turns)
}

pub(crate) fn turn_lock() {
    // SAFETY: as in `load`.
    unsafe {
        let turns = &raw mut DEVICE_STORAGE.lock_turns;
        turns.write_volatile(turns.read_volatile().saturating_add(1));
    }
}

pub(crate) fn save(saved: &Saved) {
    let bytes = saved.to_bytes();
    // SAFETY: as in `load`.
    unsafe {
        (&raw mut DEVICE_STORAGE.copies[0]).write_volatile(bytes);
        (&raw mut DEVICE_STORAGE.copies[1]).write_volatile(bytes);
    }
}
