//! Which of the formats that we cannot decode may be left to Java.

use std::io::Read;

use mrjoin_rows::{Context, Result, ensure};
use mrjoin_store::url::url_of;
use mrjoin_store::{Codec, InputFile, Location};

use super::options::JobOptions;

/// How the files of the `lz4` and `snzip` tools start. Hadoop's codecs of the same names have
/// another framing, and take such a file for an empty one.
const FRAME_MARKS: [&[u8]; 2] = [b"\x04\x22\x4d\x18", b"\xff\x06\x00\x00"];

/// Fails if Java would skip an input, or feed the mapper its stored bytes as if they were lines.
pub(super) fn check_codecs(inputs: &[InputFile], options: &JobOptions) -> Result<()> {
    let mut has_started_a_jvm = false;
    for InputFile { location, codec, .. } in inputs {
        let &Codec::Foreign(codec) = codec else { continue };
        let has_codec = match codec {
            "deflate" | "snappy" | "lz4" => true,
            "lzo" => options.setting("io.compression.codecs").is_some_and(|it| it.contains("Lzo")),
            _ => false,
        };
        // The layout is read through `hadoop fs`, which is not used for this machine's files.
        ensure!(
            has_codec && !location.is_local(),
            "cannot read {location}: the {codec} format is not supported; use text, gzip, bzip2 or zstd"
        );
        if !matches!(codec, "snappy" | "lz4") {
            continue;
        }
        // Where each look costs a JVM, the first file stands for the rest.
        let mark = match mrjoin_store::locate(url_of(location)?.as_ref()).and_then(|it| mark(&it)) {
            Ok(mark) => mark,
            Err(_) if has_started_a_jvm => continue,
            Err(_) => {
                has_started_a_jvm = true;
                mark(location)?
            }
        };
        ensure!(
            !FRAME_MARKS.contains(&&mark[..]),
            "cannot read {location}: it has {codec}'s own framing, not Hadoop's; decompress it first"
        );
    }
    Ok(())
}

fn mark(location: &Location) -> Result<Vec<u8>> {
    let mut mark = Vec::new();
    let stored = location.store.open(&location.path, 0);
    stored
        .and_then(|stored| stored.take(4).read_to_end(&mut mark))
        .with_context(|| format!("cannot read {location}"))?;
    Ok(mark)
}
