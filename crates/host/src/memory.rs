//! The shim, and the memory that it shares with the testbed: one file that has no name on any disk.

use std::fs::File;
use std::io::{self, Write};
use std::ops::Deref;
use std::os::fd::AsRawFd;
use std::ptr::{self, NonNull};

use rustix::fs::MemfdFlags;
use rustix::mm::{self, MapFlags, ProtFlags};

use crate::layout::{ALIGNMENT, SIZE, Shared};

const SHIM: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/shim.so"));

pub(crate) struct Memory {
    file: File,
    shared: NonNull<Shared>,
}

// SAFETY: the mapping holds only atomics, and belongs to no thread.
unsafe impl Send for Memory {}

impl Memory {
    pub(crate) fn create() -> io::Result<Self> {
        let mut file = File::from(rustix::fs::memfd_create(c"grabli-shim", MemfdFlags::CLOEXEC)?);
        file.write_all(SHIM)?;
        let offset = SHIM.len().next_multiple_of(ALIGNMENT) as u64;
        file.set_len(offset + SIZE as u64)?;
        let access = ProtFlags::READ | ProtFlags::WRITE;
        // SAFETY: maps a new region, which lies within the file.
        let start =
            unsafe { mm::mmap(ptr::null_mut(), SIZE, access, MapFlags::SHARED, &file, offset) }?;
        Ok(Self { file, shared: NonNull::new(start.cast()).ok_or(io::ErrorKind::OutOfMemory)? })
    }

    /// Free of the spaces and colons that `LD_PRELOAD` cannot hold, and of any `noexec` mount.
    pub(crate) fn path(&self) -> String {
        format!("/proc/{}/fd/{}", std::process::id(), self.file.as_raw_fd())
    }
}

impl Deref for Memory {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        // SAFETY: it is mapped until `drop`, and any bits are valid for the atomics that are read.
        unsafe { self.shared.as_ref() }
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        // SAFETY: nothing borrows the mapping any more.
        let _ = unsafe { mm::munmap(self.shared.as_ptr().cast(), SIZE) };
    }
}
