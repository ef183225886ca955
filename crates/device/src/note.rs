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
    /// The broker will never take this reading.
    Unpublishable {
        number: u32,
    },
    /// The first failure after a success, or one with a new cause.
    Retrying(Failure),
    /// A poll was answered with something.
    Command,
    /// A message was too long, or had no usable id.
    CommandIgnored,
    SubscriptionRefused,
    DownloadAccepted,
    DownloadRejected,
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
    #[error("the broker refused with code {0}")]
    Refused(u8),
    #[error("the broker sent more than there is room for")]
    Overrun,
    #[error("out of sockets")]
    OutOfSockets,
}

impl fmt::Display for Note {
    // Only the first of these says "reading", so that a pattern for it matches nothing else.
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Reading { number, uptime } => write!(out, "reading {number} uptime={uptime}"),
            Self::Overflow { number } => write!(out, "dropped {number}: the queue is full"),
            Self::Rejected { number, status } => write!(out, "dropped {number}: status {status}"),
            Self::Unpublishable { number } => write!(out, "dropped {number}: invalid payload"),
            Self::Retrying(failure) => write!(out, "retrying: {failure}"),
            Self::Command => out.write_str("command received"),
            Self::CommandIgnored => out.write_str("message ignored: too long, or it has no id"),
            Self::DownloadAccepted => out.write_str("download accepted"),
            Self::DownloadRejected => out.write_str("download rejected"),
            Self::SubscriptionRefused => out.write_str("the broker refused the subscription"),
        }
    }
}
