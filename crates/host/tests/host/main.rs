//! Real programs on device time, against a server that the tests play.

mod bench;
mod booting;
mod clients;
mod conduct;
mod connections;
mod processes;
mod timers;
mod wall_clock;
