//! A plain headline and a next step for each cause. The causes themselves come from the operator's code.

use std::sync::LazyLock;

use rayward_core::Cause;
use regex::Regex;

use crate::words::Hints;

pub const DRIVER_FAILED: &str = "The driver failed";
pub const RAY_IS_SILENT: &str = "Ray does not answer the operator";

/// The first entry wins of which one sign is in the cause. In advice, `{logs}` and `{doctor}` stand for commands.
const ENTRIES: &[(&[&str], &str, &str)] = &[
    (&["OperatorSilent"], "The operator is not acting", "Check that it runs and watches this namespace: {doctor}"),
    (
        &["InvalidRay", "ValidationFailed"],
        "The spec is invalid",
        "Correct the field and apply it again. `rayward lint FILE` lists every fault.",
    ),
    (&["InvalidOption"], "An annotation is ignored", "Correct or remove it; its default applies meanwhile."),
    (
        &["exceeded quota"],
        "The namespace's quota is used up",
        "Ask for less, end other work, or have the quota raised. It starts once there is room.",
    ),
    (&["failed quota"], "The namespace's quota needs resources to be stated", "Set them on every container."),
    (
        &["ImagePull", "ErrImage", "InvalidImageName"],
        "The image cannot be pulled",
        "Check its name and tag. A private registry needs imagePullSecrets in the pod template.",
    ),
    (
        &["OOMKilled"],
        "A container ran out of memory",
        "Raise its resources.limits.memory, or hold less in memory at once.",
    ),
    (
        &["OutOfMemoryError", "running low on memory"],
        "Ray killed a task or the driver for lack of memory",
        "Raise resources.limits.memory, or run fewer tasks on each node.",
    ),
    (
        &["EmptyDir volume", "ephemeral local storage", "local ephemeral storage"],
        "A pod was evicted for filling its disk",
        "Raise the volume's sizeLimit or the ephemeral-storage limit, or write less there.",
    ),
    (
        &["Evicted", "Preempted", "NodeLost"],
        "Kubernetes took a pod away",
        "Keep heads off spot nodes, and request the memory that they use. rayward/disruption-retries gives a job more tries.",
    ),
    (
        &["Insufficient ", "Too many pods"],
        "No node has room",
        "Ask for less in each pod, or add nodes. It starts once a node fits.",
    ),
    (
        &["SchedulingGated"],
        "A queue has not admitted the pod",
        "It goes on once the pod's scheduling gates are removed.",
    ),
    (
        &["Unschedulable"],
        "No node fits",
        "Compare the pod's nodeSelector, affinity, tolerations and volumes with the nodes that there are.",
    ),
    (
        &["FailedMount", "CreateContainerConfigError"],
        "Something that the pod refers to is missing",
        "Create it in this namespace, or correct its name in the pod template.",
    ),
    (
        &["RayClusterNotFound"],
        "Its cluster does not exist",
        "Create the cluster, or submit the job again with the right name in clusterSelector.",
    ),
    (
        &["FailedCreate", "FailedToCreate"],
        "Kubernetes refuses to create an object",
        "Correct what it names. The operator keeps trying.",
    ),
    (
        &["PreRunningDeadlineExceeded"],
        "It did not start in time",
        "Remove what held it up, or raise preRunningDeadlineSeconds.",
    ),
    (&["DeadlineExceeded"], "It ran out of time", "Raise activeDeadlineSeconds, or give it more workers."),
    (
        &["exit code 127", "can't open file"],
        "The command or its file was not found",
        "Check the entrypoint's spelling, and that the file is in the image or in --working-dir.",
    ),
    (
        &["ModuleNotFoundError"],
        "A Python module is missing",
        "Check its spelling. Add it to the image, or to pip in the runtime environment.",
    ),
    (
        &["failed with exit code 137", "failed with exit code -9"],
        "The driver was killed, most often for lack of memory",
        "Raise the head's resources.limits.memory, or move the work from the driver into tasks.",
    ),
    (
        &["runtime_env setup failed", "Failed to set up runtime env"],
        "The runtime environment could not be set up",
        "Check its packages and URLs, and that the pods can reach them.",
    ),
    (&["Job entrypoint command failed"], DRIVER_FAILED, ""),
    (
        &["HeadLost", "was lost", "was deleted"],
        "The head was lost",
        "Find out who removes it. rayward/protect-head guards it against drains.",
    ),
    (
        &["CrashLoopBackOff", "ReplacementBackOff", "(exit code ", ": exit code "],
        "A container has crashed",
        "Read its last words: {logs}",
    ),
    (&["SubmissionFailed"], "The job could not be submitted to Ray", "Check the entrypoint and runtimeEnvYAML."),
    (
        &["AuthToken"],
        "The operator has no valid token for Ray",
        "Put one in the Secret that authOptions names, under the key auth_token.",
    ),
    (
        &["DashboardError", "JobStatusCheckTimeoutExceeded"],
        RAY_IS_SILENT,
        "If this lasts, check that the head has CPU and memory to spare, and that no NetworkPolicy blocks it.",
    ),
    (&["NotReady"], "A pod runs but does not get ready", "See what Ray says: {logs}"),
    (
        &["DriverPending"],
        "Ray has not started the driver",
        "Check that one node has the CPUs, GPUs and resources that the entrypoint reserves.",
    ),
    (&["FinalizerPending"], "Its deletion is waiting", "If this lasts, check that the operator runs: {doctor}"),
    (&["Paused"], "It is paused", ""),
    (&["RecordTooNew"], "A later Rayward has run it", "Upgrade the operator again."),
    (
        &["RefusedByAPIServer"],
        "Kubernetes refuses a write",
        "Ask the owner of that policy, webhook or role to allow it.",
    ),
    (
        &["TemplateChanged"],
        "Pods differ from their template",
        "Delete them, or set rayward/update-strategy to replace them.",
    ),
    (&["InvalidServeConfig"], "The Serve configuration is invalid", "Correct serveConfigV2."),
    (&["DEPLOY_FAILED", "UNHEALTHY"], "A Serve application has failed", "Correct its code or serveConfigV2."),
    (&["JobStillActive"], "The next run waits for the last", "End that job, or change rayward/concurrency-policy."),
];

static POD: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\bpod ([a-z0-9][-a-z0-9.]*[a-z0-9])[: ]").expect("the pattern is valid"));

pub fn pod_in(message: &str) -> Option<&str> {
    POD.captures(message).map(|found| found.extract::<1>().1[0])
}

pub fn is_known(cause: &Cause) -> bool {
    ENTRIES.iter().flat_map(|(signs, ..)| *signs).any(|sign| cause.message.contains(sign))
}

/// The headline and the advice, which may be empty.
pub fn on(cause: &Cause, hints: &Hints) -> (String, String) {
    let text = cause.to_string();
    let find = |text: &str| ENTRIES.iter().find(|(signs, ..)| signs.iter().any(|sign| text.contains(sign)));
    // After the first line comes the driver's log, which may hold any word. Only what Python and Ray end on counts.
    let is_verdict = |line: &&str| line.contains("Error: ") || line.contains("can't open file");
    let last_words = text.lines().skip(1).filter(is_verdict).last().unwrap_or_default();
    let known = ["OutOfMemoryError", "ModuleNotFoundError", "can't open file"];
    let sign = known.into_iter().find(|sign| last_words.contains(sign)).unwrap_or_default();
    // What holds now comes before the note on how an earlier head ended.
    let first = text.lines().next().unwrap_or_default();
    let present = first.split("; the previous head").next().unwrap_or_default();
    let pod = pod_in(first).unwrap_or("POD");
    let Some((_, headline, advice)) = find(sign).or_else(|| find(present)).or_else(|| find(first)) else {
        let advice = (pod != "POD").then(|| format!("See more: {}", hints.kubectl(&format!("describe pod {pod}"))));
        return (sentence(&cause.reason), advice.unwrap_or_default());
    };
    let previous = if text.contains("CrashLoopBackOff") { " --previous" } else { "" };
    let logs = hints.kubectl(&format!("logs {pod} --all-containers{previous}"));
    ((*headline).to_owned(), advice.replace("{logs}", &logs).replace("{doctor}", &hints.rayward("doctor")))
}

/// `HeadPodStuck` as "Head pod stuck".
fn sentence(reason: &str) -> String {
    let (mut words, mut after_lower) = (String::new(), false);
    for character in reason.chars() {
        match character.is_uppercase() && after_lower {
            true => words.extend([' ', character.to_ascii_lowercase()]),
            false => words.push(character),
        }
        after_lower = character.is_lowercase();
    }
    if words.is_empty() { "Something is wrong".into() } else { words }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_deepest_cause_gives_the_headline() {
        let failed = "Job entrypoint command failed with exit code 1, last available logs:\n";
        for (reason, message, headline) in [
            ("AppFailed", "head pod a was lost (OOMKilled: exit code 137)", "A container ran out of memory"),
            ("DeadlineExceeded", "not in 60s (worker pod a: ImagePullBackOff: no)", "The image cannot be pulled"),
            (
                "Unschedulable",
                "head pod a: Insufficient cpu; the previous head, b, ended with Evicted",
                "No node has room",
            ),
            ("Unschedulable", "head pod a: 1 Insufficient ephemeral-storage", "No node has room"),
            ("AppFailed", &format!("{failed}ModuleNotFoundError: No module named 'x'"), "A Python module is missing"),
            ("AppFailed", &format!("{failed}Evicted 3 keys\nValueError: OOMKilled"), "The driver failed"),
            ("HeadPodStuck", "", "Head pod stuck"),
        ] {
            assert_eq!(on(&Cause::new(reason, message), &Hints::default()).0, headline, "{message}");
        }
    }

    #[test]
    fn advice_names_the_pod() {
        let cause = Cause::new("CrashLoopBackOff", "RayCluster a: worker pod a-x1: container ray ended");
        assert_eq!(
            on(&cause, &Hints::default()).1,
            "Read its last words: kubectl logs a-x1 --all-containers --previous"
        );
    }
}
