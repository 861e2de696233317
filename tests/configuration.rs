//! Wrong settings and wrong usage.

use crate::world::{Ran, SALES, World};

#[tokio::test]
async fn a_wrong_setting_is_named_with_its_line_and_the_nearest_key() {
    let world = World::empty(SALES).await;
    let mistakes = [
        (format!("concurency = 4\n{SALES}"), r#"line 2: there is no key "concurency"; the nearest is "concurrency""#),
        (format!("{SALES}delegate = ['X']"), r#"line 6: there is no key "delegate"; the nearest is "delegates""#),
        (format!("{SALES}review = 'sometimes'"), r#"expected "always", "never""#),
        (format!("{SALES}review = {{ amount = 5 }}"), "amount_over"),
        (
            format!("{SALES}writes = ['Custmer']"),
            r#"[agents.SALES]: writes: there is no table "Custmer"; the nearest is "Customer""#,
        ),
        (format!("{SALES}delegates = ['SALE']"), r#"there is no agent "SALE""#),
        (SALES.replace("'*'", "'lookup'"), r#"the nearest is "lookup_data""#),
        (SALES.replace("'main'", "'mian'"), r#"there is no model "mian""#),
        (SALES.replace("'SALES'", "'${CLERKD_NOT_SET}'"), "line 4: the environment variable CLERKD_NOT_SET is not set"),
        (format!("concurrency = 0\n{SALES}"), "line 2"),
        (format!("lease = '0s'\n{SALES}"), "between 1s and 24h"),
        (format!("{SALES}[database]\nurl = 'mysql://x'"), "[database] url must be"),
        (format!("{SALES}[amqp]\nurl = 'http://u:hunter2@localhost'"), "[amqp] url must be"),
        (format!("{SALES}[mail]\nurl = 'smtp://u:hunter2@example.com'\nfrom = 'a@example.com'"), "unencrypted"),
        (format!("{SALES}[mail]\nurl = 'smtp://u:hunter2@localhost' oops"), "line 7"),
    ];
    for (settings, message) in mistakes {
        world.configure(&settings);
        let refused = world.cli(&["check"]).await.exits(2).says(message);
        assert!(!refused.stderr.contains("hunter2"), "{}", refused.stderr);
    }
    world.cli(&["check", "--config", "elsewhere.toml"]).await.exits(2).says("clerkd init");
}

#[tokio::test]
async fn the_environment_fills_in_values_and_paths_follow_the_file() {
    let world = World::empty(SALES).await;
    let agent = "[agents.SALES]\nmodel = 'main'\ninstructions = '${WORDS} $${KEPT}' # ${NOT_READ}";
    world.write("sub/clerkd.toml", format!("{agent}\n[models.main]\n{}", world.model.settings()));
    let mut run = world.command(&["run", "--config", "sub/clerkd.toml", "--agent", "sales", "--text", "Hi."]);
    run.env("WORDS", "it's \"quoted\"");
    Ran::of(run, "").await.exits(0);
    assert_eq!(world.model.turns()[0].system(), "it's \"quoted\" ${KEPT}");
    assert!(world.path("sub/clerkd-data/clerkd.db").exists());
}

#[tokio::test]
async fn check_tries_each_connection_and_the_daemon_serves_only_its_health() {
    let world = World::empty(SALES).await;
    let findings = world.cli(&["check", "--json"]).await.exits(0).json();
    for part in ["Agents", "Database", "Mail", "Model main"] {
        assert!(findings.as_array().unwrap().iter().any(|finding| finding["part"] == part), "{findings}");
    }
    let daemon = world.serve().await;
    crate::world::until("it is ready", async || daemon.get("/readyz").await == 200).await;
    assert_eq!((daemon.get("/healthz").await, daemon.get("/api/workloads").await), (200, 401));
}
