//! Rate limits, outages and poisonous requests, with many callers at once.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use clerkd_models::ModelError;
use futures_util::future::join_all;
use tokio::net::TcpSocket;

use crate::mock::*;

const FOR_EVER: Duration = Duration::from_hours(1);

#[tokio::test]
async fn one_refusal_holds_every_caller() {
    let mock = Mock::giving([error(429, "Slow").header("retry-after", "1"), says("Done.")]).await;
    let model = mock.model(CHAT, "concurrency = 1");
    assert!(join_all((0..10).map(|_| ask(&model, "Go."))).await.iter().all(Result::is_ok));
    let requests = mock.requests();
    assert_eq!(requests.len(), 11);
    assert!(requests[1].at - requests[0].at >= Duration::from_secs(1));
}

#[tokio::test]
async fn calls_in_flight_are_limited_only_by_the_setting() {
    let mock = Mock::giving([says("Done.").after(FOR_EVER)]).await;
    let model = mock.model(CHAT, "");
    tokio::select! {
        _ = join_all((0..200).map(|_| ask(&model, "Go."))) => unreachable!(),
        () = until(|| mock.count() == 200) => {}
    }

    let mock = Mock::giving([says("Done.").after(Duration::from_millis(20))]).await;
    let model = mock.model(CHAT, "concurrency = 3");
    assert!(join_all((0..12).map(|_| ask(&model, "Go."))).await.iter().all(Result::is_ok));
    assert!(mock.most_at_once.load(SeqCst) <= 3);
}

#[tokio::test]
async fn an_outage_pauses_the_model_until_a_single_probe_is_answered() {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap(); // Not listening yet, so connections are refused.
    let model = model(CHAT, &format!("base_url = 'http://{}'", socket.local_addr().unwrap())).unwrap();
    for outcome in join_all((0..20).map(|_| ask(&model, "Go."))).await {
        assert!(matches!(outcome, Err(ModelError::Unavailable(why)) if why.contains("cannot be reached")));
    }

    let mock = Mock::on(socket.listen(64).unwrap(), |_| says("Done."));
    until(|| model.pause().is_none()).await;
    let outcomes = join_all((0..20).map(|_| ask(&model, "Go."))).await;
    assert_eq!((outcomes.iter().flatten().count(), mock.count()), (1, 1));
    assert!(join_all((0..20).map(|_| ask(&model, "Go."))).await.iter().all(Result::is_ok));
}

#[tokio::test]
async fn a_dropped_probe_passes_its_turn_on() {
    let mock = Mock::giving([error(401, "Who?"), says("Late.").after(FOR_EVER), says("Done.")]).await;
    let model = mock.model(CHAT, "concurrency = 1");
    ask(&model, "Go.").await.unwrap_err();
    until(|| model.pause().is_none()).await;
    tokio::select! {
        _ = ask(&model, "Go.") => unreachable!(),
        () = async { until(|| mock.count() == 2).await; assert!(model.pause().is_some()) } => {}
    }
    assert_eq!(ask(&model, "Go.").await.unwrap().reply.text, "Done.");
}

#[tokio::test]
async fn callers_in_the_queue_hear_of_a_pause_without_asking() {
    let mock = Mock::giving([error(402, "Pay")]).await;
    let model = mock.model(CHAT, "concurrency = 1");
    let outcomes = join_all((0..50).map(|_| ask(&model, "Go."))).await;
    assert!(outcomes.iter().all(|outcome| matches!(outcome, Err(ModelError::Unavailable(_)))));
    assert_eq!(mock.count(), 1);
}

#[tokio::test]
async fn a_poisonous_request_is_told_from_a_sick_server() {
    let faults = [error(500, "Oops"), error(403, "Blocked"), says("Late.").after(FOR_EVER)];
    let cases = faults.iter().flat_map(|fault| [(fault, "alone"), (fault, "among others"), (fault, "sick server")]);
    join_all(cases.map(async |(fault, case)| {
        let fault = fault.clone();
        let is_hit = move |request: &Request| case == "sick server" || request.body.contains("poison");
        let mock = Mock::start(move |request| if is_hit(request) { fault.clone() } else { says("Done.") }).await;
        let model = mock.model(CHAT, "timeout = '2s'");
        let others = async {
            loop {
                assert!(case != "among others" || ask(&model, "Go.").await.is_ok());
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
        };
        let error = tokio::select! { outcome = ask(&model, "poison") => outcome.unwrap_err(), never = others => never };
        assert_eq!(matches!(error, ModelError::Rejected(_)), case != "sick server", "{case}: {error}");
        assert_eq!(model.pause().is_some(), case == "sick server", "{case}: {error}");
    }))
    .await;
}

#[tokio::test]
async fn a_pause_and_its_end_are_logged_once_each() {
    let log = tempfile::NamedTempFile::new().unwrap();
    let subscriber = tracing_subscriber::fmt().with_writer(log.reopen().unwrap()).finish();
    tracing::subscriber::set_global_default(subscriber).unwrap();
    let is_paid = Arc::new(AtomicBool::new(false));
    let seen = is_paid.clone();
    let mock = Mock::start(move |_| if seen.load(SeqCst) { says("Done.") } else { error(402, "Pay") }).await;
    let settings = toml::from_str(&format!("provider = '{CHAT}'\nmodel = 'm'\nbase_url = '{}'", mock.url)).unwrap();
    let model = clerkd_models::Model::new("logged", &settings).unwrap();
    for pays in [false, false, true, true] {
        is_paid.store(pays, SeqCst);
        until(|| model.pause().is_none()).await;
        join_all((0..5).map(|_| ask(&model, "Go."))).await;
    }
    let log = std::fs::read_to_string(log.path()).unwrap();
    let lines: Vec<_> = log.lines().filter(|line| line.contains("logged")).collect();
    assert!(
        matches!(lines[..], [first, last] if first.contains("is paused") && last.contains("answers again")),
        "{log}"
    );
}
