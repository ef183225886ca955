//! Runs scenarios: boots the device, steps it on one clock with the tap, and asks the judge.
//!
//! This library serves the `grabli` binary and the project's own tests, and has no stable API.

mod authority;
pub mod cli;
mod device;
mod disk;
mod error;
mod estimate;
mod explore;
mod hold;
mod inferred;
mod needs;
mod pool;
mod run;
mod schema;
mod secrets;
mod session;
mod starter;

pub use error::Error;
pub use pool::{OpenLab, Pool, open_lab};
pub use run::Client;
pub use session::{Outcome, Session, Watched};
