fn main() -> std::process::ExitCode {
    triyoke_runtime::worker_main(|_| std::sync::Arc::new(evaluator_worker::Evaluator))
}
