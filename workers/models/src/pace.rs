//! When a model's next request may go: finds an unknown rate limit with few refusals. It reads no clock.
//!
//! Until the first refusal nothing is spaced out; only the number in flight opens up in steps, within half a second,
//! so that a backlog does not hit a limit all at once. A refusal holds everybody, and ends a *stretch*. The next stretch
//! runs a little slower than the last, but never slower than the server really accepted, and speeds up as it goes:
//! briskly while the limit is unknown, gingerly close to it.

use std::time::{Duration, Instant};

const OPENING_WINDOW: u32 = 32;
/// How long the opening window stays full before it doubles. Each further step takes half as long.
const OPENING_STEP: Duration = Duration::from_millis(200);
/// The hold after a refusal that names no time. It doubles while nothing gets through.
const FIRST_HOLD: Duration = Duration::from_millis(100);
const LONGEST_HOLD: Duration = Duration::from_secs(10);
/// Timers fire late; this much lost time is made up.
const SLACK: Duration = Duration::from_millis(5);
/// Requests a second.
const SLOWEST_RATE: f64 = 0.5;
/// The share by which the rate grows in a second of sending.
const FASTEST_GROWTH: f64 = 0.7;
const SLOWEST_GROWTH: f64 = 0.001;

/// Names a request that was let through.
#[derive(Clone, Copy)]
pub(crate) struct Ticket {
    stretch: u64,
    /// Whether it was the stretch's first.
    opened: bool,
}

pub(crate) struct Pace {
    window: u32,
    widen_at: Option<Instant>,
    /// Requests a second, once there is a reason to space them out.
    rate: Option<f64>,
    max_rate: f64,
    growth: f64,
    next: Instant,
    stretch: u64,
    /// When the counting of `accepted` began.
    counted_since: Instant,
    /// Requests of this stretch that have not been refused.
    accepted: u32,
    /// How many go at once at the start of this stretch, to make up for the hold before it.
    burst: u32,
    /// What the server took of a burst that it cut short.
    max_burst: Option<u32>,
    hold: Option<Hold>,
    backoff: Duration,
    /// The first of the refusals that no accepted request has followed.
    starved_since: Option<Instant>,
}

struct Hold {
    until: Instant,
    told: Duration,
}

impl Pace {
    pub(crate) fn new(max_rate: Option<f64>, now: Instant) -> Self {
        Self {
            window: OPENING_WINDOW,
            widen_at: None,
            rate: max_rate,
            max_rate: max_rate.unwrap_or(f64::INFINITY),
            growth: FASTEST_GROWTH,
            next: now,
            stretch: 0,
            counted_since: now,
            accepted: 0,
            burst: 0,
            max_burst: None,
            hold: None,
            backoff: FIRST_HOLD,
            starved_since: None,
        }
    }

    pub(crate) fn is_rationed(&self) -> bool {
        self.rate.is_some()
    }

    /// Lets one request through, or says when to ask again.
    pub(crate) fn admit(&mut self, now: Instant, in_flight: u32) -> Result<Ticket, Instant> {
        if let Some(hold) = self.hold.take_if(|hold| now >= hold.until) {
            self.resume(now, hold.told);
        }
        match (&self.hold, self.rate) {
            (Some(hold), _) => return Err(hold.until),
            (None, None) => self.open_up(now, in_flight)?,
            (None, Some(_)) if now < self.next => return Err(self.next),
            // A burst of untried size is spread a little, so that the first refusal can stop it.
            (None, Some(rate)) if self.accepted < self.burst.saturating_sub(1) => {
                self.wait(now, if self.max_burst.is_none() { 0.1 / rate } else { 0.0 });
            }
            (None, Some(rate)) => self.space_out(now, rate),
        }
        self.accepted = self.accepted.saturating_add(1);
        Ok(Ticket { stretch: self.stretch, opened: self.accepted == 1 })
    }

    /// Takes note of a refusal, and says for how long nothing has got through.
    pub(crate) fn refuse(&mut self, ticket: Ticket, now: Instant, told: Option<Duration>) -> Duration {
        let is_current = ticket.stretch == self.stretch;
        if is_current {
            self.accepted = self.accepted.saturating_sub(1);
        }
        if is_current && self.hold.is_none() {
            self.starved_since = self.starved_since.filter(|_| ticket.opened);
            self.backoff = self.starved_since.map_or(FIRST_HOLD, |_| LONGEST_HOLD.min(self.backoff * 2));
            self.hold = Some(Hold { until: now + told.unwrap_or(self.backoff), told: Duration::ZERO });
        }
        if let Some(told) = told {
            let until = self.hold.as_ref().map_or(now, |hold| hold.until).max(now + told);
            self.hold = Some(Hold { until, told });
        }
        now - *self.starved_since.get_or_insert(now)
    }

    fn open_up(&mut self, now: Instant, in_flight: u32) -> Result<(), Instant> {
        if now - self.counted_since > Duration::from_secs(2) {
            (self.counted_since, self.accepted) = (now, 0);
        }
        if in_flight >= self.window {
            let widen_at = *self.widen_at.get_or_insert(now + OPENING_STEP * OPENING_WINDOW / self.window);
            if now < widen_at {
                return Err(widen_at);
            }
            (self.window, self.widen_at) = (self.window.saturating_mul(2), None);
        }
        Ok(())
    }

    /// Growth goes by requests and not by the clock, so that a quiet night does not make it forget the limit.
    fn space_out(&mut self, now: Instant, rate: f64) {
        let gap = 1.0 / rate;
        self.wait(now, gap);
        self.growth = FASTEST_GROWTH.min(self.growth * (1.0 + gap / 12.0));
        // The constant part keeps refusals that come at random from wearing the rate down to nothing.
        self.rate = Some(self.max_rate.min(rate + (self.growth + 0.05 * gap).min(0.03 * rate)));
    }

    fn wait(&mut self, now: Instant, seconds: f64) {
        self.next = self.next.max(now.checked_sub(SLACK).unwrap_or(now)) + Duration::from_secs_f64(seconds);
    }

    fn resume(&mut self, now: Instant, told: Duration) {
        let seconds = (now - self.counted_since).as_secs_f64();
        let accepted = f64::from(self.accepted);
        let rate = match self.rate {
            None => (accepted / seconds.max(1.0)).max(OPENING_WINDOW.into()),
            Some(rate) if self.accepted == 0 => rate,
            Some(rate) if self.accepted < self.burst => {
                self.max_burst = Some(self.accepted);
                rate
            }
            Some(rate) => {
                self.growth = SLOWEST_GROWTH.max(self.growth / 16.0);
                let proven = accepted / seconds;
                (0.8 * rate + 0.14 * proven).max(proven).max(SLOWEST_RATE).min(self.max_rate)
            }
        };
        // A wait in whole seconds is rounded up, and what the server has saved up meanwhile is lost unless it is used.
        let has_saved_up = self.accepted > 0 && told >= Duration::from_secs(1) && self.max_rate.is_infinite();
        self.burst = if has_saved_up {
            self.max_burst.unwrap_or(u32::MAX).min((1.3 * rate * told.as_secs_f64()) as u32)
        } else {
            0
        };
        if self.accepted > 0 || self.rate.is_none() {
            self.counted_since = now;
        }
        (self.rate, self.accepted, self.next) = (Some(rate), 0, self.next.max(now));
        self.stretch += 1;
    }
}

#[cfg(test)]
mod tests;
