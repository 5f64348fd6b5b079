//! Brands, their channels and their posts.

use serde_json::{Value, json};

use super::{Change, Outcome, find, open, require};
use crate::{
    Kind, Millis, Network, Platform, Refused, Social, SocialStatus,
    account::{Brand, Channel, SocialPost, Target},
    ids::uuid,
    time::{self, HOUR, MINUTE},
    timeline::Timeline,
    words::{ApprovalOutcome, lower},
};

const CONNECTED: &str = "social_connection.connected";

impl Change<'_> {
    pub(super) fn create_brand(&mut self, name: String) -> Outcome {
        require(
            self.readings.social == Social::Enabled,
            "the account has no Social",
        )?;
        let id = uuid(self.rng);
        let brand = Timeline::new(
            self.now,
            Brand {
                name,
                archived: false,
            },
        );
        self.account.brands.insert(id.clone(), brand);
        self.touched.push(Kind::Brand.key(&id));
        Ok(id)
    }

    pub(super) fn rename_brand(&mut self, id: String, name: String) -> Outcome {
        self.active_brand(&id)?;
        open(&mut self.account.brands, &id, self.now).name = name;
        self.touched.push(Kind::Brand.key(&id));
        Ok(id)
    }

    pub(super) fn archive_brand(&mut self, id: String) -> Outcome {
        self.active_brand(&id)?;
        open(&mut self.account.brands, &id, self.now).archived = true;
        self.touched.push(Kind::Brand.key(&id));
        for (channel_id, channel) in &mut self.account.channels {
            if channel.brand == id && channel.archived_at.is_none() {
                channel.edit(self.now).archived_at = Some(self.now);
                self.touched.push(Kind::SocialChannel.key(channel_id));
            }
        }
        Ok(id)
    }

    pub(super) fn connect_channel(&mut self, brand: String, network: Network) -> Outcome {
        let display_name = self.active_brand(&brand)?.name.clone();
        let id = uuid(self.rng);
        let login = (self.account.logins.iter())
            .find(|(_, login)| network == Network::Facebook && login.platform == Platform::Facebook)
            .map(|(id, _)| id.clone());
        let user_name = format!("example_bakery_{}", self.account.channels.len() + 1);
        let channel = Channel {
            brand,
            network,
            display_name,
            user_name,
            login,
            archived_at: None,
        };
        self.account
            .channels
            .insert(id.clone(), Timeline::new(self.now, channel));
        self.announce_channel(CONNECTED, &id, false);
        Ok(id)
    }

    /// Brings a channel back or takes it offline, whichever `event` announces.
    pub(super) fn switch_channel(&mut self, id: String, event: &'static str) -> Outcome {
        let channel = find(&self.account.channels, &id, "no such channel")?;
        self.active_brand(&channel.brand)?;
        let offline = event != CONNECTED;
        require(
            channel.archived_at.is_some() != offline,
            "the channel is in that state already",
        )?;
        open(&mut self.account.channels, &id, self.now).archived_at = offline.then_some(self.now);
        self.announce_channel(event, &id, true);
        Ok(id)
    }

    pub(super) fn create_social_post(
        &mut self,
        brand: String,
        content: String,
        status: SocialStatus,
    ) -> Outcome {
        self.active_brand(&brand)?;
        require(
            status <= SocialStatus::Scheduled,
            "a post starts as draft, pending or scheduled",
        )?;
        let targets: Vec<Target> = (self.account.channels.iter())
            .filter(|(_, channel)| channel.brand == brand && channel.archived_at.is_none())
            .map(|(id, channel)| Target {
                channel: id.clone(),
                network: channel.network,
                status: "SCHEDULED",
                link: None,
            })
            .collect();
        require(!targets.is_empty(), "the brand has no connected channel")?;
        let platform_ids: Vec<_> = targets
            .iter()
            .map(|it| self.network_id(it.network))
            .collect();
        let id = uuid(self.rng);
        let post = SocialPost {
            brand,
            name: format!("Story {}", self.account.social_posts.len() + 1),
            content,
            status,
            approval: (status == SocialStatus::Pending).then_some(ApprovalOutcome::Pending),
            created_at: self.now,
            created_by: self.rng.u32(900..905),
            scheduled_at: (status != SocialStatus::Draft).then(|| self.next_slot()),
            published_on: None,
            targets,
        };
        let data = json!({"created_by": post.created_by, "platform_ids": platform_ids});
        self.account
            .social_posts
            .insert(id.clone(), Timeline::new(self.now, post));
        Ok(self.announce_post("social_post.created", id, status, data))
    }

    pub(super) fn edit_social_post(&mut self, id: String, content: String) -> Outcome {
        self.update_post(&id, |status| status <= SocialStatus::Scheduled)?
            .content = content;
        Ok(id)
    }

    pub(super) fn schedule_social_post(&mut self, id: String) -> Outcome {
        let slot = self.next_slot();
        let post = self.update_post(&id, |status| status < SocialStatus::Scheduled)?;
        post.status = SocialStatus::Scheduled;
        post.approval = post.approval.and(Some(ApprovalOutcome::Approved));
        post.scheduled_at = Some(slot);
        Ok(id)
    }

    pub(super) fn publish_social_post(&mut self, id: String, failures: usize) -> Outcome {
        let (now, readings) = (self.now, self.readings);
        let post = self.update_post(&id, |status| status == SocialStatus::Scheduled)?;
        for (place, target) in post.targets.iter_mut().enumerate() {
            let live = place >= failures;
            target.status = if live { "SUCCESS" } else { "ERROR" };
            target.link = live.then(|| format!("https://social.example.com/{id}/{place}"));
        }
        let any_live = failures < post.targets.len();
        let reads_published =
            failures == 0 || any_live && readings.partial_social_failure_reads_published;
        post.status = if reads_published {
            SocialStatus::Published
        } else {
            SocialStatus::Failed
        };
        post.published_on = any_live.then_some(now);

        let targets = self.account.social_posts[&id].targets.iter();
        Ok(if failures == 0 {
            let items: Vec<_> = targets.map(|target| self.item(target)).collect();
            let data = json!({"published_on": self.webhook_time(), "items": items});
            self.announce_post("social_post.published", id, SocialStatus::Published, data)
        } else {
            let items: Vec<_> = targets
                .take(failures)
                .map(|target| self.item(target))
                .collect();
            let data = json!({"items": items});
            self.announce_post("social_post.failed", id, SocialStatus::Failed, data)
        })
    }

    pub(super) fn reject_social_post(&mut self, id: String) -> Outcome {
        let post = self.update_post(&id, |status| status == SocialStatus::Pending)?;
        post.status = SocialStatus::Rejected;
        post.approval = Some(ApprovalOutcome::Rejected);
        let data = json!({"rejection_reason": "The price is last year's."});
        Ok(self.announce_post("social_post.rejected", id, SocialStatus::Rejected, data))
    }

    pub(super) fn archive_social_post(&mut self, id: String) -> Outcome {
        let post = self.update_post(&id, |status| status != SocialStatus::Archived)?;
        post.status = SocialStatus::Archived;
        for target in &mut post.targets {
            target.status = "ARCHIVED";
        }
        let data = json!({"archived_at": self.webhook_time()});
        Ok(self.announce_post("social_post.deleted", id, SocialStatus::Archived, data))
    }

    fn active_brand(&self, id: &str) -> Result<&Brand, Refused> {
        let brand = find(&self.account.brands, id, "no such brand")?;
        require(!brand.archived, "the brand is archived")?;
        Ok(brand)
    }

    fn update_post(
        &mut self,
        id: &String,
        allowed: impl Fn(SocialStatus) -> bool,
    ) -> Result<&mut SocialPost, Refused> {
        let post = find(&self.account.social_posts, id, "no such social post")?;
        self.active_brand(&post.brand)?;
        require(
            allowed(post.status),
            "the post is not at a stage that allows this",
        )?;
        self.touched.push(Kind::SocialPost.key(id));
        Ok(open(&mut self.account.social_posts, id, self.now))
    }

    fn announce_channel(&mut self, event: &'static str, id: &str, is_reconnect: bool) {
        let channel = &self.account.channels[id];
        let mut data = json!({
            "social_profile_id": channel.brand,
            "connected_account_id": id,
            "platform": lower(channel.network),
            "display_name": channel.display_name,
        });
        if event == CONNECTED {
            data["is_reconnect"] = json!(is_reconnect);
            if let Some(login) = &channel.login {
                data["listing_connected_account_id"] = json!(login);
            }
        } else if event == "social_connection.archived" {
            data["reason"] = json!("The network withdrew the token.");
        }
        self.announce(event, None, Kind::SocialChannel.key(id), data);
    }

    fn announce_post(
        &mut self,
        event: &'static str,
        id: String,
        status: SocialStatus,
        mut data: Value,
    ) -> String {
        data["post_id"] = json!(id);
        data["social_profile_id"] = json!(self.account.social_posts[&id].brand);
        data["status"] = json!(lower(status));
        self.announce(event, None, Kind::SocialPost.key(&id), data);
        id
    }

    fn item(&self, target: &Target) -> Value {
        let synup = self.readings.synup_webhook_spellings;
        let mut item = match &target.link {
            Some(link) => json!({
                "status": if synup { "published" } else { "success" },
                "connected_account_id": target.channel,
                "published_url": link,
                "vendor_post_id": self.now.to_string(),
            }),
            None => json!({
                "status": if synup { "failed" } else { "error" },
                "reason": target.reason(),
                "vendor_error": target.error(),
            }),
        };
        item["platform"] = json!(lower(target.network));
        item["social_platform_id"] = self.network_id(target.network);
        item
    }

    fn network_id(&self, network: Network) -> Value {
        if self.readings.synup_webhook_spellings {
            json!(network.id().to_string())
        } else {
            json!(network.id())
        }
    }

    fn webhook_time(&self) -> String {
        if self.readings.synup_webhook_spellings {
            time::seconds(self.now)
        } else {
            time::zoneless(self.now)
        }
    }

    fn next_slot(&mut self) -> Millis {
        time::floor(self.now + self.rng.i64(2 * MINUTE..3 * HOUR), MINUTE)
    }
}
