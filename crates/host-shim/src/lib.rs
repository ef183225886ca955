//! Preloaded into every process of a host device, in front of glibc.
//!
//! Clocks are read from memory that the testbed writes. A timed wait posts its deadline there and
//! makes the real call with a timeout that never comes; the testbed interrupts it when device time
//! gets there. Whether all threads wait is for the kernel to say, so nothing is counted here.
//!
//! Each exported function has the safety contract of the C function that it replaces, and passes
//! its caller's pointers on under that contract. Nothing allocates, locks or has a destructor, since
//! these functions run in signal handlers and after `vfork`, and are left by `longjmp` and by
//! thread cancellation.

#![no_std]
#![allow(unsafe_op_in_unsafe_fn, reason = "the whole library is one foreign interface")]

#[macro_use]
mod c;

mod attach;
mod clocks;
mod exec;
#[allow(dead_code, reason = "the testbed uses the rest")]
mod layout;
mod locks;
mod polls;
mod sleeps;
mod sockets;
mod syscall;
mod timerfd;
mod timers;
mod wait;

#[cfg(panic = "abort")]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    c::abort()
}
