//! The backup's file format: a zip file whose last bytes, its comment, are the SHA-256 of the rest.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use mirror_model::{Account, Time};
use mirror_pipeline::feed::MirrorId;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use crate::files::{commit, folder_of};
use crate::layout::{DATABASE, account_of_queue, queue_file};

const MANIFEST: &str = "listings-mirror.json";
const LARGEST_MANIFEST: u64 = 1 << 20;
const FORMAT: u32 = 1;
const SEAL_BYTES: usize = 64;

#[derive(Serialize, Deserialize)]
pub(super) struct Manifest {
    format: u32,
    /// The account that commands use unless they are told another.
    pub(super) account: Account,
    /// Unset in a backup from before there were ids.
    pub(super) mirror: Option<MirrorId>,
    pub(super) taken_at: Time,
}

/// The manifest as it is stored. It lists the other files, so that a missing one is noticed.
#[derive(Serialize, Deserialize)]
struct Listed<M> {
    #[serde(flatten)]
    manifest: M,
    files: Vec<String>,
}

impl Manifest {
    pub(super) fn new(account: Account, mirror: MirrorId, taken_at: Time) -> Self {
        Self {
            format: FORMAT,
            account,
            mirror: Some(mirror),
            taken_at,
        }
    }
}

/// `None` if the file is no backup. Its other contents are not checked.
pub(super) fn manifest_of(file: &Path) -> Option<Manifest> {
    let opened = File::open(file.is_file().then_some(file)?).ok()?;
    let mut archive = ZipArchive::new(opened).ok()?;
    serde_json::from_reader(archive.by_name(MANIFEST).ok()?.take(LARGEST_MANIFEST)).ok()
}

pub(super) fn pack(manifest: &Manifest, from: &Path, names: &[String], to: &Path) -> Result<()> {
    let mut draft = NamedTempFile::new_in(folder_of(to))?;
    let mut zip = ZipWriter::new(&mut draft);
    let options = SimpleFileOptions::default()
        .compression_method(CompressionMethod::Deflated)
        .compression_level(Some(1))
        .unix_permissions(0o600)
        .large_file(true);
    zip.start_file(MANIFEST, options)?;
    let files = names.to_vec();
    serde_json::to_writer(&mut zip, &Listed { manifest, files })?;
    for name in names {
        zip.start_file(name, options)?;
        io::copy(&mut File::open(from.join(name))?, &mut zip)?;
    }
    zip.set_comment(" ".repeat(SEAL_BYTES))?;
    zip.finish()?;
    let seal = seal_of(draft.as_file())?;
    draft.write_all(seal.as_bytes())?;
    commit(draft, to)
}

/// What the file should end in. It leaves the file at the place for that.
fn seal_of(mut file: &File) -> io::Result<String> {
    let sealed = file
        .seek(SeekFrom::End(0))?
        .saturating_sub(SEAL_BYTES as u64);
    file.rewind()?;
    let (mut rest, mut hash, mut buffer) = (file.take(sealed), Sha256::new(), [0; 1 << 16]);
    while let count @ 1.. = rest.read(&mut buffer)? {
        hash.update(&buffer[..count]);
    }
    Ok(hex::encode(hash.finalize()))
}

/// Checks the file, and writes its databases into `to`.
pub(super) fn unpack(file: &Path, to: &Path) -> Result<Manifest> {
    let shown = file.display();
    let damaged = |cause: &dyn std::fmt::Display| {
        anyhow!(
            "{shown} is damaged, or is not from `listings-mirror backup` ({cause}): use another backup"
        )
    };
    let opened = File::open(file).with_context(|| format!("could not read {shown}"))?;
    let seal = seal_of(&opened).with_context(|| format!("could not read {shown}"))?;
    if io::read_to_string(&opened).ok() != Some(seal) {
        return Err(damaged(&"its checksum does not match"));
    }
    let mut zip = ZipArchive::new(BufReader::new(opened)).map_err(|error| damaged(&error))?;
    let entry = zip.by_name(MANIFEST).map_err(|error| damaged(&error))?;
    let json = io::read_to_string(entry.take(LARGEST_MANIFEST)).map_err(|error| damaged(&error))?;
    let json: serde_json::Value = serde_json::from_str(&json).map_err(|error| damaged(&error))?;
    ensure!(
        json["format"].as_u64() <= Some(FORMAT.into()),
        "{shown} was made by a newer listings-mirror: upgrade this one"
    );
    let Listed { manifest, files } =
        serde_json::from_value(json).map_err(|error| damaged(&error))?;
    for name in files {
        // Only names of our own making are written, so none can lead out of the directory.
        let is_queue = account_of_queue(&name).is_some_and(|account| queue_file(&account) == name);
        if name != DATABASE && !is_queue {
            return Err(damaged(&"it lists a file that no mirror has"));
        }
        let mut entry = zip.by_name(&name).map_err(|error| damaged(&error))?;
        let copied =
            File::create(to.join(&name)).and_then(|mut copy| io::copy(&mut entry, &mut copy));
        copied.with_context(|| format!("could not unpack {shown}"))?;
    }
    Ok(manifest)
}
