//! One task writes whatever batches are waiting, in one transaction and with no delay.
//!
//! Invariant: a batch is written whole or not at all, and a bad one never fails the rest. A refused group is halved
//! until the bad batch is alone.

use tokio::sync::{mpsc, oneshot};

use crate::batch::{Merged, merge};
use crate::{Batch, Fault, Pool, WriteError, postgres, sqlite};

const MOST_BATCHES: usize = 512;
const MOST_BYTES: usize = 8 << 20;

struct Member {
    batch: Batch,
    reply: oneshot::Sender<Result<(), WriteError>>,
}

/// Each caller waits for its reply, so the queue is no longer than the number of workloads in flight.
#[derive(Clone)]
pub(crate) struct GroupCommit(mpsc::UnboundedSender<Member>);

enum Writer {
    Sqlite(sqlx::SqlitePool),
    Postgres(Box<postgres::Writer>),
}

impl GroupCommit {
    pub(crate) fn start(pool: Pool<'_>) -> Self {
        let writer = match pool {
            Pool::Sqlite(pool) => Writer::Sqlite(pool.clone()),
            Pool::Postgres(pool) => Writer::Postgres(Box::new(postgres::Writer::new(pool))),
        };
        let (sender, waiting) = mpsc::unbounded_channel();
        tokio::spawn(writer.serve(waiting));
        Self(sender)
    }

    pub(crate) async fn write(&self, batch: Batch) -> Result<(), WriteError> {
        let (reply, outcome) = oneshot::channel();
        let _ = self.0.send(Member { batch, reply });
        outcome.await.unwrap_or_else(|_| Err(Fault::passing("the database writer has stopped").into()))
    }
}

impl Writer {
    async fn serve(mut self, mut waiting: mpsc::UnboundedReceiver<Member>) {
        while let Some(first) = waiting.recv().await {
            let mut bytes = first.batch.weight();
            let mut group = vec![first];
            while group.len() < MOST_BATCHES
                && bytes < MOST_BYTES
                && let Ok(next) = waiting.try_recv()
            {
                bytes += next.batch.weight();
                group.push(next);
            }
            self.settle(group).await;
        }
    }

    async fn settle(&mut self, group: Vec<Member>) {
        let mut groups = vec![group];
        while let Some(mut group) = groups.pop() {
            let outcome = self.write(&merge(group.iter().map(|member| &member.batch))).await;
            let one_may_be_to_blame = match &outcome {
                Ok(()) => false,
                Err(WriteError::Refused(_)) => true,
                Err(WriteError::Fault(fault)) => fault.is_lasting(),
            };
            if one_may_be_to_blame && group.len() > 1 {
                let later = group.split_off(group.len() / 2);
                groups.extend([later, group]);
            } else {
                for member in group {
                    let _ = member.reply.send(outcome.clone());
                }
            }
        }
    }

    async fn write(&mut self, steps: &[Merged<'_>]) -> Result<(), WriteError> {
        match self {
            _ if steps.is_empty() => Ok(()),
            Self::Sqlite(pool) => sqlite::write(pool, steps).await,
            Self::Postgres(writer) => writer.write(steps).await,
        }
    }
}
