//! The tables' names, and their creation where no stack does it.

use std::collections::{BTreeMap, BTreeSet};

use aws_sdk_dynamodb::Client;
use aws_sdk_dynamodb::error::BuildError;
use aws_sdk_dynamodb::operation::create_table::builders::CreateTableFluentBuilder;
use aws_sdk_dynamodb::types::{
    AttributeDefinition, BillingMode, GlobalSecondaryIndex, KeySchemaElement, KeyType, Projection,
    ProjectionType, ScalarAttributeType, StreamSpecification, TimeToLiveSpecification,
};
use mirror_pipeline::StoreResult;
use serde::Deserialize;

use crate::error::{failed, malformed};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Tables {
    pub records: String,
    pub log: String,
    pub control: String,
}

impl Tables {
    /// The names in a database that holds nothing else.
    pub fn embedded() -> Self {
        Self {
            records: "records".into(),
            log: "log".into(),
            control: "control".into(),
        }
    }
}

/// The name of the `config` table in a database that holds nothing else.
pub const EMBEDDED_CONFIG_TABLE: &str = "config";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Keys {
    partition_key: String,
    sort_key: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Table {
    #[serde(flatten)]
    keys: Keys,
    indexes: Vec<Index>,
    time_to_live: Option<String>,
    stream: Option<String>,
}

#[derive(Deserialize)]
struct Index {
    name: String,
    #[serde(flatten)]
    keys: Keys,
    include: Vec<String>,
}

/// Creates those of the three tables that do not exist yet.
pub async fn create_tables(client: &Client, tables: &Tables) -> StoreResult<()> {
    create_table(client, "records", &tables.records).await?;
    create_table(client, "log", &tables.log).await?;
    create_table(client, "control", &tables.control).await
}

/// Creates the `config` table, unless it exists.
pub async fn create_config_table(client: &Client, name: &str) -> StoreResult<()> {
    create_table(client, "config", name).await
}

async fn create_table(client: &Client, role: &str, name: &str) -> StoreResult<()> {
    let definitions: BTreeMap<&str, Table> =
        serde_json::from_str(include_str!("../tables.json")).map_err(malformed)?;
    let table = &definitions[role];
    let request = table
        .describe(client.create_table().table_name(name))
        .map_err(malformed)?;
    match request.send().await {
        Err(error)
            if error
                .as_service_error()
                .is_some_and(|e| e.is_resource_in_use_exception()) =>
        {
            return Ok(());
        }
        other => other.map_err(failed)?,
    };
    if let Some(attribute) = &table.time_to_live {
        let expiry = TimeToLiveSpecification::builder()
            .attribute_name(attribute)
            .enabled(true);
        let request = client.update_time_to_live().table_name(name);
        request
            .time_to_live_specification(expiry.build().map_err(malformed)?)
            .send()
            .await
            .map_err(failed)?;
    }
    Ok(())
}

impl Keys {
    fn schema(&self) -> Result<Vec<KeySchemaElement>, BuildError> {
        [
            (&self.partition_key, KeyType::Hash),
            (&self.sort_key, KeyType::Range),
        ]
        .into_iter()
        .map(|(name, role)| {
            KeySchemaElement::builder()
                .attribute_name(name)
                .key_type(role)
                .build()
        })
        .collect()
    }
}

impl Table {
    fn describe(
        &self,
        request: CreateTableFluentBuilder,
    ) -> Result<CreateTableFluentBuilder, BuildError> {
        let mut request = request
            .billing_mode(BillingMode::PayPerRequest)
            .set_key_schema(Some(self.keys.schema()?));
        let all_keys = self
            .indexes
            .iter()
            .map(|index| &index.keys)
            .chain([&self.keys]);
        for name in all_keys
            .flat_map(|keys| [&keys.partition_key, &keys.sort_key])
            .collect::<BTreeSet<_>>()
        {
            let attribute = AttributeDefinition::builder()
                .attribute_name(name)
                .attribute_type(ScalarAttributeType::S);
            request = request.attribute_definitions(attribute.build()?);
        }
        for index in &self.indexes {
            let projection = match index.include.is_empty() {
                true => Projection::builder().projection_type(ProjectionType::KeysOnly),
                false => Projection::builder()
                    .projection_type(ProjectionType::Include)
                    .set_non_key_attributes(Some(index.include.clone())),
            };
            let index = GlobalSecondaryIndex::builder()
                .index_name(&index.name)
                .set_key_schema(Some(index.keys.schema()?));
            request =
                request.global_secondary_indexes(index.projection(projection.build()).build()?);
        }
        if let Some(view) = &self.stream {
            let stream = StreamSpecification::builder()
                .stream_enabled(true)
                .stream_view_type(view.as_str().into());
            request = request.stream_specification(stream.build()?);
        }
        Ok(request)
    }
}
