//! Devices that reach the testbed through the host's own sockets: Linux programs, on device time
//! or on the wall clock, and real boards. `docs/time-host.md` describes the method.

mod board;
mod console;
mod device;
mod executable;
mod keeper;
mod ports;
mod program;
mod real;
mod sockets;
mod tasks;

pub use board::{Board, BoardDevice};
pub use device::HostDevice;
pub use ports::Ports;
pub use program::{Program, unwarpable};
