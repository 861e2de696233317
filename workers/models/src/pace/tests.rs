//! Simulates 256 callers with 2,000 requests against rate-limited servers, on a made-up clock.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::time::{Duration, Instant};

use super::Pace;

const REQUESTS: u32 = 2000;
const CALLERS: u32 = 256;
const LIMIT: f64 = 50.0;
const REFUSAL_TIME: f64 = 0.005;

/// Given the time in seconds, accepts a request, or says how long it is until one would be.
type Limiter = Box<dyn FnMut(f64) -> Option<f64>>;
/// Turns that time into what the server says.
type Advice = fn(f64) -> Option<f64>;

const ADVICE: [(&str, Advice); 3] =
    [("no header", |_| None), ("whole seconds", |wait| Some(wait.ceil())), ("milliseconds", Some)];

fn bucket(size: f64) -> Limiter {
    let (mut tokens, mut last) = (size, 0.0);
    Box::new(move |now| {
        (tokens, last) = (size.min(tokens + (now - last) * LIMIT), now);
        let wait = (tokens < 1.0).then(|| (1.0 - tokens) / LIMIT);
        tokens -= f64::from(wait.is_none());
        wait
    })
}

fn fixed_window(phase: f64) -> Limiter {
    let (mut end, mut count) = (0.0, 0.0);
    Box::new(move |now| {
        if now + phase >= end {
            (end, count) = ((now + phase).floor() + 1.0, 0.0);
        }
        count += 1.0;
        (count > LIMIT).then_some(end - now - phase)
    })
}

fn sliding_window() -> Limiter {
    let mut recent = VecDeque::new();
    Box::new(move |now| {
        recent.retain(|then| now - then < 1.0);
        let wait = (recent.len() as f64 >= LIMIT).then(|| recent[0] + 1.0 - now);
        recent.extend(wait.is_none().then_some(now));
        wait
    })
}

/// The seconds that it takes, and the share of requests that is refused.
fn simulate(mut limiter: Limiter, advice: Advice, latency: f64, max_rate: Option<f64>) -> (f64, f64) {
    let start = Instant::now();
    let (mut now, mut pace, mut random) = (start, Pace::new(max_rate, start), fastrand::Rng::with_seed(7));
    let (mut sent, mut replies, mut done) = (Vec::new(), BinaryHeap::new(), 0);
    while done < REQUESTS {
        let in_flight = replies.len() as u32;
        let turn = (in_flight < CALLERS.min(REQUESTS - done)).then(|| pace.admit(now, in_flight));
        match (turn, replies.peek().copied()) {
            (Some(Ok(ticket)), _) => {
                let wait = limiter((now - start).as_secs_f64());
                let takes = wait.map_or(latency * (0.5 + random.f64()), |_| REFUSAL_TIME);
                replies.push(Reverse((now + Duration::from_secs_f64(takes), sent.len())));
                sent.push((ticket, wait));
            }
            (Some(Err(due)), reply) if reply.is_none_or(|Reverse((at, _))| due < at) => now = due,
            _ => {
                let Reverse((at, index)) = replies.pop().unwrap();
                now = at;
                match sent[index] {
                    (ticket, Some(wait)) => _ = pace.refuse(ticket, now, advice(wait).map(Duration::from_secs_f64)),
                    (_, None) => done += 1,
                }
            }
        }
    }
    ((now - start).as_secs_f64(), 1.0 - f64::from(REQUESTS) / sent.len() as f64)
}

#[test]
fn an_unknown_rate_limit_is_used_almost_fully_with_few_refusals() {
    let servers = [
        ("token bucket of 50", (|| bucket(50.0)) as fn() -> Limiter, 1.15),
        ("token bucket of 5", || bucket(5.0), 1.25),
        ("fixed window", || fixed_window(0.0), 1.15),
        ("fixed window, begun", || fixed_window(0.35), 1.15),
        ("fixed window, ending", || fixed_window(0.9), 1.15),
        ("sliding window", sliding_window, 1.15),
    ];
    let mut misses = 0;
    for (server, limiter, allowed) in servers {
        for ((header, advice), latency) in ADVICE.into_iter().flat_map(|advice| [(advice, 0.01), (advice, 1.0)]) {
            let (seconds, refused) = simulate(limiter(), advice, latency, None);
            let ratio = seconds / (f64::from(REQUESTS) / LIMIT - 1.0 + latency); // The first 50 need no wait.
            println!(
                "{server:22}{header:15}replies in {latency:4} s: {ratio:.2}x ideal, {:.1}% refused",
                refused * 100.0
            );
            misses += u32::from(ratio > allowed || refused > 0.05);
        }
    }
    assert_eq!(misses, 0);
}

#[test]
fn a_configured_rate_is_never_exceeded() {
    let (seconds, refused) = simulate(bucket(2.0), Some, 0.01, Some(40.0));
    assert!((49.9..50.1).contains(&seconds) && refused == 0.0, "{seconds} {refused}");
}

#[test]
fn a_healthy_server_has_ten_thousand_calls_within_half_a_second() {
    let start = Instant::now();
    let (mut now, mut pace) = (start, Pace::new(None, start));
    for in_flight in 0..10_000 {
        while let Err(due) = pace.admit(now, in_flight) {
            now = due;
        }
    }
    assert!(now - start < Duration::from_millis(500));
}

#[test]
fn refusals_at_random_do_not_bring_work_to_a_halt() {
    let mut random = fastrand::Rng::with_seed(1);
    let (seconds, _) = simulate(Box::new(move |_| (random.f64() < 0.05).then_some(1.0)), |_| None, 0.01, None);
    assert!(f64::from(REQUESTS) / seconds > 3.0, "{seconds}");
}

#[test]
fn endless_refusals_are_tried_ever_more_seldom_and_reported() {
    let mut now = Instant::now();
    let (mut pace, mut starved) = (Pace::new(None, now), Duration::ZERO);
    let mut requests = 0;
    while starved < Duration::from_mins(2) {
        match pace.admit(now, 0) {
            Ok(ticket) => (starved, requests) = (pace.refuse(ticket, now, None), requests + 1),
            Err(due) => now = due,
        }
        assert!(requests < 25);
    }
}
