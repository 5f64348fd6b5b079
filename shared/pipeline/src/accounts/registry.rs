//! Which further accounts there are, and their own settings.

use std::sync::Arc;

use mirror_model::{Account, Families, Pace, Time};
use serde::{Deserialize, Serialize};

use crate::store::doc::Doc;
use crate::{ConfigStore, Put, Settings, StoreError, StoreResult};

/// The first included. One run of the reconciler serves them all, in 128 MB.
pub const MOST_ACCOUNTS: usize = 100;

const ITEM: &str = "account#";

#[derive(Debug, thiserror::Error)]
pub enum AccountError {
    #[error("there is an account {0} already: choose another label")]
    Exists(Account),
    #[error("there is no account {0}: `listings-mirror account list` shows the labels")]
    NotFound(Account),
    #[error(
        "the purge of the account {0} has not ended: run `listings-mirror account remove {0} --purge` again"
    )]
    HalfPurged(Account),
    #[error(
        "a mirror serves at most {MOST_ACCOUNTS} accounts: remove one, or put this one in another stack or directory"
    )]
    Full,
    #[error(transparent)]
    Store(#[from] StoreError),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    Active,
    /// Nothing is received, read or sent for it, and its data stays.
    Removed,
    /// Its data is being deleted.
    Purging,
}

/// An account. A setting that is unset follows the first account's.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Member {
    pub account: Account,
    pub standing: Standing,
    pub added_at: Time,
    pub budget_share: Option<f64>,
    pub pace: Option<Pace>,
    pub families: Option<Families>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub alert_max_rating: Option<u8>,
    /// An IANA name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time_zone: Option<String>,
}

impl Member {
    pub fn new(account: Account, added_at: Time) -> Self {
        Self {
            account,
            standing: Standing::Active,
            added_at,
            budget_share: None,
            pace: None,
            families: None,
            alert_max_rating: None,
            time_zone: None,
        }
    }

    /// The first account, which has always been there and has no settings of its own.
    pub fn first(account: &Account) -> Self {
        Self::new(account.clone(), Time::MIN)
    }

    pub fn is_active(&self) -> bool {
        self.standing == Standing::Active
    }

    /// Its settings, given those of the first account.
    pub fn settings(&self, first: &Settings) -> Settings {
        Settings {
            account: self.account.clone(),
            api_lag_seconds: first.api_lag_seconds,
            budget_share: self.budget_share.unwrap_or(first.budget_share),
            families: self.families.as_ref().unwrap_or(&first.families).clone(),
            pace: self.pace.unwrap_or(first.pace),
            alert_max_rating: self.alert_max_rating.unwrap_or(first.alert_max_rating),
        }
    }
}

#[derive(Clone)]
pub struct Registry {
    items: Arc<dyn ConfigStore>,
    first: Account,
}

impl Registry {
    /// `items` is a part of the `config` table that belongs to no account.
    pub fn new(items: Arc<dyn ConfigStore>, first: Account) -> Self {
        Self { items, first }
    }

    /// In order of label, removed ones included.
    pub async fn further(&self) -> StoreResult<Vec<Member>> {
        let mut members = Vec::new();
        for document in self.items.configs(ITEM).await? {
            match Doc::<Member>::read(document).map(|doc| doc.value) {
                Ok(member) if member.account == self.first => {}
                Ok(member) => members.push(member),
                Err(error) => tracing::error!(%error, "an account is left out"),
            }
        }
        Ok(members)
    }

    /// The first account, and then [`Self::further`].
    pub async fn members(&self) -> StoreResult<Vec<Member>> {
        let mut members = vec![Member::first(&self.first)];
        members.extend(self.further().await?);
        Ok(members)
    }

    /// The same, without the removed ones.
    pub async fn served(&self) -> StoreResult<Vec<Member>> {
        let members = self.members().await?.into_iter();
        Ok(members.filter(Member::is_active).collect())
    }

    pub async fn get(&self, account: &Account) -> StoreResult<Option<Member>> {
        if *account == self.first {
            return Ok(Some(Member::first(account)));
        }
        Ok(self.entry(account).await?.value)
    }

    /// Fails if [`Self::add`] would.
    pub async fn check_room_for(&self, account: &Account) -> Result<(), AccountError> {
        match self.get(account).await?.map(|member| member.standing) {
            Some(Standing::Active) => Err(AccountError::Exists(account.clone())),
            Some(Standing::Purging) => Err(AccountError::HalfPurged(account.clone())),
            _ if self.served().await?.len() >= MOST_ACCOUNTS => Err(AccountError::Full),
            _ => Ok(()),
        }
    }

    /// An account that was removed comes back, with its data.
    pub async fn add(&self, member: &Member) -> Result<(), AccountError> {
        let mut entry = self.entry(&member.account).await?;
        self.check_room_for(&member.account).await?;
        entry.value = Some(member.clone());
        match entry.save(&*self.items).await? {
            Put::Stored => Ok(()),
            Put::Conflict => Err(AccountError::Exists(member.account.clone())),
        }
    }

    /// Returns the entry as it then is.
    pub async fn edit(
        &self,
        account: &Account,
        edit: impl Fn(&mut Member),
    ) -> Result<Member, AccountError> {
        let mut entry = self.entry(account).await?;
        entry
            .update(&*self.items, |member| member.as_mut().map(&edit))
            .await?;
        entry
            .value
            .ok_or_else(|| AccountError::NotFound(account.clone()))
    }

    /// The last step of a purge.
    pub async fn forget(&self, account: &Account) -> StoreResult<()> {
        self.items.delete_config(&format!("{ITEM}{account}")).await
    }

    /// Stores an entry over any other of its label, as a restore must.
    pub async fn restore(&self, member: &Member) -> StoreResult<()> {
        let name = format!("{ITEM}{}", member.account);
        Doc::overwrite(&*self.items, &name, &serde_json::json!(member)).await
    }

    async fn entry(&self, account: &Account) -> StoreResult<Doc<Option<Member>>> {
        Doc::load(&*self.items, &format!("{ITEM}{account}")).await
    }
}
