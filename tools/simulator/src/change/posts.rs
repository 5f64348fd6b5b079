//! Local posts.

use serde_json::json;

use super::{Change, Outcome, find, open, require};
use crate::{
    Kind, Platform, PostType, Refused,
    account::Post,
    time::DAY,
    timeline::Timeline,
    words::{ItemStatus, upper},
};

const FIRST_POST: u64 = 301;

impl Change<'_> {
    pub(super) fn create_post(
        &mut self,
        locations: &[u64],
        platforms: &[Platform],
        post_type: PostType,
        message: String,
        scheduled: bool,
    ) -> Outcome {
        require(!locations.is_empty(), "a post needs a location")?;
        for location in locations {
            self.active(*location)?;
        }
        let sites: &[&str] = match Platform::ALL.map(|it| platforms.contains(&it)) {
            // Google is second so that "the first entry" is not a way to find it.
            [true, true] => &["FACEBOOK", "GOOGLE"],
            [true, false] => &["GOOGLE"],
            [false, true] => &["FACEBOOK"],
            [false, false] => return Err(Refused("a post needs a platform")),
        };
        let id = FIRST_POST + self.account.posts.len() as u64;
        let status = if scheduled {
            ItemStatus::Scheduled
        } else {
            ItemStatus::Publishing
        };
        let runs_for_a_week = post_type != PostType::Announcement;
        let post = Post {
            name: format!("Bulletin {id}"),
            post_type,
            message,
            sites,
            items: locations
                .iter()
                .map(|location| (*location, status))
                .collect(),
            link: None,
            image: (id % 2 == 1).then(|| format!("https://media.example.com/posts/{id}.jpg")),
            button_url: (id % 3 == 1).then(|| format!("https://bakery.example.com/news/{id}")),
            created_at: self.now,
            starts_at: (scheduled || runs_for_a_week).then_some(self.now),
            ends_at: runs_for_a_week.then_some(self.now + 7 * DAY),
        };
        let locations: Vec<u64> = post.items.keys().copied().collect();
        self.account.posts.insert(id, Timeline::new(self.now, post));
        for location in locations {
            self.account.location_posts.insert((location, id));
            self.touched.push(Kind::LocalPost.pair(id, location));
            self.announce_item("local_post.created", id, location);
        }
        Ok(id.to_string())
    }

    /// Takes every item that can go there, or only the one at `location`, to the stage `to`.
    pub(super) fn move_post(&mut self, id: u64, location: Option<u64>, to: ItemStatus) -> Outcome {
        use ItemStatus::*;
        let post = find(&self.account.posts, &id, "no such post")?;
        for location in post.items.keys() {
            self.active(*location)?;
        }
        let (from, event): (&[ItemStatus], _) = match to {
            Scheduled | Publishing => (&[Scheduled], None),
            Published => (&[Publishing], Some("local_post.published")),
            Error => (&[Publishing], Some("local_post.rejected")),
            Expired => (&[Published], None),
            Deleted => (
                &[Scheduled, Publishing, Published, Expired, Error],
                Some("local_post.deleted"),
            ),
        };
        let moving: Vec<u64> = (post.items.iter())
            .filter(|(at, status)| location.is_none_or(|it| it == **at) && from.contains(status))
            .map(|(at, _)| *at)
            .collect();
        require(
            !moving.is_empty(),
            "the post is not at a stage that allows this",
        )?;

        let post = open(&mut self.account.posts, &id, self.now);
        post.items.extend(moving.iter().map(|at| (*at, to)));
        if to == Published && post.is_on_google() {
            post.link = Some(format!("https://posts.example.com/{id}"));
        }
        // The link and the overall status are shared, so every item may have changed.
        self.touched
            .extend(post.items.keys().map(|at| Kind::LocalPost.pair(id, at)));
        if let Some(event) = event {
            for location in moving {
                self.announce_item(event, id, location);
            }
        }
        Ok(id.to_string())
    }

    fn announce_item(&mut self, event: &'static str, id: u64, location: u64) {
        let post = &self.account.posts[&id];
        if !post.is_on_google() {
            return;
        }
        let post_type = match post.post_type {
            PostType::Announcement => "STANDARD".into(),
            other => upper(other),
        };
        let item = id * 100_000 + location;
        let mut data = json!({"post_id": id, "post_item_id": item, "post_type": post_type});
        match post.items[&location] {
            ItemStatus::Error => data["rejection_reason"] = json!("The photo is too small"),
            ItemStatus::Published | ItemStatus::Deleted if post.link.is_some() => {
                let name = format!("accounts/1/locations/{location}/localPosts/{item}");
                data["post_external_id"] = json!(name);
                // Google seldom returns one.
                if id.is_multiple_of(4) {
                    data["published_url"] = json!(post.link);
                }
            }
            _ => {}
        }
        self.announce(
            event,
            Some(location),
            Kind::LocalPost.pair(id, location),
            data,
        );
    }
}
