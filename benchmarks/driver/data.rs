//! Data sets: what each one holds, and its files in the cache.

use std::fs::{self, File};
use std::io::Write;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;

use anyhow::{Context, Result, ensure};
use flate2::{Compression, write::GzEncoder};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::digest::Digest;
use crate::rows::{Draw, Key, Rows, Shape};

/// How the records are stored. The stations are always one plain file.
#[derive(Clone, Copy, Debug)]
pub enum Storage {
    Plain,
    Gzip,
    Zstd,
    GzipParts,
    /// The tables of TPC-H, in place of both sides. Six million records are its scale 1.
    Tpch,
}

#[derive(Clone, Copy, Debug)]
pub struct Data {
    pub rows: Rows,
    pub storage: Storage,
}

pub const STATIONS: &str = "stations.csv";

/// `--scale` leaves a side this small alone, so that a look-up table stays what it is.
const UNSCALED_ROWS: u64 = 30_000;
const PARTS: u64 = 16;
const BLOCK_ROWS: u64 = 1 << 16;

/// 18-byte records with 5-byte keys.
pub const DEFAULT: Data = Data {
    rows: Rows {
        stations: 30_000,
        records: 20_000_000,
        stations_per_key: 1,
        name_bytes: 7,
        key: Key::Digits(5),
        draw: Draw::Uniform,
        shape: Shape::Plain,
    },
    storage: Storage::Plain,
};

/// Two large sides with 13-byte keys, 440 MB in all.
pub const LARGE: Data = DEFAULT.size(5_000_000, 10_000_000).key(Key::Digits(13)).name_bytes(21);

macro_rules! setters {
    ($($field:ident: $type:ty),*) => {$(
        pub const fn $field(mut self, value: $type) -> Self {
            self.rows.$field = value;
            self
        }
    )*};
}

impl Data {
    setters!(stations: u64, records: u64, stations_per_key: u64, name_bytes: usize, key: Key, draw: Draw, shape: Shape);

    pub const fn size(self, stations: u64, records: u64) -> Self {
        self.stations(stations).records(records)
    }

    pub const fn stored(self, storage: Storage) -> Self {
        Self { storage, ..self }
    }

    pub fn scaled(self, factor: f64) -> Self {
        let scale = |rows: u64| match rows {
            ..=UNSCALED_ROWS => rows,
            _ => UNSCALED_ROWS.max((rows as f64 * factor) as u64),
        };
        self.size(scale(self.rows.stations), scale(self.rows.records))
    }

    pub fn records_name(&self) -> &'static str {
        match self.storage {
            Storage::Plain => "records.csv",
            Storage::Gzip => "records.csv.gz",
            Storage::Zstd => "records.csv.zst",
            Storage::GzipParts => "records",
            Storage::Tpch => "lineitem.csv",
        }
    }

    /// Holds a hash of the recipe and of sample rows, so a changed generator gets new files.
    pub fn name(&self) -> String {
        let mut sample = Vec::new();
        for index in 0..100 {
            self.rows.station(index, &mut sample);
            self.rows.record(index, &mut sample);
        }
        let hash = xxh3_64_with_seed(&sample, xxh3_64(format!("{self:?}").as_bytes())) as u32;
        format!("{}x{}-{hash:08x}", self.rows.stations, self.rows.records)
    }

    /// The folder that holds the two sides, generated unless it is in the cache.
    pub fn folder(&self, cache: &Path) -> Result<PathBuf> {
        let folder = cache.join(self.name());
        if !folder.exists() {
            eprintln!("generating {}", folder.display());
            fs::create_dir_all(cache)?;
            let draft = tempfile::tempdir_in(cache)?;
            self.write(draft.path()).with_context(|| format!("writing {}", folder.display()))?;
            fs::rename(draft.path(), &folder)?;
            // Otherwise the kernel would write the files back during the first timings.
            rustix::fs::syncfs(File::open(&folder)?)?;
        }
        Ok(folder)
    }

    /// The digest of the inner join in the `text` format, from the recipe and not from any join.
    pub fn expected_join(&self, cache: &Path) -> Result<Digest> {
        let path = self.folder(cache)?.join("expected.json");
        if !path.exists() {
            let mut digest = Digest::default();
            let joined = |index, out: &mut Vec<u8>| self.rows.joined(index, out);
            produce(0..self.rows.records, &joined, &mut |block| {
                digest.add_lines(block);
                Ok(())
            })?;
            fs::write(&path, serde_json::to_vec(&digest)?)?;
        }
        Ok(serde_json::from_slice(&fs::read(&path)?)?)
    }

    fn write(&self, folder: &Path) -> Result<()> {
        let mut stations = File::create(folder.join(STATIONS))?;
        let station = |index, out: &mut Vec<u8>| self.rows.station(index, out);
        produce(0..self.rows.stations, &station, &mut |block| stations.write_all(block))?;

        let (path, count) = (folder.join(self.records_name()), self.rows.records);
        let write_records = |range, file: &mut dyn Write| {
            let record = |index, out: &mut Vec<u8>| self.rows.record(index, out);
            produce(range, &record, &mut |block| file.write_all(block))
        };
        let write_gzip = |range, path: &Path| {
            let mut encoder = GzEncoder::new(File::create(path)?, Compression::default());
            write_records(range, &mut encoder)?;
            encoder.try_finish()
        };
        match self.storage {
            Storage::Plain => write_records(0..count, &mut File::create(path)?)?,
            Storage::Gzip => write_gzip(0..count, &path)?,
            Storage::Zstd => {
                let mut encoder = zstd::Encoder::new(File::create(path)?, 3)?;
                write_records(0..count, &mut encoder)?;
                encoder.finish()?;
            }
            Storage::Tpch => {
                let scale = (count as f64 / 6e6).to_string();
                let mut command = Command::new("tpchgen-cli");
                command.args([
                    "csv",
                    "--tables=lineitem,supplier,part,orders",
                    "--quiet",
                    "-s",
                    &scale,
                    "-o",
                ]);
                ensure!(
                    command.arg(folder).status().context("running tpchgen-cli")?.success(),
                    "tpchgen-cli failed"
                );
            }
            Storage::GzipParts => {
                fs::create_dir(&path)?;
                for part in 0..PARTS {
                    let range = count * part / PARTS..count * (part + 1) / PARTS;
                    write_gzip(range, &path.join(format!("part-{part:05}.gz")))?;
                }
            }
        }
        Ok(())
    }
}

/// Hands `sink` the rows of `range` in order, making the next two blocks meanwhile.
fn produce(
    range: Range<u64>,
    row: &(dyn Fn(u64, &mut Vec<u8>) + Sync),
    sink: &mut dyn FnMut(&[u8]) -> std::io::Result<()>,
) -> std::io::Result<()> {
    thread::scope(|scope| {
        let queues = [0, 1].map(|worker| {
            let (sender, queue) = std::sync::mpsc::sync_channel(1);
            let starts = range.clone().step_by(BLOCK_ROWS as usize).skip(worker).step_by(2);
            scope.spawn(move || {
                let mut blocks = starts.map(|start| {
                    let mut block = Vec::with_capacity(64 * BLOCK_ROWS as usize);
                    (start..range.end.min(start + BLOCK_ROWS)).for_each(|i| row(i, &mut block));
                    block
                });
                blocks.try_for_each(|block| sender.send(block))
            });
            queue
        });
        queues
            .iter()
            .cycle()
            .map_while(|queue| queue.recv().ok())
            .try_for_each(|block| sink(&block))
    })
}
