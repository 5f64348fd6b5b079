//! Applies an action to the account, and says which records it touched and what it announces.
//!
//! Every method checks before it writes, so a refused action leaves no trace.

mod connections;
mod locations;
mod posts;
mod reviews;
mod social;

use std::borrow::Borrow;
use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::{
    Action, Key, Millis, Readings, Refused, ReplyStatus, SyncStatus,
    account::{Account, Location},
    words::{Issue, ItemStatus},
};

/// The id of what was created or changed.
pub(crate) type Outcome = Result<String, Refused>;

/// A webhook that the vendor means to send.
pub(crate) struct Event {
    pub name: &'static str,
    pub location: Option<u64>,
    /// The record that it is about.
    pub subject: Option<Key>,
    /// All but the `account_id` and the `timestamp`, which are set on sending.
    pub body: Value,
}

impl Event {
    pub(crate) fn new(
        name: &'static str,
        location: Option<u64>,
        subject: Option<Key>,
        data: Value,
    ) -> Self {
        let location_id = location.map(|id| id.to_string());
        let body = json!({
            "event": name, "location_id": location_id, "data": data,
        });
        Self {
            name,
            location,
            subject,
            body,
        }
    }
}

pub(crate) struct Change<'a> {
    account: &'a mut Account,
    readings: &'a Readings,
    rng: &'a mut Rng,
    now: Millis,
    pub touched: Vec<Key>,
    pub events: Vec<Event>,
}

impl<'a> Change<'a> {
    pub(crate) fn new(
        account: &'a mut Account,
        readings: &'a Readings,
        rng: &'a mut Rng,
        now: Millis,
    ) -> Self {
        Self {
            account,
            readings,
            rng,
            now,
            touched: Vec::new(),
            events: Vec::new(),
        }
    }

    pub(crate) fn apply(&mut self, action: Action) -> Outcome {
        use Action::*;
        match action {
            CreateLocation { name } => Ok(self.create_location(name)),
            RegroupLocation {
                location,
                tags,
                folder,
            } => self.regroup_location(location, tags, folder),
            EditLocation { location, edit } => self.edit_location(location, edit, "user"),
            BulkEdit { edit } => self.bulk_edit(&edit),
            ArchiveLocation { location } => self.archive_location(location),
            CompleteArchival { location } => self.complete_archival(location),
            RestoreLocation { location } => self.restore_location(location),
            SetVerification { location, status } => self.set_verification(location, status),
            SubmitListing {
                location,
                site,
                status,
            } => self.submit(location, site, status, false),
            CancelSubmission { location, site } => {
                self.submit(location, site, SyncStatus::Available, true)
            }
            ConnectAccount { platform } => Ok(self.connect_account(platform)),
            Link { location, account } => self.link(location, account),
            Unlink { location, platform } => self.unlink(location, platform),
            LoseListingAccess { location, platform } => self.lose_access(location, platform),
            InvalidateCredentials { account } => self.invalidate_credentials(account),
            ExpireCredentials { account } => self.set_issue(account, Some(Issue::Expired)),
            Reauthorize { account } => self.set_issue(account, None),
            DisconnectAccount { account } => self.disconnect_account(account),
            AddReview {
                location,
                rating,
                content,
            } => self.add_review(location, rating, content),
            AddInteraction {
                location,
                interaction,
                age_ms,
            } => self.add_interaction(location, interaction, age_ms),
            EditReview {
                review,
                rating,
                content,
            } => self.edit_review(review, rating, content),
            AnnotateReview {
                review,
                notes,
                flagged_reason,
            } => self.annotate_review(review, notes, flagged_reason),
            DeleteReview { review } => self.delete_review(review),
            Reply { review, content } => self.reply(&review, content, ReplyStatus::Completed),
            QueueReply { review, content } => self.reply(&review, content, ReplyStatus::Created),
            EditReply { reply, content } => self.edit_reply(reply, content),
            SetReplyStatus { reply, status } => self.set_reply_status(reply, status),
            ArchiveReply { reply } => self.archive_reply(reply),
            CreatePost {
                locations,
                platforms,
                post_type,
                message,
                scheduled,
            } => self.create_post(&locations, &platforms, post_type, message, scheduled),
            StartPost { post } => self.move_post(post, None, ItemStatus::Publishing),
            PublishPost { post, location } => {
                self.move_post(post, Some(location), ItemStatus::Published)
            }
            RejectPost { post, location } => {
                self.move_post(post, Some(location), ItemStatus::Error)
            }
            ExpirePost { post } => self.move_post(post, None, ItemStatus::Expired),
            DeletePost { post } => self.move_post(post, None, ItemStatus::Deleted),
            CreateBrand { name } => self.create_brand(name),
            RenameBrand { brand, name } => self.rename_brand(brand, name),
            ArchiveBrand { brand } => self.archive_brand(brand),
            ConnectChannel { brand, network } => self.connect_channel(brand, network),
            ReconnectChannel { channel } => {
                self.switch_channel(channel, "social_connection.connected")
            }
            DisconnectChannel { channel } => {
                self.switch_channel(channel, "social_connection.disconnected")
            }
            LoseChannel { channel } => self.switch_channel(channel, "social_connection.archived"),
            CreateSocialPost {
                brand,
                content,
                status,
            } => self.create_social_post(brand, content, status),
            EditSocialPost { post, content } => self.edit_social_post(post, content),
            ScheduleSocialPost { post } => self.schedule_social_post(post),
            PublishSocialPost { post, failures } => self.publish_social_post(post, failures),
            RejectSocialPost { post } => self.reject_social_post(post),
            ArchiveSocialPost { post } => self.archive_social_post(post),
            SendUndocumentedEvent => {
                let data = json!({"keywords": self.rng.u8(1..20)});
                self.events
                    .push(Event::new("ranking.refreshed", None, None, data));
                Ok(String::new())
            }
        }
    }

    fn announce(&mut self, name: &'static str, location: Option<u64>, subject: Key, data: Value) {
        self.touched.push(subject.clone());
        self.events
            .push(Event::new(name, location, Some(subject), data));
    }

    /// A location that can still change.
    fn active(&self, location: u64) -> Result<&Location, Refused> {
        let found = find(&self.account.locations, &location, "no such location")?;
        require(!found.is_archived(), "the location is archived")?;
        Ok(found)
    }
}

fn require(condition: bool, otherwise: &'static str) -> Result<(), Refused> {
    condition.then_some(()).ok_or(Refused(otherwise))
}

fn find<'a, K: Borrow<Id> + Ord, Id: Ord + ?Sized, T>(
    things: &'a BTreeMap<K, T>,
    id: &Id,
    otherwise: &'static str,
) -> Result<&'a T, Refused> {
    things.get(id).ok_or(Refused(otherwise))
}

/// Opens for writing something that the caller has already looked up.
fn open<'a, K: Ord, T: Clone>(
    things: &'a mut BTreeMap<K, crate::timeline::Timeline<T>>,
    id: &K,
    now: Millis,
) -> &'a mut T {
    things
        .get_mut(id)
        .expect("checked before writing")
        .edit(now)
}
