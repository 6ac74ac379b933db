//! The vendors' prices and windows, from the snapshot that `scripts/update-prices` makes.

use std::sync::LazyLock;

use serde::Deserialize;

use crate::Price;

static SNAPSHOT: LazyLock<Snapshot> = LazyLock::new(|| {
    serde_json::from_str(include_str!("../prices/prices.json"))
        .expect("a test reads the snapshot that is built in")
});

#[derive(Deserialize)]
struct Snapshot {
    vendors: Vec<Vendor>,
}

#[derive(Deserialize)]
pub(crate) struct Vendor {
    name: String,
    hosts: Vec<String>,
    models: Vec<Listing>,
}

#[derive(Deserialize)]
pub(crate) struct Listing {
    /// In lower case.
    names: Vec<String>,
    pub window: Option<u64>,
    pub price: Price,
}

impl Vendor {
    pub fn named(name: &str) -> Option<&'static Self> {
        SNAPSHOT.vendors.iter().find(|vendor| vendor.name == name)
    }

    pub fn at(host: &str) -> Option<&'static Self> {
        SNAPSHOT
            .vendors
            .iter()
            .find(|vendor| vendor.hosts.iter().any(|own| own == host))
    }

    /// A dated version counts as its model, unless it has a listing of its own.
    pub fn listing(&self, model: &str) -> Option<&Listing> {
        let model = model.to_lowercase();
        let find = |name: &str| {
            self.models
                .iter()
                .find(|listing| listing.names.iter().any(|own| own == name))
        };
        find(&model).or_else(|| find(undated(&model)?))
    }
}

/// The name without its `-YYYYMMDD` or `-YYYY-MM-DD`, if it has one.
fn undated(name: &str) -> Option<&str> {
    ["-00000000", "-0000-00-00"].into_iter().find_map(|shape| {
        let (stem, date) = name.split_at_checked(name.len().checked_sub(shape.len())?)?;
        let found = date
            .bytes()
            .map(|byte| if byte.is_ascii_digit() { b'0' } else { byte });
        found.eq(shape.bytes()).then_some(stem)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_listing_has_a_valid_price_and_is_found_by_each_of_its_names() {
        for vendor in &SNAPSHOT.vendors {
            assert!(!vendor.models.is_empty(), "{}", vendor.name);
            for listing in &vendor.models {
                assert!(
                    listing.price.is_valid() && listing.window != Some(0),
                    "{:?}",
                    listing.names
                );
                for name in &listing.names {
                    assert_eq!(
                        vendor.listing(name).map(|found| found.price),
                        Some(listing.price),
                        "{name}"
                    );
                }
            }
        }
    }
}
