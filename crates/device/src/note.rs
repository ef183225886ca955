use core::fmt;

/// A line for the console.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Note {
    Reading {
        number: u32,
        uptime: u32,
    },
    /// The queue was full, and this was its oldest reading.
    Overflow {
        number: u32,
    },
    /// The server will never take this reading.
    Rejected {
        number: u32,
        status: u16,
    },
    /// The first failure after a success. The rest of an outage is silent.
    Retrying(Failure),
    Command,
    SubscriptionRefused,
}

/// Why an attempt failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    #[error("the connection failed")]
    Broken,
    #[error("the server closed the connection")]
    Closed,
    #[error("timed out")]
    TimedOut,
    #[error("the server's answer makes no sense")]
    Malformed,
    #[error("status {0}")]
    Status(u16),
    #[error("the broker refused the connection with code {0}")]
    Refused(u8),
}

impl fmt::Display for Note {
    // Only the first of these says "reading", so that a pattern for it matches nothing else.
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Reading { number, uptime } => write!(out, "reading {number} uptime={uptime}"),
            Self::Overflow { number } => write!(out, "dropped {number}: the queue is full"),
            Self::Rejected { number, status } => write!(out, "dropped {number}: status {status}"),
            Self::Retrying(failure) => write!(out, "retrying: {failure}"),
            Self::Command => out.write_str("command received"),
            Self::SubscriptionRefused => out.write_str("the broker refused the subscription"),
        }
    }
}
