use std::sync::Arc;

use clerkd_books::{BookSettings, Books, Catalog, Commit, Draft, Grants};
use clerkd_db::Scratch;
use clerkd_lookup::Verdict::{self, CloseCall, Nothing, Sure};
use clerkd_lookup::{Lookup, search_fields, search_tables};
use futures_util::future::join_all;

const USER_TABLES: &str = r#"
[Route]
key = ["Stop"]
columns = [{ name = "Stop", type = "integer" }, { name = "Place", type = "text" }]
"#;

/// One process: its books and its indexes.
struct Node {
    books: Arc<Books>,
    lookup: Lookup,
}

type Fields<'a> = &'a [(&'a str, &'a str)];

impl Node {
    async fn join(scratch: &Scratch) -> Self {
        let catalog = Arc::new(Catalog::new(&toml::from_str(USER_TABLES).expect("tables")).expect("a catalog"));
        let database = scratch.open().await.expect("a database");
        let books = Books::open(database, catalog.clone(), BookSettings::default()).await.expect("books");
        Self { books, lookup: Lookup::new(&catalog) }
    }

    /// A company with two items.
    async fn start() -> (Scratch, Self) {
        let scratch = Scratch::new().await.expect("a scratch database");
        let node = Self::join(&scratch).await;
        node.store("Item", &["100"], &[("Description", "Walnut Desk")]).await;
        node.store("Item", &["LMP-20-B"], &[("Description", "Brass Lamp"), ("GTIN", "4006381333931")]).await;
        (scratch, node)
    }

    fn draft(&self) -> Draft {
        Draft::new(self.books.clone(), Grants::operator(&self.books.catalog).into())
    }

    fn draft_reading(&self, table: &str) -> Draft {
        let grants = Grants::new(&self.books.catalog, Some(&[table.to_owned()]), &[]).expect("grants");
        Draft::new(self.books.clone(), grants.into())
    }

    async fn store(&self, table: &str, key: &[&str], fields: Fields<'_>) {
        let mut draft = self.draft();
        write(&mut draft, table, key, fields).await;
        commit(draft).await;
    }

    /// The verdict, and the keys of the matches separated by commas.
    async fn look(&self, draft: &Draft, table: &str, search: &str) -> (Verdict, String) {
        let ranking =
            self.lookup.search(draft, &draft.table(table).expect("a table"), search).await.expect("a ranking");
        let keys: Vec<_> = ranking.matches.iter().map(|it| it.found.record.link().key.join(" ")).collect();
        (ranking.verdict, keys.join(", "))
    }

    async fn item(&self, search: &str) -> (Verdict, String) {
        self.look(&self.draft(), "Item", search).await
    }
}

async fn write(draft: &mut Draft, table: &str, key: &[&str], fields: Fields<'_>) {
    let table = draft.table(table).expect("a table");
    let key = table.parse_key(key).expect("a key");
    let record = match draft.get(&table, &key).await.expect("a read") {
        Some(record) => record,
        None => draft.create(&table, key).await.expect("a new record"),
    };
    draft.update(&record, fields).await.expect("valid fields");
}

async fn delete_item(draft: &mut Draft, number: &str) {
    let item = draft.get(&draft.books.catalog["Item"], &[number.into()]).await.expect("a read").expect("an item");
    draft.delete(&item).expect("a deletion");
}

async fn commit(mut draft: Draft) {
    assert_eq!(draft.commit(Commit::default()).await.expect("a write"), clerkd_books::Verdict::Committed);
}

#[tokio::test]
async fn a_key_a_bar_code_or_the_start_of_a_model_like_key_finds_the_item() {
    let (_scratch, node) = Node::start().await;
    for search in [" lmp-20-b ", "lmp20b", "04006381333931", "LMP-20", "lamps"] {
        assert_eq!(node.item(search).await, (Sure, "LMP-20-B".into()), "{search}");
    }
    assert_eq!(node.item("101").await, (Nothing, String::new()));
}

#[tokio::test]
async fn a_key_that_another_record_is_also_known_by_is_a_close_call() {
    let (_scratch, node) = Node::start().await;
    for (table, key, fields) in [
        ("Item", &["LMP-20-B"][..], &[("Vendor Item No.", "100")][..]),
        ("Item", &["LMP-20-B"], &[("Description", "100")]),
        ("Item Reference", &["LMP-20-B", "", "", "Bar Code", "", "100"], &[]),
    ] {
        let mut draft = node.draft();
        assert_eq!(node.look(&draft, "Item", "100").await, (Sure, "100".into()));
        write(&mut draft, table, key, fields).await;
        assert_eq!(node.look(&draft, "Item", "100").await, (CloseCall, "100, LMP-20-B".into()), "{table} {fields:?}");
    }
    node.store("Item", &["LMP-20-B"], &[("GTIN", "100")]).await;
    assert_eq!(node.item("100").await, (CloseCall, "100, LMP-20-B".into()));
    node.store("Item", &["LMP-20-B"], &[("GTIN", "")]).await;
    assert_eq!(node.item("100").await, (Sure, "100".into()));
}

#[tokio::test]
async fn a_reference_leads_to_its_item_while_it_holds_and_may_be_read() {
    let (_scratch, node) = Node::start().await;
    node.store("Item Reference", &["100", "", "", "Bar Code", "", "ZX-9"], &[("Ending Date", "2030-06-30")]).await;
    let on = |day: &str, mut draft: Draft| {
        draft.today = day.parse().unwrap();
        draft
    };
    let ranking =
        node.lookup.search(&on("2030-06-30", node.draft()), &node.books.catalog["Item"], "zx9").await.unwrap();
    let found = &ranking.matches[0].found;
    assert_eq!(
        (ranking.verdict, found.record.text("No."), found.references[0].text("Reference No.")),
        (Sure, "100", "ZX-9")
    );
    assert_eq!(node.look(&on("2030-07-01", node.draft()), "Item", "zx9").await.0, Nothing);
    assert_eq!(node.look(&on("2030-06-30", node.draft_reading("Item")), "Item", "zx9").await.0, Nothing);
}

#[tokio::test]
async fn a_draft_is_seen_only_by_its_own_workload() {
    let (_scratch, node) = Node::start().await;
    let mut draft = node.draft();
    write(&mut draft, "Item", &["300"], &[("Description", "Wicker Chair")]).await;
    write(&mut draft, "Item", &["100"], &[("Description", "Maple Bureau")]).await;
    delete_item(&mut draft, "LMP-20-B").await;
    for (search, drafted, stored) in [
        ("wicker", "300", ""),
        ("300", "300", ""),
        ("bureau", "100", ""),
        ("walnut", "", "100"),
        ("LMP-20-B", "", "LMP-20-B"),
    ] {
        assert_eq!(node.look(&draft, "Item", search).await.1, drafted, "{search}");
        assert_eq!(node.item(search).await.1, stored, "{search}");
    }
}

#[tokio::test]
async fn the_index_follows_another_nodes_commits() {
    let (scratch, node) = Node::start().await;
    assert_eq!(node.item("walnut").await, (Sure, "100".into()));
    let mut draft = Node::join(&scratch).await.draft();
    write(&mut draft, "Item", &["100"], &[("Description", "Maple Bureau")]).await;
    write(&mut draft, "Item", &["300"], &[("Description", "Brass Hook")]).await;
    delete_item(&mut draft, "LMP-20-B").await;
    commit(draft).await;
    node.books.catch_up().await.unwrap();
    assert_eq!(node.item("walnut").await.0, Nothing);
    assert_eq!(node.item("bureau").await, (Sure, "100".into()));
    assert_eq!(node.item("brass").await, (Sure, "300".into()));
}

#[tokio::test]
async fn after_a_bulk_write_many_callers_at_once_see_every_row() {
    let (_scratch, node) = Node::start().await;
    assert_eq!(node.item("walnut").await, (Sure, "100".into()));
    let items = &node.books.catalog["Item"];
    let insert = format!(
        r#"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 2500)
           INSERT INTO {} ("No.", "Description") SELECT 'P' || i, 'Peg ' || i || 'mm' FROM n"#,
        node.books.sql_name(items)
    );
    node.books.database.execute(&insert, &[]).await.unwrap();
    node.books.database.execute(&node.books.announce_all(items), &[(&items.name).into()]).await.unwrap();
    node.books.catch_up().await.unwrap();
    let check = async |size| {
        let (verdict, keys) = node.item(&format!("pegs {size} mm")).await;
        assert_eq!((verdict, keys.split(',').next()), (Sure, Some(&*format!("P{size}"))));
    };
    join_all([7, 999, 1234, 2500].map(check)).await;
}

#[tokio::test]
async fn customers_are_found_by_vat_number_any_of_their_addresses_and_city() {
    let (_scratch, node) = Node::start().await;
    let mail = ("E-Mail", "buy@fjord.example; pay@fjord.example");
    node.store("Customer", &["C1"], &[("Name", "Fjord Foods AS"), ("City", "Bergen"), mail]).await;
    let vat = ("VAT Registration No.", "NO 912 345 678");
    node.store("Customer", &["C2"], &[("Name", "Fjord Foods AS"), ("City", "Tromsø"), vat]).await;
    for (search, number) in [("PAY@fjord.example", "C1"), ("no912345678", "C2"), ("Fjord Foods, Tromso", "C2")] {
        let (verdict, keys) = node.look(&node.draft(), "Customer", search).await;
        assert_eq!((verdict, &keys[..2]), (Sure, number), "{search}");
    }
    assert_eq!(node.look(&node.draft(), "Customer", "fjord foods").await, (CloseCall, "C1, C2".into()));
}

#[tokio::test]
async fn dimension_values_and_a_users_table_are_searched_by_their_description() {
    let (_scratch, node) = Node::start().await;
    for dimension in ["AREA", "PROJECT"] {
        node.store("Dimension", &[dimension], &[]).await;
        node.store("Dimension Value", &[dimension, "N1"], &[("Name", "North")]).await;
    }
    node.store("Route", &["12"], &[("Place", "Lighthouse Quay")]).await;
    let draft = node.draft();
    assert_eq!(node.look(&draft, "Dimension Value", "n1").await, (CloseCall, "AREA N1, PROJECT N1".into()));
    assert_eq!(node.look(&draft, "Dimension Value", "project north").await.1.split(',').next(), Some("PROJECT N1"));
    assert_eq!(node.look(&draft, "Route", "light house").await, (Sure, "12".into()));
    assert_eq!(node.look(&draft, "Route", "12").await, (Sure, "12".into()));
}

#[tokio::test]
async fn the_lists_hold_only_what_may_be_read() {
    let (_scratch, node) = Node::start().await;
    let (all, narrow) = (node.draft(), node.draft_reading("Item"));
    assert_eq!(search_tables(&all, "customer ledger entries").unwrap().matches[0].found.name, "Cust. Ledger Entry");
    let (table, field) = search_fields(&all, "vendor phone").unwrap().matches[0].found;
    assert_eq!((&*table.name, &*field.name), ("Vendor", "Phone No."));
    assert_eq!(search_tables(&narrow, "customer").unwrap().verdict, Nothing);
    assert_eq!(search_fields(&narrow, "phone").unwrap().verdict, Nothing);
}

#[tokio::test]
async fn what_cannot_be_searched_is_refused_with_the_next_step() {
    let (_scratch, node) = Node::start().await;
    for (table, search, advice) in [
        ("Item", " ", "give a name"),
        ("Item", &"é".repeat(1001), "1000 characters"),
        ("Sales Header", "x", "run_sql_query"),
    ] {
        let refusal = node.lookup.search(&node.draft(), &node.books.catalog[table], search).await.unwrap_err();
        assert!(refusal.to_string().contains(advice), "{refusal}");
    }
}
