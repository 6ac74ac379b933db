//! Who may use what the operator has a login for.

use crate::DEFAULT_TENANT;

/// Whether a setting's list of `tenants` gives it to `tenant`. An empty list is for the default
/// tenant alone, so that a tenant which is added later starts with nothing. `*` stands for all.
pub fn is_given_to(tenants: &[String], tenant: &str) -> bool {
    match tenants {
        [] => tenant == DEFAULT_TENANT,
        named => named.iter().any(|name| name == tenant || name == "*"),
    }
}
