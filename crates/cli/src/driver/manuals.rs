//! Completions and manual pages, made from the flags' definitions.

use std::path::Path;

use clap::{Command, CommandFactory};
use clap_complete::Shell;
use mrjoin_rows::{Context, Result};

use crate::cli::flags::shown;

fn commands() -> impl Iterator<Item = Command> {
    let others = [crate::cli::reducer::JoinReducer::command()];
    [super::Mrjoin::command()].into_iter().chain(crate::cli::mappers::commands()).chain(others)
}

pub fn completions(shell: Shell) -> Result<()> {
    let mut script = Vec::new();
    for mut command in commands() {
        let name = command.get_name().to_owned();
        clap_complete::generate(shell, &mut command, name, &mut script);
    }
    crate::cli::stdio::print(script)
}

pub fn pages(directory: &Path) -> Result<()> {
    let write = || {
        std::fs::create_dir_all(directory)?;
        commands().try_for_each(|command| clap_mangen::generate_to(command, directory))
    };
    write().with_context(|| format!("cannot write manual pages into {}", shown(directory)))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_flags_of_every_command_are_consistent() {
        super::commands().for_each(clap::Command::debug_assert);
    }
}
