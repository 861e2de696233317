//! Where the daemon's workloads come from.

pub(crate) mod amqp;
mod broker;
