//! The spare copy of an account's list of removals, which outlives the loss of the tables.
//!
//! It is `removed/<label>.<id>.jsonl`. The id keeps one mirror from taking another's list for its
//! own. A line is an item's name and body, and of two with one name the later stands.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use mirror_model::Account;
use mirror_pipeline::feed::MirrorId;
use mirror_pipeline::removals::SpareCopy;
use mirror_pipeline::{StoreError, StoreResult};
use serde_json::{Value, json};

use crate::data_dir::DataDir;
use crate::files::{create_private_dir, folder_of, sync_dir};
use crate::layout::REMOVALS;

pub(crate) struct RemovalFile(pub(crate) DataDir);

#[async_trait]
impl SpareCopy for RemovalFile {
    async fn load(&self) -> StoreResult<Vec<(String, Value)>> {
        read(&self.path().await?)
    }

    async fn save(&self, name: &str, body: &Value) -> StoreResult<()> {
        let path = self.path().await?;
        append(&path, &json!([name, body])).map_err(|error| unavailable(&path, &error))
    }
}

impl RemovalFile {
    async fn path(&self) -> StoreResult<PathBuf> {
        let Self(dir) = self;
        let id = dir.feed().begun_id(&dir.account).await?;
        Ok(dir
            .path()
            .join(REMOVALS)
            .join(format!("{}.{id}.jsonl", dir.account)))
    }
}

/// The name of each list in a directory. The folder may hold other files too.
fn names_in(dir: &Path) -> Vec<String> {
    let is_list = |name: &String| {
        let id = name
            .strip_suffix(".jsonl")
            .and_then(|stem| stem.split_once('.'));
        id.is_some_and(|(_, id)| id.len() == 32 && id.bytes().all(|byte| byte.is_ascii_hexdigit()))
    };
    let files = fs::read_dir(dir.join(REMOVALS))
        .into_iter()
        .flatten()
        .flatten();
    files
        .filter_map(|file| file.file_name().into_string().ok())
        .filter(is_list)
        .collect()
}

/// Copies every list to another directory, and returns their paths within it.
pub(crate) fn copy_all(from: &Path, to: &Path) -> io::Result<Vec<String>> {
    create_private_dir(&to.join(REMOVALS))?;
    let paths = Vec::from_iter(
        names_in(from)
            .iter()
            .map(|name| format!("{REMOVALS}/{name}")),
    );
    for path in &paths {
        fs::copy(from.join(path), to.join(path))?;
        // It tells which of a label's lists is the latest.
        let modified = from.join(path).metadata()?.modified()?;
        File::options()
            .write(true)
            .open(to.join(path))?
            .set_modified(modified)?;
    }
    Ok(paths)
}

/// The files of every account that has had this label and was not purged.
pub(crate) fn all_of(dir: &Path, account: &Account) -> Vec<PathBuf> {
    let start = format!("{account}.");
    let its_own = names_in(dir)
        .into_iter()
        .filter(|name| name.starts_with(&start));
    its_own.map(|name| dir.join(REMOVALS).join(name)).collect()
}

/// The id of the account that last had this label.
pub(crate) fn latest_id(dir: &Path, account: &Account) -> Option<MirrorId> {
    let modified = |file: &PathBuf| file.metadata().and_then(|it| it.modified()).ok();
    let latest = all_of(dir, account).into_iter().max_by_key(modified)?;
    let (_, id) = latest.file_stem()?.to_str()?.split_once('.')?;
    Some(id.to_owned().into())
}

fn read(path: &Path) -> StoreResult<Vec<(String, Value)>> {
    let bytes = match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        read => read.map_err(|error| unavailable(path, &error))?,
    };
    let text = String::from_utf8_lossy(&bytes);
    // A line that a crash cut short belongs to a removal that never took place.
    let items = text
        .lines()
        .filter_map(|line| serde_json::from_str::<(String, Value)>(line).ok());
    Ok(BTreeMap::from_iter(items).into_iter().collect())
}

fn append(path: &Path, item: &Value) -> io::Result<()> {
    create_private_dir(folder_of(path))?;
    let mut file = File::options().create(true).append(true).open(path)?;
    // The line break comes first, and so ends any line that was cut short.
    file.write_all(format!("\n{item}").as_bytes())?;
    file.sync_all()?;
    sync_dir(folder_of(path))
}

fn unavailable(path: &Path, error: &io::Error) -> StoreError {
    StoreError::Unavailable(format!("could not use {}: {error}", path.display()))
}
