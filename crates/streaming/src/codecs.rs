//! Hadoop's names for the codecs that this program also has.

use mrjoin_store::Codec;

/// The setting that turns on compression of a job's output.
pub const COMPRESS: &str = "mapreduce.output.fileoutputformat.compress";
/// The setting that names the class of the output's codec.
pub const CODEC: &str = "mapreduce.output.fileoutputformat.compress.codec";

pub const GZIP_CLASS: &str = "org.apache.hadoop.io.compress.GzipCodec";

const CLASSES: [(Codec, &str); 3] = [
    (Codec::Gzip, GZIP_CLASS),
    (Codec::Bzip2, "org.apache.hadoop.io.compress.BZip2Codec"),
    (Codec::Zstd, "org.apache.hadoop.io.compress.ZStandardCodec"),
];

/// `None` for plain files, and for a codec that this program cannot write.
pub fn class_of(codec: Codec) -> Option<&'static str> {
    CLASSES.iter().find(|(known, _)| *known == codec).map(|&(_, class)| class)
}

/// `None` for a codec that only Hadoop has.
pub fn codec_of(class: &str) -> Option<Codec> {
    CLASSES.iter().find(|(_, known)| *known == class).map(|&(codec, _)| codec)
}
