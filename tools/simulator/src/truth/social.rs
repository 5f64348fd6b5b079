//! Brands, channels and social posts.

use serde_json::{Value, json};

use super::TruthRecord;
use crate::{Simulator, SocialStatus, account::Brand, time, words::lower};

impl Simulator {
    pub(super) fn brand(&self, id: &str) -> Option<TruthRecord> {
        let brand = self.account.brands.get(id)?;
        let state =
            json!({"name": brand.name, "archived": brand.archived, "timezone": Brand::ZONE.0});
        Some(TruthRecord::new(None, brand.archived, state))
    }

    pub(super) fn social_channel(&self, id: &str) -> Option<TruthRecord> {
        let channel = self.account.channels.get(id)?;
        let archived = channel.archived_at.is_some();
        let state = json!({
            "social_profile_id": channel.brand,
            "display_name": channel.display_name,
            "user_name": channel.user_name,
            "listing_connected_account_id": channel.login,
            "platform": lower(channel.network),
            "status": if archived { "archived" } else { "connected" },
        });
        Some(TruthRecord::new(None, archived, state))
    }

    pub(super) fn social_post(&self, id: &str) -> Option<TruthRecord> {
        let post = self.account.social_posts.get(id)?;
        let mut targets: Vec<_> = post.targets.iter().collect();
        targets.sort_by_key(|target| (lower(target.network), &target.channel));
        let items = targets.into_iter().map(|target| {
            json!({
                "platform": lower(target.network),
                "social_platform_id": target.network.id(),
                "connected_account_id": target.channel,
                "status": target.status.to_lowercase(),
                "published_url": target.link,
                "reason": target.reason(),
                "vendor_error": target.error(),
            })
        });
        let state = json!({
            "status": lower(post.status),
            "name": post.name,
            "approval_state": post.approval,
            "content": post.content,
            "scheduled_at": post.scheduled_at.map(time::seconds),
            "items": items.collect::<Value>(),
            "social_profile_id": post.brand,
            "created_by": post.created_by,
            "published_on": post.published_on.map(time::seconds),
        });
        Some(TruthRecord::new(
            None,
            post.status == SocialStatus::Archived,
            state,
        ))
    }
}
