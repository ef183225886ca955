//! The symbols that the shim borrows from QEMU 10.0 and from libc.

use core::ffi::{c_char, c_int, c_void};

pub(crate) type Opaque = *mut c_void;

pub(crate) const CLOCK_REALTIME: c_int = 0;
pub(crate) const CLOCK_VIRTUAL: c_int = 1;
pub(crate) const ALL_TIMERS: c_int = -1;
pub(crate) const CAUSE_NONE: c_int = 0;

/// `include/qemu/notify.h`
#[repr(C)]
pub(crate) struct Notifier {
    pub(crate) notify: extern "C" fn(Opaque, Opaque),
    pub(crate) node: [usize; 2],
}

/// The start of `TimersState`, in `include/system/cpu-timers-internal.h`.
#[repr(C)]
pub(crate) struct TimersState {
    _before: [u64; 5],
    pub(crate) icount_bias: i64,
}

#[repr(C)]
pub(crate) struct VersionInfo {
    /// Major, minor and micro.
    pub(crate) qemu: *const [i64; 3],
}

// What is marked safe takes no pointer, and asks only for the thread and the lock that the shim
// always has.
unsafe extern "C" {
    pub(crate) static mut timers_state: TimersState;

    pub(crate) fn qmp_query_version(error: Opaque) -> *const VersionInfo;
    pub(crate) fn main_loop_poll_add_notifier(notifier: *mut Notifier);
    pub(crate) safe fn vm_start();
    pub(crate) fn bql_lock_impl(file: *const c_char, line: c_int);
    pub(crate) fn bql_unlock();

    pub(crate) safe fn qemu_clock_get_ns(clock: c_int) -> i64;
    pub(crate) safe fn qemu_clock_deadline_ns_all(clock: c_int, attributes: c_int) -> i64;
    pub(crate) safe fn qemu_clock_run_timers(clock: c_int) -> bool;
    pub(crate) safe fn icount_get() -> i64;
    pub(crate) safe fn icount_get_raw() -> i64;
    pub(crate) safe fn icount_round(nanoseconds: i64) -> i64;
    pub(crate) safe fn cpus_get_accel() -> Opaque;

    pub(crate) safe fn qemu_reset_requested_get() -> c_int;
    pub(crate) safe fn qemu_shutdown_requested_get() -> c_int;
    pub(crate) safe fn qemu_system_reset_request(cause: c_int);
    pub(crate) safe fn qemu_system_reset(cause: c_int);

    pub(crate) safe fn qemu_get_cpu(index: c_int) -> Opaque;
    pub(crate) safe fn all_cpu_threads_idle() -> bool;
    pub(crate) fn async_run_on_cpu(cpu: Opaque, work: extern "C" fn(Opaque, u64), data: u64);
    pub(crate) fn qemu_wait_io_event_common(cpu: Opaque);
    pub(crate) fn cpu_work_list_empty(cpu: Opaque) -> bool;
    pub(crate) fn icount_prepare_for_run(cpu: Opaque, budget: i64);
    pub(crate) fn tcg_cpu_exec(cpu: Opaque) -> c_int;
    pub(crate) fn icount_process_data(cpu: Opaque);
    pub(crate) fn cpu_exit(cpu: Opaque);
    pub(crate) fn cpu_resume(cpu: Opaque);
    pub(crate) fn curr_cflags(cpu: Opaque) -> u32;
    pub(crate) fn arm_cpu_gdb_write_register(cpu: Opaque, value: *const u32, index: c_int)
    -> c_int;
    pub(crate) fn arm_v7m_cpu_do_interrupt(cpu: Opaque);
    pub(crate) fn helper_v7m_mrs(env: Opaque, register: u32) -> u32;

    pub(crate) fn cpu_physical_memory_rw(address: u64, bytes: *mut u8, length: u64, write: bool);
    pub(crate) fn cpu_memory_rw_debug(
        cpu: Opaque,
        address: u64,
        bytes: *mut u8,
        length: usize,
        write: bool,
    ) -> c_int;

    pub(crate) fn qemu_find_netdev(id: *const c_char) -> Opaque;
    pub(crate) fn qemu_chr_find(id: *const c_char) -> Opaque;
}

// These have the same values on x86-64 and AArch64.
pub(crate) const AF_UNIX: u16 = 1;
pub(crate) const SOCK_STREAM: c_int = 1;
pub(crate) const MSG_NOSIGNAL: c_int = 0x4000;
pub(crate) const SIGABRT: c_int = 6;
pub(crate) const SIG_UNBLOCK: c_int = 1;
pub(crate) const EINTR: c_int = 4;

#[repr(C)]
pub(crate) struct UnixAddress {
    pub(crate) family: u16,
    pub(crate) path: [u8; 108],
}

unsafe extern "C" {
    pub(crate) safe fn socket(domain: c_int, kind: c_int, protocol: c_int) -> c_int;
    pub(crate) fn connect(socket: c_int, address: *const UnixAddress, length: u32) -> c_int;
    pub(crate) fn send(socket: c_int, bytes: *const u8, length: usize, flags: c_int) -> isize;
    pub(crate) fn recv(socket: c_int, bytes: *mut u8, length: usize, flags: c_int) -> isize;
    pub(crate) fn write(file: c_int, bytes: *const u8, length: usize) -> isize;
    pub(crate) fn signal(number: c_int, handler: extern "C" fn(c_int)) -> usize;
    pub(crate) fn pthread_sigmask(how: c_int, set: *const [u64; 16], old: Opaque) -> c_int;
    pub(crate) safe fn __errno_location() -> *const c_int;
    pub(crate) safe fn pause() -> c_int;
    pub(crate) safe fn _exit(status: c_int) -> !;
}
