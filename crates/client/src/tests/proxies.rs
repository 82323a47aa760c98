//! Which proxy is chosen, and what goes through it.

use http::Request;
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::servers::{CREDENTIALS, Identity, Proxy, api_server, bundle, tls};
use super::{assert_refused, get, kubeconfig, load};
use crate::{Api, Body, config};

/// Sends nothing.
async fn chosen(server: &str, proxy_url: &str, environment: &str) -> Result<String, String> {
    let config = load(json!({"server": server, "proxy-url": proxy_url}), environment).await?;
    Ok(config.proxy.map_or("none".into(), |proxy| proxy.to_string()))
}

#[tokio::test]
async fn the_proxy_comes_from_the_kubeconfig_or_else_the_schemes_variable() {
    for (server, proxy_url, environment, expected) in [
        ("https://api.test", "", "HTTPS_PROXY=a:1 https_proxy=b HTTP_PROXY=c", "http://a:1 (from HTTPS_PROXY)"),
        ("https://api.test", "", "HTTPS_PROXY= https_proxy=HTTPS://b/", "https://b:443 (from HTTPS_PROXY)"),
        ("http://api.test", "", "HTTPS_PROXY=a http_proxy=socks5h://[::1]", "socks5h://[::1]:1080 (from HTTP_PROXY)"),
        ("https://api.test", "", "HTTP_PROXY=a ALL_PROXY=b", "none"),
        ("https://api.test", "", "HTTPS_PROXY=a no_proxy=api.test", "none"),
        ("https://api.test", "", "HTTPS_PROXY=ftp://a NO_PROXY=api.test", "none"),
        ("https://api.test", "http://p", "HTTPS_PROXY=a NO_PROXY=*", "http://p:80 (from proxy-url)"),
        ("https://127.0.0.1", "http://u:p@ss@p:1", "", "http://p:1 (from proxy-url)"),
        ("https://127.0.0.2:6443", "", "HTTPS_PROXY=a", "none"),
        ("https://[::1]:6443", "", "HTTPS_PROXY=a", "none"),
        ("http://localhost:8001", "", "HTTP_PROXY=a", "none"),
    ] {
        let proxy = chosen(server, proxy_url, environment).await.unwrap();
        assert_eq!(proxy.trim_start_matches("proxy "), expected, "{server} with {environment}");
    }
}

#[tokio::test]
async fn no_proxy_is_read_as_go_reads_it() {
    for (server, exempting, others) in [
        (
            "api.corp.test",
            "* API.corp.test corp.test .corp.test *.corp.test x,,test corp.test:443",
            "orp.test , test:80",
        ),
        ("corp.test:6443", "corp.test corp.test:6443", ".corp.test *.corp.test corp.test:443 :6443 api.corp.test"),
        ("10.1.2.3:6443", "* 10.1.2.3 10.0.0.0/8 10.1.2.3:6443", "10.1.2.4 10.2.0.0/16 10.1.2.3:443 2.3 10.1.*"),
        ("[fd00::1]", "* fd00::1 fd00::/8 [fd00::1]:443", "fd00::2 fe00::/8 [fd00::1]:80 fd00::1:443"),
    ] {
        for (lists, is_exempt) in [(exempting, true), (others, false)] {
            for list in lists.split(' ') {
                let proxy = chosen(&format!("https://{server}"), "", &format!("HTTPS_PROXY=p NO_PROXY={list}")).await;
                assert_eq!(proxy.unwrap() == "none", is_exempt, "{server} with {list}");
            }
        }
    }
}

#[tokio::test]
async fn a_bad_proxy_is_named_but_not_quoted() {
    for url in ["ftp://u:hunter2@p", "socks4://p", "http://u:hunter2", "http://u:hunter2@", "u:hunter2@p:99999", "://"]
    {
        let variable = format!("HTTPS_PROXY={url}");
        for (setting, proxy_url, environment) in [("proxy-url", url, ""), ("HTTPS_PROXY", "", &variable)] {
            let why = chosen("https://api.test", proxy_url, environment).await.unwrap_err();
            assert!(why.starts_with(&format!("{setting}: expected http://")) && !why.contains("hunter2"), "{why}");
        }
    }
}

#[tokio::test]
async fn a_credential_plugin_is_told_the_clusters_own_proxy() {
    for proxy_url in [None, Some("http://p")] {
        let user = json!({"exec": {"command": "true", "provideClusterInfo": true}});
        let file = kubeconfig(json!({"server": "https://api.test", "proxy-url": proxy_url}), user);
        let (kube, _) = config::select(file, None).await.unwrap();
        assert_eq!(kube.auth_info.exec.unwrap().cluster.unwrap().proxy_url.as_deref(), proxy_url);
    }
}

/// An API server that only the proxy knows by its name.
async fn behind_proxy(server_scheme: &str, scheme: &str, needs_password: bool) -> (Value, Proxy) {
    let (server, proxy) = (Identity::self_signed(), Identity::new("proxy", None, |_| {}));
    let port = api_server(tls(&[&server]).filter(|_| server_scheme == "https")).await;
    let roots = bundle(&[&server, &proxy]);
    let cluster = json!({"server": format!("{server_scheme}://api.test:6443"), "certificate-authority-data": roots});
    match scheme {
        "socks5" => (cluster, Proxy::socks(port, needs_password).await),
        _ => (cluster, Proxy::http(tls(&[&proxy]).filter(|_| scheme == "https"), port, needs_password).await),
    }
}

#[tokio::test]
async fn each_kind_of_proxy_is_used_with_and_without_a_password() {
    for (server_scheme, scheme, asked) in [
        ("https", "http", "CONNECT api.test:6443"),
        ("https", "https", "CONNECT api.test:6443"),
        ("https", "socks5", "SOCKS api.test:6443"),
        ("http", "http", "GET http://api.test:6443/version"),
        ("http", "https", "GET http://api.test:6443/version"),
        ("http", "socks5", "SOCKS api.test:6443"),
    ] {
        for credentials in ["", &format!("{CREDENTIALS}@"), "ann:hunter2@:%2F%25@"] {
            let (mut cluster, proxy) = behind_proxy(server_scheme, scheme, !credentials.is_empty()).await;
            let url = format!("{scheme}://{credentials}127.0.0.1:{}", proxy.port);
            let request = get(cluster.clone(), &format!("{server_scheme}_proxy={url}")).await.unwrap();
            assert!(request.starts_with("200 GET"), "{request}");
            assert!(asked.starts_with("GET") || !request.contains("proxy-authorization"), "{request}");
            cluster["proxy-url"] = url.into();
            assert_eq!(get(cluster, "").await.unwrap(), request);
            assert_eq!(proxy.asked(), [asked, asked]);
        }
    }
}

#[tokio::test]
async fn a_refusal_names_the_proxy_and_not_its_password() {
    for (scheme, words) in
        [("http", "authorization required"), ("https", "authorization required"), ("socks5", "SOCKS")]
    {
        let (cluster, proxy) = behind_proxy("https", scheme, true).await;
        let outcome = get(cluster, &format!("HTTPS_PROXY={scheme}://ann:hunter3@127.0.0.1:{}", proxy.port)).await;
        assert!(!format!("{outcome:?}").contains("hunter"), "{outcome:?}");
        assert_refused(outcome.clone(), &format!("proxy {scheme}://127.0.0.1:{} (from HTTPS_PROXY): ", proxy.port));
        assert_refused(outcome, words);
    }
}

#[tokio::test]
async fn both_the_proxy_and_the_server_behind_it_are_verified() {
    for (scheme, asked) in [("https", 0), ("http", 1), ("socks5", 1)] {
        let (mut cluster, proxy) = behind_proxy("https", scheme, false).await;
        cluster["certificate-authority-data"] = bundle(&[&Identity::new("other", None, |_| {})]).into();
        assert_refused(
            get(cluster, &format!("HTTPS_PROXY={scheme}://127.0.0.1:{}", proxy.port)).await,
            "UnknownIssuer",
        );
        assert_eq!(proxy.asked().len(), asked);
    }
}

#[tokio::test]
async fn a_websocket_goes_through_the_proxy() {
    for scheme in ["http", "https", "socks5"] {
        let (cluster, proxy) = behind_proxy("https", scheme, true).await;
        let config = load(cluster, &format!("HTTPS_PROXY={scheme}://{CREDENTIALS}@127.0.0.1:{}", proxy.port)).await;
        let request = Request::get("/logs").header("connection", "Upgrade").header("upgrade", "websocket");
        let response = Api::new(&config.unwrap()).unwrap().send(request.body(Body::empty()).unwrap()).await.unwrap();
        let mut socket = TokioIo::new(hyper::upgrade::on(response).await.unwrap());
        socket.write_u8(7).await.unwrap();
        assert_eq!((socket.read_u8().await.unwrap(), proxy.asked().len()), (7, 1));
    }
}
