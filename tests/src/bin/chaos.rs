use std::process::ExitCode;

use clap::Parser;
use triyoke_tests::chaos::{self, Options};

/// Kills, freezes and partitions workers, and restarts services and sandboxes, under a scripted model.
#[derive(Parser)]
struct Flags {
    #[command(flatten)]
    options: Options,
    /// Only times this many takeovers, at default settings
    #[arg(long)]
    takeovers: Option<usize>,
}

#[tokio::main]
async fn main() -> ExitCode {
    let Flags { options, takeovers } = Flags::parse();
    if let Some(count) = takeovers {
        for _ in 0..count {
            println!("{:.1} s", chaos::time_takeover().await.as_secs_f64());
        }
        return ExitCode::SUCCESS;
    }
    let report = chaos::run(options).await;
    println!("{report}");
    if report.violations.is_empty() {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}
