//! What tests add to the demo's [`World`]: a store that fails when told to, and the frozen samples
//! of released formats. No shipped program links this crate.

pub mod format_1;
mod store;

pub use mirror_demo::{JumpingClock, MemoryStore, SimulatedVendor, VirtualClock, World};
pub use store::{Call, FaultyStore, Mishaps};
