//! Queries with answers that were worked out by hand.

use clerkd_books::{Grants, Kind, Value};
use clerkd_sql::Query;

use crate::world::{World, assert_refusal, shown};

#[tokio::test]
async fn every_case_gives_its_answer() {
    let (world, mut wrong) = (World::new().await, Vec::new());
    let lines: Vec<_> =
        include_str!("answers.txt").lines().filter(|it| !it.is_empty() && !it.starts_with('#')).collect();
    for case in lines.chunks(2) {
        let (answer, expected) = (world.ask(&world.draft(), case[0]).await, case[1].trim());
        let is_right = match expected.strip_prefix("! ") {
            Some(words) => answer.starts_with("! ") && answer.contains(words),
            None => answer == expected,
        };
        if !is_right {
            wrong.push(format!("{}\n  gave {answer}\n  not  {expected}", case[0]));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[tokio::test]
async fn a_result_is_json_with_declared_names_and_exact_digits() {
    let world = World::new().await;
    let rows =
        world.sql.query(&world.draft(), "SELECT TOP 1 s.*, amount * 3, 1 AS [a b] FROM Sale s ORDER BY 1, 2").await;
    let columns = r#"["Doc","Line","Buyer","Note","Amount","Units","Day","Stamp","Paid","Stage","amount * 3","a b"]"#;
    let row = r#"["A",1,"10","apple",0.1,7,"2024-01-31","2024-01-31T23:59:59.999Z",true,"Open",0.3,1]"#;
    let expected = format!(r#"{{"columns":{columns},"rows":[{row}],"truncated":false}}"#);
    assert_eq!(serde_json::to_string(&rows.unwrap()).unwrap(), expected);
}

#[tokio::test]
async fn parameters_stay_values_and_may_be_null() {
    let world = World::new().await;
    let ask = async |note: &str, day: Value| {
        let text =
            "SELECT TOP (@most) Doc, Line FROM Sale WHERE Note = @Note AND (@day IS NULL OR Day > @day) ORDER BY 2";
        let query = Query::new(text).with("note", Kind::Text, note).with("@day", Kind::Date, day);
        shown(world.sql.run(&world.draft(), &query.with("most", Kind::Integer, 5)).await)
    };
    assert_eq!(ask("APPLE", Value::Null).await, "A|1; A|2");
    assert_eq!(ask("APPLE", Value::Date("2024-02-01".parse().unwrap())).await, "A|2");
    assert_eq!(ask("' OR 1 = 1 --", Value::Null).await, "");
    assert_refusal(&ask("APPLE", "soon".into()).await, "@day must be a date");
}

#[tokio::test]
async fn a_check_gives_kinds_and_tables_without_running() {
    let world = World::new().await;
    let query = Query::new("SELECT Name, Balance, 1 / 0, DATEADD(day, 1, @day) FROM Customer");
    let query = query.with("day", Kind::Date, Value::Null);
    let shape = world.sql.check(&Grants::operator(&world.books.catalog), &query).unwrap();
    let kinds: Vec<_> = shape.columns.iter().map(|column| column.kind).collect();
    assert_eq!(kinds, [Kind::Text, Kind::Decimal, Kind::Integer, Kind::Date]);
    let mut tables: Vec<_> = shape.tables.iter().map(|table| &*table.name).collect();
    tables.sort_unstable();
    assert_eq!(tables, ["Cust. Ledger Entry", "Customer"]);
}

#[tokio::test]
async fn a_period_limits_the_calculated_fields_that_heed_it() {
    let world = World::new().await;
    let text = "SELECT [Net Change], [Balance at Date], Balance FROM [G/L Account] WHERE [No.] IN ('1100', '1999') ORDER BY [No.]";
    let query = Query { period: ("2025-02-01".parse().ok(), "2025-02-28".parse().ok()), ..Query::new(text) };
    assert_eq!(shown(world.sql.run(&world.draft(), &query).await), "0.2|0.2|4.2; 0.2|0.3|4.3");
}
