//! An event bus that is a file: one line per event, as an EventBridge target would receive it.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;

use crate::REGION;

/// At this size the file is renamed to `<name>.1`, replacing any older file of that name.
const ROTATE_AT_BYTES: u64 = 64 << 20;

pub struct Entry<'a> {
    pub source: &'a str,
    pub detail_type: &'a str,
    /// JSON. It is not parsed, which could take a hundred times its length in memory.
    pub detail: &'a str,
}

/// An event of the file.
#[derive(Deserialize)]
pub struct Stored<'a> {
    pub source: &'a str,
    pub time: &'a str,
    #[serde(default)]
    pub resources: Vec<&'a str>,
    #[serde(borrow)]
    pub detail: &'a RawValue,
}

#[derive(Debug, Clone)]
pub struct Bus {
    path: PathBuf,
    flushes_each_put: bool,
}

impl Bus {
    pub fn new(path: &Path) -> Self {
        Self {
            path: path.to_owned(),
            flushes_each_put: true,
        }
    }

    /// The same bus, for a writer whose events need to be on disk only after [`Self::flush`].
    pub fn in_batches(self) -> Self {
        Self {
            flushes_each_put: false,
            ..self
        }
    }

    /// Returns once every event so far is on disk.
    pub fn flush(&self) -> Result<()> {
        match File::options().append(true).open(&self.path) {
            // Nothing has been put since the file was rotated, which flushes it.
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            opened => (opened.and_then(|file| file.sync_data()))
                .with_context(|| format!("could not write to {}", self.path.display())),
        }
    }

    /// Returns each event's id, once all are on disk. `resources` goes in each one's envelope.
    pub fn put(&self, resources: &[String], entries: &[Entry]) -> Result<Vec<String>> {
        let time = format!("{:.0}", jiff::Timestamp::now());
        let ids: Vec<_> = entries.iter().map(|_| event_id()).collect();
        let line = |(entry, id): (&Entry, &String)| {
            let event = json!({
                "version": "0",
                "id": id,
                "detail-type": entry.detail_type,
                "source": entry.source,
                "account": "000000000000",
                "time": time,
                "region": REGION,
                "resources": resources,
            });
            // In JSON a line break can only be white space.
            let (envelope, detail) = (event.to_string(), entry.detail.replace(['\r', '\n'], " "));
            format!("{{\"detail\":{detail},{}\n", &envelope[1..])
        };
        let lines: String = entries.iter().zip(&ids).map(line).collect();
        self.append(&lines)
            .with_context(|| format!("could not write to {}", self.path.display()))?;
        Ok(ids)
    }

    /// Replaces the detail of each event for which `rewrite` gives another. Each line keeps its
    /// length, so this takes no room on the disk, and a reader that follows the file keeps its place.
    pub fn rewrite(&self, rewrite: impl Fn(&Stored) -> Option<String>) -> Result<()> {
        // The newer file first, since it may be renamed meanwhile.
        for path in [self.path.clone(), self.path.with_added_extension("1")] {
            match rewrite_lines(&path, &rewrite) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                other => other.with_context(|| format!("could not rewrite {}", path.display()))?,
            }
        }
        Ok(())
    }

    fn append(&self, lines: &str) -> io::Result<()> {
        if fs::metadata(&self.path).is_ok_and(|file| file.len() >= ROTATE_AT_BYTES) {
            File::options().append(true).open(&self.path)?.sync_data()?;
            fs::rename(&self.path, self.path.with_added_extension("1"))?;
        }
        let mut file = File::options()
            .create(true)
            .read(true)
            .append(true)
            .open(&self.path)?;
        file.lock()?;
        // A crash can leave half a line. End it, so that the next event starts on a line of its own.
        let mut last = [b'\n'];
        if file.seek(SeekFrom::End(-1)).is_ok() {
            file.read_exact(&mut last)?;
        }
        if last != [b'\n'] {
            file.write_all(b"\n")?;
        }
        file.write_all(lines.as_bytes())?;
        if self.flushes_each_put {
            file.sync_data()?;
        }
        Ok(())
    }
}

fn rewrite_lines(path: &Path, rewrite: impl Fn(&Stored) -> Option<String>) -> io::Result<()> {
    let mut file = File::options().write(true).open(path)?;
    file.lock()?;
    let mut start = 0;
    for line in BufReader::new(File::open(path)?).split(b'\n') {
        let line = line?;
        if let Some(mut new) = rewritten(&line, &rewrite) {
            new.resize(line.len(), b' ');
            file.seek(SeekFrom::Start(start))?;
            file.write_all(&new)?;
        }
        start += line.len() as u64 + 1;
    }
    file.sync_data()
}

/// The line as it should be, if that differs. It is never longer.
fn rewritten(line: &[u8], rewrite: impl Fn(&Stored) -> Option<String>) -> Option<Vec<u8>> {
    let text = str::from_utf8(line).unwrap_or_default();
    let Ok(event) = serde_json::from_str::<Stored>(text) else {
        // Half a line, from a crash. It is no event, and may hold anything.
        return (line.len() >= 2 && line.trim_ascii() != b"{}").then(|| b"{}".to_vec());
    };
    let (old, new) = (event.detail.get(), rewrite(&event)?);
    let fitting = if new.len() <= old.len() { &new } else { "{}" };
    (fitting != old).then(|| text.replacen(old, fitting, 1).into_bytes())
}

fn event_id() -> String {
    let hex = format!("{:032x}", fastrand::u128(..));
    [0..8, 8..12, 12..16, 16..20, 20..32]
        .map(|part| &hex[part])
        .join("-")
}
