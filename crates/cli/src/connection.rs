//! The flags that choose a cluster and a namespace, as kubectl has them.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueHint};
use rayward_api::validate::names::is_dns_label;
use rayward_client::{Api, Config};

use crate::Client;

#[derive(Args, Clone, Debug, Default)]
pub struct Connection {
    /// The namespace [default: the context's]
    #[arg(short, long, help_heading = "Connection")]
    pub namespace: Option<String>,
    /// The kubeconfig's context [default: the current one]
    #[arg(long, help_heading = "Connection")]
    pub context: Option<String>,
    /// The kubeconfig [default: $KUBECONFIG, or ~/.kube/config]
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, help_heading = "Connection")]
    pub kubeconfig: Option<PathBuf>,
}

/// A [`Connection`] for a command that can also look at every namespace.
#[derive(Args, Clone, Debug, Default)]
pub struct Scope {
    #[command(flatten)]
    pub connection: Connection,
    /// Look in every namespace
    #[arg(short = 'A', long, help_heading = "Connection")]
    pub all_namespaces: bool,
}

impl Connection {
    /// The namespace that was asked for. As with kubectl, an empty one is none.
    pub fn chosen_namespace(&self) -> Option<&str> {
        self.namespace.as_deref().filter(|it| !it.is_empty())
    }

    /// Reads the kubeconfig, and sends nothing yet.
    pub async fn connect(&self) -> Result<Client> {
        let context = self.context.as_deref().filter(|it| !it.is_empty());
        let config = Config::load(self.kubeconfig.as_deref(), context).await?;
        let namespace = self.chosen_namespace().unwrap_or(config.namespace()).to_owned();
        Ok(Client { api: Api::new(&config)?, namespace })
    }
}

impl Scope {
    pub async fn connect(&self) -> Result<Client> {
        self.connection.connect().await
    }

    /// The namespace to list, or `None` for all.
    pub fn namespace<'a>(&self, client: &'a Client) -> Option<&'a str> {
        (!self.all_namespaces).then_some(&client.namespace)
    }
}

/// `setting` is the flag or field that the name came from.
pub fn check_namespace(name: &str, setting: &str) -> Result<()> {
    ensure!(is_dns_label(name), "{setting}: {name:?} is not a name that a namespace can have");
    Ok(())
}

/// Runs a command on this thread.
pub fn block_on<T>(command: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().context("cannot start")?;
    let outcome = runtime.block_on(command);
    // A name lookup that hangs must not hold up the exit.
    runtime.shutdown_background();
    outcome
}
