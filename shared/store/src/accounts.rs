//! The registry of further accounts, and the deletion of all that one account has stored.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use mirror_model::{Account, Kind, Time};
use mirror_pipeline::{FurtherAccounts, Listing, Mirror, Registry, StoreResult, pages};

use crate::control::{DOCUMENTS, RECOVERED};
use crate::error::failed;
use crate::feed::FEED;
use crate::item::text_in;
use crate::log::{CHANGE, DELIVERY, PROBE};
use crate::summaries::SUMMARIES;
use crate::{DynamoConfig, DynamoStore};

const DELETES_AT_ONCE: usize = 16;

/// It holds the lease with which [`Mirror::retire`] keeps a late run from importing again.
const HEALTH: &str = "health";

impl DynamoStore {
    /// It has a partition of its own, which belongs to no account.
    pub fn registry(&self, config_table: &str, first: &Account) -> Registry {
        let of_no_account = Self {
            label: String::new(),
            ..self.clone()
        };
        let items = DynamoConfig::new(&of_no_account, config_table);
        Registry::new(Arc::new(items), first.clone())
    }

    pub fn further_accounts(&self, config_table: &str, first: &Mirror) -> FurtherAccounts {
        let (registry, store) = (self.registry(config_table, first.account()), self.clone());
        FurtherAccounts::beside(first, registry, move |account| {
            Arc::new(store.of_account(account))
        })
    }

    /// Deletes this account's items from all four tables, and returns how many there were. It can
    /// be run again after an interruption.
    pub async fn delete_account(&self, config_table: &str) -> StoreResult<u64> {
        let tables = &self.tables;
        let mut partitions = vec![(config_table, DOCUMENTS)];
        partitions.extend(Kind::ALL.iter().map(|kind| (&*tables.records, kind.name())));
        partitions.extend([DELIVERY, CHANGE, PROBE].map(|name| (&*tables.log, name)));
        partitions
            .extend([RECOVERED, FEED, SUMMARIES, DOCUMENTS].map(|name| (&*tables.control, name)));
        let mut deleted = 0;
        for (table, partition) in partitions {
            deleted += self.delete_partition(table, partition).await?;
        }
        Ok(deleted)
    }

    /// Deletes the records that last changed at `time` or before. A restored table may hold those of
    /// an account that was purged then, under a label that has been used again.
    pub async fn delete_records_until(&self, time: Time) -> StoreResult<()> {
        for kind in Kind::ALL {
            let mut records = pages::records(self, Listing::ById(*kind));
            while let Some(record) = records.try_next().await? {
                if record.updated_at <= time {
                    let request = self.client.delete_item().table_name(&self.tables.records);
                    let key = self.key(kind, &record.key.id);
                    request.set_key(Some(key)).send().await.map_err(failed)?;
                }
            }
        }
        Ok(())
    }

    async fn delete_partition(&self, table: &str, partition: &str) -> StoreResult<u64> {
        let keys = self
            .query(table, partition, "")
            .projection_expression("pk, sk");
        let (mut pages, mut deleted) = (keys.into_paginator().page_size(1000).send(), 0);
        while let Some(page) = pages.try_next().await.map_err(failed)? {
            let mut keys = page.items.unwrap_or_default();
            keys.retain(|key| partition != DOCUMENTS || text_in(key, "sk") != Some(HEALTH));
            deleted += keys.len() as u64;
            let delete = |key| {
                self.client
                    .delete_item()
                    .table_name(table)
                    .set_key(Some(key))
                    .send()
            };
            let deletes = stream::iter(keys)
                .map(delete)
                .buffer_unordered(DELETES_AT_ONCE);
            deletes
                .map_ok(drop)
                .try_collect::<()>()
                .await
                .map_err(failed)?;
        }
        Ok(deleted)
    }
}
