//! What a page knows of its request: who asks, what they may do, and in which account.

use mirror_model::{Account, LocationId};
use mirror_query::{Queries, QueryError, Stores, Viewer};
use serde::Serialize;

use super::freshness::Freshness;
use super::outcome::Outcome;
use super::signed_in::{Holder, SignedIn};
use super::store_names::StoreNames;
use crate::accounts::Accounts;
use crate::caller::Caller;
use crate::keys::{Grant, random_hex};
use crate::params::Params;
use crate::problem::Problem;
use crate::site::Site;

/// The name of whoever came by the invitation.
const INVITED: &str = "operator";

#[derive(Clone)]
pub(super) struct Session {
    pub(super) caller: Caller,
    /// The name of the key.
    pub(super) name: String,
    pub(super) is_admin: bool,
    /// They may open every account.
    pub(super) is_operator: bool,
    /// The one that the page is about.
    pub(super) account: Account,
    /// All that an operator can switch among. Empty if there is no other.
    pub(super) accounts: Vec<Account>,
    /// Every form carries it, which another site's form cannot.
    pub(super) form_token: String,
    /// What the action that led to this page did.
    pub(super) outcome: Option<Outcome>,
    /// New for each page. Its forms carry it, so that one which is sent twice acts once.
    pub(super) page_id: String,
    /// Set for a key that is limited to some stores.
    pub(super) freshness: Option<Freshness>,
}

impl Holder {
    pub(super) fn grant(&self) -> Grant {
        match self {
            Self::Key(recognized) => recognized.key.grant.clone(),
            Self::Invited(_) => Grant {
                admin: true,
                operator: true,
                ..Grant::default()
            },
        }
    }
}

impl Session {
    /// Waits for the request's turn. `site` is their own, unless they are an operator.
    pub(super) async fn admit(
        accounts: &Accounts,
        signed_in: &SignedIn,
        site: &Site,
    ) -> Result<Self, Problem> {
        let grant = signed_in.holder.grant();
        let (name, seal, place) = match &signed_in.holder {
            Holder::Key(key) => {
                let place = Caller::let_in(accounts, &signed_in.home.site, key).await?;
                (key.key.name.to_string(), &key.seal, place)
            }
            Holder::Invited(invitation) => {
                let place = accounts.turns.enter(INVITED).await?;
                (INVITED.to_owned(), &invitation.seal, place)
            }
        };
        let mut labels = Vec::new();
        if grant.operator {
            labels = accounts.labels().await?;
        }
        if labels.len() == 1 {
            labels.clear();
        }
        Ok(Self {
            caller: Caller::new(
                site.viewer(site.scopes.of(&grant).await?),
                seal.clone(),
                place,
            ),
            name,
            is_admin: grant.admin,
            is_operator: grant.operator,
            account: site.account().clone(),
            accounts: labels,
            form_token: signed_in.form_token().to_owned(),
            outcome: None,
            page_id: random_hex(),
            freshness: None,
        })
    }

    pub(super) fn viewer(&self) -> &Viewer {
        &self.caller.viewer
    }

    /// The locations that the filter `store` names.
    pub(super) async fn stores_in(&self, params: &Params) -> Result<Vec<LocationId>, Problem> {
        self.caller.locations_in(params, "store").await
    }

    /// The names of all the stores that they may see. There is none while the summaries are being built.
    pub(super) async fn store_names(&self) -> Result<StoreNames, Problem> {
        match self.viewer().stores(&[]).await {
            Err(QueryError::NotSummarized) => Ok(StoreNames::new(Stores::default())),
            stores => Ok(StoreNames::new(stores?)),
        }
    }

    pub(super) fn whole_account(&self) -> Result<&Queries, Problem> {
        Ok(self.viewer().whole_account()?)
    }

    /// The link to the rest of the list at `path`. [`Caller::place_in`] reads it under that name.
    pub(super) fn link_to_more(
        &self,
        path: &str,
        params: &Params,
        place: &impl Serialize,
    ) -> String {
        let after = self.caller.page_token(path, place);
        params.without("done").with("after", after).link(path)
    }

    /// For the pages that only lead to an action.
    pub(super) fn require_admin(&self) -> Result<(), Problem> {
        if self.is_admin {
            return Ok(());
        }
        let detail = "only an admin key can do this: ask whoever runs the mirror for one";
        Err(Problem::new(axum::http::StatusCode::FORBIDDEN, detail))
    }
}
