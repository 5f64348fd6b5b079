//! Keeps something for each account that is served, such as its open relay, as the registry changes.

use std::collections::BTreeMap;

use mirror_model::Account;

use super::registry::Member;

/// An account's value begins as the default. It begins again if the account is edited, or is purged
/// and added again.
pub struct Roll<T>(BTreeMap<Account, (Member, T)>);

impl<T> Default for Roll<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T: Default> Roll<T> {
    /// Makes these the accounts on the roll. Returns the values that have ended.
    pub fn follow(&mut self, members: Vec<Member>) -> Vec<T> {
        let ended = self
            .0
            .extract_if(.., |_, (member, _)| !members.contains(member));
        let ended = ended.map(|(_, (_, value))| value).collect();
        for member in members {
            let entry = self.0.entry(member.account.clone());
            entry.or_insert_with(|| (member, T::default()));
        }
        ended
    }

    pub fn get(&self, account: &Account) -> Option<&T> {
        self.0.get(account).map(|(_, value)| value)
    }

    /// In order of label.
    pub fn labels(&self) -> impl Iterator<Item = &Account> {
        self.0.keys()
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (&Member, &mut T)> {
        self.0.values_mut().map(|(member, value)| (&*member, value))
    }
}
