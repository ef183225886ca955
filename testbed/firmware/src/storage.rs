//! What survives a power cut. The board has no flash to write, so this is RAM that the start-up
//! code leaves alone, and that the testbed carries from one boot to the next.

use grabli_device::Saved;

/// Two copies, written one after the other, so that a cut can spoil only one.
#[unsafe(no_mangle)]
#[unsafe(link_section = ".noinit")]
static mut DEVICE_STORAGE: [[u8; Saved::SIZE]; 2] = [[0; Saved::SIZE]; 2];

pub(crate) fn load() -> Saved {
    // SAFETY: only this file uses the static, never from an interrupt, and any bytes will do.
    let copies = unsafe { (&raw const DEVICE_STORAGE).read_volatile() };
    copies.iter().find_map(|copy| Saved::from_bytes(copy)).unwrap_or_default()
}

pub(crate) fn save(saved: &Saved) {
    let bytes = saved.to_bytes();
    // SAFETY: as in `load`.
    unsafe {
        (&raw mut DEVICE_STORAGE[0]).write_volatile(bytes);
        (&raw mut DEVICE_STORAGE[1]).write_volatile(bytes);
    }
}
