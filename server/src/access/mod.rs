//! How a request gets in: the guard that asks for a token, and the login that gives a browser its
//! cookie.

mod guard;
pub(crate) mod headers;
mod login;

pub(crate) use guard::guard;
pub(crate) use login::{login_link, login_routes};
