//! Waiting longer after each failure.

use std::time::Duration;

/// Doubles from a quarter of a second, with jitter so that nodes do not try in step.
pub(crate) fn delay(failures: u32, longest: Duration) -> Duration {
    (Duration::from_millis(250) * (1 << failures.min(16))).min(longest).mul_f32(0.75 + fastrand::f32() / 4.0)
}
