//! Commands that went through the hub, as the tap and the publisher saw them.

use std::time::Duration;

use grabli_link::DeviceTime;
use grabli_wire::mqtt::PacketId;

use crate::{ConnectionNo, History, Purpose};

/// Each table is in the order of time.
#[derive(Clone, Debug, Default)]
pub struct HubLog {
    pub publications: Vec<Publication>,
    pub handovers: Vec<Handover>,
    pub confirmations: Vec<Confirmation>,
}

#[derive(Clone, Debug, Default)]
pub struct Publication {
    pub at: DeviceTime,
    /// The hub's.
    pub number: u32,
    pub timing: Timing,
    /// When the publisher ended a periodic one.
    pub stopped: Option<DeviceTime>,
    /// The members of its group besides the device, and for each whether it ever listened.
    pub crowd: Vec<bool>,
    pub read_backs: Vec<ReadBack>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Timing {
    #[default]
    AtOnce,
    After(Duration),
    /// At each minute of the hour that this divides.
    EveryMinutes(u32),
}

/// What the hub said of a publication. One that it does not know has no deliveries.
#[derive(Clone, Debug)]
pub struct ReadBack {
    pub at: DeviceTime,
    pub is_final: bool,
    pub deliveries: Vec<(Listener, String, DeliveryStatus)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Listener {
    Device,
    /// One of the testbed's own subscribers, from 0.
    Member(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum DeliveryStatus {
    Waiting,
    Delivered,
    Confirmed,
    Expired,
}

/// One attempt at a delivery.
#[derive(Clone, Debug)]
pub struct Handover {
    pub at: DeviceTime,
    pub id: String,
    pub publication: u32,
    pub listener: Listener,
    /// Whether all of it went out.
    pub is_whole: bool,
    /// What a PUBACK for it would name.
    pub packet: Option<(ConnectionNo, PacketId)>,
}

/// An OK that was sent.
#[derive(Clone, Debug)]
pub struct Confirmation {
    pub at: DeviceTime,
    pub id: String,
    /// Whether a fault kept it from the hub.
    pub is_lost: bool,
}

/// How a device asks for commands over HTTP.
#[derive(Clone, Debug)]
pub struct Polling {
    pub path: String,
    /// Whether its polls stay open.
    pub is_held: bool,
}

impl History {
    pub fn polling(&self) -> Option<Polling> {
        let mut polls = self.exchanges.iter().filter(|it| it.purpose == Purpose::Poll).peekable();
        let path = polls.peek()?.request()?.path().into();
        let is_held =
            polls.any(|it| it.answered_at.is_some_and(|at| at - it.at >= Duration::from_secs(1)));
        Some(Polling { path, is_held })
    }
}
