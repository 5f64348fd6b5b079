//! Short names for what tests most often have happen at location 7001.

use vendor_simulator::{Action, Kind, LocationEdit, Platform, PostType, SyncStatus};

use super::Scenario;

pub(crate) fn review(rating: u8, content: &str) -> Action {
    Action::AddReview {
        location: 7001,
        rating,
        content: content.into(),
    }
}

pub(crate) fn edit_review(id: &str, rating: u8, content: &str) -> Action {
    Action::EditReview {
        review: id.into(),
        rating,
        content: Some(content.into()),
    }
}

pub(crate) fn reply(review: &str, content: &str) -> Action {
    Action::Reply {
        review: review.into(),
        content: content.into(),
    }
}

pub(crate) fn set_phone(phone: &str) -> Action {
    Action::EditLocation {
        location: 7001,
        edit: LocationEdit::Phone(phone.into()),
    }
}

/// The record is `7001:3`.
pub(crate) fn submit(status: SyncStatus) -> Action {
    Action::SubmitListing {
        location: 7001,
        site: 3,
        status,
    }
}

pub(crate) fn post(locations: &[u64]) -> Action {
    Action::CreatePost {
        locations: locations.into(),
        platforms: vec![Platform::Google],
        post_type: PostType::Announcement,
        message: "Rye is back on Fridays.".into(),
        scheduled: false,
    }
}

impl Scenario {
    /// The connected account that every location's Google listing is linked to.
    pub(crate) fn google_account(&self) -> String {
        let connection = (self.simulator()).record(&Kind::Connection.key("7001:google"));
        let id = &connection.unwrap().state["connected_account_id"];
        id.as_str().unwrap().to_owned()
    }
}

pub(crate) fn queue_reply(review: &str, content: &str) -> Action {
    Action::QueueReply {
        review: review.into(),
        content: content.into(),
    }
}
