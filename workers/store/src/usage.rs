//! What model calls have cost, by day, agent and model.
//!
//! Invariant: the sums are written with the journal rows that they count, so the two agree after any crash.

use std::ops::AddAssign;
use std::sync::{Arc, LazyLock};

use clerkd_db::Kind::{Integer, Text};
use clerkd_db::{Batch, Fault, Kind, Step, Value};
use rust_decimal::Decimal;
use sea_orm::FromQueryResult;
use serde::{Serialize, Serializer};

use crate::Store;

const COST_DECIMALS: u32 = 9;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, FromQueryResult)]
pub struct Spending {
    pub model_calls: i64,
    /// Includes the cached ones.
    pub input_tokens: i64,
    pub cached_tokens: i64,
    pub output_tokens: i64,
    /// In billionths; see [`money`](Self::money).
    #[serde(serialize_with = "as_money")]
    pub cost: i64,
    /// Time spent in calls.
    pub millis: i64,
}

#[derive(Debug, Serialize, FromQueryResult)]
pub struct Use {
    pub day: String,
    pub agent: String,
    pub model: String,
    #[sea_orm(nested)]
    #[serde(flatten)]
    pub spending: Spending,
}

fn as_money<S: Serializer>(cost: &i64, to: S) -> Result<S::Ok, S::Error> {
    Value::from(Decimal::new(*cost, COST_DECIMALS)).serialize(to)
}

impl Spending {
    pub(crate) const COLUMNS: [(&str, Kind); 6] = [
        ("model_calls", Integer),
        ("input_tokens", Integer),
        ("cached_tokens", Integer),
        ("output_tokens", Integer),
        ("cost", Integer),
        ("millis", Integer),
    ];

    /// One call. Figures beyond all reason are capped, so that a provider's nonsense cannot overflow the sums.
    pub fn of_call([input, cached, output]: [u64; 3], cost: Decimal, millis: i64) -> Self {
        let [input_tokens, cached_tokens, output_tokens] =
            [input, cached, output].map(|tokens| tokens.min(1 << 32) as i64);
        let cost = (cost.min(Decimal::ONE_THOUSAND) * Decimal::from(10_i64.pow(COST_DECIMALS))).ceil();
        Self {
            model_calls: 1,
            input_tokens,
            cached_tokens,
            output_tokens,
            cost: cost.try_into().unwrap_or_default(),
            millis,
        }
    }

    pub(crate) fn values(&self) -> [Value; 6] {
        [self.model_calls, self.input_tokens, self.cached_tokens, self.output_tokens, self.cost, self.millis]
            .map(Value::from)
    }

    /// What `times` would spend, if `over` have spent this.
    pub fn scaled(&self, times: usize, over: usize) -> Self {
        let scale = |figure: i64| {
            (i128::from(figure) * times as i128 / over.max(1) as i128).min(i128::from(i64::MAX / 2)) as i64
        };
        let [model_calls, input_tokens, cached_tokens, output_tokens, cost, millis] =
            self.values().map(|it| scale(it.as_integer()));
        Self { model_calls, input_tokens, cached_tokens, output_tokens, cost, millis }
    }

    pub fn tokens(&self) -> i64 {
        self.input_tokens + self.output_tokens
    }

    pub fn money(&self) -> Decimal {
        Decimal::new(self.cost, COST_DECIMALS).normalize()
    }
}

impl AddAssign for Spending {
    fn add_assign(&mut self, other: Self) {
        self.model_calls += other.model_calls;
        self.input_tokens += other.input_tokens;
        self.cached_tokens += other.cached_tokens;
        self.output_tokens += other.output_tokens;
        self.cost += other.cost;
        self.millis += other.millis;
    }
}

fn for_each_column(sql: impl Fn(&str) -> String) -> String {
    Spending::COLUMNS.map(|(name, _)| sql(name)).join(", ")
}

fn sums() -> String {
    for_each_column(|name| format!("CAST(coalesce(sum({name}), 0) AS bigint) AS {name}"))
}

/// Each process adds to rows of its own shard, so that nodes seldom wait for each other.
static SPEND: LazyLock<Arc<Step>> = LazyLock::new(|| {
    let sql = format!(
        "INSERT INTO usage (day, agent, model, shard, {columns})
         SELECT r.day, r.agent, r.model, {shard}, {sums} FROM {{rows}} WHERE TRUE GROUP BY 1, 2, 3 ORDER BY 1, 2, 3
         ON CONFLICT (day, agent, model, shard) DO UPDATE SET {additions}",
        columns = for_each_column(str::to_owned),
        shard = fastrand::u8(..64),
        sums = sums(),
        additions = for_each_column(|name| format!("{name} = usage.{name} + excluded.{name}")),
    );
    Step::write(sql, ["day", "agent", "model"].map(|name| (name, Text)).into_iter().chain(Spending::COLUMNS)).into()
});

pub fn spend(batch: &mut Batch, day_agent_model: [Value; 3], spending: Spending) {
    batch.add(&SPEND, day_agent_model.into_iter().chain(spending.values()));
}

impl Store {
    /// From one day to another, both included and written as `YYYY-MM-DD`.
    pub async fn usage(&self, first: &str, last: &str) -> Result<Vec<Use>, Fault> {
        let sql = format!(
            "SELECT day, agent, model, {} FROM usage WHERE day BETWEEN $1 AND $2 GROUP BY 1, 2, 3 ORDER BY 1, 2, 3",
            sums()
        );
        self.database.fetch(&sql, &[first.into(), last.into()]).await
    }
}
