//! Failures, sorted by who has to act.

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ModelError {
    /// Time or an operator: the model is paused for everyone, and the workload should wait.
    #[error("{0}")]
    Unavailable(String),
    /// The engine: the conversation has to be compacted.
    #[error("{0}")]
    TooLong(String),
    /// The workload's sender: this request will never be answered.
    #[error("{0}")]
    Rejected(String),
}
