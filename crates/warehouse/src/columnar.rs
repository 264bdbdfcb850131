//! What Parquet, ORC and Avro files have in common: named columns, in groups of rows.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::Schema;
use mrjoin_formats::prune::Pruner;
use mrjoin_formats::types::CellType;
use mrjoin_rows::strings::Text;

use crate::arrow_types::cell_type;
use crate::contain::Decoded;
use crate::parquet::read::ParquetFile;

/// A batch of about this size stays in the cache while it is turned into rows.
const BATCH_BYTES: u64 = 512 << 10;

pub type Batches = Box<dyn Iterator<Item = Decoded<RecordBatch>> + Send>;

/// A row group or a stripe.
#[derive(Clone)]
pub struct Group {
    pub number: usize,
    /// It belongs to the split in which this starts.
    pub bytes: Range<u64>,
    /// Absent if the file does not say.
    pub rows: Option<u64>,
}

pub trait ColumnarFile: Send + Sync {
    fn schema(&self) -> Arc<Schema>;

    fn groups(&self) -> Vec<Group>;

    /// The `columns` of a group, which must be rising and at least one. Its stored bytes may take `memory`.
    fn read(&self, group: &Group, columns: &[usize], memory: usize) -> Decoded<Batches>;

    /// Whether the statistics of a group let any of its rows meet the filters. `places` gives the
    /// file's column for each of the table's.
    fn may_keep(&self, _group: &Group, _pruner: &mut Pruner, _places: &[Option<usize>]) -> bool {
        true
    }

    fn as_parquet(&self) -> Option<&ParquetFile> {
        None
    }

    fn columns(&self) -> (Vec<Text>, Vec<CellType>) {
        self.schema()
            .fields()
            .iter()
            .map(|field| (Text::from(field.name()), cell_type(field)))
            .unzip()
    }
}

/// How many rows to decode at once, if `rows` of them take `bytes`.
pub fn batch_rows(bytes: u64, rows: u64) -> usize {
    (BATCH_BYTES.saturating_mul(rows) / bytes.max(1)).clamp(1, 4096) as usize
}
