//! Proves the scenarios: each runs on the reference device with its defect, where the rake must be
//! found, and without, where the run must be clean.

mod built;
mod pipeline;
mod proof;
mod prover;
mod reference;
mod sample;
mod user;

pub use built::{built, firmware, tools};
pub use pipeline::{GatewayProcess, Pipeline};
pub use proof::{Proof, Ran, proofs};
pub use prover::Prover;
pub use reference::Reference;
pub use sample::sample;
pub use user::{Project, Said};
