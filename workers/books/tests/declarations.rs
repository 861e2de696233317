//! Changing a table's declaration never loses a row.

use crate::company::{Company, assert_refused, show};

/// A declaration from `name:type` and `name:type=value/value` columns.
fn declared(table: &str, key: &[&str], columns: &str) -> String {
    let column = |column: &str| {
        let (name, rest) = column.split_once(':').unwrap();
        let (kind, values) = rest.split_once('=').unwrap_or((rest, ""));
        format!(
            "{{ name = {name:?}, type = {kind:?}, values = {:?} }}",
            values.split_terminator('/').collect::<Vec<_>>()
        )
    };
    format!("[{table}]\nkey = {key:?}\ncolumns = [{}]", columns.split(' ').map(column).collect::<Vec<_>>().join(", "))
}

async fn plans(rows: &str) -> Company {
    let company = Company::empty(Default::default()).await;
    let company =
        company.declaring(&declared("plans", &["id"], "id:text tier:text price:text since:text")).await.unwrap();
    company.import(&format!("plans\nid,tier,price,since\n{rows}")).await;
    company
}

async fn rows(company: &Company, key: &[&str], columns: &str) -> Vec<String> {
    let changed = company.declaring(&declared("plans", key, columns)).await.unwrap();
    let names: Vec<_> = columns.split(' ').map(|column| column.split_once(':').unwrap().0).collect();
    changed.stored("plans").await.iter().map(|record| show(record, &names)).collect()
}

#[tokio::test]
async fn every_value_is_converted_to_its_new_type_and_back() {
    let company = plans("p1,basic,9.50,2026-03-04\np2,Plus,20,").await;
    let typed = rows(&company, &["id"], "id:code tier:text=basic/plus price:decimal since:date new:integer").await;
    assert_eq!(typed, ["P1|basic|9.5|2026-03-04|0", "P2|plus|20||0"]);
    assert_eq!(rows(&company, &["id"], "id:code since:datetime").await, ["P1|2026-03-04T00:00:00.000Z", "P2|"]);
    assert_eq!(rows(&company, &["id"], "id:text price:text since:date").await, ["P1|9.5|2026-03-04", "P2|20|"]);
}

#[tokio::test]
async fn a_column_that_is_left_out_keeps_its_values_through_a_change_of_key() {
    let company = plans("a,z,1,\nb,y,2,").await;
    assert_eq!(rows(&company, &["tier", "price"], "tier:code price:integer").await, ["Y|2", "Z|1"]);
    assert_eq!(rows(&company, &["id"], "id:text tier:code").await, ["a|Z", "b|Y"]);
}

#[tokio::test]
async fn names_that_change_only_their_case_keep_their_rows() {
    let company = plans("a,basic,1,").await;
    let renamed = company.declaring(&declared("Plans", &["ID"], "ID:text Tier:text")).await.unwrap();
    assert_eq!(show(&renamed.stored("Plans").await[0], &["ID", "Tier"]), "a|basic");
    assert_eq!(rows(&company, &["id"], "id:text tier:text price:text").await, ["a|basic|1"]);
}

#[tokio::test]
async fn a_change_that_a_row_would_not_survive_names_it_and_changes_nothing() {
    let company = plans("a,A-,007,\nA,A-,1.5,\nc,gold,many,").await;
    let refusals: [(&[&str], _, _); 7] = [
        (&["id"], "id:code", r#"rows "A" and "a" would have the same id"#),
        (&["tier"], "id:text tier:text", r#"rows "A" and "a" would have the same tier"#),
        (&["id"], "id:text price:integer", r#"in row "A": price: "1.5" is not a whole number"#),
        (&["id"], "id:text price:decimal", r#"in row "a": price: "007" would become "7""#),
        (&["id"], "id:text tier:text=A-/silver", r#"in row "c": tier: "gold" is not one of"#),
        (&["id"], "id:text tier:text=A+/gold", r#"in row "A": tier: "A-""#),
        (&["id", "since"], "id:text since:date", r#"row "A" has no date for the key"#),
    ];
    for (key, columns, advice) in refusals {
        assert_refused(company.declaring(&declared("plans", key, columns)).await.map(drop), advice);
    }
    assert_eq!(rows(&company, &["id"], "id:text tier:text price:text").await, ["A|A-|1.5", "a|A-|007", "c|gold|many"]);
}

#[test]
fn an_allowed_value_is_never_taken_for_one_that_differs_in_its_signs() {
    let values = ["A+", "A-", "1.5", "<10", "Next Day"].map(String::from);
    let field = clerkd_books::ColumnType::Text.field("grade", "", &values).unwrap();
    assert_eq!(["a-", "next_day"].map(|text| field.parse(text).unwrap().to_string()), ["A-", "Next Day"]);
    for text in ["A", "15", ">10"] {
        assert_refused(field.parse(text), "is not one of");
    }
}

#[tokio::test]
async fn random_changes_of_many_rows_lose_none() {
    let mut random = fastrand::Rng::with_seed(3);
    let lines: Vec<_> = (0..900).map(|n| format!("{n},{},{},", random.u8(..3), 1000 + n)).collect();
    let company = plans(&lines.join("\n")).await;
    let mut expected: Vec<_> = lines.iter().map(|line| line.trim_end_matches(',').replace(',', "|")).collect();
    expected.sort();
    for _ in 0..6 {
        let [id, tier, price] = [(); 3].map(|()| random.choice(["code", "text", "integer", "decimal"]).unwrap());
        let key = random.choice([&["id"][..], &["price"], &["tier", "id"]]).unwrap();
        let mut found = rows(&company, key, &format!("id:{id} tier:{tier} price:{price}")).await;
        found.sort();
        assert_eq!(found, expected, "{key:?} {id} {tier} {price}");
    }
}

#[test]
fn a_tables_number_outlasts_reordering_and_respelling() {
    let number = |tables: &[&str]| {
        let declared: Vec<_> = tables.iter().map(|table| declared(table, &["id"], "id:code")).collect();
        clerkd_books::Catalog::new(&toml::from_str(&declared.join("\n")).unwrap()).unwrap()["plans"].number
    };
    assert_eq!([number(&["plans", "sites"]), number(&["sites", "areas", "PLANS"])], [822_213_226; 2]);
}
