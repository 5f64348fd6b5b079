//! Rebuilds the `connection.*` event that REST shows only on the connected account.

use serde_json::Value;

use crate::rebuilt::{Owed, Payload, Rebuilder};
use crate::related::{connected_stores, is_linked_to};
use crate::{Change, Origin, Record, Related};

const INACCESSIBLE: &str = "connection.listing_inaccessible";

pub(super) static CONNECTED_ACCOUNT: Rebuilder = Rebuilder {
    silent_topic: |_| None,
    told_fields: &[],
    related: |change| Related::stores_of(&change.key),
    owed,
};

fn owed(change: &Change, related: &[Record]) -> Vec<Owed> {
    let stores = connected_stores(related, |link| is_linked_to(link, &change.key));
    let data = Payload::default()
        .copy(&change.after, &["platform"])
        .set("connected_account_id", change.key.id.as_str());
    let at_each_store = |name| {
        let at_store = |store: &_| Owed::new(name, Some(*store), data.clone());
        stores.iter().map(at_store).collect()
    };
    // Each store's connection owes this event. Earlier releases logged it as the account's.
    if change.origin == Origin::Recovered && change.became("status", &["reauth_required"]) {
        return at_each_store("connection.reauth_required");
    }
    let count = (change.after.get("connected_locations_count")).and_then(Value::as_u64);
    if count == Some(0) || !change.became("issue", &["connected_locations_issue"]) {
        return Vec::new();
    }
    // REST does not say which store lost access, so that is known only if there is just one.
    match stores.len() {
        1 if count <= Some(1) => at_each_store(INACCESSIBLE),
        _ => vec![Owed::unsendable(INACCESSIBLE)],
    }
}
