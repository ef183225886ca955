//! Real programs on device time, against a server that the tests play.

mod bench;
mod clients;
mod connections;
