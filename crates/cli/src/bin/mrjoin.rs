fn main() -> std::process::ExitCode {
    mrjoin::cli::exit::code("mrjoin", mrjoin::cli::driver::run)
}
