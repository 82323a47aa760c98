//! A headless Chromium, driven through WebDriver.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::command::signal;
use crate::json::Json;
use crate::ray::DashboardClient;

const PATIENCE: Duration = Duration::from_secs(90);
const ELEMENT: &str = "/element-6066-11e4-a52e-4f735466cecf";
const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
    --disable-component-update --disable-sync --disable-dev-shm-usage --window-size=1280,900";

/// Every call that names an element waits until there is one. Chromium ends when this is dropped.
pub struct Browser {
    driver: Child,
    client: DashboardClient,
    session: String,
}

impl Browser {
    /// Its profile and its downloads go into `folder`.
    pub fn start(folder: &Path) -> Self {
        let port = TcpListener::bind("127.0.0.1:0").and_then(|it| it.local_addr()).expect("a free port").port();
        let mut command = Command::new("chromedriver");
        command.arg(format!("--port={port}")).process_group(0).stdout(Stdio::null()).stderr(Stdio::null());
        let driver = command.spawn().expect("lab/install browser has installed chromedriver");
        let mut browser =
            Self { driver, client: DashboardClient::new("127.0.0.1").on_port(port), session: String::new() };
        let mut flags = Vec::from_iter(FLAGS.split_whitespace().map(str::to_owned));
        flags.push(format!("--user-data-dir={}", folder.join("chromium").display()));
        // Its sandbox does not start as root.
        flags.extend(fs::metadata("/proc/self").is_ok_and(|it| it.uid() == 0).then(|| "--no-sandbox".into()));
        let options = json!({"args": flags, "prefs": {"download.default_directory": folder}});
        let wanted = json!({"goog:chromeOptions": options, "goog:loggingPrefs": {"browser": "SEVERE"}});
        let session =
            browser.until("Chromium starts", || browser.call("", json!({"capabilities": {"alwaysMatch": wanted}})));
        browser.session = format!("/{}", session.text("/sessionId"));
        browser
    }

    #[track_caller]
    pub fn open(&self, url: &str) {
        self.until("the page opens", || self.call("/url", json!({"url": url})));
    }

    /// What a function's body returns.
    #[track_caller]
    pub fn script(&self, body: &str) -> Value {
        self.until(body, || self.call("/execute/sync", json!({"script": body, "args": []})))
    }

    /// Of all that match, as it shows.
    pub fn text(&self, selector: &str) -> String {
        let all =
            format!("return [...document.querySelectorAll({})].map(it => it.innerText).join('\\n')", json!(selector));
        self.script(&all).text("").to_owned()
    }

    #[track_caller]
    pub fn shows(&self, selector: &str, words: &str) -> &Self {
        let look = || Some(self.text(selector)).filter(|it| it.contains(words)).ok_or_else(|| self.text("body"));
        self.until(&format!("{selector} shows {words:?}"), look);
        self
    }

    #[track_caller]
    pub fn click(&self, selector: &str) -> &Self {
        self.act(selector, "click", json!({}))
    }

    /// Enter is `\n`.
    #[track_caller]
    pub fn type_in(&self, selector: &str, keys: &str) -> &Self {
        self.act(selector, "value", json!({"text": keys}))
    }

    #[track_caller]
    pub fn go_to_new_tab(&self) {
        let second = || self.call("/window/handles", Value::Null)?.get(1).cloned().ok_or(String::new());
        self.until("a tab opens", || self.call("/window", json!({"handle": second()?})));
    }

    /// Scripts that have failed, and what the content security policy has stopped, since the last call.
    pub fn errors(&self) -> Vec<Value> {
        let entries = self.until("the log is read", || self.call("/se/log", json!({"type": "browser"})));
        entries
            .items("")
            .iter()
            .filter(|entry| !["network", "console-api"].contains(&entry.text("/source")))
            .cloned()
            .collect()
    }

    /// Demands that the screen has no error and fits a phone. Saves it, light, dark and narrow, in the folder that
    /// `RAYWARD_TEST_SCREENSHOTS` names.
    #[track_caller]
    pub fn inspect(&self, name: &str) {
        let folder = std::env::var_os("RAYWARD_TEST_SCREENSHOTS").map(PathBuf::from);
        for (look, scheme, width) in [("narrow", "light", 400), ("dark", "dark", 1280), ("light", "light", 1280)] {
            self.devtools(
                "Emulation.setEmulatedMedia",
                json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]}),
            );
            let size =
                |height: Value| json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
            self.devtools("Emulation.setDeviceMetricsOverride", size(500.into()));
            let overflow = || self.script("return document.documentElement.scrollWidth - innerWidth").number("");
            self.until(&format!("{name} fits {width} px"), || {
                if overflow() > 0 { Err(overflow().to_string()) } else { Ok(()) }
            });
            if let Some(folder) = &folder {
                self.devtools(
                    "Emulation.setDeviceMetricsOverride",
                    size(self.script("return document.documentElement.scrollHeight")),
                );
                let picture = BASE64_STANDARD.decode(self.devtools("Page.captureScreenshot", json!({})).text("/data"));
                fs::write(folder.join(format!("{name}-{look}.png")), picture.expect("a picture"))
                    .expect("the folder exists");
            }
        }
        assert_eq!(self.errors(), [Value::Null; 0]);
    }

    fn devtools(&self, command: &str, parameters: Value) -> Value {
        self.until(command, || self.call("/goog/cdp/execute", json!({"cmd": command, "params": parameters})))
    }

    /// A page that updates itself may replace the element in between.
    #[track_caller]
    fn act(&self, selector: &str, action: &str, body: Value) -> &Self {
        self.until(&format!("{selector} takes a {action}"), || {
            let element = self.call("/element", json!({"using": "css selector", "value": selector}))?;
            self.call(&format!("/element/{}/{action}", element.text(ELEMENT)), body.clone())
        });
        self
    }

    fn call(&self, path: &str, body: Value) -> Result<Value, String> {
        let method = if body.is_null() { "GET" } else { "POST" };
        let reply =
            self.client.call(method, &format!("/session{}{path}", self.session), &body).map_err(|it| it.to_string())?;
        if reply.code == 200 {
            Ok(reply.json()["value"].take())
        } else {
            Err(reply.json().text("/value/message").to_owned())
        }
    }

    #[track_caller]
    fn until<T>(&self, what: &str, attempt: impl Fn() -> Result<T, String>) -> T {
        let start = Instant::now();
        loop {
            match attempt() {
                Ok(found) => return found,
                Err(why) => assert!(start.elapsed() < PATIENCE, "gave up waiting until {what}:\n{why}"),
            }
            sleep(Duration::from_millis(50));
        }
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        signal("KILL", -i64::from(self.driver.id()));
        let _ = self.driver.wait();
    }
}
