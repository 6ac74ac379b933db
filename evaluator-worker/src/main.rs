fn main() -> std::process::ExitCode {
    triyoke_runtime::worker_main(|_| evaluator_worker::Evaluator)
}
