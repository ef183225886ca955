//! Commands to devices. An event is published to an id, handed to whoever holds a request for
//! that id, and handed out again until an OK confirms it or it expires.
//!
//! [`Hub`] is the logic: it takes time as an argument, and keeps its state in SQLite. [`Centre`]
//! shares it between requests, and [`router`] is its HTTP API.

mod api;
mod centre;
mod event;
mod held;
mod hub;
mod schedule;
mod store;

pub use api::{PREFIX, router};
pub use centre::{Centre, News};
pub use event::{
    Delivery, DeliveryId, Event, EventId, Group, Outcome, PublicationNo, Standing, Status, Time,
};
pub use held::Ticket;
pub use hub::{Answer, Hub, Setup};

/// The request is at fault.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("{0}")]
    Invalid(String),
    #[error("there is no {0}")]
    Unknown(String),
    #[error("{what} has {size} bytes, and the limit is {limit}")]
    TooLarge { what: &'static str, size: usize, limit: usize },
    #[error("delivery {0} has expired")]
    Expired(DeliveryId),
    #[error("delivery {0} has not been handed out yet")]
    Undelivered(DeliveryId),
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error("the hub's store failed: {0}")]
    Store(#[from] rusqlite::Error),
}
