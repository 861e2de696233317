//! Whether a model is paused.
//!
//! Invariant: while it is, at most one caller at a time, the probe, reaches the provider, and only once the back-off
//! has run out. Only a probe ends a pause. A probe that is dropped passes its turn on.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(crate) struct Health {
    /// Mirrors `pause`, so that a healthy model's callers take no lock.
    is_paused: AtomicBool,
    pause: Mutex<Option<Pause>>,
    answered: AtomicU64,
    troubled: AtomicU64,
}

struct Pause {
    reason: String,
    length: Duration,
    until: Instant,
    has_probe: bool,
}

impl Pause {
    fn holds(&self) -> bool {
        self.has_probe || Instant::now() < self.until
    }
}

/// How all callers have fared so far.
#[derive(Clone, Copy)]
pub(crate) struct Tally {
    pub answered: u64,
    /// Callers whose first request failed.
    pub troubled: u64,
}

impl Health {
    pub(crate) fn is_paused(&self) -> bool {
        self.is_paused.load(Relaxed)
    }

    pub(crate) fn reason(&self) -> Option<String> {
        if !self.is_paused() {
            return None;
        }
        self.pause.lock().as_ref().filter(|pause| pause.holds()).map(|pause| pause.reason.clone())
    }

    pub(crate) fn tally(&self) -> Tally {
        Tally { answered: self.answered.load(Relaxed), troubled: self.troubled.load(Relaxed) }
    }

    pub(crate) fn count_trouble(&self) {
        self.troubled.fetch_add(1, Relaxed);
    }

    pub(crate) fn caller<'a>(&'a self, model: &'a str) -> Caller<'a> {
        Caller { health: self, model, is_probe: false }
    }
}

pub(crate) struct Caller<'a> {
    health: &'a Health,
    model: &'a str,
    pub is_probe: bool,
}

impl Caller<'_> {
    /// Asks for leave to send. The error is the reason for the pause.
    pub(crate) fn admit(&mut self) -> Result<(), String> {
        if self.health.is_paused()
            && !self.is_probe
            && let Some(pause) = &mut *self.health.pause.lock()
        {
            if pause.holds() {
                return Err(pause.reason.clone());
            }
            (pause.has_probe, self.is_probe) = (true, true);
        }
        Ok(())
    }

    pub(crate) fn answered(&mut self) {
        self.health.answered.fetch_add(1, Relaxed);
        if std::mem::take(&mut self.is_probe) {
            let mut pause = self.health.pause.lock();
            *pause = None;
            self.health.is_paused.store(false, Relaxed);
            tracing::info!(model = self.model, "the model answers again, and its work goes on");
        }
    }

    /// Starts a pause, or as the probe, a longer one.
    pub(crate) fn pause(&mut self, reason: &str, at_least: Option<Duration>) {
        let mut pause = self.health.pause.lock();
        let length = match &*pause {
            None => FIRST_PAUSE,
            Some(last) if std::mem::take(&mut self.is_probe) => LONGEST_PAUSE.min(last.length * 2),
            Some(_) => return,
        };
        if pause.is_none() {
            tracing::error!(model = self.model, "{reason}");
        }
        let until = Instant::now() + length.max(at_least.unwrap_or_default());
        *pause = Some(Pause { reason: reason.to_owned(), length, until, has_probe: false });
        self.health.is_paused.store(true, Relaxed);
    }
}

impl Drop for Caller<'_> {
    fn drop(&mut self) {
        if self.is_probe
            && let Some(pause) = &mut *self.health.pause.lock()
        {
            pause.has_probe = false;
        }
    }
}
