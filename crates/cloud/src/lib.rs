//! The application behind the backends. It follows the device's clock: before the tap forwards a
//! request, it tells the cloud whose turn it is and when.

mod api;
mod chain;
mod commands;
mod download;
mod ingest;
mod pipeline;
mod server;
mod settings;
mod store;
mod subscriber;
mod tokens;

pub use chain::Report;
pub use commands::{CloudHub, polled_event};
pub use server::{Cloud, Order, Turn};
pub use settings::Settings;
pub use subscriber::Subscriber;
pub use tokens::forge;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the store failed: {0}")]
    Store(#[from] rusqlite::Error),
    #[error("the store holds a row that is not JSON: {0}")]
    Row(#[from] serde_json::Error),
    #[error(transparent)]
    Hub(#[from] grabli_hub::Error),
    #[error(transparent)]
    Gateway(#[from] grabli_gateway::Error),
    #[error("the gateway refused a message: {0}")]
    Refused(#[from] grabli_gateway::Refusal),
    #[error("the log gave back a body that no longer parses: {0}")]
    Damaged(#[from] grabli_history::Malformed),
    #[error("the log refers to an object that the bucket lacks")]
    Dangling,
    #[error("the cloud failed: {0}")]
    Io(#[from] std::io::Error),
}
