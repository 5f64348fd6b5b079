//! Connected accounts and their links to locations.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{Change, Outcome, find, open, require};
use crate::{
    Kind, Platform, Refused,
    account::Login,
    ids::uuid,
    timeline::Timeline,
    words::{Issue, lower},
};

impl Change<'_> {
    pub(super) fn connect_account(&mut self, platform: Platform) -> String {
        let id = uuid(self.rng);
        let email = format!("manager{}@example.com", self.account.logins.len() + 1);
        let login = Login {
            platform,
            email,
            locations: 0,
            issue: None,
            inaccessible: BTreeSet::new(),
            disconnected: false,
        };
        self.account
            .logins
            .insert(id.clone(), Timeline::new(self.now, login));
        self.touched.push(Kind::ConnectedAccount.key(&id));
        id
    }

    pub(super) fn link(&mut self, location: u64, login: String) -> Outcome {
        let Login {
            platform, issue, ..
        } = *self.connected(&login)?;
        let has_credentials = issue.is_none_or(|issue| issue == Issue::ConnectedLocations);
        require(has_credentials, "the account must be authorized again")?;
        require(
            self.linked_login(location, platform)?.is_none(),
            "it is linked already",
        )?;
        self.update_login(&login).locations += 1;
        let data = about(platform, &login);
        Ok(self.set_link(
            "connection.location_connected",
            location,
            platform,
            Some(login),
            data,
        ))
    }

    pub(super) fn unlink(&mut self, location: u64, platform: Platform) -> Outcome {
        let login = self
            .linked_login(location, platform)?
            .ok_or(Refused("it is not linked"))?;
        let unlinked = self.update_login(&login);
        unlinked.locations -= 1;
        unlinked.inaccessible.remove(&location);
        let data = about(platform, &login);
        Ok(self.set_link(
            "connection.location_disconnected",
            location,
            platform,
            None,
            data,
        ))
    }

    pub(super) fn lose_access(&mut self, location: u64, platform: Platform) -> Outcome {
        let login = self
            .linked_login(location, platform)?
            .ok_or(Refused("it is not linked"))?;
        self.connected(&login)?;
        let troubled = self.update_login(&login);
        troubled.issue.get_or_insert(Issue::ConnectedLocations);
        troubled.inaccessible.insert(location);
        self.account
            .ever_lost_access
            .insert((location, platform.site()));
        let mut data = about(platform, &login);
        data["reason"] = json!("The page was handed to another manager.");
        let key = Kind::Connection.pair(location, lower(platform));
        self.announce(
            "connection.listing_inaccessible",
            Some(location),
            key.clone(),
            data,
        );
        Ok(key.1)
    }

    pub(super) fn invalidate_credentials(&mut self, login: String) -> Outcome {
        let login = self.set_issue(login, Some(Issue::CredentialsInvalidated))?;
        let platform = self.account.logins[&login].platform;
        for location in self.active_locations_of(&login, platform) {
            let mut data = about(platform, &login);
            data["reason"] = json!("The password was changed.");
            let key = Kind::Connection.pair(location, lower(platform));
            self.announce("connection.reauth_required", Some(location), key, data);
        }
        Ok(login)
    }

    pub(super) fn set_issue(&mut self, login: String, issue: Option<Issue>) -> Outcome {
        require(
            self.connected(&login)?.issue != issue,
            "the account is in that state already",
        )?;
        self.replace_issue(&login, issue);
        Ok(login)
    }

    pub(super) fn disconnect_account(&mut self, id: String) -> Outcome {
        let platform = self.connected(&id)?.platform;
        for location in self.active_locations_of(&id, platform) {
            self.unlink(location, platform)?;
        }
        self.update_login(&id).disconnected = true;
        self.replace_issue(&id, None);
        Ok(id)
    }

    /// An account's issue shows on each of its connections, so those are touched too.
    fn replace_issue(&mut self, id: &String, issue: Option<Issue>) {
        let login = self.update_login(id);
        login.issue = issue;
        login.inaccessible.clear();
        let platform = lower(login.platform);
        for ((location, _), listing) in &self.account.listings {
            if listing.login.as_ref() == Some(id) {
                self.touched
                    .push(Kind::Connection.pair(location, &platform));
            }
        }
    }

    fn set_link(
        &mut self,
        event: &'static str,
        location: u64,
        platform: Platform,
        login: Option<String>,
        data: Value,
    ) -> String {
        open(
            &mut self.account.listings,
            &(location, platform.site()),
            self.now,
        )
        .login = login;
        self.touched
            .push(Kind::Listing.pair(location, platform.site()));
        let key = Kind::Connection.pair(location, lower(platform));
        self.announce(event, Some(location), key.clone(), data);
        key.1
    }

    fn connected(&self, id: &str) -> Result<&Login, Refused> {
        let login = find(&self.account.logins, id, "no such connected account")?;
        require(!login.disconnected, "the account is disconnected")?;
        Ok(login)
    }

    fn linked_login(&self, location: u64, platform: Platform) -> Result<Option<String>, Refused> {
        self.active(location)?;
        let listing = self.account.listings.get(&(location, platform.site()));
        Ok(listing
            .ok_or(Refused("the location is not listed on that platform"))?
            .login
            .clone())
    }

    fn active_locations_of(&self, login: &str, platform: Platform) -> Vec<u64> {
        let is_linked = |id: &u64| {
            self.linked_login(*id, platform)
                .is_ok_and(|linked| linked.as_deref() == Some(login))
        };
        self.account
            .locations
            .keys()
            .copied()
            .filter(is_linked)
            .collect()
    }

    fn update_login(&mut self, id: &String) -> &mut Login {
        self.touched.push(Kind::ConnectedAccount.key(id));
        open(&mut self.account.logins, id, self.now)
    }
}

fn about(platform: Platform, login: &str) -> Value {
    json!({"platform": lower(platform), "connected_account_id": login})
}
