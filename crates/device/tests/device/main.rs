//! The core, seen as a server sees it. Tests jump from one deadline to the next.

mod backoff;
mod bench;
mod commands;
mod download;
mod field;
mod http;
mod login;
mod long_poll;
mod mqtt;
mod mqtt_delivery;
mod options;
mod power;
mod readings;
mod redirects;
mod replies;
