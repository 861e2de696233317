//! The queue in front of a model: callers go in order, when its [`Pace`] allows. Only the first in line has a timer.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::{Notify, Semaphore, SemaphorePermit};
use tokio::time::timeout_at;

use crate::ModelSettings;
use crate::pace::{Pace, Ticket};

pub(crate) struct Pacer {
    pace: Mutex<Pace>,
    in_flight: AtomicU32,
    line: tokio::sync::Mutex<()>,
    /// Wakes the first in line before its time.
    landed: Notify,
    /// The configured limit on requests in flight.
    slots: Option<Semaphore>,
}

/// Leave to have one request in flight.
pub(crate) struct Turn<'a> {
    pacer: &'a Pacer,
    ticket: Ticket,
    _slot: Option<SemaphorePermit<'a>>,
}

impl Pacer {
    pub(crate) fn new(settings: &ModelSettings) -> Self {
        let max_rate = settings.requests_per_minute.map(|limit| f64::from(limit.get()) / 60.0);
        Self {
            pace: Mutex::new(Pace::new(max_rate, Instant::now())),
            in_flight: AtomicU32::new(0),
            line: tokio::sync::Mutex::new(()),
            landed: Notify::new(),
            slots: settings.concurrency.map(|limit| Semaphore::new(limit.get() as usize)),
        }
    }

    /// Waits for a turn, unless `gives_up` comes to hold first.
    pub(crate) async fn turn(&self, gives_up: impl Fn() -> bool) -> Option<Turn<'_>> {
        let slot = match &self.slots {
            Some(slots) => slots.acquire().await.ok(),
            None => None,
        };
        let mut first_in_line = None;
        while !gives_up() {
            match self.admit(first_in_line.is_some()) {
                Some(Ok(ticket)) => return Some(Turn { pacer: self, ticket, _slot: slot }),
                Some(Err(due)) if first_in_line.is_some() => _ = timeout_at(due.into(), self.landed.notified()).await,
                _ => first_in_line = Some(self.line.lock().await),
            }
        }
        None
    }

    /// `None` if the caller has to get in line first. While nothing is rationed, nobody has to.
    fn admit(&self, is_first_in_line: bool) -> Option<Result<Ticket, Instant>> {
        let mut pace = self.pace.lock();
        let admitted = (is_first_in_line || !pace.is_rationed())
            .then(|| pace.admit(Instant::now(), self.in_flight.load(SeqCst)))?;
        self.in_flight.fetch_add(admitted.is_ok().into(), SeqCst);
        Some(admitted)
    }
}

impl Turn<'_> {
    /// Reports a rate limit, and says for how long nothing has got through.
    pub(crate) fn refused(&self, retry_after: Option<Duration>) -> Duration {
        self.pacer.pace.lock().refuse(self.ticket, Instant::now(), retry_after)
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.pacer.in_flight.fetch_sub(1, SeqCst);
        self.pacer.landed.notify_one();
    }
}
