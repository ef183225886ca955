//! Devices that reach the testbed through the host's own sockets: Linux programs, on device time
//! or on the wall clock, and real boards. `docs/time-host.md` describes the method.

mod alarms;
mod audit;
mod board;
mod census;
mod connection;
mod console;
mod device;
mod executable;
mod flight;
mod keeper;
#[allow(dead_code, reason = "the shim uses the rest")]
#[path = "../shim/layout.rs"]
mod layout;
mod memory;
mod naps;
mod peer;
mod ports;
mod program;
mod real;
mod sockets;
mod syscall;
mod tasks;
mod thread;
mod warp;

pub use board::{Board, BoardDevice};
pub use device::HostDevice;
pub use ports::Ports;
pub use program::{Program, unwarpable};
