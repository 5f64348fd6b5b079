//! The parts of the OpenAPI document that are generated: a schema for each kind of record, from the
//! types of its fields, and the webhooks that destinations are sent.

use include_dir::{Dir, include_dir};
use mirror_model::{FieldType, Kind};
use serde_json::{Value, json};

static EVENT_SCHEMAS: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../events/schemas");

pub(super) fn complete(mut document: Value) -> Value {
    let schemas = &mut document["components"]["schemas"];
    for &kind in Kind::ALL {
        schemas[schema_name(kind, "State")] = state(kind);
    }
    split_by_kind(schemas, "Record", &["state"]);
    split_by_kind(schemas, "Change", &["before", "after"]);
    document["webhooks"] = webhooks();
    document
}

/// As in `LocalPostState`.
fn schema_name(kind: Kind, suffix: &str) -> String {
    let capitalized = |word: &str| word[..1].to_uppercase() + &word[1..];
    String::from_iter(kind.name().split('_').map(capitalized)) + suffix
}

fn reference(name: &str) -> String {
    format!("#/components/schemas/{name}")
}

fn state(kind: Kind) -> Value {
    let mut properties = json!({});
    for &field in kind.fields() {
        properties[field] = match kind.field_type(field).unwrap_or(FieldType::Text) {
            FieldType::Text | FieldType::Id => json!({ "type": "string" }),
            FieldType::Integer => json!({ "type": "integer" }),
            FieldType::Number => json!({ "type": "number" }),
            FieldType::Flag => json!({ "type": "boolean" }),
            FieldType::Time => json!({ "type": "string", "format": "date-time" }),
            FieldType::Date => json!({ "type": "string", "format": "date" }),
            FieldType::Json => json!({}),
        };
    }
    let description = format!("The fields of a {kind}. One with no value is left out.");
    json!({ "type": "object", "description": description, "properties": properties })
}

/// Makes a schema a choice among one for each kind, in which `members` are that kind's state.
fn split_by_kind(schemas: &mut Value, name: &str, members: &[&str]) {
    let of_any_kind = schemas[name].take();
    let (mut choices, mut mapping) = (Vec::new(), json!({}));
    for &kind in Kind::ALL {
        let mut schema = of_any_kind.clone();
        schema["properties"]["kind"] = json!({ "type": "string", "const": kind.name() });
        let state = json!({ "$ref": reference(&schema_name(kind, "State")) });
        for &member in members {
            schema["properties"][member] = match member {
                "before" => json!({ "oneOf": [state, { "type": "null" }] }),
                _ => state.clone(),
            };
        }
        let own_name = schema_name(kind, name);
        choices.push(json!({ "$ref": reference(&own_name) }));
        mapping[kind.name()] = reference(&own_name).into();
        schemas[own_name] = schema;
    }
    schemas[name] = json!({
        "description": of_any_kind["description"],
        "oneOf": choices,
        "discriminator": { "propertyName": "kind", "mapping": mapping },
    });
}

fn webhooks() -> Value {
    let change = json!({
        "type": "object",
        "required": ["type", "timestamp", "data"],
        "properties": {
            "type": { "type": "string", "description": "The kind and the action, as in review.created" },
            "timestamp": { "type": "string", "format": "date-time" },
            "data": { "$ref": reference("Change") },
        },
    });
    let mut all = json!({ "change": post("What a `changes` destination is sent", change) });
    for file in EVENT_SCHEMAS.files() {
        let schema: Value = serde_json::from_slice(file.contents()).expect("a schema is JSON");
        let name = schema["title"].as_str().unwrap_or_default().to_owned();
        all[name] = post("What a `vendor` destination is sent", schema);
    }
    all
}

fn post(summary: &str, schema: Value) -> Value {
    json!({ "post": {
        "summary": summary,
        "security": [],
        "requestBody": { "required": true, "content": { "application/json": { "schema": schema } } },
        "responses": { "2XX": { "description": "Taken. Anything else is tried again." } },
    }})
}
