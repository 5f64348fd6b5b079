//! An event bus that is a file: one line per event, as an EventBridge target would receive it.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::REGION;

/// At this size the file is renamed to `<name>.1`, replacing any older file of that name.
const ROTATE_AT_BYTES: u64 = 64 << 20;

pub struct Entry {
    pub source: String,
    pub detail_type: String,
    pub detail: Value,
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

    /// Returns each event's id, once all are on disk.
    pub fn put(&self, entries: &[Entry]) -> Result<Vec<String>> {
        let as_text = |entry: &Entry| entry.detail.to_string();
        let details: Vec<_> = entries.iter().map(as_text).collect();
        let texts = (entries.iter().zip(&details))
            .map(|(entry, detail)| [&*entry.source, &entry.detail_type, detail]);
        self.put_texts(&Vec::from_iter(texts))
    }

    /// The same for events given as a source, a detail type and a detail in JSON. The detail is not
    /// parsed, which could take a hundred times its length in memory.
    pub fn put_texts(&self, entries: &[[&str; 3]]) -> Result<Vec<String>> {
        self.put_texts_about(&[], entries)
    }

    /// The same, with `resources` in each event's envelope.
    pub fn put_texts_about(
        &self,
        resources: &[String],
        entries: &[[&str; 3]],
    ) -> Result<Vec<String>> {
        let time = format!("{:.0}", jiff::Timestamp::now());
        let ids: Vec<_> = entries.iter().map(|_| event_id()).collect();
        let line = |([source, detail_type, detail], id): (&[&str; 3], &String)| {
            let event = json!({
                "version": "0",
                "id": id,
                "detail-type": detail_type,
                "source": source,
                "account": "000000000000",
                "time": time,
                "region": REGION,
                "resources": resources,
            });
            // In JSON a line break can only be white space.
            let (envelope, detail) = (event.to_string(), detail.replace(['\r', '\n'], " "));
            format!("{{\"detail\":{detail},{}\n", &envelope[1..])
        };
        let lines: String = entries.iter().zip(&ids).map(line).collect();
        self.append(&lines)
            .with_context(|| format!("could not write to {}", self.path.display()))?;
        Ok(ids)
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

fn event_id() -> String {
    let hex = format!("{:032x}", fastrand::u128(..));
    [0..8, 8..12, 12..16, 16..20, 20..32]
        .map(|part| &hex[part])
        .join("-")
}
