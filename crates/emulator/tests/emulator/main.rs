//! Real QEMU in the lab's container, with the reference firmware and tiny hand-assembled programs.

mod bench;
mod board;
mod halts;
mod images;
mod network;
mod thumb;
mod time;
