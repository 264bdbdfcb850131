//! The formats that an input can have.
//!
//! The mappers read text without it, so that they do not link every format.

use mrjoin_rows::Result;
use mrjoin_store::{InputFile, Location};
use serde::{Deserialize, Serialize};

use crate::format::Format;
use crate::prepared::Manifest;
use crate::text::format::TextFormat;

/// An input's format, in a form that a plan can hold.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum InputFormat {
    Text(TextFormat),
    Prepared(Box<Manifest>),
}

impl InputFormat {
    /// The format of `files`, which `location` names.
    pub fn detect(location: &Location, files: &[InputFile]) -> Result<Self> {
        Ok(match Manifest::find(location, files)? {
            Some(manifest) => Self::Prepared(Box::new(manifest)),
            None => Self::Text(TextFormat::default()),
        })
    }

    pub fn manifest(&self) -> Option<&Manifest> {
        if let Self::Prepared(manifest) = self { Some(manifest) } else { None }
    }

    pub fn get(&self) -> &dyn Format {
        match self {
            Self::Text(format) => format,
            Self::Prepared(manifest) => &**manifest,
        }
    }

    pub fn get_mut(&mut self) -> &mut dyn Format {
        match self {
            Self::Text(format) => format,
            Self::Prepared(manifest) => &mut **manifest,
        }
    }
}
