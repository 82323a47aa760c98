mod api;
mod certificates;
mod proxies;
mod servers;

use kube::config::Kubeconfig;
use serde_json::{Value, json};

use crate::{Api, Config, JSON, config};

fn kubeconfig(cluster: Value, user: Value) -> Kubeconfig {
    let other = json!({"server": "https://127.0.0.1:1", "proxy-url": "ftp://of-another-cluster"});
    let file = json!({
        "current-context": "test",
        "clusters": [{"name": "other", "cluster": other}, {"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": user}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
    });
    Kubeconfig::from_yaml(&file.to_string()).unwrap()
}

/// `environment` is such as `A=1 B=2`.
async fn load(cluster: Value, environment: &str) -> Result<Config, String> {
    let (kube, proxy_url) = config::select(kubeconfig(cluster, json!({"token": "t0k"})), None).await.unwrap();
    let variable =
        |name: &str| environment.split(' ').find_map(|it| it.strip_prefix(&format!("{name}=")).map(Into::into));
    Config::new(kube, proxy_url.as_deref(), &variable).map_err(|error| format!("{error:#}"))
}

/// The head of a request, as the server received it.
async fn get(cluster: Value, environment: &str) -> Result<String, String> {
    let api = Api::new(&load(cluster, environment).await?).map_err(|error| format!("{error:#}"))?;
    api.get("/version", JSON).await.map(|(code, body)| format!("{code} {body}"))
}

#[track_caller]
fn assert_refused(outcome: Result<String, String>, words: &str) {
    assert!(outcome.as_ref().is_err_and(|why| why.contains(words)), "expected {words:?} in {outcome:?}");
}
