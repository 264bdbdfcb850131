//! The lines that pass from mappers to reducers.
//!
//! ```text
//! key TAB tag TAB value                 a row; the tag is 0 for a station and 1 for a record
//! key TAB tag TAB order TAB value       the same, with --order-by
//! ... US k label TAB value              the same, where the key is not spelled as it is shown
//! bucket TAB tag TAB US p N/LEN: rows   LEN bytes of rows, in one of N buckets
//! ... US p N/LEN/0,2: rows              the same, with only these columns
//! bucket TAB tag TAB US e SUM: rows     stored rows of an enrichment, with their checksum
//! SOH ... TAB ! TAB JSON                a notice from a mapper
//! ```
//!
//! SOH and US are the ASCII bytes 0x01 and 0x1f.

mod enrich;
mod notice;
mod packed;
mod plain;

pub use self::enrich::{Seal, StoredLines};
pub use self::notice::failure_line;
pub(crate) use self::notice::{Declaration, NOTICE_TAG, Notice};
pub use self::packed::packed_partition_of;
pub(crate) use self::packed::{PACKED_LINE_BYTES, Packed, Packing, kept_columns, packed_spec};
pub(crate) use self::plain::{LABEL_MARK, carries_label, carries_rows, split_label, tag};
