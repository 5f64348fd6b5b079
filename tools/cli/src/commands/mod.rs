//! One module for each command that works on any mirror. Those for a stack alone are in `stack`.

pub(crate) mod account;
pub(crate) mod alert;
pub(crate) mod backup;
pub(crate) mod changes;
pub(crate) mod deliveries;
pub(crate) mod destination;
pub(crate) mod erase;
pub(crate) mod explain;
pub(crate) mod export;
pub(crate) mod get;
pub(crate) mod key;
pub(crate) mod list;
pub(crate) mod listen;
pub(crate) mod purge;
pub(crate) mod replay;
pub(crate) mod report;
pub(crate) mod restore;
pub(crate) mod send;
pub(crate) mod serve;
pub(crate) mod status;
pub(crate) mod sync;
pub(crate) mod web;
