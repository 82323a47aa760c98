//! What the servers on this machine share: they listen on loopback, and answer only their own pages.

use std::net::Ipv4Addr;

use anyhow::{Context, Result};
use clap::Args;
use http::HeaderMap;
use http::header::{HOST, ORIGIN};
use tokio::net::TcpListener;

use crate::Tone;
use crate::terminal::{Stream, note};

#[derive(Args, Debug)]
#[group(skip)]
pub struct Flags {
    /// The port on this machine [default: a free one]
    #[arg(short, long, default_value_t = 0, hide_default_value = true)]
    pub port: u16,
    /// Only print the address, and open no browser
    #[arg(long)]
    no_open: bool,
}

pub async fn listen(port: u16) -> Result<(TcpListener, u16)> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
        .await
        .with_context(|| format!("--port: cannot listen on port {port}"))?;
    let port = listener.local_addr()?.port();
    Ok((listener, port))
}

impl Flags {
    /// The address is the first line of the output.
    pub fn announce(&self, address: &str) -> Result<()> {
        Stream::Out.print(&[address.into()])?;
        if !self.no_open && open::that_detached(address).is_err() {
            note(Tone::Dim.of("No browser could be opened. Open that address in one."));
        }
        note(Tone::Dim.of("It is served until Ctrl-C."));
        Ok(())
    }
}

/// Any web page can make a browser call a local port, or give a name of its own the address of loopback.
pub fn is_own(headers: &HeaderMap, hosts: &[String]) -> bool {
    let host = hosts.iter().find(|host| headers.get(HOST).is_some_and(|it| it == host.as_str()));
    host.is_some_and(|host| headers.get_all(ORIGIN).iter().all(|origin| *origin == *format!("http://{host}")))
}
