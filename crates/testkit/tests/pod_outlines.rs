//! How Kubernetes shows each fate of a pod. Both tiers check these: one of the real node, one of the stand-in.

pub const RUNNING: &str = "Running; Ready; main: running";
pub const NOT_READY: &str = "Running; not Ready ContainersNotReady; main: running";
pub const SUCCEEDED: &str = "Succeeded; not Ready PodCompleted; main: Completed 0";
pub const FAILED: &str = "Failed; not Ready PodFailed; main: Error 3";
pub const UNSCHEDULABLE: &str = "Pending; not PodScheduled Unschedulable";
pub const IMAGE_PULL: &str = "Pending; not Ready ContainersNotReady; main: ImagePullBackOff";
pub const CONFIG_ERROR: &str = "Pending; not Ready ContainersNotReady; main: CreateContainerConfigError";
pub const INIT_FAILING: &str = "Pending; not Initialized ContainersNotInitialized; not Ready ContainersNotReady; \
    setup: CrashLoopBackOff after Error 1; main: PodInitializing";
pub const INIT_FAILED: &str = "Failed; not Initialized ContainersNotInitialized; not Ready PodFailed; \
    setup: Error 1; main: PodInitializing";
pub const CRASH_LOOP: &str = "Running; not Ready ContainersNotReady; main: CrashLoopBackOff after Error 1";
pub const OOM_KILLED: &str = "Failed; not Ready PodFailed; main: OOMKilled 137";
pub const OOM_RESTARTED: &str = "Running; Ready; main: running after OOMKilled 137";
pub const EVICTED: &str = "Failed Evicted; not Ready PodFailed; main: Error 137";
