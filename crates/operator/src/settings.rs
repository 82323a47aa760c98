//! What the command line decides.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use rayward_core::Config;
use rayward_core::config::Election;
use rayward_history::{Limits, Store};

#[derive(Clone, Debug)]
pub struct Settings {
    /// `use_routes` takes effect only if the cluster turns out to have Routes.
    pub config: Config,
    /// Without one: `KUBECONFIG`, the pod's service account, or `~/.kube/config`, in that order.
    pub kubeconfig: Option<PathBuf>,
    /// Empty for all.
    pub namespaces: Vec<String>,
    pub qps: f64,
    pub burst: u32,
    pub concurrency: usize,
    pub use_kubernetes_proxy: bool,
    pub election: Option<Election>,
    pub metrics_address: Address,
    pub probe_address: Address,
    /// Whether KubeRay's series for each resource are served.
    pub resource_metrics: bool,
    pub webhook: Option<Webhook>,
    pub history: Option<HistorySettings>,
}

#[derive(Clone, Debug)]
pub struct HistorySettings {
    pub store: Store,
    pub limits: Limits,
    /// Where the commands are served.
    pub address: Address,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Webhook {
    pub address: Address,
    /// The folder of `tls.crt` and `tls.key`.
    pub certificates: PathBuf,
}

/// Where to listen, in Go's notation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Address {
    Off,
    AllInterfaces(u16),
    Host(String, u16),
}

impl FromStr for Address {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const EXPECTED: &str = "expected :PORT, HOST:PORT, or 0 for no listener";
        if matches!(text, "0" | "") {
            return Ok(Self::Off);
        }
        let (host, port) = text.rsplit_once(':').ok_or(EXPECTED)?;
        let port = port.parse().map_err(|_| EXPECTED)?;
        match host.strip_prefix('[').and_then(|host| host.strip_suffix(']')) {
            Some(ipv6) => Ok(Self::Host(ipv6.to_owned(), port)),
            None if host.is_empty() => Ok(Self::AllInterfaces(port)),
            None if host.contains([':', '/']) => Err(EXPECTED),
            None => Ok(Self::Host(host.to_owned(), port)),
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Off => formatter.write_str("0"),
            Self::AllInterfaces(port) => write!(formatter, ":{port}"),
            Self::Host(host, port) if host.contains(':') => write!(formatter, "[{host}]:{port}"),
            Self::Host(host, port) => write!(formatter, "{host}:{port}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_are_read_as_go_writes_them() {
        for (text, address) in [
            ("0", Address::Off),
            (":8080", Address::AllInterfaces(8080)),
            ("localhost:1", Address::Host("localhost".into(), 1)),
            ("[::1]:80", Address::Host("::1".into(), 80)),
        ] {
            assert_eq!(address.to_string(), text);
            assert_eq!(text.parse(), Ok(address));
        }
        for bad in ["8080", ":http", ":65536", "::1:80", "http://host:80", "host:"] {
            assert!(bad.parse::<Address>().is_err(), "{bad}");
        }
    }
}
