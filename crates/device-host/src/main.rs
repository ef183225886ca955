//! The reference device as a host program. Arguments are its options, and the environment says
//! where the testbed is.

mod connection;
mod lock;
mod settings;
mod storage;
mod tls;

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

use grabli_device::{Device, Event, Instant, STANDARD_QUEUE};

use crate::connection::Connection;
use crate::lock::Lock;
use crate::settings::Settings;
use crate::storage::Storage;

type StandardDevice<'a> = Device<'a, STANDARD_QUEUE>;

/// A device with a defect may have no deadline at all.
const LONGEST_WAIT: Duration = Duration::from_secs(24 * 60 * 60);

fn main() -> ExitCode {
    let Err(error) = run();
    eprintln!("error: {error:#}");
    ExitCode::from(2)
}

fn run() -> anyhow::Result<std::convert::Infallible> {
    let settings = Settings::read()?;
    let booted = std::time::Instant::now();
    let now = || Instant::from_millis(booted.elapsed().as_millis() as u64);
    let storage = Storage::find();
    let mut lock = Lock::find()?;
    let saved = storage.load()?.checked_against_lock(lock.turns());
    let mut device = StandardDevice::resume(settings.config()?, saved, Instant::ZERO);
    let mut connection: Option<Connection> = None;
    loop {
        while let Some(event) = device.poll(now()) {
            match event {
                Event::Note(note) => writeln!(io::stdout(), "{note}")?,
                Event::Command(command) => {
                    lock.turn()?;
                    writeln!(io::stdout(), "{command}")?;
                }
                Event::Save(saved) => storage.save(&saved)?,
                Event::Connect { .. } => {
                    match Connection::open(&settings.server, device.redirected_to()) {
                        Ok(opened) => connection = Some(opened),
                        Err(_) => device.handle_failed(now()),
                    }
                }
                Event::Close => connection.take().into_iter().for_each(Connection::close),
                Event::Abort => connection = None,
            }
        }
        if let Some(Err(error)) = connection.as_mut().map(|open| open.relay(&mut device, now())) {
            if let Some(cause) = error.downcast::<rustls::Error>().ok().map(tls::describe) {
                writeln!(io::stdout(), "tls: {cause}")?;
            }
            device.handle_failed(now());
        }
        match (device.poll_timeout().since(now()).min(LONGEST_WAIT), &connection) {
            (Duration::ZERO, _) => {}
            (timeout, Some(connection)) => connection.wait(timeout)?,
            (timeout, None) => std::thread::sleep(timeout),
        }
    }
}
