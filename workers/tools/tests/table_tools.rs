//! The tools of the user's own tables: generated, copied, and stored queries.

use clerkd_tools::{QueryState, ToolSettings, copy_tools, stored_queries};
use serde_json::{Value, json};

use crate::clerk::{Clerk, pick, pick_each};
use crate::company::{Company, assert_refused};
use crate::ledgers::configured;

const PLANS: &str = r#"
[plans]
description = "What we sell."
key = ["plan_id"]
columns = [
  { name = "plan_id", type = "code" },
  { name = "tier", type = "text", values = ["basic", "plus"], description = "The level of service." },
  { name = "Price [€]", type = "decimal" },
  { name = "changed", type = "datetime" },
]"#;

const QUERY: &str = r#"
[queries.cheap_plans]
description = "Plans up to a price"
sql = "SELECT plan_id FROM plans WHERE [Price [€]]] <= @most ORDER BY plan_id"
parameters = [{ name = "most", type = "decimal" }]
enabled = true"#;

async fn with_plans() -> Company {
    let company = Company::empty(Default::default()).await.declaring(PLANS).await.unwrap();
    let rows = "P1,basic,9.5,2026-01-01 10:00\nP2,plus,20,2026-01-02 10:00\nP3,plus,100,";
    company.import(&format!("plans\nplan_id,tier,Price [€],changed\n{rows}")).await;
    company
}

async fn search(clerk: &mut Clerk, filters: Value) -> String {
    pick_each(&clerk.call("search_plans", filters).await["rows"], &["plan_id"]).join(" ")
}

fn parameters(clerk: &Clerk, tool: &str) -> Value {
    clerk.catalogue.get(tool).unwrap().definition().parameters["properties"].clone()
}

fn offered(clerk: &Clerk, name: &str) -> Vec<String> {
    clerk.catalogue.select(&[name.to_owned()]).unwrap().iter().map(|tool| tool.name().to_owned()).collect()
}

async fn states(clerk: &Clerk, settings: &str, validate: bool) -> Vec<QueryState> {
    let settings: ToolSettings = toml::from_str(settings).unwrap();
    let mut queries = stored_queries(&clerk.services, &settings.queries).await.unwrap();
    for query in queries.iter_mut().filter(|_| validate) {
        query.validate(&clerk.services).await.unwrap();
    }
    queries.into_iter().map(|query| query.state).collect()
}

#[tokio::test]
async fn a_lookup_answers_whether_or_not_there_is_such_a_row() {
    let company = with_plans().await;
    let mut clerk = Clerk::new(company.draft()).await;
    let row = &clerk.call("lookup_plans", json!({ "plan_id": "p1" })).await["row"];
    assert_eq!(pick(row, &["plan_id", "tier", "Price [€]"]), "P1|basic|9.5");
    for key in ["P9".to_owned(), "P".repeat(300)] {
        assert_eq!(clerk.call("lookup_plans", json!({ "plan_id": key })).await["found"], false);
    }
    clerk.refused("lookup_plans", json!({}), "give the whole key: plan_id").await;
    clerk.refused("lookup_plans", json!({ "plan": "P1" }), "nearest is \"plan_id\"").await;
}

#[tokio::test]
async fn a_search_applies_only_the_filters_that_are_given() {
    let company = with_plans().await;
    let mut clerk = Clerk::new(company.draft()).await;
    let cases = [
        (json!({}), "P1 P2 P3"),
        (json!({ "tier": "plus", "plan_id": "", "price_eur": null }), "P2 P3"),
        (json!({ "price_eur_min": 9.51, "price_eur_max": "20" }), "P2"),
        (json!({ "price_eur": 0 }), ""),
        (json!({ "changed_max": "2026-01-01" }), "P1"),
        (json!({ "plan_id": "P1' OR '1'='1" }), ""),
        (json!({ "sort_by": "Price [€]", "sort_order": "desc", "limit": 2 }), "P3 P2"),
    ];
    for (filters, plans) in cases {
        assert_eq!(search(&mut clerk, filters.clone()).await, plans, "{filters}");
    }
    assert_eq!(clerk.call("search_plans", json!({ "limit": 2 })).await["truncated"], true);
    assert_eq!(clerk.call("search_plans", json!({ "limit": 3 })).await.get("truncated"), None);
    clerk.refused("search_plans", json!({ "tier": "gold" }), "\"basic\", \"plus\"").await;
    clerk.refused("search_plans", json!({ "limit": 0 }), "from 1").await;

    clerk.call("create_data", json!({ "table": "plans", "key_value1": "P0" })).await;
    assert_eq!(search(&mut clerk, json!({ "price_eur": 0 })).await, "P0");
}

#[tokio::test]
async fn a_lookup_that_cannot_complete_is_an_answer() {
    let company = with_plans().await;
    let mut clerk = Clerk::new(company.draft()).await;
    let table = company.books.sql_name(&company.books.catalog["plans"]);
    company.books.database.execute(&format!("DROP TABLE {table}"), &[]).await.unwrap();
    for tool in ["lookup_plans", "search_plans"] {
        assert_eq!(clerk.call(tool, json!({ "plan_id": "P1" })).await["available"], false);
    }
}

#[tokio::test]
async fn definitions_carry_descriptions_and_values_under_names_that_every_provider_takes() {
    let odd = r#"[data]
        key = ["Größe"]
        columns = [{ name = "Größe", type = "integer" }, { name = "Grosse Min", type = "text" },
                   { name = "limit", type = "code" }, { name = "2nd", type = "boolean" }]"#;
    let company = with_plans().await.declaring(&format!("{PLANS}\n{odd}")).await.unwrap();
    let mut clerk = Clerk::new(company.draft()).await;
    let tier = json!({ "type": "string", "description": "The level of service.", "enum": ["basic", "plus"] });
    assert_eq!(parameters(&clerk, "search_plans")["tier"], tier);
    let names: Vec<_> = parameters(&clerk, "search_data").as_object().unwrap().keys().cloned().collect();
    assert_eq!(
        names.join(" "),
        "grosse grosse_min_2 grosse_max grosse_min limit_2 column_2nd sort_by sort_order limit"
    );
    assert_eq!(clerk.call("search_data", json!({ "limit_2": "a", "column_2nd": true })).await["found"], false);
    assert_eq!(clerk.catalogue.get("lookup_data_2").unwrap().tables(), ["data"]);
    assert!(!offered(&clerk, "*").contains(&"search_plans".to_owned()));
}

#[tokio::test]
async fn a_pasted_copy_stays_as_it_was_when_the_table_changes() {
    let company = with_plans().await;
    let before = Clerk::new(company.draft()).await;
    let copy = copy_tools(&before.services, &ToolSettings::default(), "plans").await.unwrap();
    assert_refused(copy_tools(&before.services, &ToolSettings::default(), "Customer").await, "built in");

    let wider = company.declaring(&PLANS.replace("},\n]", "}, { name = 'margin', type = 'decimal' }]")).await.unwrap();
    assert!(parameters(&Clerk::new(wider.draft()).await, "search_plans").get("margin").is_some());
    let mut clerk = configured(&wider, &copy).await.unwrap();
    for tool in ["lookup_plans", "search_plans"] {
        assert_eq!(clerk.catalogue.get(tool).unwrap().definition(), before.catalogue.get(tool).unwrap().definition());
        let answer = clerk.call(tool, json!({ "plan_id": "P2" })).await.to_string();
        assert!(answer.contains("plus") && !answer.contains("margin"), "{answer}");
    }
    let without_tier = company.declaring(&PLANS.replace("\"tier\"", "\"level\"")).await.unwrap();
    let mut clerk = configured(&without_tier, &copy).await.unwrap();
    assert_eq!(clerk.call("search_plans", json!({})).await["available"], false);
}

#[tokio::test]
async fn a_stored_query_is_a_tool_only_while_it_is_validated_and_switched_on() {
    let company = with_plans().await;
    let clerk = configured(&company, QUERY).await.unwrap();
    assert!(offered(&clerk, "cheap_plans").is_empty());
    assert_refused(clerk.catalogue.get("cheap_plans").map(drop), "clerkd queries validate");
    assert_eq!(states(&clerk, QUERY, true).await, [QueryState::Usable]);
    assert_eq!(states(&clerk, &QUERY.replace("true", "false"), false).await, [QueryState::SwitchedOff]);
    assert_eq!(states(&clerk, &QUERY.replace("<=", "<"), false).await, [QueryState::Outdated]);

    let mut clerk = configured(&company, QUERY).await.unwrap();
    assert_eq!(clerk.catalogue.get("cheap_plans").unwrap().tables(), ["plans"]);
    assert_eq!(pick_each(&clerk.call("cheap_plans", json!({ "most": 20 })).await["rows"], &["plan_id"]), ["P1", "P2"]);
    assert_eq!(clerk.call("cheap_plans", json!({ "most": 1 })).await["found"], false);
    clerk.refused("cheap_plans", json!({}), "most needs a value").await;

    let changed = company.declaring(&PLANS.replace("\"plus\"]", "\"plus\", \"gold\"]")).await.unwrap();
    let clerk = configured(&changed, QUERY).await.unwrap();
    assert!(offered(&clerk, "cheap_plans").is_empty());
    assert_eq!(states(&clerk, QUERY, false).await, [QueryState::Outdated]);
    assert_eq!(states(&clerk, QUERY, true).await, [QueryState::Usable]);
}

#[tokio::test]
async fn a_broken_query_stops_nothing_and_none_gets_round_reads() {
    let company = with_plans().await;
    for sql in ["SELECT margin FROM plans", "DELETE FROM plans", "SELECT 1 / 0 AS x FROM plans"] {
        let settings = format!("queries.bad = {{ description = '', enabled = true, sql = '{sql}' }}");
        let clerk = configured(&company, &settings).await.unwrap();
        assert!(matches!(states(&clerk, &settings, true).await[..], [QueryState::Broken(_)]), "{sql}");
        assert!(offered(&configured(&company, &settings).await.unwrap(), "bad").is_empty());
    }
    let settings = "queries.names = { description = '', enabled = true, sql = 'SELECT Name FROM Customer' }";
    states(&Clerk::new(company.draft()).await, settings, true).await;
    let mut clerk = configured(&company, settings).await.unwrap();
    clerk.draft = company.agent(Some(&["Item"]), &[]);
    assert!(clerk.catalogue.get("names").unwrap().tables().is_empty());
    assert_eq!(clerk.call("names", json!({})).await["available"], false);
}
