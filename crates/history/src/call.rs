//! Everything that a reader can ask. The commands and the operator's server answer it with the same code.

use anyhow::{Result, bail};
use bytes::Bytes;
use futures::{Stream, StreamExt, TryStreamExt};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tokio::io::AsyncWriteExt;

use crate::layout::{self, Key};
use crate::ticket::{Access, Verb};
use crate::{By, MOST_RUNS, Query, Store};

/// What Ray's dashboard takes in one request.
pub(crate) const LARGEST_FOLDER: usize = 100 << 20;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Call {
    Runs {
        query: Query,
        limit: usize,
    },
    Usage {
        query: Query,
        by: By,
    },
    Record(Key),
    Segments {
        namespace: String,
        id: String,
    },
    Segment {
        namespace: String,
        id: String,
        start: u64,
    },
    /// Whether the store has it. If so, its retention starts anew.
    Folder {
        namespace: String,
        hash: String,
    },
}

impl Call {
    /// What the caller must be allowed to do with RayJobs.
    pub fn access(&self) -> Access {
        let (namespace, verb) = match self {
            Self::Runs { query, .. } | Self::Usage { query, .. } => {
                (query.namespace.clone().unwrap_or_default(), Verb::List)
            }
            Self::Record(Key { namespace, .. })
            | Self::Segments { namespace, .. }
            | Self::Segment { namespace, .. } => (namespace.clone(), Verb::List),
            Self::Folder { namespace, .. } => (namespace.clone(), Verb::Create),
        };
        Access { namespace, verb }
    }
}

impl Store {
    /// JSON, or the bytes of a segment. What is not there is empty.
    pub(crate) async fn answer(&self, call: &Call) -> Result<Bytes> {
        match call {
            Call::Runs { query, limit } => json(
                self.runs(query)
                    .await?
                    .try_filter(|run| futures::future::ready(!run.is_of_pool()))
                    .take(MOST_RUNS.min(*limit))
                    .try_collect::<Vec<_>>()
                    .await?,
            ),
            Call::Usage { query, by } => json(self.usage(query, by).await?),
            Call::Record(key) => Ok(self.get(&self.record_path(key)).await?.unwrap_or_default()),
            Call::Segments { namespace, id } => json(self.segments(namespace, id).await?),
            Call::Segment { namespace, id, start } => {
                Ok(self.get(&self.segment_path(namespace, id, *start)).await?.unwrap_or_default())
            }
            Call::Folder { namespace, hash } => {
                let is_there = self.size(&self.folder_path(namespace, hash)).await?.is_some();
                if is_there {
                    self.note_use(namespace, hash).await?;
                }
                json(is_there)
            }
        }
    }

    /// Nothing is stored unless it has this hash, so nobody can change the folder of another's job. Returns its size.
    pub(crate) async fn put_folder(
        &self,
        namespace: &str,
        hash: &str,
        mut zip: impl Stream<Item = Result<Bytes>> + Unpin,
    ) -> Result<usize> {
        let mut writer = self.writer(self.folder_path(namespace, hash));
        let copy = async {
            let (mut hasher, mut size) = (Sha256::new(), 0);
            while let Some(piece) = zip.try_next().await? {
                size += piece.len();
                if size > LARGEST_FOLDER {
                    bail!("the folder is over {} MiB", LARGEST_FOLDER >> 20);
                }
                hasher.update(&piece);
                writer.put(piece).await?;
            }
            if layout::hex(hasher) != hash {
                bail!("the folder does not have the hash {hash}");
            }
            Ok(size)
        };
        match copy.await {
            Ok(size) => Ok(writer.shutdown().await.map(|()| size)?),
            Err(error) => {
                // The first error says more.
                let _ = writer.abort().await;
                Err(error)
            }
        }
    }
}

fn json(value: impl Serialize) -> Result<Bytes> {
    Ok(serde_json::to_vec(&value)?.into())
}
