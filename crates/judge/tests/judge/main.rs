//! The judge, on tiny written-out histories.

mod channels;
mod delivery;
mod identity;
mod numbers;
mod pipeline;
mod retries;
mod standing;
mod story;
