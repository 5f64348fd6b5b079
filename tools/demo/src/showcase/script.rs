//! What happens in the showcase's account.
//!
//! The simulator's own random activity is made to find faults, and wrecks an account within a month.
//! This is an ordinary business: reviews, most of them answered, and now and then an edit or a post.

use std::collections::BTreeSet;
use std::time::Duration;

use fastrand::Rng;
use mirror_model::{DAY, HOUR, MINUTE, SECOND, Time};
use vendor_simulator::{
    Action, Interaction, Kind, LocationEdit, Platform, PostType, ReplyStatus, SyncStatus,
    Verification,
};

use crate::world::World;

const OLD_REVIEWS_PER_STORE: usize = 14;
const EVENTS_PER_STORE_PER_DAY: u32 = 1;

const PRAISE: [&str; 7] = [
    "The seeded sourdough keeps all week, and they slice it for you without being asked.",
    "Came for one croissant and left with six. No regrets.",
    "They made my daughter’s birthday cake at a day’s notice. Beautiful, and not too sweet.",
    "Good coffee, a seat by the window and a still-warm cinnamon knot.",
    "Le pain au levain est excellent, et l’accueil très chaleureux.",
    "خبز طازج وخدمة ممتازة، سأعود بالتأكيد.",
    "A queue on Saturdays, but it moves fast and the staff stay cheerful.",
];
const COMPLAINTS: [&str; 4] = [
    "The door says open until six. At half past five it was locked.",
    "My order was missing two of the four loaves, and nobody picked up the phone.",
    "Yesterday’s pastries at today’s prices.",
    "Twenty minutes for a sandwich, with three people ahead of me.",
];
const THANKS: &str = "Thank you! We will pass this on to the bakers.";
const APOLOGY: &str =
    "We are sorry. Please ask for the manager next time, and we will put it right.";

pub(super) struct Script {
    rng: Rng,
    stores: Vec<u64>,
    /// The average time between two events.
    pace: Duration,
    next_event_at: Time,
    /// What follows from earlier events, and when.
    sequels: Vec<(Time, Action)>,
}

/// An action that does not fit the account is passed over.
fn perform(world: &World, action: Action) -> Option<String> {
    world.simulator().perform(world.now().millis(), action).ok()
}

impl Script {
    /// Gives each store its earlier reviews and mends its listings, before the mirror first looks.
    pub(super) fn set_the_scene(world: &World) -> Self {
        let (now, mut vendor) = (world.now().millis(), world.simulator());
        let ids = vendor.ids(Kind::Location);
        let stores = Vec::from_iter(ids.iter().filter_map(|id| id.parse().ok()));
        let mut script = Self {
            rng: Rng::with_seed(vendor.config().seed),
            pace: DAY / (EVENTS_PER_STORE_PER_DAY * stores.len() as u32),
            stores: stores.clone(),
            next_event_at: world.now() + HOUR,
            sequels: Vec::new(),
        };
        let sites = vendor.config().sites_per_location;
        let mut quietly = |action| vendor.perform_unannounced(now, action).ok();
        // Chains give many stores one name.
        for &location in stores.iter().skip(4).step_by(3).take(4) {
            let edit = LocationEdit::Name("Corner Cafe".into());
            quietly(Action::EditLocation { location, edit });
        }
        for location in stores {
            for site in 1..=sites {
                let status = match script.rng.u8(..20) {
                    0 => SyncStatus::PendingApproval,
                    _ => SyncStatus::Synced,
                };
                quietly(Action::SubmitListing {
                    location,
                    site,
                    status,
                });
            }
            for _ in 0..OLD_REVIEWS_PER_STORE {
                let age_ms = script.rng.i64(0..340 * DAY.as_millis() as i64);
                let interaction = Interaction::Review;
                let review = quietly(Action::AddInteraction {
                    location,
                    interaction,
                    age_ms,
                })
                .unwrap_or_default();
                let (rating, content) = script.opinion(location);
                quietly(Action::EditReview {
                    review: review.clone(),
                    rating,
                    content: Some(content),
                });
                if rating < 3 || script.rng.u8(..4) == 0 {
                    let reply = quietly(reply_to(review, rating)).unwrap_or_default();
                    quietly(Action::SetReplyStatus {
                        reply,
                        status: ReplyStatus::Confirmed,
                    });
                }
            }
        }
        script
    }

    /// A few things go wrong, and stay so.
    pub(super) fn make_trouble(&mut self, world: &World) {
        let stores = BTreeSet::from_iter(self.rng.choose_multiple(self.stores.clone(), 5));
        for (index, location) in stores.into_iter().enumerate() {
            let action = match index {
                0 => Action::SetVerification {
                    location,
                    status: Verification::Suspended,
                },
                1 => Action::LoseListingAccess {
                    location,
                    platform: Platform::Google,
                },
                2 => Action::SubmitListing {
                    location,
                    site: 4,
                    status: SyncStatus::RequiringAction,
                },
                _ => Action::SubmitListing {
                    location,
                    site: index as u32 * 2 - 3,
                    status: SyncStatus::Failed,
                },
            };
            // These must show, so none of their webhooks is lost.
            let faults = world.simulator().config().faults.clone();
            world
                .simulator()
                .set_faults(world.now().millis(), Default::default());
            perform(world, action);
            world.simulator().set_faults(world.now().millis(), faults);
        }
    }

    /// From now on something happens often enough to watch.
    pub(super) fn hurry(&mut self, now: Time) {
        (self.pace, self.next_event_at) = (SECOND * 20, now + SECOND * 5);
    }

    pub(super) fn next_at(&self) -> Time {
        let sequels = self.sequels.iter().map(|(at, _)| *at);
        sequels.fold(self.next_event_at, Time::min)
    }

    /// Does what is due.
    pub(super) fn play(&mut self, world: &World) {
        let now = world.now();
        let due = Vec::from_iter(self.sequels.extract_if(.., |(at, _)| *at <= now));
        for (_, action) in due {
            let is_reply = matches!(action, Action::Reply { .. });
            if let Some(reply) = perform(world, action).filter(|_| is_reply) {
                perform(
                    world,
                    Action::SetReplyStatus {
                        reply,
                        status: ReplyStatus::Confirmed,
                    },
                );
            }
        }
        if self.next_event_at <= now {
            self.next_event_at = now + self.pace.mul_f64(2.0 * self.rng.f64());
            self.happen(world);
        }
    }

    fn happen(&mut self, world: &World) -> Option<()> {
        let location = *self.rng.choice(&self.stores)?;
        let later = world.now() + MINUTE * self.rng.u32(5..1200);
        match self.rng.u8(..20) {
            0 => {
                let edit = LocationEdit::Phone(format!("20255501{:02}", self.rng.u8(..100)));
                perform(world, Action::EditLocation { location, edit });
            }
            1 => {
                let post = Action::CreatePost {
                    locations: vec![location],
                    platforms: vec![Platform::Google],
                    post_type: PostType::Announcement,
                    message: "Apple and walnut loaves are on the shelf from Friday.".into(),
                    scheduled: false,
                };
                let post = perform(world, post)?.parse().ok()?;
                perform(world, Action::PublishPost { post, location });
            }
            _ => {
                let (rating, content) = self.opinion(location);
                let review = perform(
                    world,
                    Action::AddReview {
                        location,
                        rating,
                        content,
                    },
                )?;
                if self.rng.u8(..10) < if rating < 3 { 8 } else { 4 } {
                    self.sequels.push((later, reply_to(review, rating)));
                }
            }
        }
        Some(())
    }

    /// Some stores are better liked than others.
    fn opinion(&mut self, location: u64) -> (u8, String) {
        let complaints_in_20 = 1 + location % 5;
        let (rating, texts) = if self.rng.u64(..20) < complaints_in_20 {
            (self.rng.u8(1..=3), &COMPLAINTS[..])
        } else {
            (self.rng.u8(4..=6).min(5), &PRAISE[..])
        };
        (rating, texts[self.rng.usize(..texts.len())].to_owned())
    }
}

fn reply_to(review: String, rating: u8) -> Action {
    let content = if rating > 3 { THANKS } else { APOLOGY }.to_owned();
    Action::Reply { review, content }
}
