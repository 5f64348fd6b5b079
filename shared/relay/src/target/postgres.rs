//! The database in which a `postgres` destination keeps its tables.

use mirror_model::InvalidInput;
use mirror_sql::{Address, PostgresUrl, TlsFiles};

use crate::hidden::Hidden;
use crate::public;
use crate::setup_error::{Fault, Field, SetupError, bad_url};

/// Every look for work reads every destination, and so its files.
const MOST_TLS_KIB: usize = 32;

pub(crate) struct Database<'a> {
    pub(crate) url: &'a Hidden,
    pub(crate) tls_files: &'a TlsFiles,
    pub(crate) public_only: bool,
    pub(crate) schema: Option<&'a str>,
}

impl Database<'_> {
    fn url(&self) -> Result<PostgresUrl, SetupError> {
        self.url.expose().parse().map_err(bad_url)
    }

    pub(super) fn check(&self, allow_http: bool) -> Result<(), SetupError> {
        if self.url()?.is_exposed() && !allow_http {
            return Err(Field::Url.has(Fault::Unencrypted(PostgresUrl::HOW_TO_ENCRYPT)));
        }
        Ok(())
    }

    pub(super) fn hosts(&self) -> Option<Vec<String>> {
        self.url().ok()?.hosts()
    }

    pub(crate) fn read_tls_files(&self) -> Result<TlsFiles, SetupError> {
        let files = self.url()?.read_tls_files().map_err(bad_url)?;
        if files.len() > MOST_TLS_KIB * 1024 {
            return Err(Field::Url.invalid(format!(
                "its certificates are over {MOST_TLS_KIB} KiB: name a file with only your server's authority, such as its region's"
            )));
        }
        Ok(files)
    }

    pub(crate) fn check_tls_files(&self) -> Result<(), SetupError> {
        self.url()?.check_tls_files(self.tls_files).map_err(bad_url)
    }

    /// Refuses a URL that would use this machine's files or login.
    pub(crate) fn check_borrows_nothing(&self) -> Result<(), SetupError> {
        let url = self.url()?;
        if url.names_files() {
            return Err(Field::Url.invalid(
                "it names a certificate file, which the console cannot read: use `sslrootcert=system`, or add it with `listings-mirror destination add`",
            ));
        }
        if url.borrows_login() {
            return Err(Field::Url.invalid(
                "it would log in as the mirror's own process: give it a user and a host name, or add it with `listings-mirror destination add`",
            ));
        }
        Ok(())
    }

    pub(crate) async fn address(&self) -> Result<Address, InvalidInput> {
        let mut url: PostgresUrl = self.url.expose().parse()?;
        if self.public_only {
            public::check_hosts(url.hosts()).await?;
            for host in url.hosts_to_look_up() {
                url.connect_next_host_at(public::address_of(&host).await?);
            }
        }
        Address::postgres(url, self.tls_files.clone()).in_schema(self.schema)
    }
}
