//! The SQL that SQLite and Postgres spell differently.

use mirror_model::FieldType;

pub(crate) struct Dialect {
    /// Keeps others from changing the schema until the transaction ends, if beginning one does not.
    pub(crate) lock_schema: Option<&'static str>,
    /// Gives the table and column names of each table in the JSON list `$1`. Whatever has such a
    /// name and lacks the constraint `$2` gives one row, with an empty column name.
    pub(crate) list_columns: &'static str,
    /// Selects the members of the JSON list of texts in `$2`.
    pub(crate) members: &'static str,
    pub(crate) type_name: fn(FieldType) -> &'static str,
    /// Follows the type of an id, so that ids are in the store's order: that of their bytes.
    pub(crate) byte_order: &'static str,
}
