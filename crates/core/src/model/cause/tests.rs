use super::CauseKind::*;
use super::*;

#[test]
fn words_are_classified_within_their_reason() {
    let failed = "Job entrypoint command failed with exit code 1, last available logs:\n";
    let crash = "container ray ended with Error (exit code 127)\n";
    for (reason, words, kind) in [
        ("AppFailed", "head pod a was lost (OOMKilled: exit code 137)", OutOfMemory),
        ("HeadLost", "head pod a was deleted", HeadLost),
        ("DeadlineExceeded", "not in 60s (worker pod a: ImagePullBackOff: no)", ImagePull),
        ("DeadlineExceeded", "not in 60s (cannot create the head pod: exceeded quota: q)", QuotaUsedUp),
        ("DeadlineExceeded", "not in 60s", DeadlineExceeded),
        ("Unschedulable", "head pod a: Insufficient cpu; the previous head, b, ended with Evicted", NoRoom),
        ("Unschedulable", "head pod a: 1 Insufficient ephemeral-storage", NoRoom),
        ("Unschedulable", "0/1 nodes are available: persistentvolumeclaim \"data\" not found.", ClaimMissing),
        ("FailedMount", "volume \"a\" : rpc error: code = DeadlineExceeded", MountFailed),
        ("FailedMount", "volume \"a\" : mount failed\nOutput: helper \"mount.nfs\" not found", MountFailed),
        ("FailedMount", "volume \"a\" : configmap \"code\" not found", ReferenceMissing),
        ("CreateContainerConfigError", "container has runAsNonRoot and image will run as root", ContainerNotStarted),
        ("CrashLoopBackOff", &format!("{crash}/bin/bash: line 1: ray: command not found"), RayMissing),
        ("CrashLoopBackOff", &format!("{crash}/bin/bash: line 1: xray: command not found"), CommandMissing),
        ("CrashLoopBackOff", &format!("{crash}ValueError: OOMKilled"), Crashed),
        ("CrashLoopBackOff", "container ray ended with OOMKilled (exit code 137)", OutOfMemory),
        ("ReplacementBackOff", "pod a ended (Error: exit code 127)\nbash: ray: command not found", RayMissing),
        ("SubmissionFailed", "pod a exited with code 127\nsh: 1: sumbit: not found", SubmitterCommandMissing),
        ("AppFailed", &format!("{failed}ModuleNotFoundError: No module named 'x'\n"), ModuleMissing),
        ("AppFailed", &format!("{failed}Evicted 3 keys\nValueError: OOMKilled"), DriverFailed),
        ("AppFailed", &format!("{failed}torch.OutOfMemoryError: CUDA out of memory."), GpuOutOfMemory),
        ("AppFailed", &format!("worker pod a was lost (Preempted: by b), and then: {failed}"), TakenAway),
        ("AppFailed", "Failed to start supervisor actor a: './src is not a valid URI. Passing", LocalPath),
        ("AppFailed", "Failed to start supervisor actor a: 'src is not a valid path.'. Full traceback:", LocalPath),
        ("AppFailed", &format!("{failed}ModuleNotFoundError: No module named 'x'\nAssertionError"), DriverFailed),
        (
            "AppFailed",
            &format!("worker pod a was lost (Error: exit code 1), and then: {failed}a: command not found"),
            Crashed,
        ),
        (
            "CrashLoopBackOff",
            "container ray ended with Error; the previous head, b, ended with OOMKilled: exit code 137",
            Crashed,
        ),
        ("StartError", &format!("{crash}exec: \"/run.sh\": permission denied"), ContainerNotStarted),
        ("StartError", &format!("{crash}exec: \"/run.sh\": stat /run.sh: no such file or directory"), CommandMissing),
        ("Unschedulable", "0/1 nodes are available: resourceclaim.resource.k8s.io \"gpu\" not found.", Unschedulable),
        ("FailedCreatePodSandBox", "no network", SandboxFailed),
        ("FailedToCreateService", "exceeded quota: q", QuotaUsedUp),
        ("InvalidRayJobStatus", "", UnreadableStatus),
        ("", "RayCluster a: head pod b: ErrImagePull: no", ImagePull),
        ("", "Job is currently running.", Unknown),
        ("OutOfcpu", "ImagePullBackOff: exceeded quota", Unknown),
    ] {
        let cause = Cause::classify(reason, words);
        assert_eq!((cause.kind, &*cause.reason, cause.text().trim()), (kind, reason, words.trim()));
    }
}

#[test]
fn a_row_without_signs_is_read_back_as_itself() {
    for row in CauseKind::ALL.iter().filter(|row| row.says.is_empty() && row.ends.is_empty()) {
        assert_eq!(Cause::classify(row.reasons[0], "").kind, row.kind);
    }
}
