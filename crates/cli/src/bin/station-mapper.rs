fn main() -> std::process::ExitCode {
    mrjoin::cli::exit::code("station-mapper", mrjoin::cli::mappers::station_mapper)
}
