use std::process::ExitCode;

use triyoke_protocol::{DaemonOptions, NOT_CUT_OFF};

fn main() -> ExitCode {
    let options = DaemonOptions::from_args(std::env::args().skip(1));
    if let Ok(DaemonOptions { cut_off_from: Some(address), .. }) = options
        && !sandbox_daemon::becomes_cut_off(address)
    {
        eprintln!("sandbox-daemon: this sandbox can connect to {address}, so its network is open");
        return ExitCode::from(NOT_CUT_OFF);
    }
    match options.and_then(|options| sandbox_daemon::run(options).map_err(|error| error.to_string())) {
        Ok(reason) => {
            eprintln!("sandbox-daemon: leaving because {reason}");
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("sandbox-daemon: {error}");
            ExitCode::from(2)
        }
    }
}
