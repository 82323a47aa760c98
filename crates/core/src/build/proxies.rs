//! Where Ray Serve runs its proxies. It reads that from the first configuration it is given, and ignores later ones.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::build::pod;
use crate::{Meta, hash, json};

/// On a RayService's cluster. One that KubeRay or an earlier release made has none.
const ANNOTATION: &str = "state.rayward/proxies";
const GRPC_PORT: u16 = 9000;

/// This is a stored format.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Proxies {
    pub location: Location,
    /// The HTTP port, if the configuration names one.
    pub http: Option<u16>,
    /// The gRPC port, if there is a gRPC server.
    pub grpc: Option<u16>,
    /// A hash of the other `http_options` and `grpc_options`.
    pub options: Option<u32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Location {
    #[default]
    EveryNode,
    HeadOnly,
    Disabled,
}

impl Proxies {
    /// `None` for a `serveConfigV2` that Ray would reject. Ray's API takes no `http_options.location`.
    pub fn asked_by(config: &str) -> Option<Self> {
        Self::read(&rayward_api::validate::serve_config(config).ok()?)
    }

    pub fn read(config: &Value) -> Option<Self> {
        let port = |options: &str| match &config[options]["port"] {
            Value::Null => Some(None),
            Value::String(digits) => digits.trim().parse().ok().map(Some),
            number => u16::deserialize(number).ok().map(Some),
        };
        let has_grpc = !json::items(config, "/grpc_options/grpc_servicer_functions").is_empty();
        let mut others = json!([config["http_options"], config["grpc_options"]]);
        others.as_array_mut()?.iter_mut().for_each(|options| drop(json::object_at(options, &[]).remove("port")));
        Some(Self {
            options: Some(hash::of_json(&pod::canonical(&others)) as u32),
            location: Option::deserialize(&config["proxy_location"]).ok()?.unwrap_or_default(),
            http: port("http_options")?,
            grpc: has_grpc.then_some(port("grpc_options")?.unwrap_or(GRPC_PORT)),
        })
    }

    pub fn stamped_on(cluster: &Meta) -> Option<Self> {
        serde_json::from_str(cluster.annotation(ANNOTATION)?).ok()
    }

    pub fn of(cluster: &Meta) -> Self {
        Self::stamped_on(cluster).unwrap_or_default()
    }

    pub fn stamp(self, cluster: &mut Value) {
        json::set(cluster, &["metadata", "annotations", ANNOTATION], json!(self).to_string().into());
    }

    /// The HTTP port in a pod of this template.
    pub fn port_in(self, template: &Value) -> u16 {
        self.http.unwrap_or_else(|| pod::named_port(template, "serve", pod::SERVE_PORT))
    }

    pub fn differs_from(self, other: Self) -> bool {
        let effect = |it: Self| (it.location, it.http.unwrap_or(pod::SERVE_PORT), it.grpc);
        effect(self) != effect(other) || self.options.zip(other.options).is_some_and(|(own, other)| own != other)
    }

    /// Makes a configuration start these proxies, so that a new head's are where the Services look for them.
    pub fn apply_to(self, config: &mut Value) {
        json::set(config, &["proxy_location"], json!(self.location));
        json::set(config, &["http_options", "port"], self.http.unwrap_or(pod::SERVE_PORT).into());
        if let Some(port) = self.grpc {
            json::set(config, &["grpc_options", "port"], port.into());
        }
    }

    /// Points a Service's `serve` and `serve-grpc` ports at the proxies. The port numbers stay, because clients use
    /// them.
    pub fn set_target_ports(self, ports: &mut [Value]) {
        for port in ports.iter_mut().filter(|port| port["targetPort"].is_null()) {
            let target = match json::text(port, "/name") {
                "serve" => self.http,
                "serve-grpc" => self.grpc,
                _ => None,
            };
            if let Some(target) = target.filter(|target| port["port"] != *target) {
                json::set(port, &["targetPort"], target.into());
            }
        }
    }
}
