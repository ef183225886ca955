//! Loaded into QEMU as a plugin, the shim replaces QEMU's two loops with one of its own.
//!
//! It parks the main thread for good and drives the CPU, the timers and the clock from the CPU's
//! thread, as the emulator on the host tells it. Nothing else runs, so nothing depends on the host's
//! speed. The plugin interface is only the way in: the work is done with the internal functions
//! that QEMU exports for its modules, which ties the shim to one version.

#![no_std]

mod clock;
mod console;
mod cpu;
mod fault;
mod host;
mod machine;
mod nic;
mod semihosting;
mod spin;
mod sys;
#[allow(dead_code, reason = "each side uses its own half")]
mod wire;

use core::cell::UnsafeCell;
use core::ffi::{CStr, c_char, c_int};
use core::fmt::{self, Write};
use core::ops::Deref;
use core::ptr::null_mut;

use sys::Opaque;

/// The major and minor version whose internals the shim knows.
const QEMU_VERSION: [i64; 2] = [10, 0];

#[unsafe(export_name = "qemu_plugin_version")]
static PLUGIN_INTERFACE: c_int = 4;

/// Called by QEMU before it builds the board, with the argument `socket=PATH`.
#[unsafe(no_mangle)]
unsafe extern "C" fn qemu_plugin_install(
    _id: u64,
    _info: Opaque,
    argc: c_int,
    argv: *const *const c_char,
) -> c_int {
    static MAIN_LOOP: OneThread<UnsafeCell<sys::Notifier>> =
        OneThread(UnsafeCell::new(sys::Notifier { notify: leave_main_loop, node: [0; 2] }));

    // SAFETY: the query cannot fail, and its result is never freed.
    let [major, minor, micro] = unsafe { *(*sys::qmp_query_version(null_mut())).qemu };
    if [major, minor] != QEMU_VERSION {
        let [wanted_major, wanted_minor] = QEMU_VERSION;
        die(format_args!(
            "this is QEMU {major}.{minor}.{micro}, and only {wanted_major}.{wanted_minor} will do"
        ));
    }
    // SAFETY: QEMU passes `argc` strings.
    let argument = (argc == 1).then(|| unsafe { CStr::from_ptr(*argv) }.to_bytes());
    let Some(path) = argument.and_then(|argument| argument.strip_prefix(b"socket=")) else {
        die(format_args!("the one argument must be socket=PATH"));
    };
    host::connect(path);
    // SAFETY: the notifier is static, and from here on only QEMU touches it.
    unsafe { sys::main_loop_poll_add_notifier(MAIN_LOOP.get()) };
    0
}

/// Runs at the start of the main loop's first turn, with the board built and the CPU held by `-S`.
extern "C" fn leave_main_loop(_: Opaque, _: Opaque) {
    extern "C" fn on_cpu_thread(cpu: Opaque, _: u64) {
        // SAFETY: QEMU runs queued work on the thread of the CPU that it passes, under its lock.
        machine::serve(unsafe { cpu::Cpu::take(cpu) });
    }

    // SAFETY: this thread holds the big lock, so the work is queued before any instruction runs.
    unsafe {
        sys::async_run_on_cpu(sys::qemu_get_cpu(0), on_cpu_thread, 0);
        sys::vm_start();
        sys::bql_unlock();
    }
    loop {
        sys::pause();
    }
}

/// A static for the hooks, to which QEMU passes no state of ours.
struct OneThread<T>(T);

// SAFETY: the main thread uses the shim until it parks, and only then does the CPU's thread begin.
unsafe impl<T> Sync for OneThread<T> {}

impl<T> Deref for OneThread<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

/// Ends QEMU with a line in its log.
fn die(reason: fmt::Arguments<'_>) -> ! {
    struct Stderr;

    impl Write for Stderr {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            // SAFETY: the pointer and the length are those of one slice.
            unsafe { sys::write(2, text.as_ptr(), text.len()) };
            Ok(())
        }
    }

    let _ = writeln!(Stderr, "grabli's shim: {reason}");
    sys::_exit(1)
}

/// Ends QEMU because one of its structures is not as in the source that the shim was written from.
fn unknown_layout(of: &str) -> ! {
    die(format_args!("this build of QEMU lays out {of} in an unknown way"))
}

#[cfg(feature = "standalone")]
#[panic_handler]
fn panic(info: &core::panic::PanicInfo<'_>) -> ! {
    die(format_args!("{info}"))
}
