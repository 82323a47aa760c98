//! Chooses the proxy to the API server. hyper-util does the matching, on input that is put in its terms.

use std::fmt;
use std::net::IpAddr;

use anyhow::{Context, Result};
use http::Uri;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

const ESCAPED_IN_CREDENTIALS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'%').remove(b':');

/// Reads an environment variable.
pub type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

#[derive(Clone)]
pub struct Proxy {
    pub intercept: Intercept,
    /// The field or variable that names it.
    setting: &'static str,
}

impl Proxy {
    /// As in kubectl, `proxy_url` is always used, and the environment only without it.
    pub fn choose(server: &Uri, proxy_url: Option<&str>, environment: Environment) -> Result<Option<Self>> {
        let variable = |name: &str| {
            [name, &name.to_lowercase()].into_iter().filter_map(environment).find(|value| !value.is_empty())
        };
        let name = if is_plain(server) { "HTTP_PROXY" } else { "HTTPS_PROXY" };
        let (setting, url) = match (proxy_url.filter(|url| !url.is_empty()), variable(name)) {
            (Some(url), _) => ("proxy-url", url.to_owned()),
            (None, Some(url)) if !is_exempt(server, &variable("NO_PROXY").unwrap_or_default()) => (name, url),
            (None, _) => return Ok(None),
        };
        // The value is not quoted, since it may hold a password.
        let complaint =
            || format!("{setting}: expected http://, https:// or socks5://, then [USER:PASSWORD@]HOST[:PORT]");
        Ok(Some(Self { intercept: parse(&url).with_context(complaint)?, setting }))
    }

    pub fn is_socks(&self) -> bool {
        matches!(self.intercept.uri().scheme_str(), Some("socks5" | "socks5h"))
    }
}

impl fmt::Display for Proxy {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let address = self.intercept.uri().to_string();
        write!(formatter, "proxy {} (from {})", address.trim_end_matches('/'), self.setting)
    }
}

pub fn is_plain(server: &Uri) -> bool {
    server.scheme_str() == Some("http")
}

fn parse(url: &str) -> Option<Intercept> {
    let (scheme, rest) = url.split_once("://").unwrap_or(("http", url));
    let scheme = scheme.to_lowercase();
    let default_port = match scheme.as_str() {
        "http" => 80,
        "https" => 443,
        "socks5" | "socks5h" => 1080,
        _ => return None,
    };
    // hyper-util splits at the first `@`, and would take the rest of a password for the host.
    let (credentials, address) = match rest.rsplit_once('@') {
        Some((credentials, address)) => {
            (format!("{}@", utf8_percent_encode(credentials, ESCAPED_IN_CREDENTIALS)), address)
        }
        None => (String::new(), rest),
    };
    let address: Uri = format!("{scheme}://{address}").parse().ok()?;
    let host = address.host().filter(|host| !host.is_empty())?;
    let port = if address.authority()? == host { default_port } else { address.port_u16()? };
    let matcher = Matcher::builder().all(format!("{scheme}://{credentials}{host}:{port}")).build();
    matcher.intercept(&Uri::from_static("https://any"))
}

fn is_exempt(server: &Uri, no_proxy: &str) -> bool {
    let host = server.host().unwrap_or_default().trim_matches(['[', ']']);
    if host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.to_canonical().is_loopback()) {
        return true;
    }
    let port = format!(":{}", server.port_u16().unwrap_or(if is_plain(server) { 80 } else { 443 }));
    no_proxy.split(',').map(str::trim).any(|entry| {
        // hyper-util knows no ports and no `*.`, and its `*` covers only names.
        let has_port = entry.parse::<IpAddr>().is_err();
        let pattern = entry.strip_suffix(&port).filter(|_| has_port).unwrap_or(entry).trim_matches(['[', ']']);
        let pattern = if pattern.starts_with("*.") { &pattern[1..] } else { pattern };
        // In Go, a leading dot means subdomains only.
        let is_the_domain = pattern.strip_prefix('.').is_some_and(|domain| domain.eq_ignore_ascii_case(host));
        entry == "*" || !is_the_domain && Matcher::builder().all("any").no(pattern).build().intercept(server).is_none()
    })
}
