//! Images, containers and the real servers in them, as the files in `compose/` describe them.
//!
//! A container only waits for its lab to end. Each server is a process started in it, so that a
//! scenario can kill and restart one in milliseconds.

mod base_image;
mod built;
mod compose;
mod engine;
mod error;
mod image;
mod lab;
mod process;
mod relay;
mod stack;
mod sweep;

pub use compose::Service;
pub use error::Error;
pub use lab::{Lab, Progress};
pub use relay::Relay;
pub use stack::{Emulators, Stack};
pub use sweep::Swept;
