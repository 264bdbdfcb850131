//! Avro's container files. Each is one group of rows.

use std::io::BufReader;
use std::sync::Arc;

use arrow_avro::reader::ReaderBuilder;
use arrow_schema::Schema;
use mrjoin_store::InputFile;

use crate::columnar::{Batches, ColumnarFile, Group};
use crate::contain::Decoded;
use crate::file_bytes::FileBytes;

pub struct AvroFile {
    bytes: FileBytes,
    schema: Arc<Schema>,
}

impl AvroFile {
    pub fn open(file: &InputFile) -> Decoded<Self> {
        let bytes = FileBytes::new(file);
        let reader = ReaderBuilder::new().build(BufReader::new(bytes.reader(0)?))?;
        // The reader would take a file that is cut within a block for one that ends before it.
        let marker = reader.avro_header().sync();
        if bytes.bytes(bytes.size.saturating_sub(marker.len() as u64), marker.len() as u64)?
            != marker[..]
        {
            return Err("its last block has no end".into());
        }
        Ok(Self { bytes, schema: reader.schema() })
    }
}

impl ColumnarFile for AvroFile {
    fn schema(&self) -> Arc<Schema> {
        Arc::clone(&self.schema)
    }

    fn groups(&self) -> Vec<Group> {
        vec![Group { number: 0, bytes: 0..self.bytes.size, rows: None }]
    }

    fn read(&self, _: &Group, columns: &[usize], _: usize) -> Decoded<Batches> {
        let builder = ReaderBuilder::new().with_projection(columns.to_vec());
        Ok(Box::new(
            builder
                .build(BufReader::with_capacity(1 << 18, self.bytes.reader(0)?))?
                .map(|batch| Ok(batch?)),
        ))
    }
}
