//! One process's share of the work: its slots, its leases, and claiming what is queued.
//!
//! Invariant: a workload that this node has leased is being worked on, or its lease is no longer renewed. So nothing
//! stays `running` for longer than a lease after its run has ended, however it ended.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use clerkd_agents::{Engine, Job, Stop};
use clerkd_books::Fault;
use clerkd_store::{Lease, Scope, Status};
use parking_lot::Mutex;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tracing::{Instrument, error_span, info, warn};

use crate::backoff;

const POLL: Duration = Duration::from_millis(100);
/// The parents of batches take no slot, since they only wait; each keeps its file's rows, so they are bounded too.
const MOST_BATCHES: usize = 16;
const LARGEST_CLAIM: usize = 256;
const LONGEST_BACKOFF: Duration = Duration::from_secs(10);

pub(crate) type Slot = OwnedSemaphorePermit;

pub(crate) struct Node {
    pub(crate) engine: Arc<Engine>,
    pub(crate) lease: Duration,
    pub(crate) stopping: CancellationToken,
    /// Told whenever the node has room and nothing that it can run is queued.
    pub(crate) idle: Notify,
    pub(crate) tasks: TaskTracker,
    slots: Arc<Semaphore>,
    batches: Arc<Semaphore>,
    /// Each with the time of its last renewal.
    held: Mutex<HashMap<Lease, Instant>>,
    at_standstill: AtomicBool,
}

/// Keeps a lease renewed until it is dropped.
pub(crate) struct Holding(Arc<Node>, Lease);

impl Drop for Holding {
    fn drop(&mut self) {
        self.0.held.lock().remove(&self.1);
    }
}

impl Node {
    pub(crate) fn new(engine: Arc<Engine>, concurrency: usize, lease: Duration) -> Arc<Self> {
        Arc::new(Self {
            engine,
            lease,
            stopping: CancellationToken::new(),
            idle: Notify::new(),
            tasks: TaskTracker::new(),
            slots: Semaphore::new(concurrency).into(),
            batches: Semaphore::new(MOST_BATCHES).into(),
            held: Mutex::default(),
            at_standstill: AtomicBool::new(false),
        })
    }

    /// Waits until a new workload could start, and get somewhere.
    pub(crate) async fn slot(&self) -> Option<Slot> {
        while self.at_standstill.load(Relaxed) {
            sleep(POLL).await;
        }
        self.slots.clone().acquire_owned().await.ok()
    }

    pub(crate) fn start(self: &Arc<Self>, job: Job, slot: Slot) {
        let room = if job.is_batch() { self.batches.clone().try_acquire_owned() } else { Ok(slot) };
        let Ok(slot) = room else {
            let store = self.engine.store.clone();
            self.tasks.spawn(async move { store.release(&[job.lease], Duration::ZERO).await });
            return;
        };
        let work = self.work(job);
        self.tasks.spawn(async move {
            let _ = work.await;
            drop(slot);
        });
    }

    pub(crate) fn hold(self: &Arc<Self>, lease: &Lease) -> Holding {
        self.held.lock().insert(lease.clone(), Instant::now());
        Holding(self.clone(), lease.clone())
    }

    /// The lease is renewed from this call on, not from the first poll.
    pub(crate) fn work(self: &Arc<Self>, job: Job) -> impl Future<Output = Result<Stop, Fault>> + use<> {
        let holding = self.hold(&job.lease);
        // At this level the id is on every line that is logged at all.
        let span = error_span!("workload", id = job.lease.id.as_str());
        let work = async move {
            let Holding(node, lease) = &holding;
            let outcome = node.engine.work(job).await.map(|(stop, _)| stop);
            match &outcome {
                Ok(Stop::Settled(status)) => info!("{status}"),
                Ok(Stop::Parked(why)) => info!("queued again: {why}"),
                _ => Box::pin(node.give_up(lease, &outcome)).await,
            }
            outcome
        };
        Box::pin(work.instrument(span))
    }

    /// Whatever was or was not written, the journal knows; the next claim goes on from there.
    async fn give_up(&self, lease: &Lease, outcome: &Result<Stop, Fault>) {
        let released = match outcome {
            Err(fault) if fault.is_lasting() => {
                tracing::error!("{}: {fault}", Status::Failed);
                self.engine.abandon(lease, fault).await
            }
            Err(fault) => {
                warn!("{fault}; the workload will resume from its journal");
                sleep(Duration::from_secs(1)).await;
                self.engine.store.release(std::slice::from_ref(lease), Duration::ZERO).await
            }
            Ok(_) => {
                info!("cancelled, or taken over by another node");
                self.engine.store.release(std::slice::from_ref(lease), Duration::ZERO).await
            }
        };
        if let Err(error) = released {
            tracing::debug!("the lease is left to run out: {error}");
        }
    }

    /// Renews this node's leases and reaps those of dead nodes, for ever.
    ///
    /// While an import or an outage keeps the database from taking writes, the leases of living nodes run out too. So
    /// after one, nothing is reaped until they have had time to renew.
    pub(crate) async fn keep_leases(&self) {
        let (mut failures, mut truce) = (0, Instant::now());
        loop {
            sleep((self.lease / 6).min(Duration::from_secs(1))).await;
            match self.tend(&mut truce).await {
                Ok(()) => failures = 0,
                Err(error) => {
                    (failures, truce) = (failures + 1, Instant::now() + self.lease / 2);
                    if u32::is_power_of_two(failures) {
                        warn!("cannot renew leases ({error}); trying again");
                    }
                }
            }
        }
    }

    async fn tend(&self, truce: &mut Instant) -> anyhow::Result<()> {
        let (store, now) = (&self.engine.store, Instant::now());
        let due: Vec<_> = self
            .held
            .lock()
            .iter()
            .filter(|(_, at)| now - **at > self.lease / 3)
            .map(|(lease, _)| lease.clone())
            .collect();
        store.renew(&due, self.lease).await?;
        for lease in &due {
            self.held.lock().entry(lease.clone()).and_modify(|at| *at = now);
        }
        let has_expired = store.has_expired_leases().await?;
        if has_expired {
            store.database.write(clerkd_store::probe()).await?;
        }
        if now.elapsed() > self.lease / 3 {
            *truce = Instant::now() + self.lease / 2;
        }
        if has_expired
            && now >= *truce
            && let reaped @ 1.. = store.reap().await?
        {
            warn!("{reaped} workloads have lost their node");
        }
        Ok(self.engine.refresh_budget().await?)
    }

    /// Runs queued workloads until the node stops: all, or the children of one batch.
    pub(crate) async fn claim_queued(self: &Arc<Self>, batch: Option<&str>) {
        let mut failures = 0;
        let mut was_paused = Vec::new();
        while let Some(Ok(first)) = self.stopping.run_until_cancelled(self.slots.clone().acquire_owned()).await {
            let paused = self.engine.paused();
            for (agent, why) in paused.iter().filter(|now| !was_paused.contains(*now)) {
                warn!("the workloads of {agent} are paused: {why}");
            }
            self.at_standstill.store(self.engine.standstill().is_some(), Relaxed);
            let agents = paused.iter().map(|(agent, _)| *agent).collect();
            let scope = Scope { paused: agents, batch, parents: self.batches.available_permits() > 0 };
            let rest = match self.claim(first, &scope).await {
                Ok(rest) => {
                    failures = 0;
                    rest
                }
                Err(fault) => {
                    warn!("cannot claim workloads ({fault}); trying again");
                    failures += 1;
                    Some(backoff::delay(failures, LONGEST_BACKOFF))
                }
            };
            was_paused = paused;
            if let Some(rest) = rest {
                self.stopping.run_until_cancelled(tokio::time::timeout(rest, self.engine.queued.notified())).await;
            }
        }
    }

    /// Says how long to rest, unless there may be more to claim.
    async fn claim(self: &Arc<Self>, first: Slot, scope: &Scope<'_>) -> Result<Option<Duration>, Fault> {
        let spare = std::iter::from_fn(|| self.slots.clone().try_acquire_owned().ok());
        let mut slots: Vec<_> = [first].into_iter().chain(spare).take(LARGEST_CLAIM).collect();
        for claimed in self.engine.store.claim(slots.len(), self.lease, scope).await? {
            let lease = claimed.lease();
            match (Job::try_from(claimed), slots.pop()) {
                (Ok(job), Some(slot)) => self.start(job, slot),
                (job, _) => self.give_up(&lease, &job.map(|_| Stop::Lost)).await,
            }
        }
        if !slots.is_empty() && !self.at_standstill.load(Relaxed) {
            self.idle.notify_waiters();
        }
        Ok((!slots.is_empty()).then_some(POLL))
    }

    pub(crate) fn stop(&self) {
        self.stopping.cancel();
        self.engine.stop();
        self.tasks.close();
    }

    /// For rounds that could not be waited for: another node may take them at once.
    pub(crate) async fn release_all(&self) {
        let leases: Vec<_> = self.held.lock().keys().cloned().collect();
        let released =
            tokio::time::timeout(Duration::from_secs(3), self.engine.store.release(&leases, Duration::ZERO)).await;
        if !matches!(released, Ok(Ok(()))) {
            warn!("{} workloads could not be released, and will resume when their leases run out", leases.len());
        }
    }
}

/// Completes at the next SIGTERM or Ctrl-C, counting from this call.
pub(crate) fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}
