fn main() -> std::process::ExitCode {
    triyoke_runtime::worker_main(|node| planner_worker::Planner::new(node.remotes.clone()))
}
