//! A Postgres server.
//!
//! A step's rows go as one JSON parameter, so it takes a few round trips however many there are.
//! No statement is prepared and no setting outlives its transaction, so a pooler may sit between.

mod environment;
mod exposure;
mod failure;
mod tls;
mod url;

use std::time::Duration;

use async_trait::async_trait;
use mirror_model::FieldType;
use serde_json::json;
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_postgres::Client;
use tokio_postgres::config::SslMode;
use tokio_postgres::types::{ToSql, Type};

use crate::connection::Connection;
use crate::dialect::Dialect;
use crate::error::SqlError;
use crate::row::Row;
use crate::schema::{MARK, TABLES, Table};
pub use tls::TlsFiles;
pub use url::PostgresUrl;

/// For connecting, and for each statement.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(20);
const GOODBYE_TIMEOUT: Duration = Duration::from_secs(1);

/// The server gives up on a lock before we give up on it, so that the error names the cause. It
/// also frees the locks of an export that vanished without closing its connection.
const BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED;
    SET LOCAL lock_timeout = '15s';
    SET LOCAL idle_in_transaction_session_timeout = '60s'";

static DIALECT: Dialect = Dialect {
    lock_schema: Some("SELECT pg_advisory_xact_lock(hashtext('listings-mirror'))"),
    list_columns: "
        SELECT object.relname::text, COALESCE(field.attname::text, '')
        FROM pg_class AS object
        JOIN pg_namespace AS place ON place.oid = object.relnamespace
        LEFT JOIN pg_constraint AS mark ON mark.conrelid = object.oid AND mark.conname = $2
        LEFT JOIN pg_attribute AS field ON field.attrelid = mark.conrelid AND field.attnum > 0
        WHERE place.nspname = current_schema()
          AND object.relname = ANY (ARRAY(SELECT jsonb_array_elements_text($1::jsonb)::name))",
    members: "SELECT jsonb_array_elements_text($2::jsonb)",
    type_name: |field_type| match field_type {
        FieldType::Integer => "bigint",
        FieldType::Number => "double precision",
        FieldType::Flag => "boolean",
        FieldType::Time => "timestamptz",
        FieldType::Date => "date",
        FieldType::Json => "jsonb",
        FieldType::Text | FieldType::Id => "text",
    },
    byte_order: r#" COLLATE "C""#,
};

pub(crate) struct Postgres {
    client: Client,
    /// Holds the task that reads and writes the socket, and ends it when dropped.
    socket: JoinSet<Result<(), tokio_postgres::Error>>,
    search_path: Option<String>,
    is_in_transaction: bool,
}

impl Postgres {
    pub(crate) async fn connect(url: &PostgresUrl, files: &TlsFiles) -> Result<Self, SqlError> {
        let tls = tls::connector(url.tls_mode, files)?;
        let attempt = async |mode: SslMode| {
            let mut config = url.config.clone();
            let (client, connection) = config.ssl_mode(mode).connect(tls.clone()).await?;
            let mut socket = JoinSet::new();
            socket.spawn(connection);
            Ok(Self {
                client,
                socket,
                search_path: url.search_path.clone(),
                is_in_transaction: false,
            })
        };
        let (first, second) = url.attempts();
        let mut postgres = answered(async {
            match (attempt(first).await, second) {
                (Err(error), Some(second)) if failure::is_about_encryption(&error) => {
                    // If both fail, the encrypted attempt has the more telling error.
                    let is_first_better = second == SslMode::Disable;
                    (attempt(second).await)
                        .map_err(|later| if is_first_better { error } else { later })
                }
                (connected, _) => connected,
            }
        })
        .await?;
        postgres.check_encoding().await?;
        postgres.check_schema().await?;
        Ok(postgres)
    }

    async fn check_schema(&mut self) -> Result<(), SqlError> {
        let rows = self
            .query("SELECT COALESCE(current_schema()::text, '')", &[])
            .await?;
        match &self.search_path {
            Some(path) if rows.concat().concat().is_empty() => Err(SqlError::Refused(format!(
                "it has no schema {path} that this user may use: create it, or grant USAGE and CREATE on it"
            ))),
            _ => Ok(()),
        }
    }

    /// In any other encoding, the first review with an emoji would stop the export for good.
    async fn check_encoding(&mut self) -> Result<(), SqlError> {
        let rows = self.query("SHOW server_encoding", &[]).await?;
        match rows.concat().concat().as_str() {
            "UTF8" | "SQL_ASCII" => Ok(()),
            other => Err(SqlError::Refused(format!(
                "its encoding is {other}, which cannot hold every review: create one with ENCODING 'UTF8'"
            ))),
        }
    }
}

async fn answered<T>(
    request: impl Future<Output = Result<T, tokio_postgres::Error>>,
) -> Result<T, SqlError> {
    match timeout(ANSWER_TIMEOUT, request).await {
        Ok(answer) => answer.map_err(|error| failure::describe(&error)),
        Err(_) => Err(SqlError::Unavailable(format!(
            "it did not answer within {} s",
            ANSWER_TIMEOUT.as_secs()
        ))),
    }
}

fn as_text<'a>(parameters: &'a [&str]) -> Vec<(&'a (dyn ToSql + Sync), Type)> {
    let typed = |text| (text as &(dyn ToSql + Sync), Type::TEXT);
    parameters.iter().map(typed).collect()
}

#[async_trait]
impl Connection for Postgres {
    fn dialect(&self) -> &'static Dialect {
        &DIALECT
    }

    async fn begin(&mut self) -> Result<(), SqlError> {
        self.run(BEGIN).await?;
        self.is_in_transaction = true;
        if let Some(path) = self.search_path.clone() {
            self.execute("SELECT set_config('search_path', $1, true)", &[&path])
                .await?;
        }
        Ok(())
    }

    async fn commit(&mut self) -> Result<(), SqlError> {
        self.is_in_transaction = false;
        self.run("COMMIT").await
    }

    async fn run(&mut self, statements: &str) -> Result<(), SqlError> {
        answered(self.client.batch_execute(statements)).await
    }

    async fn execute(&mut self, statement: &str, parameters: &[&str]) -> Result<u64, SqlError> {
        answered(self.client.execute_typed(statement, &as_text(parameters))).await
    }

    async fn query(
        &mut self,
        statement: &str,
        parameters: &[&str],
    ) -> Result<Vec<Vec<String>>, SqlError> {
        let needs_transaction = self.search_path.is_some() && !self.is_in_transaction;
        if needs_transaction {
            self.begin().await?;
        }
        let rows = answered(self.client.query_typed(statement, &as_text(parameters))).await?;
        if needs_transaction {
            self.commit().await?;
        }
        let cells = |row: &tokio_postgres::Row| (0..row.len()).map(|at| row.try_get(at)).collect();
        let rows: Result<_, _> = rows.iter().map(cells).collect();
        rows.map_err(|error| failure::describe(&error))
    }

    async fn insert(
        &mut self,
        table: &Table,
        rows: &[Row],
        on_conflict: &str,
    ) -> Result<u64, SqlError> {
        let statement = format!(
            "{} SELECT * FROM jsonb_to_recordset($1::jsonb) AS given ({}) {on_conflict}",
            table.insert_into(),
            table.list(|column| column.with_type(&DIALECT)),
        );
        self.execute(&statement, &[&json!(rows).to_string()]).await
    }

    async fn missing_protection(&mut self) -> Result<String, SqlError> {
        let exposed = self.query(exposure::LIST_EXPOSED, &[MARK]).await?.concat();
        let names = TABLES.iter().map(|table| table.name);
        let names = names.filter(|name| exposed.iter().any(|found| found == name));
        Ok(names.map(exposure::protect).collect())
    }

    async fn close(self: Box<Self>) {
        let Self {
            client, mut socket, ..
        } = *self;
        // Once its client is gone, the task tells the server so and ends.
        drop(client);
        let _ = timeout(GOODBYE_TIMEOUT, socket.join_next()).await;
    }
}
