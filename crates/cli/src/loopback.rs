//! What the servers on this machine share: they listen on loopback, and answer only their own pages.

use std::net::Ipv4Addr;

use anyhow::{Context, Result};
use clap::Args;
use http::HeaderMap;
use http::header::ORIGIN;
use tokio::net::TcpListener;

use crate::Tone;
use crate::terminal::{Stream, note};

/// A browser sends a host's cookies to all its ports. So Ray's dashboards get another name for this machine.
pub const PAGE_HOST: &str = "127.0.0.1";
pub const DASHBOARD_HOST: &str = "localhost";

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
    pub fn announce(&self, address: &str, for_browser: &str) -> Result<()> {
        Stream::Out.print(&[address.into()])?;
        if !self.no_open && open::that_detached(for_browser).is_err() {
            note(Tone::Dim.of("No browser could be opened. Open that address in one."));
        }
        note(Tone::Dim.of("It is served until Ctrl-C."));
        Ok(())
    }
}

/// Any web page can make a browser call a local port, or give a name of its own the address of loopback.
pub fn is_own(headers: &HeaderMap, host: &str) -> bool {
    let has = |name: &str, value: &str| headers.get(name).is_some_and(|it| it == value);
    // An image or a frame sends no origin.
    let is_embedded = (has("sec-fetch-site", "cross-site") || has("sec-fetch-site", "same-site"))
        && !has("sec-fetch-dest", "document");
    !is_embedded
        && has("host", host)
        && headers.get_all(ORIGIN).iter().all(|origin| *origin == *format!("http://{host}"))
}
