mod authority;
mod session;

pub use authority::{Authority, Pem};
pub(crate) use session::{Greeting, Session};
