//! Creates the tables and writes to them, in SQL that both databases understand.
//!
//! Every write first checks that the tables are ours and complete. It then moves the account's
//! position, on condition that the position is still the one that its records were read at. So of
//! two exports that race, one writes and the other reads again, and neither can bring back a row
//! that the other has removed.

use std::sync::LazyLock;

use mirror_model::{Account, Kind};
use mirror_pipeline::feed::MirrorId;
use serde_json::json;

use crate::connection::Connection;
use crate::error::SqlError;
use crate::position::Saved;
use crate::row::Row;
use crate::schema::{CURSOR_TABLE, MARK, TABLES, Table};

/// The names of the tables that have a row of the account `$1`, each followed by a space.
static FILLED: LazyLock<String> = LazyLock::new(|| {
    let name_if_filled = |kind| {
        format!(
            r#"CASE WHEN EXISTS (SELECT 1 FROM "{kind}" WHERE account = $1) THEN '{kind} ' ELSE '' END"#
        )
    };
    Vec::from_iter(Kind::ALL.iter().map(name_if_filled)).join(" || ")
});

/// What one step does to one table.
pub(crate) struct Edit {
    pub(crate) table: &'static Table,
    pub(crate) rows: Vec<Row>,
    pub(crate) extent: Extent,
    /// Whether one of the rows is of an erased record.
    pub(crate) erases: bool,
}

pub(crate) enum Extent {
    /// The rows are all that the mirror has with an id beyond `after`, up to `last` if that is set.
    /// They replace whatever is there, since another mirror's versions cannot be compared with ours.
    Page { after: String, last: Option<String> },
    /// Each row replaces an older version of itself, and the ids in `purged` are removed.
    Changes { purged: Vec<String> },
}

#[derive(Default)]
pub(crate) struct Counts {
    pub(crate) written: u64,
    pub(crate) removed: u64,
}

pub(crate) struct Tables {
    connection: Box<dyn Connection>,
}

impl Tables {
    pub(crate) fn new(connection: Box<dyn Connection>) -> Self {
        Self { connection }
    }

    /// Creates the tables and columns that are missing.
    pub(crate) async fn prepare(&mut self) -> Result<(), SqlError> {
        if self.is_ready().await? {
            return Ok(());
        }
        self.begin().await?;
        self.connection.commit().await
    }

    /// Starts as a write does. Closing then takes it all back.
    pub(crate) async fn rehearse(&mut self) -> Result<(), SqlError> {
        self.begin().await?;
        let no_row = format!("DELETE FROM {CURSOR_TABLE} WHERE account = ''");
        self.connection.run(&no_row).await
    }

    pub(crate) async fn position(&mut self, account: &Account) -> Result<Option<Saved>, SqlError> {
        let select = format!(
            "SELECT cursor, COALESCE(copying, ''), CAST(field_count AS TEXT), COALESCE(mirror_id, '')
             FROM {CURSOR_TABLE} WHERE account = $1"
        );
        let account = account.to_string();
        let row = self.connection.query(&select, &[&account]).await?.pop();
        let row = row.and_then(|row| <[String; 4]>::try_from(row).ok());
        Ok(row.map(|[cursor, copying, field_count, id]| Saved {
            cursor,
            copying,
            field_count: field_count.parse().unwrap_or_default(),
            mirror_id: (!id.is_empty()).then(|| id.into()),
        }))
    }

    /// Whether someone has taken all of the account's rows out of a table since the last write.
    pub(crate) async fn was_emptied(&mut self, account: &Account) -> Result<bool, SqlError> {
        let select = format!(
            "SELECT COALESCE(filled, ''), {} FROM {CURSOR_TABLE} WHERE account = $1",
            *FILLED
        );
        let row = self
            .connection
            .query(&select, &[&account.to_string()])
            .await?
            .pop();
        Ok(row.is_some_and(|row| {
            let has_rows = |table| row[1].split_whitespace().any(|filled| filled == table);
            !row[0].split_whitespace().all(has_rows)
        }))
    }

    /// The ids of the account's first rows in a table.
    pub(crate) async fn ids(
        &mut self,
        account: &Account,
        table: &Table,
        limit: usize,
    ) -> Result<Vec<String>, SqlError> {
        let (table, account) = (table.name, account.to_string());
        let select =
            format!(r#"SELECT id FROM "{table}" WHERE account = $1 ORDER BY id LIMIT {limit}"#);
        Ok(self.connection.query(&select, &[&account]).await?.concat())
    }

    /// Makes the edits and moves the position, in one transaction. Returns `None`, having done
    /// neither, if the position is no longer `from`.
    pub(crate) async fn write(
        &mut self,
        account: &Account,
        from: Option<&Saved>,
        to: &Saved,
        edits: &[Edit],
    ) -> Result<Option<Counts>, SqlError> {
        self.begin().await?;
        // New rows would hide that a table has been emptied since the step was planned.
        let is_outdated = !edits.is_empty() && self.was_emptied(account).await?;
        let (account, mut counts) = (account.to_string(), None);
        if !is_outdated && self.move_position(&account, from, to).await? {
            let counts = counts.insert(Counts::default());
            for edit in edits {
                counts.removed += self.remove_rows(&account, edit).await?;
                counts.written += self.write_rows(edit).await?;
            }
            let note = format!(
                "UPDATE {CURSOR_TABLE} SET filled = {} WHERE account = $1",
                *FILLED
            );
            self.connection.execute(&note, &[&account]).await?;
            // An earlier release may have left traces of its erasures.
            let adopts = from.is_some_and(|from| from.mirror_id != to.mirror_id);
            if adopts || counts.removed > 0 || edits.iter().any(|edit| edit.erases) {
                self.connection.note_erasure().await?;
            }
        }
        self.connection.commit().await?;
        Ok(counts)
    }

    /// Deletes the account's rows and position, unless they have another id. Returns how many rows.
    pub(crate) async fn remove_account(
        &mut self,
        account: &Account,
        id: &MirrorId,
    ) -> Result<u64, SqlError> {
        let (account, id) = (account.to_string(), id.to_string());
        self.begin().await?;
        // Rows may have no position. Making one keeps other exports waiting until this is done.
        let insert = format!(
            "INSERT INTO {CURSOR_TABLE} (account, cursor, field_count) VALUES ($1, '', 0)
             ON CONFLICT DO NOTHING"
        );
        self.connection.execute(&insert, &[&account]).await?;
        let delete = format!(
            "DELETE FROM {CURSOR_TABLE} WHERE account = $1 AND COALESCE(mirror_id, '') IN ('', $2)"
        );
        let mut removed = 0;
        if self.connection.execute(&delete, &[&account, &id]).await? == 1 {
            for kind in Kind::ALL {
                let delete = format!(r#"DELETE FROM "{kind}" WHERE account = $1"#);
                removed += self.connection.execute(&delete, &[&account]).await?;
            }
        }
        if removed > 0 {
            self.connection.note_erasure().await?;
        }
        self.connection.commit().await?;
        Ok(removed)
    }

    /// Clears what erasures and removals have left in the database's files.
    pub(crate) async fn scrub(&mut self) -> Result<(), SqlError> {
        self.connection.scrub().await
    }

    pub(crate) async fn close(self) {
        self.connection.close().await;
    }

    /// Starts a transaction in which every table and column exists, and is closed to the web.
    async fn begin(&mut self) -> Result<(), SqlError> {
        let dialect = self.connection.dialect();
        self.connection.begin().await?;
        if self.is_ready().await? {
            return Ok(());
        }
        if let Some(lock) = dialect.lock_schema {
            self.connection.run(lock).await?;
        }
        // Whoever had the lock may have done all this.
        let missing = self.missing().await?;
        self.connection.run(&missing).await?;
        let protection = self.connection.missing_protection().await?;
        self.connection.run(&protection).await
    }

    async fn is_ready(&mut self) -> Result<bool, SqlError> {
        let is_complete = self.missing().await?.is_empty();
        Ok(is_complete && self.connection.missing_protection().await?.is_empty())
    }

    /// The statements that would create what is missing. Fails if a name is taken by a table that
    /// is not ours.
    async fn missing(&mut self) -> Result<String, SqlError> {
        let dialect = self.connection.dialect();
        let names = json!(Vec::from_iter(TABLES.iter().map(|table| table.name))).to_string();
        let found = (self.connection.query(dialect.list_columns, &[&names, MARK])).await?;
        let (mut statements, mut needs_copy) = (String::new(), false);
        for table in TABLES.iter() {
            let of_table = found.iter().filter(|row| row[0] == table.name);
            let present = Vec::from_iter(of_table.map(|row| row[1].as_str()));
            if present.contains(&"") {
                return Err(SqlError::NotOurs(table.name));
            }
            if present.is_empty() {
                statements += &table.create(dialect);
                needs_copy = true;
                continue;
            }
            for column in &table.columns {
                if !present.contains(&column.name) {
                    statements += &table.add_column(column, dialect);
                    needs_copy |= table.name != CURSOR_TABLE;
                }
            }
        }
        // Only a fresh copy fills a new table or column, and every account needs one.
        if needs_copy {
            statements += &format!("UPDATE {CURSOR_TABLE} SET field_count = 0");
        }
        Ok(statements)
    }

    async fn move_position(
        &mut self,
        account: &str,
        from: Option<&Saved>,
        to: &Saved,
    ) -> Result<bool, SqlError> {
        let (from_id, to_id) = (from.map(Saved::id_as_text), to.id_as_text());
        let mut parameters = vec![account, &to.cursor, &to.copying, &to_id];
        let field_count = to.field_count;
        let statement = match from.zip(from_id.as_deref()) {
            None => format!(
                "INSERT INTO {CURSOR_TABLE} (account, cursor, copying, mirror_id, field_count)
                 VALUES ($1, $2, NULLIF($3, ''), NULLIF($4, ''), {field_count})
                 ON CONFLICT DO NOTHING"
            ),
            Some((from, from_id)) => {
                parameters.extend([from.cursor.as_str(), &from.copying, from_id]);
                format!(
                    "UPDATE {CURSOR_TABLE}
                     SET cursor = $2, copying = NULLIF($3, ''), mirror_id = NULLIF($4, ''),
                         field_count = {field_count}
                     WHERE account = $1 AND cursor = $5 AND COALESCE(copying, '') = $6
                       AND COALESCE(mirror_id, '') = $7 AND field_count = {}",
                    from.field_count
                )
            }
        };
        Ok(self.connection.execute(&statement, &parameters).await? == 1)
    }

    async fn remove_rows(&mut self, account: &str, edit: &Edit) -> Result<u64, SqlError> {
        let members = self.connection.dialect().members;
        let (ids, test, bounds) = match &edit.extent {
            Extent::Changes { purged } if purged.is_empty() => return Ok(0),
            Extent::Changes { purged } => (json!(purged), format!("id IN ({members})"), vec![]),
            Extent::Page { after, last } => {
                let kept = edit.rows.iter().map(|row| row["id"].clone()).collect();
                let mut test = format!("id NOT IN ({members}) AND id > $3");
                let mut bounds = vec![after.as_str()];
                if let Some(last) = last {
                    test += " AND id <= $4";
                    bounds.push(last);
                }
                (kept, test, bounds)
            }
        };
        let (table, ids) = (edit.table.name, ids.to_string());
        let statement = format!(r#"DELETE FROM "{table}" WHERE account = $1 AND {test}"#);
        let parameters = [vec![account, &ids], bounds].concat();
        self.connection.execute(&statement, &parameters).await
    }

    async fn write_rows(&mut self, edit: &Edit) -> Result<u64, SqlError> {
        let Edit { table, rows, .. } = edit;
        if rows.is_empty() {
            return Ok(0);
        }
        let mut on_conflict = table.replace_on_conflict();
        if let Extent::Changes { .. } = edit.extent {
            on_conflict += &format!(r#" WHERE excluded.version > "{}".version"#, table.name);
        }
        self.connection.insert(table, rows, &on_conflict).await
    }
}
