//! What SQLite and Postgres do differently. All other SQL is shared, and is in `tables`.

use async_trait::async_trait;

use crate::dialect::Dialect;
use crate::error::SqlError;
use crate::row::Row;
use crate::schema::Table;

/// Parameters are written `$1`, `$2` and so on. They are all text, and so is each result.
#[async_trait]
pub(crate) trait Connection: Send {
    fn dialect(&self) -> &'static Dialect;

    /// Starts a transaction that is going to write.
    async fn begin(&mut self) -> Result<(), SqlError>;

    async fn commit(&mut self) -> Result<(), SqlError>;

    /// Runs any number of statements that have no parameters.
    async fn run(&mut self, statements: &str) -> Result<(), SqlError>;

    /// Returns how many rows it changed.
    async fn execute(&mut self, statement: &str, parameters: &[&str]) -> Result<u64, SqlError>;

    async fn query(
        &mut self,
        statement: &str,
        parameters: &[&str],
    ) -> Result<Vec<Vec<String>>, SqlError>;

    /// Inserts the rows under this `ON CONFLICT` clause, and returns how many it wrote.
    async fn insert(
        &mut self,
        table: &Table,
        rows: &[Row],
        on_conflict: &str,
    ) -> Result<u64, SqlError>;

    /// The statements that would close our tables to anyone on the web. Empty if they are closed.
    async fn missing_protection(&mut self) -> Result<String, SqlError> {
        Ok(String::new())
    }

    /// Notes, in the open transaction, that it takes out text of which no trace may stay.
    async fn note_erasure(&mut self) -> Result<(), SqlError> {
        Ok(())
    }

    /// Clears the traces of every erasure that has been noted, as far as a client can.
    async fn scrub(&mut self) -> Result<(), SqlError> {
        Ok(())
    }

    /// Ends the session politely. A transaction that is still open is rolled back.
    async fn close(self: Box<Self>) {}
}
