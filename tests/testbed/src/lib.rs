//! What tests add to the demo's [`World`]: a store that fails when told to, a clock that can be set,
//! and the frozen samples of released formats. No shipped program links this crate.

mod clock;
pub mod frozen;
mod relay;
mod store;

pub use clock::SettableClock;
pub use mirror_demo::{JumpingClock, MemoryStore, SimulatedVendor, VirtualClock, World};
pub use relay::relay_over;
pub use store::{Call, FaultyStore, Mishaps};
