//! A folder or a bucket, with a deadline on every request.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use bytes::Bytes;
use futures::stream::BoxStream;
use object_store::buffered::BufWriter;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{ListResult, ObjectMeta, ObjectStore, ObjectStoreExt, ObjectStoreScheme};
use url::Url;

pub const VARIABLE: &str = "RAYWARD_HISTORY_STORE";
const EXPECTED: &str = "expected file:///FOLDER, s3://BUCKET, gs://BUCKET or az://CONTAINER";
/// `object_store` also knows its settings by bare names such as `TOKEN`, which may be anybody's variables.
const SETTINGS: [&str; 3] = ["AWS_", "GOOGLE_", "AZURE_"];
const DEADLINE: Duration = Duration::from_secs(60);

#[derive(Clone, Debug)]
pub struct Store {
    objects: Arc<dyn ObjectStore>,
    root: Path,
    is_folder: bool,
}

impl Store {
    /// Sends nothing yet.
    pub fn open(url: &str) -> Result<Self> {
        let url = Url::parse(url.trim()).context(EXPECTED)?;
        let (scheme, root) = ObjectStoreScheme::parse(&url).map_err(|_| anyhow!(EXPECTED))?;
        let objects: Arc<dyn ObjectStore> = match scheme {
            ObjectStoreScheme::Local => Arc::new(LocalFileSystem::new().with_automatic_cleanup(true)),
            ObjectStoreScheme::Memory | ObjectStoreScheme::Http => bail!(EXPECTED),
            _ => {
                // It fails only if there is one already.
                #[expect(deprecated, reason = "ring has no post-quantum key exchange, but the API client uses it too")]
                let _ = rustls::crypto::ring::default_provider().install_default();
                let variables =
                    std::env::vars_os().filter_map(|(name, it)| name.into_string().ok().zip(it.into_string().ok()));
                let settings = variables.filter(|(name, _)| SETTINGS.iter().any(|prefix| name.starts_with(prefix)));
                object_store::parse_url_opts(&url, settings)?.0.into()
            }
        };
        Ok(Self { is_folder: scheme == ObjectStoreScheme::Local, ..Self::over(objects, root) })
    }

    pub(crate) fn over(objects: Arc<dyn ObjectStore>, root: Path) -> Self {
        Self { objects, root, is_folder: false }
    }

    /// Unlike a bucket, it can fill up.
    pub fn is_folder(&self) -> bool {
        self.is_folder
    }

    /// Each step stays one step, whatever it holds.
    pub(crate) fn path(&self, steps: &[&str]) -> Path {
        steps.iter().fold(self.root.clone(), |path, step| path.join(*step))
    }

    pub(crate) async fn get(&self, path: &Path) -> Result<Option<Bytes>> {
        in_time(async { found(async { self.objects.get(path).await?.bytes().await }.await) }).await
    }

    pub(crate) async fn size(&self, path: &Path) -> Result<Option<u64>> {
        Ok(in_time(async { found(self.objects.head(path).await) }).await?.map(|meta| meta.size))
    }

    pub(crate) async fn put(&self, path: &Path, bytes: Bytes) -> Result<()> {
        in_time(self.objects.put(path, bytes.into())).await.map(drop)
    }

    pub(crate) async fn delete(&self, path: &Path) -> Result<()> {
        in_time(async { found(self.objects.delete(path).await) }).await.map(drop)
    }

    pub(crate) async fn children(&self, path: &Path) -> Result<ListResult> {
        in_time(self.objects.list_with_delimiter(Some(path))).await
    }

    /// The names of the folders in it.
    pub(crate) async fn folders(&self, path: &Path) -> Result<Vec<String>> {
        Ok(self.children(path).await?.common_prefixes.iter().filter_map(Path::filename).map(str::to_owned).collect())
    }

    pub(crate) fn descendants(&self, path: &Path) -> BoxStream<'static, object_store::Result<ObjectMeta>> {
        self.objects.list(Some(path))
    }

    pub(crate) fn writer(&self, path: Path) -> BufWriter {
        BufWriter::new(Arc::clone(&self.objects), path).with_max_concurrency(1)
    }
}

fn found<T>(outcome: object_store::Result<T>) -> object_store::Result<Option<T>> {
    match outcome {
        Err(object_store::Error::NotFound { .. }) => Ok(None),
        outcome => outcome.map(Some),
    }
}

/// `object_store`'s errors quote their sources already.
async fn in_time<T>(request: impl Future<Output = object_store::Result<T>>) -> Result<T> {
    match tokio::time::timeout(DEADLINE, request).await {
        Ok(outcome) => outcome.map_err(|error| anyhow!("{error}")),
        Err(_) => bail!("the store did not answer within {} s", DEADLINE.as_secs()),
    }
}
