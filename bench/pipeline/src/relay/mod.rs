//! How soon and how fast the relay sends, and what an outage costs. Its price is in `cost`.

pub(crate) mod end_to_end;
pub(crate) mod outage;
pub(crate) mod speed;
