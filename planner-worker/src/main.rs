fn main() -> std::process::ExitCode {
    triyoke_runtime::worker_main(|node| {
        std::sync::Arc::new(planner_worker::Planner::new(node.courier.clone()))
    })
}
