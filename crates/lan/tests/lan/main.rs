mod client;
mod tcp;
