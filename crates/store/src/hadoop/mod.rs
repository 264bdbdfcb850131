//! Hadoop's own commands: where they are, and its file systems through `hadoop fs`.

mod installation;
mod shell;

pub use installation::Installation;
pub(crate) use installation::configuration_directory;
pub(crate) use shell::ShellStore;
