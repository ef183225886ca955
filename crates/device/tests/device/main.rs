//! The core, seen as a server sees it. Tests jump from one deadline to the next.

mod backoff;
mod bench;
mod http;
mod login;
mod mqtt;
mod options;
mod readings;
mod replies;
