//! What one caller does after a failed request: it tells a sick server from a poisonous request.
//!
//! Invariant: a request is blamed only when it fails again and again while the server answers nearly everybody else.
//! With nobody else asking, a harmless request, the canary, stands in for them.

use std::time::{Duration, Instant};

use crate::fault::{Fault, Kind};
use crate::health::{Health, Tally};

/// The weight of failures at which the server, or the request, is given up on.
const LIMIT: u32 = 30;
const FIRST_DELAY: Duration = Duration::from_millis(500);
const LONGEST_DELAY: Duration = Duration::from_secs(4);
/// An outage pauses the model after this long, even if few attempts fitted in.
const PATIENCE: Duration = Duration::from_secs(10);

pub(crate) enum Step {
    Retry(Duration),
    /// Retry if the canary is answered, else pause.
    Canary,
    Pause,
    Blame,
}

#[derive(Default)]
pub(crate) struct Retries {
    /// The time of the first failure, and how everybody had fared at the latest.
    seen: Option<(Instant, Tally)>,
    failures: u32,
    against_server: u32,
    against_request: u32,
}

impl Retries {
    pub(crate) fn after(&mut self, fault: &Fault, health: &Health, is_probe: bool) -> Step {
        let weight = match fault.kind {
            Kind::Limited => return Step::Retry(Duration::ZERO), // The pacer does the waiting.
            Kind::Outage | Kind::Failure => LIMIT / 5,
            Kind::Timeout | Kind::Doubtful => LIMIT / 2,
            Kind::Setup => return Step::Pause,
            Kind::TooLong | Kind::Permanent => return Step::Blame,
        };
        if self.seen.is_none() {
            health.count_trouble();
        }
        let now = health.tally();
        let (since, before) = self.seen.unwrap_or((Instant::now(), now));
        self.seen = Some((since, now));
        let (answered, troubled) = (now.answered - before.answered, now.troubled - before.troubled);
        if answered > 10 * troubled && fault.kind != Kind::Outage {
            self.against_request += weight;
        }
        if self.against_request >= LIMIT {
            return Step::Blame;
        }

        self.failures += 1;
        // An overloaded server that still answers some callers gets more tries, but not for ever.
        self.against_server += match (answered, fault.kind) {
            (0, Kind::Timeout | Kind::Doubtful) => LIMIT,
            (0, _) => weight,
            _ => weight / 3,
        };
        let is_long = fault.retry_after.is_some_and(|wait| wait > PATIENCE);
        let is_silent = answered == 0 && since.elapsed() > PATIENCE;
        if is_long || fault.kind == Kind::Outage && (is_probe || is_silent || self.against_server >= LIMIT) {
            Step::Pause
        } else if is_probe || self.against_server >= LIMIT {
            Step::Canary
        } else {
            let delay = LONGEST_DELAY.min(FIRST_DELAY * 2u32.pow(self.failures.min(8) - 1));
            Step::Retry(delay.mul_f64(0.5 + fastrand::f64() / 2.0).max(fault.retry_after.unwrap_or_default()))
        }
    }
}
