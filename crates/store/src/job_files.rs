//! The names of the files in a job's output directory.

use std::ffi::OsStr;

/// The empty file that marks a directory as complete.
pub const SUCCESS_MARKER: &str = "_SUCCESS";
/// Where the tasks of a Hadoop or Spark job write until it commits.
pub(crate) const TEMPORARY: &str = "_temporary";
/// The folder of an output that holds its malformed rows.
pub const REJECTS_FOLDER: &str = "_rejects";
/// The file in which a prepared dataset describes itself.
pub(crate) const MANIFEST: &str = "_manifest.json";

/// What Hadoop, Spark and this program put after a part's number: formats, and then codecs.
const PART_EXTENSIONS: [&str; 21] = [
    "c000",
    "txt",
    "csv",
    "tsv",
    "json",
    "jsonl",
    "parquet",
    "orc",
    "avro",
    "gz",
    "bz2",
    "zst",
    "zstd",
    "zlib",
    "snappy",
    "lz4",
    "lzo",
    "lzo_deflate",
    "deflate",
    "xz",
    "br",
];

/// Hadoop's name for a partition's file.
pub fn part_name(partition: usize) -> String {
    format!("part-{partition:05}")
}

/// Whether a file is a part, the success marker, or the checksum of one.
pub(crate) fn is_job_file(name: &OsStr) -> bool {
    let text = name.to_str().unwrap_or_default();
    // Hadoop's local file system keeps a checksum beside each file.
    if let Some(checked) = text.strip_prefix('.').and_then(|rest| rest.strip_suffix(".crc")) {
        return checked == MANIFEST || is_job_file(checked.as_ref());
    }
    text == SUCCESS_MARKER || is_part(name)
}

/// `part-00000`, `part-r-00000.gz`, or Spark's `part-00000-UUID-c000.csv`.
pub(crate) fn is_part(name: &OsStr) -> bool {
    let text = name.to_str().unwrap_or_default();
    let prefixes = ["part-r-", "part-m-", "part-"];
    let Some(rest) = prefixes.iter().find_map(|prefix| text.strip_prefix(prefix)) else {
        return false;
    };
    let mut pieces = rest.split('.');
    let stem = pieces.next().unwrap_or_default();
    let (number, job_id) = stem.split_once('-').unwrap_or((stem, ""));
    let is_uuid =
        job_id.len() >= 36 && job_id.chars().all(|it| it == '-' || it.is_ascii_hexdigit());
    number.len() == 5
        && number.chars().all(|it| it.is_ascii_digit())
        && (stem == number || is_uuid)
        && pieces.all(|extension| PART_EXTENSIONS.contains(&extension))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_jobs_files_are_known_by_their_whole_names() {
        for name in [
            "part-00000",
            "part-r-00012.gz",
            "part-00003-0b1c2d3e-aaaa-4bbb-8ccc-0123456789ab-c000.snappy.parquet",
            ".part-00000.crc",
            "._SUCCESS.crc",
        ] {
            assert!(is_job_file(name.as_ref()), "{name}");
        }
        for name in
            ["part-1", "part-20240101.csv", "part-00000.bak", "part-00000-old", "_notes", "a.crc"]
        {
            assert!(!is_job_file(name.as_ref()), "{name}");
        }
    }
}
