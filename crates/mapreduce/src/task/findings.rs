//! Brings to the driver what counters cannot: a few keys, and the counts of each look-up.
//!
//! Counters hold no text, and a job may have only 120. So a task leaves a file beside its part.

use std::io::Write;

use mrjoin_engine::counters::JoinStats;
use mrjoin_engine::enrich::LookupStats;
use mrjoin_plan::checks::first_keys;
use mrjoin_rows::side::Sides;
use mrjoin_rows::{Context, Result};
use mrjoin_store::Location;
use serde::{Deserialize, Serialize};

use super::outputs::attempt_file;
use super::setting::Setting;

const PREFIX: &str = "_findings-";

#[derive(Default, PartialEq, Serialize, Deserialize)]
struct Findings {
    unmatched: Sides<Vec<Vec<u8>>>,
    repeated: Vec<Vec<u8>>,
    lookups: Vec<LookupStats>,
}

pub(super) fn publish(setting: &Setting, stats: &JoinStats) -> Result<()> {
    let mut found = Findings {
        repeated: stats.repeated_keys.clone(),
        lookups: stats.lookups.clone(),
        ..Findings::default()
    };
    if !setting.stage().is_check() {
        found.unmatched = Sides::new(|side| first_keys(&stats.unmatched_keys[side]));
    }
    if found == Findings::default() {
        return Ok(());
    }
    let mut file = attempt_file(setting, &setting.own_name(PREFIX)?)?;
    file.write_all(&serde_json::to_vec(&found)?)?;
    file.finish()
}

/// Moves what a job's tasks have left in its `output` into `stats`.
pub(crate) fn gather(output: &Location, stats: &mut JoinStats) -> Result<()> {
    for (name, _) in output.list()? {
        if name.as_encoded_bytes().starts_with(PREFIX.as_bytes()) {
            let file = output.join(name);
            let found: Findings = serde_json::from_slice(&file.read()?).context(&file)?;
            stats.absorb(JoinStats {
                unmatched_keys: found.unmatched,
                repeated_keys: found.repeated,
                lookups: found.lookups,
                ..JoinStats::default()
            });
            file.remove()?;
        }
    }
    Ok(())
}
