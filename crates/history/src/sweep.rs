//! Retention: deletes the runs and folders that are too old, and then the oldest until the rest fits.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use futures::{StreamExt, TryStreamExt};
use object_store::path::Path;
use rayward_core::time::Timestamp;

use crate::layout::{self, FOLDERS, LOGS, ROOT, RUNS};
use crate::{Limits, Store};

/// A file takes up whole blocks of this size.
const BLOCK: u64 = 4096;
const DELETES_AT_ONCE: usize = 16;

/// A run's record and log, or a folder and the note of its last use, which go together. It is known by its namespace
/// and its id or hash.
pub(crate) fn unit(namespace: &str, id: &str) -> String {
    format!("{namespace}/{id}")
}

impl Store {
    /// Leaves the `spared` units alone, and whatever is not ours. Returns the size of what stays.
    pub(crate) async fn sweep(&self, limits: &Limits, spared: &HashSet<String>, now: Timestamp) -> Result<u64> {
        let root = self.path(&[ROOT]);
        // When each was last written, and its size.
        let mut units = HashMap::<String, (i64, u64)>::new();
        let mut objects = self.descendants(&root);
        while let Some(object) = objects.try_next().await? {
            let Some(name) = unit_of(&root, &object.location) else { continue };
            let (written, size) = units.entry(name).or_default();
            (*written, *size) =
                (object.last_modified.timestamp().max(*written), *size + object.size.next_multiple_of(BLOCK));
        }
        let mut total: u64 = units.values().map(|(_, size)| size).sum();
        let mut units: Vec<_> = units.into_iter().filter(|(name, _)| !spared.contains(name)).collect();
        units.sort_unstable_by_key(|(_, age)| *age);
        let oldest = now.as_second().saturating_sub_unsigned(limits.retention.as_secs());
        // Runs that go on may fill it by themselves, and the latest that have ended must outlast that.
        let running = total - units.iter().map(|(_, (_, size))| size).sum::<u64>();
        let limit = limits.size.map(|limit| limit.max(running + limit / 8));
        let mut doomed = HashSet::new();
        for (name, (written, size)) in units {
            if written < oldest || limit.is_some_and(|limit| total > limit) {
                total -= size;
                doomed.insert(name);
            }
        }
        if !doomed.is_empty() {
            let (store, objects) = (self.clone(), self.descendants(&root).map_err(anyhow::Error::from));
            let delete = move |object: object_store::ObjectMeta| {
                let (store, is_doomed) =
                    (store.clone(), unit_of(&root, &object.location).is_some_and(|it| doomed.contains(&it)));
                async move { if is_doomed { store.delete(&object.location).await } else { Ok(()) } }
            };
            objects.map_ok(delete).try_buffer_unordered(DELETES_AT_ONCE).boxed().try_collect::<()>().await?;
        }
        Ok(total)
    }
}

fn unit_of(root: &Path, path: &Path) -> Option<String> {
    let steps: Vec<_> = path.prefix_match(root)?.collect();
    match Vec::from_iter(steps.iter().map(AsRef::<str>::as_ref))[..] {
        [namespace, RUNS, _, file] => Some(unit(namespace, layout::name_and_id(file)?.1)),
        [namespace, LOGS, id, _] => Some(unit(namespace, id)),
        [namespace, FOLDERS, file] => Some(unit(namespace, file.split_once('.')?.0)),
        _ => None,
    }
}
