//! The process between the testbed and a device's programs.
//!
//! It adopts their orphans, so the whole device is one tree under it, and kills that tree when its
//! line to the testbed closes, which happens however the testbed ends.

use std::ffi::c_int;
use std::io::{self, ErrorKind, Read};
use std::mem::MaybeUninit;
use std::net::Shutdown;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::ptr;

use grabli_link::Halt;
use rustix::fs::{Mode, OFlags};
use rustix::process::{self, Pid, Signal, WaitOptions};

use crate::console::Console;

pub(crate) struct Keeper {
    process: Child,
    /// Carries the wait status of the first program, and closes when the last has ended.
    line: UnixStream,
    status: Option<ExitStatus>,
    deserted: bool,
}

impl Keeper {
    pub(crate) fn spawn(mut command: Command, console: &Console) -> io::Result<Self> {
        let (line, far_end) = UnixStream::pair()?;
        line.set_nonblocking(true)?;
        let far_fd = far_end.as_raw_fd();
        command.stdin(Stdio::null()).stdout(console.terminal()?).stderr(console.terminal()?);
        // SAFETY: `split` makes only system calls, and neither allocates nor locks.
        unsafe { command.pre_exec(move || split(far_fd)) };
        Ok(Self { process: command.spawn()?, line, status: None, deserted: false })
    }

    pub(crate) fn pid(&self) -> Pid {
        Pid::from_child(&self.process)
    }

    /// How the first program ended, if it has.
    pub(crate) fn status(&mut self) -> io::Result<Option<ExitStatus>> {
        let mut status = [0; size_of::<c_int>()];
        while !self.deserted {
            match self.line.read(&mut status) {
                Ok(0) => self.deserted = true,
                Ok(_) => self.status = Some(ExitStatus::from_raw(c_int::from_ne_bytes(status))),
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                Err(error) => return Err(error),
            }
        }
        Ok(self.status.or(self.deserted.then(|| ExitStatus::from_raw(libc::SIGKILL))))
    }

    /// A program that succeeds and leaves others running has started a daemon, and has not halted.
    pub(crate) fn halt(&mut self) -> io::Result<Option<Halt>> {
        let status = self.status()?.filter(|status| self.deserted || !status.success());
        Ok(status.map(|status| match status.code() {
            Some(code) => Halt::Exited(code),
            None => Halt::Signalled(status.signal().unwrap_or_default()),
        }))
    }

    /// Returns once every process of the device is gone.
    pub(crate) fn kill_all(&mut self) {
        // Both fail only if the keeper has already ended.
        let _ = self.line.shutdown(Shutdown::Write);
        let _ = self.process.wait();
    }
}

/// Readable when [`Keeper::status`] has news.
impl AsFd for Keeper {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.line.as_fd()
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        self.kill_all();
    }
}

/// Forks. The child returns, to become the program; the parent stays as its keeper.
fn split(line: c_int) -> io::Result<()> {
    // Out of reach of Ctrl-C, and of signals to the testbed's group.
    process::setsid()?;
    process::set_child_subreaper(Some(process::getpid()))?;
    // SAFETY: this process has one thread, and neither side of the fork allocates or locks.
    match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()),
        0 => {
            // A script's `kill 0` must not reach the keeper.
            process::setpgid(None, None)?;
            Ok(process::set_parent_process_death_signal(Some(Signal::KILL))?)
        }
        program => {
            let _ = rustix::thread::set_name(c"device-keeper");
            watch(line, program);
            kill_descendants();
            // SAFETY: ends the process without running the testbed's exit handlers.
            unsafe { libc::_exit(0) }
        }
    }
}

/// Reaps children until none is left or the testbed hangs up.
fn watch(line: c_int, program: libc::pid_t) {
    const LINE: c_int = 0;
    // SAFETY: plain system calls on local buffers. Nothing in this process will use or drop the
    // descriptors that are closed here, since it never returns to the testbed's code.
    unsafe {
        libc::dup2(line, LINE);
        if libc::syscall(libc::SYS_close_range, LINE + 1, c_int::MAX, 0) != 0 {
            for fd in LINE + 1..libc::sysconf(libc::_SC_OPEN_MAX).min(1 << 20) as c_int {
                libc::close(fd);
            }
        }
        let mut signals = MaybeUninit::uninit();
        libc::sigfillset(signals.as_mut_ptr());
        libc::sigprocmask(libc::SIG_SETMASK, signals.as_ptr(), ptr::null_mut());
        let signalled = libc::signalfd(-1, signals.as_ptr(), libc::SFD_NONBLOCK);
        let mut fds =
            [LINE, signalled].map(|fd| libc::pollfd { fd, events: libc::POLLIN, revents: 0 });
        while fds[0].revents == 0 {
            let mut status: c_int = 0;
            match libc::waitpid(-1, &raw mut status, libc::WNOHANG) {
                -1 => return,
                0 => {
                    libc::poll(fds.as_mut_ptr(), 2, -1);
                    let mut discarded = [0u8; size_of::<libc::signalfd_siginfo>()];
                    libc::read(signalled, discarded.as_mut_ptr().cast(), discarded.len());
                }
                pid if pid == program => {
                    libc::write(LINE, (&raw const status).cast(), size_of::<c_int>());
                }
                _ => {}
            }
        }
    }
}

/// Each death hands the next generation to this process, until there is none.
fn kill_descendants() {
    let mut list = [0; 4096];
    while let Ok(file) =
        rustix::fs::open(c"/proc/thread-self/children", OFlags::RDONLY, Mode::empty())
    {
        let length = rustix::io::read(&file, &mut list).unwrap_or(0);
        let mut killed = 0;
        for child in crate::tasks::parse_pids(&list[..length]) {
            // The whole group at once, in case it forks faster than this loop kills.
            let _ = process::kill_process_group(child, Signal::KILL);
            killed += usize::from(process::kill_process(child, Signal::KILL).is_ok());
        }
        if killed == 0 {
            return;
        }
        let _ = process::wait(WaitOptions::empty());
        while let Ok(Some(_)) = process::wait(WaitOptions::NOHANG) {}
    }
}
