//! The `triyoke` binary as a user runs it, with real Docker and Chromium and a scripted model.

mod analyze;
mod bad_input;
mod compare;
mod delivery;
mod demo;
mod evaluate;
mod histories;
mod machine;
mod materials;
mod one_machine;
mod open_files;
mod out_folder;
mod pull_requests;
mod run_commands;
mod services;
mod specs;
mod stored_runs;
mod submodules;
mod tuning;
mod upgrade;
