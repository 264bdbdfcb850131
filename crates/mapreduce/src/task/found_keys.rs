//! Brings a few keys from each task to the driver, which shows them if a check fails.
//!
//! Counters cannot carry users' text, so a task leaves the keys in a file beside its part.

use std::io::Write;

use mrjoin_engine::counters::JoinStats;
use mrjoin_plan::checks::first_keys;
use mrjoin_rows::side::Sides;
use mrjoin_rows::{Context, Result};
use mrjoin_store::Location;
use serde::{Deserialize, Serialize};

use super::outputs::attempt_file;
use super::setting::Setting;

const PREFIX: &str = "_keys-";

#[derive(Default, PartialEq, Serialize, Deserialize)]
struct FoundKeys {
    unmatched: Sides<Vec<Vec<u8>>>,
    repeated: Vec<Vec<u8>>,
}

pub(super) fn publish(setting: &Setting, stats: &JoinStats) -> Result<()> {
    let mut keys = FoundKeys { repeated: stats.repeated_keys.clone(), ..FoundKeys::default() };
    if !setting.stage().is_check() {
        keys.unmatched = Sides::new(|side| first_keys(&stats.unmatched_keys[side]));
    }
    if keys == FoundKeys::default() {
        return Ok(());
    }
    let mut file = attempt_file(setting, &format!("{PREFIX}{:05}", setting.partition()?))?;
    file.write_all(&serde_json::to_vec(&keys)?)?;
    file.finish()
}

/// Moves the keys that a job's tasks have left in its `output` into `stats`.
pub(crate) fn gather(output: &Location, stats: &mut JoinStats) -> Result<()> {
    for (name, _) in output.list()? {
        if name.as_encoded_bytes().starts_with(PREFIX.as_bytes()) {
            let file = output.join(name);
            let keys: FoundKeys = serde_json::from_slice(&file.read()?).context(&file)?;
            stats.absorb(JoinStats {
                unmatched_keys: keys.unmatched,
                repeated_keys: keys.repeated,
                ..JoinStats::default()
            });
            file.remove()?;
        }
    }
    Ok(())
}
