//! Paths, each of which stands for all below it too.

use std::{collections::BTreeSet, ffi::OsString, os::unix::ffi::OsStrExt, path::Path};

use serde::{Deserialize, Serialize};

/// Holds no `PathBuf`, which can be serialised only if it is UTF-8.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct PathSet(BTreeSet<OsString>);

impl PathSet {
    pub fn insert(&mut self, path: &Path) {
        self.0.insert(path.into());
    }

    /// Whether it has this path, or a folder above it.
    pub fn covers(&self, path: &Path) -> bool {
        path.ancestors().any(|it| self.0.contains(it.as_os_str()))
    }

    pub fn has_below(&self, folder: &Path) -> bool {
        let prefix = folder.join("").into_os_string();
        let next = self.0.range(prefix.clone()..).next();
        next.is_some_and(|path| path.as_bytes().starts_with(prefix.as_bytes()))
    }

    /// Whether a change to this path changes something that it stands for.
    pub fn is_touched_by(&self, path: &Path) -> bool {
        self.covers(path) || self.has_below(path)
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

    use super::*;

    const PATH: &str = "(/a[-.0a]?){1,3}";

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_path_touches_only_those_in_line_with_it(paths in vec(PATH, 0..6), asked in PATH) {
            let mut set = PathSet::default();
            paths.iter().for_each(|path| set.insert(Path::new(path)));
            let asked = Path::new(&asked);
            let is_in_line = |path: &String| asked.starts_with(path) || Path::new(path).starts_with(asked);
            prop_assert_eq!(set.is_touched_by(asked), paths.iter().any(is_in_line));
        }
    }
}
