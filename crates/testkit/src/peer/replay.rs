//! Puts a recording into this test's namespace, as if it had just been made there.

use std::fs;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{KINDS, SCRIPT, SUBMITTER, file};
use crate::api::{Kind, must};
use crate::json::Json;
use crate::ray::DashboardClient;
use crate::test::Test;

/// Submits unless Ray has the job, and follows it.
const SUBMITTER_SCRIPT: &str = r#"
at="--address http://${RAY_DASHBOARD_ADDRESS:-127.0.0.1:8265}" id=$RAY_JOB_SUBMISSION_ID
until ray job status $at $id || ray job submit $at --no-wait --submission-id $id -- true; do sleep 1; done
ray job logs $at --follow $id
"#;
const TIME_LENGTH: usize = "2026-01-01T00:00:00Z".len();

impl Test {
    /// Returns once every object exists and Ray is in its recorded state.
    pub fn replay(&self, recording: &str) {
        let text = fs::read_to_string(file(recording)).unwrap_or_else(|error| panic!("no {recording}: {error}"));
        let (header, text) = text.split_once('\n').expect("a recording has a header");
        let header = parse(header);
        let text = shift(text, Timestamp::now().as_second() - header.time("/time").as_second());
        let text = text.replace(header.text("/namespace"), &self.namespace);
        let of_kind = |kind| text.lines().filter(move |line| parse(line)["kind"] == kind);

        let mut uids = Vec::new();
        let renamed = |line: &str, uids: &[(String, String)]| {
            parse(&uids.iter().fold(line.to_owned(), |line, (old, new)| line.replace(old, new)))
        };
        let objects = || KINDS.into_iter().flat_map(|kind| of_kind(kind.name).map(move |line| (kind, line)));
        for (kind, line) in objects() {
            let mut object = renamed(line, &uids);
            let old = object.uid().to_owned();
            object["apiVersion"] = kind.api_version.into();
            install_submitter(&mut object);
            uids.push((old, must(self.api.post(&kind.collection(&self.namespace), &object)).uid().to_owned()));
        }
        for (kind, line) in objects() {
            self.finish(kind, renamed(line, &uids));
        }
        for serve in of_kind("Serve").map(parse) {
            let reply = self.dashboard_for(&serve).call("PUT", "/api/serve/applications/", &serve["config"]);
            assert_eq!(reply.expect("the dashboard answers").code, 200);
        }
        for driver in of_kind("Driver").map(parse) {
            // Its submitter may have been first.
            self.dashboard_for(&driver)
                .post("/api/jobs/", &json!({"entrypoint": "true", "submission_id": driver["id"]}));
            if let Some(code) = driver["exit"].as_i64() {
                self.driver_with_id(driver.text("/id")).exit(code.try_into().expect("an exit code"));
            }
        }
    }

    /// Sets what a create cannot.
    fn finish(&self, kind: Kind, mut object: Value) {
        let resource = self.resource(kind, object.name());
        let generation = object.number("/metadata/generation");
        if let Some(status) = object.get_mut("status") {
            restart_generations(status, generation);
            resource.merge_status(status.take());
        }
        if object.is_terminating() {
            resource.delete();
        }
    }

    fn dashboard_for(&self, line: &Value) -> DashboardClient {
        let dashboard = self.resource(Kind::RAY_CLUSTER, line.text("/cluster")).dashboard();
        self.until("the dashboard answers", || dashboard.call("GET", "/api/version", &Value::Null).is_ok());
        dashboard
    }
}

fn parse(line: &str) -> Value {
    serde_json::from_str(line).expect("each line of a recording is JSON")
}

/// Moves every time in the text.
fn shift(text: &str, seconds: i64) -> String {
    let pieces = text.split_inclusive('Z').map(|piece| {
        let split = piece.split_at_checked(piece.len().saturating_sub(TIME_LENGTH));
        let moved = split.and_then(|(before, time)| {
            let time = Timestamp::from_second(time.parse::<Timestamp>().ok()?.as_second() + seconds).ok()?;
            Some(format!("{before}{time}"))
        });
        moved.unwrap_or_else(|| piece.to_owned())
    });
    pieces.collect()
}

/// A new object's generation is 1, whatever the recorded one's was.
fn restart_generations(status: &mut Value, recorded: i64) {
    if let Some(observed) = status.get_mut("observedGeneration") {
        *observed = i64::from(*observed == recorded).into();
    }
    let conditions = status.get_mut("conditions").and_then(Value::as_array_mut);
    conditions.into_iter().flatten().for_each(|condition| restart_generations(condition, recorded));
}

fn install_submitter(value: &mut Value) {
    if value.text("/name") == SUBMITTER && value.text("/args/0") == SCRIPT {
        value["args"][0] = SUBMITTER_SCRIPT.into();
    }
    match value {
        Value::Object(fields) => fields.values_mut().for_each(install_submitter),
        Value::Array(items) => items.iter_mut().for_each(install_submitter),
        _ => {}
    }
}
