//! What people and platforms do to the account when nobody scripts it.

use std::collections::BTreeMap;

use fastrand::Rng;

use crate::{
    Action, Interaction, LocationEdit, Millis, Network, Platform, PostType, ReplyStatus,
    SocialStatus, SyncStatus, Verification,
    account::Account,
    sample::{self, NEWS, REPLIES, TOWNS, chance, index, pick},
    time::{DAY, HOUR, MINUTE, SECOND},
};

/// A random action, which the account may yet refuse.
pub(crate) fn propose(account: &Account, rng: &mut Rng) -> Option<Action> {
    let location = any_location(account, rng)?;
    match rng.u8(..100) {
        0..42 => on_reviews(account, rng, location),
        42..56 => on_location(account, rng, location),
        56..66 => on_listing(account, rng, location),
        66..75 => on_connections(account, rng, location),
        75..85 => on_posts(account, rng, location),
        85..99 => on_social(account, rng),
        _ => Some(Action::SendUndocumentedEvent),
    }
}

/// What follows from `action`, which gave `id`, and how much later.
pub(crate) fn sequels(
    account: &Account,
    rng: &mut Rng,
    now: Millis,
    action: &Action,
    id: String,
) -> Vec<(Millis, Action)> {
    let soon = rng.i64(SECOND..10 * MINUTE);
    let sequel = match *action {
        // Often inside the minute in which a second `profile.updated` is suppressed.
        Action::EditLocation { location, .. } if chance(rng, 0.3) => (
            rng.i64(SECOND..70 * SECOND),
            Action::EditLocation {
                location,
                edit: any_edit(rng),
            },
        ),
        Action::SetVerification {
            location,
            status: Verification::PendingVerification,
        } => {
            use Verification::*;
            let ends = [
                Verified,
                Verified,
                Suspended,
                Duplicate,
                ErrorWhileFetching,
                UnderReview,
            ];
            (
                soon * 6,
                Action::SetVerification {
                    location,
                    status: pick(rng, &ends),
                },
            )
        }
        Action::SubmitListing {
            location,
            site,
            status: SyncStatus::InProgress,
        } => (
            soon,
            Action::SubmitListing {
                location,
                site,
                status: any_sync_status(rng),
            },
        ),
        Action::InvalidateCredentials { .. } | Action::ExpireCredentials { .. } => {
            (rng.i64(MINUTE..DAY), Action::Reauthorize { account: id })
        }
        Action::AddInteraction { .. } if chance(rng, 0.1) => (soon / 10, edit_review(rng, id)),
        Action::QueueReply { .. } => {
            use ReplyStatus::*;
            let status = pick(rng, &[Confirmed, Confirmed, Confirmed, Completed, Failed]);
            (soon / 4, Action::SetReplyStatus { reply: id, status })
        }
        Action::CreatePost { scheduled, .. } => {
            let post = id.parse().expect("a post's id is a number");
            if !scheduled {
                return verdicts(account, rng, post);
            }
            (soon * 20, Action::StartPost { post })
        }
        Action::StartPost { post } => return verdicts(account, rng, post),
        Action::CreateBrand { .. } => (
            soon,
            Action::ConnectChannel {
                brand: id,
                network: pick(rng, &Network::ALL),
            },
        ),
        Action::LoseChannel { .. } => (
            rng.i64(MINUTE..12 * HOUR),
            Action::ReconnectChannel { channel: id },
        ),
        Action::CreateSocialPost { .. } | Action::ScheduleSocialPost { .. } => {
            let post = &account.social_posts[&id];
            match (post.status, post.scheduled_at) {
                (SocialStatus::Scheduled, Some(due)) => {
                    let failures = pick(rng, &[0, 0, 0, 1, usize::MAX]);
                    (due - now, Action::PublishSocialPost { post: id, failures })
                }
                (SocialStatus::Pending, _) if rng.bool() => {
                    (soon, Action::RejectSocialPost { post: id })
                }
                _ => (soon, Action::ScheduleSocialPost { post: id }),
            }
        }
        _ => return Vec::new(),
    };
    vec![sequel]
}

/// Google's answer at each of a post's locations.
fn verdicts(account: &Account, rng: &mut Rng, post: u64) -> Vec<(Millis, Action)> {
    let verdict = |&location| {
        let action = if chance(rng, 0.25) {
            Action::RejectPost { post, location }
        } else {
            Action::PublishPost { post, location }
        };
        (rng.i64(SECOND..10 * MINUTE), action)
    };
    account.posts[&post].items.keys().map(verdict).collect()
}

fn on_reviews(account: &Account, rng: &mut Rng, location: u64) -> Option<Action> {
    let roll = rng.u8(..100);
    if roll < 45 {
        // The vendor finds some reviews days after they were written.
        let latest = if chance(rng, 0.1) {
            3 * DAY
        } else {
            20 * MINUTE
        };
        let (interaction, age_ms) = (any_interaction(rng), rng.i64(0..latest));
        return Some(Action::AddInteraction {
            location,
            interaction,
            age_ms,
        });
    }
    let feed = &account.feeds[&Some(location)].by_date;
    let reach = if rng.bool() {
        feed.len().min(3)
    } else {
        feed.len()
    };
    let (_, number) = feed.iter().nth_back(index(rng, reach.max(1)))?;
    let review = &account.reviews[*number];
    let reply = || Some(review.replies.last()?.id.clone());
    let content = format!("{} ({})", pick(rng, REPLIES), rng.u16(..));
    Some(match roll {
        ..55 => edit_review(rng, review.id.clone()),
        55..58 => Action::AnnotateReview {
            review: review.id.clone(),
            notes: rng.bool().then(|| format!("Called back ({})", rng.u16(..))),
            flagged_reason: rng.bool().then(|| "Not a customer".into()),
        },
        58..63 => Action::DeleteReview {
            review: review.id.clone(),
        },
        63..82 => Action::QueueReply {
            review: review.id.clone(),
            content,
        },
        82..92 => Action::EditReply {
            reply: reply()?,
            content,
        },
        _ => Action::ArchiveReply { reply: reply()? },
    })
}

fn on_location(account: &Account, rng: &mut Rng, location: u64) -> Option<Action> {
    let current = &account.locations[&location];
    if (current.is_archived() || current.archival_scheduled_at.is_some()) && rng.bool() {
        return Some(Action::RestoreLocation { location });
    }
    Some(match rng.u8(..100) {
        0..4 => Action::CreateLocation {
            name: format!("Example Kiosk {}", pick(rng, TOWNS)),
        },
        // The first location stays, so that the account never falls silent.
        4..12 if location != account.first_location => Action::ArchiveLocation { location },
        // Scaled so that the events for each location do not grow with the account.
        12..24 if index(rng, account.locations.len()) == 0 => Action::BulkEdit {
            edit: LocationEdit::OpenLate(rng.bool()),
        },
        24..44 => Action::SetVerification {
            location,
            status: Verification::PendingVerification,
        },
        _ => Action::EditLocation {
            location,
            edit: any_edit(rng),
        },
    })
}

fn on_listing(account: &Account, rng: &mut Rng, location: u64) -> Option<Action> {
    let site = rng.choice(1..account.sites + 1)?;
    Some(match rng.u8(..10) {
        0 => Action::CancelSubmission { location, site },
        1..5 => Action::SubmitListing {
            location,
            site,
            status: SyncStatus::InProgress,
        },
        _ => Action::SubmitListing {
            location,
            site,
            status: any_sync_status(rng),
        },
    })
}

fn on_connections(account: &Account, rng: &mut Rng, location: u64) -> Option<Action> {
    let platform = pick(rng, &Platform::ALL);
    let login = any_key(&account.logins, rng)?;
    Some(match rng.u8(..100) {
        0..40 => Action::Link {
            location,
            account: login,
        },
        40..58 => Action::Unlink { location, platform },
        58..68 => Action::LoseListingAccess { location, platform },
        68..78 => Action::InvalidateCredentials { account: login },
        78..81 => Action::ExpireCredentials { account: login },
        81..90 => Action::Reauthorize { account: login },
        90..96 => Action::ConnectAccount { platform },
        _ => Action::DisconnectAccount { account: login },
    })
}

fn on_posts(account: &Account, rng: &mut Rng, location: u64) -> Option<Action> {
    let roll = rng.u8(..10);
    if roll < 6 {
        return Some(any_post(account, rng, location, roll == 0));
    }
    let post = rng.choice(account.posts_of(location).collect::<Vec<_>>())?;
    Some(if roll < 8 {
        Action::ExpirePost { post }
    } else {
        Action::DeletePost { post }
    })
}

fn on_social(account: &Account, rng: &mut Rng) -> Option<Action> {
    let brand = any_key(&account.brands, rng)?;
    let content = format!("{} ({})", pick(rng, NEWS), rng.u16(..));
    let name = format!("Example Brand {}", rng.u16(..));
    let active_brands = account
        .brands
        .values()
        .filter(|brand| !brand.archived)
        .count();
    Some(match rng.u8(..100) {
        0..40 => {
            use SocialStatus::*;
            let status = pick(rng, &[Scheduled, Scheduled, Pending, Pending, Draft]);
            Action::CreateSocialPost {
                brand,
                content,
                status,
            }
        }
        40..50 => Action::EditSocialPost {
            post: any_key(&account.social_posts, rng)?,
            content,
        },
        50..60 => Action::ArchiveSocialPost {
            post: any_key(&account.social_posts, rng)?,
        },
        60..66 => Action::ConnectChannel {
            brand,
            network: pick(rng, &Network::ALL),
        },
        66..73 => Action::DisconnectChannel {
            channel: any_key(&account.channels, rng)?,
        },
        73..80 => Action::LoseChannel {
            channel: any_key(&account.channels, rng)?,
        },
        80..91 => Action::ReconnectChannel {
            channel: any_key(&account.channels, rng)?,
        },
        91..94 => Action::CreateBrand { name },
        94..97 if active_brands > 1 => Action::ArchiveBrand { brand },
        _ => Action::RenameBrand { brand, name },
    })
}

pub(crate) fn any_post(account: &Account, rng: &mut Rng, location: u64, scheduled: bool) -> Action {
    use Platform::*;
    let others = pick(rng, &[0, 0, 0, 2]);
    let others = (0..others).filter_map(|_| any_location(account, rng));
    let locations = others.chain([location]).collect();
    let platforms: [&[Platform]; 5] =
        [&[Google], &[Google], &[Google], &Platform::ALL, &[Facebook]];
    Action::CreatePost {
        locations,
        platforms: pick(rng, &platforms).to_vec(),
        post_type: pick(
            rng,
            &[PostType::Announcement, PostType::Event, PostType::Offer],
        ),
        message: pick(rng, NEWS).into(),
        scheduled,
    }
}

pub(crate) fn any_interaction(rng: &mut Rng) -> Interaction {
    match rng.u8(..25) {
        0 => Interaction::Question,
        1 => Interaction::Mention,
        2 | 3 => Interaction::Recommendation,
        _ => Interaction::Review,
    }
}

fn edit_review(rng: &mut Rng, review: String) -> Action {
    let rating = sample::rating(rng);
    let text = format!(
        "{} (edit {})",
        sample::review_text(rng, rating),
        rng.u16(..)
    );
    Action::EditReview {
        review,
        rating,
        content: chance(rng, 0.9).then_some(text),
    }
}

fn any_edit(rng: &mut Rng) -> LocationEdit {
    match rng.u8(..12) {
        0 => LocationEdit::Name(format!(
            "Example Bakery {} {}",
            pick(rng, TOWNS),
            rng.u8(..)
        )),
        1 => LocationEdit::Phone(any_phone(rng)),
        2 => LocationEdit::Street(format!("{} Sample Avenue", rng.u16(1..900))),
        3 => LocationEdit::Description(rng.bool().then(|| pick(rng, NEWS).into())),
        4 => LocationEdit::TemporarilyClosed(rng.bool()),
        5 => LocationEdit::OpenLate(rng.bool()),
        6 => LocationEdit::Tagline(
            rng.bool()
                .then(|| format!("Baked since {}", rng.u16(1900..2020))),
        ),
        7 => LocationEdit::AdditionalPhones((0..rng.u8(..3)).map(|_| any_phone(rng)).collect()),
        8 => {
            LocationEdit::AdditionalCategories((0..rng.u8(..3)).map(|_| rng.u64(1..2000)).collect())
        }
        9 => LocationEdit::MoreHours(rng.bool()),
        10 => LocationEdit::ServiceArea(rng.bool()),
        _ => LocationEdit::OrderLink(
            rng.bool()
                .then(|| format!("https://order.example.com/{}", rng.u16(..))),
        ),
    }
}

fn any_phone(rng: &mut Rng) -> String {
    format!("20255501{:02}", rng.u8(..100))
}

fn any_sync_status(rng: &mut Rng) -> SyncStatus {
    use SyncStatus::*;
    let ends = [
        Synced,
        Synced,
        Completed,
        Failed,
        RequiringAction,
        CannotSubmit,
        PendingApproval,
    ];
    pick(rng, &ends)
}

fn any_location(account: &Account, rng: &mut Rng) -> Option<u64> {
    let count = account.locations.len() as u64;
    (count > 0).then(|| account.first_location + rng.u64(..count))
}

fn any_key<T>(things: &BTreeMap<String, T>, rng: &mut Rng) -> Option<String> {
    things.keys().nth(index(rng, things.len().max(1))).cloned()
}
