//! clerkd with one tool of this program's own. An agent gets it with `tools = ["*", "add_freight"]`.
//!
//! `cargo run --example own_tool -- tools list`

use std::process::ExitCode;

use clerkd::{Decimal, Reach, Result, Scalar, TypedTool, Work, erased, refuse};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const HEAVIEST: u32 = 1000;

/// Add a freight charge to the current sales document.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct AddFreight {
    /// The G/L account for freight.
    account: Scalar,
    /// The weight of the shipment, in whole kilograms.
    kilograms: u32,
}

#[derive(Serialize)]
struct Freight {
    charge: String,
}

impl TypedTool for AddFreight {
    const NAME: &str = "add_freight";
    const REACH: Reach = Reach::Creates;
    type Output = Freight;

    /// What it writes goes to the workload's draft: validated, within the agent's grants, and saved with the rest.
    async fn run(self, work: &mut Work<'_>) -> Result<Freight> {
        let header = work.context().await?;
        if header.table.name != "Sales Header" {
            refuse!("the current record is {header}; create or find a sales document first");
        }
        if self.kilograms > HEAVIEST {
            refuse!("we ship at most {HEAVIEST} kg; ask a person for a quote");
        }
        let charge = (Decimal::from(5) + Decimal::new(35, 2) * Decimal::from(self.kilograms)).to_string();
        let fields = [("Type", "G/L Account"), ("No.", &self.account), ("Quantity", "1"), ("Unit Price", &charge)];
        let line = work.draft.add_line(&header).await?;
        work.draft.update(&line, &fields).await?;
        Ok(Freight { charge })
    }
}

fn main() -> ExitCode {
    clerkd::main(vec![erased::<AddFreight>()])
}
