//! One Streaming job, and its words as Hadoop must be given them.

use mrjoin_rows::{Result, bail, ensure, ok};
use mrjoin_store::glob::{escape_glob, is_hidden_from_hadoop};
use mrjoin_store::url::{path_of, percent_encode, url_of};
use mrjoin_store::{Codec, InputFile, Location};
use mrjoin_streaming::settings::{KEY_FIELD_PARTITIONER, Settings};

/// From this many files on, it is worth a listing to find that their directory can stand for them.
const MANY_FILES: usize = 16;

pub(crate) struct Step {
    pub title: String,
    pub settings: Settings,
    /// The distributed cache: each file with its name in a task's directory.
    pub shipped: Vec<(Location, String)>,
    /// Globs.
    pub inputs: Vec<String>,
    pub output: Location,
    pub is_direct: bool,
    pub reducers: usize,
    /// If not, Hadoop writes the sorted lines as they are.
    pub runs_reducer: bool,
}

pub(crate) const PROGRAM: &str = "mrjoin";
const TASK_COMMAND: &str = "./mrjoin task";

impl Step {
    /// What follows `hadoop jar hadoop-streaming.jar`. The generic options must come first.
    pub(crate) fn arguments(&self) -> Result<Vec<String>> {
        let mut words = Vec::new();
        let mut option =
            |name: &str, value: &str| words.extend([name.to_owned(), value.to_owned()]);
        self.settings.iter().for_each(|(name, value)| option("-D", &format!("{name}={value}")));
        let entries =
            self.shipped.iter().map(|(file, name)| Ok(format!("{}#{name}", url_of(file)?)));
        option("-files", &entries.collect::<Result<Vec<_>>>()?.join(","));
        self.inputs.iter().for_each(|input| option("-input", input));
        option("-output", &checked_url(&self.output)?);
        if self.is_direct {
            option("-inputformat", "org.apache.hadoop.mapred.lib.NLineInputFormat");
        }
        option("-mapper", TASK_COMMAND);
        if self.runs_reducer {
            option("-reducer", TASK_COMMAND);
        }
        if self.reducers > 0 {
            option("-partitioner", KEY_FIELD_PARTITIONER);
        }
        option("-numReduceTasks", &self.reducers.to_string());
        // Otherwise Java would make empty parts under the names that the tasks use.
        if self.is_direct {
            words.push("-lazyOutput".to_owned());
        }
        Ok(words)
    }
}

/// Whether `-files` can name it. Hadoop unescapes that list once and parses it twice, so no way of
/// writing a space or a comma gets through.
pub(crate) fn is_shippable(location: &Location) -> bool {
    url_of(location).is_ok_and(|url| {
        let path = path_of(&url);
        percent_encode(path) == path
    })
}

/// A URL that survives being a job's setting, which is stored as XML and has variables.
fn checked_url(location: &Location) -> Result<String> {
    let url = url_of(location)?;
    ensure!(
        !url.contains(char::is_control) && !url.contains("${"),
        "Hadoop cannot be given {location}: its path holds a control character or ${{"
    );
    Ok(url)
}

/// The `-input` that means this and nothing else.
pub(crate) fn input_glob(location: &Location) -> Result<String> {
    let url = checked_url(location)?;
    // Hadoop divides `-input` at each comma outside braces, and counts even escaped braces.
    let path = path_of(&url);
    ensure!(
        !path.contains([':', '{', '}', '\\']),
        "Hadoop cannot read {location}: its path holds a colon, a brace or a backslash"
    );
    let prefix = &url[..url.len() - path.len()];
    Ok(format!("{prefix}{}", escape_glob(path).replace(',', "{\\,}")))
}

/// The `-input` values by which Java reads exactly `files`, each with the right codec.
pub(crate) fn input_globs(files: &[InputFile]) -> Result<Vec<String>> {
    let mut globs = Vec::new();
    for siblings in files.chunk_by(|one, other| one.location.parent() == other.location.parent()) {
        let named =
            siblings.iter().map(|file| check_name(file).and_then(|()| input_glob(&file.location)));
        let named = named.collect::<Result<Vec<_>>>()?;
        let directory = siblings[0].location.parent();
        let is_known = siblings.iter().all(|file| file.size.is_some());
        let fills_directory = || {
            let visible =
                directory.list()?.into_iter().filter(|(name, _)| !is_hidden_from_hadoop(name));
            ok(visible.count() == siblings.len())
        };
        let is_visible =
            directory.path.file_name().is_some_and(|name| !is_hidden_from_hadoop(name));
        if siblings.len() >= MANY_FILES
            && is_visible
            && (!is_known || directory.stat()?.is_none() || fills_directory()?)
        {
            globs.push(input_glob(&directory)?);
        } else {
            globs.extend(named);
        }
    }
    Ok(globs)
}

fn check_name(file: &InputFile) -> Result<()> {
    let (location, name) = (&file.location, file.location.path.file_name().unwrap_or_default());
    ensure!(
        !is_hidden_from_hadoop(name),
        "Hadoop would skip {location}, as its name starts with _ or a dot"
    );
    let is_named_for_codec = match file.codec {
        Codec::Foreign(codec) => location.path.extension().is_some_and(|it| it == codec),
        Codec::ReadOnly(packing) if !packing.is_known_to_hadoop() => {
            bail!("Hadoop has no codec for {location}")
        }
        codec => {
            Codec::from_extension(&location.path) == codec
                && name.as_encoded_bytes().ends_with(codec.extension().as_bytes())
        }
    };
    ensure!(
        is_named_for_codec,
        "Hadoop would take {location} for what its name says, and it is not that"
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_input_is_escaped_or_refused() {
        let glob = |path: &str| input_glob(&Location::local(path));
        assert_eq!(glob("/a b/北京,$x'[1]*").unwrap(), r"file:///a b/北京{\,}$x'\[1\]\*");
        for path in ["/a:b", "/${user}", "/a\nb"] {
            assert!(glob(path).unwrap_err().to_string().contains("its path holds"));
        }
    }
}
