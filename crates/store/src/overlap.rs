//! Whether two names lead to one place, or one lies inside the other.

use mrjoin_rows::{Result, ensure};

use crate::{FileId, FileKind, InputFile, Location};

/// As an output, `-` is stdout.
fn identity_of_output(output: &Location) -> Option<FileId> {
    if output.is_standard_stream() {
        return Location::local("/dev/stdout").identity();
    }
    output.identity()
}

/// Whether writing one of two outputs could undo the other. Neither need exist yet.
pub fn outputs_collide(one: &Location, other: &Location) -> Result<bool> {
    if one.is_local() != other.is_local() {
        return Ok(false);
    }
    if one.is_local() {
        let own = identity_of_output(one);
        let is_same_file = own.is_some() && own == identity_of_output(other);
        match (one.is_stream()?, other.is_stream()?) {
            // Streams are written in place, so a terminal can take both.
            (true, true) => return Ok(one == other),
            (false, false) if !is_same_file => {}
            _ => return Ok(is_same_file),
        }
    }
    // One cluster can go by several host names, so only the paths count.
    let (one, other) = (one.resolve()?.path, other.resolve()?.path);
    Ok(one.starts_with(&other) || other.starts_with(&one))
}

/// Fails if writing `output` would replace one of `inputs`.
pub fn refuse_overlap(output: &Location, inputs: &[InputFile]) -> Result<()> {
    let Some(status) = output.stat()? else { return Ok(()) };
    // A terminal or a socket can be both read and written. A file behind a descriptor cannot.
    let target = if output.is_standard_stream() { "/dev/stdout".as_ref() } else { &*output.path };
    if status.kind == FileKind::Stream && !target.is_file() {
        return Ok(());
    }
    let own = identity_of_output(output);
    let resolved = if status.kind == FileKind::Stream { None } else { Some(output.resolve()?) };
    for InputFile { location, size, .. } in inputs {
        let same_file = own.is_some() && own == location.identity();
        let inside = match &resolved {
            Some(output) if size.is_some() => holds(output, location)?,
            _ => false,
        };
        ensure!(
            !same_file && !inside,
            "the output {output} would replace the input {location}; choose another output"
        );
    }
    Ok(())
}

/// Whether `input`, or the link by which it was named, is in the resolved directory `output`.
fn holds(output: &Location, input: &Location) -> Result<bool> {
    if output.is_local() != input.is_local() {
        return Ok(false);
    }
    let (target, folder) = (input.resolve()?, input.parent().resolve()?);
    if !target.path.starts_with(&output.path) && !folder.path.starts_with(&output.path) {
        return Ok(false);
    }
    // One cluster can go by several host names, so ask it whether it has the input.
    Ok(output.with_path(target.path).stat()?.is_some())
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use super::*;
    use crate::expand;

    #[test]
    fn an_output_may_not_be_or_hold_an_input() {
        let folder = tempfile::tempdir().unwrap();
        let at = |name: &str| Location::local(folder.path().join(name));
        at("data").create_dir().unwrap();
        at("data/rows").write(b"1\n").unwrap();
        at("other").write(b"").unwrap();
        symlink("data", at("soft").path).unwrap();
        fs::hard_link(at("data/rows").path, at("hard").path).unwrap();
        let inputs = expand(&at("data/rows")).unwrap();
        for output in ["data/rows", "data", "data/../data/", "soft", "soft/rows", "hard", "."] {
            assert!(refuse_overlap(&at(output), &inputs).is_err(), "{output}");
        }
        for output in ["other", "data/rows2", "dat"] {
            refuse_overlap(&at(output), &inputs).unwrap();
        }
    }
}
