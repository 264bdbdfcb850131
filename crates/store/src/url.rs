//! Hadoop's paths, which look like URLs but are never percent-encoded.

use std::path::{self, Component};

use mrjoin_rows::{Context, Result};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::Location;

/// Every character but those that mean the same in a path and in a Java URI.
const ESCAPED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'_').remove(b'-').remove(b'=');

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Url {
    pub scheme: String,
    /// Empty for the default file system.
    pub authority: String,
    /// Absolute, with no `.`, `..` or empty component.
    pub path: String,
}

impl Url {
    /// `None` for a plain path.
    pub fn parse(text: &str) -> Option<Self> {
        let (scheme, rest) = split_scheme(text)?;
        let is_scheme = scheme.starts_with(|c: char| c.is_ascii_alphabetic())
            && scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c));
        let scheme = scheme.to_ascii_lowercase();
        // With one slash, anything else is more likely a local directory whose name ends in a colon.
        let may_omit_host = matches!(scheme.as_str(), "file" | "hdfs" | "viewfs");
        if !is_scheme || !(rest.starts_with("//") || may_omit_host) {
            return None;
        }
        let (authority, path) = split_authority(rest);
        let mut components = Vec::new();
        for component in path.split('/') {
            match component {
                "" | "." => {}
                ".." => {
                    components.pop();
                }
                name => components.push(name),
            }
        }
        Some(Self {
            scheme,
            authority: authority.into(),
            path: format!("/{}", components.join("/")),
        })
    }

    /// What precedes the path, such as `hdfs://namenode:8020`.
    pub fn prefix(&self) -> String {
        format!("{}://{}", self.scheme, self.authority)
    }
}

/// Divides `hdfs://host/a` into `hdfs` and `//host/a`. `None` if a slash comes before any `:/`.
pub fn split_scheme(text: &str) -> Option<(&str, &str)> {
    let (scheme, rest) = text.split_at(text.find(":/")?);
    if scheme.contains('/') { None } else { Some((scheme, &rest[1..])) }
}

/// Divides `//host/a` into `host` and `/a`. With one slash in front, there is no authority.
fn split_authority(rest: &str) -> (&str, &str) {
    match rest.strip_prefix("//") {
        Some(rest) => rest.split_at(rest.find('/').unwrap_or(rest.len())),
        None => ("", rest),
    }
}

/// What follows the scheme and the authority, exactly as it is written.
pub fn path_of(url: &str) -> &str {
    split_scheme(url).map_or(url, |(_, rest)| split_authority(rest).1)
}

/// How Hadoop and the tasks name a place.
pub fn url_of(location: &Location) -> Result<String> {
    let prefix = if location.is_local() { "file://" } else { location.store.url_prefix() };
    let mut path = path::absolute(&location.path)?;
    // Hadoop takes `..` out by dropping the name before it, which is wrong if that name is a link.
    if path.components().any(|component| component == Component::ParentDir) {
        path = location.parent().resolve()?.path.join(path.file_name().unwrap_or_default());
    }
    let path = path
        .to_str()
        .with_context(|| format!("{location} is not UTF-8, so Java cannot name it"))?;
    Ok(format!("{prefix}{path}"))
}

/// Escapes a path for the few places where Hadoop reads a real URI, such as `-files`.
pub fn percent_encode(path: &str) -> String {
    utf8_percent_encode(path, ESCAPED).to_string()
}

/// `None` if a `%` is not followed by two hexadecimal digits, which Java refuses.
pub fn percent_decode(uri: &str) -> Option<Vec<u8>> {
    for escape in uri.split('%').skip(1) {
        if !escape.as_bytes().get(..2)?.iter().all(u8::is_ascii_hexdigit) {
            return None;
        }
    }
    Some(percent_decode_bytes(uri.as_bytes()))
}

/// A `%` that starts no escape stays, as it does when Hive reads the name of a partition.
pub fn percent_decode_bytes(text: &[u8]) -> Vec<u8> {
    percent_encoding::percent_decode(text).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_normalised_as_hadoop_does() {
        let parts = |text| Url::parse(text).map(|url| format!("{} {}", url.prefix(), url.path));
        assert_eq!(parts("hdfs://nn:1/a//b/../c?#/").unwrap(), "hdfs://nn:1 /a/c?#");
        assert_eq!(parts("hdfs://nn").unwrap(), "hdfs://nn /");
        assert_eq!(parts("HDFS:/a").unwrap(), "hdfs:// /a");
        assert_eq!(parts("logs/12:/a"), None);
        assert_eq!(parts("logs:/a"), None);
    }

    #[test]
    fn the_path_of_a_url_is_left_as_written() {
        for url in ["hdfs://nn:1/a//b/", "file:///a//b/", "file:/a//b/", "/a//b/"] {
            assert_eq!(path_of(url), "/a//b/");
        }
    }

    #[test]
    fn percent_escapes_round_trip() {
        let encoded = percent_encode("/day=1/a b,é%~_-.csv");
        assert_eq!(encoded, "/day=1/a%20b%2C%C3%A9%25%7E_-.csv");
        assert_eq!(percent_decode(&encoded).unwrap(), "/day=1/a b,é%~_-.csv".as_bytes());
        assert_eq!(percent_decode("%zz"), None);
    }
}
