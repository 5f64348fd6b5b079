//! The flags for a further account's own settings.

use mirror_model::{Families, Pace};
use mirror_pipeline::Member;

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
}

impl SettingArgs {
    pub(super) fn apply_to(&self, member: &mut Member) {
        member.budget_share = self.budget_share.or(member.budget_share);
        member.pace = self.pace.or(member.pace);
        member.families = self.families.clone().or(member.families.take());
    }
}
