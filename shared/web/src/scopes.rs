//! The stores that each key opens at present.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::http::StatusCode;
use mirror_query::{Queries, Scope, Selector};

use crate::keys::Grant;
use crate::problem::Problem;
use crate::recent::Recent;

/// A key loses a store that has left its group within this long.
const GROUPS_LAST: Duration = Duration::from_secs(15);

/// Past this many, all are forgotten, since some will be those of revoked keys.
const MOST_KEPT: usize = 1000;

pub(crate) struct Scopes {
    queries: Queries,
    of_groups: Mutex<BTreeMap<BTreeSet<Selector>, Arc<Recent<Scope>>>>,
}

impl Scopes {
    pub(crate) fn new(queries: Queries) -> Self {
        let of_groups = Mutex::default();
        Self { queries, of_groups }
    }

    pub(crate) async fn of(&self, grant: &Grant) -> Result<Scope, Problem> {
        let selectors = Vec::from_iter(grant.locations.iter().cloned());
        let look_up = self.queries.scope_of(&selectors);
        if !selectors.iter().any(Selector::is_group) {
            return Ok(look_up.await?);
        }
        Ok(Scope::clone(&*self.copy_for(grant).get(look_up).await?))
    }

    /// For an answer that is about to leave, and may have waited for long.
    pub(crate) async fn confirm(&self, grant: &Grant, used: &Scope) -> Result<(), Problem> {
        if self.of(grant).await?.covers(used) {
            return Ok(());
        }
        let detail = "a store has just left this key's group: ask again";
        Err(Problem::new(StatusCode::SERVICE_UNAVAILABLE, detail))
    }

    fn copy_for(&self, grant: &Grant) -> Arc<Recent<Scope>> {
        let mut of_groups = self.of_groups.lock().expect("nothing panics with the lock");
        if of_groups.len() > MOST_KEPT {
            of_groups.clear();
        }
        let copy = of_groups.entry(grant.locations.clone());
        copy.or_insert_with(|| Arc::new(Recent::lasting(GROUPS_LAST)))
            .clone()
    }
}
