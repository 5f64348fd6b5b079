//! Reviews, replies and local posts.

use serde_json::{Value, json};

use super::TruthRecord;
use crate::{
    PostType, Simulator,
    account::Reply,
    time,
    words::{ItemStatus, lower, upper},
};

impl Simulator {
    pub(super) fn review(&self, id: &str) -> Option<TruthRecord> {
        let review = self.account.review(id)?;
        let (type_name, category) = review.interaction.type_and_category();
        let state = json!({
            "type": type_name,
            "category": category,
            "title": review.title,
            "content": review.content,
            "author_name": review.author,
            "author_avatar": review.avatar(),
            "permalink": review.permalink(),
            "date": time::seconds(review.date),
            "rating": review.rating,
            "source": if review.source == "maps.google.com" { "google.com" } else { review.source },
            "responded": review.response_count() > 0,
            "response_count": review.response_count(),
            "can_respond": review.can_respond(),
            "notes": review.notes,
            "flagged_reason": review.flagged_reason,
        });
        Some(TruthRecord::new(
            Some(review.location),
            review.deleted,
            state,
        ))
    }

    pub(super) fn reply(&self, id: &str) -> Option<TruthRecord> {
        let review = &self.account.reviews[*self.account.reply_parents.get(id)?];
        let reply = review.replies.iter().find(|reply| reply.id == id)?;
        let state = json!({
            "parent_id": review.id,
            "content": reply.content,
            "author_name": Reply::AUTHOR,
            "date": time::seconds(reply.date),
            "status": lower(reply.status),
            "remarks": reply.remarks(),
            "responded_by": Reply::USER,
        });
        let deleted = review.deleted || reply.is_archived();
        let mut record = TruthRecord::new(Some(review.location), deleted, state);
        // No count gives an archived reply away.
        record.optional |= reply.is_archived();
        Some(record)
    }

    pub(super) fn local_post(&self, id: &str) -> Option<TruthRecord> {
        let (post_id, location) = id.split_once(':')?;
        let location = location.parse().ok()?;
        let post = self.account.posts.get(&post_id.parse().ok()?)?;
        let own = *post.items.get(&location)?;
        let readable = post.is_on_google() && post.has_site_stats(location, &self.config.readings);
        let status = if readable { own } else { post.status() };
        let on_first_site = |kind: &str, url: &Option<String>| {
            Some(json!([{"site": post.sites[0], "type": kind, "url": url.as_ref()?}]))
        };
        let details = post.submissions(post.status()).map(|(site, error)| {
            json!({"site": site, "status": post.status(), "submission_error": error})
        });
        let state = json!({
            "post_id": post_id,
            "name": post.name,
            "post_type": match post.post_type {
                PostType::Announcement => "STANDARD".into(),
                other => upper(other),
            },
            "sites": post.sites,
            "content": post.message,
            "published_url": post.link,
            "created_at": time::date(post.created_at),
            "scheduled_start_date": post.starts_at.map(time::date),
            "scheduled_end_date": post.ends_at.map(time::date),
            "media": on_first_site("IMAGE", &post.image),
            "call_to_action": on_first_site("LEARN_MORE", &post.button_url),
            "publish_details": details.collect::<Value>(),
            "status": match status {
                ItemStatus::Publishing => "created".into(),
                ItemStatus::Error => "rejected".into(),
                other => lower(other),
            },
        });
        Some(TruthRecord::new(
            Some(location),
            status == ItemStatus::Deleted,
            state,
        ))
    }
}
