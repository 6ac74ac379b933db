//! The calibration set is embedded, and cargo does not notice a file that is added to it.

fn main() {
    println!("cargo::rerun-if-changed=../../../calibration");
}
