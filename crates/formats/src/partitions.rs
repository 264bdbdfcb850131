//! The `name=value` folders of a table, which are columns of all the rows in them.

use std::collections::BTreeMap;

use bstr::ByteSlice;
use mrjoin_rows::strings::Text;
use mrjoin_store::url::percent_decode_bytes;
use mrjoin_store::{InputFile, Location};
use serde::{Deserialize, Serialize};

use crate::text::select::matching;

const NULL_MARKER: &[u8] = b"__HIVE_DEFAULT_PARTITION__";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Partitions {
    pub names: Vec<Text>,
    /// Under what messages call each file, since a task may have only a copy of it.
    values: BTreeMap<String, Vec<Option<Text>>>,
}

impl Partitions {
    /// The folders of `files` that lie below what `location` spells out.
    pub fn of(location: &Location, files: &[InputFile]) -> Self {
        let mut partitions = Self::default();
        for file in files {
            let folder = file.location.path.parent().unwrap_or(&file.location.path);
            let named =
                folder.iter().zip(&location.path).take_while(|(own, given)| own == given).count();
            let mut values = Vec::new();
            for folder in folder.iter().skip(named) {
                let Some((name @ [_, ..], value)) = folder.as_encoded_bytes().split_once_str("=")
                else {
                    continue;
                };
                let name = Text::from(&percent_decode_bytes(name));
                let at = matching(&partitions.names, &name).first().copied().unwrap_or_else(|| {
                    partitions.names.push(name);
                    partitions.names.len() - 1
                });
                values.resize(values.len().max(at + 1), None);
                values[at] = (!value.is_empty() && value != NULL_MARKER)
                    .then(|| Text::from(&percent_decode_bytes(value)));
            }
            if !values.is_empty() {
                partitions.values.insert(file.location.to_string(), values);
            }
        }
        partitions
    }

    /// Leaves out the folders that only repeat a column of the files.
    pub fn beside(mut self, columns: &[Text]) -> Self {
        for at in (0..self.names.len()).rev() {
            if !matching(columns, &self.names[at]).is_empty() {
                self.names.remove(at);
                self.values
                    .values_mut()
                    .filter(|values| at < values.len())
                    .for_each(|values| drop(values.remove(at)));
            }
        }
        self
    }

    /// The value of each folder above the `file`. None is a null.
    pub fn of_file(&self, file: &str) -> impl Iterator<Item = Option<&Text>> {
        let values = self.values.get(file);
        (0..self.names.len()).map(move |at| values?.get(at)?.as_ref())
    }

    pub(crate) fn values_of(&self, file: &str) -> Vec<Option<Text>> {
        self.of_file(file).map(Option::<&Text>::cloned).collect()
    }

    /// Every value of one folder.
    pub fn all(&self, at: usize) -> impl Iterator<Item = &Text> + Clone {
        self.values.values().filter_map(move |values| values.get(at)?.as_ref())
    }
}
