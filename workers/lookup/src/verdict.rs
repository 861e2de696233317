//! Turns scored records into a short list and a verdict on it.

use crate::index::{Fit, SAME_NAME, Score};

const MOST_MATCHES: usize = 10;
/// Anything below shares no more than a stray word with the search.
const JUNK: f32 = 0.22;
/// Parts of words agree by chance more often than whole ones do.
const FAINT_JUNK: f32 = 0.33;
const LOWEST_SURE: f32 = 0.5;
/// Scores this close do not tell two records apart.
const MARGIN: f32 = 0.05;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    /// The first match accounts for the whole search, and no other does as well.
    Sure,
    /// Several matches could be meant.
    CloseCall,
    /// No match accounts for the whole search.
    Weak,
    Nothing,
}

#[derive(Debug)]
pub struct Match<T> {
    pub found: T,
    pub score: f32,
    /// One of several that the search does not tell apart.
    pub is_close_call: bool,
}

#[derive(Debug)]
pub struct Ranking<T> {
    pub verdict: Verdict,
    /// Best first.
    pub matches: Vec<Match<T>>,
}

impl<T> Ranking<T> {
    /// Takes what was scored, best first.
    pub fn new(mut scored: Vec<(T, Score)>) -> Self {
        scored.retain(|(_, score)| score.value >= if score.fit == Fit::Faint { FAINT_JUNK } else { JUNK });
        let Some(&(_, best)) = scored.first() else { return Self { verdict: Verdict::Nothing, matches: Vec::new() } };
        let contends = |score: Score| match best.fit {
            Fit::Exact if best == Score::IDENTIFIED => score.value >= SAME_NAME,
            Fit::Exact => score.fit == Fit::Exact,
            Fit::Faint | Fit::Loose => score.value > best.value - MARGIN,
            Fit::Whole | Fit::Part => score.value > best.value - MARGIN || score.fit >= best.fit,
        };
        let is_contested = scored[1..].iter().any(|&(_, score)| contends(score));
        let verdict = match is_contested {
            _ if best.fit <= Fit::Loose || best.value < LOWEST_SURE && !is_contested => Verdict::Weak,
            true => Verdict::CloseCall,
            false => Verdict::Sure,
        };
        let cut = match verdict {
            _ if best == Score::IDENTIFIED => best.value,
            Verdict::Weak => 0.5 * best.value,
            _ => 0.7 * best.value,
        };
        let kept = scored.into_iter().filter(|&(_, score)| score.value >= cut || contends(score));
        let matches = kept.take(MOST_MATCHES).map(|(found, score)| Match {
            found,
            score: score.value,
            is_close_call: is_contested && contends(score),
        });
        Self { verdict, matches: matches.collect() }
    }
}
