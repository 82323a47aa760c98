//! Liveness and readiness probes for a Ray container that has none of its own.

use rayward_api::RayVersion;
use serde_json::{Value, json};

use super::{PodBuilder, Port};
use crate::build::proxies::{Location, Proxies};
use crate::{ClusterConfig, Kind, json};

/// From this release, the agent's `/api/healthz` covers the raylet and the GCS. It does not cover the dashboard.
const UNIFIED_HEALTH: RayVersion = RayVersion::new(2, 53, 0);
/// A probe can make only one HTTP request itself. Bash makes several without another process, in any Ray image.
/// Ray 2.46 and before answer 500 to a request that names no agent.
const HTTP_CHECK: &str = concat!(
    r#"ok() { { printf 'GET %s HTTP/1.0\r\nHost: localhost\r\nUser-Agent: probe\r\n\r\n' "$2" >&3 && "#,
    r#"read -r -t 10 _ code _ <&3; } "#,
    r#"3<>"/dev/tcp/localhost/$1" && [[ $code == 200 ]] || { echo "port $1 does not answer $2 with 200"; false; }; }"#,
);

type Route = (u16, &'static str);

pub(super) fn add(cluster: ClusterConfig, builder: &mut PodBuilder, follows_params: bool) {
    let is_head = builder.group.is_head();
    let is_unified = RayVersion::parse(&cluster.spec.ray_version).is_some_and(|version| version >= UNIFIED_HEALTH);
    let agent = Port::AGENT.moved_in(builder.group).unwrap_or(Port::AGENT.default);
    // With a user's own `ray start`, the dashboard may be on any port. Probe it only if the agent cannot report on the
    // GCS.
    let dashboard = dashboard_port(builder).filter(|_| is_head && (follows_params || !is_unified));
    let mut routes = vec![(agent, "/api/local_raylet_healthz")];
    routes.extend(dashboard.map(|port| (port, "/api/gcs_healthz")));

    let timeout = if is_head { 5 } else { 2 };
    let unified = json!({"httpGet": {"path": "/api/healthz", "port": agent}});
    let liveness = if is_unified { unified.clone() } else { exec(&routes) };
    let liveness = timed(liveness, Timing { delay: 30, period: 5, timeout, failures: 120 });

    let proxies = Proxies::of(cluster.meta);
    let proxy = (proxies.port_in(builder.group.template), "/-/healthz");
    let ray = builder.ray();
    // Each turns unready about as soon as a probe every five seconds would, whether Ray refuses or hangs.
    let readiness = if !is_head && cluster.origin() == Kind::RayService && proxies.location == Location::EveryNode {
        routes.push(proxy);
        timed(exec(&routes), Timing { delay: 0, period: 2, timeout, failures: 2 })
    } else if is_unified && dashboard.is_none() {
        timed(unified, Timing { delay: 0, period: 1, timeout, failures: 35 })
    } else {
        let probe = if is_head { lingering(&routes) } else { exec(&routes) };
        timed(probe, Timing { delay: 0, period: 2, timeout, failures: 18 })
    };
    for (field, probe) in [("livenessProbe", liveness), ("readinessProbe", readiness)] {
        if ray[field].is_null() {
            json::set(ray, &[field], probe);
        }
    }
}

/// Where the dashboard listens on localhost, if it does.
fn dashboard_port(builder: &PodBuilder) -> Option<u16> {
    let param = |name: &str| builder.params.get(name).map(|value| value.trim_matches(['\'', '"']).to_ascii_lowercase());
    let is_on = param("include-dashboard").is_none_or(|value| value == "true");
    let is_local = param("dashboard-host").is_none_or(|host| matches!(&*host, "0.0.0.0" | "127.0.0.1" | "localhost"));
    let usual = param(Port::DASHBOARD.option).is_none().then_some(Port::DASHBOARD.default);
    Port::DASHBOARD.moved_in(builder.group).or(usual).filter(|_| is_on && is_local)
}

fn exec(routes: &[Route]) -> Value {
    bash(&checks(routes))
}

/// Retries for most of the probe's period, so that the head is ready as soon as it answers.
fn lingering(routes: &[Route]) -> Value {
    let checks = checks(routes);
    bash(&format!("up() {{ {checks}; }}; for _ in {{1..18}}; do up &>/dev/null && exit; sleep 0.1; done; up"))
}

fn checks(routes: &[Route]) -> String {
    routes.iter().map(|(port, path)| format!("ok {port} {path}")).collect::<Vec<_>>().join(" && ")
}

fn bash(script: &str) -> Value {
    json!({"exec": {"command": ["bash", "-c", format!("{HTTP_CHECK}; {script}")]}})
}

struct Timing {
    delay: u32,
    period: u32,
    timeout: u32,
    failures: u32,
}

fn timed(mut probe: Value, timing: Timing) -> Value {
    for (field, count) in [
        ("initialDelaySeconds", timing.delay),
        ("periodSeconds", timing.period),
        ("timeoutSeconds", timing.timeout),
        ("failureThreshold", timing.failures),
    ] {
        json::set(&mut probe, &[field], count.into());
    }
    probe
}
