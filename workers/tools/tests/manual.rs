//! docs/tools.md is made from the catalogue.

use clerkd_tools::{Catalogue, Definition};
use serde_json::Value;

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/tools.md");
const INTRODUCTION: &str = "\
# Built-in tools

<!-- Made from the catalogue. To update: REWRITE_DOCS=1 cargo test --workspace the_manual_lists -->

These are the descriptions that a model gets. `tools = [\"*\"]` gives an agent all of them, and `clerkd tools call` runs
them by hand.

A tool that creates or finds a record makes it the agent's current record (its data context), and the tools that name
no table act on that. A call is all or nothing: a refused one says how to mend it and changes nothing.
`send_email_notification` is offered only to a workload with recipients, and `discard_record` to every agent that can
create records. [The books](books.md) has the rules behind the tools.
";

fn section(Definition { name, description, parameters }: &Definition) -> String {
    let row = |(name, schema): (&String, &Value)| {
        let text = |key: &str| schema[key].as_str().unwrap_or_default().replace('|', "\\|");
        let required = parameters["required"].as_array().is_some_and(|required| required.contains(&name[..].into()));
        let members = schema["enum"].as_array().map(|all| all.iter().filter_map(Value::as_str).collect::<Vec<_>>());
        let kind = members.map_or(text("type"), |members| members.join(", "));
        format!("| `{name}` | {kind} | {} | {} |\n", if required { "yes" } else { "" }, text("description"))
    };
    let rows: String = parameters["properties"].as_object().unwrap().iter().map(row).collect();
    let head = if rows.is_empty() { "" } else { "\n| Parameter | Type | Required | Meaning |\n|---|---|---|---|\n" };
    format!("\n## `{name}`\n\n{description}\n{head}{rows}")
}

#[test]
fn the_manual_lists_the_catalogue_as_it_is() {
    let sections: String = Catalogue::default().tools().map(|tool| section(tool.definition())).collect();
    let page = INTRODUCTION.to_owned() + &sections;
    if std::env::var_os("REWRITE_DOCS").is_some() {
        std::fs::write(PAGE, &page).unwrap();
    }
    assert!(std::fs::read_to_string(PAGE).unwrap() == page, "docs/tools.md is out of date; run with REWRITE_DOCS=1");
}
