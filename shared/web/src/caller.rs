//! Who is asking: a request's key, checked and counted against its rate limit.

use std::sync::Arc;

use axum::Extension;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::Next;
use axum::response::Response;

use mirror_model::LocationId;
use mirror_pipeline::feed::Cursor;
use mirror_query::{Position, Viewer};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::accounts::Accounts;
use crate::keyring::Recognized;
use crate::params::Params;
use crate::problem::Problem;
use crate::seal::Seal;
use crate::site::Site;
use crate::turns::Place;

const FEED_CURSOR: &str = "feed cursor";

pub(crate) fn bearer_key(headers: &HeaderMap) -> Option<&str> {
    let header = headers.get(header::AUTHORIZATION)?.to_str().ok()?;
    let (scheme, key) = header.trim().split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(key)
}

#[derive(Clone)]
pub(crate) struct Caller {
    pub(crate) viewer: Viewer,
    pub(crate) place: Arc<Place>,
    seal: Seal,
}

/// Stands in front of every route of the API that reads, and gives it its [`Caller`].
pub(crate) async fn require_key(
    State(site): State<Arc<Site>>,
    Extension(accounts): Extension<Arc<Accounts>>,
    mut request: Request,
    next: Next,
) -> Result<Response, Problem> {
    let refused = |detail| Problem::new(StatusCode::UNAUTHORIZED, detail);
    let unknown = || refused("the key is unknown, revoked or expired");
    let Some(key) = bearer_key(request.headers()).map(str::to_owned) else {
        return Err(refused(
            "send `Authorization: Bearer KEY`, with a key from `listings-mirror key create`",
        ));
    };
    let recognized = site.keyring.recognize(&key).await?.ok_or_else(unknown)?;
    let place = Caller::let_in(&accounts, &site, &recognized).await?;
    let scope = site.scopes.of(&recognized.key.grant).await?;
    let viewer = (site.viewer(scope.clone())).following(&recognized.key.grant.locations);
    let caller = Caller::new(viewer, recognized.seal.clone(), place.clone());
    request.extensions_mut().insert(caller);
    let response = next.run(request).await;
    // The request may have waited for longer than a revocation is allowed to take.
    if !site.keyring.confirm(&recognized).await? {
        return Err(unknown());
    }
    site.scopes.confirm(&recognized.key.grant, &scope).await?;
    place.send(response).await
}

impl Caller {
    pub(crate) fn new(viewer: Viewer, seal: Seal, place: Arc<Place>) -> Self {
        Self {
            viewer,
            place,
            seal,
        }
    }

    /// Counts a request against its key's rate limit, and waits for its turn. `site` is the key's own.
    pub(crate) async fn let_in(
        accounts: &Accounts,
        site: &Site,
        key: &Recognized,
    ) -> Result<Arc<Place>, Problem> {
        site.keyring.count_request(key)?;
        accounts.turns.enter(&key.hash).await
    }

    /// The locations that a parameter names, by id or by group.
    pub(crate) async fn locations_in(
        &self,
        params: &Params,
        name: &str,
    ) -> Result<Vec<LocationId>, Problem> {
        Ok(self.viewer.select(&params.list(name)?).await?)
    }

    /// A feed cursor counts the whole account's entries, so a limited key gets it sealed. Any other
    /// gets the text that the command line uses.
    pub(crate) fn cursor_text(&self, position: &Position) -> String {
        let text = position.to_string();
        if self.viewer.sees_whole_account() {
            return text;
        }
        // Its length would show how long the feed is, or that the account has a new store.
        let longest = match self.viewer.follows_groups() {
            true => Position::LONGEST_TEXT,
            false => Cursor::LONGEST_TEXT,
        };
        let padded = format!("{text:longest$}");
        self.seal.close(FEED_CURSOR, &padded)
    }

    pub(crate) fn cursor_in(&self, text: &str) -> Result<Position, Problem> {
        let plain = self.viewer.sees_whole_account().then(|| text.to_owned());
        let text = self.seal.open(FEED_CURSOR, text).or(plain);
        text.and_then(|text| text.parse().ok()).ok_or_else(|| {
            let detail = "is not a cursor for this key: pass `next` or `changes_after` whole";
            Problem::bad_parameter("after", detail)
        })
    }

    /// The `next` of a listing. It is refused by any listing of another name.
    pub(crate) fn page_token(&self, listing: &str, place: &impl Serialize) -> String {
        let text = serde_json::json!(place).to_string();
        self.seal.close(listing, &text)
    }

    /// The place that the `after` parameter names, if it is given.
    pub(crate) fn place_in<T: DeserializeOwned>(
        &self,
        listing: &str,
        params: &Params,
    ) -> Result<Option<T>, Problem> {
        params.read("after", |token| {
            let text = self.seal.open(listing, token);
            let place = text.and_then(|text| serde_json::from_str(&text).ok());
            place.ok_or("is not the `next` of this listing")
        })
    }
}
