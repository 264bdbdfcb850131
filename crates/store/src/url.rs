//! Hadoop's paths, which look like URLs but are never percent-encoded.

use std::fmt::Write;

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
        let (scheme, rest) = text.split_once(":/")?;
        let is_scheme = scheme.starts_with(|c: char| c.is_ascii_alphabetic())
            && scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c));
        let scheme = is_scheme.then(|| scheme.to_ascii_lowercase())?;
        let (authority, path) = match rest.strip_prefix('/') {
            Some(rest) => rest.split_once('/').unwrap_or((rest, "")),
            None if matches!(scheme.as_str(), "file" | "hdfs" | "viewfs") => ("", rest),
            // More likely a local directory whose name ends in a colon.
            None => return None,
        };
        let mut components = Vec::new();
        for component in path.split('/') {
            match component {
                "" | "." => {}
                ".." => drop(components.pop()),
                name => components.push(name),
            }
        }
        Some(Self {
            scheme,
            authority: authority.into(),
            path: format!("/{}", components.join("/")),
        })
    }

    pub fn prefix(&self) -> String {
        format!("{}://{}", self.scheme, self.authority)
    }
}

pub fn percent_encode(path: &str) -> String {
    path.bytes().fold(String::new(), |mut encoded, byte| {
        let _ = match byte.is_ascii_alphanumeric() || b"/._-=".contains(&byte) {
            true => encoded.write_char(byte.into()),
            false => write!(encoded, "%{byte:02X}"),
        };
        encoded
    })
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
    }
}
