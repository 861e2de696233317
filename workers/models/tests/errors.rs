//! Each class of error reaches whoever has to act on it, and without the key.

use std::time::Duration;

use clerkd_models::ModelError;
use futures_util::future::join_all;
use serde_json::json;

use crate::mock::*;

/// The error of a server that always gives `response`, whether it paused the model, and the number of requests.
async fn outcome(response: Sent) -> (ModelError, bool, usize) {
    let mock = Mock::giving([response]).await;
    let model = mock.model(CHAT, "");
    (ask(&model, "Go.").await.unwrap_err(), model.pause().is_some(), mock.count())
}

#[tokio::test]
async fn an_empty_account_or_a_wrong_set_up_pauses_the_model() {
    let spent = json!({"type": "error", "error": {"details": {"error_code": "enforced_spend_limit_reached"}}});
    let daily =
        json!([{"error": {"details": [{"violations": [{"quotaId": "RequestsPerDay"}]}, {"retryDelay": "1s"}]}}]);
    for (response, next_step) in [
        (status(429, json!({"error": {"type": "insufficient_quota"}})), "add credit"),
        (status(429, json!({"error": {"code": "project_spend_limit_exceeded"}})), "add credit"),
        (status(429, spent), "add credit"),
        (status(429, daily), "add credit"),
        (status(429, json!({"error": "Your team has used all available credits"})), "add credit"),
        (error(400, "You have reached your API usage limits"), "add credit"),
        (error(402, "Pay"), "add credit"),
        (error(401, "Who?"), "check the key"),
        (error(403, "No"), "check the key"),
        (status(400, json!({"error": {"details": [{"reason": "API_KEY_INVALID"}]}})), "check the key"),
        (error(404, "No such model"), "check `model`"),
        (error(500, "tools param requires --jinja flag"), "tool calling"),
        (error(400, "reasoning.effort is not supported"), "check `effort`"),
        (error(429, "Tomorrow").header("retry-after", "86400"), "rate limit"),
        (error(503, "Maintenance").header("retry-after", "600"), "status"),
    ] {
        let (error, is_paused, requests) = outcome(response).await;
        assert!(
            matches!(&error, ModelError::Unavailable(why) if why.contains("\"main\"") && why.contains(next_step)),
            "{error:?}"
        );
        assert!(is_paused && requests <= 2, "{error}");
    }
}

#[tokio::test]
async fn a_conversation_that_does_not_fit_is_too_long() {
    for response in [
        status(400, json!({"error": {"code": "context_length_exceeded"}})),
        error(400, "prompt is too long: 9 tokens > 8 maximum"),
        error(400, "The input token count exceeds the maximum number of tokens allowed"),
        error(400, "the request exceeds the available context size"),
        error(429, "Request too large for m-1"),
        status(413, "<html>"),
    ] {
        assert!(matches!(outcome(response).await, (ModelError::TooLong(_), false, 1)));
    }
}

#[tokio::test]
async fn a_bad_request_fails_its_workload_alone() {
    let failed =
        json!({"instructions": "Mind the effort.", "error": {"code": "invalid_image", "message": "Bad image"}});
    for response in [error(400, "Bad"), status(400, json!({"error": {"code": "content_filter"}})), status(200, failed)]
    {
        assert!(matches!(outcome(response).await, (ModelError::Rejected(_), false, 1)));
    }
}

#[tokio::test]
async fn passing_faults_are_tried_again() {
    let faults = [408, 409, 429, 500, 502, 503, 529].map(|code| error(code, "Not now")).into_iter().chain([
        error(400, "Again").header("x-should-retry", "true"),
        status(200, json!({"error": {"code": 502, "message": "Upstream"}})),
        status(200, "{\"choices\": [{\"mess"),
        error(429, "You exceeded your quota per minute; check your plan and billing"),
    ]);
    join_all(faults.map(async |fault| {
        let mock = Mock::giving([fault, says("Done.")]).await;
        assert_eq!(ask(&mock.model(CHAT, ""), "Go.").await.unwrap().reply.text, "Done.");
        assert_eq!(mock.count(), 2);
    }))
    .await;
}

#[tokio::test]
async fn every_way_of_naming_a_wait_is_obeyed() {
    let date = (chrono::Utc::now() + Duration::from_secs(3)).format("%a, %d %b %Y %T GMT").to_string();
    let refusals = [
        error(429, "Slow").header("retry-after", "1"),
        error(429, "Slow").header("retry-after-ms", "1000").header("retry-after", "86400"),
        error(429, "Slow").header("retry-after", &date),
        error(503, "Busy").header("retry-after", "1"),
        status(429, json!({"error": {"status": "RESOURCE_EXHAUSTED", "details": [{"retryDelay": "1.05s"}]}})),
    ];
    join_all(refusals.map(async |refusal| {
        let mock = Mock::giving([refusal, says("Done.")]).await;
        ask(&mock.model(CHAT, ""), "Go.").await.unwrap();
        assert!(mock.requests()[1].at - mock.requests()[0].at >= Duration::from_secs(1));
    }))
    .await;
}

#[tokio::test]
async fn a_key_that_the_provider_echoes_is_hidden() {
    let at_the_cut = format!("{}{KEY}", "x".repeat(465));
    for response in [error(401, &format!("Bad key {KEY}")), status(400, at_the_cut), status(200, json!({"error": KEY}))]
    {
        let mock = Mock::giving([response]).await;
        let error = mock.model(CHAT, "").check().await.unwrap_err().to_string();
        assert!(error.contains("<hidden>") && !error.contains(&KEY[..5]), "{error}");
    }
}

#[tokio::test]
async fn a_redirect_is_not_followed() {
    let elsewhere = Mock::giving([says("Done.")]).await;
    let (error, ..) = outcome(status(307, "").header("location", &elsewhere.url)).await;
    assert!(error.to_string().contains("redirects are not followed"));
    assert_eq!(elsewhere.count(), 0);
}

#[tokio::test]
async fn an_endless_reply_is_cut_off() {
    let (error, ..) = outcome(status(200, " ".repeat(17 << 20))).await;
    assert!(error.to_string().contains("larger than 16 MiB"));
}
