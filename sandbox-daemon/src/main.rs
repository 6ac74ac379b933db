use std::process::ExitCode;

use triyoke_protocol::DaemonOptions;

fn main() -> ExitCode {
    let options = DaemonOptions::from_args(std::env::args().skip(1));
    match options
        .and_then(|options| sandbox_daemon::run(options).map_err(|error| error.to_string()))
    {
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
