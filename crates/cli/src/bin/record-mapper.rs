fn main() -> std::process::ExitCode {
    mrjoin::cli::exit::code("record-mapper", mrjoin::cli::mappers::record_mapper)
}
