use serde_json::{Value, json};

use crate::clerk::{Clerk, pick, pick_each};
use crate::company::Company;

const SHOP: &str = "
Item
No.,Description,Sales Blocked
J1,Aunt Edna's Plum Jam,false
J2,Aunt Edna's Quince Jam,true

Item Reference
Item No.,Reference Type,Reference No.
J1,Bar Code,5701234567899

Cust. Ledger Entry
Entry No.,Document No.,Description
1,103001,Jam for the spring fair";

async fn shop(reads: Option<&[&str]>) -> (Company, Clerk) {
    let company = Company::empty(Default::default()).await;
    company.import(SHOP).await;
    let clerk = Clerk::new(company.agent(reads, &[])).await;
    (company, clerk)
}

async fn look(clerk: &mut Clerk, table: &str, search: impl Into<Value>) -> Value {
    clerk.call("lookup_data", json!({ "table": table, "search": search.into() })).await
}

#[tokio::test]
async fn a_lookup_says_how_far_it_can_be_trusted_and_what_is_blocked() {
    let (_company, mut clerk) = shop(None).await;
    for (search, verdict, matches) in [
        ("j1", "sure", &["J1||"][..]),
        ("quince", "sure", &["J2||true"]),
        ("aunt ednas jam", "close_call", &["J1|true|", "J2|true|true"]),
        ("plum brandy", "weak", &["J1||"]),
        ("tractor", "nothing", &[]),
    ] {
        let answer = look(&mut clerk, "Item", search).await;
        assert_eq!(answer["verdict"], verdict, "{search}");
        assert_eq!(answer["advice"].is_string(), verdict != "sure", "{search}");
        assert_eq!(pick_each(&answer["matches"], &["No.", "close_call", "blocked"]), matches, "{search}");
    }
}

#[tokio::test]
async fn a_bar_code_sent_as_a_number_finds_the_item_and_names_its_reference() {
    let (_company, mut clerk) = shop(None).await;
    let item = &look(&mut clerk, "Item", 5_701_234_567_899_i64).await["matches"][0];
    assert_eq!(pick(item, &["No.", "score"]), "J1|1.0");
    assert_eq!(pick_each(&item["references"], &["Reference Type"]), ["Bar Code"]);
}

#[tokio::test]
async fn ledger_entries_and_the_lists_are_searched_under_their_usual_names() {
    let (_company, mut clerk) = shop(None).await;
    for (table, search, members, first) in [
        ("Customer Ledger Entry", "103001", &["Entry No."][..], "1"),
        ("AllObjWithCaption", "bank acount", &["No.", "Name"], "270|Bank Account"),
        ("Field", "item gtin", &["Table", "Name"], "Item|GTIN"),
    ] {
        assert_eq!(pick(&look(&mut clerk, table, search).await["matches"][0], members), first);
    }
}

#[tokio::test]
async fn a_lookup_in_a_table_outside_reads_is_refused() {
    let (_company, mut clerk) = shop(Some(&["Customer"])).await;
    clerk.refused("lookup_data", json!({ "table": "Item", "search": "J1" }), "no readable table").await;
}
