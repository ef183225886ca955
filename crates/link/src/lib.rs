//! What the testbed sees of a device: its connections, its console and its clock.
//!
//! Host programs, emulated firmware and real boards all stand behind [`Device`], so the tap and
//! the judge cannot tell them apart.

mod device;
mod event;
mod network;
mod process;
mod time;

pub use device::{Action, Boot, Clock, Device, Error, Timekeeping};
pub use event::{ConnectionId, Direction, Event, Halt};
pub use network::Network;
pub use process::{Process, Sandbox};
pub use time::DeviceTime;
