//! ORC files.

use std::io;
use std::sync::Arc;

use arrow_schema::Schema;
use bytes::Bytes;
use mrjoin_rows::error;
use mrjoin_rows::units::size;
use mrjoin_store::{InputFile, Reader};
use orc_rust::ArrowReaderBuilder;
use orc_rust::projection::ProjectionMask;
use orc_rust::reader::ChunkReader;
use orc_rust::schema::TimestampPrecision;

use crate::columnar::{Batches, ColumnarFile, Group, batch_rows};
use crate::contain::Decoded;
use crate::file_bytes::FileBytes;

/// A stripe is read whole. One of Hive's usual 256 MB is allowed whatever the memory.
const USUAL_STRIPE_BYTES: u64 = 256 << 20;

pub struct OrcFile {
    bytes: FileBytes,
    schema: Arc<Schema>,
    groups: Vec<Group>,
    precision: TimestampPrecision,
}

impl OrcFile {
    pub fn open(file: &InputFile) -> Decoded<Self> {
        let bytes = FileBytes::new(file);
        let builder = ArrowReaderBuilder::try_new(bytes.clone())?;
        let metadata = builder.file_metadata();
        let group = |(number, stripe): (usize, &orc_rust::stripe::StripeMetadata)| Group {
            number,
            bytes: stripe.offset()..stripe.footer_offset(),
            rows: Some(stripe.number_of_rows()),
        };
        let groups: Vec<_> = metadata.stripe_metadatas().iter().enumerate().map(group).collect();
        if groups.iter().flat_map(|group| group.rows).sum::<u64>() != metadata.number_of_rows() {
            return Err("its stripes do not have all of its rows".into());
        }
        // Spark has no nanoseconds, but it has years that they cannot count.
        let is_from_spark =
            metadata.user_custom_metadata().contains_key("org.apache.spark.version");
        let precision = if is_from_spark {
            TimestampPrecision::Microsecond
        } else {
            TimestampPrecision::Nanosecond
        };
        Ok(Self {
            bytes,
            schema: builder.with_timestamp_precision(precision).schema(),
            groups,
            precision,
        })
    }
}

impl ColumnarFile for OrcFile {
    fn schema(&self) -> Arc<Schema> {
        Arc::clone(&self.schema)
    }

    fn groups(&self) -> Vec<Group> {
        self.groups.clone()
    }

    fn read(&self, group: &Group, columns: &[usize], memory: usize) -> Decoded<Batches> {
        let (start, stored) = (group.bytes.start as usize, group.bytes.end - group.bytes.start);
        if stored > USUAL_STRIPE_BYTES.max(memory as u64 * 8) {
            return Err(error!("a stripe of {} is too large; raise --memory", size(stored)).into());
        }
        let builder = ArrowReaderBuilder::try_new(self.bytes.clone())?;
        let root = builder.file_metadata().root_data_type();
        let projection = ProjectionMask::roots(
            root,
            columns.iter().map(|&at| root.children()[at].data_type().column_index()),
        );
        let builder = builder.with_projection(projection).with_file_byte_range(start..start + 1);
        let rows = batch_rows(stored * 4, group.rows.unwrap_or(0));
        Ok(Box::new(
            builder
                .with_timestamp_precision(self.precision)
                .with_batch_size(rows)
                .build()
                .map(|batch| Ok(batch?)),
        ))
    }
}

impl ChunkReader for FileBytes {
    type T = Reader;

    fn len(&self) -> u64 {
        self.size
    }

    fn get_read(&self, start: u64) -> io::Result<Reader> {
        self.reader(start)
    }

    fn get_bytes(&self, start: u64, length: u64) -> io::Result<Bytes> {
        self.bytes(start, length)
    }
}
