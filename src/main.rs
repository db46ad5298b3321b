fn main() -> std::process::ExitCode {
    let program = std::env::current_exe().map_or("collsim".into(), |path| path.to_string_lossy().into());
    collsim::cli::main(vec![program], std::env::args_os()).into()
}
