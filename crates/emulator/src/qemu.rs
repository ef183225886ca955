//! One QEMU process with the shim in it, and the socket to that.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::time::{Duration, Instant};

use grabli_link::{Boot, Error, Process, Sandbox};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::board::Span;
use crate::firmware::{Firmware, Piece};
use crate::wire::{MESSAGE_LIMIT, PAYLOAD_LIMIT, Report, Request, split_message};

const SHIM: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/shim.so"));

/// An instruction takes 2^5 ns, which is about the speed of these boards.
const ICOUNT: &str = "shift=5,sleep=off";
/// A [`Process`] cannot be waited on, so its end is looked for this often.
const LOOK: Duration = Duration::from_millis(20);
/// A short guard is meant for the firmware, not for an engine that is slow to start QEMU.
const LEAST_PATIENCE: Duration = Duration::from_secs(30);
/// How long the log of a QEMU that has closed its socket may take to arrive.
const LAST_WORDS: Duration = Duration::from_secs(5);

pub(crate) struct Qemu {
    socket: UnixStream,
    process: Box<dyn Process>,
    guard: Duration,
    outbox: Vec<u8>,
    inbox: Box<[u8]>,
    unread: std::ops::Range<usize>,
}

impl Qemu {
    pub(crate) fn launch(
        sandbox: &dyn Sandbox,
        firmware: &Firmware,
        boot: &Boot,
    ) -> Result<Self, Error> {
        // Once the shim has connected, neither file is needed.
        let folder = tempfile::Builder::new().prefix("qemu-").tempdir_in(sandbox.shared_dir())?;
        let (shim, socket) = (folder.path().join("shim.so"), folder.path().join("sock"));
        fs::write(&shim, SHIM)?;
        let listener = UnixListener::bind(&socket)?;
        for (path, mode) in [(folder.path(), 0o755), (&shim, 0o755), (&socket, 0o666)] {
            fs::set_permissions(path, Permissions::from_mode(mode))?;
        }

        let inside = |path: &Path| sandbox.path_inside(path).to_string_lossy().replace(',', ",,");
        let plugin = format!("file={},socket={}", inside(&shim), inside(&socket));
        let process = sandbox.spawn(&command_line(firmware, boot.instance, &plugin))?;
        let guard = boot.wall_guard.max(LEAST_PATIENCE);
        let socket = accept(&listener, &*process, guard)?;
        socket.set_read_timeout(Some(guard))?;
        socket.set_write_timeout(Some(guard))?;
        let inbox = vec![0; 2 * MESSAGE_LIMIT].into();
        Ok(Self { socket, process, guard, outbox: Vec::new(), inbox, unread: 0..0 })
    }

    /// Queues a request. It leaves when a report is next awaited.
    pub(crate) fn request(&mut self, request: Request<'_>) {
        request.encode(&mut |bytes| self.outbox.extend_from_slice(bytes));
    }

    pub(crate) fn next_report(&mut self) -> Result<Report<'_>, Error> {
        let length = self.await_message().map_err(|error| self.diagnose(&error))?;
        let message = &self.inbox[self.unread.start..][..length];
        self.unread.start += length;
        split_message(message)
            .and_then(|(body, _)| Report::decode(body))
            .ok_or_else(|| failure("sent a garbled message", &*self.process))
    }

    pub(crate) fn write(&mut self, piece: &Piece<'_>) {
        let addresses = (piece.address..=u32::MAX).step_by(PAYLOAD_LIMIT);
        for (address, bytes) in addresses.zip(piece.bytes.chunks(PAYLOAD_LIMIT)) {
            self.request(Request::Write { address, bytes });
        }
    }

    pub(crate) fn read(&mut self, span: Span) -> Result<Vec<u8>, Error> {
        let mut contents = Vec::new();
        for offset in (0..span.length).step_by(PAYLOAD_LIMIT) {
            let length = (span.length - offset).min(PAYLOAD_LIMIT as u32);
            self.request(Request::Read { address: span.start + offset, length });
            match self.next_report()? {
                Report::Memory { bytes } => contents.extend_from_slice(bytes),
                _ => return Err(failure("answered out of turn", &*self.process)),
            }
        }
        Ok(contents)
    }

    /// Returns the length of the message at the start of `unread`.
    fn await_message(&mut self) -> io::Result<usize> {
        loop {
            if let Some((_, length)) = split_message(&self.inbox[self.unread.clone()]) {
                return Ok(length);
            }
            self.socket.write_all(&self.outbox)?;
            self.outbox.clear();
            self.inbox.copy_within(self.unread.clone(), 0);
            self.unread = 0..self.unread.len();
            match self.socket.read(&mut self.inbox[self.unread.end..]) {
                Ok(0) => return Err(ErrorKind::UnexpectedEof.into()),
                Ok(length) => self.unread.end += length,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
    }

    fn diagnose(&self, error: &io::Error) -> Error {
        if error.kind() == ErrorKind::WouldBlock {
            return failure(&format!("did not answer for {:?}", self.guard), &*self.process);
        }
        let closed = Instant::now();
        while self.process.exit_status().is_none() && closed.elapsed() < LAST_WORDS {
            std::thread::sleep(LOOK);
        }
        failure("died", &*self.process)
    }
}

fn command_line(firmware: &Firmware, instance: u32, plugin: &str) -> Vec<String> {
    let [a, b, c, d] = instance.to_be_bytes();
    // The shim takes the place of the backends named `lan` and `console`.
    let nic = format!("hubport,id=lan,hubid=0,mac=02:00:{a:02x}:{b:02x}:{c:02x}:{d:02x}");
    let options = [
        ["-machine", firmware.board.name()],
        ["-accel", "tcg,tb-size=64"],
        ["-icount", ICOUNT],
        ["-display", "none"],
        ["-nic", &nic],
        ["-chardev", "null,id=console"],
        ["-serial", "chardev:console"],
        ["-plugin", plugin],
    ];
    let semihosting = firmware.semihosting.then_some(["-semihosting-config", "userspace=on"]);
    (["qemu-system-arm", "-S", "-nodefaults", "-no-user-config"].into_iter())
        .chain(options.into_iter().chain(semihosting).flatten())
        .map(str::to_owned)
        .chain(firmware.qemu_args.iter().cloned())
        .collect()
}

fn accept(
    listener: &UnixListener,
    process: &dyn Process,
    guard: Duration,
) -> Result<UnixStream, Error> {
    let started = Instant::now();
    let look = Timespec { tv_sec: 0, tv_nsec: LOOK.subsec_nanos().into() };
    loop {
        if poll(&mut [PollFd::new(listener, PollFlags::IN)], Some(&look)) == Ok(1) {
            return Ok(listener.accept()?.0);
        }
        if process.exit_status().is_some() {
            return Err(failure("did not start", process));
        }
        if started.elapsed() > guard {
            return Err(failure(&format!("did not start within {guard:?}"), process));
        }
    }
}

fn failure(what: &str, process: &dyn Process) -> Error {
    let status = process.exit_status().map(|status| format!(" (exit status {status})"));
    let mut message = format!("QEMU {what}{}", status.unwrap_or_default());
    let log = process.log_tail();
    if log.contains("failed to map segment") {
        message +=
            ". The temporary folder seems to be mounted noexec: set TMPDIR to one that is not";
    } else if log.contains("Could not load plugin") {
        message += ". Only Debian 13's build of QEMU 10.0 will do";
    }
    // QEMU prints this warning before the shim has replaced the hub.
    for line in log.lines().filter(|line| !line.contains("hub 0 is not connected")) {
        message.extend(["\n", line]);
    }
    Error::Testbed(message)
}
