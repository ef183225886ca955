//! A booted program, and what it has done.

use std::path::Path;
use std::process::Command;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use grabli_host::{HostDevice, Ports, Program};
use grabli_link::{Action, Boot, Clock, ConnectionId, Device, DeviceTime, Event, Halt};
use tempfile::TempDir;

pub(crate) const EPOCH_SECONDS: u64 = 1_900_000_000;
pub(crate) const OK: &[u8] = b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n";

pub(crate) struct Bench {
    pub(crate) device: HostDevice,
    pub(crate) now: DeviceTime,
    pub(crate) log: Vec<(DeviceTime, Event)>,
}

pub(crate) fn seconds(count: u64) -> DeviceTime {
    DeviceTime::from_micros(count * 1_000_000)
}

pub(crate) fn boot() -> Boot {
    let epoch: SystemTime = UNIX_EPOCH + Duration::from_secs(EPOCH_SECONDS);
    let wall_guard = Duration::from_secs(60);
    Boot { clock: Clock::Warp, at: DeviceTime::START, epoch, instance: 0, seed: 0, wall_guard }
}

/// A C program from `programs/`, in a folder with an awkward name.
pub(crate) struct Compiled {
    _folder: TempDir,
    pub(crate) path: String,
}

pub(crate) fn compile(name: &str, flags: &[&str]) -> Compiled {
    let folder = TempDir::with_prefix("my цех: ").unwrap();
    let path = format!("{}/{name}", folder.path().display());
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/programs/{name}.c"));
    let mut cc = Command::new("cc");
    cc.args(["-Wall", "-Werror", "-pthread", "-o", &path]).arg(source).args(flags);
    assert!(cc.status().unwrap().success());
    Compiled { _folder: folder, path }
}

impl Bench {
    /// The program finds the testbed's port in `PORT`.
    pub(crate) fn start(argv: &[&str], boot: &Boot) -> Self {
        let ports = Ports::bind([127, 0, 0, 1].into(), &[0]).unwrap();
        let env = vec![("PORT".into(), ports.addresses()[0].port().to_string().into())];
        let program = Program { argv: argv.iter().map(Into::into).collect(), env, dir: None };
        let device = HostDevice::boot(&program, ports, boot).unwrap();
        Self { device, now: boot.at, log: Vec::new() }
    }

    pub(crate) fn shell(script: &str) -> Self {
        Self::start(&["bash", "-c", script], &boot())
    }

    /// `dial()` connects to the testbed.
    pub(crate) fn python(script: &str) -> Self {
        let prelude = "import os, socket, threading, time\n\
            def dial(): return socket.create_connection(('127.0.0.1', int(os.environ['PORT'])))\n";
        Self::start(&["/usr/bin/python3", "-S", "-c", &format!("{prelude}{script}")], &boot())
    }

    /// Runs until `until` or a halt. `serve` answers each event.
    pub(crate) fn serve(
        &mut self,
        until: DeviceTime,
        mut serve: impl FnMut(&Event) -> Vec<Action>,
    ) {
        while self.halt().is_none() {
            let mut events = Vec::new();
            let now = self.device.run(until, &mut events).unwrap();
            assert!(now >= self.now, "time went back");
            self.now = now;
            if events.is_empty() {
                return assert!(now >= until, "an early return with nothing to tell");
            }
            for event in events {
                if let Event::Connected { connection, .. }
                | Event::Received { connection, .. }
                | Event::Closed { connection } = event
                {
                    serve(&event).into_iter().for_each(|it| self.device.act(connection, it));
                }
                self.log.push((now, event));
            }
        }
    }

    pub(crate) fn run(&mut self, until: DeviceTime) {
        self.serve(until, |_| Vec::new());
    }

    /// Answers each arrival of bytes with `reply`, and a FIN with a FIN.
    pub(crate) fn answer(&mut self, until: DeviceTime, mut reply: impl FnMut() -> Vec<Action>) {
        self.serve(until, |event| match event {
            Event::Received { .. } => reply(),
            Event::Closed { .. } => vec![Action::Close],
            _ => Vec::new(),
        });
    }

    /// Acts on the device's first connection.
    pub(crate) fn act(&mut self, action: Action) {
        self.device.act(ConnectionId(0), action);
    }

    pub(crate) fn halt(&self) -> Option<&Halt> {
        match self.log.last() {
            Some((_, Event::Halted(halt))) => Some(halt),
            _ => None,
        }
    }

    /// Each console line after its time in seconds: "1.5 hello".
    pub(crate) fn console(&self) -> Vec<String> {
        let lines = self.log.iter().filter_map(|(at, event)| match event {
            Event::Console { line } => Some(format!("{} {line}", at.as_micros() as f64 / 1e6)),
            _ => None,
        });
        lines.collect()
    }

    pub(crate) fn arrivals(&self) -> impl Iterator<Item = (DeviceTime, &[u8])> {
        self.log.iter().filter_map(|(at, event)| match event {
            Event::Received { bytes, .. } => Some((*at, &bytes[..])),
            _ => None,
        })
    }

    pub(crate) fn arrival_times(&self) -> Vec<DeviceTime> {
        self.arrivals().map(|(at, _)| at).collect()
    }
}
