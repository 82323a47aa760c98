//! Every write that was stored, read from etcd itself. Unlike a [`History`](crate::History) or the audit log, it has
//! no gap where the API server was killed.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use crate::api::{Kind, must};
use crate::json::Json;
use crate::test::Test;

pub struct Ledger<'t> {
    test: &'t Test,
    kind: Kind,
    file: PathBuf,
    watch: Child,
}

/// One object, from its creation on.
#[derive(Debug, Default)]
pub struct Life {
    pub name: String,
    /// By revision. Null for built-in kinds, which are not stored as JSON.
    pub states: BTreeMap<i64, Value>,
    /// The revision that removed it.
    pub removed: Option<i64>,
}

impl<'t> Ledger<'t> {
    /// The test must not have an object of this kind yet.
    pub fn start(test: &'t Test, kind: Kind) -> Self {
        let collection = kind.collection(test.namespace());
        let now = must(test.api.get(&collection));
        let plural = collection.rsplit('/').next().unwrap_or_default();
        let folder = match kind {
            Kind::SERVICE => "services/specs".to_owned(),
            _ if Kind::RAY_KINDS.contains(&kind) => format!("ray.io/{plural}"),
            _ => plural.to_owned(),
        };
        let file = test.folder().join(format!("{plural}.etcd"));
        let watch = Command::new("etcdctl")
            .args(["watch", "--write-out=json", "--prefix", "--rev", now.text("/metadata/resourceVersion")])
            .arg(format!("/registry/{folder}/{}/", test.namespace()))
            .stdout(File::create(&file).expect("the test's folder is writable"))
            .spawn();
        Self { test, kind, file, watch: watch.expect("etcdctl comes with the cluster") }
    }

    /// Every object that has ever existed, oldest first.
    pub fn lives(&self) -> Vec<Life> {
        self.test.wait("the ledger has caught up", || {
            let listed = self.test.list(self.kind);
            let listed: BTreeSet<_> = listed.iter().map(Json::name).collect();
            let lives = self.read();
            let present = lives.iter().filter(|life| life.removed.is_none()).map(|life| life.name.as_str());
            (present.collect::<BTreeSet<_>>() == listed).then_some(lives)
        })
    }

    fn read(&self) -> Vec<Life> {
        let (text, mut lives) = (fs::read_to_string(&self.file).expect("the ledger is readable"), Vec::<Life>::new());
        // The last line may be incomplete.
        for response in text.lines().map_while(|line| serde_json::from_str::<Value>(line).ok()) {
            for event in response.items("/Events") {
                let bytes = |path| BASE64_STANDARD.decode(event.text(path)).expect("etcdctl prints base64");
                let key = String::from_utf8_lossy(&bytes("/kv/key")).into_owned();
                let (name, revision) = (key.rsplit('/').next().unwrap_or_default(), event.number("/kv/mod_revision"));
                if event.number("/kv/create_revision") == revision {
                    lives.push(Life { name: name.to_owned(), ..Life::default() });
                }
                let life = lives.iter_mut().rfind(|life| life.name == name).expect("its creation was recorded");
                match event.number("/kv/version") {
                    0 => life.removed = Some(revision),
                    _ => {
                        _ = life
                            .states
                            .insert(revision, serde_json::from_slice(&bytes("/kv/value")).unwrap_or_default())
                    }
                }
            }
        }
        lives
    }
}

impl Drop for Ledger<'_> {
    fn drop(&mut self) {
        let _ = self.watch.kill().and_then(|()| self.watch.wait());
    }
}
