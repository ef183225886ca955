mod client;
mod garbage;
mod memory;
mod services;
mod tcp;
