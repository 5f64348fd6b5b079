//! Which database to write to, as the user names it.

use mirror_model::InvalidInput;

use crate::connection::Connection;
use crate::error::SqlError;
use crate::postgres::{Postgres, PostgresUrl, TlsFiles};
#[cfg(feature = "sqlite")]
use crate::sqlite::{self, Sqlite};

/// It has no `Debug` and no `Display`, since it may hold a password.
pub struct Address(Database);

enum Database {
    #[cfg(feature = "sqlite")]
    Sqlite(std::path::PathBuf),
    Postgres(Box<PostgresUrl>, TlsFiles),
}

impl Address {
    /// Reads a command's `sqlite:FILE` or `postgres://…`, with libpq's variables and the certificates
    /// that they or the URL name. `allow_http` lets it be unencrypted beyond this machine.
    pub fn parse(text: &str, allow_http: bool) -> Result<Self, InvalidInput> {
        #[cfg(feature = "sqlite")]
        if let Some((scheme, file)) = text.trim().split_once(':')
            && ["sqlite", "sqlite3"].contains(&scheme.to_lowercase().as_str())
        {
            return Ok(Self(Database::Sqlite(sqlite::parse_path(file)?)));
        }
        if !PostgresUrl::is_meant_by(text) {
            return Err(InvalidInput(
                "write the database as sqlite:FILE or postgres://USER:PASSWORD@HOST/DATABASE"
                    .into(),
            ));
        }
        let url = PostgresUrl::with_environment(text)?;
        if url.is_exposed() && !allow_http {
            return Err(InvalidInput(format!(
                "the URL could send the password and the records unencrypted: {}, or add --allow-http",
                PostgresUrl::HOW_TO_ENCRYPT
            )));
        }
        let files = url.read_tls_files()?;
        Ok(Self::postgres(url, files))
    }

    /// Puts the tables in a schema of the user's choice, if there is one.
    pub fn in_schema(mut self, name: Option<&str>) -> Result<Self, InvalidInput> {
        match (&mut self.0, name) {
            (_, None) => {}
            (Database::Postgres(url, _), Some(name)) => url.use_schema(name),
            #[cfg(feature = "sqlite")]
            (Database::Sqlite(_), Some(_)) => {
                return Err(InvalidInput(
                    "SQLite has no schemas: leave --schema out".into(),
                ));
            }
        }
        Ok(self)
    }

    /// For a URL whose files were read earlier, perhaps on another machine.
    pub fn postgres(url: PostgresUrl, files: TlsFiles) -> Self {
        Self(Database::Postgres(Box::new(url), files))
    }

    pub(crate) async fn connect(&self) -> Result<Box<dyn Connection>, SqlError> {
        Ok(match &self.0 {
            #[cfg(feature = "sqlite")]
            Database::Sqlite(path) => Box::new(Sqlite::open(path)?),
            Database::Postgres(url, files) => Box::new(Postgres::connect(url, files).await?),
        })
    }
}
