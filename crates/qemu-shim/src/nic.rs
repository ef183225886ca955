//! The other end of the board's Ethernet cable.

use core::cell::Cell;
use core::ffi::c_int;

use crate::cpu::Cpu;
use crate::wire::{PAYLOAD_LIMIT, Report};
use crate::{OneThread, die, host, sys};

/// The start of `NetClientState`, in `include/net/net.h`.
#[repr(C)]
struct Client {
    info: *const Info,
    _link_down: c_int,
    _next: [usize; 2],
    peer: *mut Client,
}

/// `NetClientInfo`, with every optional callback left out.
#[repr(C)]
struct Info {
    driver: c_int,
    size: usize,
    receive: unsafe extern "C" fn(*mut Client, *const u8, usize) -> isize,
    optional: [usize; 24],
}

static CABLE: Info = Info { driver: 0, size: 0, receive: on_transmit, optional: [0; _] };
static TRANSMITTED: OneThread<Cell<bool>> = OneThread(Cell::new(false));

pub(crate) struct Nic(*mut Client);

impl Nic {
    /// Takes the place of the backend named `lan`.
    pub(crate) fn attach() -> Self {
        // SAFETY: QEMU returns a live client or null, and frees none while the main loop is parked.
        match unsafe { sys::qemu_find_netdev(c"lan".as_ptr()).cast::<Client>().as_mut() } {
            Some(backend) if !backend.peer.is_null() => {
                backend.info = &CABLE;
                Self(backend.peer)
            }
            _ => die(format_args!("the board's NIC is not connected")),
        }
    }

    /// Says whether the NIC took the frame. QEMU's own queue would drop what a full NIC refuses.
    pub(crate) fn offer(&self, frame: &[u8]) -> bool {
        // SAFETY: the NICs of both boards have `receive`, and the CPU is not in the middle of either.
        unsafe { ((*(*self.0).info).receive)(self.0, frame.as_ptr(), frame.len()) > 0 }
    }

    /// Whether a frame has left since the last call.
    pub(crate) fn has_transmitted(&self) -> bool {
        TRANSMITTED.take()
    }
}

unsafe extern "C" fn on_transmit(_: *mut Client, frame: *const u8, length: usize) -> isize {
    // SAFETY: QEMU passes a buffer of that length.
    let bytes = unsafe { core::slice::from_raw_parts(frame, length.min(PAYLOAD_LIMIT)) };
    host::report(Report::Frame { bytes });
    TRANSMITTED.set(true);
    Cpu::current().interrupt_execution();
    // Zero would mean "busy", and close the link for good.
    length.max(1) as isize
}
