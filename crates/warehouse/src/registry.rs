//! The formats that an input can have, and which one some files are in.

use std::io::Read;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use mrjoin_formats::format::Format;
use mrjoin_formats::partitions::Partitions;
use mrjoin_formats::prepared::Manifest;
use mrjoin_formats::source::Source;
use mrjoin_formats::text::format::TextFormat;
use mrjoin_formats::text::options::{LayoutOptions, TypedFormat};
use mrjoin_formats::text::scan::BOM;
use mrjoin_rows::Result;
use mrjoin_store::{InputFile, Location, Magic};
use serde::{Deserialize, Serialize};

use crate::managed;
use crate::table::TypedTable;

/// An input's format, in a form that a plan can hold.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum InputFormat {
    Text(TextFormat),
    Prepared(Box<Manifest>),
    Typed(Box<TypedTable>),
}

impl InputFormat {
    /// The format of `files`, which `location` names, as far as their names and `options` tell.
    pub fn detect(
        location: &Location,
        files: &[InputFile],
        options: &LayoutOptions,
    ) -> Result<Self> {
        if let Some(manifest) = Manifest::find(location, files)? {
            return Ok(Self::Prepared(Box::new(manifest)));
        }
        managed::check_names(location, files)?;
        let partitions = if options.ignores_partitions {
            Partitions::default()
        } else {
            Partitions::of(location, files)
        };
        let by_name = files.first().filter(|_| !options.is_text).and_then(|file| {
            match file.location.path.extension()?.to_ascii_lowercase().to_str()? {
                "parquet" => Some(TypedFormat::Parquet),
                "orc" => Some(TypedFormat::Orc),
                "avro" => Some(TypedFormat::Avro),
                _ => None,
            }
        });
        Ok(match options.typed_format.or(by_name) {
            Some(format) => Self::Typed(Box::new(TypedTable::new(format, partitions))),
            None => Self::Text(TextFormat::in_folders(partitions)),
        })
    }

    /// Reads the start of `files` for their layout. Most inputs are text, and a look at the first
    /// bytes may cost a request or a JVM. So those are asked only once text has refused them.
    pub fn infer(
        &mut self,
        location: &Location,
        files: Vec<InputFile>,
        options: &LayoutOptions,
        bytes_read: &Arc<AtomicU64>,
    ) -> Result<Source> {
        match self {
            Self::Prepared(manifest) => manifest.infer(files, options, bytes_read),
            Self::Typed(table) => {
                managed::check_surroundings(location, &files)?;
                table.infer(files, options, bytes_read)
            }
            Self::Text(text) => {
                let partitions = text.partitions.clone();
                text.infer(files.clone(), options, bytes_read).or_else(|refusal| {
                    let format = by_contents(&files).filter(|_| !options.is_text).ok_or(refusal)?;
                    *self = Self::Typed(Box::new(TypedTable::new(format, partitions)));
                    self.infer(location, files, options, bytes_read)
                })
            }
        }
    }

    pub fn manifest(&self) -> Option<&Manifest> {
        if let Self::Prepared(manifest) = self { Some(manifest) } else { None }
    }

    pub fn typed(&self) -> Option<&TypedTable> {
        if let Self::Typed(table) = self { Some(table) } else { None }
    }

    pub fn get(&self) -> &dyn Format {
        match self {
            Self::Text(format) => format,
            Self::Prepared(manifest) => &**manifest,
            Self::Typed(table) => &**table,
        }
    }
}

fn by_contents(files: &[InputFile]) -> Option<TypedFormat> {
    let mut head = Vec::new();
    files
        .iter()
        .find(|file| file.size > Some(0))?
        .open()
        .ok()?
        .take(4096)
        .read_to_end(&mut head)
        .ok()?;
    match Magic::of(&head) {
        Some(Magic::Parquet) => Some(TypedFormat::Parquet),
        Some(Magic::Orc) => Some(TypedFormat::Orc),
        Some(Magic::Avro) => Some(TypedFormat::Avro),
        _ => {
            let line = head
                .strip_prefix(BOM)
                .unwrap_or(&head)
                .trim_ascii_start()
                .split(|&byte| byte == b'\n')
                .next()?;
            (line.starts_with(b"{") && line[1..].trim_ascii_start().starts_with(b"\""))
                .then_some(TypedFormat::JsonLines)
        }
    }
}
