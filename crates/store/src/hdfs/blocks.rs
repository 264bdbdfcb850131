//! What the native client does not tell about a file's blocks: whether the last is still being
//! written, and which erasure code they have.
//!
//! The space that a file is charged for shows both. A finished block costs its bytes with their
//! copies or parity. One under construction costs a whole block on each DataNode that it goes to.

use std::io::{self, ErrorKind};

use bytes::Bytes;
use hdfs_native::WriteOptions;
use hdfs_native::client::FileStatus;
use hdfs_native::sync::Client;

use super::error::{client_failure, io_error};

/// The data and parity blocks in a group, for each erasure code that Hadoop comes with.
const BLOCK_GROUPS: [(u64, u64); 4] = [(2, 1), (3, 2), (6, 3), (10, 4)];

fn space(client: &Client, path: &str) -> io::Result<u64> {
    Ok(client.get_content_summary(path).map_err(io_error)?.space_consumed)
}

/// An erasure-coded file is listed with one copy.
fn copies(file: &FileStatus) -> u64 {
    file.replication.unwrap_or(1).max(1).into()
}

/// Fails if the file has a block under construction. The client reads only the `finished_bytes`
/// before that block, and they can end in the middle of a row.
pub(crate) fn check_closed(client: &Client, path: &str, finished_bytes: u64) -> io::Result<()> {
    let file = client.get_file_info(path).map_err(io_error)?;
    let block_size = file.blocksize.unwrap_or(0);
    // The listed length counts the last block only once its writer has flushed it.
    let is_open = file.length as u64 > finished_bytes
        || (block_size > 0
            && finished_bytes.is_multiple_of(block_size)
            && has_next_block(finished_bytes, space(client, path)?, block_size, copies(&file)));
    if is_open {
        return Err(io::Error::new(
            ErrorKind::ResourceBusy,
            "it is still open for writing, so its last rows are missing or cut; wait for its \
             writer, or if that has died, close it with `hdfs debug recoverLease -path FILE -retries 5`",
        ));
    }
    Ok(())
}

/// Whether a file of whole blocks is charged for exactly one more, or for one more group.
///
/// Replication counts as a code with one data block and the other copies as its parity. A file that
/// is listed with one copy may have any erasure code, so each is tried.
fn has_next_block(finished_bytes: u64, charged_bytes: u64, block_size: u64, copies: u64) -> bool {
    let has_next_group = |(data, parity): (u64, u64)| {
        finished_bytes.is_multiple_of(data * block_size)
            && charged_bytes == (finished_bytes / data + block_size) * (data + parity)
    };
    has_next_group((1, copies - 1)) || (copies == 1 && BLOCK_GROUPS.into_iter().any(has_next_group))
}

/// Fails if `path`, whose first bytes have just been written, has the XOR code. The client computes
/// Reed-Solomon parity under every policy, so a lost DataNode would bring back wrong bytes.
pub(crate) fn check_parity(client: &Client, path: &str) -> io::Result<()> {
    let file = client.get_file_info(path).map_err(io_error)?;
    let is_replicated = copies(&file) > 1 || space(client, path)? <= file.blocksize.unwrap_or(0);
    if is_replicated || parity_blocks(client, path)? != 1 {
        return Ok(());
    }
    Err(client_failure(
        "its directory has an XOR erasure-coding policy, whose parity only Hadoop's own client \
         writes; use --runner hadoop with -o on HDFS, or a directory with replication or an RS policy",
    ))
}

/// How many parity blocks the files beside `path` get. Of Hadoop's codes, only XOR has just one.
fn parity_blocks(client: &Client, path: &str) -> io::Result<u64> {
    let (directory, name) = path.rsplit_once('/').unwrap_or(("", path));
    let probe = format!("{directory}/.{name}.parity");
    let mut file = client.create(&probe, WriteOptions::default()).map_err(io_error)?;
    let written = file.write_bytes(Bytes::from_static(b"\n")).and_then(|_| file.close());
    let charged = written.map_err(io_error).and_then(|()| space(client, &probe));
    client.delete(&probe, false).map_err(io_error)?;
    Ok(charged?.saturating_sub(1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_or_a_group_beyond_the_finished_ones_is_under_construction() {
        for (finished, closed, open, copies) in
            [(0, 0, 3, 3), (2, 2, 3, 1), (0, 0, 9, 1), (6, 10, 15, 1)]
        {
            assert!(!has_next_block(finished * 128, closed * 128, 128, copies));
            assert!(has_next_block(finished * 128, open * 128, 128, copies));
        }
    }

    #[test]
    fn the_parity_of_a_part_of_a_group_is_not_taken_for_a_block() {
        for (finished, charged) in [(256, 256 + 2 * 86), (256, 256 + 3 * 43), (384, 384 + 3 * 64)] {
            assert!(!has_next_block(finished, charged, 128, 1));
        }
    }
}
