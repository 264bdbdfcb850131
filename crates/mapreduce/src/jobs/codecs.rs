//! Which of the formats that we cannot decode may be left to Java.

use mrjoin_rows::{Result, ensure};
use mrjoin_store::{Codec, InputFile};

use super::options::JobOptions;

/// Fails if Java would skip an input, or feed the mapper its stored bytes as if they were lines.
pub(super) fn check_codecs(inputs: &[InputFile], options: &JobOptions) -> Result<()> {
    let has_lzo = options.setting("io.compression.codecs").is_some_and(|it| it.contains("Lzo"));
    for InputFile { location, codec, .. } in inputs {
        let &Codec::Foreign(codec) = codec else { continue };
        // The layout is read through `hadoop fs`, which is not used for this machine's files.
        ensure!(
            codec == "lzo" && has_lzo && !location.is_local(),
            "cannot read {location}: the {codec} format is not supported; use text, gzip, bzip2 or zstd"
        );
    }
    Ok(())
}
