//! Times a case's contenders and checks their rows.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use crate::case::{Case, Check, Contender};
use crate::digest::{Digest, Order};
use crate::results::{Measurement, Outcome};
use crate::shell::Shell;

/// A command is not repeated once it has taken this long in all.
const REPEAT_SECONDS: f64 = 15.0;
/// A peer this much slower than the best cannot become the best, and is not repeated.
const CONTENTION: f64 = 1.3;

pub struct Bench {
    pub shell: Shell,
    pub scale: f64,
    pub runs: u32,
    /// Leaves the peers out, and prints our commands.
    pub ours_only: bool,
    pub memory: Memory,
}

/// What has been run already, by data set and command. Cases share their peers and baselines.
#[derive(Default)]
pub struct Memory {
    trials: HashMap<(String, String), Trial>,
    setups: HashSet<(String, String)>,
    failures: HashSet<(String, String)>,
}

#[derive(Clone)]
struct Trial {
    measurement: Measurement,
    digest: Option<Digest>,
    spent_seconds: f64,
}

impl Bench {
    pub fn run(&mut self, name: &str, case: &Case) -> Result<Outcome> {
        let order = (!matches!(case.check, Check::Nothing)).then_some(case.order);
        let data = case.ours.data.scaled(self.scale);
        if self.ours_only {
            let steps = [&case.ours.setup[..], std::slice::from_ref(&case.ours.command)].concat();
            eprintln!("  {}", self.shell.script(&data, &steps.join("; "), Path::new("/dev/shm"))?);
        }
        let ours = self.trial(&case.ours, order, self.runs)?;
        let baseline =
            case.baseline.as_ref().map(|it| self.trial(it, None, self.runs)).transpose()?;
        let peers = if self.ours_only { &[] } else { &case.peers[..] };
        let peers = self.peer_trials(peers, order)?;

        let mut references: Vec<_> = peers
            .iter()
            .filter_map(|(label, trial)| Some((*label, trial.as_ref()?.digest?)))
            .collect();
        match &case.check {
            Check::Generator => {
                references.push(("the generator", data.expected_join(&self.shell.data_cache)?));
            }
            Check::Witness(witness) if !self.ours_only => {
                references
                    .extend(self.trial(witness, order, 1)?.digest.map(|it| (witness.label, it)));
            }
            Check::Peers if references.is_empty() && !peers.is_empty() => {
                bail!("every peer failed")
            }
            _ => {}
        }
        if let Some(digest) = ours.digest {
            ensure!(digest.rows > 0, "mrjoin wrote no rows");
            let differing: Vec<_> =
                references.iter().filter(|(_, other)| *other != digest).collect();
            ensure!(differing.is_empty(), "rows differ: mrjoin has {digest:?}, but {differing:?}");
        }
        Ok(Outcome {
            name: name.into(),
            scale: self.scale,
            checked_rows: ours.digest.filter(|_| !references.is_empty()).map(|digest| digest.rows),
            ours: ours.measurement,
            baseline: baseline.map(|trial| trial.measurement),
            peers: peers
                .into_iter()
                .map(|(label, it)| (label.into(), it.map(|it| it.measurement)))
                .collect(),
            targets: case.targets.clone(),
        })
    }

    /// A peer that fails, as one may under a memory limit, is reported as having failed.
    fn peer_trials(
        &mut self,
        peers: &[Contender],
        order: Option<Order>,
    ) -> Result<Vec<(&'static str, Option<Trial>)>> {
        let mut trials = Vec::new();
        for peer in peers {
            let key = (peer.data.scaled(self.scale).name(), peer.command.clone());
            let mut trial = None;
            if !self.memory.failures.contains(&key) {
                trial =
                    self.trial(peer, order, 1).inspect_err(|error| eprintln!("  {error:#}")).ok();
                self.memory.failures.extend(trial.is_none().then_some(key));
            }
            trials.push((peer.label, trial));
        }
        let seconds = |trial: &Trial| trial.measurement.seconds;
        let best = trials.iter().flat_map(|(_, trial)| trial).map(seconds).fold(f64::MAX, f64::min);
        for (peer, (_, trial)) in peers.iter().zip(&mut trials) {
            if trial.as_ref().is_some_and(|trial| seconds(trial) <= best * CONTENTION) {
                *trial = Some(self.trial(peer, order, self.runs)?);
            }
        }
        Ok(trials)
    }

    /// The best of up to `runs` runs, earlier ones included. With an `order`, one run is checked.
    fn trial(&mut self, contender: &Contender, order: Option<Order>, runs: u32) -> Result<Trial> {
        let key = (contender.data.scaled(self.scale).name(), contender.command.clone());
        loop {
            let known = self.memory.trials.get(&key).cloned();
            let unchecked = order.filter(|_| known.as_ref().is_none_or(|it| it.digest.is_none()));
            if let Some(known) = &known
                && unchecked.is_none()
                && (known.measurement.runs >= runs || known.spent_seconds >= REPEAT_SECONDS)
            {
                return Ok(known.clone());
            }
            let mut trial = self.run_once(contender, unchecked).context(contender.label)?;
            eprintln!("  {}: {:.3} s", contender.label, trial.measurement.seconds);
            if let Some(known) = known {
                trial.measurement.absorb(&known.measurement);
                trial.digest = trial.digest.or(known.digest);
                trial.spent_seconds += known.spent_seconds;
            }
            self.memory.trials.insert(key.clone(), trial);
        }
    }

    /// Fills the caches that the case needs, which does not take a quiet machine.
    pub fn prepare(&mut self, case: &Case) -> Result<()> {
        if matches!(case.check, Check::Generator) {
            case.ours.data.scaled(self.scale).expected_join(&self.shell.data_cache)?;
        }
        [&case.ours].into_iter().chain(&case.baseline).try_for_each(|it| self.set_up(it))
    }

    fn set_up(&mut self, contender: &Contender) -> Result<()> {
        let data = contender.data.scaled(self.scale);
        data.folder(&self.shell.data_cache)?;
        for step in &contender.setup {
            let key = (data.name(), step.clone());
            if !self.memory.setups.contains(&key) {
                self.shell.run(&data, step)?;
                self.memory.setups.insert(key);
            }
        }
        Ok(())
    }

    fn run_once(&mut self, contender: &Contender, check: Option<Order>) -> Result<Trial> {
        let data = contender.data.scaled(self.scale);
        self.set_up(contender)?;
        // Every contender finds its input in the page cache.
        self.shell.run(&data, "find . -type f -exec cat {} + >/dev/null")?;
        let result = self.shell.time(&data, &contender.command).and_then(|timing| {
            let digest = check.map(|order| self.shell.digest(&data, &contender.read, order));
            Ok((timing, digest.transpose()?))
        });
        for clear in ["rm -rf $OUT"].into_iter().chain(contender.clear.as_deref()) {
            self.shell.run(&data, clear)?;
        }
        let (timing, digest) = result?;
        let records = data.folder(&self.shell.data_cache)?.join(data.records_name());
        let measurement = Measurement {
            seconds: timing.seconds,
            peak_mebibytes: timing.peak_mebibytes,
            record_bytes: fs::metadata(records)?.len(),
            runs: 1,
        };
        Ok(Trial { measurement, digest, spent_seconds: timing.seconds })
    }
}
