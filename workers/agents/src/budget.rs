//! How much may be spent. A workload's budget fails it; a batch's and the day's pause work.

use std::time::Duration;

use clerkd_books::Fault;
use clerkd_store::{Spending, Store};
use parking_lot::Mutex;
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

const PER_WORKLOAD: Limits = Limits {
    rounds: Some(250),
    tokens: Some(5_000_000),
    cost: Some(Decimal::TEN),
    time: Some(Duration::from_secs(1800)),
};
const PER_BATCH: Limits =
    Limits { rounds: None, tokens: None, cost: Some(Decimal::from_parts(500, 0, 0, false, 0)), time: None };
const PER_DAY: Limits = Limits { rounds: None, tokens: None, cost: Some(Decimal::ONE_THOUSAND), time: None };

/// The `[budgets]` section of the configuration.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Budgets {
    workload: Limits,
    batch: Limits,
    day: Limits,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Limits {
    rounds: Option<i64>,
    tokens: Option<i64>,
    cost: Option<Decimal>,
    /// Time in model and tool calls, so never time spent queued, paused or waiting.
    #[serde(with = "humantime_serde")]
    time: Option<Duration>,
}

impl Budgets {
    pub(crate) fn for_workload(&self, of_agent: Limits) -> Limits {
        of_agent.or(self.workload).or(PER_WORKLOAD)
    }

    /// Each time that a person lets a batch go on, it gets its budget once more.
    pub(crate) fn for_batch(&self, granted: u32) -> Limits {
        let (Limits { rounds, tokens, cost, time }, times) = (self.batch.or(PER_BATCH), granted + 1);
        let [rounds, tokens] = [rounds, tokens].map(|most| most.map(|most| most.saturating_mul(times.into())));
        let (cost, time) =
            (cost.map(|most| most.saturating_mul(times.into())), time.map(|most| most.saturating_mul(times)));
        Limits { rounds, tokens, cost, time }
    }
}

impl Limits {
    fn or(self, other: Self) -> Self {
        Self {
            rounds: self.rounds.or(other.rounds),
            tokens: self.tokens.or(other.tokens),
            cost: self.cost.or(other.cost),
            time: self.time.or(other.time),
        }
    }

    /// The limit that has been passed, or with `one_more` the limit that another model call would pass.
    pub(crate) fn passed(&self, spent: &Spending, one_more: bool) -> Option<String> {
        let passes = |order: std::cmp::Ordering| order.is_gt() || (one_more && order.is_eq());
        let time = Duration::from_millis(spent.millis.unsigned_abs());
        let rounds =
            self.rounds.filter(|most| passes(spent.model_calls.cmp(most))).map(|most| format!("{most} rounds"));
        rounds
            .or_else(|| {
                self.tokens.filter(|most| passes(spent.tokens().cmp(most))).map(|most| format!("{most} tokens"))
            })
            .or_else(|| self.cost.filter(|most| passes(spent.money().cmp(most))).map(|most| format!("{most} in cost")))
            .or_else(|| {
                self.time
                    .filter(|most| passes(time.cmp(most)))
                    .map(|most| format!("{} of running time", humantime::format_duration(most)))
            })
    }
}

/// Today's spending: that of all nodes when it was last read, and this node's since.
pub(crate) struct DailyBudget {
    limits: Limits,
    today: Mutex<(String, Spending)>,
}

impl DailyBudget {
    pub(crate) fn new(budgets: &Budgets) -> Self {
        Self { limits: budgets.day.or(PER_DAY), today: Mutex::default() }
    }

    pub(crate) async fn refresh(&self, store: &Store) -> Result<(), Fault> {
        let day = chrono::Local::now().date_naive().to_string();
        let mut spent = Spending::default();
        store.usage(&day, &day).await?.iter().for_each(|each| spent += each.spending);
        *self.today.lock() = (day, spent);
        Ok(())
    }

    /// Counts a call, and gives the day that it belongs to.
    pub(crate) fn add(&self, spending: Spending) -> clerkd_books::Value {
        let mut today = self.today.lock();
        today.1 += spending;
        (&today.0).into()
    }

    pub(crate) fn exhausted(&self) -> Option<String> {
        let limit = self.limits.passed(&self.today.lock().1, true)?;
        Some(format!("today's budget of {limit} is used up; work goes on tomorrow, or when [budgets.day] is raised"))
    }
}
