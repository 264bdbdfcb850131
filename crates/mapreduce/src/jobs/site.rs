//! Keeps the settings in the site's own files from changing a job's rows.

use mrjoin_plan::query::Runner;
use mrjoin_rows::{Result, bail};
use mrjoin_streaming::guards::GUARDS;
use mrjoin_streaming::settings::{Settings, names};

use super::options::{JobOptions, RESERVED};

/// Overrules the site wherever the result rests on a setting, or fails if that cannot be done.
pub(super) fn overrule(options: &JobOptions, settings: &mut Settings) -> Result<()> {
    // The nodes may have files that this machine lacks, so these are always given.
    for guard in &GUARDS {
        settings.set(guard.name, guard.safe);
    }
    if options.runner != Runner::Hadoop {
        return Ok(());
    }
    // Java may read files that we cannot. The tasks still check the values that they get.
    for property in mrjoin_store::hdfs::site_properties().unwrap_or_default() {
        let is_named = |name: &str| names(name).any(|name| name == property.name);
        let (name, value) = (&property.name, &property.value);
        let wanted = if let Some(guard) = GUARDS.iter().find(|guard| is_named(guard.name)) {
            guard.safe.to_owned()
        } else if let Some((_, default)) = RESERVED.iter().find(|(name, _)| is_named(name)) {
            match (settings.get(name), default) {
                (Some(own), _) => own.to_owned(),
                (None, Some(default)) => default.to_string(),
                (None, None) => continue,
            }
        } else {
            continue;
        };
        let is_alike = *value == wanted || value.trim().eq_ignore_ascii_case(&wanted);
        if property.is_final && !is_alike {
            bail!(
                "the site's configuration has {name}={value:?} as final, which could change or drop \
                 the join's rows; have it set to {wanted:?} there, or leave out --runner hadoop"
            );
        }
        settings.set(name, wanted);
    }
    Ok(())
}
