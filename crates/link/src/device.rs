use std::time::{Duration, SystemTime};

use crate::{ConnectionId, DeviceTime, Event, Network};

/// A booted device. Dropping it cuts its power: nothing that it started lives on.
pub trait Device {
    /// Lets the device run until it has done something or the clock reaches `until`, whichever is
    /// first. Appends what it did to `events`, and returns the time at which it did so.
    ///
    /// The result never goes back. Under warp it is never past `until` (but for the few
    /// microseconds that an emulator needs to stop), and the device's clock stands still between
    /// calls. `run(now)` is legal, and lets the device see earlier actions where that takes no time.
    fn run(&mut self, until: DeviceTime, events: &mut Vec<Event>) -> Result<DeviceTime, Error>;

    /// Does something to a connection, at the time that `run` last returned. Actions on one
    /// connection keep their order, never block, and are ignored once it is gone.
    fn act(&mut self, connection: ConnectionId, action: Action);

    /// How the device's clock has been kept so far.
    fn timekeeping(&self) -> Timekeeping;

    /// The most stack that the device has used, in bytes, where that can be seen.
    fn peak_stack(&mut self) -> Option<u32> {
        None
    }

    /// Sets the network below TCP, from the time that `run` last returned. Only an emulated board
    /// has one; the others return false.
    fn set_network(&mut self, _network: &Network) -> bool {
        false
    }

    /// The local ports of the connections that the servers' side holds open, on an emulated board.
    fn held_ports(&self) -> Vec<u16> {
        Vec::new()
    }

    /// The memory that was named as surviving a power cut, as it is now.
    fn retained_memory(&mut self) -> Result<Option<Vec<u8>>, Error> {
        Ok(None)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    Send(Vec<u8>),
    /// FIN, after all that was sent.
    Close,
    /// RST, after all that was sent.
    Reset,
    /// Takes no more bytes, so that the window closes and then the device's send buffer fills.
    StopReading,
    ResumeReading,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Clock {
    #[default]
    Warp,
    Real,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Timekeeping {
    Warped,
    /// Warped, but the device relies on a timer that did not follow the clock, named here.
    WarpedExcept(String),
    Real {
        /// Why, if warp was asked for: "it is statically linked".
        unwarpable: Option<String>,
        /// The longest that the host was seen to keep the device or the testbed waiting.
        worst_lag: Duration,
    },
}

/// What every kind of device is told when it is powered on.
#[derive(Clone, Debug)]
pub struct Boot {
    pub clock: Clock,
    /// The run's clock at power-on. The device's own uptime starts from zero.
    pub at: DeviceTime,
    /// The calendar at [`DeviceTime::START`].
    pub epoch: SystemTime,
    /// Which of the run's devices this is, from 0.
    pub instance: u32,
    pub seed: u64,
    /// Wall time that the device may take without progress before it counts as stuck.
    pub wall_guard: Duration,
}

/// A failure that says nothing about the firmware's conduct.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// What the user gave cannot be run: a missing program, an image for another CPU.
    #[error("{0}")]
    BadInput(String),
    #[error("{0}")]
    Testbed(String),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}
