//! A consistent list, read page by page so that only one page of whole objects is ever in memory.

use std::fmt::Write;

use rayward_core::{Kind, Object};
use rayward_engine::Feed;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Fault, skip, url};
use crate::api::{self, Api};

const PAGE_SIZE: usize = 250;
/// With no fallback to plain JSON: a Secret's data must not even arrive.
const METADATA_ONLY: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";

#[derive(Deserialize)]
struct Page<'a> {
    metadata: PageMeta,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PageMeta {
    resource_version: String,
    #[serde(default)]
    r#continue: String,
}

/// Ray's objects, and the version at which they were listed.
pub(super) async fn list(api: &Api, feed: &Feed) -> Result<(Vec<Object>, u64), Fault> {
    let accept = if feed.kind == Kind::Secret { METADATA_ONLY } else { api::JSON };
    let (mut objects, mut next) = (Vec::new(), String::new());
    loop {
        let mut url = format!("{}limit={PAGE_SIZE}", url(feed));
        if !next.is_empty() {
            let _ = write!(url, "&continue={}", api::escape(&next));
        }
        let response = api.get(&url, accept).await;
        let Ok((200, body)) = &response else { return Err(Fault::of(&response, "list", feed)) };
        let page: Page = serde_json::from_str(body).map_err(|_| Fault::Passing("the reply is not a list".into()))?;
        for json in page.items.into_iter().flatten().map(RawValue::get) {
            match Object::decode(feed.kind, json) {
                Ok(object) => objects.extend(object.is_rays().then_some(object)),
                Err(error) => drop(skip(feed.kind, json, &error)),
            }
        }
        next = page.metadata.r#continue;
        if next.is_empty() {
            let version = page.metadata.resource_version.parse();
            return Ok((objects, version.map_err(|_| Fault::Passing("the list's version is not a number".into()))?));
        }
    }
}
