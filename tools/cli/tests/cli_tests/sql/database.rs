//! A database of either sort, read the way that a user's own client would read it.

use std::path::PathBuf;
use std::process::Command;
use std::rc::Rc;

use mirror_model::{Kind, Time};
use mirror_sql::Address;
use rusqlite::types::ValueRef;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::server::Server;

pub(super) enum Database {
    Sqlite(TempDir),
    Postgres(Rc<Server>, &'static str),
}

impl Database {
    pub(super) fn sqlite() -> Self {
        Self::Sqlite(TempDir::new().unwrap())
    }

    pub(super) fn postgres() -> Self {
        Self::Postgres(Rc::new(Server::new()), "shop")
    }

    pub(super) fn both() -> [Self; 2] {
        [Self::sqlite(), Self::postgres()]
    }

    /// A second, empty database of the same sort.
    pub(super) fn another(&self) -> Self {
        let Self::Postgres(server, _) = self else {
            return Self::sqlite();
        };
        server.create_database("another");
        Self::Postgres(server.clone(), "another")
    }

    pub(super) fn server(&self) -> &Server {
        match self {
            Self::Postgres(server, _) => server,
            Self::Sqlite(_) => panic!("SQLite has no server"),
        }
    }

    pub(super) fn file(&self) -> Option<PathBuf> {
        match self {
            Self::Sqlite(dir) => Some(dir.path().join("shop.db")),
            Self::Postgres(..) => None,
        }
    }

    pub(super) fn url(&self) -> String {
        match self {
            Self::Sqlite(_) => format!("sqlite:{}", self.file().unwrap().display()),
            Self::Postgres(server, name) => server.url(name),
        }
    }

    pub(super) fn address(&self) -> Address {
        let url = self.url();
        // The developer's own libpq variables must not apply.
        match url.parse() {
            Ok(postgres) => Address::postgres(postgres, Default::default()),
            Err(_) => Address::parse(&url, false).unwrap(),
        }
    }

    /// Searches a SQLite file and its journals. Another process does it, since closing a file here
    /// would drop the locks of this process's connections.
    pub(super) fn files_hold(&self, text: &str) -> bool {
        let Self::Sqlite(dir) = self else {
            return false;
        };
        let mut grep = Command::new("grep");
        let status = grep.args(["-rqaF", text]).arg(dir.path()).status().unwrap();
        assert!(matches!(status.code(), Some(0 | 1)), "{status}");
        status.success()
    }

    pub(super) fn open_file(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.file().unwrap()).unwrap()
    }

    #[track_caller]
    pub(super) fn run(&self, statements: &str) {
        match self {
            Self::Sqlite(_) => self.open_file().execute_batch(statements).unwrap(),
            Self::Postgres(server, name) => drop(server.psql("owner", name, statements)),
        }
    }

    /// Each row is an object.
    #[track_caller]
    pub(super) fn rows(&self, query: &str) -> Vec<Value> {
        if let Self::Postgres(server, name) = self {
            let as_json = format!("SELECT COALESCE(json_agg(found), '[]') FROM ({query}) AS found");
            return serde_json::from_str(&server.psql("owner", name, &as_json)).unwrap();
        }
        let file = self.open_file();
        let mut statement = file.prepare(query).unwrap();
        let names = Vec::from_iter(statement.column_names().into_iter().map(str::to_owned));
        let rows = statement.query_map([], |row| {
            let cell = |name: &String| match row.get_ref_unwrap(name.as_str()) {
                ValueRef::Integer(integer) => json!(integer),
                ValueRef::Real(number) => json!(number),
                ValueRef::Text(text) => json!(str::from_utf8(text).unwrap()),
                ValueRef::Null | ValueRef::Blob(_) => Value::Null,
            };
            Ok(names.iter().map(|name| (name, cell(name))).collect())
        });
        rows.unwrap().map(Result::unwrap).collect()
    }

    #[track_caller]
    pub(super) fn value(&self, expression_and_rest: &str) -> Value {
        let row = self
            .rows(&format!("SELECT {expression_and_rest}"))
            .remove(0);
        row.as_object().unwrap().values().next().unwrap().clone()
    }

    /// The type of each column, as `{"table.column": type}`.
    pub(super) fn columns(&self) -> Value {
        let rows = self.rows(match self {
            Self::Sqlite(_) => {
                "SELECT t.name || '.' || c.name AS name, c.type || ' ' || c.pk AS type
                 FROM sqlite_schema t, pragma_table_info(t.name) c WHERE t.type = 'table'"
            }
            Self::Postgres(..) => {
                "SELECT table_name || '.' || column_name AS name, data_type AS type
                 FROM information_schema.columns WHERE table_schema = 'public'"
            }
        });
        let pair = |row: &Value| {
            (
                row["name"].as_str().unwrap().to_owned(),
                row["type"].clone(),
            )
        };
        rows.iter().map(pair).collect()
    }

    /// Checks every cell of the default account against the records, as the CLI prints them.
    #[track_caller]
    pub(super) fn assert_holds(&self, records: &[Value]) {
        for kind in Kind::ALL {
            let rows = self.rows(&format!("SELECT * FROM {kind} WHERE account = 'default'"));
            let of_kind = Vec::from_iter(records.iter().filter(|one| one["kind"] == kind.name()));
            assert_eq!(rows.len(), of_kind.len(), "rows of {kind}");
            for record in of_kind {
                let row = rows.iter().find(|row| row["id"] == record["id"]);
                let row = row.unwrap_or_else(|| panic!("{kind} lacks {}", record["id"]));
                let state = kind
                    .fields()
                    .iter()
                    .map(|name| (*name, &record["state"][name]));
                let rest = ["location_id", "version", "deleted", "updated_at"];
                for (name, value) in state.chain(rest.map(|name| (name, &record[name]))) {
                    let is_no_rating = name.ends_with("average_rating") && value == 0;
                    let value = if is_no_rating { &Value::Null } else { value };
                    assert!(is_same(&row[name], value), "{name} of {row} is not {value}");
                }
            }
        }
    }
}

/// SQLite has no flags and no JSON, and Postgres writes its times in its own way.
fn is_same(cell: &Value, value: &Value) -> bool {
    match (cell, value) {
        (Value::Number(cell), Value::Number(number)) => cell.as_f64() == number.as_f64(),
        (Value::Number(_), Value::Bool(flag)) => *cell == u8::from(*flag),
        (Value::String(cell), Value::String(text)) if cell.ends_with("+00:00") => {
            cell.parse::<Time>() == text.parse()
        }
        (Value::String(cell), Value::Array(_) | Value::Object(_)) => {
            serde_json::from_str::<Value>(cell).is_ok_and(|cell| cell == *value)
        }
        _ => cell == value,
    }
}
