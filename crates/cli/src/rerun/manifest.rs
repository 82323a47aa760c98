//! The RayJob that runs another again.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use rayward_api::yaml;
use rayward_core::history::Record;
use rayward_core::{Kind, json, keys};
use rayward_history::redact::MASK;
use serde_json::{Value, json};

use crate::Format;
use crate::snapshot::Item;

/// Leaves room for the suffix within the 47 characters that a job's name may have.
const LONGEST_STEM: usize = 40;
/// What tools and the operator wrote about the old job, and what would end or hold the new one.
const LEFT_BEHIND: [&str; 11] = [
    keys::STATE_PREFIX,
    keys::STOP,
    keys::USER,
    keys::CRON_JOB,
    keys::CRON_TICK,
    "rayward/paused",
    "rayward/adopt",
    "kubectl.kubernetes.io/",
    "velero.io/",
    "argocd.argoproj.io/",
    "app.kubernetes.io/instance",
];

pub struct Again {
    job: Value,
    name: String,
    is_redacted: bool,
}

impl Again {
    pub fn of_job(job: &Item) -> Result<Self> {
        Self::new(&job.json, job.name(), false)
    }

    pub fn of_record(record: &Record) -> Result<Self> {
        Self::new(&record.manifest, &record.run.name, true)
    }

    fn new(old: &Value, name: &str, is_redacted: bool) -> Result<Self> {
        if old["spec"]["submissionMode"] == "InteractiveMode" {
            bail!("{name} was in InteractiveMode, so its RayJob does not have its code; submit it as you did then");
        }
        let kept = |map: &str| {
            let entries = json::fields(&old["metadata"][map]);
            let entries = entries.filter(|(key, _)| !LEFT_BEHIND.iter().any(|prefix| key.starts_with(prefix)));
            Value::from_iter(entries.map(|(key, value)| (key, value.clone())))
        };
        let metadata = json!({"labels": kept("labels"), "annotations": kept("annotations")});
        let mut job = json!({"apiVersion": Kind::RayJob.api().version, "kind": "RayJob", "metadata": metadata, "spec": old["spec"]});
        // Ray runs an id only once. Kueue suspends the job again by itself.
        json::remove(&mut job, &["spec"], &["jobId", "suspend"]);
        Ok(Self { job, name: name.to_owned(), is_redacted })
    }

    /// The values that are redacted, by the names to ask for, with what is left of each.
    pub fn blanks(&self) -> BTreeMap<String, String> {
        let mut blanks = BTreeMap::new();
        self.visit(&mut self.job.clone(), &mut |name, text| _ = blanks.insert(name.to_owned(), text.clone()));
        blanks
    }

    pub fn manifest(&self, name: Option<&str>, values: &BTreeMap<String, String>) -> Result<Value> {
        let (mut job, mut lacking) = (self.job.clone(), None);
        self.visit(&mut job, &mut |name, text| match values.get(name).filter(|value| !value.contains(MASK)) {
            Some(value) => text.clone_from(value),
            None => lacking = Some(name.to_owned()),
        });
        if let Some(name) = lacking {
            bail!("{name} is redacted in the history, and needs its real value");
        }
        let stem = self.name[..self.name.floor_char_boundary(LONGEST_STEM)].trim_end_matches(['-', '.']);
        match name {
            Some(name) => job["metadata"]["name"] = name.into(),
            None => job["metadata"]["generateName"] = format!("{stem}-").into(),
        }
        Ok(job)
    }

    fn visit(&self, job: &mut Value, each: &mut dyn FnMut(&str, &mut String)) {
        if self.is_redacted {
            visit(job, "", &mut Vec::new(), each);
        }
    }
}

/// A variable goes by its name, and anything else by its path. Variables of one name may have had different values, so
/// each further one is numbered.
fn visit(value: &mut Value, path: &str, names: &mut Vec<String>, each: &mut dyn FnMut(&str, &mut String)) {
    match value {
        Value::String(text) if text.contains(MASK) => {
            let document = yaml::to_json(text).ok().filter(|it| it.is_object() && path == "spec.runtimeEnvYAML");
            let Some(mut document) = document else {
                let count = names.iter().filter(|name| *name == path).count();
                names.push(path.to_owned());
                return each(&if count == 0 { path.to_owned() } else { format!("{path}#{}", count + 1) }, text);
            };
            visit(&mut document, path, names, each);
            *text = Format::Yaml.render(&document).unwrap_or_else(|_| document.to_string());
        }
        Value::Array(items) => {
            items.iter_mut().enumerate().for_each(|(at, it)| visit(it, &format!("{path}.{at}"), names, each))
        }
        Value::Object(fields) => {
            let variable = fields.get("name").and_then(Value::as_str).map(str::to_owned);
            for (key, field) in fields {
                let path = match &variable {
                    Some(name) if key == "value" => name.clone(),
                    _ if path.is_empty() || path.ends_with(".env_vars") => key.clone(),
                    _ => format!("{path}.{key}"),
                };
                visit(field, &path, names, each);
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use rayward_history::redact::Redactor;

    use super::*;

    #[test]
    fn every_redacted_value_is_asked_for_and_no_placeholder_is_submitted() {
        let env = |value| json!([{"name": "KEY", "value": value}]);
        let spec = json!({
            "entrypoint": "python a.py --password hush01",
            "runtimeEnvYAML": "env_vars:\n  HF_TOKEN: hush02\n",
            "rayClusterSpec": {"head": {"env": env("hush03")}, "worker": {"env": env("hush04")}},
        });
        let mut old =
            json!({"metadata": {"annotations": {keys::STOP: "true", "rayward/retention": "1h"}}, "spec": spec});
        old["spec"]["jobId"] = "fixed".into();
        let again = Again::new(&Redactor::default().object(old), "train", true).unwrap();
        assert_eq!(Vec::from_iter(again.blanks().into_keys()), ["HF_TOKEN", "KEY", "KEY#2", "spec.entrypoint"]);

        let given = [
            ("HF_TOKEN", "hush02"),
            ("KEY", "hush03"),
            ("KEY#2", "hush04"),
            ("spec.entrypoint", "python a.py --password hush01"),
        ];
        let mut values = BTreeMap::from(given.map(|(name, value)| (name.to_owned(), value.to_owned())));
        let job = again.manifest(None, &values).unwrap();
        assert_eq!((&job["spec"], &job["metadata"]["annotations"]), (&spec, &json!({"rayward/retention": "1h"})));

        values.insert("KEY".into(), MASK.into());
        assert!(again.manifest(None, &values).unwrap_err().to_string().contains("KEY is redacted"));
    }
}
