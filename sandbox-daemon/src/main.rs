use std::process::ExitCode;

use triyoke_protocol::DaemonOptions;

fn main() -> ExitCode {
    let helper = std::env::args()
        .nth(1)
        .and_then(|flag| sandbox_daemon::helper(&flag));
    let ended = match helper {
        Some(helper) => helper().map_err(|error| error.to_string()),
        None => serve(),
    };
    match ended {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("sandbox-daemon: {error}");
            ExitCode::from(2)
        }
    }
}

fn serve() -> Result<(), String> {
    let options = DaemonOptions::from_args(std::env::args().skip(1))?;
    let reason = sandbox_daemon::run(options).map_err(|error| error.to_string())?;
    eprintln!("sandbox-daemon: leaving because {reason}");
    Ok(())
}
