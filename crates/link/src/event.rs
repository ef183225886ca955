use std::net::SocketAddr;

/// One TCP connection of one booted device. Never used twice by that device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ConnectionId(pub u32);

/// Something that a device did.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    /// The device completed a TCP handshake with the address that it dialled.
    Connected {
        connection: ConnectionId,
        dialled: SocketAddr,
    },
    Received {
        connection: ConnectionId,
        bytes: Vec<u8>,
    },
    /// The device sent FIN. It may still be reading.
    Closed {
        connection: ConnectionId,
    },
    /// The device sent RST, or the connection is otherwise gone in both directions.
    Reset {
        connection: ConnectionId,
    },
    /// The device asked DNS for this name.
    LookedUp {
        name: String,
    },
    /// One line of its console, without the line ending, cut at [`Event::CONSOLE_LINE_LIMIT`].
    Console {
        line: String,
    },
    /// An Ethernet frame, for the capture. Only emulated boards have these.
    Frame {
        direction: Direction,
        bytes: Vec<u8>,
    },
    /// The device will do nothing more. Its last console lines come before this.
    Halted(Halt),
}

impl Event {
    pub const CONSOLE_LINE_LIMIT: usize = 4096;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    FromDevice,
    ToDevice,
}

/// Why a device stopped by itself.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Halt {
    #[error("the device exited with status {0}")]
    Exited(i32),
    #[error("the device was killed by signal {0}")]
    Signalled(i32),
    /// A HardFault or a lock-up, in words that name the cause and the place.
    #[error("the firmware crashed: {0}")]
    Crashed(String),
    /// It made no progress in device time within [`Boot::wall_guard`](crate::Boot::wall_guard).
    #[error("the device hangs or spins: {0}")]
    Stuck(String),
}
