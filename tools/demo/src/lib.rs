//! A mirror assembled with a simulated vendor and a clock, so that a day passes in seconds.
//!
//! [`World`] is the one way to assemble one. Its handlers are those that are deployed. The vendor,
//! the clock and by default the store are stand-ins, so nothing touches the network or the disk.
//! `listings-mirror demo` runs a world on a [`Schedule`], or with `--console` as a [`Showcase`].
//! The scenarios, the simulation and the
//! benchmarks wrap one with their own faults and counters.

mod baseline;
mod clock;
mod forwarding;
mod receiver;
mod schedule;
mod showcase;
mod store;
mod vendor;
mod world;

pub use baseline::Baseline;
pub use clock::{JumpingClock, VirtualClock};
pub use forwarding::Forwarding;
pub use receiver::Receiver;
pub use schedule::Schedule;
pub use showcase::Showcase;
pub use store::MemoryStore;
pub use vendor::SimulatedVendor;
pub use world::World;
