//! What becomes of rows once they are in order.

use mrjoin_rows::Result;
use mrjoin_rows::batch::Batch;

use crate::outlet::RowWriter;

/// Makes the output from a sorter's rows, on one thread.
pub trait Consumer: Send {
    fn take(&mut self, batch: &Batch, out: &mut RowWriter) -> Result<()>;
}

/// For rows whose values are the output.
impl Consumer for () {
    fn take(&mut self, batch: &Batch, out: &mut RowWriter) -> Result<()> {
        out.push_batch(batch)
    }
}
