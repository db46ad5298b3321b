fn main() -> std::process::ExitCode {
    collsim::cli::main()
}
