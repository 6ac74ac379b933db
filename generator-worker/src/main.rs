fn main() -> std::process::ExitCode {
    triyoke_runtime::worker_main(|_| generator_worker::Generator)
}
