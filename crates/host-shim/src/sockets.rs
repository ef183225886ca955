//! Socket timeouts, and the end of the handshake.
//!
//! A timeout is kept in the socket itself, so it follows `dup`, `fork` and `exec`: the kernel is
//! given [`DISGUISE`] seconds, plus one for each microsecond that the program asked for.

use core::sync::atomic::Ordering::{Relaxed, SeqCst};

use crate::attach::{report, shared};
use crate::c::{self, EAGAIN, EINPROGRESS, EINTR, Opaque, Timeval, c_int, c_uint};
use crate::layout::Gap;
use crate::wait::{self, CHEAP, COSTLY};

const DISGUISE: i64 = 1 << 30;
/// 35 years, and far from overflowing the kernel's count of ticks.
const LONGEST_MICROS: u64 = 1 << 50;

/// A socket option: its level and its name.
type Setting = (c_int, c_int);
const RECEIVE: Setting = (1, 20);
const SEND: Setting = (1, 21);
const TCP_INFO: Setting = (6, 11);
const TCP_USER_TIMEOUT: Setting = (6, 18);

const STDERR: c_int = 2;
const AF_INET: u16 = 2;
const AF_INET6: u16 = 10;
const TCP_SYN_SENT: u8 = 2;
const TCP_CLOSE: u8 = 7;
const HANDSHAKE_YIELDS: u32 = 1_000_000;

/// The first bytes of an option's value. Leaves `errno` alone.
fn get<T: Default>(fd: c_int, (level, name): Setting) -> Option<T> {
    let (errno, mut value, mut size) = (c::errno(), T::default(), size_of::<T>() as c_uint);
    // SAFETY: the kernel writes at most `size` bytes, and `T` is only ever plain integers.
    let status = unsafe { next!(getsockopt(fd, level, name, &raw mut value, &raw mut size)) };
    c::set_errno(errno);
    (status == 0).then_some(value)
}

fn undisguise(stored: Timeval) -> Option<u64> {
    Some(u64::try_from(stored.seconds - DISGUISE).ok()?.saturating_mul(1000))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn setsockopt(
    fd: c_int,
    level: c_int,
    name: c_int,
    value: Opaque,
    size: c_uint,
) -> c_int {
    let holds = |bytes: usize| !value.is_null() && size as usize >= bytes;
    match (level, name) {
        RECEIVE | SEND if holds(size_of::<Timeval>()) => {
            if let Some(nanos @ 1..) = value.cast::<Timeval>().read_unaligned().nanos() {
                shared().socket_timeouts.store(true, SeqCst);
                let seconds = DISGUISE + (nanos / 1000).min(LONGEST_MICROS) as i64;
                let stored = Timeval { seconds, fraction: 0 };
                return next!(setsockopt(fd, level, name, &stored, size_of::<Timeval>() as c_uint));
            }
        }
        TCP_USER_TIMEOUT if holds(size_of::<c_int>()) => {
            if let millis @ 1.. = value.cast::<c_int>().read_unaligned() {
                shared().user_timeout.store(millis as u32, SeqCst);
            }
        }
        _ => {}
    }
    next!(setsockopt(fd, level, name, value, size))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn getsockopt(
    fd: c_int,
    level: c_int,
    name: c_int,
    value: *mut Timeval,
    size: *mut c_uint,
) -> c_int {
    let status = next!(getsockopt(fd, level, name, value, size));
    if status == 0
        && matches!((level, name), RECEIVE | SEND)
        && *size as usize == size_of::<Timeval>()
        && let Some(nanos) = undisguise(value.read_unaligned())
    {
        value.write_unaligned(Timeval::from_nanos(nanos));
    }
    status
}

#[unsafe(no_mangle)]
unsafe extern "C" fn fdopen(fd: c_int, mode: Opaque) -> Opaque {
    if get::<Timeval>(fd, RECEIVE).is_some() {
        shared().socket_streams.store(true, SeqCst);
    }
    next!(fdopen(fd, mode) -> Opaque)
}

/// Makes a call that the socket's timeout in one direction would end with `EAGAIN`.
fn transfer<R: From<i8> + PartialEq>(fd: c_int, direction: Setting, call: impl FnOnce() -> R) -> R {
    let failed_with = |result: &R, error| *result == R::from(-1) && c::errno() == error;
    let possible = shared().socket_timeouts.load(Relaxed);
    let result = match possible.then(|| undisguise(get(fd, direction)?)).flatten() {
        None => call(),
        Some(nanos) => wait::until(wait::after(nanos), |timeout| {
            let result = call();
            if timeout.has_expired() && failed_with(&result, EINTR) {
                c::set_errno(EAGAIN);
            }
            result
        }),
    };
    // An exchange takes no device time, so a loop of them is busy-waiting too. A loop that only
    // prints is left to the wall guard.
    if (direction == SEND && fd > STDERR) || failed_with(&result, EAGAIN) {
        wait::spin(CHEAP);
    }
    result
}

macro_rules! transfers {
    ($($direction:ident $name:ident($($argument:ident: $type:ty),*) -> $result:ty;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(fd: c_int, $($argument: $type),*) -> $result {
            transfer(fd, $direction, || next!($name(fd, $($argument),*) -> $result))
        }
    )*};
}

transfers! {
    RECEIVE read(buffer: Opaque, size: usize) -> isize;
    RECEIVE __read_chk(buffer: Opaque, size: usize, room: usize) -> isize;
    RECEIVE readv(parts: Opaque, count: c_int) -> isize;
    RECEIVE recv(buffer: Opaque, size: usize, flags: c_int) -> isize;
    RECEIVE __recv_chk(buffer: Opaque, size: usize, room: usize, flags: c_int) -> isize;
    RECEIVE recvfrom(buffer: Opaque, size: usize, flags: c_int, from: Opaque, length: Opaque) -> isize;
    RECEIVE __recvfrom_chk(
        buffer: Opaque, size: usize, room: usize, flags: c_int, from: Opaque, length: Opaque
    ) -> isize;
    RECEIVE recvmsg(message: Opaque, flags: c_int) -> isize;
    RECEIVE accept(from: Opaque, length: Opaque) -> c_int;
    RECEIVE accept4(from: Opaque, length: Opaque, flags: c_int) -> c_int;
    SEND write(buffer: Opaque, size: usize) -> isize;
    SEND writev(parts: Opaque, count: c_int) -> isize;
    SEND send(buffer: Opaque, size: usize, flags: c_int) -> isize;
    SEND sendto(buffer: Opaque, size: usize, flags: c_int, to: Opaque, length: c_uint) -> isize;
    SEND sendmsg(message: Opaque, flags: c_int) -> isize;
    SEND sendfile(source: c_int, offset: Opaque, size: usize) -> isize;
}

#[unsafe(no_mangle)]
unsafe extern "C" fn connect(fd: c_int, address: *const u8, length: c_uint) -> c_int {
    wait::spin(COSTLY);
    let tcp_state = || get::<u8>(fd, TCP_INFO);
    let peer = (!address.is_null() && tcp_state() == Some(TCP_CLOSE))
        .then(|| Peer::of(core::slice::from_raw_parts(address, length as usize)));
    if peer == Some(Peer::Outside) {
        report(Gap::OutsideHost);
    }
    let status = transfer(fd, SEND, || next!(connect(fd, address, length)));
    if peer == Some(Peer::Testbed) && (status == 0 || c::errno() == EINPROGRESS) {
        // A busy kernel can put off even a loopback packet. Stay awake until the answer is here,
        // and tell the testbed to expect the connection.
        for _ in (0..HANDSHAKE_YIELDS).take_while(|_| tcp_state() == Some(TCP_SYN_SENT)) {
            next!(sched_yield());
        }
        if !matches!(tcp_state(), None | Some(TCP_SYN_SENT | TCP_CLOSE)) {
            shared().handshakes.fetch_add(1, SeqCst);
        }
    }
    status
}

#[derive(PartialEq, Eq)]
enum Peer {
    Testbed,
    Outside,
    Other,
}

impl Peer {
    fn of(address: &[u8]) -> Self {
        use core::net::{IpAddr, Ipv4Addr, Ipv6Addr};
        let Some((&[a, b, c, d], rest)) = address.split_first_chunk() else { return Self::Other };
        let ip = match u16::from_ne_bytes([a, b]) {
            AF_INET => rest.first_chunk().map(|&octets| IpAddr::V4(Ipv4Addr::from(octets))),
            AF_INET6 => (rest.get(4..).and_then(<[u8]>::first_chunk::<16>))
                .map(|&octets| Ipv6Addr::from(octets).to_canonical()),
            _ => None,
        };
        let port = u16::from_be_bytes([c, d]);
        let testbed_port = shared().ports.iter().any(|it| it.load(Relaxed) == port);
        match (ip.map(|ip| ip.is_loopback() || ip.is_unspecified()), testbed_port) {
            (Some(true), true) => Self::Testbed,
            (Some(false), false) => Self::Outside,
            _ => Self::Other,
        }
    }
}
