//! The account's past: what exists before the first webhook.

use fastrand::Rng;

use crate::{
    Action, Config, Millis, Network, Platform, Social, SocialStatus, SyncStatus, Verification,
    account::Account,
    activity::{any_interaction, any_post},
    change::Change,
    sample::{NEWS, TOWNS, chance, pick},
    time::DAY,
    timeline::MAX_LAG,
};

const LOCATIONS_PER_LOGIN: u64 = 20;

pub(crate) fn populate(config: &Config, rng: &mut Rng) -> Account {
    let account = Account {
        first_location: config.first_location,
        sites: config.sites_per_location,
        ..Account::default()
    };
    let mut past = Past {
        config,
        account,
        rng,
    };
    past.account.feeds.entry(None).or_default();
    let locations = config.first_location..config.first_location + config.locations as u64;
    let mut logins = Vec::new();
    for location in locations.clone() {
        if (location - config.first_location).is_multiple_of(LOCATIONS_PER_LOGIN) {
            let connect = |platform| past.at(past.founding(), Action::ConnectAccount { platform });
            logins = Platform::ALL.map(connect).to_vec();
        }
        past.location(location, &logins);
        past.reviews(location);
    }
    for location in locations {
        for _ in 0..config.posts_per_location {
            past.post(location);
        }
    }
    if config.readings.social == Social::Enabled {
        (1..=config.brands).for_each(|number| past.brand(number));
    }
    past.account
}

struct Past<'a> {
    config: &'a Config,
    account: Account,
    rng: &'a mut Rng,
}

impl Past<'_> {
    fn founding(&self) -> Millis {
        self.config.start - 1500 * DAY
    }

    fn lately(&mut self) -> Millis {
        self.config.start - self.rng.i64(DAY..90 * DAY)
    }

    fn at(&mut self, time: Millis, action: Action) -> String {
        Change::new(&mut self.account, &self.config.readings, self.rng, time)
            .apply(action)
            .expect("the past is made of valid actions")
    }

    fn location(&mut self, location: u64, logins: &[String]) {
        let time = self.founding();
        let number = (location - self.config.first_location) as usize;
        let name = format!(
            "Example Bakery {} #{}",
            TOWNS[number % TOWNS.len()],
            number + 1
        );
        self.at(time, Action::CreateLocation { name });
        self.at(
            time,
            Action::SetVerification {
                location,
                status: Verification::Verified,
            },
        );
        for site in 1..=self.config.sites_per_location {
            if chance(self.rng, 0.85) {
                use SyncStatus::*;
                let status = pick(self.rng, &[Synced, Synced, Synced, Completed, Failed]);
                self.at(
                    time,
                    Action::SubmitListing {
                        location,
                        site,
                        status,
                    },
                );
            }
        }
        for (platform, login) in Platform::ALL.into_iter().zip(logins) {
            let wanted = platform == Platform::Google || self.rng.bool();
            if wanted && platform.site() <= self.config.sites_per_location {
                self.at(
                    time,
                    Action::Link {
                        location,
                        account: login.clone(),
                    },
                );
            }
        }
    }

    fn reviews(&mut self, location: u64) {
        for _ in 0..self.config.reviews_per_location {
            let days = if chance(self.rng, 0.1) { 30 } else { 1400 };
            let age = self.rng.i64(0..days * DAY);
            let interaction = any_interaction(self.rng);
            // Early enough for the slowest replica to have them.
            let time = self.config.start - MAX_LAG;
            Change::new(&mut self.account, &self.config.readings, self.rng, time).add_old_review(
                location,
                interaction,
                age,
            );
        }
    }

    fn post(&mut self, location: u64) {
        let time = self.lately();
        let create = any_post(&self.account, self.rng, location, false);
        let post = self
            .at(time, create)
            .parse()
            .expect("a post's id is a number");
        let locations: Vec<u64> = self.account.posts[&post].items.keys().copied().collect();
        for location in locations {
            self.at(time, Action::PublishPost { post, location });
        }
        if chance(self.rng, 0.3) {
            self.at(time, Action::ExpirePost { post });
        }
    }

    fn brand(&mut self, number: usize) {
        let name = format!("Example Bakery Brand {number}");
        let brand = self.at(self.founding(), Action::CreateBrand { name });
        for network in [Network::Instagram, Network::Facebook, Network::Linkedin] {
            self.at(
                self.founding(),
                Action::ConnectChannel {
                    brand: brand.clone(),
                    network,
                },
            );
        }
        for _ in 0..self.config.posts_per_brand {
            let time = self.lately();
            let create = Action::CreateSocialPost {
                brand: brand.clone(),
                content: pick(self.rng, NEWS).into(),
                status: SocialStatus::Scheduled,
            };
            let post = self.at(time, create);
            let failures = usize::from(chance(self.rng, 0.2));
            let due = self.account.social_posts[&post]
                .scheduled_at
                .unwrap_or(time);
            self.at(due, Action::PublishSocialPost { post, failures });
        }
    }
}
