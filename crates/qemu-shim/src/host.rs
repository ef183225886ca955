//! The socket to the emulator. When it closes, QEMU exits.

use core::cell::{Cell, RefCell};
use core::ffi::c_int;

use crate::wire::{MESSAGE_LIMIT, Report, Request, split_message};
use crate::{OneThread, die, sys};

static SOCKET: OneThread<Cell<c_int>> = OneThread(Cell::new(-1));
static OUTBOX: OneThread<RefCell<Buffer>> = OneThread(RefCell::new(Buffer::EMPTY));

struct Buffer {
    bytes: [u8; 2 * MESSAGE_LIMIT],
    length: usize,
}

impl Buffer {
    const EMPTY: Self = Self { bytes: [0; _], length: 0 };
}

pub(crate) fn connect(path: &[u8]) {
    let mut address = sys::UnixAddress { family: sys::AF_UNIX, path: [0; _] };
    if path.len() >= address.path.len() {
        die(format_args!("the socket's path is too long"));
    }
    address.path[..path.len()].copy_from_slice(path);
    SOCKET.set(sys::socket(sys::AF_UNIX.into(), sys::SOCK_STREAM, 0));
    // SAFETY: the length is that of the address.
    if unsafe { sys::connect(SOCKET.get(), &address, size_of_val(&address) as u32) } != 0 {
        die(format_args!("cannot connect to {}: errno {}", path.escape_ascii(), errno()));
    }
}

/// Queues a report. It leaves with the next [`flush`], or sooner.
pub(crate) fn report(report: Report<'_>) {
    if OUTBOX.borrow().length > MESSAGE_LIMIT {
        flush();
    }
    let outbox = &mut *OUTBOX.borrow_mut();
    report.encode(&mut |bytes| {
        outbox.bytes[outbox.length..][..bytes.len()].copy_from_slice(bytes);
        outbox.length += bytes.len();
    });
}

pub(crate) fn flush() {
    let outbox = &mut *OUTBOX.borrow_mut();
    let mut rest = &outbox.bytes[..outbox.length];
    while !rest.is_empty() {
        // SAFETY: the pointer and the length are those of one slice.
        let sent = unsafe { sys::send(SOCKET.get(), rest.as_ptr(), rest.len(), sys::MSG_NOSIGNAL) };
        rest = &rest[transferred(sent)..];
    }
    outbox.length = 0;
}

/// Passes each request to `handle`, for as long as the emulator lives.
pub(crate) fn serve(mut handle: impl FnMut(Request<'_>)) -> ! {
    let mut inbox = Buffer::EMPTY;
    loop {
        let room = &mut inbox.bytes[inbox.length..];
        // SAFETY: the pointer and the length are those of one slice.
        let received = unsafe { sys::recv(SOCKET.get(), room.as_mut_ptr(), room.len(), 0) };
        inbox.length += transferred(received);
        let mut used = 0;
        while let Some((body, length)) = split_message(&inbox.bytes[used..inbox.length]) {
            handle(Request::decode(body).unwrap_or_else(|| die(format_args!("a bad request"))));
            used += length;
        }
        inbox.bytes.copy_within(used..inbox.length, 0);
        inbox.length -= used;
        flush();
    }
}

fn transferred(result: isize) -> usize {
    match result {
        1.. => result as usize,
        -1 if errno() == sys::EINTR => 0,
        _ => sys::_exit(0),
    }
}

fn errno() -> c_int {
    // SAFETY: libc keeps one for each thread.
    unsafe { *sys::__errno_location() }
}
