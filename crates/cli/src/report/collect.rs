//! Reads what goes into a report. Whatever cannot be read is noted, and the rest goes on.

use std::collections::BTreeSet;

use rayward_client::escape;
use rayward_core::ray::{RayCall, RayReply};
use rayward_core::{Kind, Role, json};
use rayward_engine::collection;
use serde_json::Value;

use crate::dashboard::{Dashboard, decode};
use crate::snapshot::{Item, Snapshot, event_time};
use crate::{Client, gather};

/// Heads and troubled pods come first.
const PODS_WITH_LOGS: usize = 20;
const LOG_LINES: usize = 5000;
const DRIVER_LOG_BYTES: usize = 8 << 20;
const OPERATOR: &str = "app.kubernetes.io/component=kuberay-operator";

/// None of it is redacted yet.
#[derive(Default)]
pub struct Collected {
    pub objects: Vec<(Kind, Value)>,
    pub events: Vec<Value>,
    /// By file name.
    pub logs: Vec<(String, String)>,
    /// The values of the Secrets that the pods use, to be looked for in the rest.
    pub secrets: Vec<String>,
    pub missing: Vec<String>,
}

impl Collected {
    pub async fn read(client: &Client, snapshot: &Snapshot, root: &Item) -> Self {
        let objects = snapshot.items().map(|item| (item.kind(), item.json.clone())).collect();
        let mut collected = Self { objects, missing: snapshot.gaps.clone(), ..Self::default() };
        collected.add_services(client, snapshot).await;
        collected.add_events(client, snapshot, root).await;
        collected.add_pod_logs(client, snapshot).await;
        collected.add_driver_log(client, snapshot, root).await;
        collected.add_operator_log(client, root).await;
        collected.add_secrets(client).await;
        collected
    }

    async fn list(&mut self, client: &Client, what: &str, path: &str, query: &[(&str, &str)]) -> Vec<Value> {
        let outcome = client.list(path, query).await;
        outcome.map_err(|error| self.missing.push(format!("{what}: {error}"))).unwrap_or_default()
    }

    async fn add_services(&mut self, client: &Client, snapshot: &Snapshot) {
        let all = self.list(client, "Services", &collection(Kind::Service, Some(&client.namespace)), &[]).await;
        let services = all.into_iter().filter_map(|json| Item::new(Kind::Service, json));
        let is_ours = |service: &Item| snapshot.items().any(|owner| service.meta().is_owned_by(owner.meta()));
        self.objects.extend(services.filter(is_ours).map(|service| (Kind::Service, service.json)));
    }

    /// Includes the events of deleted clusters and pods, which can only be matched by name.
    async fn add_events(&mut self, client: &Client, snapshot: &Snapshot, root: &Item) {
        let mut clusters: Vec<&str> =
            snapshot.items().filter(|it| it.kind() == Kind::RayCluster).map(Item::name).collect();
        clusters.extend(json::items(&root.json, "/status/attempts").iter().map(|it| json::text(it, "/rayClusterName")));
        clusters.push(root.text("/status/rayClusterName"));
        let uids: BTreeSet<&str> = snapshot.items().map(|item| item.meta().uid.as_str()).collect();
        let is_ours = |event: &Value| {
            let name = json::text(event, "/involvedObject/name");
            let is_pod = |rest: &str| rest.starts_with("-head") || rest.starts_with('-') && rest.contains("-worker-");
            let is_of = |cluster: &&str| name.strip_prefix(cluster).is_some_and(|rest| rest.is_empty() || is_pod(rest));
            uids.contains(json::text(event, "/involvedObject/uid"))
                || clusters.iter().filter(|it| !it.is_empty()).any(is_of)
        };
        self.events = self.list(client, "events", &gather::events_path(client), &[]).await;
        self.events.retain(is_ours);
        self.events.sort_by_key(event_time);
    }

    async fn add_pod_logs(&mut self, client: &Client, snapshot: &Snapshot) {
        let mut pods: Vec<_> = snapshot.items().filter_map(|item| Some((item, item.ray_pod()?))).collect();
        pods.sort_by_key(|(_, pod)| (pod.role == Role::Worker, pod.is_up(), pod.telling_order()));
        if pods.len() > PODS_WITH_LOGS {
            self.missing.push(format!("the logs of {} more pods", pods.len() - PODS_WITH_LOGS));
        }
        for (pod, _) in pods.into_iter().take(PODS_WITH_LOGS) {
            let statuses = ["/status/initContainerStatuses", "/status/containerStatuses"];
            for status in statuses.into_iter().flat_map(|list| json::items(&pod.json, list)) {
                let container = json::text(status, "/name");
                let lives = [
                    (status["state"]["waiting"].is_null(), ""),
                    (status["lastState"]["terminated"].is_object(), ".previous"),
                ];
                for (_, suffix) in lives.into_iter().filter(|(has_run, _)| *has_run) {
                    let file = format!("{}/{container}{suffix}.log", pod.name());
                    let log = self.pod_log(client, &pod.json, container, !suffix.is_empty()).await;
                    self.logs.extend(log.map(|log| (file, log)));
                }
            }
        }
    }

    async fn pod_log(&mut self, client: &Client, pod: &Value, container: &str, previous: bool) -> Option<String> {
        let name = json::text(pod, "/metadata/name");
        let path = Client::path(Kind::Pod, json::text(pod, "/metadata/namespace"), name);
        let path = format!("{path}/log?container={}&tailLines={LOG_LINES}&previous={previous}", escape(container));
        let log = client.text(&path).await;
        log.map_err(|error| self.missing.push(format!("the log of {name}/{container}: {error}"))).ok()
    }

    async fn add_driver_log(&mut self, client: &Client, snapshot: &Snapshot, root: &Item) {
        let job = gather::newest_job(snapshot, root).unwrap_or(root);
        if job.text("/status/jobStatus").is_empty() {
            return;
        }
        let Some(dashboard) = Dashboard::of(client, snapshot, job).await else {
            let why = "its head is gone; see status.attempts and the submitter";
            return self.missing.push(format!("the driver's log: {why}"));
        };
        self.secrets.extend(dashboard.endpoint.token.as_ref().map(|token| token.expose().to_owned()));
        match dashboard.call(RayCall::LogTail { id: job.text("/status/jobId").into(), bytes: DRIVER_LOG_BYTES }).await {
            Ok(RayReply::Text(log)) => self.logs.push(("driver.log".into(), log)),
            Ok(_) => {}
            Err(error) => self.missing.push(format!("the driver's log: {error}")),
        }
    }

    /// Only its lines about this resource: the rest is other people's business.
    async fn add_operator_log(&mut self, client: &Client, root: &Item) {
        let all = collection(Kind::Pod, None);
        let pods = self.list(client, "the operator's log", &all, &[("labelSelector", OPERATOR)]).await;
        let is_word = |it: char| it.is_ascii_alphanumeric() || it == '-';
        let names: Vec<String> =
            self.objects.iter().map(|(_, it)| json::text(it, "/metadata/name").to_owned()).collect();
        let is_about = |line: &&str| {
            let words = || line.split(|it| !is_word(it));
            words().any(|it| it == root.meta().namespace) && words().any(|it| names.iter().any(|name| name == it))
        };
        for pod in pods {
            let log = self.pod_log(client, &pod, json::text(&pod, "/spec/containers/0/name"), false).await;
            let lines: String = log.unwrap_or_default().split_inclusive('\n').filter(is_about).collect();
            let file = format!("operator/{}.log", json::text(&pod, "/metadata/name"));
            self.logs.extend((!lines.is_empty()).then_some((file, lines)));
        }
    }

    async fn add_secrets(&mut self, client: &Client) {
        let mut names = BTreeSet::new();
        self.objects.iter().for_each(|(_, object)| find_secret_names("", object, &mut names));
        for name in names {
            match client.get(&Client::path(Kind::Secret, &client.namespace, &name)).await {
                Ok(secret) => {
                    let values = secret.iter().filter_map(|it| it["data"].as_object()).flat_map(|data| data.values());
                    self.secrets.extend(values.filter_map(decode));
                }
                Err(_) => {
                    self.missing.push(format!("Secret {name} cannot be read, so logs were not searched for its values"))
                }
            }
        }
    }
}

fn find_secret_names(key: &str, value: &Value, names: &mut BTreeSet<String>) {
    match value {
        Value::String(name) if key == "secretName" && !name.is_empty() => _ = names.insert(name.clone()),
        Value::Array(items) => items.iter().for_each(|item| find_secret_names(key, item, names)),
        Value::Object(fields) => {
            let name = value["name"].as_str().filter(|_| matches!(key, "secretKeyRef" | "secretRef" | "secret"));
            names.extend(name.filter(|name| !name.is_empty()).map(str::to_owned));
            fields.iter().for_each(|(key, field)| find_secret_names(key, field, names));
        }
        _ => {}
    }
}
