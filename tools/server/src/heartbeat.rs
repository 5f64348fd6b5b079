//! The file in which a server says that it is alive, and what it sees of the webhooks.
//!
//! It is not in the database, and is overwritten in place at a fixed size, so that it can still
//! tell of a full disk or of damaged tables.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::path::Path;

use mirror_pipeline::Heartbeat;

const FILE: &str = "heartbeat";
const BYTES: usize = 4096;

pub(crate) fn write(dir: &Path, heartbeat: &Heartbeat) -> io::Result<()> {
    let mut json = serde_json::to_vec(heartbeat)?;
    json.resize(json.len().max(BYTES), b' ');
    let mut options = File::options();
    let mut file = options.write(true).create(true).open(dir.join(FILE))?;
    file.lock()?;
    file.write_all(&json)
}

/// `None` if no server has written one. Nor does one that a power cut has spoiled count.
pub(crate) fn read(dir: &Path) -> io::Result<Option<Heartbeat>> {
    let file = match File::open(dir.join(FILE)) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        opened => opened?,
    };
    // A server that is frozen in mid-write keeps its lock, and must not freeze `status` too.
    for _ in 0..20 {
        if file.try_lock_shared().is_ok() {
            break;
        }
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    let values = serde_json::Deserializer::from_reader(io::BufReader::new(file));
    Ok(values.into_iter().next().and_then(Result::ok))
}
