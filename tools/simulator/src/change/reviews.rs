//! Reviews and replies.

use serde_json::{Value, json};

use super::{Change, Event, Outcome, find, require};
use crate::{
    Interaction, InteractionLocationId, Key, Kind, Millis, Refused, ReplyStatus,
    account::{Reply, Review},
    ids::uuid,
    sample::{self, AUTHORS, REPLIES, chance, pick},
    time::{self, DAY, MINUTE},
    timeline::Timeline,
};

impl Change<'_> {
    pub(super) fn add_review(&mut self, location: u64, rating: u8, content: String) -> Outcome {
        self.active(location)?;
        require((1..=5).contains(&rating), "a rating is from 1 to 5")?;
        let review = Review {
            source: "maps.google.com",
            title: None,
            rating: Some(rating),
            content: Some(content.into()),
            ..self.invent(location, Interaction::Review, self.now)
        };
        let number = self.insert(review);
        Ok(self.announce_review(number))
    }

    pub(super) fn add_interaction(
        &mut self,
        location: u64,
        interaction: Interaction,
        age: Millis,
    ) -> Outcome {
        self.active(location)?;
        require(
            (0..=3650 * DAY).contains(&age),
            "an age is from zero to ten years",
        )?;
        let review = self.invent(location, interaction, self.now - age);
        let number = self.insert(review);
        Ok(self.announce_review(number))
    }

    /// For the account's past, which is large: no payload is built.
    pub(crate) fn add_old_review(&mut self, location: u64, interaction: Interaction, age: Millis) {
        let mut review = self.invent(location, interaction, self.now - age);
        if review.can_respond() && chance(self.rng, 0.6) {
            review.replies = vec![Reply {
                id: uuid(self.rng),
                content: pick(self.rng, REPLIES).into(),
                date: self.now.min(review.date + self.rng.i64(MINUTE..2 * DAY)),
                status: ReplyStatus::Confirmed,
                edited: false,
            }];
        }
        self.insert(review);
    }

    pub(super) fn edit_review(&mut self, id: String, rating: u8, text: Option<String>) -> Outcome {
        let number = self.live_review(&id)?;
        require((1..=5).contains(&rating), "a rating is from 1 to 5")?;
        let review = self.account.reviews[number].edit(self.now);
        review.rating = review.rating.and(Some(rating));
        review.content = text.map(Into::into);
        Ok(self.announce_review(number))
    }

    pub(super) fn annotate_review(
        &mut self,
        id: String,
        notes: Option<String>,
        flagged_reason: Option<String>,
    ) -> Outcome {
        let number = self.live_review(&id)?;
        let review = self.account.reviews[number].edit(self.now);
        review.notes = notes;
        review.flagged_reason = flagged_reason;
        self.touched.push(Kind::Review.key(&id));
        Ok(id)
    }

    pub(super) fn delete_review(&mut self, id: String) -> Outcome {
        let number = self.live_review(&id)?;
        let review = self.account.reviews[number].edit(self.now);
        review.deleted = true;
        self.touched.push(Kind::Review.key(&id));
        self.touched.extend(
            review
                .replies
                .iter()
                .map(|reply| Kind::Reply.key(&reply.id)),
        );
        for feed in [None, Some(review.location)] {
            *self
                .account
                .feeds
                .entry(feed)
                .or_default()
                .listed
                .edit(self.now) -= 1;
        }
        Ok(id)
    }

    pub(super) fn reply(&mut self, review: &str, content: String, status: ReplyStatus) -> Outcome {
        let number = self.live_review(review)?;
        require(
            self.account.reviews[number].can_respond(),
            "its site takes no replies",
        )?;
        let id = uuid(self.rng);
        self.account.reviews[number]
            .edit(self.now)
            .replies
            .push(Reply {
                id: id.clone(),
                content: content.into(),
                date: self.now,
                status,
                edited: false,
            });
        self.account.reply_parents.insert(id.clone(), number);
        self.announce_reply(id)
    }

    pub(super) fn edit_reply(&mut self, id: String, content: String) -> Outcome {
        let reply = self.update_reply(&id)?;
        reply.content = content.into();
        reply.edited = true;
        self.announce_reply(id)
    }

    pub(super) fn set_reply_status(&mut self, id: String, status: ReplyStatus) -> Outcome {
        require(
            status != ReplyStatus::Archived,
            "archiving is an action of its own",
        )?;
        let was = std::mem::replace(&mut self.update_reply(&id)?.status, status);
        match was.is_posted() {
            true => Ok(id),
            false => self.announce_reply(id),
        }
    }

    pub(super) fn archive_reply(&mut self, id: String) -> Outcome {
        let was = std::mem::replace(&mut self.update_reply(&id)?.status, ReplyStatus::Archived);
        if was.is_posted() {
            return self.announce_reply(id);
        }
        let review = &self.account.reviews[self.find_reply(&id)?.0];
        self.touched.push(Kind::Review.key(&review.id));
        Ok(id)
    }

    fn invent(&mut self, location: u64, interaction: Interaction, date: Millis) -> Review {
        let rating = sample::rating(self.rng);
        let source = match interaction {
            Interaction::Review if chance(self.rng, 0.15) => "yelp.com",
            Interaction::Review | Interaction::Question => "maps.google.com",
            Interaction::Recommendation | Interaction::Mention => "facebook.com",
        };
        let content = match interaction {
            Interaction::Question => Some("Do you bake anything without gluten?"),
            _ => chance(self.rng, 0.9).then(|| sample::review_text(self.rng, rating)),
        };
        Review {
            id: uuid(self.rng),
            location,
            interaction,
            source,
            author: pick(self.rng, AUTHORS),
            title: (source == "yelp.com").then_some("A morning visit"),
            content: content.map(Into::into),
            rating: (interaction == Interaction::Review).then_some(rating),
            date,
            notes: None,
            flagged_reason: None,
            replies: Vec::new(),
            deleted: false,
        }
    }

    fn insert(&mut self, review: Review) -> usize {
        let number = self.account.reviews.len();
        for feed in [None, Some(review.location)] {
            let feed = self.account.feeds.entry(feed).or_default();
            feed.by_date.insert((review.date, number));
            *feed.listed.edit(self.now) += 1;
        }
        self.account
            .review_numbers
            .insert(review.id.clone(), number);
        let replies = review
            .replies
            .iter()
            .map(|reply| (reply.id.clone(), number));
        self.account.reply_parents.extend(replies);
        self.account.reviews.push(Timeline::new(self.now, review));
        number
    }

    fn live_review(&self, id: &str) -> Result<usize, Refused> {
        let number = *find(&self.account.review_numbers, id, "no such review")?;
        let review = &self.account.reviews[number];
        require(!review.deleted, "the review is deleted")?;
        self.active(review.location)?;
        Ok(number)
    }

    /// The number of a reply's review, and its place among the replies.
    fn find_reply(&self, id: &str) -> Result<(usize, usize), Refused> {
        let unknown = Refused("no such reply");
        let number = *self.account.reply_parents.get(id).ok_or(unknown)?;
        let place = self.account.reviews[number]
            .replies
            .iter()
            .position(|reply| reply.id == id);
        Ok((number, place.ok_or(unknown)?))
    }

    fn update_reply(&mut self, id: &str) -> Result<&mut Reply, Refused> {
        let (number, place) = self.find_reply(id)?;
        let review = &self.account.reviews[number];
        self.live_review(&review.id)?;
        require(
            !review.replies[place].is_archived(),
            "the reply is archived",
        )?;
        self.touched.push(Kind::Reply.key(id));
        Ok(&mut self.account.reviews[number].edit(self.now).replies[place])
    }

    fn announce_review(&mut self, number: usize) -> String {
        let review = &self.account.reviews[number];
        let (id, payload) = (review.id.clone(), self.payload(review));
        self.announce_interaction("interaction.review", number, Kind::Review.key(&id), payload);
        id
    }

    fn announce_reply(&mut self, id: String) -> Outcome {
        let (number, place) = self.find_reply(&id)?;
        let review = &self.account.reviews[number];
        let reply = &review.replies[place];
        if !reply.status.is_posted() {
            let touched = [Kind::Review.key(&review.id), Kind::Reply.key(&id)];
            self.touched.extend(touched);
            return Ok(id);
        }
        let mut payload = self.payload(review);
        payload["id"] = json!(id);
        payload["type"] = json!("Response");
        if !self.readings.synup_webhook_spellings {
            payload["interaction_status"] = json!("responded");
        }
        payload["parent_id"] = json!(review.id);
        payload["content"] = json!(reply.content);
        payload["author_name"] = json!(Reply::AUTHOR);
        payload["date"] = json!(time::seconds(reply.date));
        for field in ["rating", "title", "author_avatar"] {
            payload[field] = Value::Null;
        }
        self.touched.push(Kind::Review.key(&review.id));
        self.announce_interaction(
            "interaction.response",
            number,
            Kind::Reply.key(&id),
            payload,
        );
        Ok(id)
    }

    fn announce_interaction(
        &mut self,
        name: &'static str,
        number: usize,
        key: Key,
        payload: Value,
    ) {
        self.touched.push(key.clone());
        let review = &self.account.reviews[number];
        if matches!(
            review.interaction,
            Interaction::Mention | Interaction::Question
        ) {
            return;
        }
        let data = json!({"interaction": payload});
        let mut event = Event::new(name, Some(review.location), Some(key), data);
        match self.readings.interaction_location_id {
            InteractionLocationId::String => {}
            InteractionLocationId::Number => event.body["location_id"] = json!(review.location),
            InteractionLocationId::Null => event.body["location_id"] = Value::Null,
        }
        self.events.push(event);
    }

    fn payload(&self, review: &Review) -> Value {
        let synup = self.readings.synup_webhook_spellings;
        let scale = if self.readings.ten_point_webhook_ratings {
            2
        } else {
            1
        };
        let (type_name, category) = review.interaction.type_and_category();
        let status = if review.response_count() > 0 {
            "responded"
        } else {
            "unread"
        };
        json!({
            "id": review.id,
            "type": type_name,
            "content": review.content,
            "rating": review.rating.map(|stars| stars * scale),
            "title": review.title,
            "author_name": review.author,
            "author_avatar": review.avatar(),
            "date": time::seconds(review.date),
            "source": if synup { review.source } else { review.source.trim_start_matches("maps.") },
            "permalink": review.permalink(),
            "category": category,
            "interaction_status": (!synup).then_some(status),
            "parent_id": null,
            "interaction_request_id": null,
        })
    }
}
