//! Everything that runs on the embedded DynamoDB. One binary, because each links the AWS SDK.

mod consuming;
mod contract;
mod fixtures;
mod format_1;
mod publishing;
mod reconciling;
mod world;
