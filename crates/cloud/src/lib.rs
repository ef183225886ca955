//! The application behind the backends. It follows the device's clock: before the tap forwards a
//! request, it tells the cloud whose turn it is and when.

mod api;
mod chain;
mod commands;
mod download;
mod ingest;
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
    #[error("the cloud failed: {0}")]
    Io(#[from] std::io::Error),
}
