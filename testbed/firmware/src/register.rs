/// One 32-bit register of a peripheral.
#[derive(Clone, Copy)]
pub(crate) struct Register(usize);

impl Register {
    /// # Safety
    ///
    /// `address` must be that of a register whose peripheral cannot write to RAM.
    pub(crate) const unsafe fn at(address: usize) -> Self {
        Self(address)
    }

    pub(crate) fn read(self) -> u32 {
        // SAFETY: `at` was promised a register.
        unsafe { (self.0 as *const u32).read_volatile() }
    }

    pub(crate) fn write(self, value: u32) {
        // SAFETY: `at` was promised a register, and one that cannot touch Rust's memory.
        unsafe { (self.0 as *mut u32).write_volatile(value) }
    }
}

/// Names the registers of one peripheral by their offsets.
macro_rules! registers {
    ($base:literal: $($name:ident = $offset:literal),* $(,)?) => {
        $(
            const $name: $crate::register::Register =
                // SAFETY: addresses are from the AN385 memory map, where no peripheral has DMA.
                unsafe { $crate::register::Register::at($base + $offset) };
        )*
    };
}

pub(crate) use registers;
