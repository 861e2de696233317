//! `clerkd usage`.

use anyhow::Result;
use chrono::{Days, Local, NaiveDate};
use clerkd_store::{Spending, Use};

use crate::exit::Exit;
use crate::project::Project;
use crate::show::{Output, remark, table};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The first day, as YYYY-MM-DD [default: 30 days ago]
    #[arg(long, value_name = "DAY")]
    from: Option<NaiveDate>,
    /// The last day [default: today]
    #[arg(long, value_name = "DAY")]
    to: Option<NaiveDate>,
    /// What to keep apart; the rest is summed
    #[arg(long, value_delimiter = ',', default_value = "day,agent,model")]
    by: Vec<By>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum By {
    Day,
    Agent,
    Model,
}

pub(crate) async fn run(project: &Project, args: Args, out: Output) -> Result<Exit> {
    let last = args.to.unwrap_or_else(|| Local::now().date_naive());
    let first = args.from.or(last.checked_sub_days(Days::new(30))).unwrap_or(last);
    let mut sums = std::collections::BTreeMap::<_, Spending>::new();
    for Use { day, agent, model, spending } in project.engine.store.usage(&first.to_string(), &last.to_string()).await?
    {
        let kept = |(by, name): (By, String)| if args.by.contains(&by) { name } else { "all".to_owned() };
        *sums.entry([(By::Day, day), (By::Agent, agent), (By::Model, model)].map(kept)).or_default() += spending;
    }
    let uses: Vec<_> =
        sums.into_iter().map(|([day, agent, model], spending)| Use { day, agent, model, spending }).collect();
    out.print(&uses, |uses| for_people(uses))?;
    for model in project.engine.models().filter(|model| !model.has_prices()) {
        remark(format_args!("[models.{}] has no prices, so its calls count as costing nothing.", model.name()));
    }
    Ok(Exit::Done)
}

fn for_people(uses: &[Use]) -> String {
    let row = |names: [&str; 3], spent: &Spending| {
        let counts = [spent.model_calls, spent.input_tokens, spent.cached_tokens, spent.output_tokens]
            .map(|count| count.to_string());
        names
            .map(str::to_owned)
            .into_iter()
            .chain(counts)
            .chain([format!("{:.4}", spent.money().round_dp(4))])
            .collect()
    };
    let mut total = Spending::default();
    uses.iter().for_each(|each| total += each.spending);
    let rows = uses.iter().map(|each| row([&each.day, &each.agent, &each.model], &each.spending));
    let header = ["Day", "Agent", "Model", "Calls", "Tokens in", "Of those cached", "Tokens out", "Cost"];
    table(&header, rows.chain([row(["Total", "", ""], &total)]).collect())
}
