//! Refuses tables whose files are not their rows: a log says which files count, and what is deleted.

use std::collections::BTreeSet;

use mrjoin_rows::{Result, bail};
use mrjoin_store::{InputFile, Location};

/// Fails if the names of `files` show such a table.
pub fn check_names(location: &Location, files: &[InputFile]) -> Result<()> {
    for file in files {
        let path = &file.location.path;
        let [name, folder] = [path, &file.location.parent().path]
            .map(|it| it.file_name().unwrap_or_default().to_string_lossy().into_owned());
        let is_transaction = ["base_", "delta_", "delete_delta_"]
            .iter()
            .filter_map(|it| folder.strip_prefix(it))
            .any(|ids| ids.len() >= 7 && ids.bytes().take(7).all(|byte| byte.is_ascii_digit()));
        if is_transaction {
            refuse(location, "a transactional Hive")?;
        } else if folder == "metadata" && name.ends_with("metadata.json") {
            refuse(location, "an Iceberg")?;
        }
    }
    Ok(())
}

/// Fails if `files` lie in such a table, unless the user has named just one.
pub fn check_surroundings(location: &Location, files: &[InputFile]) -> Result<()> {
    let mut seen = BTreeSet::new();
    for file in files.iter().filter(|file| file.location != *location) {
        let mut root = file.location.parent();
        while root.path.file_name().is_some_and(|name| name.as_encoded_bytes().contains(&b'=')) {
            root = root.parent();
        }
        // Delta may keep its files in folders with random names.
        let named = Some(location).filter(|it| file.location.path.starts_with(&it.path));
        for root in [&root].into_iter().chain(named).filter(|root| seen.insert(root.path.clone())) {
            for (marker, kind) in [("_delta_log", "a Delta"), (".hoodie", "a Hudi")] {
                if root.join(marker).stat()?.is_some() {
                    refuse(location, kind)?;
                }
            }
            let metadata = root.parent().join("metadata");
            let is_metadata = |(name, _): &(std::ffi::OsString, _)| {
                name.as_encoded_bytes().ends_with(b"metadata.json")
            };
            if root.path.ends_with("data")
                && metadata.list().is_ok_and(|names| names.iter().any(is_metadata))
            {
                refuse(location, "an Iceberg")?;
            }
        }
    }
    Ok(())
}

fn refuse(location: &Location, kind: &str) -> Result<()> {
    bail!(
        "{location} is {kind} table, whose files may hold deleted or replaced rows; export it as plain Parquet"
    )
}
