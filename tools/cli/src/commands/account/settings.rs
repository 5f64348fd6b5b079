//! The flags for a further account's own settings.

use anyhow::{Context, Result};
use mirror_model::{Families, Pace};
use mirror_pipeline::Member;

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

fn share(text: &str) -> Result<f64> {
    let share = text.trim().parse().ok();
    let share = share.filter(|share| (0.0..=1.0).contains(share));
    share.context("give a number from 0 to 1, such as 0.5")
}

impl SettingArgs {
    pub(super) fn apply_to(&self, member: &mut Member) {
        member.budget_share = self.budget_share.or(member.budget_share);
        member.pace = self.pace.or(member.pace);
        member.families = self.families.clone().or(member.families.take());
    }
}
