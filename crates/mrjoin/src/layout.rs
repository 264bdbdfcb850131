//! What a query can say about the layout of an input, in place of having it inferred.

pub use mrjoin_formats::text::decode::encoding_for;
pub use mrjoin_formats::text::dialect::Shape;
pub use mrjoin_formats::text::key::date::DateFormat;
pub use mrjoin_formats::text::options::{KeyKind, LayoutOptions, TypedFormat};
pub use mrjoin_formats::text::select::Selector;
