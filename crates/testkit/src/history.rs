//! Every state that objects went through, for promises about what never happens.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use serde_json::Value;

use crate::api::{Kind, must};
use crate::json::Json;
use crate::runtime::{Task, lock};
use crate::test::Test;

#[derive(Clone, Debug)]
pub struct Change {
    pub object: Value,
    pub deleted: bool,
}

impl Change {
    /// Orders changes across kinds too, because the test cluster keeps them all in one etcd.
    pub fn revision(&self) -> u64 {
        self.object.text("/metadata/resourceVersion").parse().expect("etcd's revisions are numbers")
    }
}

pub struct History<'t> {
    test: &'t Test,
    kind: Kind,
    changes: Arc<Mutex<Vec<Change>>>,
    _watch: Task,
}

impl<'t> History<'t> {
    pub(crate) fn start(test: &'t Test, kind: Kind) -> Self {
        let (api, collection) = (test.api.clone(), kind.collection(&test.namespace));
        let list = must(api.get(&collection));
        let present = list.items("/items").iter().map(|object| Change { object: object.clone(), deleted: false });
        let changes = Arc::new(Mutex::new(present.collect::<Vec<_>>()));
        let (sink, version) = (changes.clone(), list.text("/metadata/resourceVersion").to_owned());
        let watch = Task::spawn(async move {
            api.watch(&collection, version, |object, deleted| lock(&sink).push(Change { object, deleted })).await;
        });
        Self { test, kind, changes, _watch: watch }
    }

    /// Every change up to the present, oldest first.
    pub fn changes(&self) -> Vec<Change> {
        self.test.wait("the history has caught up", || {
            let listed = self.test.list(self.kind);
            let changes = lock(&self.changes).clone();
            let latest: BTreeMap<_, _> = changes.iter().map(|change| (change.object.uid(), change)).collect();
            let recorded = latest.values().filter(|change| !change.deleted).map(|change| &change.object);
            (recorded.map(version).collect::<BTreeSet<_>>() == listed.iter().map(version).collect()).then_some(changes)
        })
    }

    /// The successive values of one text field, without blanks or repeats.
    pub fn values(&self, path: &str) -> Vec<String> {
        let mut values: Vec<_> = self.changes().iter().map(|change| change.object.text(path).to_owned()).collect();
        values.retain(|value| !value.is_empty());
        values.dedup();
        values
    }

    /// The first change that matches.
    #[track_caller]
    pub fn first(&self, matches: impl Fn(&Change) -> bool) -> Change {
        self.changes().into_iter().find(matches).expect("such a change happened")
    }

    /// How many different objects ever matched.
    pub fn count(&self, matches: impl Fn(&Value) -> bool) -> usize {
        let changes = self.changes();
        changes.iter().map(|change| &change.object).filter(|o| matches(o)).map(Json::uid).collect::<BTreeSet<_>>().len()
    }

    /// The most groups that had an object at the same time. An empty group name leaves an object out.
    pub fn most_at_once(&self, group: impl Fn(&Value) -> &str) -> usize {
        let changes = self.changes();
        let (mut present, mut most) = (BTreeMap::new(), 0);
        for Change { object, deleted } in &changes {
            if *deleted || group(object).is_empty() {
                present.remove(object.uid());
            } else {
                present.insert(object.uid(), group(object));
            }
            most = most.max(present.values().collect::<BTreeSet<_>>().len());
        }
        most
    }
}

fn version(object: &Value) -> String {
    object.text("/metadata/resourceVersion").to_owned()
}
