//! What the trials of an evaluation add up to.

use std::fmt::Write;

use clerkd_store::{Spending, Status};
use serde::Serialize;

use crate::show::table;

const DIFFERENCES_SHOWN: usize = 20;

/// One run of one case.
#[derive(Serialize)]
pub(super) struct Trial {
    /// The id of its dry run.
    pub(super) workload: String,
    pub(super) outcome: Status,
    pub(super) differences: Vec<String>,
    pub(super) usage: Spending,
}

#[derive(Serialize)]
pub(super) struct Score<'a> {
    pub(super) passed: bool,
    repeat: usize,
    threshold: f64,
    /// The share of the runs that passed.
    pass_at_1: f64,
    /// The share of the cases that passed every time.
    pass_hat_k: f64,
    median_rounds: f64,
    usage: Spending,
    cases: Vec<CaseScore<'a>>,
}

#[derive(Serialize)]
struct CaseScore<'a> {
    case: &'a str,
    passes: usize,
    runs: &'a [Trial],
}

impl<'a> Score<'a> {
    /// `trials` has `repeat` for each case, in the cases' order.
    pub(super) fn of(names: impl Iterator<Item = &'a str>, trials: &'a [Trial], repeat: usize, threshold: f64) -> Self {
        let passes = |runs: &[Trial]| runs.iter().filter(|run| run.differences.is_empty()).count();
        let case = |(case, runs)| CaseScore { case, passes: passes(runs), runs };
        let cases: Vec<_> = names.zip(trials.chunks(repeat)).map(case).collect();
        let pass_at_1 = passes(trials) as f64 / trials.len() as f64;
        Self {
            passed: pass_at_1 >= threshold,
            pass_hat_k: cases.iter().filter(|case| case.passes == repeat).count() as f64 / cases.len() as f64,
            median_rounds: median_rounds(trials),
            usage: usage(trials),
            repeat,
            threshold,
            pass_at_1,
            cases,
        }
    }

    pub(super) fn story(&self) -> String {
        let mut text = String::new();
        for CaseScore { case, runs, .. } in &self.cases {
            for run in runs.iter().filter(|run| !run.differences.is_empty()) {
                let _ = writeln!(text, "{case} failed (clerkd workloads show {})", run.workload);
                text.extend(run.differences.iter().take(DIFFERENCES_SHOWN).map(|line| format!("  {line}\n")));
                let more = run.differences.len().saturating_sub(DIFFERENCES_SHOWN);
                text += &if more > 0 { format!("  and {more} more, which --json lists\n\n") } else { "\n".to_owned() };
            }
        }
        let row = |CaseScore { case, passes, runs }: &CaseScore<'_>| {
            let (passed, spent) = (format!("{passes}/{}", runs.len()), usage(runs));
            let figures = [median_rounds(runs).to_string(), spent.tokens().to_string(), spent.money().to_string()];
            [(*case).to_owned(), passed].into_iter().chain(figures).collect()
        };
        text += &table(&["Case", "Passed", "Rounds", "Tokens", "Cost"], self.cases.iter().map(row).collect());
        let percent = |share: f64| format!("{}%", (share * 1000.0).floor() / 10.0);
        let Self { repeat, median_rounds, usage, .. } = self;
        let _ = writeln!(
            text,
            "\n\npass@1 {}, pass^{repeat} {}; a median of {median_rounds} rounds; {} tokens in, {} out; cost {}",
            percent(self.pass_at_1),
            percent(self.pass_hat_k),
            usage.input_tokens,
            usage.output_tokens,
            usage.money()
        );
        text.extend((!self.passed).then(|| format!("pass@1 is below the threshold of {}.", percent(self.threshold))));
        text
    }
}

fn usage(trials: &[Trial]) -> Spending {
    let mut sum = Spending::default();
    trials.iter().for_each(|trial| sum += trial.usage);
    sum
}

fn median_rounds(trials: &[Trial]) -> f64 {
    let mut rounds: Vec<_> = trials.iter().map(|trial| trial.usage.model_calls).collect();
    rounds.sort_unstable();
    (rounds[(rounds.len() - 1) / 2] + rounds[rounds.len() / 2]) as f64 / 2.0
}
