fn main() -> std::process::ExitCode {
    triyoke::main()
}
