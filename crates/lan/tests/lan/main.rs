mod client;
mod faults;
mod garbage;
mod memory;
mod services;
mod tcp;
