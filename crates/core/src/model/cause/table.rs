//! Every cause, as one row: `Name [reasons] says [..] ends [..] quotes true => headline, advice;`
//!
//! Only the name and the headline are needed. See [`CauseRow`] for the rest. Of the rows with one reason, the first
//! whose sign is there wins, so the one without signs comes last. Give no advice for an unknown cause.

#[derive(Debug)]
pub struct CauseRow {
    pub kind: CauseKind,
    pub topic: CauseTopic,
    /// What statuses, events and metrics show; by default the row's name. Users depend on these. [`Cause::new`] writes
    /// the first, and `*` stands for a kind or a verb.
    ///
    /// [`Cause::new`]: super::Cause::new
    pub reasons: &'static [&'static str],
    /// Signs in the reason or the first line of the message: words of Kubernetes, Ray or a shell, never our own.
    /// A `*` stands for any text.
    pub(super) says: &'static [&'static str],
    /// Signs at the end of a program's output.
    pub(super) ends: &'static [&'static str],
    /// Its message may quote a pod's cause, which then tells more.
    pub(crate) quotes: bool,
    pub headline: &'static str,
    /// It may end in a command, in backticks. There, `NAME` is the cause's [object](super::Cause::object).
    pub advice: &'static str,
}

macro_rules! causes {
    (@reasons $name:ident) => { &[stringify!($name)] };
    (@reasons $name:ident $reasons:tt) => { &$reasons };
    (@signs) => { &[] };
    (@signs $signs:tt) => { &$signs };
    ($($topic:ident {$(
        $name:ident $([$($reason:literal),+])? $(says $says:tt)? $(ends $ends:tt)? $(quotes $quotes:literal)?
            => $headline:literal $(, $advice:literal)?;
    )*})*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum CauseTopic { $($topic),* }

        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum CauseKind { $($(#[doc = $headline] $name,)*)* }

        impl CauseKind {
            pub const ALL: &[CauseRow] = &[$($(CauseRow {
                kind: Self::$name,
                topic: CauseTopic::$topic,
                reasons: causes!(@reasons $name $([$($reason),+])?),
                says: causes!(@signs $($says)?),
                ends: causes!(@signs $($ends)?),
                quotes: false $(|| $quotes)?,
                headline: $headline,
                advice: concat!($($advice)?),
            },)*)*];
        }
    };
}

causes! {
    Pod {
        ClaimMissing ["Unschedulable"] says ["persistentvolumeclaim \"*\" not found"] => "A PersistentVolumeClaim is missing",
            "Create it in this namespace, or correct claimName in the pod template.";
        ClaimUnbound ["Unschedulable"] says ["unbound immediate PersistentVolumeClaims"]
            => "A PersistentVolumeClaim has no volume yet", "Its events say why: `kubectl describe pvc`";
        NoRoom ["Unschedulable"] says ["Insufficient ", "Too many pods"] => "No node has room",
            "Ask for less in each pod, or add nodes. It starts once a node fits.";
        Unschedulable => "No node fits",
            "Compare the pod's nodeSelector, affinity, tolerations and volumes with the nodes that there are.";
        SchedulingGated => "A queue has not admitted the pod",
            "It goes on once the pod's scheduling gates are removed.";
        ImagePull ["ImagePullBackOff", "ErrImage*", "InvalidImageName"] => "The image cannot be pulled",
            "Check its name and tag. A private registry needs imagePullSecrets in the pod template.";
        PullSecretMissing ["FailedToRetrieveImagePullSecret"] => "An image pull Secret is missing",
            "Create it in this namespace, or correct imagePullSecrets in the pod template.";
        ReferenceMissing ["FailedMount", "CreateContainerConfigError"]
            says ["\" not found", "non-existent", "couldn't find key"] => "Something that the pod refers to is missing",
            "Create it in this namespace, or correct its name in the pod template.";
        MountFailed ["FailedMount", "FailedAttachVolume"] => "A volume cannot be mounted";
        SandboxFailed ["FailedCreatePodSandBox"] => "The node cannot set up the pod";
        OutOfMemory ["OOMKilled", "CrashLoopBackOff"] says ["OOMKilled (exit code"] => "A container ran out of memory",
            "Raise its resources.limits.memory, or hold less in memory at once.";
        RayMissing ["Error", "CrashLoopBackOff"] ends [" ray: command not found", " ray: not found"]
            => "`ray` is not in this image", "Use an image that has Ray on its PATH, such as rayproject/ray.";
        CommandMissing ["Error", "CrashLoopBackOff", "StartError", "RunContainerError"]
            says ["executable file not found"] ends ["command not found", "executable file not found", "\": stat *: no such file"]
            => "A container's command is not in its image", "Correct the command, or use an image that has it.";
        ContainerNotStarted ["CreateContainer*", "StartError", "RunContainerError"] => "A container cannot be started";
        Crashed ["CrashLoopBackOff", "Error"] => "A container has crashed",
            "Read its log: `kubectl logs NAME --all-containers`";
        DiskFull ["Evicted"] says ["EmptyDir volume", "ephemeral local storage", "local ephemeral storage"]
            => "A pod was evicted for filling its disk",
            "Raise the volume's sizeLimit or the ephemeral-storage limit, or write less there.";
        NodeShortOfMemory ["Evicted"] says ["low on resource: memory"]
            => "A pod was evicted from a node short of memory",
            "Request as much memory as the pod uses.";
        TakenAway ["Evicted", "Preempted", "Preempting", "Shutdown", "Terminated"] => "Kubernetes took a pod away",
            "Keep work that must not be lost off spot nodes, or give a job more tries with rayward/disruption-retries.";
        NodeLost => "A pod's node was lost",
            "Keep work that must not be lost off spot nodes, or give a job more tries with rayward/disruption-retries.";
        Terminating => "A pod was deleted";
        Ended ["Ended", "Completed"] => "A pod has ended";
        NotReady ["NotReady", "ContainersNotReady"] => "A pod runs but does not get ready",
            "See what Ray says: `kubectl logs NAME --all-containers`";
    }
    Cluster {
        ClusterSuspended ["RayClusterSuspended", "RayClusterSuspending"] => "Its cluster is suspended",
            "To resume it: `kubectl patch raycluster NAME --type merge -p '{\"spec\":{\"suspend\":false,\"idleSuspend\":null}}'`";
        ReplacementBackOff quotes true => "A pod keeps dying";
        BadNode => "Workers keep dying on one node",
            "Have that node checked. New pods prefer other nodes, but one that restarts in place stays until you delete it.";
        HeadPodNotFound => "The cluster has no head";
        HeadRestartDisabled quotes true => "The head is lost, and may not be replaced", "Make a new cluster.";
        HeadPodStuck => "The old head does not go";
        ForeignHeadPod => "Another head has this cluster's label",
            "Delete that pod, or give this cluster another name.";
        NotInUse => "Its job no longer uses this cluster";
        TemplateChanged => "Pods differ from their template",
            "Delete them, or set rayward/update-strategy to replace them.";
        RollingUpdateRefused => "Its pods cannot be replaced one by one";
        WorkersDraining => "Workers are finishing their work";
        ProtectionLimited => "Its workers are protected only in part";
        WorkerToDeleteNotOwned => "workersToDelete names a pod of another group or cluster";
        RayTooOld => "A feature needs a later Ray", "Use a later image, or correct rayVersion if that is out of date.";
        DashboardError quotes true => "Ray does not answer the operator",
            "If this lasts, check that the head has CPU and memory to spare, and that no NetworkPolicy blocks it.";
        AuthTokenUnavailable => "The operator has no valid token for Ray",
            "Put one in the Secret that authOptions names, under the key auth_token.";
        AuthTokenRejected => "Ray rejects the operator's token",
            "Put a valid one in the Secret that authOptions names, under the key auth_token.";
        TokenOutdated => "The head lacks the cluster's token";
        AutoscalerServiceAccountNotFound => "The autoscaler's ServiceAccount is missing",
            "Create it, or remove serviceAccountName from the head's template.";
        CertificatesNotReady ["MTLSCertsNotReady"] => "Its certificates are not ready",
            "See what cert-manager says: `kubectl describe certificates`";
        NetworkPolicyNameCollision => "Its NetworkPolicy's name is taken", "Delete that policy, or rename the cluster.";
        ClaimTerminating => "The claim for the head's state is being deleted";
        StorageDrift ["GCSStoragePVCDrift"] => "The claim for the head's state differs from the spec";
        InvalidLabel => "A label for the scheduler is invalid", "Correct that label.";
        SubmissionModeUnsupported => "The scheduler cannot run this submissionMode";
        RedisCleanup => "Its deletion waits for its keys in Redis to be removed";
        RedisKeysLeft ["RedisCleanupFailed", "RedisCleanupSkipped", "ForceDeletedStuckCluster"]
            => "Its keys may remain in Redis", "Delete them there.";
    }
    Job {
        RayClusterNotFound => "Its cluster does not exist",
            "Create the cluster, or submit the job again with the right name in clusterSelector.";
        RayClusterDeleted => "Its cluster is being deleted";
        SubmitterCommandMissing ["SubmissionFailed"]
            ends ["command not found", ": not found", "executable file not found", "\": stat *: no such file"]
            => "The submitter's command was not found",
            "Correct the command in submitterPodTemplate, or give the submitter an image that has it.";
        LocalPath ["AppFailed", "SubmissionFailed"] says ["is not a valid URI", "is not a valid path"]
            => "A local path cannot work in this submissionMode",
            "Use a URI such as s3://bucket/code.zip, or upload the folder with rayward submit --working-dir.";
        RuntimeEnvFailed ["AppFailed"] says ["runtime_env setup failed", "Failed to set up runtime env"]
            => "The runtime environment could not be set up",
            "Check its packages and URLs, and that the pods can reach them.";
        RayOutOfMemory ["AppFailed"] says ["running low on memory"]
            ends ["OutOfMemoryError: Task", "running low on memory"]
            => "Ray killed a task or the driver for lack of memory",
            "Raise resources.limits.memory, or run fewer tasks on each node.";
        GpuOutOfMemory ["AppFailed"] ends ["CUDA out of memory"] => "A GPU ran out of memory",
            "Use smaller batches, or a GPU with more memory.";
        ModuleMissing ["AppFailed"] ends ["ModuleNotFoundError"] => "A Python module is missing",
            "Check its spelling. Add it to the image, or to pip in the runtime environment.";
        EntrypointMissing ["AppFailed"] says ["failed with exit code 127"] ends ["can't open file"]
            => "The command or its file was not found",
            "Check the entrypoint's spelling, and that the file is in the image or in --working-dir.";
        DriverKilled ["AppFailed"] says ["failed with exit code 137", "failed with exit code -9"] quotes true
            => "The driver was killed, most often for lack of memory",
            "Raise the head's resources.limits.memory, or move the work from the driver into tasks.";
        DriverFailed ["AppFailed"] says ["Job entrypoint command failed"] quotes true => "The driver failed";
        AppFailed quotes true => "The job has failed";
        SubmissionFailed => "The job could not be submitted to Ray";
        HeadLost quotes true => "The head was lost";
        Disrupted quotes true => "Kubernetes took a pod away";
        PreRunningDeadlineExceeded quotes true => "It did not start in time",
            "Remove what held it up, or raise preRunningDeadlineSeconds.";
        DeadlineExceeded quotes true => "It ran out of time", "Raise activeDeadlineSeconds, or give it more workers.";
        JobStatusCheckTimeoutExceeded quotes true => "Ray did not answer the operator in time",
            "Check that the head has CPU and memory to spare, and that no NetworkPolicy blocks it.";
        DriverPending => "Ray has not started the driver",
            "Check that one node has the CPUs, GPUs and resources that the entrypoint reserves.";
        DriverNotStopped => "Its driver could not be stopped, and may still run";
        ClusterNotReused => "A retry cannot stay on its cluster";
        PoolMissed => "It got no cluster from its pool";
        PoolUnusable => "This pool can have no copies";
        HistoryBehind => "The history store is behind", "Check that it is there, has room, and takes the operator's writes.";
        FolderUnavailable => "Its working folder has not reached the head";
        TearingDown => "It waits for the last attempt to go";
        Restored => "It was restored from a backup";
    }
    Stall {
        ImpossibleDemand => "Work asks for more than any node can have",
            "Ask for less, or add a worker group that has it.";
        PlacementGroupTooLarge => "A placement group can never fit",
            "Make it smaller, choose another strategy, or let the cluster have more or larger workers.";
        ResourcesHeld => "Work waits for resources that idle actors hold",
            "Start fewer actors, have each ask for less, or let the cluster have more workers.";
        WorkersMissing => "Work waits for workers that cannot start", "Remove what holds up the pod.";
        ActorRestarting => "An actor keeps dying and restarting", "Its log is in Ray's dashboard, under Actors.";
    }
    Service {
        InvalidServeConfig => "The Serve configuration is invalid", "Correct serveConfigV2.";
        ServeConfigRefused ["FailedToUpdateServeApplications"] => "Ray does not take the Serve configuration";
        RayUnreachable => "Serve does not answer the operator",
            "If this lasts, check that the head has CPU and memory to spare, and that no NetworkPolicy blocks it.";
        ServeError => "Serve answers with an error";
        ApplicationFailed ["ApplicationFailed", "DEPLOY_FAILED", "UNHEALTHY"] => "A Serve application has failed",
            "Correct its code or serveConfigV2.";
        ReplicasUnschedulable => "Serve's replicas fit no node",
            "Lower ray_actor_options or num_replicas, or add workers. If packages are still being installed, wait.";
        NoServingPod => "No pod can take requests";
        ZeroServeEndpoints quotes true => "No pod takes requests";
        ServePortMissing => "The head has no port named serve", "Add {name: serve, containerPort: 8000} to its ports.";
        NoServePort => "The head has no port named serve", "Add {name: serve, containerPort: 8000} to its ports.";
        ServeProxyUnreachable => "The operator cannot reach Serve's proxy";
        UpgradesDisabled => "An edit is not applied",
            "To have the cluster replaced, set upgradeStrategy.type to NewCluster.";
        EditNotAdopted => "An edit from KubeRay's time is not applied";
        ServeServiceKeepsAddress => "The serve Service keeps its address";
        InitializingTimeout quotes true => "It was not ready in time",
            "Remove what held it up. Then suspend it and resume it, to try again.";
        UpgradeDeadlineExceeded quotes true => "The upgrade was given up",
            "Correct the spec, or raise rayward/upgrade-deadline.";
        CapacityFixed => "A cluster's capacity cannot be raised";
        StepSizeZero => "The upgrade cannot move traffic", "Set stepSizePercent above zero.";
        RouteNotReady ["GatewayNotReady", "HTTPRouteNotReady"] => "The gateway does not route its traffic";
        RayClusterNotDeleted => "One of its clusters could not be deleted";
    }
    CronJob {
        JobStillActive => "The next run waits for the last", "End that job, or change rayward/concurrency-policy.";
        ReplacingJob => "The next run waits for the last to go";
        MissedSchedule => "A run was skipped", "To let runs start late, raise rayward/starting-deadline.";
        WaitingForRayCronJob => "The job waits for its RayCronJob";
    }
    Refusal {
        QuotaUsedUp ["FailedCreate*", "FailedTo*", "RefusedByAPIServer"] says ["exceeded quota"]
            => "The namespace's quota is used up",
            "Ask for less, end other work, or have the quota raised. It starts once there is room.";
        QuotaNeedsResources ["FailedCreate*", "FailedTo*", "RefusedByAPIServer"] says ["failed quota"]
            => "The namespace's quota needs resources to be stated", "Set them on every container.";
        NamespaceDeleted ["FailedCreate*", "FailedTo*", "RefusedByAPIServer"] says ["because it is being terminated"]
            => "Its namespace is being deleted";
        CreateRefused ["FailedCreate*", "FailedToCreate*"] => "Kubernetes refuses to create an object",
            "Correct what it names. The operator keeps trying.";
        WriteRefused ["RefusedByAPIServer", "FailedDelete*", "FailedTo*"] => "Kubernetes refuses a write",
            "Ask the owner of that policy, webhook or role to allow it.";
    }
    Any {
        Starting => "It is on its way, with nothing wrong";
        UnreadableStatus ["InvalidRay*Status"] => "Its status cannot be read";
        InvalidSpec ["ValidationFailed", "InvalidRay*"] => "The spec is invalid",
            "Correct the field and apply it again. `rayward lint FILE` lists every fault.";
        InvalidOption => "An annotation is ignored", "Correct or remove it; its default applies meanwhile.";
        Paused => "It is paused";
        RecordTooNew => "A later Rayward has run it", "Upgrade the operator again.";
        NameTaken => "The name of one of its objects is taken",
            "Delete that object, or give this resource another name.";
        ImmutableField => "An edit cannot be applied";
        FeatureUnavailable => "A CRD or a permission is missing", "To see which: `rayward doctor`";
        LeftByKubeRay => "KubeRay left something undone";
        OperatorSilent => "The operator is not acting",
            "Check that it runs and watches this namespace: `rayward doctor`";
        FinalizerPending => "Its deletion is waiting", "If this lasts, check that the operator runs: `rayward doctor`";
        Unknown => "Something is wrong";
    }
}
