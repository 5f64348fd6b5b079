//! The decoders and rules on their own. `tests/scenarios` runs them against the simulated vendor.

mod alerts;
mod events;
mod json;
mod origins;
mod properties;
mod reads;
mod rules;
mod spellings;
mod stored;
mod support;
mod sweeps;
