//! What a page and a report read from the store.

use std::sync::Arc;

use anyhow::Result;
use mirror_model::{Account, Kind};
use mirror_pipeline::SystemClock;
use mirror_query::{Period, Queries, RatingsQuery, RecordQuery, Scope};

use super::account::LargeAccount;
use crate::Rows;
use crate::aws::Aws;

pub(super) async fn count(account: &LargeAccount) -> Result<Rows> {
    let aws = Aws::over(account.dir.dynamodb.clone()).await?;
    let queries = Queries::attach(Account::default(), aws.store(), Arc::new(SystemClock)).await?;
    let viewer = queries.seen_by(Scope::Account);
    let (mut rows, mut before) = (Vec::new(), aws.usage());
    let mut note = |name, count: usize| {
        let used = aws.usage() - before;
        rows.push((
            name,
            format!("{}, {:.0} ({count})", used.requests, used.read_units),
        ));
        before = aws.usage();
    };

    let reviews = RecordQuery {
        kind: Kind::Review,
        include_deleted: false,
        conditions: Vec::new(),
        period: Period::default(),
    };
    let page = viewer.records(&reviews, &[], None, 100).await?;
    note("100 reviews", page.rows.len());
    let attention = viewer.attention(None, &[], None, 100).await?;
    note("Attention", attention.items.len());
    let ratings = viewer.ratings(&RatingsQuery::default()).await?;
    note("Ratings by location, all time", ratings.data.len());
    Ok(rows)
}
