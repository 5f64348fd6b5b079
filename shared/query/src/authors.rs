//! Finds a reviewer's other reviews, so that an erasure can be offered for them too.

use futures::TryStreamExt;
use mirror_model::{Kind, Record};
use mirror_pipeline::{Listing, Store, StoreResult, pages};

/// The other reviews under its name, deleted ones included. The vendor has no id
/// for a reviewer, so they may be a namesake's. It reads every review.
pub async fn reviews_under_same_name(
    store: &dyn Store,
    review: &Record,
) -> StoreResult<Vec<Record>> {
    let Some(name) = name_of(review) else {
        return Ok(Vec::new());
    };
    let mut others = Vec::new();
    let mut all = pages::records(store, Listing::ById(Kind::Review));
    while let Some(other) = all.try_next().await? {
        if other.key != review.key && name_of(&other).as_ref() == Some(&name) {
            others.push(other);
        }
    }
    Ok(others)
}

fn name_of(review: &Record) -> Option<String> {
    let words = Vec::from_iter(review.text("author_name")?.split_whitespace());
    (!words.is_empty()).then(|| caseless::default_case_fold_str(&words.join(" ")))
}
