//! The copies of a driver's log that outlast Ray.

use rayward_api::RayJobStatus;
use rayward_client::escape;
use rayward_core::build::pod;
use rayward_core::{Kind, json, keys};

use crate::Client;
use crate::snapshot::{Item, Snapshot};
use crate::status::job::quoted_log;

pub struct Kept {
    /// Completes "this is …".
    pub source: String,
    pub text: String,
    /// Otherwise it is a submitter's log, which has the driver's after a few lines of its own.
    pub is_tail: bool,
}

/// The fullest first.
pub async fn copies(client: &Client, snapshot: &Snapshot, job: &Item, lines: Option<usize>) -> Vec<Kept> {
    let lines = lines.map(|lines| format!("&tailLines={lines}")).unwrap_or_default();
    let status: RayJobStatus = job.status();
    let head = snapshot.cluster_of(job).and_then(|cluster| snapshot.head(cluster));
    let sidecar = head.filter(|head| head.ray_pod().is_some_and(|it| it.submitter.is_some()));
    let sidecar = sidecar.map(|head| (head, keys::SUBMITTER_CONTAINER));
    let submitters = snapshot.submitters(job).into_iter().rev();
    let submitters = submitters.map(|pod| (pod, json::text(pod::main_container(&pod.json), "/name")));
    let mut copies = Vec::new();
    for (pod, container) in submitters.chain(sidecar) {
        let path = Client::path(Kind::Pod, &client.namespace, pod.name());
        let text = client.text(&format!("{path}/log?container={}{lines}", escape(container))).await.unwrap_or_default();
        if !text.is_empty() {
            let text = without_farewell(&text, &status.job_id).to_owned();
            copies.push(Kept { source: format!("the log of submitter pod {}", pod.name()), text, is_tail: false });
            break;
        }
    }
    copies.extend(tail(&status, &status.job_id));
    copies
}

/// What the status keeps of the driver with this id, or of the latest if there is no id.
pub fn tail(status: &RayJobStatus, id: &str) -> Option<Kept> {
    let attempt = status.added.attempts.iter().rfind(|it| id.is_empty() || it.job_id == id);
    let kept = attempt.map(|it| it.log_tail.as_str()).filter(|it| !it.is_empty());
    let text = kept.or(quoted_log(&status.message).filter(|_| id == status.job_id))?.trim_end();
    let source = "the end of the log, as kept in the RayJob's status".to_owned();
    (!text.is_empty()).then(|| Kept { source, text: format!("{text}\n"), is_tail: true })
}

/// Our submitter ends with a line of its own.
fn without_farewell<'a>(log: &'a str, id: &str) -> &'a str {
    log.rsplit_once(&format!("Job {id} ended: ")).filter(|(_, rest)| rest.lines().count() == 1).map_or(log, |it| it.0)
}
