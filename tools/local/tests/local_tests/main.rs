mod batches;
mod dynamodb;
mod outputs;
mod packing;
mod queue;
mod same_answers;
mod support;
