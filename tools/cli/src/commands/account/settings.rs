//! The flags for a further account's own settings.

use mirror_model::{Families, InvalidInput, Pace};
use mirror_pipeline::Member;
use mirror_query::time_zone_named;

use crate::args::share;

#[derive(clap::Args, Default, PartialEq)]
pub(super) struct SettingArgs {
    /// The part of its rate limits that the mirror may use, from 0 to 1 [default: as the first account]
    #[arg(long, value_name = "SHARE", value_parser = share)]
    budget_share: Option<f64>,

    /// fast or thrifty [default: as the first account]
    #[arg(long)]
    pace: Option<Pace>,

    /// Which families are read, or `all` [default: as the first account]
    #[arg(long, value_name = "FAMILY,…")]
    families: Option<Families>,

    /// A review is poor at this many stars or fewer [default: as the first account]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(..=5))]
    alert_max_rating: Option<u8>,

    /// Whose days its reports count by, as in Europe/Paris [default: as the first account]
    #[arg(long, value_name = "ZONE", value_parser = zone_name)]
    time_zone: Option<String>,
}

impl SettingArgs {
    pub(super) fn apply_to(&self, member: &mut Member) {
        member.budget_share = self.budget_share.or(member.budget_share);
        member.pace = self.pace.or(member.pace);
        member.families = self.families.clone().or(member.families.take());
        member.alert_max_rating = self.alert_max_rating.or(member.alert_max_rating);
        member.time_zone = self.time_zone.clone().or(member.time_zone.take());
    }
}

fn zone_name(text: &str) -> Result<String, InvalidInput> {
    let zone = time_zone_named(text)?;
    Ok(zone.iana_name().unwrap_or(text).to_owned())
}
