//! Counter totals: gathered from `reporter:` lines, printed as Hadoop's client prints them, and
//! read back from that print.

use std::collections::BTreeMap;
use std::fmt;

use mrjoin_rows::strings::printable;

/// The group of Hadoop's own record counts.
pub const FRAMEWORK: &str = "Map-Reduce Framework";

/// The groups that Hadoop fills itself, by the names that it prints.
const BUILT_IN: [&str; 6] = [
    "File System Counters",
    "Job Counters",
    FRAMEWORK,
    "Shuffle Errors",
    "File Input Format Counters",
    "File Output Format Counters",
];

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct HadoopCounters {
    groups: BTreeMap<String, BTreeMap<String, i64>>,
}

impl HadoopCounters {
    pub fn add(&mut self, group: &str, name: &str, amount: i64) {
        // Looked up before it is inserted: scripts often report once per row.
        match self.groups.get_mut(group).and_then(|counters| counters.get_mut(name)) {
            Some(total) => *total = total.wrapping_add(amount),
            None => {
                self.groups.entry(group.into()).or_default().insert(name.into(), amount);
            }
        }
    }

    pub fn merge(&mut self, other: &Self) {
        for (group, name, amount) in other.iter() {
            self.add(group, name, amount);
        }
    }

    pub fn get(&self, group: &str, name: &str) -> Option<i64> {
        self.groups.get(group)?.get(name).copied()
    }

    /// Group, name and total of each counter.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str, i64)> {
        self.groups.iter().flat_map(|(group, counters)| {
            counters.iter().map(move |(name, total)| (group.as_str(), name.as_str(), *total))
        })
    }

    /// The counters that the job's own programs reported.
    pub fn user(&self) -> impl Iterator<Item = (&str, &str, i64)> {
        self.iter().filter(|(group, ..)| !BUILT_IN.contains(group))
    }

    pub fn len(&self) -> usize {
        self.groups.values().map(BTreeMap::len).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.groups.is_empty()
    }

    /// Counts the text after `reporter:counter:`. Returns false if Hadoop would not understand it.
    pub fn add_report(&mut self, report: &str) -> bool {
        let mut parts = report.trim_matches(|c| c <= ' ').trim_end_matches(',').split(',');
        let (Some(group), Some(name), Some(amount), None) =
            (parts.next(), parts.next(), parts.next(), parts.next())
        else {
            return false;
        };
        let Ok(amount) = amount.parse() else { return false };
        self.add(shortened(group, 128), shortened(name, 64), amount);
        true
    }

    /// Reads the last `Counters: N` block in the output of `hadoop jar`. It is empty if there is
    /// none.
    pub fn parse(client_output: &str) -> Self {
        let is_heading = |line: &&str| {
            let count = line.rsplit_once("Counters: ").map(|(_, count)| count.trim());
            !line.starts_with('\t') && count.is_some_and(|count| count.parse::<usize>().is_ok())
        };
        let lines: Vec<_> = client_output.lines().collect();
        let start = lines.iter().rposition(is_heading).map_or(lines.len(), |at| at + 1);
        let mut counters = Self::default();
        let mut group = "";
        for line in lines[start..].iter().map_while(|line| line.strip_prefix('\t')) {
            match line.strip_prefix('\t').and_then(|counter| counter.rsplit_once('=')) {
                Some((name, total)) => {
                    if let Ok(total) = total.parse() {
                        counters.add(group, name, total);
                    }
                }
                // Some of Hadoop's own group names end in a space.
                None if BUILT_IN.contains(&line.trim()) => group = line.trim(),
                None => group = line,
            }
        }
        counters
    }
}

/// Hadoop cuts a name that is over its limit to one character under it.
fn shortened(name: &str, limit: usize) -> &str {
    let mut cuts = name.char_indices().skip(limit - 1);
    match (cuts.next(), cuts.next()) {
        (Some((cut, _)), Some(_)) => &name[..cut],
        _ => name,
    }
}

impl fmt::Display for HadoopCounters {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Counters: {}", self.len())?;
        let mut groups: Vec<_> = self.groups.iter().collect();
        groups.sort_by_key(|(group, _)| !BUILT_IN.contains(&group.as_str()));
        for (group, counters) in groups {
            write!(f, "\n\t{}", printable(group))?;
            for (name, total) in counters {
                write!(f, "\n\t\t{}={total}", printable(name))?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reports_are_read_by_hadoops_rules() {
        let mut counters = HadoopCounters::default();
        for good in ["g,n,5", "g,n,-1", "g,n,+1", " g,n,2, "] {
            assert!(counters.add_report(good), "{good}");
        }
        for bad in ["g,n, 1", "g,n,1.0", "g,a,b,1", "g,1", ""] {
            assert!(!counters.add_report(bad), "{bad}");
        }
        assert_eq!(counters.iter().collect::<Vec<_>>(), [("g", "n", 7)]);
    }

    #[test]
    fn reads_the_clients_output_and_its_own() {
        let counters = HadoopCounters::parse(
            "12:00:00 INFO mapred.Task: Final Counters for attempt_1: Counters: 1\n\tg\n\t\told=1\n\
             12:00:01 INFO mapreduce.Job: Counters: 2\n\tJob Counters \n\t\tLaunched map tasks=2\n\
             \tMy Counters: 3\n\t\ta=b=-4\n12:00:02 INFO Output directory: o\n\t\tlate=1\n",
        );
        assert_eq!(counters.user().collect::<Vec<_>>(), [("My Counters: 3", "a=b", -4)]);
        assert_eq!(counters.get("Job Counters", "Launched map tasks"), Some(2));
        assert_eq!(HadoopCounters::parse(&counters.to_string()), counters);
        assert!(HadoopCounters::parse("no job ran").is_empty());
    }
}
