//! Checks that a job's shuffle brings the lines of one key together, in byte order.

use mrjoin_rows::{Result, bail, ensure};

use crate::key_fields::KeySpec;
use crate::settings::{
    COMPARATOR, COMPARATOR_OPTIONS, GROUPING_COMPARATOR, KEY_FIELD_PARTITIONER,
    KEY_FIELD_SEPARATOR, MAP_KEY_FIELDS, MAP_SEPARATOR, PARTITIONER, PARTITIONER_FIELDS,
    PARTITIONER_OPTIONS, TEXT_COMPARATOR, is_key_field_comparator,
};
use crate::task::Task;

impl Task {
    /// Fails, naming the option to add, unless the job sorts on exactly `key_fields` TAB-separated
    /// fields in byte order and sends all lines with the same first field to one reducer.
    ///
    /// With the wrong partitioner each reducer still sees tidy input, so only the settings can
    /// show that rows are being lost.
    pub fn check_grouping(&self, key_fields: usize) -> Result<()> {
        if self.reducers() == 0 {
            return Ok(());
        }
        let checks = [
            self.check_key(key_fields),
            self.check_order(key_fields),
            self.check_partitioner(key_fields),
        ];
        // Every fault is reported at once, since each attempt at a cluster job takes a while.
        let faults: Vec<_> = checks.iter().filter_map(|check| check.as_ref().err()).collect();
        let faults: Vec<_> = faults.iter().map(|fault| format!("{fault:#}")).collect();
        ensure!(faults.is_empty(), "{}", faults.join("; also, "));
        Ok(())
    }

    fn check_key(&self, key_fields: usize) -> Result<()> {
        self.check_is_tab(MAP_SEPARATOR)?;
        self.check_is_tab("stream.reduce.input.field.separator")?;
        if let Some(kind) = self.setting("stream.map.output") {
            ensure!(
                kind.eq_ignore_ascii_case("text"),
                "the job does not split map output into key and value: \
                 remove -D stream.map.output={kind:?} and any -io"
            );
        }
        let actual = self.number(MAP_KEY_FIELDS).unwrap_or(1);
        ensure!(
            actual == key_fields,
            "the job sorts on {actual} of a line's fields, not {key_fields}: \
             add -D {MAP_KEY_FIELDS}={key_fields} before -input"
        );
        Ok(())
    }

    fn check_order(&self, key_fields: usize) -> Result<()> {
        let is_default = |class: &str| class.trim() == TEXT_COMPARATOR;
        if let Some(class) = self.setting(GROUPING_COMPARATOR) {
            ensure!(
                is_default(class) || is_key_field_comparator(class),
                "a grouping comparator gives a group's first key to all its lines: \
                 remove -D {GROUPING_COMPARATOR}"
            );
        }
        let Some(class) = self.setting(COMPARATOR).filter(|class| !is_default(class)) else {
            return Ok(());
        };
        let specs = KeySpec::parse_all(self.setting(COMPARATOR_OPTIONS).unwrap_or(""))?;
        ensure!(
            is_key_field_comparator(class) && is_byte_order(&specs, key_fields),
            "the job does not sort its {key_fields} key fields in byte order: \
             remove -D {COMPARATOR}"
        );
        if specs.is_empty() { Ok(()) } else { self.check_is_tab(KEY_FIELD_SEPARATOR) }
    }

    fn check_partitioner(&self, key_fields: usize) -> Result<()> {
        // Whatever a partitioner does, it does with the key alone.
        if self.reducers() == 1 || key_fields == 1 {
            return Ok(());
        }
        let mut remedies = Vec::new();
        match self.number::<usize>(PARTITIONER_FIELDS) {
            Some(1) => {}
            Some(_) => remedies.push(format!("set -D {PARTITIONER_FIELDS}=1")),
            None => {
                let specs = KeySpec::parse_all(self.setting(PARTITIONER_OPTIONS).unwrap_or(""))?;
                let first_only = |spec: &KeySpec| {
                    (spec.first_field, spec.last_field, spec.last_byte) == (1, 1, 0)
                };
                if specs.is_empty() || !specs.iter().all(first_only) {
                    remedies.push(format!("add -D {PARTITIONER_OPTIONS}=-k1,1 before -input"));
                }
            }
        }
        if self.setting(PARTITIONER).map(str::trim) != Some(KEY_FIELD_PARTITIONER) {
            remedies.push(format!("add -partitioner {KEY_FIELD_PARTITIONER}"));
        }
        ensure!(
            remedies.is_empty(),
            "the job spreads lines with the same first field over its {} reducers: {}",
            self.reducers(),
            remedies.join(" and ")
        );
        self.check_is_tab(KEY_FIELD_SEPARATOR)
    }

    fn check_is_tab(&self, name: &str) -> Result<()> {
        match self.setting(name) {
            None | Some("\t") => Ok(()),
            Some(other) => bail!("the job splits fields at {other:?}, not TAB: remove -D {name}"),
        }
    }
}

/// Whether `specs` compare fields 1 to `key_fields`, whole, in turn and as plain bytes.
fn is_byte_order(specs: &[KeySpec], key_fields: usize) -> bool {
    let mut next = 1;
    for spec in specs {
        if *spec != KeySpec::fields(next, spec.last_field) {
            return false;
        }
        next = if spec.last_field == 0 { key_fields + 1 } else { spec.last_field + 1 };
    }
    specs.is_empty() || next > key_fields
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::settings::{REDUCERS, variable_name};

    const SOUND: [(&str, &str); 4] = [
        (REDUCERS, "3"),
        (MAP_KEY_FIELDS, "2"),
        (PARTITIONER, KEY_FIELD_PARTITIONER),
        (PARTITIONER_OPTIONS, "-k1,1"),
    ];
    const BY_FIELDS: (&str, &str) =
        (COMPARATOR, "org.apache.hadoop.mapred.lib.KeyFieldBasedComparator");

    fn check(changes: &[(&str, &str)]) -> Result<()> {
        let settings = SOUND.iter().chain(changes);
        let variables = settings.map(|(name, value)| (variable_name(name), value.to_string()));
        Task::from_variables(variables).unwrap().check_grouping(2)
    }

    #[test]
    fn sound_jobs_pass() {
        check(&[]).unwrap();
        check(&[(REDUCERS, "1"), (PARTITIONER, "any")]).unwrap();
        check(&[(REDUCERS, "0"), (MAP_KEY_FIELDS, "1")]).unwrap();
        check(&[(PARTITIONER_OPTIONS, "-k2"), (PARTITIONER_FIELDS, "1")]).unwrap();
        check(&[BY_FIELDS, (COMPARATOR_OPTIONS, "-k1,1 -k2,2")]).unwrap();
    }

    #[test]
    fn unsound_jobs_are_told_the_option() {
        let cases: [(&[(&str, &str)], &str); 11] = [
            (&[(MAP_KEY_FIELDS, "1")], "-D stream.num.map.output.key.fields=2"),
            (&[(MAP_SEPARATOR, ",")], MAP_SEPARATOR),
            (&[("stream.map.output", "keyonlytext")], "stream.map.output"),
            (&[(PARTITIONER, "HashPartitioner")], "-partitioner org.apache"),
            (&[(PARTITIONER_OPTIONS, "")], "options=-k1,1"),
            (&[(PARTITIONER_OPTIONS, "-k1")], "options=-k1,1"),
            (&[(PARTITIONER_FIELDS, "2")], PARTITIONER_FIELDS),
            (&[(KEY_FIELD_SEPARATOR, ".")], KEY_FIELD_SEPARATOR),
            (&[BY_FIELDS, (COMPARATOR_OPTIONS, "-k1,1")], COMPARATOR),
            (&[BY_FIELDS, (COMPARATOR_OPTIONS, "-k1,1 -k2,2r")], COMPARATOR),
            (&[(GROUPING_COMPARATOR, "my.Grouper")], GROUPING_COMPARATOR),
        ];
        for (changes, remedy) in cases {
            let message = check(changes).unwrap_err().to_string();
            assert!(message.contains(remedy), "{changes:?}: {message}");
        }
    }
}
