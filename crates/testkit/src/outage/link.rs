//! Cuts the operator off from the API server, and nobody else.

use std::fs;

use serde_json::Value;

use crate::command::run;
use crate::test::Test;

/// The API server listens on every address of the node, and no stand-in pod gets this one.
const ADDRESS: &str = "10.245.255.254";
const TABLE: &str = "operator_link";

/// The operator's own route to the API server.
pub struct Link(());

/// It takes the place of any earlier one.
pub struct Cut(());

impl Link {
    /// Restarts the operator on it.
    pub fn of(test: &Test) -> Self {
        let file = test.folder().join("kubeconfig");
        let text = fs::read_to_string(&file).expect("the operator has a kubeconfig");
        let mut config: Value = serde_json::from_str(&text).expect("the kubeconfig is JSON");
        let cluster = &mut config["clusters"][0]["cluster"];
        cluster["server"] = format!("https://{ADDRESS}:6443").into();
        cluster["tls-server-name"] = "kubernetes.default".into();
        fs::write(&file, config.to_string()).expect("the test's folder is writable");
        test.operator().restart();
        Self(())
    }

    pub fn drop_packets(&self) -> Cut {
        Cut::by(&[format!("{} drop", requests()), format!("{} drop", replies())])
    }

    /// The operator learns of it from its next packet, which may be the probe of a quiet connection.
    pub fn reset_connections(&self) -> Cut {
        Cut::by(&[format!("{} reject with tcp reset", requests())])
    }

    /// A write on an open connection lands, and the operator is not told.
    pub fn drop_replies(&self) -> Cut {
        Cut::by(&[format!("{} drop", replies())])
    }
}

fn requests() -> String {
    format!("ip daddr {ADDRESS} tcp dport 6443")
}

fn replies() -> String {
    format!("ip saddr {ADDRESS} tcp sport 6443")
}

impl Cut {
    fn by(rules: &[String]) -> Self {
        let rules = rules.join("; ");
        let script = format!(
            "add table ip {TABLE}
             flush table ip {TABLE}
             table ip {TABLE} {{
                 chain in {{ type filter hook input priority 0; {rules}; }}
             }}\n"
        );
        run("nft", &["-f", "-"], &script).ok();
        Self(())
    }
}

impl Drop for Cut {
    fn drop(&mut self) {
        run("nft", &["delete", "table", "ip", TABLE], "");
    }
}
