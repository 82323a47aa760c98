//! `rayward dashboard`.

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use super::proxy::Proxy;
use crate::target::Target;
use crate::{Connection, loopback};

#[derive(Args, Debug)]
pub struct Flags {
    /// A job, a cluster or a service, as NAME or KIND/NAME
    #[arg(value_name = "RESOURCE", num_args = 1..=2, required = true)]
    resource: Vec<String>,
    #[command(flatten)]
    server: loopback::Flags,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(flags: Flags) -> Result<ExitCode> {
    let (target, client) = (Target::parse(&flags.resource)?, flags.connection.connect().await?);
    let root = target.find(&client).await?;
    let address = Proxy::start(client, root, flags.server.port, false).await?;
    flags.server.announce(&address, &address)?;
    tokio::signal::ctrl_c().await?;
    Ok(ExitCode::SUCCESS)
}
