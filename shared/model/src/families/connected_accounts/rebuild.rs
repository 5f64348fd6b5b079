//! Rebuilds the `connection.*` events that REST shows only on the connected account.

use crate::change::is_one_of;
use crate::rebuilt::{Owed, Payload, Rebuilder};
use crate::related::{connected_stores, is_linked_to};
use crate::{Change, Record, Related};

pub(super) static CONNECTED_ACCOUNT: Rebuilder = Rebuilder {
    related: |change| Related::stores_of(&change.key),
    owed,
};

fn owed(change: &Change, related: &[Record]) -> Vec<Owed> {
    let stores = connected_stores(related, |link| is_linked_to(link, &change.key));
    let name = if is_one_of(&change.after, "status", &["reauth_required"]) {
        "connection.reauth_required"
    } else if change.became("issue", &["connected_locations_issue"]) && stores.len() == 1 {
        // REST does not say which store lost access, so that is known only if there is just one.
        "connection.listing_inaccessible"
    } else {
        return Vec::new();
    };
    let data = Payload::default()
        .copy(&change.after, &["platform"])
        .set("connected_account_id", change.key.id.as_str());
    let at_store = |store| Owed::new(name, Some(store), data.clone());
    stores.into_iter().map(at_store).collect()
}
