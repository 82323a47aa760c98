//! The dashboard's replies. An end-to-end test compares them with real Ray's.

use http::{HeaderMap, Request};
use serde_json::{Value, json};

use super::World;
use super::driver::Run;
use crate::manifest::ray_version;

#[derive(Debug)]
pub struct Reply {
    pub code: u16,
    pub body: String,
}

impl Reply {
    /// The body as JSON, or null if it is plain text.
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_default()
    }

    pub(super) fn new(code: u16, body: impl ToString) -> Self {
        Self { code, body: body.to_string() }
    }

    fn traceback(code: u16, error: &str) -> Self {
        Self::new(code, format!("Traceback (most recent call last):\n{error}\n"))
    }
}

impl World {
    pub(super) fn answer(&mut self, session: usize, request: &Request<Vec<u8>>) -> Reply {
        self.requests += 1;
        let steps: Vec<_> = request.uri().path().split('/').skip(1).collect();
        if steps == ["api", "gcs_healthz"] {
            return Reply::new(200, "success");
        }
        if steps == ["-", "healthz"] {
            return self.proxy_health(session);
        }
        if let Some(refusal) = self.check_token(session, request.headers()) {
            return refusal;
        }
        match (request.method().as_str(), steps.as_slice()) {
            ("GET", ["api", "version"]) => {
                let name = &self.sessions[session].name;
                let commit = "0".repeat(40);
                Reply::new(
                    200,
                    json!({"version": "4", "ray_version": ray_version(), "ray_commit": commit, "session_name": name}),
                )
            }
            // A stand-in's driver is a job that never connects to Ray.
            ("GET", ["api", "component_activities"]) => Reply::new(200, json!({"driver": {"is_active": "INACTIVE"}})),
            ("POST", ["api", "jobs", ""]) => self.submit(session, request.body()),
            ("GET", ["api", "jobs", ""]) => Reply::new(
                200,
                self.runs.iter().filter(|run| run.session == session).map(Run::details).collect::<Value>(),
            ),
            ("GET", ["api", "jobs", id]) => self.with_run(session, id, |run| run.details()),
            ("GET", ["api", "jobs", id, "logs"]) => {
                self.logs.loaded_whole += 1;
                self.with_run(session, id, |run| json!({"logs": run.log}))
            }
            ("GET", ["api", "v0", "logs", "file"]) => self.log_file(session, request.uri().query().unwrap_or_default()),
            ("GET", ["api", "cluster_status"]) => self.cluster_status(session),
            ("GET", ["api", "v0", what @ ("nodes" | "actors" | "placement_groups" | "tasks" | "runtime_envs")]) => {
                self.listing(session, what, request.uri().query().unwrap_or_default())
            }
            ("POST", ["api", "jobs", id, "stop"]) => self.with_run(session, id, |run| {
                let stopped = run.is_running();
                run.stop();
                json!({"stopped": stopped})
            }),
            ("GET", ["api", "packages", "gcs", name]) if self.packages.contains_key(*name) => Reply::new(200, ""),
            ("PUT", ["api", "packages", "gcs", name]) => {
                self.packages.insert((*name).to_owned(), request.body().clone());
                Reply::new(200, "")
            }
            ("GET", ["api", "serve", "applications", ""]) => self.serve_status(session),
            ("PUT", ["api", "serve", "applications", ""]) => self.serve_deploy(session, request.body()),
            _ => Reply::new(404, "404: Not Found"),
        }
    }

    fn check_token(&self, session: usize, headers: &HeaderMap) -> Option<Reply> {
        let sent = headers.get("authorization").or(headers.get("x-ray-authorization"));
        let Some(token) = &self.sessions[session].token else {
            let refusal = "Token authentication is enabled on this client, but the cluster has it disabled.";
            return (self.refuses_needless_tokens && sent.is_some()).then(|| Reply::new(401, refusal));
        };
        match sent {
            None => Some(Reply::new(401, "Unauthorized: Missing authentication token")),
            Some(sent) if *sent == format!("Bearer {token}") => None,
            Some(_) => Some(Reply::new(403, "Forbidden: Invalid authentication token")),
        }
    }

    fn with_run(&mut self, session: usize, id: &str, reply: impl FnOnce(&mut Run) -> Value) -> Reply {
        let id = percent_encoding::percent_decode_str(id).decode_utf8_lossy();
        match self.runs.iter_mut().find(|run| run.session == session && run.id == id) {
            Some(run) => Reply::new(200, reply(run)),
            None => Reply::new(404, format!("Job {id} does not exist")),
        }
    }

    fn submit(&mut self, session: usize, body: &[u8]) -> Reply {
        let request: Value = serde_json::from_slice(body).unwrap_or_default();
        if let Err(error) = check_submission(&request) {
            return Reply::traceback(400, &format!("TypeError: {error}"));
        }
        let given = request["submission_id"].as_str().or(request["job_id"].as_str());
        let id = given.map_or_else(|| format!("raysubmit_{:016x}", fastrand::u64(..)), str::to_owned);
        if self.runs.iter().any(|run| run.session == session && run.id == id) {
            return Reply::traceback(500, &format!("ValueError: Job with submission_id {id} already exists."));
        }
        let mut run = Run::start(session, id.clone(), request);
        run.job_id = self.next_job_id();
        self.most_running = self.most_running.max(self.runs.iter().filter(|run| run.is_running()).count() + 1);
        if let Some(code) = self.exit_at_once {
            run.exit(code);
        }
        self.runs.push(run);
        Reply::new(200, json!({"job_id": id, "submission_id": id}))
    }
}

fn check_submission(request: &Value) -> Result<(), String> {
    if !request["entrypoint"].is_string() {
        return Err("entrypoint must be a string".into());
    }
    let all = |map: &Value, check: fn(&Value) -> bool| map.as_object().is_some_and(|map| map.values().all(check));
    for (field, value) in request.as_object().into_iter().flatten() {
        let fits = match field.as_str() {
            "entrypoint" | "submission_id" | "job_id" => value.is_string(),
            "runtime_env" => value.is_object(),
            "metadata" | "entrypoint_label_selector" => all(value, Value::is_string),
            "entrypoint_num_cpus" | "entrypoint_num_gpus" | "entrypoint_memory" => value.is_number(),
            "entrypoint_resources" => all(value, Value::is_number),
            _ => return Err(format!("got an unexpected keyword argument '{field}'")),
        };
        if !fits && !value.is_null() {
            return Err(format!("{field} has the wrong type"));
        }
    }
    Ok(())
}
