fn main() -> std::process::ExitCode {
    mrjoin::cli::exit::code("join-reducer", mrjoin::cli::reducer::run)
}
