//! One row of the route table.

use std::any::type_name;

use axum::{
    Router,
    handler::Handler,
    http::Method,
    routing::{MethodRouter, on},
};

use super::describe::{Describe, Operation};
use crate::AppState;

pub(super) struct Route {
    pub method: Method,
    pub path: &'static str,
    /// The handler's own name.
    pub name: &'static str,
    pub summary: &'static str,
    pub describe: fn(&mut Operation),
    handler: MethodRouter<AppState>,
}

/// A handler whose arguments and result all describe themselves. No other can enter the table.
pub(super) trait Signature<Arguments> {
    fn describe(operation: &mut Operation);
}

impl Route {
    pub fn new<H, T: 'static, A>(
        method: Method,
        path: &'static str,
        handler: H,
        summary: &'static str,
    ) -> Self
    where
        H: Handler<T, AppState> + Signature<A>,
    {
        let name = type_name::<H>().rsplit("::").next().unwrap_or(path);
        let handler = on(
            method
                .clone()
                .try_into()
                .expect("the table has only usual methods"),
            handler,
        );
        Self {
            method,
            path,
            name,
            summary,
            describe: H::describe,
            handler,
        }
    }
}

pub(super) fn router(routes: Vec<Route>) -> Router<AppState> {
    routes.into_iter().fold(Router::new(), |router, route| {
        router.route(route.path, route.handler)
    })
}

macro_rules! signature {
    ($($argument:ident),*) => {
        impl<F, R, $($argument: Describe),*> Signature<($($argument,)*)> for F
        where
            F: Fn($($argument),*) -> R,
            R: Future<Output: Describe>,
        {
            fn describe(operation: &mut Operation) {
                $($argument::describe(operation);)*
                R::Output::describe(operation);
            }
        }
    };
}

signature!();
signature!(A);
signature!(A, B);
signature!(A, B, C);
signature!(A, B, C, D);
signature!(A, B, C, D, E);
