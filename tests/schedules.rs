//! Schedules: once across nodes, outages, overlaps, and what a firing hands over.

use chrono::{DateTime, Datelike, TimeDelta, Utc};
use serde_json::{Value, json};

use crate::folders::names;
use crate::world::{Gate, Ran, SALES, World, call, says, until};

const EVERY_SECOND: &str = "cron = '* * * * * *'";
const WORKLOAD: &str = "workload = { agent = 'SALES', text = 'Do it.', email_recipients = 'desk@example.com' }";

fn job(settings: &str) -> String {
    format!("lease = '1s'\n{SALES}[schedules.job]\n{WORKLOAD}\n{settings}")
}

/// The oldest first.
async fn firings(world: &World) -> Vec<Value> {
    let shown = world.cli(&["schedules", "show", "job", "--limit", "1000", "--json"]).await.exits(0).json();
    shown.as_array().unwrap().iter().rev().cloned().collect()
}

async fn until_firings(world: &World, outcome: &str, count: usize) -> Vec<Value> {
    let such = async || firings(world).await.into_iter().filter(|it| it["outcome"] == outcome).collect::<Vec<_>>();
    until(&format!("{count} firings are {outcome}"), async || such().await.len() >= count).await;
    such().await
}

async fn fire(world: &World, options: &[&str]) -> Ran {
    world.cli(&[&["schedules", "run", "job"], options].concat()).await
}

fn instant(value: &Value) -> DateTime<Utc> {
    value.as_str().unwrap().parse().unwrap()
}

/// Leaves the database as if a node had known the schedule, and had then been down for three years.
async fn after_an_outage(world: &World) {
    let (daemon, database) = (world.serve().await, world.database.open().await.unwrap());
    let since = (Utc::now().with_ordinal(2).unwrap() - TimeDelta::days(3 * 365)).timestamp_millis();
    let known =
        async || !database.query("SELECT name FROM schedules", &[], &[clerkd_db::Kind::Text]).await.unwrap().is_empty();
    until("the schedule is known", known).await;
    daemon.kill().await;
    assert!(firings(world).await.is_empty(), "a new schedule does not fire for the past");
    database.execute("UPDATE schedules SET handled_until = $1", &[since.into()]).await.unwrap();
}

#[tokio::test]
async fn two_nodes_fire_each_second_once_and_one_goes_on_alone() {
    let world = World::empty(&job(&format!("{EVERY_SECOND}\noverlap = 'allow'"))).await;
    let (first, mut second) = (world.serve().await, world.serve().await);
    let before = until_firings(&world, "started", 3).await.len();
    first.kill().await;
    until_firings(&world, "started", before + 3).await;
    second.signal("TERM");
    assert_eq!(second.exit_status().await, Some(0));

    let workloads = world.list().await;
    for firing in until_firings(&world, "started", 0).await {
        let id = instant(&firing["at"]).format("schedule.job.%Y%m%dT%H%M%SZ").to_string();
        assert_eq!(workloads.iter().filter(|it| it["id"] == id).count(), 1, "{id}");
    }
    let is_whole_second = |id: &str| id.len() == "schedule.job.20270101T000000Z".len();
    assert!(workloads.iter().all(|it| is_whole_second(it["id"].as_str().unwrap())));
}

#[tokio::test]
async fn after_an_outage_only_the_last_firing_is_made_up_for() {
    let world = World::empty(&job("cron = '@yearly'")).await;
    after_an_outage(&world).await;
    let _nodes = [world.serve().await, world.serve().await];
    world.until_status(&format!("schedule.job.{}0101T000000Z", Utc::now().year()), "completed").await;
    until_firings(&world, "started", 1).await;
    let firings = firings(&world).await;
    assert_eq!(firings.iter().map(|it| &it["outcome"]).collect::<Vec<_>>(), ["missed", "started"]);
    assert!(firings[0]["note"].as_str().unwrap().contains(&format!("{}-01-01", Utc::now().year() - 1)));
    assert_eq!(world.list().await.len(), 1);
}

#[tokio::test]
async fn missed_firings_can_be_skipped_and_a_new_time_does_not_reach_back() {
    let world = World::empty(&job("cron = '@yearly'\nmissed = 'skip'")).await;
    after_an_outage(&world).await;
    let _daemon = world.serve().await;
    until_firings(&world, "missed", 1).await;
    assert!(world.list().await.is_empty());

    let (world, began) = (World::empty(&job("cron = '@yearly'")).await, Utc::now());
    after_an_outage(&world).await;
    world.configure(&job(EVERY_SECOND));
    let _daemon = world.serve().await;
    until_firings(&world, "started", 1).await;
    assert!(instant(&firings(&world).await[0]["at"]) > began);
}

#[tokio::test]
async fn firings_are_skipped_until_the_last_one_has_ended_and_the_recipients_hear_of_it_once() {
    let (world, gate) = (World::empty(&job(EVERY_SECOND)).await, Gate::default());
    world.model.script([says("Done.").after(&gate)]);
    let _daemon = world.serve().await;
    until_firings(&world, "overlap", 3).await;
    assert_eq!(world.list().await.len(), 1);
    world.cli(&["schedules", "list"]).await.exits(0).says("overlap: schedule.job.");
    let mails = world.smtp.until_mails(1).await;
    assert_eq!(mails.iter().map(|it| it.subject()).collect::<Vec<_>>(), ["Schedule job: a firing was skipped"]);

    gate.open();
    until_firings(&world, "started", 2).await;
}

#[tokio::test]
async fn a_workload_that_waits_for_a_person_holds_its_schedule_unless_that_is_allowed() {
    let world = World::empty(&job("cron = '@daily'")).await;
    world.model.script([call("ask_person", json!({ "question": "Really?" }))]);
    fire(&world, &[]).await.exits(3);
    fire(&world, &[]).await.exits(1).says("is still waiting for a person; --force");
    fire(&world, &["--force"]).await.exits(3);

    world.configure(&job("cron = '@daily'\noverlap = 'allow_if_waiting'"));
    assert_eq!(fire(&world, &["--queue", "--json"]).await.exits(0).json()["status"], "queued");
    fire(&world, &[]).await.exits(1).says("is still queued");
    assert_eq!(world.list().await.len(), 3);
}

#[tokio::test]
async fn the_list_shows_the_next_firings_in_the_zone_and_the_last_with_its_status() {
    let world = World::empty(&job("cron = '0 9 * * 1-5'\ntimezone = 'Asia/Tokyo'")).await;
    world.cli(&["schedules", "list"]).await.exits(0).says("Last  never").says("09:00:00 JST");
    let id = fire(&world, &["--json"]).await.exits(0).json()["id"].take();
    let listed = world.cli(&["schedules", "list", "--json"]).await.json()[0].take();
    assert_eq!((&listed["last"]["note"], &listed["last"]["status"]), (&id, &json!("completed")));
    let next: Vec<_> = listed["next"].as_array().unwrap().iter().map(instant).collect();
    assert_eq!(next.len(), 3);
    assert!(next.iter().all(|at| at.timestamp() % 86_400 == 0 && at.weekday().number_from_monday() <= 5));
    world.cli(&["schedules", "run", "jbo"]).await.exits(2).says(r#"the nearest is "job""#);
}

#[tokio::test]
async fn a_missing_file_is_told_and_the_same_file_is_not_entered_twice() {
    let nightly = "cron = '@daily'\nfile = 'orders.txt'\nsettle = '100ms'";
    let world = World::empty(&job(nightly)).await;
    world.cli(&["check"]).await.says("orders.txt is not there yet");
    fire(&world, &[]).await.exits(1).says("cannot read orders.txt");
    let mail = world.smtp.until_mails(1).await.remove(0);
    assert_eq!((mail.subject(), &*mail.to), ("Schedule job: a firing failed", &["desk@example.com".to_owned()][..]));
    assert!(mail.text().contains("cannot read orders.txt"));
    world.cli(&["check"]).await.exits(1).says("its last firing failed");

    world.write("orders.txt", "Monday's orders");
    fire(&world, &[]).await.exits(0);
    assert!(world.model.turns().last().unwrap().user().contains("Monday's orders"));
    fire(&world, &[]).await.exits(0).says("has the same content");
    world.write("orders.txt", "Tuesday's orders");
    fire(&world, &[]).await.exits(0);
    assert_eq!(world.list().await.len(), 2);

    fire(&world, &["--force"]).await.exits(0);
    world.configure(&job(&format!("{nightly}\nunchanged = 'run'")));
    fire(&world, &[]).await.exits(0);
    assert_eq!(world.list().await.len(), 4);
}

#[tokio::test]
async fn each_file_of_a_folder_becomes_a_workload_and_is_moved() {
    let folder = "folder = 'drop'\npattern = '*.txt'\nsettle = '100ms'";
    let world = World::empty(&job(&format!("cron = '@daily'\n{folder}"))).await;
    fire(&world, &[]).await.exits(1).says("cannot read the folder");
    for (name, text) in [("a.txt", "tea"), ("b.txt", "mugs"), ("c.txt", "tea"), ("d.png", "other")] {
        world.write(&format!("drop/{name}"), text);
    }
    fire(&world, &[]).await.exits(0).says("files: 2 new, 1 taken before, 0 refused");
    assert_eq!(names(&world.path("drop/done")), ["a.txt", "b.txt", "c.txt"]);
    fire(&world, &[]).await.exits(0).says("no files");

    world.configure(&job(&format!("{EVERY_SECOND}\n{folder}")));
    world.write("drop/e.txt", "spoons");
    let _daemon = world.serve().await;
    until("the daemon has filed it", async || world.path("drop/done/e.txt").exists()).await;
    assert_eq!(world.model.calls(), 3);
}

#[tokio::test]
async fn the_rows_of_a_query_are_split_and_no_rows_start_nothing() {
    let query = |text: &str| job(&format!("cron = '@daily'\nquery = \"{text}\""));
    let world = World::new(&query("SELECT [No.], Name FROM Customer WHERE City = 'Oslo'")).await;
    fire(&world, &[]).await.exits(0).says("the query has no rows");
    assert!(world.list().await.is_empty() && world.smtp.mails().is_empty());

    world.configure(&query("SELECT [Unit Price] / ([Unit Price] - 12) AS Ratio FROM Item"));
    fire(&world, &[]).await.exits(1).says("query: ");
    assert_eq!(world.smtp.until_mails(1).await[0].subject(), "Schedule job: a firing failed");

    world.import("Customer", "No.,Name\n007,=Equals; Ltd\n").await;
    world.configure(&query("SELECT [No.], Name FROM Customer"));
    fire(&world, &[]).await.exits(0);
    let asked: Vec<_> = world.model.turns().iter().map(|turn| turn.user()).collect();
    assert_eq!(asked.len(), 3);
    for row in [json!([{ "No.": "C1", "Name": "Harbour Café" }]), json!([{ "No.": "007", "Name": "=Equals; Ltd" }])] {
        assert!(asked.iter().any(|text| text.ends_with(&row.to_string())), "{asked:?}");
    }
}

#[tokio::test]
async fn a_template_supplies_the_workload_and_every_value_of_a_query_arrives_as_it_is() {
    let template = "[templates.rows]\nagent = 'SALES'\ntext = 'Do it.'\nsplit = { rows = 10 }";
    let query = "query = 'SELECT Description, [No.], [Unit Price] FROM Item ORDER BY [No.]'";
    let schedule = format!("[schedules.job]\ncron = '@daily'\n{query}\nworkload = {{ template = 'rows' }}");
    let world = World::empty(&format!("{SALES}{template}\n{schedule}")).await;
    world.write("items.csv", "No.,Description,Unit Price\n\"1,5\",03/04/2027,1.234\n25,Total,1.234\n");
    world.cli(&["import", "Item", "items.csv", "--decimal", "point"]).await.exits(0);
    fire(&world, &[]).await.exits(0);
    let row = |number, description| json!({ "Description": description, "No.": number, "Unit Price": "1.234" });
    let rows = json!([row("1,5", "03/04/2027"), row("25", "Total")]);
    assert_eq!(world.model.turns()[0].user(), format!("Do it.\n\n{rows}"));
}

#[tokio::test]
async fn a_query_is_not_capped_as_an_agents_is() {
    let workload = "workload = { agent = 'SALES', text = 'Do it.', split = { rows = 2000 } }";
    let query = "cron = '@daily'\nquery = 'SELECT [No.] FROM Customer'";
    let world = World::empty(&format!("{SALES}[schedules.job]\n{workload}\n{query}")).await;
    world.import("Customer", &(0..1500).fold("No.,Name\n".to_owned(), |csv, n| csv + &format!("K{n},Shop\n"))).await;
    fire(&world, &[]).await.exits(0);
    assert_eq!(world.model.turns()[0].user().matches(r#"{"No.":"K"#).count(), 1500);
}

#[tokio::test]
async fn wrong_schedule_settings_are_refused() {
    let world = World::empty(SALES).await;
    let daily = |more: &str| job(&format!("cron = '@daily'\n{more}"));
    for (settings, message) in [
        (job("cron = '0 0 30 2 *'"), "[schedules.job]: cron: it can never fire"),
        (daily("timezone = 'Europe/Kopenhagen'"), r#"the nearest is "Europe/Copenhagen""#),
        (daily("overlap = 'queue'"), "allow_if_waiting"),
        (daily("file = 'a.csv'\nfolder = 'in'"), "only one of"),
        (daily("pattern = '*.csv'"), "`pattern` needs a `folder`"),
        (daily("query = 'DELETE FROM Customer'"), "[schedules.job]: query: "),
        (daily("query = 'SELECT * FROM Vendor'").replace("tools = ['*']", "reads = ['Customer']"), "Vendor"),
        (daily("").replace("{ agent", "{ id = 'x', agent"), "leave out `id`"),
        (daily("").replace("{ agent", "{ split = {}, agent"), "needs exactly one CSV or Excel file"),
        (daily("").replace("desk@example.com", "desk"), "not an email address"),
    ] {
        world.configure(&settings);
        world.cli(&["check"]).await.exits(2).says(message);
    }
    world.cli(&["serve"]).await.exits(2);
}
