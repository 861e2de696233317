//! `clerkd demo` and `clerkd init`, as a newcomer meets them.

use std::path::Path;
use std::process::Stdio;

use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use tokio::process::Command;

use crate::world::{Ran, World, call, refuses, says};

/// With no key, and with the demo's folders inside the world's.
fn newcomer(world: &World, arguments: &[&str]) -> Command {
    let mut command = world.command(arguments);
    command.env_clear().env("TMPDIR", world.path(""));
    command
}

async fn cli(world: &World, arguments: &[&str]) -> Ran {
    Ran::of(newcomer(world, arguments), "").await
}

/// Runs printed commands in a shell, and stops at the first that fails.
async fn shell(world: &World, script: &str) -> Ran {
    let mut shell = Command::new("sh");
    shell.current_dir(world.path("")).env("TMPDIR", world.path("")).env_remove("CLERKD_CONFIG");
    shell.arg("-e").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    Ran::of(shell, script).await
}

fn base_url(world: &World) -> String {
    toml::from_str::<Value>(&world.model.settings()).unwrap()["base_url"].as_str().unwrap().to_owned()
}

/// For each text, the order that the demo saves, or else why it saves none.
async fn read(texts: impl IntoIterator<Item = &str>) -> Vec<String> {
    let world = World::empty("").await;
    let outcome = async |text| {
        let ran = cli(&world, &["demo", "--json", "--text", text]).await;
        let workload = ran.json()[0].take();
        if let Some(error) = workload["error"].as_str() {
            assert_eq!((ran.status, &workload["links"]), (1, &json!([])));
            return error.to_owned();
        }
        ran.exits(0);
        let lines = workload["draft"][0]["details"].as_array().unwrap().iter();
        let lines: Vec<_> = lines.map(|line| line[0].as_str().unwrap().split(" (").next().unwrap()).collect();
        format!("{}: {}", workload["draft"][0]["about"].as_str().unwrap(), lines.join(", "))
    };
    stream::iter(texts).map(outcome).buffered(4).collect().await
}

#[tokio::test]
async fn the_demo_enters_the_samples_whatever_the_folder_holds_and_its_advice_works() {
    let world = World::empty("").await;
    world.write("clerkd.toml", "not a configuration");
    let demo = cli(&world, &["demo"]).await.exits(0).says("offline stand-in").says("Item F900 is blocked");
    let squeezed = demo.stdout.split_whitespace().collect::<Vec<_>>().join(" ");
    for record in [
        "SO-000001 Quayside Hotel 4711 2027-03-15 3629.60",
        "SO-000002 Birchgrove School BS-208 1615.95",
        "PI-000001 Glowworm Lighting GL-20931 2027-02-01 1402.50",
        "GJ-000001 6100 Train to the furniture fair 84.50",
        "GJ-000001 2300 Owed to showroom@example.com -115.70",
        "│ 12 × Swivel Chair (F200) at 149.50 = 1794.00",
    ] {
        assert!(squeezed.contains(record), "no {record} in:\n{}", demo.stdout);
    }
    assert!(!world.path("clerkd-data").exists());

    let advice = |label| demo.stdout.lines().find_map(|line| line.strip_prefix(label)).unwrap();
    shell(&world, advice("Every step")).await.exits(0).says("create_sales_document");
    shell(&world, advice("Your order")).await.exits(0).says("1202.00");
    let mail = Path::new(advice("Folder").trim()).join("clerkd-data/mail");
    assert_eq!(mail.read_dir().unwrap().count(), 5);

    let again = cli(&world, &["demo", "--json"]).await.exits(0).says("stand-in").json();
    let statuses: Vec<_> = again.as_array().unwrap().iter().map(|workload| &workload["status"]).collect();
    assert_eq!(statuses, ["completed", "completed", "failed", "completed", "completed"]);
    assert_eq!(again[0]["links"], json!([{ "table": "Sales Header", "key": ["Order", "SO-000001"] }]));
}

#[tokio::test]
async fn the_stand_in_reads_orders_as_people_write_them() {
    let cases = [
        ("Send 3 stools and a bookcase to Millbrook. PO#A-17", "Millbrook Library, A-17: 3 × Stool, 1 × Bookcase"),
        ("Item: Oak Desk\nQuantity: 3\nSend over 2 of the stools to C10", "Quayside Hotel: 3 × Oak Desk, 2 × Stool"),
        ("oak desk x 12, stool x3 for quayside hotel", "Quayside Hotel: 12 × Oak Desk, 3 × Stool"),
        ("Copperleaf Cafe: twenty-five stools, half a dozen F310", "Copperleaf Café: 25 × Stool, 6 × Floor Lamp"),
        (
            "Customer: C30\nPO: PO-991\n1. Whiteboard: 4\n2. Stool (2)",
            "Tidewater Architects, PO-991: 4 × Whiteboard, 2 × Stool",
        ),
        (
            "Order 77 from Millbrook. We opened a reading room and need 4 bookcases",
            "Millbrook Library, 77: 4 × Bookcase",
        ),
        (
            "From: <hello@copperleaf.example.com>\nSubject: Chairs\n\n8 chairs by March 3rd",
            "Copperleaf Café: 8 × Swivel Chair",
        ),
    ];
    assert_eq!(read(cases.map(|(text, _)| text)).await, cases.map(|(_, order)| order));
}

#[tokio::test]
async fn the_stand_in_fails_with_its_reason_rather_than_guess() {
    let cases = [
        ("Quayside Hotel: 2 desks", "no sure match"),
        ("Quayside Hotel: 2 stool cushions", "no sure match"),
        ("Quayside Hotel: 2 stools and a unicorn", "No Item is like \"unicorn\""),
        ("Quayside Hotel: 2 stools. Add unicorns too.", "\"unicorns\""),
        ("Quayside Hotel: 2 stools. Bookcases would be nice.", "has no quantity"),
        ("Quayside Hotel: 2 stools, 3 stools", "named twice"),
        ("Quayside Hotel: 1,000 stools", "\"1,000\""),
        ("Quayside Hotel: 2 stools at 50", "\"50\""),
        ("Quayside Hotel: 2 stools by 03/04/2027", "\"03/04/2027\""),
        ("Quayside Hotel: don't send 2 stools", "\"don't\""),
        ("Acme wants 2 stools for our school", "no known customer"),
        ("Quayside Hotel and Millbrook Library want 2 stools", "more than one customer"),
        ("Hello", "nothing to enter"),
    ];
    for ((text, reason), outcome) in cases.iter().zip(read(cases.map(|(text, _)| text)).await) {
        assert!(outcome.contains(reason), "{text}: {outcome}");
    }
}

#[tokio::test]
async fn any_mix_of_spellings_gives_the_order_that_was_meant() {
    let mut random = fastrand::Rng::with_seed(7);
    let mut cases = Vec::new();
    for _ in 0..12 {
        let mut items = ["Oak Desk", "Standing Desk", "Swivel Chair", "Stool", "Desk Lamp", "Filing Cabinet"];
        random.shuffle(&mut items);
        let (mut written, mut meant) = (Vec::new(), Vec::new());
        for item in &items[..random.usize(1..=4)] {
            let quantity = random.u32(1..500).to_string();
            let form = random.choice(["# @s", "# x @", "#x @", "@ x #", "@: #", "# pcs of @", "@ (#)"]).unwrap();
            written.push(form.replace('#', &quantity).replace('@', item));
            meant.push(format!("{quantity} × {item}"));
        }
        let frame = random.choice(["Quayside Hotel needs @. PO 9", "PO 9\n@\nThanks, Quayside Hotel"]).unwrap();
        let text = frame.replace('@', &written.join(random.choice([", ", " and ", "\n- "]).unwrap()));
        cases.push((text, format!("Quayside Hotel, 9: {}", meant.join(", "))));
    }
    for ((text, meant), outcome) in cases.iter().zip(read(cases.iter().map(|(text, _)| &**text)).await) {
        assert_eq!(&outcome, meant, "{text}");
    }
}

#[tokio::test]
async fn a_chosen_model_takes_the_stand_ins_place_and_is_not_taken_at_its_word() {
    let world = World::empty("").await;
    cli(&world, &["demo", "--model", "openai:any"]).await.exits(2).says("set OPENAI_API_KEY");
    cli(&world, &["demo", "--model", "opnai:any"]).await.exits(2).says("the nearest is \"openai\"");
    cli(&world, &["demo", "--model", "openai-compatible:any"]).await.exits(2).says("--base-url");

    let url = base_url(&world);
    let local = ["demo", "--model", "openai-compatible:tiny:1b", "--base-url", &url];
    world.model.script([says("All entered.")]);
    let boast = cli(&world, &local).await.exits(1).says("Failed");
    assert!(!boast.stdout.contains("stand-in") && !boast.stdout.contains("in the books"), "{}", boast.stdout);
    assert_eq!(world.model.turns()[0].0["model"], "tiny:1b");

    world.model.script([call("ask_person", json!({ "question": "Which desk?" }))]);
    cli(&world, &[&local[..], &["--text", "A desk"]].concat()).await.exits(3).says("Which desk?");

    world.model.script([refuses(401, "invalid_api_key")]);
    let stopped = cli(&world, &local).await.exits(1).says("invalid_api_key");
    assert!(!stopped.stdout.contains("order-school"), "{}", stopped.stdout);
}

#[tokio::test]
async fn the_commands_that_init_prints_work_as_printed() {
    let world = World::empty("").await;
    let init = ["init", "my books", "--model", "openai-compatible:any", "--base-url", &base_url(&world)];
    let printed = cli(&world, &init).await.exits(0).stdout;
    let order = json!({ "type": "order", "fields": { "Sell-to Customer No.": "C10" }, "lines": [{ "No.": "F100", "Quantity": 4 }] });
    world.model.answer(move |turn| match turn.round() {
        0 if turn.tools().contains(&"create_sales_document") => call("create_sales_document", order.clone()),
        _ => says("Done."),
    });
    shell(&world, printed.split_once("Next:").unwrap().1).await.exits(0).says("(Quayside Hotel): 1680.00");
    assert!(world.model.turns().last().unwrap().user().contains("GL-20931"));
}

#[tokio::test]
async fn before_there_is_a_key_the_books_work_and_check_says_what_is_missing() {
    let world = World::empty("").await;
    std::fs::remove_file(world.path("clerkd.toml")).unwrap();
    cli(&world, &["init"]).await.exits(0).says("export ANTHROPIC_API_KEY=");
    cli(&world, &["import", "Item", "books/items.csv"]).await.exits(0);
    cli(&world, &["sql", "SELECT Description FROM Item"]).await.exits(0).says("Oak Desk");
    cli(&world, &["check"]).await.exits(1).says("its key is empty");

    let mut with_key = newcomer(&world, &["init", "keyed"]);
    with_key.env("ANTHROPIC_API_KEY", "hunter2");
    assert!(!Ran::of(with_key, "").await.exits(0).stdout.contains("export"));
    assert!(!std::fs::read_to_string(world.path("keyed/clerkd.toml")).unwrap().contains("hunter2"));
}

#[tokio::test]
async fn a_default_stands_in_for_a_variable_that_is_unset_or_empty() {
    let world = World::empty("[agents.SALES]\nmodel = 'main'\ninstructions = 'Be ${MANNER:-brief}.'").await;
    for (manner, instructions) in [(None, "Be brief."), (Some(""), "Be brief."), (Some("kind"), "Be kind.")] {
        let mut run = newcomer(&world, &["run", "--agent", "SALES", "--text", "Hello"]);
        run.envs(manner.map(|manner| ("MANNER", manner)));
        Ran::of(run, "").await.exits(0);
        assert_eq!(world.model.turns().last().unwrap().system(), instructions);
    }
}

#[tokio::test]
async fn init_overwrites_nothing() {
    let world = World::empty("").await;
    let (items, ignored) = (world.write("a/books/items.csv", "mine"), world.write("b/.gitignore", "mine"));
    cli(&world, &["init", "a"]).await.exits(2).says("items.csv exists");
    assert!(!world.path("a/clerkd.toml").exists());
    cli(&world, &["init", "b"]).await.exits(0).says("your own .gitignore");
    assert_eq!([items, ignored].map(|file| std::fs::read_to_string(file).unwrap()), ["mine", "mine"]);
}
