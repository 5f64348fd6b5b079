//! The tables and their columns, which come from the model's kinds and fields.
//!
//! Users' queries depend on these names and types, and `tests/frozen/format-1/sql` holds them still.

use std::sync::LazyLock;

use mirror_model::{FieldType, Kind};

use crate::dialect::Dialect;

/// Has a row for each account: see `position`.
pub(crate) const CURSOR_TABLE: &str = "mirror_cursor";

/// The name of a constraint on each table that was created here. It is part of the table, so it
/// survives a dump and a restore, and does not pass to another table that takes the name.
pub(crate) const MARK: &str = "made_by_listings_mirror";

pub(crate) struct Table {
    pub(crate) name: &'static str,
    /// The columns of the primary key come first.
    pub(crate) columns: Vec<Column>,
    key_length: usize,
}

pub(crate) struct Column {
    pub(crate) name: &'static str,
    pub(crate) field_type: FieldType,
    is_required: bool,
}

/// A table for each kind, in the order of [`Kind::ALL`], and then the cursor's.
pub(crate) static TABLES: LazyLock<Vec<Table>> = LazyLock::new(|| {
    let of_kinds = Kind::ALL.iter().copied().map(Table::for_records);
    of_kinds.chain([Table::for_cursors()]).collect()
});

/// Fields are only ever added, so of two versions the one with more is the newer.
pub(crate) fn field_count() -> usize {
    Kind::ALL.iter().map(|kind| kind.fields().len()).sum()
}

impl Table {
    pub(crate) fn of(kind: Kind) -> &'static Self {
        &TABLES[kind as usize]
    }

    fn for_records(kind: Kind) -> Self {
        let mut columns = vec![
            Column::required("account", FieldType::Text),
            Column::required("id", FieldType::Id),
            Column::optional("location_id", FieldType::Id),
            Column::required("version", FieldType::Integer),
            Column::required("deleted", FieldType::Flag),
            Column::required("updated_at", FieldType::Time),
        ];
        for name in kind.fields() {
            let field_type = kind.field_type(name).unwrap_or(FieldType::Text);
            columns.push(Column::optional(name, field_type));
        }
        Self {
            name: kind.name(),
            columns,
            key_length: 2,
        }
    }

    fn for_cursors() -> Self {
        Self {
            name: CURSOR_TABLE,
            columns: vec![
                Column::required("account", FieldType::Text),
                Column::required("cursor", FieldType::Text),
                Column::optional("copying", FieldType::Text),
                Column::required("field_count", FieldType::Integer),
                Column::optional("mirror_id", FieldType::Text),
                Column::optional("filled", FieldType::Text),
            ],
            key_length: 1,
        }
    }

    pub(crate) fn create(&self, dialect: &Dialect) -> String {
        format!(
            r#"CREATE TABLE "{}" ({}, PRIMARY KEY ({}), CONSTRAINT {MARK} CHECK (account <> ''));"#,
            self.name,
            self.list(|column| column.definition(dialect)),
            self.key(),
        )
    }

    pub(crate) fn add_column(&self, column: &Column, dialect: &Dialect) -> String {
        let definition = column.definition(dialect);
        format!(r#"ALTER TABLE "{}" ADD COLUMN {definition};"#, self.name)
    }

    /// The start of an `INSERT` into every column.
    pub(crate) fn insert_into(&self) -> String {
        let names = self.list(Column::quoted);
        format!(r#"INSERT INTO "{}" ({names})"#, self.name)
    }

    /// The clause that makes an `INSERT` replace the row with the same key.
    pub(crate) fn replace_on_conflict(&self) -> String {
        let assign = |column: &Column| format!("{0} = excluded.{0}", column.quoted());
        let assignments = separated(&self.columns[self.key_length..], assign);
        format!("ON CONFLICT ({}) DO UPDATE SET {assignments}", self.key())
    }

    /// Something for each column, separated by commas.
    pub(crate) fn list(&self, each: impl Fn(&Column) -> String) -> String {
        separated(&self.columns, each)
    }

    fn key(&self) -> String {
        separated(&self.columns[..self.key_length], Column::quoted)
    }
}

fn separated(columns: &[Column], each: impl Fn(&Column) -> String) -> String {
    Vec::from_iter(columns.iter().map(each)).join(", ")
}

impl Column {
    fn optional(name: &'static str, field_type: FieldType) -> Self {
        Self {
            name,
            field_type,
            is_required: false,
        }
    }

    fn required(name: &'static str, field_type: FieldType) -> Self {
        Self {
            is_required: true,
            ..Self::optional(name, field_type)
        }
    }

    pub(crate) fn quoted(&self) -> String {
        format!(r#""{}""#, self.name)
    }

    pub(crate) fn with_type(&self, dialect: &Dialect) -> String {
        format!("{} {}", self.quoted(), (dialect.type_name)(self.field_type))
    }

    fn definition(&self, dialect: &Dialect) -> String {
        let mut definition = self.with_type(dialect);
        if self.field_type == FieldType::Id {
            definition += dialect.byte_order;
        }
        if self.is_required {
            definition += " NOT NULL";
        }
        definition
    }
}
