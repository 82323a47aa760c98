//! Counts the rare situations that runs reach. A check proves nothing about a situation that never arises.

use std::fmt;

use rayward_core::Kind;
use rayward_core::build::node_deaths::INHERITED;

use crate::actors::kubelet::nodes;
use crate::actors::ray::{Ending, Sender};
use crate::actors::serve;
use crate::api::Change;
use crate::json::Json;
use crate::world::World;

macro_rules! situations {
    ($($name:ident,)+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Rare {
            $($name,)+
        }

        impl Rare {
            pub const ALL: [Rare; [$(Rare::$name),+].len()] = [$(Rare::$name),+];
        }
    };
}

situations! {
    Crash,
    WriteLandsAfterCrash,
    WriteLandsButFails,
    WriteLandsLate,
    Conflict,
    NameTaken,
    NameReused,
    DeleteOfReusedName,
    QuotaRefusal,
    MissedDeletion,
    ReplayedEvents,
    OldListRefused,
    RestartInPlace,
    AutoscalerRemovesWorker,
    SubmitterJobFailed,
    SubmitterReattaches,
    SubmitterRefusesHead,
    RepeatedSubmission,
    DriverEndsWhileOperatorIsAway,
    DriverOutlivesHead,
    DriverLost,
    DriverStopped,
    ResubmittedByOperator,
    ResubmittedBySubmitter,
    RerunAfterUnseenSuccess,
    RetriedAfterFailure,
    RetriedInPlace,
    RetryGivesUpItsCluster,
    BadNodeAvoided,
    BadNodeHandedOn,
    SuspendedAfterStart,
    SuspendedBesideStuckPod,
    DeadlineExceeded,
    PreRunningDeadlineExceeded,
    StatusCheckTimedOut,
    SubmissionFailed,
    ValidationFailed,
    JobDeletesItself,
    RedisCleanedUp,
    IdleClusterSuspended,
    CronJobRuns,
    ServiceSwitched,
    WeightShifted,
    CrashMidUpgrade,
    UpgradeReverted,
    UpgradeRolledBack,
    UpgradeAbandoned,
    DeadClusterSucceeded,
    InitializingTimedOut,
    ServeAnswersWithError,
    ServeConfigRejected,
    ServeRedeployed,
    ServeServiceEdited,
    BoundsEditedBesideKueue,
    ServiceResumed,
    ServeRefusesValidConfig,
    RunningJobReplaced,
    RewrittenByGoClient,
    JobIdReused,
    PodAdopted,
    ServingClusterAdopted,
    ScheduledJobAdopted,
    EndedJobRestored,
    RestoredJobStartsAgain,
    RestoredSidecarHoldsBack,
    CreateRefused,
    UpdateRefused,
    StatusRefused,
    DeleteRefused,
    WebhookIsDead,
    ProxyRestarts,
    RayDiesBehindProxy,
    DrainFinishes,
    DrainRunsOut,
    ClusterTakenOver,
    JobTakenOver,
    ServiceTakenOver,
    LeftoverAdopted,
    LeftoverEdited,
    DemandIsImpossible,
    PlacementGroupIsTooLarge,
    ResourcesAreHeld,
    WorkersAreMissing,
    ActorKeepsDying,
    StallTimedOut,
}

impl Rare {
    /// Only [take-overs](crate::Simulation::take_over) reach these.
    pub const TAKE_OVERS: [Rare; 5] = [
        Rare::ClusterTakenOver,
        Rare::JobTakenOver,
        Rare::ServiceTakenOver,
        Rare::LeftoverAdopted,
        Rare::LeftoverEdited,
    ];
    /// Only [stalls](crate::Simulation::stall) reach these.
    pub const STALLS: [Rare; 6] = [
        Rare::DemandIsImpossible,
        Rare::PlacementGroupIsTooLarge,
        Rare::ResourcesAreHeld,
        Rare::WorkersAreMissing,
        Rare::ActorKeepsDying,
        Rare::StallTimedOut,
    ];
}

/// For each situation, how many runs have reached it.
#[derive(Clone)]
pub struct Coverage([u64; Rare::ALL.len()]);

impl Default for Coverage {
    fn default() -> Self {
        Self([0; Rare::ALL.len()])
    }
}

impl Coverage {
    pub fn runs(&self, situation: Rare) -> u64 {
        self.0[situation as usize]
    }

    pub(crate) fn add(&mut self, situation: Rare) {
        self.0[situation as usize] = 1;
    }

    pub(crate) fn include(&mut self, other: &Coverage) {
        self.0.iter_mut().zip(other.0).for_each(|(total, runs)| *total += runs);
    }
}

impl fmt::Display for Coverage {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        Rare::ALL.into_iter().try_for_each(|situation| writeln!(formatter, "{:8} {situation:?}", self.runs(situation)))
    }
}

/// Notes the situations that show in a write of the operator's.
pub(crate) fn note_write(world: &mut World, change: &Change) {
    let (object, status) = (&change.object, change.object.status());
    let is_adopted = object.owner.is_some() && change.old.as_ref().is_some_and(|old| old.owner.is_none());
    let stall = status["conditions"].item_with("type", "Stalled")["reason"].text();
    let situation = match (object.kind, status["jobDeploymentStatus"].text(), status["reason"].text()) {
        (Kind::Pod, ..) if is_adopted => Rare::PodAdopted,
        (Kind::Pod, ..) if nodes::avoided_by(object.spec()).next().is_some() => Rare::BadNodeAvoided,
        (Kind::RayCluster, ..) if change.old.is_none() && object.annotation(INHERITED).contains("\"bad\":true") => {
            Rare::BadNodeHandedOn
        }
        (_, "Retrying", _) if status["rayClusterStatus"].to_string().contains("NewCluster") => {
            Rare::RetryGivesUpItsCluster
        }
        (Kind::RayCluster, ..) if is_adopted && serve::serves(world, object.uid) => Rare::ServingClusterAdopted,
        (Kind::RayJob, ..) if is_adopted => Rare::ScheduledJobAdopted,
        (_, "Complete", _) if object.is_restored() && world.ray.drivers_of(object.uid).next().is_none() => {
            Rare::EndedJobRestored
        }
        (Kind::RayJob, ..) if change.old.is_none() => Rare::CronJobRuns,
        (Kind::RayJob, ..) if change.is_deletion() => Rare::JobDeletesItself,
        (_, "Suspended", _) if world.pods.values().any(|pod| pod.job == Some(object.uid) && pod.lost) => {
            Rare::SuspendedBesideStuckPod
        }
        (_, "Suspended", _) if world.ray.drivers_of(object.uid).next().is_some() => Rare::SuspendedAfterStart,
        (_, "Running", _) if stall == "ImpossibleDemand" => Rare::DemandIsImpossible,
        (_, "Running", _) if stall == "PlacementGroupTooLarge" => Rare::PlacementGroupIsTooLarge,
        (_, "Running", _) if stall == "ResourcesHeld" => Rare::ResourcesAreHeld,
        (_, "Running", _) if stall == "WorkersMissing" => Rare::WorkersAreMissing,
        (_, "Running", _) if stall == "ActorRestarting" => Rare::ActorKeepsDying,
        (_, "Failed", _) if status["message"].text().contains("stall-timeout") => Rare::StallTimedOut,
        (_, "ValidationFailed", _) => Rare::ValidationFailed,
        (_, "Failed", "DeadlineExceeded") => Rare::DeadlineExceeded,
        (_, "Failed", "PreRunningDeadlineExceeded") => Rare::PreRunningDeadlineExceeded,
        (_, "Failed", "JobStatusCheckTimeoutExceeded") => Rare::StatusCheckTimedOut,
        (_, "Failed", "SubmissionFailed") => Rare::SubmissionFailed,
        (Kind::Job, ..) if object.name.ends_with("redis-cleanup") => Rare::RedisCleanedUp,
        (Kind::RayCluster, ..) if object.spec()["idleSuspend"].is_true() => Rare::IdleClusterSuspended,
        _ => return,
    };
    world.reach(situation);
}

pub(crate) fn note_start(world: &mut World, at: usize) {
    let job = world.api.find(world.ray.drivers[at].job).filter(|job| job.is_restored());
    if job.and_then(|job| world.lineage.predecessor(job.uid)).is_some_and(|it| it.status()["jobStatus"] == "RUNNING") {
        world.reach(Rare::RestoredJobStartsAgain);
    }
    let (earlier, driver) = (&world.ray.drivers[..at], &world.ray.drivers[at]);
    let Some(previous) = earlier.iter().rfind(|earlier| earlier.job == driver.job) else { return };
    let is_same_cluster = previous.cluster == driver.cluster;
    let is_own_cluster =
        driver.cluster.and_then(|it| world.api.find(it)).is_some_and(|it| it.owner == Some(driver.job));
    let situation = match (previous.end.map(|end| end.how), driver.sender) {
        (Some(Ending::Exited(0)), _) if is_same_cluster => Rare::RerunAfterUnseenSuccess,
        (Some(Ending::Exited(1..)), _) if !is_same_cluster => Rare::RetriedAfterFailure,
        (Some(Ending::Exited(1..)), _) if previous.id != driver.id && is_own_cluster => Rare::RetriedInPlace,
        (Some(Ending::Lost), Sender::Operator) if is_same_cluster => Rare::ResubmittedByOperator,
        (Some(Ending::Lost), Sender::OurSubmitter) if is_same_cluster => Rare::ResubmittedBySubmitter,
        _ => return,
    };
    world.reach(situation);
}
