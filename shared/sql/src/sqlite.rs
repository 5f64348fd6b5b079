//! A SQLite file.
//!
//! Its calls block the thread. Only `export --to` uses it, and that has nothing else to do meanwhile.

use std::path::{Path, PathBuf};
use std::time::Duration;

use async_trait::async_trait;
use mirror_model::{FieldType, InvalidInput};
use rusqlite::types::{ToSqlOutput, ValueRef};
use rusqlite::{ErrorCode, Statement, params_from_iter};
use serde_json::Value;

use crate::connection::Connection;
use crate::dialect::Dialect;
use crate::error::SqlError;
use crate::row::Row;
use crate::schema::Table;

/// How long to wait for someone else's query or write to end.
const BUSY_TIMEOUT: Duration = Duration::from_secs(20);

/// Has a row for each erasure whose traces are still to be cleared, and exists only until they are.
/// So an export that is killed in between leaves that work to the next.
const ERASURES: &str = "mirror_erasures_to_vacuum";

const BEGIN: &str = "BEGIN IMMEDIATE";

static DIALECT: Dialect = Dialect {
    lock_schema: None,
    // Names are the same in any letter case, and views and indexes share them with tables.
    list_columns: "
        SELECT lower(object.name), lower(COALESCE(field.name, ''))
        FROM sqlite_schema AS object
        LEFT JOIN pragma_table_info(
            CASE WHEN object.type = 'table' AND instr(object.sql, $2) THEN object.name END
        ) AS field
        WHERE object.type <> 'trigger' AND lower(object.name) IN (SELECT value FROM json_each($1))",
    members: "SELECT value FROM json_each($2)",
    type_name: |field_type| match field_type {
        FieldType::Integer | FieldType::Flag => "INTEGER",
        FieldType::Number => "REAL",
        _ => "TEXT",
    },
    byte_order: "",
};

/// Reads what follows `sqlite:`.
pub(crate) fn parse_path(text: &str) -> Result<PathBuf, InvalidInput> {
    let text = text.strip_prefix("//").unwrap_or(text).trim_start();
    // A shell leaves `~` alone in the middle of a word.
    let path = match (text.strip_prefix("~/"), std::env::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => text.into(),
    };
    // SQLite gives a special meaning to some relative names, such as `:memory:`.
    std::path::absolute(path)
        .map_err(|_| InvalidInput("name a file after sqlite:, as in sqlite:mirror.db".into()))
}

pub(crate) struct Sqlite(rusqlite::Connection);

impl Sqlite {
    pub(crate) fn open(path: &Path) -> Result<Self, SqlError> {
        let connection = rusqlite::Connection::open(path).map_err(|_| {
            InvalidInput(format!(
                "{} cannot be opened: name a file in a directory that exists and may be written to",
                path.display()
            ))
        })?;
        connection.busy_timeout(BUSY_TIMEOUT)?;
        // This overwrites most erased text at once, and `scrub` sees to the rest.
        connection.pragma_update(None, "secure_delete", true)?;
        Ok(Self(connection))
    }

    fn empty_log(&self) -> Result<(), SqlError> {
        let checkpoint = "PRAGMA wal_checkpoint(TRUNCATE)";
        let is_blocked: bool = self.0.query_row(checkpoint, [], |row| row.get(0))?;
        if is_blocked {
            let cause = "another program's query keeps erased text in the -wal file";
            return Err(SqlError::Unavailable(cause.into()));
        }
        Ok(())
    }

    fn noted_erasures(&self) -> rusqlite::Result<i64> {
        if !self.0.table_exists(None, ERASURES)? {
            return Ok(0);
        }
        let count = format!("SELECT COUNT(*) FROM {ERASURES}");
        self.0.query_row(&count, [], |row| row.get(0))
    }

    /// SQLite numbers `$1` by where it first appears, and `?1` by its digit.
    fn prepare(&self, statement: &str) -> rusqlite::Result<Statement<'_>> {
        self.0.prepare(&statement.replace('$', "?"))
    }
}

#[async_trait]
impl Connection for Sqlite {
    fn dialect(&self) -> &'static Dialect {
        &DIALECT
    }

    async fn begin(&mut self) -> Result<(), SqlError> {
        self.run(BEGIN).await
    }

    async fn commit(&mut self) -> Result<(), SqlError> {
        self.run("COMMIT").await
    }

    async fn run(&mut self, statements: &str) -> Result<(), SqlError> {
        Ok(self.0.execute_batch(statements)?)
    }

    async fn execute(&mut self, statement: &str, parameters: &[&str]) -> Result<u64, SqlError> {
        let mut statement = self.prepare(statement)?;
        Ok(statement.execute(params_from_iter(parameters))? as u64)
    }

    async fn query(
        &mut self,
        statement: &str,
        parameters: &[&str],
    ) -> Result<Vec<Vec<String>>, SqlError> {
        let mut statement = self.prepare(statement)?;
        let width = statement.column_count();
        let rows = statement.query_map(params_from_iter(parameters), |row| {
            (0..width).map(|index| row.get(index)).collect()
        })?;
        Ok(rows.collect::<Result<_, _>>()?)
    }

    async fn insert(
        &mut self,
        table: &Table,
        rows: &[Row],
        on_conflict: &str,
    ) -> Result<u64, SqlError> {
        let (insert, values) = (table.insert_into(), table.list(|_| "?".into()));
        let mut statement = self.prepare(&format!("{insert} VALUES ({values}) {on_conflict}"))?;
        let mut written = 0;
        for row in rows {
            let columns = table.columns.iter();
            let cells = columns.map(|column| cell(row.get(column.name), column.field_type));
            written += statement.execute(params_from_iter(cells))? as u64;
        }
        Ok(written)
    }

    async fn note_erasure(&mut self) -> Result<(), SqlError> {
        Ok(self.0.execute_batch(&format!(
            "CREATE TABLE IF NOT EXISTS {ERASURES} (noted); INSERT INTO {ERASURES} VALUES (1)"
        ))?)
    }

    /// Old copies of a row stay in the unused parts of pages, above all after another program's
    /// writes, and in the `-wal` file if there is one. Only writing the file anew removes them.
    async fn scrub(&mut self) -> Result<(), SqlError> {
        let noted = self.noted_erasures()?;
        if noted == 0 {
            return Ok(());
        }
        // While a query holds the log, each attempt's VACUUM would add the whole database to it.
        self.empty_log()?;
        self.0.execute_batch("VACUUM")?;
        self.empty_log()?;
        self.0.execute_batch(BEGIN)?;
        // Another export may have noted one meanwhile.
        if self.noted_erasures()? == noted {
            self.0.execute_batch(&format!("DROP TABLE {ERASURES}"))?;
        }
        Ok(self.0.execute_batch("COMMIT")?)
    }
}

fn cell(value: Option<&Value>, field_type: FieldType) -> ToSqlOutput<'_> {
    match value {
        None | Some(Value::Null) => ToSqlOutput::Borrowed(ValueRef::Null),
        Some(Value::String(text)) if field_type != FieldType::Json => text.as_str().into(),
        Some(Value::Bool(flag)) if field_type == FieldType::Flag => (*flag).into(),
        Some(value) => match (field_type, value.as_i64(), value.as_f64()) {
            (FieldType::Integer, Some(integer), _) => integer.into(),
            (FieldType::Number, _, Some(number)) => number.into(),
            _ => value.to_string().into(),
        },
    }
}

impl From<rusqlite::Error> for SqlError {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => {
                Self::Unavailable("another program keeps the file locked".into())
            }
            Some(ErrorCode::DiskFull) => Self::Unavailable(error.to_string()),
            _ => Self::Refused(error.to_string()),
        }
    }
}
