use std::time::Duration;

use grabli_link::DeviceTime;
use grabli_wire::http::Request;
use grabli_wire::mqtt::{Packet, Publish, Qos};

use crate::{ConnectionNo, FaultNo, Message};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ExchangeNo(pub u32);

/// One request or packet of a device, and what came of it.
#[derive(Clone, Debug)]
pub struct Exchange {
    pub at: DeviceTime,
    pub connection: ConnectionNo,
    pub ask: Ask,
    pub purpose: Purpose,
    /// The fault that did it harm, or else one that only changed its form.
    pub bitten_by: Option<FaultNo>,
    /// Whether it reached the real server.
    pub forwarded: bool,
    /// What the server said, whether or not the device got to hear it.
    pub answer: Option<Answer>,
    /// Whether a fault kept all or part of the answer from the device.
    pub withheld: bool,
    /// When the whole answer had gone out to the device.
    pub answered_at: Option<DeviceTime>,
    /// [`History::bytes`](crate::History::bytes) at the time.
    pub bytes_so_far: u64,
}

#[derive(Clone, Debug)]
pub enum Ask {
    Http(Request),
    Mqtt(Packet),
    /// Bytes that are no request or packet. Only the first are kept.
    Garbage {
        problem: String,
        start: Vec<u8>,
        length: usize,
    },
    /// The start of a message whose end never came.
    Unfinished {
        start: Vec<u8>,
        length: usize,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Telemetry,
    Login,
    Download,
    /// A request for commands, which the hub may hold.
    Poll,
    /// The acknowledgement of a command.
    Ok,
    Other,
}

#[derive(Clone, Debug)]
pub enum Answer {
    Http {
        status: u16,
        retry_after: Option<Duration>,
        /// Which of nginx's backends it came through.
        backend: Option<String>,
    },
    Mqtt(Packet),
}

impl Exchange {
    pub fn new(at: DeviceTime, connection: ConnectionNo, ask: Ask, purpose: Purpose) -> Self {
        let (bitten_by, answer, answered_at) = (None, None, None);
        Self {
            at,
            connection,
            ask,
            purpose,
            bitten_by,
            forwarded: false,
            answer,
            withheld: false,
            answered_at,
            bytes_so_far: 0,
        }
    }

    pub fn request(&self) -> Option<&Request> {
        if let Ask::Http(request) = &self.ask { Some(request) } else { None }
    }

    pub fn packet(&self) -> Option<&Packet> {
        if let Ask::Mqtt(packet) = &self.ask { Some(packet) } else { None }
    }

    pub fn publish(&self) -> Option<&Publish> {
        if let Ask::Mqtt(Packet::Publish(publish)) = &self.ask { Some(publish) } else { None }
    }

    pub fn status(&self) -> Option<u16> {
        if let Some(Answer::Http { status, .. }) = self.answer { Some(status) } else { None }
    }

    /// The body, if this is telemetry.
    pub fn telemetry(&self) -> Option<Message<'_>> {
        self.ask.message().filter(|_| self.purpose == Purpose::Telemetry)
    }

    /// Whether the server said yes. At QoS 0 it says nothing, and being heard is all.
    pub fn accepted(&self) -> bool {
        match &self.answer {
            Some(Answer::Http { status, .. }) => (200..300).contains(status),
            Some(Answer::Mqtt(packet)) => packet.refusal().is_none(),
            None => self.forwarded && self.publish().is_some_and(|it| it.qos == Qos::AtMostOnce),
        }
    }

    /// Whether the server said yes, and nothing kept that from the device.
    pub fn confirmed(&self) -> bool {
        self.accepted() && !self.withheld
    }
}

impl Ask {
    pub fn message(&self) -> Option<Message<'_>> {
        match self {
            Self::Http(request) => Some(Message::http(
                &request.target,
                |name| request.headers.get(name),
                &request.body,
            )),
            Self::Mqtt(Packet::Publish(publish)) => {
                Some(Message::mqtt(&publish.topic, &publish.payload))
            }
            _ => None,
        }
    }
}
