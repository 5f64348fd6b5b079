//! Small things that the standard library leaves to its users.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result};
use tempfile::NamedTempFile;

/// With less free than this, `status` reports the disk as full.
pub(crate) const RESERVED_BYTES: u64 = 64 << 20;

/// Creates a directory that only its owner can enter, unless it exists.
pub(crate) fn create_private_dir(path: &Path) -> io::Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}

/// Takes away all access but the owner's. It is no error to lack the right to, since the files of
/// another user are theirs to protect.
pub(crate) fn make_private(path: &Path) {
    #[cfg(unix)]
    if let Ok(metadata) = path.symlink_metadata()
        && !metadata.is_symlink()
    {
        use std::os::unix::fs::PermissionsExt;
        let mode = metadata.permissions().mode();
        if mode & 0o077 != 0 {
            let _ = fs::set_permissions(path, fs::Permissions::from_mode(mode & !0o077));
        }
    }
}

/// The same for all that is under a path.
pub(crate) fn make_tree_private(path: &Path) {
    make_private(path);
    if path.symlink_metadata().is_ok_and(|it| it.is_dir()) {
        for entry in fs::read_dir(path).into_iter().flatten().flatten() {
            make_tree_private(&entry.path());
        }
    }
}

/// For a step that may have been done before.
pub(crate) fn unless_missing(result: io::Result<()>) -> io::Result<()> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        other => other,
    }
}

/// Whether `bytes` can be written at `path` and still leave a server room for its webhooks.
pub(crate) fn has_room(path: &Path, bytes: u64) -> bool {
    free_bytes(path).is_none_or(|free| free >= bytes + RESERVED_BYTES)
}

/// The directory that a file is in.
pub(crate) fn folder_of(file: &Path) -> &Path {
    let parent = file.parent().filter(|it| !it.as_os_str().is_empty());
    parent.unwrap_or(Path::new("."))
}

/// Gives a finished file its name. After a power cut, that name has the old file or all of the new.
pub(crate) fn commit(draft: NamedTempFile, path: &Path) -> Result<()> {
    draft.as_file().sync_all()?;
    draft.persist(path)?;
    Ok(sync_dir(folder_of(path))?)
}

/// Replaces a file with one line of text that only its owner can read.
pub(crate) fn write_private(file: &Path, text: impl Display) -> Result<()> {
    let write = || -> Result<()> {
        create_private_dir(folder_of(file))?;
        let mut draft = NamedTempFile::new_in(folder_of(file))?;
        writeln!(draft, "{text}")?;
        commit(draft, file)
    };
    write().with_context(|| format!("could not write {}", file.display()))
}

pub(crate) fn sync_dir(path: &Path) -> io::Result<()> {
    match cfg!(unix) {
        true => File::open(path)?.sync_all(),
        false => Ok(()),
    }
}

#[cfg(unix)]
pub(crate) fn is_same_disk(one: &Path, other: &Path) -> bool {
    let device = |path: &Path| {
        path.metadata()
            .ok()
            .map(|it| std::os::unix::fs::MetadataExt::dev(&it))
    };
    device(one) == device(other)
}

#[cfg(not(unix))]
pub(crate) fn is_same_disk(_: &Path, _: &Path) -> bool {
    true
}

#[cfg(unix)]
pub(crate) fn free_bytes(path: &Path) -> Option<u64> {
    let disk = rustix::fs::statvfs(path).ok()?;
    // Some file systems state no size at all.
    (disk.f_blocks > 0).then(|| disk.f_bavail.saturating_mul(disk.f_frsize))
}

#[cfg(not(unix))]
pub(crate) fn free_bytes(_: &Path) -> Option<u64> {
    None
}

/// Each further account keeps a few files open. This only raises a limit, so a failure is ignored.
pub(crate) fn allow_most_open_files() {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, getrlimit, setrlimit};
        let mut limit = getrlimit(Resource::Nofile);
        limit.current = limit.maximum;
        let _ = setrlimit(Resource::Nofile, limit);
    }
}
