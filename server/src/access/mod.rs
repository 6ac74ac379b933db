//! Who is asking, and what they may see and do.

mod caller;
mod guard;
mod login;
mod sessions;
mod tokens;

pub use caller::{Caller, OwnRun};
pub(crate) use guard::guard;
pub use login::login_link;
pub(crate) use login::login_routes;
pub use tokens::{Grant, IssuedToken, Token, Tokens};
