//! Gives a cluster its Serve configuration, and finds out whether it runs it.

use std::time::Duration;

use rayward_api::{ApplicationStatus, ServeClusterStatus, validate};

use super::cluster::has_failed;
use super::record::{Deployed, Rejected, digest};
use super::{Entry, Health, ServeCluster, Service, accepted};
use crate::build::proxies::{Location, Proxies};
use crate::dashboard::{Dashboard, Unreached};
use crate::pass::report::MESSAGE_LIMIT;
use crate::ray::{RayCall, RayError, RayReply, ServeStatus, lacking_resources};
use crate::{Cause, CauseKind, Pass, Prunable, json, text};

pub const POLL: Duration = Duration::from_secs(2);
/// The least time between two deployments to a Ray that keeps saying that it has no application.
const REDEPLOY_AFTER: Duration = Duration::from_secs(5);
/// How long after its time-out a request may still take effect.
const LATEST_LANDING: Duration = Duration::from_secs(30);
/// Ray also answers 400 for a passing fault of its own. How often to try again, until the rejection has each age.
const RETRIES: [(Duration, Duration); 2] =
    [(Duration::from_secs(10), Duration::from_secs(2)), (Duration::from_secs(60), Duration::from_secs(10))];
const SLOWEST_RETRY: Duration = Duration::from_secs(30);

pub struct Body {
    pub text: String,
    has_applications: bool,
}

/// The request that deploys a `serveConfigV2` to a cluster.
pub fn body(config: &str, cluster: &ServeCluster) -> Result<Body, String> {
    let mut value = validate::serve_config(config).map_err(|error| error.to_string())?;
    let proxies = cluster.started_proxies.zip(Proxies::read(&value));
    if let Some((own, _)) = proxies.filter(|(own, asked)| own.differs_from(*asked)) {
        own.apply_to(&mut value);
    }
    let capacity = cluster.stored.target_capacity;
    let fields = json::object_at(&mut value, &[]);
    fields.extend(capacity.map(|capacity| ("target_capacity".to_owned(), capacity.into())));
    Ok(Body { text: value.to_string(), has_applications: !json::items(&value, "/applications").is_empty() })
}

/// Sets the cluster's health, and returns its part of the status.
pub fn plan(pass: &mut Pass, service: &mut Service, cluster: &mut ServeCluster) -> ServeClusterStatus {
    let rejection = rejection(service, cluster);
    let is_specs = cluster.follows_spec && rejection.is_none();
    let mut status =
        ServeClusterStatus { ray_cluster_status: Some(cluster.status.clone().pruned()), ..cluster.stored.clone() };
    let config =
        if is_specs { Ok(Some(service.spec.serve_config_v2.clone())) } else { accepted::read(pass, service, cluster) };
    let Ok(config) = config else {
        // The questions that are under way go on.
        [deploy_topic(cluster), status_topic(cluster)].iter().for_each(|topic| _ = pass.recall_ray(topic));
        (cluster.has_capacity, service.next.rejection) = (false, rejection.or(service.next.rejection.take()));
        return status;
    };
    let wanted = config.as_deref().and_then(|config| {
        let body = body(config, cluster).ok()?;
        let is_kept = service.acts && accepted::keep(pass, cluster, config);
        Some(WantedConfig { config, body, is_specs, is_kept })
    });
    match sync_config(pass, service, cluster, wanted) {
        Ok(serve) => {
            let applications = serve.applications.iter().map(|(name, it)| (display_name(name).into(), it.clone()));
            status.application_statuses = applications.collect();
        }
        Err(Unreached::Pending) => cluster.health = Health::Unknown,
        Err(Unreached::Because(cause)) => {
            status.application_statuses.clear();
            cluster.health = Health::Lacking(cause);
        }
    }
    if let Some(rejection) = rejection {
        // Ray's words may quote the configuration, which may hold secrets.
        pass.warn(CauseKind::ServeConfigRefused, "spec.serveConfigV2 is invalid; the status says why");
        if cluster.name() == service.pending_name() {
            cluster.health = Health::Lacking(rejection.clone());
        }
        service.next.rejection = Some(rejection);
    }
    status
}

/// The Serve configuration that a cluster should run.
struct WantedConfig<'a> {
    config: &'a str,
    body: Body,
    /// It is the spec's configuration, and not an earlier one.
    is_specs: bool,
    is_kept: bool,
}

fn deploy_topic(cluster: &ServeCluster) -> String {
    format!("deploy {}", cluster.name())
}

fn status_topic(cluster: &ServeCluster) -> String {
    format!("serve {}", cluster.name())
}

fn rejection(service: &mut Service, cluster: &ServeCluster) -> Option<Cause> {
    let (config, entry) = (&service.spec.serve_config_v2, &cluster.entry);
    let by_ray = entry.rejected.clone().filter(|rejected| cluster.follows_spec && rejected.config == digest(config));
    if entry.rejected.is_some() && by_ray.is_none() {
        end_rejection(service.entry(cluster.name()));
    }
    let message =
        cluster.follows_spec.then(|| body(config, cluster).err())?.or(by_ray.map(|rejected| rejected.message))?;
    Some(Cause::new(CauseKind::InvalidServeConfig, message))
}

fn sync_config<'a>(
    pass: &mut Pass<'a>,
    service: &mut Service,
    cluster: &mut ServeCluster,
    wanted: Option<WantedConfig>,
) -> Result<&'a ServeStatus, Unreached> {
    if !cluster.head_is_up() {
        let waiting = || cluster.cause(CauseKind::Starting, "waiting for its head pod");
        return Err(Unreached::Because(cluster.obstacle().unwrap_or_else(waiting)));
    }
    let (dashboard, entry) = (&Dashboard::of(pass, cluster.config(pass, service), cluster.head)?, &cluster.entry);
    let is_deployed =
        |wanted: &WantedConfig| entry.deployed.as_ref().is_some_and(|it| it.body == digest(&wanted.body.text));
    let undone = wanted.as_ref().filter(|wanted| service.acts && !is_deployed(wanted));
    let failure = undone.and_then(|wanted| deploy(pass, service, cluster, dashboard, wanted));
    if let Some(wanted) = wanted.as_ref().filter(|wanted| entry.accepted.is_none() && is_deployed(wanted)) {
        // The first release kept no large configuration.
        service.entry(cluster.name()).accept(wanted.config);
    }
    cluster.has_capacity = undone.is_none() || failure.is_some();
    if undone.is_none() && service.entry(cluster.name()).rejected.is_some() {
        try_again(pass, service, cluster, dashboard);
    }

    // An answer from before the last accepted request never counts as readiness.
    let last_request = (entry.round, entry.deployed.is_some());
    let serve = match dashboard.ask(pass, &status_topic(cluster), RayCall::ServeStatus, last_request, Some(POLL)) {
        Some(Ok(RayReply::Serve(serve))) => serve,
        Some(Err(error)) => return Err(Unreached::Because(failure.unwrap_or_else(|| trouble(cluster, "read", error)))),
        _ => return Err(failure.map_or(Unreached::Pending, Unreached::Because)),
    };
    cluster.is_empty = serve.applications.is_empty();
    service.entry(cluster.name()).blank = cluster.is_empty && wanted.is_none() && entry.accepted.is_some();
    // A request that had timed out has landed after a later one.
    let is_overwritten = wanted.is_some() && undone.is_none() && shortfall(cluster, serve).is_some();
    let lack = match failure {
        Some(failure) => Some(failure),
        None if undone.is_some() || is_overwritten => {
            Some(cluster.cause(CauseKind::Starting, "sending the Serve configuration"))
        }
        None => shortfall(cluster, serve).filter(|_| wanted.is_none()).or_else(|| obstacle(service, cluster, serve)),
    };
    cluster.health = lack.map_or(Health::Fine, Health::Lacking);
    // A head without fault tolerance forgets its applications when it restarts.
    let has_forgotten =
        cluster.is_empty && undone.is_none() && wanted.is_some_and(|wanted| wanted.body.has_applications);
    if (has_forgotten || is_overwritten)
        && entry.deployed.as_ref().is_some_and(|deployed| pass.elapsed(deployed.time, REDEPLOY_AFTER))
    {
        begin_round(service.entry(cluster.name()));
    }
    let doubt = entry.unanswered.as_ref().filter(|_| entry.deployed.is_some());
    if doubt.is_some_and(|unanswered| pass.elapsed(unanswered.time, LATEST_LANDING)) {
        let next = service.entry(cluster.name());
        next.unanswered = None;
        begin_round(next);
    }
    Ok(serve)
}

/// Returns why the request fails, if it does and will be repeated.
fn deploy(
    pass: &mut Pass,
    service: &mut Service,
    cluster: &ServeCluster,
    dashboard: &Dashboard,
    wanted: &WantedConfig,
) -> Option<Cause> {
    if cluster.entry.deployed.is_some() {
        begin_round(service.entry(cluster.name()));
        return None;
    }
    let topic = deploy_topic(cluster);
    // Store an edited configuration before sending it, or the next edit could lose it. The first one is stored while
    // the head starts.
    if !wanted.is_kept && cluster.entry.accepted.is_some() {
        pass.recall_ray(&topic);
        return None;
    }
    let every = matches!(pass.recall_ray(&topic), Some(Err(_))).then_some(POLL);
    let call = RayCall::ServeDeploy { body: wanted.body.text.as_str().into() };
    let answer = dashboard.ask(pass, &topic, call, cluster.entry.round, every);
    let body = digest(&wanted.body.text);
    if matches!(pass.recall_ray(&topic), Some(Err(RayError::Unreachable(_)))) {
        let body = answer.map(|_| body.clone()).unwrap_or_default();
        let unanswered = &mut service.entry(cluster.name()).unanswered;
        if unanswered.as_ref().is_none_or(|earlier| earlier.body != body && !earlier.body.is_empty()) {
            // With two unanswered requests, either may land last.
            *unanswered =
                Some(Deployed { body: if unanswered.is_none() { body } else { String::new() }, time: pass.now() });
            if answer.is_none() {
                // Send nothing until the record is written: the next answer would erase the only sign of that request.
                pass.postpone(&topic);
            }
        }
    }
    match answer? {
        // A request with another body is still on its way, and will overwrite this one.
        Ok(_) if pass.is_asking(&topic) => {}
        Ok(_) => {
            let next = service.entry(cluster.name());
            next.accept(wanted.config);
            next.unanswered = next.unanswered.take().filter(|unanswered| unanswered.body != body);
            next.deployed = Some(Deployed { body, time: pass.now() });
            service.next.deployed = Some(format!("RayCluster {} has accepted its Serve configuration", cluster.name()));
        }
        Err(RayError::Refused { status: 400, message }) if wanted.is_specs => {
            let message = text::head(&format!("Ray rejects spec.serveConfigV2: {message}"), MESSAGE_LIMIT);
            let next = service.entry(cluster.name());
            next.rejected = Some(Rejected { config: digest(wanted.config), message, time: pass.now() });
            begin_round(next);
        }
        Err(error) => {
            let note = format!("RayCluster {} does not take its Serve configuration", cluster.name());
            pass.warn(CauseKind::ServeConfigRefused, note);
            return Some(trouble(cluster, "update", error));
        }
    }
    None
}

/// Sends a rejected configuration again. Nothing is written while Ray goes on rejecting it.
fn try_again(pass: &mut Pass, service: &mut Service, cluster: &ServeCluster, dashboard: &Dashboard) {
    let Some(rejected) = &cluster.entry.rejected else { return };
    let Ok(body) = body(&service.spec.serve_config_v2, cluster) else { return };
    let every =
        RETRIES.into_iter().find(|(age, _)| !pass.elapsed(rejected.time, *age)).map_or(SLOWEST_RETRY, |it| it.1);
    let call = RayCall::ServeDeploy { body: body.text.into() };
    if let Some(Ok(_)) = dashboard.ask(pass, &deploy_topic(cluster), call, cluster.entry.round, Some(every)) {
        end_rejection(service.entry(cluster.name()));
    }
}

/// A retry may have succeeded without a reply, so send the wanted configuration again.
fn end_rejection(entry: &mut Entry) {
    entry.rejected = None;
    begin_round(entry);
}

fn begin_round(entry: &mut Entry) {
    (entry.deployed, entry.round) = (None, entry.round.wrapping_add(1));
}

fn trouble(cluster: &ServeCluster, verb: &str, error: &RayError) -> Cause {
    let kind =
        if matches!(error, RayError::Unreachable(_)) { CauseKind::RayUnreachable } else { CauseKind::ServeError };
    cluster.cause(kind, format!("cannot {verb} the Serve applications: {error}"))
}

/// Capacity is set with the whole configuration, so that of a cluster whose configuration is unknown cannot be raised.
fn shortfall(cluster: &ServeCluster, serve: &ServeStatus) -> Option<Cause> {
    let (actual, wanted) = serve.target_capacity.zip(cluster.stored.target_capacity)?;
    let message = format!("it runs at {actual}% of its capacity, and its Serve configuration is not known");
    (actual < wanted.into()).then(|| cluster.cause(CauseKind::CapacityFixed, message))
}

/// Why a cluster that has its configuration cannot take requests.
fn obstacle(service: &Service, cluster: &ServeCluster, serve: &ServeStatus) -> Option<Cause> {
    let mut lagging = serve.applications.iter().filter(|(_, application)| application.status != "RUNNING");
    let failed = lagging.clone().find(|(_, it)| has_failed(&it.status));
    if let Some((name, application)) = failed {
        return Some(cluster.cause(CauseKind::ApplicationFailed, explain(name, application)));
    }
    let waiting = match lagging.next() {
        // While pods start, the resources may be on their way.
        Some(_) if let Some(cause) = unschedulable(serve).filter(|_| cluster.obstacle().is_none()) => {
            cluster.named(cause)
        }
        Some((name, application)) => cluster.cause(CauseKind::Starting, explain(name, application)),
        None if serve.applications.is_empty() => cluster.cause(CauseKind::Starting, "Serve has no application"),
        None if !cluster.serving.is_empty() || cluster.proxies.location == Location::Disabled => return None,
        None if service.spec.exclude_head_pod_from_serve_svc && cluster.proxies.location == Location::HeadOnly => {
            cluster.cause(CauseKind::NoServingPod, "proxy_location is HeadOnly, and excludeHeadPodFromServeSvc is set")
        }
        None if service.spec.exclude_head_pod_from_serve_svc && is_workerless(cluster) => {
            cluster.cause(CauseKind::NoServingPod, "it has no worker, and excludeHeadPodFromServeSvc is set")
        }
        None => cluster.cause(CauseKind::Starting, "no pod takes requests yet"),
    };
    // An application that waits for a broken pod says only that it lacks resources.
    Some(cluster.obstacle().filter(|obstacle| !obstacle.is_starting()).unwrap_or(waiting))
}

fn unschedulable(serve: &ServeStatus) -> Option<Cause> {
    let mut deployments =
        serve.applications.iter().flat_map(|(name, it)| it.serve_deployment_statuses.iter().map(move |it| (name, it)));
    deployments.find_map(|(application, (name, deployment))| {
        let (application, lacking) = (display_name(application), lacking_resources(&deployment.message)?);
        let message = format!("each replica of deployment {name} in application {application} needs {lacking}");
        Some(Cause {
            output: deployment.message.trim().into(),
            ..Cause::new(CauseKind::ReplicasUnschedulable, message)
        })
    })
}

/// A cluster's status leaves out a count of zero. At no capacity, no worker is needed yet.
fn is_workerless(cluster: &ServeCluster) -> bool {
    let is_counted = cluster.status.observed_generation.is_some();
    is_counted && cluster.status.desired_worker_replicas.unwrap_or(0) == 0 && cluster.stored.target_capacity != Some(0)
}

fn explain(name: &str, application: &ApplicationStatus) -> String {
    let mut words = format!("application {} is {}", display_name(name), application.status);
    if !application.message.is_empty() {
        words += &format!(": {}", application.message.trim());
    }
    let mut deployments = application.serve_deployment_statuses.iter();
    if let Some((name, deployment)) = deployments.find(|(_, it)| it.status != "HEALTHY" && !it.message.is_empty()) {
        words += &format!("; deployment {name}: {}", deployment.message.trim());
    }
    words
}

fn display_name(application: &str) -> &str {
    if application.is_empty() { "default" } else { application }
}
