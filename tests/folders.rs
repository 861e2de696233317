//! Watched folders.

use std::fs;
use std::io::Write;
use std::path::Path;

use serde_json::json;

use crate::world::{Gate, SALES, World, call, says, until};

async fn watching(more: &str) -> World {
    let workload = "{ agent = 'SALES', text = 'Enter it.', email_recipients = 'desk@example.com' }";
    let folder = format!("[folders.inbox]\npath = 'inbox'\nsettle = '200ms'\nworkload = {workload}\n{more}");
    let world = World::empty(&format!("lease = '1s'\n{SALES}{folder}")).await;
    fs::create_dir(world.path("inbox")).unwrap();
    world
}

/// Sorted, and none if the folder does not exist.
pub(crate) fn names(folder: &Path) -> Vec<String> {
    let entries = folder.read_dir().into_iter().flatten();
    let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

fn texts(folder: &Path) -> Vec<String> {
    let mut texts: Vec<_> = names(folder).iter().map(|name| fs::read_to_string(folder.join(name)).unwrap()).collect();
    texts.sort();
    texts
}

async fn until_holds(world: &World, folder: &str, count: usize) {
    until(&format!("{folder} holds {count} entries"), async || names(&world.path(folder)).len() == count).await;
}

#[tokio::test]
async fn files_end_in_done_or_failed_and_what_is_not_meant_for_us_stays() {
    let world = watching("pattern = '*.txt; *.part'").await;
    world.model.answer(|turn| match turn.user().contains("nonsense") {
        true => call("fail_workload", json!({ "reason": "This is no order." })),
        false => says("Done."),
    });
    let others = [".hidden.txt", "copying.txt.part", "photo.png", "sub.txt/deep.txt", "~$good.txt"];
    for name in others {
        world.write(&format!("inbox/{name}"), name);
    }
    std::os::unix::fs::symlink(world.path("clerkd.toml"), world.path("inbox/link.txt")).unwrap();
    world.write("inbox/Good.TXT", "two teas");
    world.write("inbox/bad.txt", "nonsense");
    world.cli(&["check"]).await.says("Folder inbox").says("inbox: 2");

    let _daemon = world.serve().await;
    until_holds(&world, "inbox/done", 1).await;
    until_holds(&world, "inbox/failed", 2).await;
    until_holds(&world, "inbox/working", 0).await;
    assert_eq!(names(&world.path("inbox/done")), ["Good.TXT"]);
    assert_eq!(names(&world.path("inbox/failed")), ["bad.txt", "bad.txt.reason.txt"]);
    let reason = fs::read_to_string(world.path("inbox/failed/bad.txt.reason.txt")).unwrap();
    assert!(
        reason.contains("This is no order.") && reason.contains("clerkd workloads retry folder.inbox."),
        "{reason}"
    );
    assert!(others.iter().chain(&["link.txt"]).all(|name| world.path("inbox").join(name).exists()));
    assert_eq!(world.list().await.len(), 2);
}

#[tokio::test]
async fn the_same_content_is_taken_once_and_no_name_is_overwritten() {
    let world = watching("").await;
    let _daemon = world.serve().await;
    for (count, (name, text)) in (1..).zip([("a.txt", "one"), ("b.txt", "one"), ("a.txt", "one"), ("a.txt", "two")]) {
        world.write(&format!("inbox/{name}"), text);
        until_holds(&world, "inbox/done", count).await;
    }
    assert_eq!(texts(&world.path("inbox/done")), ["one", "one", "one", "two"]);
    assert_eq!((world.list().await.len(), world.model.calls()), (2, 2));
}

#[tokio::test]
async fn an_empty_or_oversized_file_is_set_aside_and_the_recipients_are_told() {
    let world = watching("").await;
    world.write("inbox/empty.csv", "");
    fs::File::create(world.path("inbox/huge.csv")).unwrap().set_len(1 << 33).unwrap();
    let _daemon = world.serve().await;
    until_holds(&world, "inbox/failed", 4).await;
    let mails = world.smtp.until_mails(2).await;
    for (name, why) in [("empty.csv", "is empty"), ("huge.csv", "larger than the limit of 64 MiB")] {
        assert!(fs::read_to_string(world.path(&format!("inbox/failed/{name}.reason.txt"))).unwrap().contains(why));
        assert!(mails.iter().any(|mail| mail.subject().contains(name) && mail.text().contains(why)));
    }
    assert!(world.list().await.is_empty());
}

#[tokio::test]
async fn a_file_that_is_replaced_or_written_to_while_its_workload_runs_is_not_lost() {
    let (world, gate) = (watching("").await, Gate::default());
    world.model.script([says("Done.").after(&gate)]);
    world.write("inbox/replaced.txt", "first");
    let mut stalled = fs::File::options().append(true).open(world.write("inbox/stalled.txt", "half")).unwrap();
    let _daemon = world.serve().await;
    world.model.until_called(2).await;
    until("both have moved", async || names(&world.path("inbox")) == ["working"]).await;
    world.write("inbox/replaced.txt", "second");
    stalled.write_all(b", and the rest").unwrap();
    world.model.until_called(3).await;
    assert!(!world.path("inbox/done").exists(), "nothing has ended yet");

    gate.open();
    until_holds(&world, "inbox/done", 3).await;
    assert_eq!(texts(&world.path("inbox/done")), ["first", "half, and the rest", "second"]);
    assert!(world.model.turns().iter().any(|turn| turn.user().contains("half, and the rest")));
}

#[tokio::test]
async fn a_file_stays_in_working_while_a_person_is_asked_and_fails_when_they_reject_it() {
    let world = watching("").await;
    world.model.script([call("ask_person", json!({ "question": "Which tea?" }))]);
    world.write("inbox/order.txt", "tea");
    let _daemon = world.serve().await;
    until_holds(&world, "inbox/working", 1).await;
    let id = names(&world.path("inbox/working")).remove(0);
    world.until_status(&id, "waiting").await;
    until_holds(&world, &format!("inbox/working/{id}"), 1).await;
    world.cli(&["workloads", "reject", &id]).await;
    until_holds(&world, "inbox/failed", 2).await;
    assert!(texts(&world.path("inbox/failed"))[0].contains("A person rejected it."));
}

#[tokio::test]
async fn two_nodes_that_keep_being_killed_take_each_file_once() {
    const FILES: usize = 120;
    let world = watching("").await;
    world.model.answer(|turn| match turn.user().contains("7 teas") {
        true => call("fail_workload", json!({ "reason": "Unlucky." })),
        false => says("Done."),
    });
    let mut nodes = vec![world.serve().await, world.serve().await];
    for wave in 0..4 {
        for number in wave * FILES / 4..(wave + 1) * FILES / 4 {
            world.write(&format!("inbox/{number}.txt"), format!("{number} teas"));
        }
        until("the wave is being taken", async || !world.path(&format!("inbox/{}.txt", wave * FILES / 4)).exists())
            .await;
        nodes.remove(0).kill().await;
        nodes.push(world.serve().await);
    }
    until_holds(&world, "inbox/done", FILES - FILES / 10).await;
    until_holds(&world, "inbox/working", 0).await;
    until_holds(&world, "inbox/failed", 2 * FILES / 10).await;
    assert_eq!(names(&world.path("inbox")), ["done", "failed", "working"]);
    assert_eq!(world.list().await.len(), FILES);
}

#[tokio::test]
async fn a_folder_that_is_missing_fails_the_check_and_is_watched_once_it_is_there() {
    let world = watching("").await;
    fs::remove_dir(world.path("inbox")).unwrap();
    world.cli(&["check"]).await.exits(1).says("cannot read the folder");
    let daemon = world.serve().await;
    daemon.until_logged("cannot read the folder").await;
    world.write("inbox/late.txt", "tea");
    until_holds(&world, "inbox/done", 1).await;
}

#[tokio::test]
async fn wrong_folder_settings_are_refused() {
    let world = World::empty(SALES).await;
    let workload = "workload = { agent = 'SALES', text = 'Enter it.' }";
    for (settings, message) in [
        (format!("[folders.in]\npath = '.'\n{workload}"), "[folders.in]: that is the project's own folder"),
        (format!("[folders.'a.b']\npath = 'in'\n{workload}"), "the name must be"),
        (format!("[folders.in]\npath = 'in'\npattern = '*.{{a,b}}'\n{workload}"), "*.csv; *.xlsx"),
        (format!("[folders.in]\npath = 'in'\nsettle = '0s'\n{workload}"), "between 100ms and 1h"),
        (format!("[folders.in]\npath = 'in'\n{}", workload.replace("SALES", "SALE")), "workload: there is no agent"),
    ] {
        world.configure(&format!("{SALES}{settings}"));
        world.cli(&["check"]).await.exits(2).says(message);
    }
}
