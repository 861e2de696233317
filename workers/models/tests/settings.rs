//! Settings, addresses and Entra tokens.

use clerkd_models::{ModelError, ModelSettings};
use futures_util::future::join_all;
use serde_json::json;

use crate::mock::*;

const ENTRA: &str = "client_id = 'app', client_secret = 'entra-secret'";

#[test]
fn wrong_settings_are_named() {
    let entra = |url| format!("entra = {{ token_url = '{url}', {ENTRA} }}");
    for (provider, settings, problem) in [
        (CHAT, "", "set `base_url`"),
        ("azure", "api_key = 'k'", "set `base_url`"),
        ("openai", "", "set `api_key`"),
        ("openai", "api_key = \"a\\nb\"", "control characters"),
        ("openai", "api_key = 'k'\ntimeout = '0s'", "`timeout`"),
        ("openai", "api_key = 'k'\nconcurrency = 0", "nonzero"),
        ("openai", "api_key = 'k'\nprices = { input = -1, output = 1 }", "negative"),
        ("openai", "apikey = 'k'", "unknown field"),
        ("claude", "", "anthropic"),
        (CHAT, "base_url = 'localhost:8080'", "https://"),
        (CHAT, "base_url = 'https://me:pw@models.invalid'", "password"),
        ("azure", &format!("base_url = 'https://models.invalid'\n{}", entra("http://login.invalid")), "https"),
        ("azure", &format!("base_url = 'http://models.invalid'\n{}", entra("https://login.invalid")), "https"),
    ] {
        let error = model(provider, settings).err().unwrap();
        assert!(error.contains(problem), "{error}");
    }
}

#[tokio::test]
async fn an_empty_key_stops_the_requests_and_not_the_start() {
    let error = model("openai", "api_key = ' '").unwrap().check().await.unwrap_err();
    assert!(matches!(&error, ModelError::Unavailable(why) if why.contains("its key is empty")), "{error}");
}

#[test]
fn debug_shows_no_secret() {
    let text = format!("provider = 'azure'\nmodel = 'm'\napi_key = '{KEY}'\nentra = {{ token_url = 'u', {ENTRA} }}");
    let shown = format!("{:?}", toml::from_str::<ModelSettings>(&text).unwrap());
    assert!(shown.contains("app") && !shown.contains(KEY) && !shown.contains("entra-secret"));
}

#[tokio::test]
async fn a_base_url_is_taken_however_it_was_pasted() {
    let mock = Mock::giving([says("Done.")]).await;
    for (given, used) in [
        ("/", "/v1/chat/completions"),
        ("/api/v2/", "/api/v2/chat/completions"),
        ("/v1/chat/completions", "/v1/chat/completions"),
        ("/chat/completions", "/chat/completions"),
        ("/d/m?api-version=1&code=hush", "/d/m/chat/completions?api-version=1&code=hush"),
    ] {
        let said = model(CHAT, &format!("base_url = '{}{given}'", mock.url)).unwrap().check().await.unwrap();
        assert_eq!(mock.requests().pop().unwrap().uri, used);
        assert!(!said.contains("hush"));
    }
}

async fn entra(lifetime: u32) -> Mock {
    Mock::start(move |request| {
        assert!(request.body.contains("grant_type=client_credentials&client_id=app&client_secret=entra-secret&scope="));
        status(200, json!({"access_token": format!("token-{}", request.number), "expires_in": lifetime}))
    })
    .await
}

fn azure(server: &Mock, entra: &Mock) -> clerkd_models::Model {
    model("azure", &format!("base_url = '{}'\nentra = {{ token_url = '{}', {ENTRA} }}", server.url, entra.url)).unwrap()
}

#[tokio::test]
async fn callers_share_an_entra_token_until_it_runs_out() {
    let server = Mock::giving([status(200, sample("openai"))]).await;
    for (lifetime, tokens) in [(3600, 1), (0, 5)] {
        let entra = entra(lifetime).await;
        let model = azure(&server, &entra);
        assert!(join_all((0..5).map(|_| ask(&model, "Go."))).await.iter().all(Result::is_ok));
        assert_eq!(entra.count(), tokens);
    }
    assert_eq!(server.requests()[4].headers["authorization"], "Bearer token-0");
}

#[tokio::test]
async fn a_revoked_entra_token_is_replaced() {
    let is_revoked = |request: &Request| request.headers["authorization"] == "Bearer token-0";
    let server =
        Mock::start(move |it| if is_revoked(it) { error(401, "Gone") } else { status(200, sample("openai")) }).await;
    assert!(ask(&azure(&server, &entra(3600).await), "Go.").await.is_ok());
}

#[tokio::test]
async fn entra_s_failures_pause_the_model_and_show_no_secret() {
    let server = Mock::giving([error(401, "Bad token-1")]).await;
    let refusing =
        Mock::giving([status(400, json!({"error_description": "AADSTS7000215: entra-secret is wrong"}))]).await;
    for (entra, said) in [(refusing, "AADSTS7000215: <hidden>"), (entra(3600).await, "Bad <hidden>")] {
        let error = ask(&azure(&server, &entra), "Go.").await.unwrap_err();
        assert!(matches!(&error, ModelError::Unavailable(why) if why.contains(said)), "{error}");
    }
}
