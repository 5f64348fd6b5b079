//! What is done to a SQLite file as a whole: checking, copying and shrinking it, and clearing its
//! journal.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use rusqlite::{Connection, ErrorCode, OpenFlags};

use crate::BUSY_TIMEOUT;

/// Emptying the journal keeps writers out while it waits for readers, so each wait is brief.
const JOURNAL_WAIT: Duration = Duration::from_millis(100);
const JOURNAL_ATTEMPTS: u32 = 50;

/// Fewer unused pages than this will soon be used again.
const FEWEST_PAGES_FREED: u32 = 64;
/// Writers wait while pages are freed, so it is done in steps of 8 MiB.
const MOST_PAGES_FREED: u32 = 2048;

/// What is wrong with a file that ought to hold a database, as in "it is empty".
#[derive(Debug, PartialEq, Eq)]
pub struct Damage(pub String);

/// How much of a file to read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    Schema,
    EveryPage,
}

/// Unlike SQLite's default, it creates no file.
fn open_existing(path: &Path) -> Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE;
    let connection = Connection::open_with_flags(std::path::absolute(path)?, flags)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    Ok(connection)
}

/// Looks for damage in a database that should have `table`. An error, such as a missing permission,
/// means that it could not be looked at.
pub fn damage(path: &Path, table: &str, extent: Extent) -> Result<Option<Damage>> {
    let found = |what: &str| Ok(Some(Damage(what.to_owned())));
    let unreadable = || format!("could not read {}", path.display());
    if !path.try_exists().with_context(unreadable)? {
        return found("it is missing");
    }
    // SQLite takes an empty file for a new database, and would delete the journal beside it.
    if path.metadata().with_context(unreadable)?.len() == 0 {
        return found("it is empty");
    }
    let connection = open_existing(path).with_context(unreadable)?;
    let examine = || {
        // A packed table is a view.
        let mut named = connection.prepare("SELECT 1 FROM sqlite_schema WHERE name = ?1")?;
        if !named.exists([table])? {
            return Ok(format!("it has no table {table}"));
        }
        match extent {
            Extent::Schema => Ok("ok".to_owned()),
            Extent::EveryPage => {
                connection.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))
            }
        }
    };
    match examine() {
        Ok(verdict) if verdict == "ok" => Ok(None),
        Ok(verdict) => found(verdict.lines().last().unwrap_or_default()),
        Err(error) if is_damage(&error) => found(&error.to_string()),
        Err(error) => Err(error).with_context(unreadable),
    }
}

pub(crate) fn is_damage(error: &rusqlite::Error) -> bool {
    let code = error.sqlite_error_code();
    matches!(
        code,
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase)
    )
}

/// Copies a database as it is at one moment, without holding up its writers. The copy has no
/// unused space, and so nothing that was erased.
pub fn snapshot(from: &Path, to: &Path) -> Result<()> {
    let to = std::path::absolute(to)?;
    let name = to.to_str().context("the path is not valid UTF-8")?;
    open_existing(from)?.execute("VACUUM INTO ?1", [name])?;
    Ok(())
}

/// Moves the journal's pages into the file and empties it, so that it keeps no old version of one.
pub(crate) fn clear_journal(path: &Path) -> Result<()> {
    let connection = open_existing(path)?;
    connection.busy_timeout(JOURNAL_WAIT)?;
    let is_busy = |mode: &str| -> rusqlite::Result<bool> {
        let checkpoint = format!("PRAGMA wal_checkpoint({mode})");
        connection.query_row(&checkpoint, [], |row| row.get(0))
    };
    for _ in 0..JOURNAL_ATTEMPTS {
        // This does the bulk of the work, and blocks nobody.
        is_busy("PASSIVE")?;
        if !is_busy("TRUNCATE")? {
            return Ok(());
        }
        std::thread::sleep(JOURNAL_WAIT);
    }
    bail!("another process is holding the file")
}

/// Whether the file has unused pages that are worth freeing, and was made so that they can be.
pub(crate) fn can_shrink(connection: &Connection) -> rusqlite::Result<bool> {
    let read = |name| connection.pragma_query_value(None, name, |row| row.get::<_, u32>(0));
    Ok(read("freelist_count")? >= FEWEST_PAGES_FREED && read("auto_vacuum")? != 0)
}

/// Gives unused pages back to the file system.
pub(crate) fn shrink(connection: &Connection) -> rusqlite::Result<()> {
    connection.pragma(None, "incremental_vacuum", MOST_PAGES_FREED, |_| Ok(()))?;
    // The file is cut when the journal is moved into it.
    connection.pragma(None, "wal_checkpoint", "PASSIVE", |_| Ok(()))
}

/// The file behind a connection.
pub(crate) fn path_of(connection: &Connection) -> Result<std::path::PathBuf> {
    let path = connection.path().unwrap_or_default();
    ensure!(!path.is_empty(), "the database is not in a file");
    Ok(path.into())
}
