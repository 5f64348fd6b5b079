//! libpq's variables and password file, which fill in what a command's URL leaves out.
//!
//! A destination's URL is read without them, since they would be those of the relay's machine.

use std::path::PathBuf;

use tokio_postgres::Config;
use tokio_postgres::config::Host;

/// Each parameter of a URL, and the variable that stands in for it.
const VARIABLES: [(&str, &str); 17] = [
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("port", "PGPORT"),
    ("dbname", "PGDATABASE"),
    ("user", "PGUSER"),
    ("password", "PGPASSWORD"),
    ("options", "PGOPTIONS"),
    ("application_name", "PGAPPNAME"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("target_session_attrs", "PGTARGETSESSIONATTRS"),
    ("load_balance_hosts", "PGLOADBALANCEHOSTS"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("sslnegotiation", "PGSSLNEGOTIATION"),
    ("sslmode", "PGSSLMODE"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
];

/// A variable that is set.
pub(super) struct Variable {
    pub(super) name: &'static str,
    pub(super) parameter: &'static str,
    pub(super) value: String,
}

pub(super) fn variables() -> Vec<Variable> {
    let read = |(parameter, name)| {
        Some(Variable {
            name,
            parameter,
            value: variable(name)?,
        })
    };
    VARIABLES.into_iter().filter_map(read).collect()
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|it| !it.trim().is_empty())
}

/// The password that `PGPASSFILE` or `~/.pgpass` has for the first host.
pub(super) fn saved_password(config: &Config) -> Option<String> {
    let usual = || Some(std::env::home_dir()?.join(".pgpass"));
    let path = variable("PGPASSFILE").map(PathBuf::from).or_else(usual)?;
    let host = match config.get_hosts().first() {
        Some(Host::Tcp(name)) => name.clone(),
        #[cfg(unix)]
        Some(Host::Unix(_)) => "localhost".into(),
        None => config.get_hostaddrs().first()?.to_string(),
    };
    let port = config.get_ports().first().unwrap_or(&5432).to_string();
    let user = (config.get_user().map(str::to_owned)).or_else(|| variable("USER"))?;
    let database = config.get_dbname().unwrap_or(&user);
    let wanted = [&host, &port, database, &user];

    let text = std::fs::read_to_string(path).ok()?;
    let mut entries = text.lines().map(fields_of);
    let entry = entries.find(|fields| {
        let mut pairs = fields.iter().zip(wanted);
        fields.len() > wanted.len() && pairs.all(|(field, value)| field == "*" || field == value)
    })?;
    entry.into_iter().nth(wanted.len())
}

/// Splits `host:port:database:user:password`, in which a backslash escapes the next character.
fn fields_of(line: &str) -> Vec<String> {
    let (mut fields, mut field) = (Vec::new(), String::new());
    let mut characters = line.chars();
    while let Some(character) = characters.next() {
        match character {
            ':' => fields.push(std::mem::take(&mut field)),
            '\\' => field.extend(characters.next()),
            _ => field.push(character),
        }
    }
    fields.push(field);
    fields
}
