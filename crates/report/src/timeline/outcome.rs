//! What came of each time that the device turned to the server.

use std::fmt;

use grabli_history::{Answer, Ask, Connection, DeviceTime, Exchange, Handshake, History};

use super::Tone;

/// In the order of the lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Outcome {
    Status(u16),
    Acknowledged(&'static str),
    /// A packet that needs no answer.
    Sent(&'static str),
    Refused(&'static str),
    /// The server answered, and a fault kept that from the device.
    AnswerLost,
    Unanswered,
    Malformed,
    HandshakeFailed,
    ConnectionFailed,
    Other,
}

/// Each exchange, and then each connection that failed before it carried one.
pub(super) fn all(
    history: &History,
) -> impl Iterator<Item = (DeviceTime, Outcome, Option<&Exchange>)> {
    let mut is_used = vec![false; history.connections.len()];
    for exchange in &history.exchanges {
        is_used[exchange.connection.0 as usize] = true;
    }
    let unused = history.connections.iter().zip(is_used).filter(|(_, is_used)| !is_used);
    let failed = unused.filter_map(|(it, _)| Some((it.opened, Outcome::of_unused(it)?, None)));
    history.exchanges.iter().map(|it| (it.at, Outcome::of(it), Some(it))).chain(failed)
}

impl Outcome {
    fn of(exchange: &Exchange) -> Self {
        match (&exchange.ask, &exchange.answer) {
            (Ask::Garbage { .. } | Ask::Unfinished { .. }, None) => Self::Malformed,
            (_, Some(_)) if exchange.withheld => Self::AnswerLost,
            (_, Some(Answer::Http { status, .. })) => Self::Status(*status),
            (_, Some(Answer::Mqtt(it))) if it.refusal().is_some() => Self::Refused(it.name()),
            (_, Some(Answer::Mqtt(it))) => Self::Acknowledged(it.name()),
            (Ask::Mqtt(it), None) if exchange.forwarded => Self::Sent(it.name()),
            (_, None) => Self::Unanswered,
        }
    }

    fn of_unused(connection: &Connection) -> Option<Self> {
        match connection.tls.as_ref().map(|tls| &tls.handshake) {
            Some(Handshake::Failed(_)) => Some(Self::HandshakeFailed),
            _ => connection.bitten_by.map(|_| Self::ConnectionFailed),
        }
    }

    pub(super) fn tone(self) -> Tone {
        match self {
            Self::Status(200..300) | Self::Acknowledged(_) => Tone::Good,
            Self::Status(..400) | Self::Sent(_) | Self::Other => Tone::Plain,
            _ => Tone::Odd,
        }
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Status(status) => write!(f, "answered {status}"),
            Self::Acknowledged(packet) => write!(f, "got {packet}"),
            Self::Sent(packet) => write!(f, "sent {packet}"),
            Self::Refused(packet) => write!(f, "refused in {packet}"),
            Self::AnswerLost => f.write_str("answer lost"),
            Self::Unanswered => f.write_str("no answer"),
            Self::Malformed => f.write_str("malformed or cut"),
            Self::HandshakeFailed => f.write_str("TLS failed"),
            Self::ConnectionFailed => f.write_str("connection failed"),
            Self::Other => f.write_str("other"),
        }
    }
}
