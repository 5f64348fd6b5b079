//! A table's keys and indexes, for the tables that can be packed and have fast paths.

use dynoxide::TableMetadata;
use dynoxide::types::{
    AttributeDefinition, GlobalSecondaryIndex, KeySchemaElement, KeyType, ProjectionType,
    ScalarAttributeType,
};

pub(super) struct Shape {
    pub name: String,
    pub keys: KeyNames,
    pub indexes: Vec<Index>,
    /// Whether it has a stream, which is then one of new images.
    pub has_stream: bool,
}

pub(super) struct Index {
    /// The engine's name for it in SQLite.
    pub table: String,
    pub keys: KeyNames,
    /// The attributes that it shows, keys included.
    pub projected: Vec<String>,
}

/// The partition key's name, and the sort key's.
pub(super) type KeyNames = [String; 2];

impl Shape {
    /// `None` unless the table is like the mirror's own: every key is a pair of strings, and every
    /// index is global and names what it projects.
    pub(super) fn of(table: &TableMetadata) -> Option<Self> {
        let definitions: Vec<AttributeDefinition> =
            serde_json::from_str(&table.attribute_definitions).ok()?;
        let is_text = |it: &AttributeDefinition| it.attribute_type == ScalarAttributeType::S;
        let streams_new_images = table.stream_view_type.as_deref() == Some("NEW_IMAGE");
        if !definitions.iter().all(is_text)
            || table.lsi_definitions.is_some()
            || table.vector_index_definitions.is_some()
            || (table.stream_enabled && !streams_new_images)
        {
            return None;
        }
        let keys = key_names(serde_json::from_str(&table.key_schema).ok()?)?;
        let indexes: Vec<GlobalSecondaryIndex> =
            serde_json::from_str(table.gsi_definitions.as_deref().unwrap_or("[]")).ok()?;
        let indexes = indexes.into_iter();
        let indexes = indexes.map(|index| Index::of(index, &table.table_name, &keys));
        Some(Self {
            name: table.table_name.clone(),
            indexes: indexes.collect::<Option<_>>()?,
            keys,
            has_stream: table.stream_enabled,
        })
    }
}

impl Index {
    fn of(index: GlobalSecondaryIndex, table: &str, table_keys: &KeyNames) -> Option<Self> {
        let mut projected = match index.projection.projection_type? {
            ProjectionType::ALL => return None,
            ProjectionType::KEYS_ONLY => Vec::new(),
            ProjectionType::INCLUDE => index.projection.non_key_attributes?,
        };
        let keys = key_names(index.key_schema)?;
        projected.extend(keys.iter().chain(table_keys).cloned());
        Some(Self {
            table: format!("{table}::gsi::{}", index.index_name),
            keys,
            projected,
        })
    }
}

fn key_names(schema: Vec<KeySchemaElement>) -> Option<KeyNames> {
    let [partition, sort] = <[_; 2]>::try_from(schema).ok()?;
    (partition.key_type == KeyType::HASH && sort.key_type == KeyType::RANGE)
        .then_some([partition.attribute_name, sort.attribute_name])
}

/// A name as SQL takes it.
pub(super) fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}
