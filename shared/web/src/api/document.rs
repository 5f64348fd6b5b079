//! The parts of the OpenAPI document that belong to no one route.
//!
//! Records, changes and the status are serialized by the crates that own them, which know nothing
//! of HTTP. Their schemas are here, and a test holds the running server to them.
#![expect(dead_code, reason = "the structs only describe JSON")]

use mirror_model::{Action, Kind, Origin};
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{Content, Object, ObjectBuilder, OpenApi, Ref, ResponseBuilder, Type};
use utoipa::{OpenApi as _, ToSchema};

use crate::problem::{MEDIA_TYPE, Problem};

#[derive(utoipa::OpenApi)]
#[openapi(
    info(
        title = "listings-mirror",
        description = "Reads a mirror of a Listings API account. Send a key from `listings-mirror key create` as a bearer token.",
    ),
    components(schemas(Problem)),
    security(("key" = [])),
)]
struct Outline;

pub(super) fn outline() -> OpenApi {
    let mut openapi = Outline::openapi();
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    let components = openapi.components.get_or_insert_default();
    components.add_security_scheme("key", bearer);
    openapi
}

/// Adds the errors that any route with a key can give.
pub(super) fn add_shared_responses(openapi: &mut OpenApi) {
    let errors = [
        ("400", "A parameter is wrong, and `parameter` names it"),
        ("401", "The key is missing, unknown, revoked or expired"),
        (
            "404",
            "It does not exist, or is outside the key's locations",
        ),
        (
            "429",
            "The key's rate limit is used up, or it has too many requests open",
        ),
        (
            "503",
            "The store failed, summaries are still being built, or the server is busy",
        ),
    ];
    let paths = openapi.paths.paths.iter_mut();
    let keyed = paths.filter(|(path, _)| path.starts_with("/v1/"));
    for operation in keyed.filter_map(|(_, item)| item.get.as_mut()) {
        for (status, description) in errors {
            let content = Content::new(Some(Ref::from_schema_name("Problem")));
            let response = ResponseBuilder::new().description(description);
            let response = response.content(MEDIA_TYPE, content).build();
            let responses = &mut operation.responses.responses;
            responses.insert(status.into(), response.into());
        }
    }
}

fn one_of(names: impl Iterator<Item = &'static str>) -> Object {
    let text = ObjectBuilder::new().schema_type(Type::String);
    text.enum_values(Some(names)).build()
}

/// Declares a schema that lists the names of one of the model's enums.
macro_rules! names_of {
    ($schema:ident, $type:ident) => {
        pub(super) struct $schema;

        impl utoipa::PartialSchema for $schema {
            fn schema() -> utoipa::openapi::RefOr<utoipa::openapi::Schema> {
                one_of($type::ALL.iter().map(Into::into)).into()
            }
        }

        impl ToSchema for $schema {}
    };
}

names_of!(KindName, Kind);
names_of!(ActionName, Action);
names_of!(OriginName, Origin);

/// One thing in the account.
#[derive(ToSchema)]
pub(super) struct Record {
    account: String,
    kind: KindName,
    id: String,
    location_id: Option<String>,
    /// How many changes it has had. Keep the copy with the highest.
    version: u64,
    /// The vendor's API has shown it, and no read is pending.
    confirmed: bool,
    deleted: bool,
    #[schema(format = DateTime)]
    updated_at: String,
    /// Its fields, which depend on its kind. One with no value is left out.
    #[schema(value_type = Object)]
    state: (),
    /// The latest payload of each webhook event about it.
    #[schema(value_type = Object)]
    notes: (),
}

/// One step in a record's life.
#[derive(ToSchema)]
pub(super) struct Change {
    account: String,
    kind: KindName,
    id: String,
    location_id: Option<String>,
    location_name: Option<String>,
    version: u64,
    #[schema(format = DateTime)]
    changed_at: String,
    action: ActionName,
    origin: OriginName,
    /// The webhooks that led to it.
    events: Vec<String>,
    /// For a recovered change, the webhooks that were owed for it and had not come.
    missed: Option<Vec<String>>,
    deleted: bool,
    /// The fields that differ.
    changed: Vec<String>,
    #[schema(value_type = Option<Object>)]
    before: (),
    #[schema(value_type = Object)]
    after: (),
}

/// The mirror's health. It has every member of `status --format json`, of which these are the main.
#[derive(ToSchema)]
pub(super) struct Status {
    account: String,
    #[schema(format = DateTime)]
    checked_at: String,
    healthy: bool,
    /// Why it is not healthy, each with its fix.
    problems: Vec<String>,
    dead_letters: u64,
    #[schema(value_type = Object)]
    deliveries: (),
    #[schema(value_type = Vec<Object>)]
    families: (),
}
