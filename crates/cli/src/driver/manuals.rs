//! Completions and manual pages, made from the flags' definitions.

use std::path::Path;

use clap::Command;
use clap_complete::Shell;

use crate::{Context, Result, printable};

pub fn completions(commands: Vec<Command>, shell: Shell) -> Result<()> {
    let mut script = Vec::new();
    for mut command in commands {
        let name = command.get_name().to_owned();
        clap_complete::generate(shell, &mut command, name, &mut script);
    }
    crate::cli::stdio::print(script)
}

pub fn pages(commands: Vec<Command>, directory: &Path) -> Result<()> {
    let write = || {
        std::fs::create_dir_all(directory)?;
        commands.into_iter().try_for_each(|command| clap_mangen::generate_to(command, directory))
    };
    write().with_context(|| {
        format!(
            "cannot write manual pages into {}",
            printable(directory.as_os_str().as_encoded_bytes())
        )
    })
}
