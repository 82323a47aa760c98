//! One check-up, from the first read to the verdict.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, bail};
use rayward_api::{DeploymentStatus, FeatureGates};
use rayward_core::time::Timestamp;
use rayward_core::{Config, Kind};

use crate::doctor::dry_run::{self, Cache, DryRun, Scope};
use crate::doctor::install::operators::{self, Operator, Product, overlap};
use crate::doctor::install::permissions::{self, Requirements};
use crate::doctor::install::{conflicts, crds};
use crate::doctor::inventory::{self, Inventory};
use crate::doctor::report::Severity::{Error, Note};
use crate::doctor::report::{Report, Subject};
use crate::doctor::source::{Source, Unread, escape};
use crate::doctor::{hand_back, take_over};
use crate::launch::{Launch, Resolver, Settings};
use crate::words;

const RESOURCES: &str = "Resources";
const SETTINGS: &str = "Settings";

pub struct Request {
    pub hand_back: bool,
    /// Empty for all.
    pub namespaces: Vec<String>,
    pub operator: Option<Subject>,
    pub account: Option<Subject>,
    /// The flags of the operator that will run the resources, if the user gave any.
    pub flags: Vec<String>,
    pub asks_ray: bool,
    pub now: Timestamp,
}

pub async fn examine(source: &impl Source, request: &Request, resolve: Resolver<'_>) -> Result<Report> {
    let given = (!request.flags.is_empty()).then(|| Launch { arguments: request.flags.clone(), ..Launch::default() });
    let given = given.map(|launch| resolve(&launch).context("the operator's flags")).transpose()?;
    let mut report =
        Report { hand_back: request.hand_back, namespaces: request.namespaces.clone(), ..Report::default() };
    check_reach(source, request, &mut report).await?;
    crds::check(source, request.hand_back, &mut report).await;
    let all = operators::find(source, &request.namespaces, request.operator.as_ref(), resolve, &mut report).await;
    conflicts::check(&all, &request.namespaces, &mut report);

    let operator = choose(&all, request)?;
    let (settings, origin) = match (given.clone().filter(|_| !request.hand_back), operator) {
        (Some(given), _) => (given, "the flags given".to_owned()),
        (None, Some(Operator { settings: Ok(settings), deployment, .. })) => {
            (settings.clone(), format!("the settings of {deployment}"))
        }
        _ => (given.clone().map_or_else(|| resolve(&Launch::default()), Ok)?, "no Deployment's settings".to_owned()),
    };
    report.did(SETTINGS, format!("Rayward's planners ran with {origin}"));
    let asks_ray = request.asks_ray && !request.hand_back;
    let scope = Scope { namespaces: &request.namespaces, config: &settings.config, asks_ray, now: request.now };
    let mut cache = Cache::default();
    let run = dry_run::run(source, &mut cache, scope).await;
    if request.hand_back {
        let gates = kuberays_gates(&all, request, given.as_ref(), operator, &mut report);
        let inventory = Inventory::new(&cache, &run, request.now);
        report.findings.extend(hand_back::findings(&inventory, &settings.config, &gates));
        warn_of_gap(&inventory, &mut report);
    } else {
        let mut eager = Config::clone(&settings.config);
        eager.default_options.insert("rayward/adopt".into(), "Now".into());
        let adopted = dry_run::run(source, &mut cache, Scope { config: &eager, ..scope }).await;
        report.findings.extend(take_over::findings(&Inventory::new(&cache, &run, request.now), &adopted));
        check_permissions(source, request, operator, &settings, (&cache, &run), &mut report).await;
        let has_kuberays_settings = given.is_none() && operator.is_some_and(|it| it.product == Product::KubeRay);
        if has_kuberays_settings && !settings.config.gates.ray_cron_job {
            report.findings.extend(take_over::dormant::findings(source, &mut cache, &request.namespaces).await);
        }
    }
    account_for(&cache, &run, scope, &mut report);
    report.conclude();
    Ok(report)
}

/// Fails early if the API server is unreachable, or if a namespace does not exist and would look healthy.
async fn check_reach(source: &impl Source, request: &Request, report: &mut Report) -> Result<()> {
    if let Err(Unread::Failed(why)) = source.read("/version").await {
        bail!("{why}");
    }
    for namespace in &request.namespaces {
        match source.read(&format!("/api/v1/namespaces/{}", escape(namespace))).await {
            Err(Unread::Absent) => bail!("there is no namespace {namespace:?}"),
            Err(Unread::Failed(why)) => report.could_not(RESOURCES, format!("namespace {namespace}: {why}")),
            Ok(_) | Err(Unread::Forbidden) => {}
        }
    }
    Ok(())
}

/// The operator whose settings and account Rayward has, or would take over.
fn choose<'a>(all: &'a [Operator], request: &Request) -> Result<Option<&'a Operator>> {
    if let Some(named) = &request.operator {
        let found = all.iter().find(|operator| operator.deployment == *named);
        return found.map(Some).with_context(|| format!("--operator: {named} does not exist, or cannot be read"));
    }
    let watches = |operator: &&Operator| overlap(operator.namespaces(), &request.namespaces).is_some();
    Ok(all.iter().filter(watches).min_by_key(|operator| (operator.product, !operator.is_running)))
}

fn kuberays_gates(
    all: &[Operator],
    request: &Request,
    given: Option<&Settings>,
    rayward: Option<&Operator>,
    report: &mut Report,
) -> FeatureGates {
    let kuberays = all.iter().filter(|operator| operator.product == Product::KubeRay);
    let kuberay = kuberays.min_by_key(|it| overlap(it.namespaces(), &request.namespaces).is_none());
    // If KubeRay has no Deployment, it will return by a Helm rollback, with the same values as Rayward has.
    let found = kuberay.or(rayward).and_then(|it| Some((it, it.settings.as_ref().ok()?)));
    let (gates, flags, origin) = match (given, found) {
        (Some(given), _) => (given.config.gates, &request.flags[..], "the flags given".into()),
        (None, Some((it, settings))) => (settings.config.gates, &it.launch.arguments[..], it.deployment.to_string()),
        (None, None) => (FeatureGates::default(), &[][..], "its defaults".into()),
    };
    report.did(SETTINGS, format!("KubeRay is taken to be v1.7.0, with the feature gates of {origin}"));
    // This is the one gate that only Rayward has on by default.
    FeatureGates { ray_cron_job: gates.ray_cron_job && flags.iter().any(|flag| flag.contains("RayCronJob")), ..gates }
}

fn warn_of_gap(inventory: &Inventory, report: &mut Report) {
    let is_followed = |job: &&rayward_core::Object| {
        let mode = job.field::<rayward_api::RayJobSpec>("spec").map(|spec| spec.submission_mode);
        inventory::job_status(job).job_deployment_status == DeploymentStatus::Running
            && matches!(mode, Ok(rayward_api::SubmissionMode::K8sJob | rayward_api::SubmissionMode::Sidecar))
    };
    let mut jobs = inventory.cache.all(Kind::RayJob).filter(is_followed);
    if let Some(first) = jobs.next() {
        let others = match jobs.count() {
            0 => String::new(),
            more => format!(" The same holds for {}.", words::count(more, "other job")),
        };
        let message = format!("if it ends more than 30 s before KubeRay is running, KubeRay fails it.{others}");
        report.findings.push(Note.on(first, "gap", message).remedy("start KubeRay as soon as Rayward has stopped"));
    }
}

async fn check_permissions(
    source: &impl Source,
    request: &Request,
    operator: Option<&Operator>,
    settings: &Settings,
    (cache, run): (&Cache, &DryRun),
    report: &mut Report,
) {
    let Some(account) = request.account.as_ref().or(operator.map(|operator| &operator.account)) else {
        let message = "no operator's account was found to check; --service-account names one";
        return report.did(permissions::TOPIC, message);
    };
    let needed = run.predictions.values().flat_map(|prediction| prediction.needs.iter().copied());
    let in_use = needed.chain(cache.all(Kind::RayCronJob).map(|cron| cron.kind)).collect();
    // An operator that watches all namespaces makes cluster-wide lists, which need a ClusterRole.
    let is_configured = operator.is_some() || !request.flags.is_empty();
    let watched = overlap(&settings.namespaces, &request.namespaces).filter(|_| is_configured);
    let namespaces = match watched {
        Some(_) if settings.namespaces.is_empty() => Vec::new(),
        watched => watched.unwrap_or_else(|| request.namespaces.clone()),
    };
    permissions::check(source, &Requirements { account, settings, namespaces: &namespaces, in_use: &in_use }, report)
        .await;
}

/// Says what was read, and what was not.
fn account_for(cache: &Cache, run: &DryRun, scope: Scope, report: &mut Report) {
    let counts = Kind::RESOURCES.map(|kind| words::count(cache.all(kind).count(), kind.name()));
    report.did(RESOURCES, format!("{} in {}", counts.join(", "), words::scope(scope.namespaces)));
    let needed: BTreeSet<Kind> = run.predictions.values().flat_map(|it| it.needs.iter().copied()).collect();
    for (watch, list) in &cache.lists {
        let (kind, Err(why)) = (watch.kind, list) else { continue };
        let effect = match () {
            () if *why == Unread::Absent => continue,
            () if kind.is_essential() => "so resources were not judged",
            () if kind.is_resource() => "so they were not judged",
            () if needed.contains(&kind) && !report.hand_back => "so resources that have some were judged in part",
            () => continue,
        };
        report.could_not(RESOURCES, format!("cannot list {}, {effect}: {why}", kind.api().plural));
    }
    for (object, why) in &cache.undecodable {
        report.findings.push(Error.on(object.clone(), "invalid", format!("Rayward cannot read it: {why}")));
    }
    for (object, why) in run.unread.iter().filter(|_| !report.hand_back).collect::<Vec<_>>() {
        report.could_not(RESOURCES, format!("cannot read {object}, so what depends on it was not judged: {why}"));
    }
    if !run.restless.is_empty() {
        let names = words::some(run.restless.iter().map(Subject::to_string));
        report.could_not(RESOURCES, format!("the planners came to no end with {names}"));
    }
    let mut silent = BTreeMap::<&str, Vec<&String>>::new();
    for (head, why) in &run.silent_heads {
        let why = if rayward_client::is_proxy_denial(why) { "get on pods/proxy is denied" } else { why };
        silent.entry(why).or_default().push(head);
    }
    for (why, heads) in silent {
        report.could_not("Ray", format!("no answer from head pod {}: {why}", words::some(heads)));
    }
    if !scope.asks_ray && !report.hand_back {
        report.did("Ray", "it was not asked, so a job whose driver has ended may look healthy");
    }
}
