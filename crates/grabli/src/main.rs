fn main() -> std::process::ExitCode {
    grabli::cli::main()
}
