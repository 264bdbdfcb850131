//! Hadoop's own commands: where they are, and its file systems through `hadoop fs`.

mod installation;
mod shell;

pub use installation::Installation;
pub use shell::{ShellFileSystem, escape_glob};
