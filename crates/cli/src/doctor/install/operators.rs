//! Finds the Deployments of KubeRay and of Rayward, and reads their settings as `rayward run` would.

use std::collections::BTreeMap;

use rayward_core::json;
use serde_json::Value;

use crate::doctor::report::{Report, Subject};
use crate::doctor::source::{Source, Unread, escape};
use crate::launch::{Launch, Resolver, Settings};

pub const TOPIC: &str = "Operators";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Product {
    Rayward,
    KubeRay,
}

#[derive(Clone, Debug)]
pub struct Operator {
    pub product: Product,
    pub deployment: Subject,
    pub account: Subject,
    pub is_running: bool,
    pub launch: Launch,
    /// Or why Rayward would not start with them.
    pub settings: Result<Settings, String>,
}

/// `named` is taken for an operator whatever it looks like.
pub async fn find(
    source: &impl Source,
    scope: &[String],
    named: Option<&Subject>,
    resolve: Resolver<'_>,
    report: &mut Report,
) -> Vec<Operator> {
    let wanted = |deployment: &Value| product(deployment).is_some() || named == Some(&subject(deployment));
    let deployments = match source.list("/apis/apps/v1/deployments", wanted).await {
        Ok(all) => all,
        Err(why) => {
            report.could_not(TOPIC, format!("cannot list the Deployments of all namespaces: {why}"));
            let mut namespaces: Vec<&String> = scope.iter().chain(named.map(|it| &it.namespace)).collect();
            namespaces.dedup();
            let mut near = Vec::new();
            for namespace in namespaces {
                let path = format!("/apis/apps/v1/namespaces/{}/deployments", escape(namespace));
                near.extend(source.list(&path, wanted).await.unwrap_or_default());
            }
            near
        }
    };
    let mut operators = Vec::new();
    for deployment in &deployments {
        let mut launch = launch(deployment);
        match files(source, deployment, &launch).await {
            Ok(files) => launch.files = Some(files),
            Err(why) => {
                report.could_not(TOPIC, format!("the configuration file of {}: {why}", subject(deployment)));
                continue;
            }
        }
        if takes_unread_variables(deployment) {
            let message = "takes variables from a ConfigMap or a Secret, which were not read";
            report.did(TOPIC, format!("{} {message}", subject(deployment)));
        }
        operators.push(Operator::new(deployment, launch, resolve));
    }
    operators
}

impl Operator {
    pub fn new(deployment: &Value, launch: Launch, resolve: Resolver) -> Self {
        let subject = subject(deployment);
        let account =
            Some(json::text(deployment, "/spec/template/spec/serviceAccountName")).filter(|it| !it.is_empty());
        Self {
            product: product(deployment).unwrap_or(Product::KubeRay),
            account: Subject::new("ServiceAccount", &subject.namespace, account.unwrap_or("default")),
            deployment: subject,
            is_running: deployment["spec"]["replicas"] != 0 || deployment["status"]["replicas"].as_u64() > Some(0),
            settings: resolve(&launch).map_err(|error| format!("{error:#}")),
            launch,
        }
    }

    /// Empty for all, which is also assumed where the settings cannot be read.
    pub fn namespaces(&self) -> &[String] {
        self.settings.as_ref().map_or(&[], |settings| &settings.namespaces)
    }

    /// Its Lease's namespace and name.
    pub fn lease(&self) -> Option<(&str, &str)> {
        let election = self.settings.as_ref().ok()?.election.as_ref()?;
        Some((election.namespace.as_ref().unwrap_or(&self.deployment.namespace), &election.lease))
    }

    pub fn title(&self) -> String {
        format!("{:?} ({})", self.product, self.deployment)
    }
}

/// The namespaces that two lists share, each being empty for all. `None` if there is none.
pub fn overlap(one: &[String], other: &[String]) -> Option<Vec<String>> {
    match (one, other) {
        ([], only) | (only, []) => Some(only.to_vec()),
        _ => Some(one.iter().filter(|it| other.contains(it)).cloned().collect::<Vec<_>>()).filter(|it| !it.is_empty()),
    }
}

fn subject(deployment: &Value) -> Subject {
    Subject::new("Deployment", json::text(deployment, "/metadata/namespace"), json::text(deployment, "/metadata/name"))
}

fn containers(deployment: &Value) -> &[Value] {
    json::items(deployment, "/spec/template/spec/containers")
}

/// Prefer the image to the labels: after `helm upgrade` or `kubectl set image` the labels are still KubeRay's.
fn product(deployment: &Value) -> Option<Product> {
    let labels = [&deployment["metadata"]["labels"], &deployment["spec"]["template"]["metadata"]["labels"]];
    let has = |key: &str, value: &str| labels.iter().any(|labels| labels[format!("app.kubernetes.io/{key}")] == value);
    let by_label = match () {
        () if has("part-of", "rayward") => Some(Product::Rayward),
        () => has("component", "kuberay-operator").then_some(Product::KubeRay),
    };
    containers(deployment).iter().find_map(by_image).or(by_label)
}

fn by_image(container: &Value) -> Option<Product> {
    let image = json::text(container, "/image").split('@').next()?;
    let (folder, name) = image.rsplit_once('/').unwrap_or(("", image));
    match (folder.rsplit('/').next()?, name.split(':').next()?) {
        (_, "rayward") | ("rayward", "operator") => Some(Product::Rayward),
        (_, "kuberay-operator") | ("kuberay", "operator") => Some(Product::KubeRay),
        _ => None,
    }
}

fn main_container(deployment: &Value) -> &Value {
    let all = containers(deployment);
    let is_named = |container: &&Value| container["name"] == "kuberay-operator";
    all.iter().find(|it| by_image(it).is_some()).or(all.iter().find(is_named)).or(all.first()).unwrap_or(&Value::Null)
}

pub fn launch(deployment: &Value) -> Launch {
    let container = main_container(deployment);
    let variables = json::items(container, "/env").iter().filter_map(|variable| {
        let is_namespace = variable["valueFrom"]["fieldRef"]["fieldPath"] == "metadata.namespace";
        let value = if is_namespace { &deployment["metadata"]["namespace"] } else { &variable["value"] };
        Some((variable["name"].as_str()?.to_owned(), value.as_str()?.to_owned()))
    });
    let environment: BTreeMap<String, String> = variables.collect();
    let expand = |word: &str| {
        environment.iter().fold(word.to_owned(), |word, (name, value)| word.replace(&format!("$({name})"), value))
    };
    let words = json::items(container, "/command").iter().skip(1).chain(json::items(container, "/args"));
    Launch { arguments: words.filter_map(Value::as_str).map(expand).collect(), environment, files: None }
}

fn takes_unread_variables(deployment: &Value) -> bool {
    let container = main_container(deployment);
    let is_unread = |it: &Value| ["configMapKeyRef", "secretKeyRef"].iter().any(|key| !it["valueFrom"][key].is_null());
    !json::items(container, "/envFrom").is_empty() || json::items(container, "/env").iter().any(is_unread)
}

/// The files of the ConfigMaps whose mounts an argument names.
async fn files(source: &impl Source, deployment: &Value, launch: &Launch) -> Result<BTreeMap<String, String>, Unread> {
    let (mut files, namespace) = (BTreeMap::new(), json::text(deployment, "/metadata/namespace"));
    for mount in json::items(main_container(deployment), "/volumeMounts") {
        let place = json::text(mount, "/mountPath").trim_end_matches('/');
        let volume =
            json::items(deployment, "/spec/template/spec/volumes").iter().find(|it| it["name"] == mount["name"]);
        let is_named = launch.arguments.iter().any(|argument| argument.contains(place));
        let Some(map) = volume.and_then(|volume| volume.get("configMap")).filter(|_| is_named) else { continue };
        let path = format!("/api/v1/namespaces/{}/configmaps/{}", escape(namespace), escape(json::text(map, "/name")));
        for (key, text) in source.read(&path).await?["data"].as_object().into_iter().flatten() {
            let renamed = json::items(map, "/items").iter().find(|item| item["key"] == **key);
            let name = renamed.map_or(key.as_str(), |item| json::text(item, "/path"));
            let path = if mount["subPath"] == name { place.to_owned() } else { format!("{place}/{name}") };
            files.insert(path, text.as_str().unwrap_or_default().to_owned());
        }
    }
    Ok(files)
}
