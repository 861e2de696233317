//! Queries and calculated fields see the draft.

use clerkd_books::{Commit, Record, SALES, Value};

use crate::generator::Generator;
use crate::world::World;

#[tokio::test]
async fn a_query_sees_what_its_own_draft_created_changed_and_deleted() {
    let world = World::new().await;
    let query =
        "SELECT c.Name, SUM(s.Amount) FROM Sale s LEFT JOIN Customer c ON c.[No.] = Buyer GROUP BY c.Name ORDER BY 2";
    assert_eq!(world.ask(&world.busy_draft().await, query).await, "Ærø Møbler|0.3; Beta_50%|12.495; Zeta|110");
    assert_eq!(world.ask(&world.draft(), query).await, "NULL|-10.005; Ærø Møbler|0.3; adatum|9.7; Beta_50%|9.995");
}

#[tokio::test]
async fn a_draft_gives_the_answers_that_its_commit_will() {
    let world = World::new().await;
    let (mut draft, mut generator, mut answers) = (world.busy_draft().await, Generator::new(3), Vec::new());
    for query in std::iter::repeat_with(|| generator.query()).take(100) {
        answers.push((world.ask(&draft, &query).await, query));
    }
    draft.commit(Commit::default()).await.unwrap();
    for (answer, query) in answers {
        assert_eq!(world.ask(&world.draft(), &query).await, answer, "{query}");
    }
}

#[tokio::test]
async fn a_large_draft_hides_every_row_that_it_replaces() {
    let world = World::new().await;
    let (mut draft, sale) = (world.busy_draft().await, &world.books.catalog["Sale"]);
    for doc in 0..300 {
        draft.create(sale, vec![doc.to_string().into(), 1.into()]).await.unwrap();
    }
    assert_eq!(world.ask(&draft, "SELECT COUNT(*), SUM(Amount) FROM Sale").await, "307|122.795");
}

#[tokio::test]
async fn a_header_adds_up_its_stored_and_drafted_lines() {
    let world = World::new().await;
    let mut draft = world.draft();
    let header = draft.create_document(&SALES, "Order").await.unwrap();
    let header = draft.update(&header, &[("Sell-to Customer No.", "10")]).await.unwrap();
    for (price, total) in [("0.1", "0.1"), ("0.2", "0.3")] {
        let line = draft.add_line(&header).await.unwrap();
        let fields = [("Type", "G/L Account"), ("No.", "6000"), ("Quantity", "1"), ("Unit Price", price)];
        draft.update(&line, &fields).await.unwrap();
        assert_eq!(world.ask(&draft, "SELECT Amount FROM [Sales Header] WHERE [Document Type] = 'order'").await, total);
        let mut record = Record::clone(&header);
        world.sql.calculate(&draft, &mut record).await.unwrap();
        assert_eq!(record["Amount"].to_string(), total);
        draft.commit(Commit::default()).await.unwrap();
        draft = world.draft();
    }
}

#[tokio::test]
async fn a_record_gets_the_calculated_fields_that_its_reader_may_see() {
    let world = World::new().await;
    let balance = async |draft, table: &str, key: &str| {
        let record = world.books.get(&world.books.catalog[table], &[key.into()]).await.unwrap().unwrap();
        let mut record = Record::clone(&record);
        world.sql.calculate(&draft, &mut record).await.unwrap();
        record["Balance"].clone()
    };
    for (table, key, expected) in [
        ("Customer", "10", "100.3"),
        ("Customer", "C1", "0"),
        ("Vendor", "V1", "12.5"),
        ("G/L Account", "1100", "4.2"),
        ("G/L Account", "1999", "4.3"),
    ] {
        assert_eq!(balance(world.draft(), table, key).await.to_string(), expected);
    }
    assert_eq!(balance(world.reading(&["Customer"]), "Customer", "10").await, Value::Null);
}
