//! Follows the mappers of a pipe by their notices, since the shell hides their failures.

use mrjoin_rows::side::{Side, Sides};
use mrjoin_rows::strings::printable;
use mrjoin_rows::{Result, bail, ensure};

use crate::wire::Notice;

#[derive(Default)]
pub struct RollCall {
    pub has_started: Sides<bool>,
    /// Mappers that started and have yet to say that they are done.
    running: Sides<i64>,
    rejected: u64,
}

impl RollCall {
    pub fn take(&mut self, notice: &Notice) -> Result<()> {
        match *notice {
            Notice::Failed { side, ref error } => bail!(mapper_failed(side, error)),
            Notice::Done { side } => self.running[side] -= 1,
            Notice::Rejected { rows, limit } => {
                self.rejected = self.rejected.saturating_add(rows);
                ensure!(
                    self.rejected <= limit,
                    "the mappers found {} malformed rows, more than --max-bad-rows {limit}",
                    self.rejected
                );
            }
            Notice::Start { side, confirms, .. } => {
                self.has_started[side] = true;
                self.running[side] += i64::from(confirms);
            }
        }
        Ok(())
    }

    pub fn check_all_done(&self) -> Result<()> {
        for side in Side::BOTH {
            ensure!(
                self.running[side] <= 0,
                "{}-mapper was stopped before the end of its input",
                side.singular()
            );
        }
        Ok(())
    }
}

pub fn mapper_failed(side: Side, error: &str) -> String {
    format!("{}-mapper failed: {}", side.singular(), printable(error))
}
